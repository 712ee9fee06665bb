"""The columns of a shop's tables of machines, downtime, changeovers and transport.

An export of orders has many columns that do not matter. These tables were made for the plan, so
each of their columns and names is either used or asked about.
"""

import datetime as dt
import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from bertgp_jax.domains.jobshop.formats.columns import NAMES, Columns, mapping, mapping_flag
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import first_few, flag, tell
from bertgp_jax.io.cells import identifier, is_number, name_key
from bertgp_jax.io.dates import is_date
from bertgp_jax.io.headings import key_of, matches
from bertgp_jax.io.ignoring import column_flag
from bertgp_jax.io.tables import Table, heading
from bertgp_jax.io.units import split_heading

EVERY = ("", "*", "all", "any")
"""The wildcards, which stand for every machine or family."""
BETWEEN_PAIRS = ("changeovers", "transport")
"""The tables that give a time from one thing to another, and so may be square."""

_PLACE = {"machine": f"{NAMES['machine']} workcentre workcenter"}
_ROLES = {
    "machines": {
        "machine": NAMES["machine"],
        "work_centre": "workcenter centre center group machinegroup",
        "days": "weekdays day",
        "shift_start": "from start",
        "shift_end": "to end",
        "speed": "efficiency speedfactor",
    },
    "downtime": _PLACE
    | {"from": "start begin fromdate startdate date", "to": "end until todate enddate"},
    "changeovers": _PLACE
    | {"from": "fromfamily", "to": "tofamily", "time": "duration changeover setup setuptime"},
    "transport": {
        "from": "frommachine origin",
        "to": "tomachine destination",
        "time": "duration transport transporttime traveltime",
    },
}
_NOTE = "notes reason cause comment comments remark remarks description"
_FURTHER = {
    "machines": {
        "days": "weekday dayofweek workdays workingdays",
        "shift_start": "starttime begin opens open workfrom",
        "shift_end": "endtime until closes close workto",
        "speed": "timeefficiency",
        "capacity": "",
        "note": f"{_NOTE} shift shiftname",
    },
    "downtime": {
        "work_centre": "workcenter",
        "from": "downfrom closedfrom datefrom starttime firstday day",
        "to": "downuntil downto closeduntil closedto dateto endtime lastday",
        "note": f"{_NOTE} holiday",
    },
    "changeovers": {"work_centre": "workcenter", "time": "changeovertime", "note": _NOTE},
    "transport": {"note": _NOTE},
}
"""The roles and headings that version 1 of the readers lacks."""
_CORNERS = ("", "from", "fromto", "family")


def roles_of(kind: str, options: Options) -> dict[str, str]:
    """Returns each role of this kind of table, with the other headings that stand for it."""
    own, further = _ROLES[kind], {} if options.is_first_reader else _FURTHER[kind]
    return {role: f"{own.get(role, '')} {further.get(role, '')}" for role in own | further}


def roles_in(header: list[str], kind: str, options: Options) -> set[str]:
    """Returns the roles of this kind of table that a header has."""
    roles = roles_of(kind, options)
    return {*matches(header, mapping(options.columns, kind, roles), roles)}


def is_square(header: list[str], kind: str, options: Options) -> bool:
    """Whether the header has a corner such as `from/to`, and then names instead of roles."""
    if kind not in BETWEEN_PAIRS or len(header) < 3 or options.is_first_reader:
        return False
    has_corner = heading(split_heading(header[0])[0]) in _CORNERS
    return has_corner and not roles_in(header[1:], kind, options) - {"note"}


def by_pairs(table: Table) -> Table:
    """Converts a from/to matrix into a table with the columns `from`, `to` and `time`."""
    unit = split_heading(table.header[0])[1]
    rows = [
        (line, [cells[0], name, time])
        for line, cells in table.rows
        for name, time in zip(table.header[1:], cells[1:], strict=True)
        if time not in ("", "-")
    ]
    for line, (_, name, time) in rows:
        if not name:
            raise table.error(line, f"the time {time!r:.40} stands under no heading")
    return table._replace(header=["from", "to", f"time ({unit})" if unit else "time"], rows=rows)


