"""Five invented shops, each with a structure that the scenario `mixed` does not draw.

Times are in hours, and 28 orders come in an average week.
"""

import functools
import math
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bertgp_jax.domains.jobshop.instance import Job

WEEK, GAP = 168.0, 6.0
Steps = list[list[tuple[int, float]]]


class Order(NamedTuple):
    """An order before its times are scaled. `allowance` is in multiples of its mean work."""

    steps: Steps
    allowance: float
    weight: float


class Kind(NamedTuple):
    """A kind of shop.

    Attributes:
        order: Draws one order.
        load: That of the busiest machine, if every operation took one of its machines at random.
        in_campaigns: Whether one to five like orders come at once, in waves of four weeks.
        ships_weekly: Whether due dates are put off to the end of their week.
    """

    order: Callable[[random.Random], Order]
    load: float
    in_campaigns: bool = False
    ships_weekly: bool = False


def _re_entrant(rng: random.Random) -> Order:
    """A lot passes the same three stations once for each of its layers; one exposer is old."""
    size, steps = rng.uniform(0.5, 1.5), []
    for _ in range(rng.choice([1, 2, 2])):
        expose, etch, coat = (size * rng.uniform(0.5, 1.5) for _ in range(3))
        steps += [[(0, expose), (1, expose), (2, 1.6 * expose)], [(3, 0.3 * etch)]]
        steps += [[(4, 0.8 * coat), (5, 0.8 * coat)]]
    return Order(steps, rng.uniform(1.3, 2.8), rng.choice([1, 1, 2, 4]))


def _rush_orders(rng: random.Random) -> Order:
    """Each machine of a ring can stand in for its neighbour, slowly. One order in seven is rush."""
    steps = []
    for machine in rng.sample(range(7), rng.randint(2, 5)):
        time = rng.uniform(0.2, 1.8)
        steps.append([(machine, time), ((machine + 1) % 7, 1.6 * time)])
    if rng.random() < 1 / 7:
        return Order(steps, rng.uniform(1.0, 1.3), 8)
    return Order(steps, rng.uniform(1.3, 2.5), 1)


def _weekly_truck(rng: random.Random) -> Order:
    """A line whose stages can be skipped. Larger orders weigh more, and all leave on one truck."""
    size = rng.choice([1, 1, 2, 3])
    stages = [stage for stage in range(4) if rng.random() < 0.8] or [3]
    steps = [[(2 * k + m, size * rng.uniform(0.6, 1.4)) for m in range(2)] for k in stages]
    return Order(steps, 1.0, size)


def _campaigns(rng: random.Random) -> Order:
    """Five special machines, and a universal one that can do the work of any at half the speed."""
    times = {machine: rng.uniform(0.3, 1.7) for machine in rng.sample(range(5), rng.randint(2, 4))}
    steps = [[(m, x), (5, 2 * x)] if rng.random() < 0.3 else [(m, x)] for m, x in times.items()]
    return Order(steps, rng.uniform(2.0, 5.0), rng.choice([1, 2, 3]))


def _shared_oven(rng: random.Random) -> Order:
    """Two cells with no choice of machines send every order through one oven, and take it back."""
    first = rng.choice([0, 3])
    before, after = (
        [[(m, rng.uniform(0.3, 3))] for m in x] for x in ((first, first + 1), [first + 2])
    )
    steps = [*before, [(6, rng.uniform(0.3, 1.7))], *after]
    return Order(steps, rng.uniform(1.5, 3.5), rng.choice([1, 2, 3]))


KINDS = {
    "re-entrant line": Kind(_re_entrant, 1.05),
    "rush orders": Kind(_rush_orders, 1.05),
    "weekly truck": Kind(_weekly_truck, 0.92, ships_weekly=True),
    "campaigns": Kind(_campaigns, 0.85, in_campaigns=True),
    "shared oven": Kind(_shared_oven, 0.9),
}


@functools.cache
def _hours_per_unit(kind: Kind) -> float:
    rng, count, work = random.Random(0), 4000, np.zeros(8)
    for step in (step for _ in range(count) for step in kind.order(rng).steps):
        for machine, time in step:
            work[machine] += time / len(step)
    return float(kind.load * GAP * count / work.max())


def orders(kind: Kind, seed: str) -> Iterator[Job]:
    """Yields a shop's orders without end, in the order of their releases."""
    rng, scale, now = random.Random(seed), _hours_per_unit(kind), 0.0
    while True:
        gap, count = GAP, 1
        if kind.in_campaigns:
            gap, count = 3 * GAP * (1 + 0.3 * math.sin(now / WEEK * math.pi / 2)), rng.randint(1, 5)
        now, order = now + rng.expovariate(1 / gap), kind.order(rng)
        for _ in range(count):
            size = scale * (rng.uniform(0.6, 1.4) if kind.in_campaigns else 1)
            steps = [[(m, round(size * time, 2)) for m, time in step] for step in order.steps]
            due = now + order.allowance * sum(sum(x for _, x in own) / len(own) for own in steps)
            due = math.ceil(due / WEEK) * WEEK if kind.ships_weekly else due
            yield Job(steps, round(now, 2), round(due, 2), order.weight)
