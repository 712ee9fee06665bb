"""Reads a plan that `schedule --out` wrote, and matches its rows to today's operations."""

import collections
import datetime as dt
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.formats.schedules import ScheduledOperation, Time
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.errors import InputError, ask, questions, warn
from bertgp_jax.io import cells, dates, tables
from bertgp_jax.io.durations import UNITS
from bertgp_jax.io.files import split_part, xml_safe
from bertgp_jax.io.headings import matches

_COLUMNS = dict.fromkeys(ScheduledOperation._fields, "")
_REMEDY = "correct the row, or delete it to have the operation planned anew"


class Row(NamedTuple):
    """A row of the previous plan. Its times are dates if the shop has dates."""

    line: int
    job: str
    operation: str
    machine: str
    start: Time
    end: Time


class PreviousPlan(NamedTuple):
    """An earlier plan, as far as it concerns today's book.

    Attributes:
        rows: The row of each of the book's operations, job after job, or None for a new one.
        machines: Each row's machine by number, or -1 if the operation cannot go there any more.
        dropped_jobs: The plan's jobs that the book no longer has.
        tolerance: Starts that are closer than this count as equal, since files round them.
    """

    rows: list[Row | None]
    machines: list[int]
    dropped_jobs: list[str]
    tolerance: float


def read_previous(name: str | Path, shop: Shop, options: Options) -> PreviousPlan:
    """Reads a plan from CSV or xlsx, and raises `InputError` with each row that does not fit.

    Finished work, and orders that have left the book, may be in the plan. New ones may be missing.
    """
    path, sheet = split_part(name)
    if path.suffix.lower() == ".html":
        raise InputError(f"{path}: --previous takes a plan that was saved as .csv or .xlsx")
    table = tables.read_table(path, lambda row: len(matches(row, {}, _COLUMNS)), sheet or None)
    with questions():
        return _matched(_rows(table, shop, options), shop, table.source)


def _rows(table: tables.Table, shop: Shop, options: Options) -> list[Row]:
    found = matches(table.header, {}, _COLUMNS)
    if unclear := [role for role in _COLUMNS if len(found.get(role, ())) != 1]:
        cause = f"a plan has one column each for {', '.join(_COLUMNS)}; check {', '.join(unclear)}"
        raise table.error(table.header_line, cause)
    rows = [(line, [row[found[role][0]] for role in _COLUMNS]) for line, row in table.rows]
    without_machine = ((line, row) for line, row in rows if row[2] == "")
    if totals := {line for line, row in without_machine if any(map(tables.is_total, row))}:
        warn(f"{table.source}, {tables.listing(sorted(totals))}: ignored the totals")
        rows = [(line, row) for line, row in rows if line not in totals]
    time = _time_reader(table, [(line, x) for line, row in rows for x in row[3:]], shop, options)
    return [Row._make([line, *map(cells.identifier, x[:3]), *map(time, x[3:])]) for line, x in rows]


def _time_reader(
    table: tables.Table, times: Sequence[tuple[int, Any]], shop: Shop, options: Options
) -> Callable[[Any], Any]:
    """Checks that the cells are dates if the book has dates, and numbers if not; and reads them."""
    if shop.clock:
        cells.refuse_day_numbers(table, times)
    for line, cell in times:
        if not (dates.is_date(cell) if shop.clock else cells.is_number(cell)):
            wanted = "dates" if shop.clock else "numbers"
            raise table.error(line, f"the book's times are {wanted}, but not {str(cell)!r:.40}")
    if not shop.clock:
        return cells.number_reader(table, times, options.decimal)
    moments, zone = cells.read_dates(table, times, options.dates), shop.clock.start.tzinfo
    for line, cell in times:
        if moments[cell].tzinfo and not zone:
            raise table.error(line, f"of {cell} and the orders only one has a zone")
    return lambda cell: moments[cell].replace(tzinfo=moments[cell].tzinfo or zone)


