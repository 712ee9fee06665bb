"""Orders tables: one table of jobs' operations, or orders and routings joined on a product."""

import dataclasses

from bertgp_jax.domains.jobshop.formats import layouts, logs
from bertgp_jax.domains.jobshop.formats.assembly import assembled
from bertgp_jax.domains.jobshop.formats.calendar import Clock
from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, Columns, mapping
from bertgp_jax.domains.jobshop.formats.measures import (
    Measures,
    shop_unit,
    start_of,
)
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.domains.jobshop.formats.progress import AMOUNTS, Progress
from bertgp_jax.domains.jobshop.formats.routes import (
    ask_about_parts,
    by_job,
    ids,
    joined_on,
    joined_routes,
    routes_of,
    row_machines,
)
from bertgp_jax.domains.jobshop.formats.sheets import Tables
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.domains.jobshop.formats.statuses import Statuses
from bertgp_jax.domains.jobshop.formats.unread import ask_about_unread
from bertgp_jax.errors import InputError, counted, tell, unknown, warn
from bertgp_jax.io.cells import identifier, is_number
from bertgp_jax.io.tables import Table

_FACTS = ("release", "due", "weight")


def orders_shop(name: str, options: Options, given: Tables) -> Shop:
    """Builds the shop `name` from an orders table and the tables that go with it.

    Raises:
        InputError: With the file, the line and the cause.
    """
    mapped, joined, table = mapping(options.columns), "routings" in given, given["orders"]
    if not joined and logs.is_log(table.header, mapped):
        orders = routings = logs.as_orders(table, mapped, options)
    else:
        orders = routings = _tidy_columns(table, mapped, None if joined else "job", options)
    if joined:
        key = "product" if "product" in Columns(given["routings"], mapped) else "job"
        routings = _tidy_columns(given["routings"], mapped, key, options)
    duration = _check_headers(orders, routings, mapped)
    _check_goods(orders, routings, duration)
    tables = [orders, routings] if joined else [orders]

    facts = [role for role in _FACTS if orders.filled(role)]
    amounts = [duration, *filter(routings.filled, AMOUNTS)]
    has_counts = "quantity" in orders and not {"quantity_done", "quantity_left"}.isdisjoint(amounts)
    if duration != "time" or has_counts:
        facts.append("quantity")
    if _has_priorities(orders, options):
        facts.append("priority")
    unit = shop_unit(tables, options)
    order_numbers = Measures(orders, facts if joined else facts + amounts, options, unit)
    step_numbers = Measures(routings, amounts, options, unit) if joined else order_numbers
    clock, start = order_numbers.clock, start_of(options)
    if start and not clock:
        if not unit:
            raise InputError("with --start, durations need a unit, such as --unit=minutes")
        clock = Clock(start, unit)

    names = ids(orders, "job")
    values = {role: by_job(orders, role, names, order_numbers.reader(role)) for role in facts}
    machines = row_machines(routings, given.get("machines"), options)
    if joined:
        routes = joined_routes(orders, routings, names, machines, duration, step_numbers)
    else:
        routes = routes_of(orders, names, machines, "job", duration, order_numbers)
    ask_about_parts(routings, routes, options)
    quantities, ranks = values.pop("quantity", {}), values.pop("priority", {})
    if ranks:
        top = max(ranks.values()) + 1
        values["weight"] = {
            k: top - x if options.priority == "1-highest" else x for k, x in ranks.items()
        }

    plant = Plant(given, options, unit)
    progress = Progress(routings, duration, step_numbers, plant, options)
    products, counts, families = (
        _texts(orders, role, names) if joined or role != "family" else {}
        for role in ("product", "quantity", "family")
    )
    states = _states(orders, names, progress.statuses) if joined and not options.is_history else {}
    steps = {}
    for job, route in routes.items():
        own = quantities.get(job), families.get(job, ""), states.get(job, "open")
        if planned := progress.steps_of(job, route, *own):
            steps[job] = planned
    ask_about_unread(tables, options)
    if progress.has_begun and clock and not start:
        options.doubt(
            f"{table.source}: work has begun, so say when the plan starts: --start=now or a date"
        )
    if not steps:
        state = "finished or on hold" if progress.held else "finished"
        raise InputError(
            f"{table.source}: every operation is {state}; to learn from it, use --history"
        )
    shop = assembled(name, steps, values, clock, plant, options.history)

    sizes = counted(len(shop.jobs), "job"), counted(len(shop.machines), "machine")
    orders.notes.insert(0, " on ".join(sizes))
    orders.notes.insert(1, f"times in {unit}" if unit else "times without a unit")
    for reason, count in progress.left_out.items():
        orders.notes.append(f"left out {counted(count, f'{reason} operation')}")
    if progress.held:
        orders.notes.append(f"on hold: {', '.join(progress.held):.300}")
    for columns in tables:
        tell(f"{columns.table.source}: {columns.described()}")
        if columns.unused():
            warn(f"{columns.table.source}: ignored the columns {', '.join(columns.unused())}")
    return dataclasses.replace(
        shop,
        held_jobs=frozenset(progress.held),
        ignored_columns=tuple(column for columns in tables for column in columns.unused()),
        parts=[
            (products.get(x, ""), counts.get(x, "")) for x in shop.job_names if products or counts
        ],
        unit=unit,
    )


