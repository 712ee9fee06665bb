"""Orders tables: one table of jobs' operations, or orders and routings joined on a product."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

from bertgp_jax.domains.jobshop.formats import layouts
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
    Route,
    by_job,
    ids,
    joined_on,
    joined_routes,
    routes_of,
)
from bertgp_jax.domains.jobshop.formats.sheets import Tables
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.errors import InputError, tell, unknown, warn
from bertgp_jax.io.cells import identifier
from bertgp_jax.io.tables import Table

_FACTS = ("release", "due", "weight")


def orders_shop(name: str, options: Options, given: Tables) -> Shop:
    """The shop of an orders table, and of the tables that go with it.

    Raises:
        InputError: With the file, the line and the cause.
    """
    mapped, joined, table = mapping(options.columns), "routings" in given, given["orders"]
    orders = routings = _plain(table, mapped, None if joined else "job", options)
    if joined:
        key = "product" if "product" in Columns(given["routings"], mapped) else "job"
        routings = _plain(given["routings"], mapped, key, options)
    duration = _check_headers(orders, routings, mapped)
    _check_goods(orders, routings, duration)
    tables, doubts = [orders, routings] if joined else [orders], dict[str, None]()

    facts = [role for role in _FACTS if orders.filled(role)]
    amounts = [duration, *filter(routings.filled, AMOUNTS)]
    counted = ["quantity"] * (
        duration != "time" or bool({*amounts} & {*AMOUNTS[2:4]} and "quantity" in orders)
    )
    ranked = ["priority"] * _has_priorities(orders, options, doubts.setdefault)
    unit = shop_unit(tables, options)
    order_numbers = Measures(
        orders, facts + counted + ranked + amounts * (not joined), options, unit
    )
    step_numbers = Measures(routings, amounts, options, unit) if joined else order_numbers
    clock, start = order_numbers.clock, start_of(options)
    if start and not clock:
        if not unit:
            raise InputError("with --start, durations need a unit, such as --unit=minutes")
        clock = Clock(start, unit)

    names = ids(orders, "job")
    values = {
        x: by_job(orders, x, names, order_numbers.reader(x)) for x in facts + counted + ranked
    }
    if joined:
        routes = joined_routes(orders, routings, names, duration, order_numbers, step_numbers)
    else:
        routes = routes_of(orders, names, "job", duration, order_numbers)
    quantities, ranks = values.pop("quantity", {}), values.pop("priority", {})
    if ranks:
        top = max(ranks.values()) + 1
        values["weight"] = {
            k: top - x if options.priority == "1-highest" else x for k, x in ranks.items()
        }

    _skip_empty_steps(routes, routings, options)
    plant = Plant(given, options, unit)
    progress = Progress(routings, duration, step_numbers, plant, options, doubts.setdefault)
    products, counts, families, states = (
        _texts(orders, role, names) if joined or role in ("product", "quantity") else {}
        for role in ("product", "quantity", "family", "status")
    )
    done = {
        k
        for k, x in states.items()
        if not options.is_history and progress.status(orders, x) == "done"
    }
    steps = {
        job: own
        for job, route in routes.items()
        if job not in done
        and (own := progress.steps_of(route, quantities.get(job), families.get(job, "")))
    }
    if progress.has_begun and clock and not start:
        doubts[
            f"{table.source}: work has begun, so say when the plan starts: --start=now or a date"
        ] = None
    if not steps:
        raise InputError(
            f"{table.source}: every operation is finished; to learn from it, use --history"
        )
    shop = assembled(name, steps, values, clock, plant, options.history)
    _settle(doubts, strict=bool(plant.tables or plant.shifts))

    orders.notes.insert(0, f"{len(shop.jobs):,} jobs on {len(shop.machines):,} machines")
    orders.notes.insert(1, f"times in {unit}" if unit else "times without a unit")
    if left_out := sum(map(len, routes.values())) - sum(map(len, steps.values())):
        orders.notes.append(f"left out {left_out:,} finished operations")
    for columns in tables:
        tell(f"{columns.table.source}: {columns.described()}")
        if columns.unused():
            warn(f"{columns.table.source}: ignored the columns {', '.join(columns.unused())}")
    return dataclasses.replace(
        shop,
        ignored_columns=tuple(column for columns in tables for column in columns.unused()),
        parts=[
            (products.get(x, ""), counts.get(x, "")) for x in shop.job_names if products or counts
        ],
        unit=unit,
    )


def _has_priorities(orders: Columns, options: Options, doubt: Callable[[str], Any]) -> bool:
    """Whether they give the weights. 1 is as often the highest as the lowest, so the user says."""
    if orders.filled("weight") or not orders.filled("priority") or options.priority == "ignore":
        return False
    if options.priority is None:
        doubt(
            f"{orders.table.source}: say how to read the priorities: "
            "--priority=1-highest, 1-lowest or ignore"
        )
    return options.priority is not None


def _texts(orders: Columns, role: str, jobs: list[str]) -> dict[str, str]:
    """Each job's first entry in a column, if there is one such column."""
    if not orders.filled(role) or not orders.is_single(role):
        return {}
    pairs = [*zip(jobs, orders.cells(role), strict=True)][::-1]
    return {job: identifier(cell) for job, (_, cell) in pairs if cell != ""}


def _settle(doubts: Collection[str], strict: bool) -> None:
    """A plain orders table was read before these columns meant anything, so it gets warnings."""
    if doubts and strict:
        raise InputError("\n  ".join(doubts))
    for doubt in doubts:
        warn(doubt)


def _plain(table: Table, mapped: dict[str, str], owner: str | None, options: Options) -> Columns:
    """`owner` is what the rows are operations of, if they are operations."""
    layouts.drop_totals(columns := Columns(table, mapped))
    if owner and owner in columns and columns.table.rows:
        layouts.fill_groups(columns, owner)
        layouts.add_durations(columns, options)
    return columns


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
        key = joined_on(orders, routings)
        needs = [(orders, [*dict.fromkeys([*own, key])]), (routings, [key, "machine", duration])]
    for columns, roles in needs:
        if missing := [role for role in roles if role not in columns]:
            raise columns.lacks(*missing)
        if not columns.table.rows:
            raise columns.table.error(columns.table.header_line, "no rows follow the header")
    return duration
