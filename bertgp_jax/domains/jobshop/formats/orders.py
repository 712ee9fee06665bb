"""Orders tables: one table of jobs' operations, or orders and routings joined on a product."""

from collections.abc import Collection

from bertgp_jax.domains.jobshop.formats import layouts
from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, NAMES, Columns, mapping, matches
from bertgp_jax.domains.jobshop.formats.measures import MOMENTS, Measures, shop_unit, start_of
from bertgp_jax.domains.jobshop.formats.routes import (
    Route,
    by_job,
    ids,
    joined_routes,
    routes_of,
    time_of,
)
from bertgp_jax.domains.jobshop.formats.shop import Clock, Options, Shop
from bertgp_jax.domains.jobshop.instance import MAX_TIME, Job
from bertgp_jax.errors import InputError, tell, unknown, warn
from bertgp_jax.io.cells import natural_order
from bertgp_jax.io.files import split_part
from bertgp_jax.io.tables import ScoreFn, Table, read_table

_FACTS = ("release", "due", "weight")


def header_score(options: Options) -> ScoreFn:
    """Counts the roles that an orders table's header has."""
    own = {"job", "product", "quantity", *_FACTS}
    return _score(
        mapping(options.columns), own if options.routings else set(NAMES) - {"start", "end"}
    )


def orders_shop(table: Table, name: str, options: Options) -> Shop:
    """The shop of an orders table, and of the routings table that the options may name.

    Raises:
        InputError: With the file, the line and the cause.
    """
    mapped = mapping(options.columns)
    orders = routings = _plain(table, mapped, None if options.routings else "job", options)
    if options.routings is not None:
        path, sheet = split_part(options.routings)
        score = _score(mapped, {"product", "operation", "machine", *DURATIONS})
        found = read_table(path, score, sheet or None, options.encoding)
        routings = _plain(found, mapped, "product", options)
    joined = routings is not orders
    duration = _check_headers(orders, routings, mapped)
    _check_goods(orders, routings, duration)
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

    _skip_empty_steps(routes, routings, options)
    used = {machine for route in routes.values() for _, step in route for machine in step}
    machines = sorted(used, key=natural_order)
    number = {machine: i for i, machine in enumerate(machines)}
    in_order = sorted(routes, key=values["release"].__getitem__) if "release" in values else routes
    jobs = {
        job: Job(
            [
                [(number[m], time_of(routings, duration, c)) for m, c in step.items()]
                for _, step in routes[job]
            ],
            **{role: column[job] for role, column in values.items() if job in column},
        )
        for job in in_order
    }
    _date_stock_orders(jobs, values.get("due", jobs), orders)
    orders.notes.insert(0, f"{len(jobs):,} jobs on {len(machines):,} machines")
    orders.notes.insert(1, f"times in {unit}" if unit else "times without a unit")
    for columns in tables:
        tell(f"{columns.table.source}: {columns.described()}")
        if columns.unused():
            warn(f"{columns.table.source}: ignored the columns {', '.join(columns.unused())}")
    return Shop(
        name=name,
        jobs=list(jobs.values()),
        job_names=list(in_order),
        operation_names=[[step for step, _ in routes[job]] for job in in_order],
        machines=machines,
        has_due_dates="due" in facts,
        clock=clock,
        ignored_columns=tuple(column for columns in tables for column in columns.unused()),
    )


def _score(mapped: dict[str, str], roles: set[str]) -> ScoreFn:
    return lambda header: len(roles.intersection(matches(header, mapped)))


def _plain(table: Table, mapped: dict[str, str], owner: str | None, options: Options) -> Columns:
    """`owner` is what the rows are operations of, if they are operations."""
    layouts.drop_totals(columns := Columns(table, mapped))
    if owner and owner in columns and columns.table.rows:
        layouts.fill_groups(columns, owner)
        layouts.add_durations(columns, options)
    return columns


def _date_stock_orders(jobs: dict[str, Job], dated: Collection[str], orders: Columns) -> None:
    """An order without a due date is due when all work would be done on one machine: never late."""
    if undated := [name for name in jobs if name not in dated]:
        work = sum(max(t for _, t in step) for job in jobs.values() for step in job.operations)
        latest = max(job.release for job in jobs.values()) + work
        due = min(max(latest, *(job.due for job in jobs.values())) + work, MAX_TIME)
        jobs |= {name: jobs[name]._replace(due=due) for name in undated}
        named = repr(undated[0]) + f" and {len(undated) - 1:,} more" * (len(undated) > 1)
        warn(f"{orders.table.source}: no due date for {named}; such an order is never late")


def _skip_empty_steps(routes: dict[str, Route], steps: Columns, options: Options) -> None:
    """An order keeps one step, even if that takes no time."""

    def needed(route: Route) -> Route:
        return [(n, x) for n, x in route if any(c.amount * (c.quantity != 0) for c in x.values())]

    shorter = {job: needed(route) or route[-1:] for job, route in routes.items()}
    if options.zero_time == "skip":
        routes |= shorter
    elif options.zero_time is None and shorter != routes:
        warn(f"{steps.table.source}: steps of time 0 queue like any other; see --zero-time=skip")


def _check_goods(orders: Columns, routings: Columns, duration: str) -> None:
    counted, timed = orders.unit("quantity"), routings.unit(duration)
    if duration == timed.kind != "time" and counted.kind != "none" and counted.goods != timed.goods:
        goods = [unit.goods or "pieces" for unit in (counted, timed)]
        cause = "quantity counts {}, but {duration} counts {}".format(*goods, duration=duration)
        raise routings.table.error(routings.table.header_line, cause)


def _check_headers(orders: Columns, routings: Columns, mapped: dict[str, str]) -> str:
    """Refuses tables that lack a column or rows. Returns the role that gives the durations."""
    for role, name in mapped.items():
        if name and role not in orders.found | routings.found:
            headings = filter(None, [*orders.table.header, *routings.table.header])
            raise orders.table.error(orders.table.header_line, unknown("column", name, headings))
    given = [role for role in DURATIONS if role in routings]
    duration = min(given, key=lambda role: role not in routings.mapped, default="time")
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
