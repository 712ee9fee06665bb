"""The rows of an orders or routings table, gathered into each job's operations."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.formats.columns import Columns
from bertgp_jax.domains.jobshop.formats.machines import machines_by_cell
from bertgp_jax.domains.jobshop.formats.measures import Measures, listed
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, MAX_TIME
from bertgp_jax.io.cells import identifier, name_key, whole
from bertgp_jax.io.ignoring import column_flag
from bertgp_jax.io.tables import Table


class Candidate(NamedTuple):
    """A machine's entry for an operation: its line in the table, and what gives its time."""

    line: int
    amount: float  # a time, a rate or a time for each unit


Route = list[tuple[str, dict[str, Candidate]]]
"""Each operation's name, with its candidates by machine."""


def ids(columns: Columns, role: str) -> list[str]:
    """Reads a column of ids. Two spellings of what may be one id are refused."""
    spelled = _speller(columns.table, role)
    return [spelled(line, cell) for line, cell in columns.cells(role)]


def _speller(table: Table, role: str) -> Callable[[int, Any], str]:
    seen: dict[str, tuple[str, int]] = {}
    known: dict[Any, str] = {}

    def spelled(line: int, cell: Any) -> str:
        if cell not in known:
            name = identifier(cell)
            if not name:
                raise table.error(line, f"{role} is missing")
            first, at = seen.setdefault(name_key(name), (name, line))
            if first != name:
                cause = f"{role} {name!r} is {first!r} on line {at}; spell the two alike or apart"
                raise table.error(line, cause)
            known[cell] = name
        return known[cell]

    return spelled


def by_job(
    columns: Columns, role: str, jobs: list[str], read: Callable[[int, Any], float]
) -> dict[str, float]:
    """Reads a value for each job, from a column whose rows belong to `jobs`.

    The value need stand on only one of a job's rows. Only a due date may be missing.
    """
    found: dict[str, tuple[float, int, Any]] = {}
    column = columns.cells(role)
    for job, (line, cell) in zip(jobs, column, strict=True):
        if cell != "":
            value, at, first = found.setdefault(job, (read(line, cell), line, cell))
            if value != read(line, cell):
                cause = f"job {job!r} has {role} {cell} here and {first} on line {at}"
                raise columns.table.error(line, cause)
    for job, (line, _) in zip(jobs, column, strict=True):
        if job not in found and role != "due":
            raise columns.table.error(line, f"{role} is missing for job {job!r}")
    return {job: value for job, (value, _, _) in found.items()}


def routes_of(
    columns: Columns,
    owners: list[str],
    choices: list[list[str]],
    kind: str,
    duration: str,
    numbers: Measures,
) -> dict[str, Route]:
    """Gathers a table's rows into the operations of each job or product, in order.

    Args:
        columns: The table.
        owners: Each row's job or product.
        choices: Each row's machines.
        kind: `job` or `product`.
        duration: The role that gives the times: `time`, `rate` or `unit_time`.
        numbers: The reader of the table's numbers.
    """
    table, read = columns.table, numbers.reader(duration)
    drafts: dict[str, dict[Any, tuple[str, dict[str, Candidate]]]] = {}
    rows = (owners, _steps(columns, owners), choices, columns.cells(duration))
    for owner, (rank, step), machines, (line, cell) in zip(*rows, strict=True):
        _, candidates = drafts.setdefault(owner, {}).setdefault(rank, (step, {}))
        amounts = listed(cell)
        if len(amounts) not in (1, len(machines)):
            raise table.error(line, f"{len(amounts)} times stand beside {len(machines)} machines")
        for i, machine in enumerate(machines):
            if machine in candidates:
                raise table.error(
                    line,
                    f"{kind} {owner!r} lists machine {machine!r} twice for operation {step}: "
                    f"it repeats line {candidates[machine].line}",
                )
            amount = read(line, amounts[i % len(amounts)])
            candidates[machine] = Candidate(line, amount)
    return {owner: [steps[rank] for rank in sorted(steps)] for owner, steps in drafts.items()}


