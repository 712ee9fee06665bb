"""The tables that go with a shop's orders: those that options name, and a workbook's own sheets."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, NAMES, mapping, matches
from bertgp_jax.domains.jobshop.formats.floor_tables import by_pairs, is_square, roles_in
from bertgp_jax.domains.jobshop.formats.logs import is_log
from bertgp_jax.domains.jobshop.formats.mappings import FLOOR_TABLES, NONE, TABLES
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import InputError, flag
from bertgp_jax.io.files import read_bytes, split_part
from bertgp_jax.io.ignoring import ignores_sheet, sheet_flag
from bertgp_jax.io.tables import MAX_BYTES, LineError, ScoreFn, Table, headers, read_table
from bertgp_jax.io.workbooks import is_workbook

T = TypeVar("T")
Tables = Mapping[str, Table]
"""A shop's tables: the key `orders`, and the names of the options that give the others."""

_TITLES = {
    "machines": "machine|cent(re|er)|resource|shift",
    "downtime": "down|holiday|maint|closure|outage",
    "changeovers": "change|set.?up",
    "transport": "transport|travel|move",
}
"""Patterns for the sheets' names. A sheet is read if both its name and its header fit a kind of
table. If only one does, the user is asked."""
_FURTHER_TITLES = {"machines": "calendar|hours|capacit", "downtime": "calendar|repair|closed"}
"""The patterns that version 1 of the readers lacks."""
MAX_PROBLEMS = 20


def orders_score(options: Options, joined: bool) -> ScoreFn:
    """Returns the score that finds an orders header. With `joined`, routings are another table."""
    own = {"job", "product", "quantity", "release", "due", "weight", "priority"}
    if joined:
        return _score(options, own)
    usual, mapped = _score(options, set(NAMES) - {"start", "end"}), mapping(options.columns)
    return lambda header: max(usual(header), 2 if is_log(header, mapped) else 0)


def named_tables(options: Options, workbook: Path | None = None) -> dict[str, Table]:
    """Reads the tables other than the orders, from the options' files and the workbook's sheets.

    The user is asked about any further sheet that seems to describe the floor.
    """
    scores = _scores(options)
    sheets, likely = _sheets_of(workbook, options, scores) if workbook else ({}, {})
    found: dict[str, Any] = {kind: (workbook, name) for kind, name in sheets.items()}
    for kind in (kind for kind in TABLES if getattr(options, kind) is not None):
        found[kind] = split_part(getattr(options, kind))
    tables = {
        kind: read_table(path, scores[kind], sheet or None, options.encoding)
        for kind, (path, sheet) in found.items()
        if getattr(options, kind) != NONE
    }
    if workbook:
        own = [x for kind, x in tables.items() if found[kind][0].resolve() == workbook.resolve()]
        for name, kind in likely.items():
            if not any(table.source.endswith(f", sheet {name!r}") for table in own):
                _ask_about_sheet(workbook, name, kind, kind in tables, options)
    for kind in (kind for kind in FLOOR_TABLES if kind in tables):
        if is_square(tables[kind].header, kind, options):
            tables[kind] = by_pairs(tables[kind])
        if not tables[kind].rows and kind != "downtime":  # a week may well have no downtime
            cause = f"no rows follow the header; to go on without the table, give --{kind}={NONE}"
            options.doubt(str(tables[kind].error(tables[kind].header_line, cause)))
    return tables


def with_floor_of(path: Path, options: Options) -> Options:
    """Returns options that name this file's floor sheets, so that other orders can share them."""
    if not is_workbook(read_bytes(path, MAX_BYTES)):
        return options
    sheets, _ = _sheets_of(path, options, _scores(options))
    kinds = (kind for kind in FLOOR_TABLES if kind in sheets and not getattr(options, kind))
    own: Any = {kind: f"{path}#{sheets[kind]}" for kind in kinds}
    return dataclasses.replace(options, **own)


def with_all_problems(read: Callable[[Tables], T], tables: Tables) -> T:
    """Calls `read(tables)`, and reports several faulty lines in one `InputError`.

    After each fault it reads again without that line, up to `MAX_PROBLEMS` times.
    """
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
            if len(problems) > 1 and rows:
                problems.append("and there may be more")
        if problems:
            raise InputError("\n  ".join(problems))
        return result