def _matched(rows: Sequence[Row], shop: Shop, source: str) -> PreviousPlan:
    def refuse(row: Row, cause: str) -> None:
        ask(f"{source}, line {row.line}: {row.job}, operation {row.operation}: {cause}")

    job_of, machine_of = _finder(shop.job_names), _finder(shop.machines)
    by_job: dict[int | None, list[Row]] = {}
    row: Row | None
    for row in rows:
        by_job.setdefault(job_of(row.job), []).append(row)
        if seconds_or_time(shop, row.end) < seconds_or_time(shop, row.start):
            refuse(row, "it ends before it starts")
    if not by_job.keys() - {None}:
        lines = f", {tables.listing([row.line for row in rows])}" if rows else ""
        raise InputError(f"{source}{lines}: none of the plan's jobs is in {shop.name}")

    kept: list[Row | None] = []
    machines, gaps, running = list[int](), dict[str, str](), {*shop.site.running.values()}
    for j, job in enumerate(shop.jobs):
        for step, row in enumerate(_by_step(by_job.get(j, []), shop, j, refuse)):
            machine, candidates = row and machine_of(row.machine), dict(job.operations[step])
            # Work that has begun is where the book says, whatever was planned.
            may_have_begun = row and step == 0 and seconds_or_time(shop, row.start) < 0
            if row and machine not in candidates and not (may_have_begun or len(kept) in running):
                names = ", ".join(shop.machines[m] for m in candidates)
                refuse(row, f"it runs on {names:.100}, not {row.machine!r}; {_REMEDY}")
            kept.append(row)
            machines.append(machine if machine is not None and machine in candidates else -1)
            if row is None and j in by_job:
                gaps[shop.operation_names[j][step]] = shop.job_names[j]
    dropped = collections.Counter(row.job for row in by_job.get(None, ()))
    for row in by_job.get(None, ()):
        # A lone row of work still to do, which fills a gap in another job, has a misspelt name.
        if (
            dropped[row.job] == 1
            and row.operation in gaps
            and seconds_or_time(shop, row.start) >= 0
        ):
            refuse(row, f"the book has no such job; is it {gaps[row.operation]}? If not, delete it")
    return PreviousPlan(kept, machines, [*dropped], _tolerance(rows, shop))


def _by_step(
    rows: Sequence[Row], shop: Shop, job: int, refuse: Callable[[Row, str], None]
) -> list[Row | None]:
    """Puts a job's rows in the order of its open operations, with None where one has no row."""
    names = shop.operation_names[job]
    step_of, found, others = _finder(names), dict[int, Row](), list[Row]()
    for row in rows:
        if (step := step_of(row.operation)) is None:
            others.append(row)
        elif found.setdefault(step, row) != row:
            refuse(row, f"line {found[step].line} plans it too")

    def start(row: Row) -> float:
        return seconds_or_time(shop, row.start)

    for before, row in itertools.pairwise(found[step] for step in sorted(found)):
        if start(row) < start(before):
            refuse(row, f"it starts before operation {before.operation}, which must come first")
    for row in others:
        is_finished = 0 in found and start(row) <= start(found[0])
        if not is_finished and shop.job_names[job] not in shop.held_jobs:
            refuse(row, f"the job's open operations are {', '.join(names):.100}; {_REMEDY}")
    return [found.get(step) for step in range(len(names))]


def seconds_or_time(shop: Shop, time: Any) -> float:
    """Returns a date's seconds from the shop's start, or an undated shop's time as it is."""
    return shop.clock.seconds(time) if shop.clock else time


def _finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Returns a function that finds a name's number, even if a spreadsheet has rewritten it."""

    def loose(name: str) -> str:
        return cells.name_key(xml_safe(name)).lstrip("'0")

    exact, alike = {name: k for k, name in enumerate(names)}, dict[str, int | None]()
    for name, k in exact.items():
        alike[loose(name)] = None if loose(name) in alike else k
    return lambda name: exact.get(name, exact.get(name.removeprefix("'"), alike.get(loose(name))))


def _tolerance(rows: Sequence[Row], shop: Shop) -> float:
    if not shop.clock:
        times = [step[0][1] for job in shop.jobs for step in job.operations]
        return 1e-3 * (sum(times) / len(times) or 1)
    moments = (x for row in rows for x in (row.start, row.end) if isinstance(x, dt.datetime))
    has_seconds = any(x.second or x.microsecond for x in moments)
    return (0.999 if has_seconds else 59.999) / UNITS[shop.clock.unit]
