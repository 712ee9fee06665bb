"""The tables that go with a shop's orders: those that options name, and a workbook's own sheets."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, NAMES, mapping, matches
from bertgp_jax.domains.jobshop.formats.mappings import NONE, TABLES
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import read_bytes, split_part
from bertgp_jax.io.tables import MAX_BYTES, LineError, ScoreFn, Table, headers, read_table
from bertgp_jax.io.workbooks import is_workbook

T = TypeVar("T")
Tables = Mapping[str, Table]
"""By `orders`, and by the options' names."""

_MACHINE = {"machine": NAMES["machine"]}
ROLES = {
    "machines": _MACHINE
    | {"work_centre": "workcenter centre center group machinegroup", "days": "weekdays day"}
    | {"shift_start": "from start", "shift_end": "to end", "speed": "efficiency speedfactor"},
    "downtime": {"machine": f"{NAMES['machine']} workcentre workcenter"}
    | {"from": "start begin fromdate startdate date", "to": "end until todate enddate"},
    "changeovers": {"machine": f"{NAMES['machine']} workcentre workcenter"}
    | {"from": "fromfamily", "to": "tofamily", "time": "duration changeover setup setuptime"},
    "transport": {"from": "frommachine origin", "to": "tomachine destination"}
    | {"time": "duration transport transporttime traveltime"},
}
_TITLES = {
    "machines": "machine|cent(re|er)|resource|shift",
    "downtime": "down|holiday|maint|closure|outage",
    "changeovers": "change|set.?up",
    "transport": "transport|travel|move",
}
"""A sheet is taken unasked only if its name says what it holds, and its header agrees."""
MAX_PROBLEMS = 20


def orders_score(options: Options, joined: bool) -> ScoreFn:
    """Counts the roles that an orders table's header has."""
    own = {"job", "product", "quantity", "release", "due", "weight", "priority"}
    return _score(options, own if joined else set(NAMES) - {"start", "end"})


def named_tables(options: Options, workbook: Path | None = None) -> dict[str, Table]:
    """All but the orders."""
    scores = _scores(options)
    found = _sheets_of(workbook, options, scores) if workbook else {}
    for kind in (kind for kind in TABLES if getattr(options, kind) is not None):
        found[kind] = split_part(getattr(options, kind))
    return {
        kind: read_table(path, scores[kind], sheet or None, options.encoding)
        for kind, (path, sheet) in found.items()
        if getattr(options, kind) != NONE
    }


def with_floor_of(path: Path, options: Options) -> Options:
    """Options that name this file's sheets of the floor, so that other orders can share them."""
    if not is_workbook(read_bytes(path, MAX_BYTES)):
        return options
    sheets = _sheets_of(path, options, _scores(options)).items()
    own: Any = {k: f"{path}#{x}" for k, (_, x) in sheets if k in ROLES and not getattr(options, k)}
    return dataclasses.replace(options, **own)


def with_all_problems(read: Callable[[Tables], T], tables: Tables) -> T:
    """Raises every faulty line at once: after each, it reads again without that line."""
    problems, dropped = list[str](), set[str]()
    tries = min(MAX_PROBLEMS, 1 + 300_000 // (1 + sum(len(x.rows) for x in tables.values())))
    while True:
        try:
            result = read(tables)
        except InputError as error:
            place = error.place if isinstance(error, LineError) else None
            rows = [r for x in tables.values() for r in x.rows if (x.source, r[0]) == place]
            # What stood only on a dropped line is no problem of its own.
            follows = re.search(r"(?:missing for job|no operations: its \w+) '(.*?)'", str(error))
            if not (follows and follows[1] in dropped) and not (
                problems and "no rows" in str(error)
            ):
                problems.append(str(error))
            if rows and (tries := tries - 1):
                dropped |= {str(cell) for _, cells in rows for cell in cells}
                tables = {kind: _without(table, place) for kind, table in tables.items()}
                continue
            problems += ["and there may be more"] * (len(problems) > 1 and bool(rows))
        if problems:
            raise InputError("\n  ".join(problems))
        return result


def _without(table: Table, place: object) -> Table:
    return table._replace(rows=[row for row in table.rows if (table.source, row[0]) != place])


def _scores(options: Options) -> dict[str, ScoreFn]:
    scores = {"routings": _score(options, {"product", "operation", "machine", *DURATIONS})}
    return scores | {kind: _own_score(roles) for kind, roles in ROLES.items()}


def _score(options: Options, roles: set[str]) -> ScoreFn:
    mapped = mapping(options.columns)
    return lambda header: len(roles.intersection(matches(header, mapped)))


def _own_score(roles: Mapping[str, str]) -> ScoreFn:
    return lambda header: len(matches(header, {}, roles))


def _sheets_of(
    path: Path, options: Options, scores: Mapping[str, ScoreFn]
) -> dict[str, tuple[Path, str]]:
    sheets = headers(path, {**scores, "orders": orders_score(options, False)})
    has = {
        name: {*matches(own["orders"], mapping(options.columns))} for name, own in sheets.items()
    }
    steps = [name for name, own in has.items() if "machine" in own and own & {*DURATIONS}]
    steps = [name for name in steps if has[name] & {"job", "product"}]
    # The operations stand apart if another sheet has the orders, and what their own sheet lacks.
    facts = {"job", "quantity", "due"}
    books = [own for name, own in has.items() if "job" in own and "machine" not in own]
    is_apart = len(steps) == 1 and any(own & facts - has[steps[0]] for own in books)
    found = {"routings": (path, steps[0])} if is_apart else {}
    for kind, title in _TITLES.items():
        own = [name for name in sheets if re.search(title, name.lower()) and name not in steps]
        own = [name for name in own if _fits(kind, {*matches(sheets[name][kind], {}, ROLES[kind])})]
        if kind == "machines":  # "Machine downtime" is none
            own = [name for name in own if not re.search(_TITLES["downtime"], name.lower())]
        if len(own) > 1 and getattr(options, kind) is None:
            raise InputError(
                f"{path}: the sheets {own} fit alike; choose one with --{kind}=FILE#SHEET"
            )
        found |= {kind: (path, own[0])} if own else {}
    return found


def _fits(kind: str, roles: set[str]) -> bool:
    if kind == "machines":
        return "machine" in roles and len(roles) > 1
    return roles >= {*ROLES[kind]} - {"machine", *["to"] * (kind == "downtime")}