class FloorTable:
    """A table of machines, downtime, changeovers or transport, as `kind` says.

    A reader takes its `rows`, reports `unknown` names, and ends by calling `settle`.
    """

    def __init__(self, table: Table, kind: str, options: Options) -> None:
        self._roles, self._options = roles_of(kind, options), options
        self.columns = Columns(
            table, mapping(options.columns, kind, self._roles), self._roles, kind
        )
        self.table, self.kind = table, kind
        self._unknown: dict[str, dict[str, tuple[int, Collection[str]]]] = {}

    def rows(self, *roles: str) -> Iterator[tuple[Any, ...]]:
        """Yields each row's line and its cells for these roles. An absent column is blank."""
        lines = [line for line, _ in self.table.rows]

        def cells(role: str) -> list[Any]:
            if role not in self.columns:
                return [""] * len(lines)
            return [cell for _, cell in self.columns.cells(role)]

        return zip(lines, *map(cells, roles), strict=True)

    def doubt(self, line: int, cause: str) -> None:
        """Asks the user about a line of this table."""
        self._options.doubt(str(self.table.error(line, cause)))

    def unknown(self, line: int, what: str, name: str, known: Collection[str]) -> None:
        """Records the name of a machine or family that no order has: it may be misspelt."""
        if key_of(name) not in map(key_of, self._options.unused):
            self._unknown.setdefault(what, {}).setdefault(name, (line, known))

    def settle(self) -> None:
        """Asks about the names and the columns that were not used, and tells how it was read."""
        for what, names in self._unknown.items():
            self._ask_about_names(what, names)
        if self.columns.is_single("note"):
            self.columns.cells("note")
        notes = matches(self.table.header, {}, {"note": self._roles.get("note", "")})
        for column in self.columns.unused_places():
            cells = [row[column] for _, row in self.table.rows if row[column] != ""]
            if cells and column not in notes.get("note", ()):
                self._ask_about_column(column, cells)
        tell(f"{self.table.source}: {self.columns.described()}")

    def _ask_about_names(self, what: str, names: Mapping[str, tuple[int, Collection[str]]]) -> None:
        def with_hint(name: str) -> str:
            known = {name_key(each): each for each in names[name][1]}
            close = difflib.get_close_matches(name_key(name), known, n=1)
            return f"{name!r:.40} (is it {known[close[0]]!r:.40}?)" if close else f"{name!r:.40}"

        shown = first_few([*map(with_hint, [*names][:8]), *[*names][8:]])
        remedy = flag("unused", ",".join(re.sub(r"[,\x00-\x1f]", " ", name) for name in names))
        self.doubt(
            min(line for line, _ in names.values()),
            f"no order has the {what} {shown}. Correct the spelling; or, if it is right, "
            f"give {remedy}",
        )

    def _ask_about_column(self, column: int, cells: list[Any]) -> None:
        name = self.table.header[column]
        free = [role for role in _roles_for(cells[0]) if role in self._roles and name]
        offers = [
            f"if it is the {role.replace('_', ' ')}, give {mapping_flag(role, name, self.kind)}; "
            for role in free
            if role not in self.columns and (role != "work_centre" or self.kind == "machines")
        ]
        known = ", ".join(role.replace("_", " ") for role in self._roles if role != "capacity")
        self.doubt(
            self.table.header_line,
            f"the column {name or column + 1!r:.40} is none of {known}; {''.join(offers)}"
            f"to go on without it, give {column_flag(self.table, column, self.kind)}",
        )


def _roles_for(cell: Any) -> tuple[str, ...]:
    """Returns the roles that a column with such a cell could have."""
    if isinstance(cell, dt.time) or re.fullmatch("[0-9]{1,2}(:[0-9]{2}){1,2}", identifier(cell)):
        return "shift_start", "shift_end"
    if is_number(cell) or identifier(cell).endswith("%"):
        return ("speed",)
    if is_date(cell):
        return "from", "to"
    if re.match(r"(?i)(mon|tue|wed|thu|fri|sat|sun)", identifier(cell)):
        return ("days",)
    return "machine", "work_centre"
