"""Plans a book again from its previous plan, and moves work only where that pays."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.jobshop.formats.previous_plan import PreviousPlan, seconds_or_time
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.model.schedule import Schedule
from bertgp_jax.domains.jobshop.planning import stability
from bertgp_jax.domains.jobshop.planning.annealing import Plan
from bertgp_jax.domains.jobshop.planning.feasibility import closed_time
from bertgp_jax.domains.jobshop.planning.improvement import Annealer, Budget, Improved
from bertgp_jax.errors import InputError
from bertgp_jax.io import cells, durations

PRICE = 0.05
"""The default price of a move, relative to the cost of delaying a late job by a mean operation."""
STEPS, DECODED = 100_000, 2e7
"""The default budget of a chain: so many steps, or fewer if they would time more operations."""


class Terms(NamedTuple):
    """What a new plan owes to the previous one.

    Attributes:
        previous: The previous plan.
        freeze: Work that was to start before this stays; see `frozen_until`.
        move_cost: By how much a move must lower the objective. None means the default.
    """

    previous: PreviousPlan
    freeze: float = -math.inf
    move_cost: float | None = None


def frozen_until(shop: Shop, freeze: str | float | None) -> float:
    """Reads a length of time such as `8h`, as seconds, or as a time of an undated shop.

    A bare number is in the shop's unit.
    """
    if freeze is None:
        return -math.inf
    amount, seconds = durations.split_unit(freeze)
    number, unit = cells.as_number(amount, "point"), shop.clock.unit if shop.clock else shop.unit
    if number is None or number < 0:
        raise InputError(f"--freeze takes a length of time, such as 8h, not {freeze!r:.40}")
    if seconds and not unit:
        raise InputError(f"--freeze={freeze} needs the book's --unit; or give a bare number")
    own = durations.UNITS[unit or "seconds"]
    return number * (seconds or own) / (1 if shop.clock else own) if number else -math.inf


def replanned(
    annealer: Annealer, shop: Shop, terms: Terms, fresh: Schedule, budget: Budget
) -> Improved:
    """Searches for the plan with the least objective plus the price of its moves. Use float64.

    Args:
        annealer: The search for this shop and objective.
        shop: Today's book.
        terms: The previous plan, the frozen time and the price of a move.
        fresh: The rules' plan for the book, which suggests places for new operations.
        budget: The search's limits, if any, and its seed.
    """
    instance, count = annealer.instance, len(terms.previous.rows)
    starts, ends = _working_times(shop, terms.previous)
    is_tied = np.array([row is not None for row in terms.previous.rows]) & ~annealer.under_way
    machines = np.where(is_tied, terms.previous.machines, -1)
    is_fixed = annealer.under_way | _frozen(shop, terms, starts, ends)
    place = np.where(machines < 0, instance.machine_count, machines).astype(np.uint32)
    anchor = stability.Anchor(
        place, starts, is_tied, *map(np.float64, (terms.previous.tolerance, 0, count))
    )

    def plan(times: Any, machines: np.ndarray, waits: bool) -> Plan:
        """Encodes a plan that starts with the fixed operations, and takes the rest by `times`."""
        times = np.where(annealer.under_way, -np.inf, np.where(is_fixed, starts, times))
        jobs = np.split(times, instance.first_operation[1:])
        times = np.concatenate([np.maximum.accumulate(own) for own in jobs])
        order = instance.job[np.lexsort((ends, times, ~is_fixed))]
        return Plan(order, annealer.choices(machines), is_fixed | waits)

    by_rules = np.where(is_fixed, machines, fresh.machine)
    plans = [
        plan(np.where(is_tied, starts, new), machines, waits)
        for new in (np.inf, fresh.start)
        for waits in (True, False)
    ] + [plan(fresh.start, by_rules, False)]
    found = [annealer.measure(each, anchor) for each in plans]
    kept, values = found[0], np.array([each.values[-1] for each in found])
    price = PRICE * kept.rise if terms.move_cost is None else terms.move_cost
    anchor = anchor._replace(price=np.float64(price))
    costs = values + np.array([stability.price_of(anchor, each.moves) for each in found])
    # While the plan holds, and neither hurrying nor the rules would beat it, a tenth may move.
    still_holds = kept.moves[0] == 0 and (is_tied | annealer.under_way).all()
    if terms.move_cost is None and still_holds and values[0] <= values.min() * (1 + 1e-9):
        anchor, costs = anchor._replace(most=np.float64(count // 10)), costs[:1]
    if budget.seconds is None and budget.steps is None:
        budget = budget._replace(steps=min(STEPS, int(DECODED / count)))
    return annealer.improve(plans[costs.argmin()], budget, anchor, int(is_fixed.sum()))


def _working_times(shop: Shop, previous: PreviousPlan) -> Any:
    """Returns the previous starts and ends `[2, N]` in today's working time, or 0 if none."""

    def worked(time: Any) -> float:
        return shop.clock.time(time) if shop.clock else time

    return np.array(
        [(worked(x.start), worked(x.end)) if x else (0.0, 0.0) for x in previous.rows]
    ).T


def _frozen(shop: Shop, terms: Terms, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Marks the operations that keep their place, as they were to start within the frozen time.

    An operation is free, and so are its job's later ones, if its machine is now closed at its time,
    or its job is not released by then.
    """
    previous, running = terms.previous, {*shop.site.running.values()}
    is_frozen, numbers = np.zeros(len(starts), bool), itertools.count()
    for job in shop.jobs:
        can_stay = True
        for candidates, k in zip(job.operations, numbers, strict=False):
            row, machine = previous.rows[k], previous.machines[k]
            if k in running:
                continue
            if row is None or machine < 0 or seconds_or_time(shop, row.start) >= terms.freeze:
                can_stay = False
                continue
            closed = closed_time(shop.site.closures.get(machine, ()), starts[k], ends[k])
            has_room = ends[k] - starts[k] - closed + previous.tolerance > dict(candidates)[machine]
            is_released = job.release <= max(starts[k], 0) + previous.tolerance
            can_stay = is_frozen[k] = can_stay and is_released and (not closed or has_room)
    return is_frozen