def _has_priorities(orders: Columns, options: Options) -> bool:
    """Whether priorities give the weights. The user must say if 1 is the highest or the lowest."""
    if orders.filled("weight") or not orders.filled("priority") or options.priority == "ignore":
        return False
    if options.priority is None:
        remedy = "--priority=1-highest or --priority=1-lowest or --priority=ignore"
        at, job = orders.place("priority"), orders.place("job")
        ranked = {row[job] for _, row in orders.table.rows if is_number(row[at])}
        if len(ranked) < len({row[job] for _, row in orders.table.rows}):
            remedy = "write a number for each order, or give --priority=ignore"
        options.doubt(f"{orders.table.source}: say how to read the priorities: {remedy}")
    return options.priority is not None


def _states(orders: Columns, jobs: list[str], statuses: Statuses) -> dict[str, str]:
    """Returns the meaning of each job's status, from a table with a row for each job."""
    if not orders.filled("status") or not orders.is_single("status"):
        return {}
    pairs = zip(jobs, orders.cells("status"), strict=True)
    return {job: statuses.meaning(orders.table.source, *entry) for job, entry in pairs}


def _texts(orders: Columns, role: str, jobs: list[str]) -> dict[str, str]:
    """Returns each job's first entry in the role's column, if there is exactly one such column."""
    if not orders.filled(role) or not orders.is_single(role):
        return {}
    pairs = [*zip(jobs, orders.cells(role), strict=True)][::-1]
    return {job: identifier(cell) for job, (_, cell) in pairs if cell != ""}


def _tidy_columns(
    table: Table, mapped: dict[str, str], owner: str | None, options: Options
) -> Columns:
    """Undoes a report's layout. `owner` is `job` or `product` if the rows are operations."""
    layouts.drop_totals(columns := Columns(table, mapped), options)
    if owner and owner in columns and columns.table.rows:
        layouts.fill_groups(columns, owner)
        layouts.add_durations(columns, options)
    return columns


def _check_goods(orders: Columns, routings: Columns, duration: str) -> None:
    ordered, timed = orders.unit("quantity"), routings.unit(duration)
    if duration == timed.kind != "time" and ordered.kind != "none" and ordered.goods != timed.goods:
        goods = [unit.goods or "pieces" for unit in (ordered, timed)]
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
    own = ["job"] if duration == "time" else ["job", "quantity"]
    if routings is orders:
        steps = [] if mapped.get("operation") == "" else ["operation"]
        needs = [(orders, [*own, *steps, "machine", duration])]
    else:
        key = joined_on(orders, routings)
        needs = [(orders, [*dict.fromkeys([*own, key])]), (routings, [key, "machine", duration])]
    for columns, roles in needs:
        if missing := [role for role in roles if role not in columns]:
            raise columns.lacks(*missing)
        if not columns.table.rows:
            raise columns.table.error(columns.table.header_line, "no rows follow the header")
    return duration