def _steps(columns: Columns, owners: list[str]) -> list[tuple[Any, str]]:
    """Returns each row's operation, as a key that orders it and its name."""
    table = columns.table
    if "operation" not in columns:  # each row is the next operation
        counts: dict[str, int] = {}
        seen: dict[tuple[Any, ...], int] = {}
        steps = []
        for owner, (line, row) in zip(owners, table.rows, strict=True):
            if seen.setdefault(tuple(row), line) != line:
                cause = "to have the same step twice, number the steps in a column named operation"
                raise table.error(line, f"the row repeats line {seen[tuple(row)]}; {cause}")
            counts[owner] = counts.get(owner, 0) + 1
            steps.append((counts[owner], str(counts[owner])))
        return steps

    names, ranks = ids(columns, "operation"), {}
    stems: dict[str, tuple[str, int]] = {}
    for owner, name, (line, _) in zip(owners, names, table.rows, strict=True):
        if name not in ranks:
            found = re.fullmatch(r"(.*?)([0-9]{1,15}(?:[.,][0-9]{1,2})?)", name)
            ranks[name] = (found[1], float(found[2].replace(",", "."))) if found else (name, 0.0)
        stem, at = stems.setdefault(owner, (ranks[name][0], line))
        if stem != ranks[name][0] or stem == "-":
            raise table.error(
                line,
                f"operation {name!r} cannot be put in order with that of line {at}; number them "
                "(10, 20 or OP10, OP20), or take the rows' order with --columns=operation=",
            )
    return [(ranks[name], name) for name in names]


def row_machines(columns: Columns, listing: Table | None, options: Options) -> list[list[str]]:
    """Lists each row's machines. Names in `listing`, the table of machines, need no question."""
    column, spelled = columns.cells("machine"), _speller(columns.table, "machine")
    known = {cell for _, row in listing.rows for cell in row} if listing else set()
    entries = machines_by_cell(columns.table, column, known, options)
    return [[spelled(line, entry) for entry in entries[cell]] for line, cell in column]


def ask_about_parts(columns: Columns, routes: dict[str, Route], options: Options) -> None:
    """Asks about an operation whose rows, which are alternatives, differ in product or family."""
    table = columns.table
    for at in (columns.place(role) for role in ("product", "family") if role in columns):
        cells = {line: identifier(row[at]) for line, row in table.rows if row[at] != ""}
        for name, candidates in (step for route in routes.values() for step in route):
            lines = [each.line for each in candidates.values() if each.line in cells]
            if others := [x for x in lines if name_key(cells[x]) != name_key(cells[lines[0]])]:
                options.doubt(
                    f"{table.source}, line {others[0]}: operation {name} has the "
                    f"{table.header[at]} {cells[others[0]]!r} here and {cells[lines[0]]!r} on line "
                    f"{lines[0]}, but its rows are a choice of machines, and work side by side is "
                    "not modelled; give --columns=operation= to do each row in turn, or "
                    f"{column_flag(table, at)} if they are a choice"
                )
                break


def joined_on(orders: Columns, routings: Columns) -> str:
    """Returns the role that joins routings to orders: `job` if they share jobs, or `product`."""
    has_product = "product" in orders and "product" in routings
    if "job" in routings and has_product:
        return "job" if {*ids(orders, "job")} & {*ids(routings, "job")} else "product"
    return "job" if "job" in routings else "product"


def joined_routes(
    orders: Columns,
    routings: Columns,
    jobs: list[str],
    choices: list[list[str]],
    duration: str,
    numbers: Measures,
) -> dict[str, Route]:
    """Returns each order's operations: those of its product, or those that name the order.

    Args:
        orders: The orders table.
        routings: The routings table.
        jobs: The job of each row of the orders.
        choices: The machines of each row of the routings.
        duration: The role that gives the times.
        numbers: The reader of the routings' numbers.
    """
    key = joined_on(orders, routings)

    def products(columns: Columns) -> list[str]:
        return [whole(name) for name in ids(columns, key)]

    known = routes_of(routings, products(routings), choices, "product", duration, numbers)
    routes: dict[str, Route] = {}
    lines: dict[str, int] = {}
    size = 0
    for job, product, (line, _) in zip(jobs, products(orders), orders.table.rows, strict=True):
        if lines.setdefault(job, line) != line:
            raise orders.table.error(line, f"job {job!r} repeats line {lines[job]}")
        if product not in known:
            cause = f"its {key} {product!r} is not in {routings.table.source}"
            raise orders.table.error(line, f"job {job!r} has no operations: {cause}")
        size += sum(len(step) for _, step in known[product])
        if size > MAX_CELLS // 10:
            cause = f"the joined tables pass the limit of {MAX_CELLS // 10:,} rows"
            raise orders.table.error(line, cause)
        routes[job] = known[product]
    return routes


def time_of(columns: Columns, duration: str, candidate: Candidate, quantity: float | None) -> float:
    """Returns a candidate's run time, from its time, or its rate or unit time and the quantity."""
    line, amount = candidate
    if duration == "time" or quantity is None:
        return amount
    if duration == "rate" and amount == 0:
        raise columns.table.error(line, "rate must be above 0")
    time = quantity / amount if duration == "rate" else quantity * amount
    if time > MAX_TIME:
        raise columns.table.error(line, f"the time {time:g} is beyond the limit of {MAX_TIME:g}")
    return time
