"""Orders tables: one table of jobs' operations, or orders and routings joined on a product."""

import re

from bertgp_jax.domains.jobshop.formats.columns import NAMES, Columns, mapping, matches
from bertgp_jax.domains.jobshop.formats.measures import MOMENTS, Measures, shop_unit, start_of
from bertgp_jax.domains.jobshop.formats.routes import by_job, ids, joined_routes, routes_of, time_of
from bertgp_jax.domains.jobshop.formats.shop import Clock, Options, Shop, natural_order
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.files import split_part
from bertgp_jax.io.tables import ScoreFn, Table, read_table

_FACTS = ("release", "due", "weight")
_DURATIONS = ("time", "rate", "unit_time")
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)


def header_score(options: Options) -> ScoreFn:
    """Counts the roles that an orders table's header has."""
    own = {"job", "product", "quantity", *_FACTS}
    return _score(mapping(options.columns), own if options.routings else set(NAMES))


def orders_shop(table: Table, name: str, options: Options) -> Shop:
    """The shop of an orders table, and of the routings table that the options may name.

    Raises:
        InputError: With the file, the line and the cause.
    """
    mapped = mapping(options.columns)
    orders = routings = Columns(_without_total(table), mapped)
    if options.routings is not None:
        path, sheet = split_part(options.routings)
        score = _score(mapped, {"product", "operation", "machine", *_DURATIONS})
        found = read_table(path, score, sheet or None, options.encoding)
        routings = Columns(_without_total(found), mapped)
    joined = routings is not orders
    duration = _check_headers(orders, routings, mapped)
    tables = [orders, routings] if joined else [orders]

    facts = [role for role in _FACTS if orders.filled(role)]
    counted = ["quantity"] * (duration != "time")
    unit = shop_unit(tables, options)
    order_numbers = Measures(orders, facts + counted + [duration] * (not joined), options, unit)
    step_numbers = Measures(routings, [duration], options, unit) if joined else order_numbers
    clock, start = order_numbers.clock, start_of(options)
    if start and not clock:
        if not unit:
            raise InputError("with --start, durations need a unit, such as --unit=minutes")
        clock = Clock(start, unit)

    names = ids(orders, "job")
    values = {role: by_job(orders, role, names, order_numbers.reader(role)) for role in facts}
    if not order_numbers.clock:
        _warn_of_numbered_days(
            table, [t for role in MOMENTS for t in values.get(role, {}).values()]
        )
    if joined:
        routes = joined_routes(orders, routings, names, duration, order_numbers, step_numbers)
    else:
        routes = routes_of(orders, names, "job", duration, order_numbers)

    used = {machine for route in routes.values() for _, step in route for machine in step}
    machines = sorted(used, key=natural_order)
    number = {machine: i for i, machine in enumerate(machines)}
    in_order = sorted(routes, key=values["release"].__getitem__) if "release" in values else routes
    jobs = [
        Job(
            [
                [(number[m], time_of(routings, duration, c)) for m, c in step.items()]
                for _, step in routes[job]
            ],
            **{role: column[job] for role, column in values.items()},
        )
        for job in in_order
    ]
    for columns in tables:
        if columns.unused():
            warn(f"{columns.table.source}: ignored the columns {', '.join(columns.unused())}")
    return Shop(
        name=name,
        jobs=jobs,
        job_names=list(in_order),
        operation_names=[[step for step, _ in routes[job]] for job in in_order],
        machines=machines,
        has_due_dates="due" in facts,
        clock=clock,
        ignored_columns=tuple(column for columns in tables for column in columns.unused()),
    )


def _score(mapped: dict[str, str], roles: set[str]) -> ScoreFn:
    return lambda header: len(roles.intersection(matches(header, mapped)))


def _without_total(table: Table) -> Table:
    """Leaves out a last row that has the word "Total" and gaps, which no order has."""
    last = table.rows[-1][1] if table.rows else []
    if "" in last and _TOTAL.fullmatch(str(next(cell for cell in last if cell != ""))):
        warn(f"{table.source}, line {table.rows[-1][0]}: ignored the row of totals")
        return table._replace(rows=table.rows[:-1])
    return table


def _check_headers(orders: Columns, routings: Columns, mapped: dict[str, str]) -> str:
    """Refuses tables that lack a column or rows. Returns the role that gives the durations."""
    for role, name in mapped.items():
        if name and role not in orders and role not in routings:
            headings = filter(None, [*orders.table.header, *routings.table.header])
            raise orders.table.error(orders.table.header_line, unknown("column", name, headings))
    given = [role for role in _DURATIONS if role in routings]
    duration = min(given, key=lambda role: role not in mapped, default="time")
    own = ["job", *["quantity"] * (duration != "time")]
    if routings is orders:
        steps = ["operation"] * (mapped.get("operation") != "")
        needs = [(orders, [*own, *steps, "machine", duration])]
    else:
        needs = [(orders, [*own, "product"]), (routings, ["product", "machine", duration])]
    for columns, roles in needs:
        if missing := [role for role in roles if role not in columns]:
            raise columns.lacks(*missing)
        if not columns.table.rows:
            raise columns.table.error(columns.table.header_line, "no rows follow the header")
    return duration


def _warn_of_numbered_days(table: Table, moments: list[float]) -> None:
    """A spreadsheet's day numbers, and dates such as 20250331, look like times."""
    for low, high in ((40_000, 55_000), (20_000_000, 21_000_000)):
        if moments and low < min(moments) <= max(moments) < high:
            warn(
                f"{table.source}: release and due are read as times; if days, format them as dates"
            )
