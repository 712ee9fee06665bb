"""Asks about the columns of orders and routings that nothing reads, but that would change the plan.

An export has many columns that do not matter, so only a heading can tell which do.
"""

import re
from collections.abc import Sequence

from bertgp_jax.domains.jobshop.formats.columns import NAMES, Columns, mapping_flag
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.io.cells import identifier
from bertgp_jax.io.ignoring import column_flag
from bertgp_jax.io.tables import heading
from bertgp_jax.io.units import split_heading

_WHEN = "(date|day|time|datetime|by|on|at|week)"
_MAY_BE = {
    "due": rf"\w*(due|deadline){_WHEN}?|delivery|promised|\w*termin|(liefer|fällig)\w*"
    rf"|\w*(deliver|delivery|ship|shipping|dispatch|need|needed|required|requirement|requested"
    rf"|request|promised?|wanted|target|commit|committed){_WHEN}"
    r"|\w*(finish|end|complete|completion)(date|by)"
    r"|date(due|needed|required|requested|promised|wanted|ofdelivery)",
    "release": rf"earliest\w*|notbefore|\w*(release|arrival|available|ready){_WHEN}|availablefrom"
    r"|\w*startdate",
    "priority": r"\w*prio(rity|rität)?(code|level|class)?|urgen(t|cy)|rush(order|job)?|expedited?"
    r"|importance",
    "weight": r"\w*penalty|(late|lateness|tardiness)(cost|weight)",
    "setup": r"\w*(setup|changeover)(time|duration)?|rüstzeit",
    "move": r"(move|transport|transfer|transit|wait|cooling|drying|curing|cure|lag)(time)?",
    "status": r"\w*status|(op|operation|order|job)state",
    "quantity_done": r"(qty|quantity|pieces)(good|made|produced|complete|finished)|yield(qty)?"
    r"|(good|produced|completed|finished)(qty|quantity)",
    "remaining": r"remaining(work|run|duration|hours)|(work|time|hours)(left|remaining)",
}
"""Headings that may stand for a role. They matter only where no column gives that role."""
_NOT_MODELLED = {
    "links between orders are not modelled": r"(parent|predecessor|successor)(job|order|wo|op"
    r"|operation)?|assembly|nextassembly|dependson|dependenc(y|ies)|(component|part)of|goesinto",
    "people are not modelled": r"operator|worker|employee|crew(size)?|staff|skill|technician",
    "tools are not modelled": r"tool|tooling|fixture|jig|mou?ld|die|(second|secondary)resource",
    "a machine that does several operations at once is not modelled": r"\w*capacity|slots",
    "operations that overlap are not modelled": r"overlap\w*|transferbatch\w*|sendahead\w*",
    "a choice of machines is read only from one cell, as in A|B": r"alt(ernat(e|ive))?"
    r"(machine|resource|workcent(er|re))",
    "progress is read only from a status, a quantity or a remaining time": r"(is|on)?hold|blocked"
    r"|locked|(is)?(done|cancell?ed|completed?|finished|started)|(percent|pct)(done|complete)"
    r"|progress",
}
_SUFFIX = "s?(id|no|number|name|code|required|needed|flag)?"
_PROGRESS = ("status", "quantity_done", "quantity_left", "remaining", "running_on")
_NOTHING = {"", "0", "-", "no", "false", "none", "n/a"}
_STOPPED = re.compile("hold|lock|lkd|cancel|delet|dlfl|scrap", re.IGNORECASE)


def ask_about_unread(tables: Sequence[Columns], options: Options) -> None:
    """Asks about the unread columns that may matter. Call it after reading orders and routings."""
    settled = {role for columns in tables for role in (*columns.used_roles(), *columns.mapped)}
    if options.priority == "ignore" or settled & {"weight", "priority"}:
        settled |= {"weight", "priority"}
    for columns in tables:
        # A history is finished work, and a product's routing is shared by its orders.
        has_progress = "job" in columns and not options.is_history
        for place in columns.unused_places():
            if doubt := _doubt(columns, place, settled, has_progress):
                name, remedy = columns.table.header[place], column_flag(columns.table, place)
                cause = f"the column {name!r:.60} would be ignored: {doubt}"
                options.doubt(f"{columns.table.source}: {cause}; give {remedy} to go on without it")


def _doubt(columns: Columns, place: int, settled: set[str], has_progress: bool) -> str | None:
    """Returns why the column may matter, or None."""
    name = columns.table.header[place]
    key = heading(split_heading(name[:100])[0])
    cells = {identifier(row[place]).casefold() for _, row in columns.table.rows} - _NOTHING
    if not cells or key.startswith("actual"):
        return None
    for role in columns.roles_at(place) & {*_MAY_BE, *_PROGRESS} - settled:
        # The priorities have a question of their own, and a weight in kilograms is none.
        if role not in ("priority", "weight") and (has_progress or role not in _PROGRESS):
            if columns.is_single(role):
                return f"{role} is read from the other table only"
            return f"it is one of two for {role}"
    for role, pattern in _MAY_BE.items():
        if re.fullmatch(pattern, key) and (has_progress or role not in _PROGRESS):
            if role not in settled and key not in (role, *NAMES[role].split()):
                return (
                    f"if it gives the {role.replace('_', ' ')}, {mapping_flag(role, name)} reads it"
                )
            if role == "status" and role not in columns.mapped and any(map(_STOPPED.search, cells)):
                return f"it stops some orders, and {mapping_flag(role, name)} reads it instead"
    for cause, pattern in _NOT_MODELLED.items():
        if re.fullmatch(f"({pattern}){_SUFFIX}", key):
            return cause if has_progress or not cause.startswith("progress") else None
    return None