def _without(table: Table, place: object) -> Table:
    return table._replace(rows=[row for row in table.rows if (table.source, row[0]) != place])


def _scores(options: Options) -> dict[str, ScoreFn]:
    scores = {"routings": _score(options, {"product", "operation", "machine", *DURATIONS})}
    return scores | {kind: _floor_score(kind, options) for kind in FLOOR_TABLES}


def _score(options: Options, roles: set[str]) -> ScoreFn:
    mapped = mapping(options.columns)
    return lambda header: len(roles.intersection(matches(header, mapped)))


def _floor_score(kind: str, options: Options) -> ScoreFn:
    def score(header: list[str]) -> float:
        return 1.5 if is_square(header, kind, options) else len(roles_in(header, kind, options))

    return score


def _sheets_of(
    path: Path, options: Options, scores: Mapping[str, ScoreFn]
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the sheet of each kind of table, and the likely kind of each floor sheet."""
    sheets = headers(path, {**scores, "orders": orders_score(options, False)})
    sheets = {k: own for k, own in sheets.items() if not ignores_sheet(options.without, k)}
    has = {
        name: {*matches(own["orders"], mapping(options.columns))} for name, own in sheets.items()
    }
    steps = [name for name, own in has.items() if "machine" in own and own & {*DURATIONS}]
    steps = [name for name in steps if has[name] & {"job", "product"}]
    # The operations stand apart if another sheet has the orders, and what their own sheet lacks.
    facts = {"job", "quantity", "due"}
    books = [own for name, own in has.items() if "job" in own and "machine" not in own]
    is_apart = len(steps) == 1 and any(own & facts - has[steps[0]] for own in books)
    found, likely = {"routings": steps[0]} if is_apart else {}, dict[str, str]()
    for name, own in sheets.items():
        if name in steps or not own["orders"]:
            continue
        titled = [kind for kind in FLOOR_TABLES if _is_titled(kind, name, options)]
        fitting = [kind for kind in FLOOR_TABLES if _fits(kind, own[kind], options)]
        agreed = [kind for kind in titled if kind in fitting]
        if not options.is_first_reader and len(agreed) > 1:  # a calendar of shifts, or of holidays
            agreed = [max(agreed, key=lambda kind: (scores[kind](own[kind]), kind == "downtime"))]
        for kind in agreed:
            found.setdefault(kind, name)
        # A square needs its title, for many a summary has a blank corner.
        fitting = [kind for kind in fitting if not is_square(own[kind], kind, options)]
        if kinds := agreed or ([] if "job" in has[name] else titled or fitting[::-1]):
            likely[name] = kinds[0]
    return found, likely


def _is_titled(kind: str, name: str, options: Options) -> bool:
    if kind == "machines" and re.search(_TITLES["downtime"], name.lower()):
        return False  # "Machine downtime"
    titles = [_TITLES[kind], None if options.is_first_reader else _FURTHER_TITLES.get(kind)]
    return any(re.search(title, name.lower()) for title in titles if title)


def _fits(kind: str, header: list[str], options: Options) -> bool:
    roles = roles_in(header, kind, options) - {"note"}
    if kind == "machines":
        keys = {"machine"} if options.is_first_reader else {"machine", "work_centre"}
        return bool(roles & keys) and len(roles) > 1
    if kind == "downtime":
        return "from" in roles
    return roles >= {"from", "to", "time"} or is_square(header, kind, options)


def _ask_about_sheet(path: Path, name: str, kind: str, has_table: bool, options: Options) -> None:
    """Asks about an unread sheet. `has_table` is whether another table of its kind is read."""
    if getattr(options, kind) == NONE or (getattr(options, kind) and options.is_history):
        return  # a history takes the floor that it is given
    if has_table:
        remedy = f"only one table of {kind} is read, so move its rows there"
    else:
        remedy = f"to read it, give {flag(kind, f'{path}#{name}')}"
    options.doubt(
        f"{path}: the sheet {name!r} seems to hold {kind}, but is not read; {remedy}; to go on "
        f"without it, give {sheet_flag(name)}"
    )
