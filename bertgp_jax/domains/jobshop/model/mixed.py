"""Draws a shop of a random kind, with its jobs: the scenario `mixed`; see docs/general.md.

Times are drawn in mean operation times. At the end, the shop gets the unit of time in which
reference rules score about 1, so that no shop outweighs the others in a mean.

Axes: `J` jobs, `O` operations of a job, `C` candidates, `M` machines.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from bertgp_jax.backend import streams
from bertgp_jax.backend.indexing import pick
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.instance import Instance, from_arrays
from bertgp_jax.domains.jobshop.model import objectives
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.simulation.floor_simulator import simulate
from bertgp_jax.domains.jobshop.simulation.simulator import Layout
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR

MACHINES, STEPS, WIDTH, FAMILIES = 16, 8, 5, 8
"""The most machines, operations of a job, candidates of an operation, and families."""
MARGIN = 0.05
"""Is added to the reference's cost, which can be 0. It is in mean operation times a job."""


class Kind(NamedTuple):
    """A shop's traits. One that is 0 is absent. Times are in mean operation times."""

    centres: Array  # the number of work centres; 0 for free routing
    machines: Array  # the number of machines, in free routing
    widest: Array  # the most machines of a centre, or candidates of an operation
    is_even: Array  # whether every centre or operation has that many
    longest: Array  # the most operations of a job
    is_equally_long: Array  # whether every job has that many
    is_flow: Array  # whether jobs pass the centres in one order
    revisits: Array  # whether a job may come back to a centre
    products: Array  # the number of recurring products
    spread: Array  # operations' times are uniform in 1 ± this,
    tail: Array  # or else log-normal with this deviation
    lots: Array  # the deviation of the logarithm of a job's lot size
    speeds: Array  # a machine's times are multiplied by 1 ± this
    unrelated: Array  # and its time for each operation by 1 ± this
    bottleneck: Array  # how much less loaded the other machines can be than the busiest
    load: Array  # that of the busiest machine
    day: Array  # jobs are released in batches, this far apart
    backlog: Array  # the share of the jobs that are there from the start
    allowance: Array  # the mean time to the due date, in multiples of the mean work
    by_work: Array  # the share of an allowance that follows the job's own work
    due_spread: Array  # an allowance is multiplied by 1 ± this
    heaviest: Array  # the largest weight
    changeover: Array  # the mean time between two families
    families: Array
    changing: Array  # the share of the centres or machines that have changeovers
    transport: Array  # the mean time between two machines


def kind_of(key: Array) -> Kind:
    """Draws the traits of the shop that `draw` makes from the same key."""
    (uniforms,) = streams.uniforms(streams.beside(key), (64,))
    draws = iter(uniforms)

    def chance(share: float) -> Array:
        return next(draws) < share

    def between(low: float, high: float) -> Array:
        return low + (high - low) * next(draws)

    def one_of(*values: float) -> Array:
        return jnp.asarray(values)[pick(next(draws), len(values))]

    has_products, has_tail, machines_differ = chance(0.4), chance(0.35), next(draws)
    return Kind(
        centres=chance(0.6) * one_of(3, 3, 4, 5, 6, 8),
        machines=one_of(5, 6, 8, 10, 10, 12, 16),
        widest=one_of(1, 2, 2, 2, 3, 3, 3, 4, 5),
        is_even=chance(0.35),
        longest=one_of(2, 3, 4, 5, 6, 8),
        is_equally_long=chance(0.3),
        is_flow=chance(0.3),
        revisits=chance(0.2),
        products=has_products * one_of(4, 6, 10, 20),
        spread=~has_tail * one_of(0, 0.3, 0.6, 0.8, 0.98),
        tail=has_tail * between(0.4, 1.1),
        lots=(chance(0.2) | has_products) * between(0.2, 0.8),
        speeds=((machines_differ > 0.35) & (machines_differ < 0.6)) * between(0.15, 0.5),
        unrelated=(machines_differ >= 0.6) * between(0.2, 0.75),
        bottleneck=chance(0.5) * between(0.15, 0.6),
        load=jnp.where(chance(0.2), between(1.0, 1.3), between(0.7, 1.0)),
        day=chance(0.3) * between(2, 12),
        backlog=chance(0.25) * between(0.03, 0.25),
        allowance=1.2 * 4 ** (between(0, 1) ** 1.3),
        by_work=one_of(0, 0, 0.6, 1, 1, 1),
        due_spread=one_of(0, 0.2, 0.35, 0.5, 0.6),
        heaviest=one_of(1, 1, 1, 3, 4, 4, 10),
        changeover=chance(0.3) * between(0.1, 1.0),
        families=one_of(3, 4, 6, FAMILIES),
        changing=one_of(0.3, 1),
        transport=chance(0.2) * between(0.1, 1.0),
    )


def draw(key: Array, kind: Kind, jobs: int, due_dates: bool = True) -> Instance:
    """Draws a shop of a kind. It can be traced.

    Args:
        key: Draws the machines and the jobs.
        kind: The shop's traits.
        jobs: The number of jobs.
        due_dates: Whether the reference's cost is the mean weighted tardiness under CT + WCOVERT,
            or the mean weighted flowtime under CT + WSPT.
    """
    keys = [jax.random.fold_in(key, part) for part in range(4)]
    popular, lot, arrival, allowance, priority = streams.uniforms(key, *[(jobs,)] * 5)
    product = jnp.where(kind.products > 0, popular**1.5 * kind.products, np.arange(jobs))
    product = product.astype(int)
    machines, centre = _routes(keys[0], kind, jobs)
    machines, times = machines[product], _times(keys[1], kind, machines)[product]
    times = jnp.where(machines >= 0, times * jnp.exp(kind.lots * ndtri(lot))[:, None, None], 0)
    times = _with_bottleneck(keys[2], kind, machines, times, centre)
    count = (machines >= 0).sum(axis=2)
    work = (times.sum(axis=2) / jnp.maximum(count, 1)).sum(axis=1)
    unit = work.sum() / (count > 0).sum()
    times, work = times / unit, work / unit

    floor = _floor(keys[3], kind, centre[machines[..., 0]], product)
    # Rules that group families avoid about half of the changeovers.
    changing = (floor.family > 0).reshape(jobs, STEPS, 1) * kind.changeover / 2
    gap = _loads(machines, times + changing).max() / jobs / kind.load
    release = lax.cummax((-gap * jnp.log(arrival)).cumsum())
    release = jnp.maximum(release - kind.backlog * jobs * gap, 0)
    release = jnp.where(kind.day > 0, release // jnp.maximum(kind.day, 1) * kind.day, release)
    work *= 1 + kind.transport / 2 + kind.changeover * kind.changing / 2
    lead = kind.allowance * (kind.by_work * work + (1 - kind.by_work) * work.mean())
    lead += (kind.day + kind.backlog * jobs * gap) / 2
    shop = from_arrays(
        release=release,
        due=release + lead * _around_one(allowance, kind.due_spread),
        weight=jnp.round(kind.heaviest**priority),
        machines=machines,
        times=times,
        machine_count=MACHINES,
    )
    shop = dataclasses.replace(shop, floor=floor)
    return _rescaled(shop, 1 / (_reference_cost(shop, due_dates) + MARGIN * shop.weight.mean()))


def _around_one(uniform: Array, spread: Array) -> Array:
    return 1 + spread * (2 * uniform - 1)


def _routes(key: Array, kind: Kind, jobs: int) -> tuple[Array, Array]:
    """Draws `[J, O, C]` machines, padded with -1, and `[M]` the centre of each machine."""
    size, length, order, again, choices, favour = streams.uniforms(
        key, (STEPS,), (jobs,), *[(jobs, STEPS)] * 3, (jobs, STEPS, MACHINES)
    )
    step, column, machine = np.arange(STEPS), np.arange(WIDTH), np.arange(MACHINES)

    def up_to(most: Array, uniform: Array, is_fixed: Array) -> Array:
        return jnp.where(is_fixed, most, 1 + (uniform * most).astype(int))

    sizes = up_to(kind.widest, size, kind.is_even)
    ends = sizes.cumsum()
    centres = jnp.maximum(jnp.minimum(kind.centres, (ends <= MACHINES).sum()), 1)
    has_centres = kind.centres > 0
    longest = jnp.where(
        has_centres & ~kind.revisits, jnp.minimum(centres, kind.longest), kind.longest
    )
    is_step = step < up_to(longest, length**0.7, kind.is_equally_long)[:, None]

    visits = jnp.where(step < centres, order, 2).argsort(axis=1)
    visits = jnp.where(kind.revisits, (again * centres).astype(int), visits)
    in_order = jnp.sort(jnp.where(is_step, visits, STEPS - 1), axis=1)
    visits = jnp.where(kind.is_flow & ~kind.revisits, in_order, visits)
    # In free routing, a bottleneck is a machine that many operations list.
    _, chosen = lax.top_k(
        jnp.where(machine < kind.machines, favour ** (1 + kind.bottleneck * machine / 4), -1), WIDTH
    )
    listed = jnp.where(has_centres, (ends - sizes)[visits][..., None] + column, chosen)
    count = jnp.where(has_centres, sizes[visits], up_to(kind.widest, choices, kind.is_even))
    centre = jnp.where(has_centres, (machine[:, None] >= ends).sum(axis=1), machine)
    return jnp.where(column < (count * is_step)[..., None], listed, -1), centre


def _times(key: Array, kind: Kind, machines: Array) -> Array:
    """Draws `[J, O, C]` processing times for a lot of the usual size."""
    own, speed, fit = streams.uniforms(key, (*machines.shape[:2], 1), (MACHINES,), machines.shape)
    usual = _around_one(own, kind.spread) * jnp.exp(kind.tail * ndtri(own))
    return usual * _around_one(speed, kind.speeds)[machines] * _around_one(fit, kind.unrelated)


def _loads(machines: Array, times: Array) -> Array:
    """`[M]` Each machine's work, if operations favour quick machines and even out the loads."""
    rates = jnp.where(machines >= 0, 1 / times, 0)

    def even_out(pull: Array, _: None) -> tuple[Array, Array]:
        shares = rates * pull[machines]
        shares /= jnp.maximum(shares.sum(axis=2, keepdims=True), 1e-30)
        loads = jnp.zeros(MACHINES).at[machines].add(shares * times)
        return pull / jnp.maximum(loads / loads.max(), 0.1), loads

    return lax.scan(even_out, jnp.ones(MACHINES), length=6)[1][-1]


def _with_bottleneck(key: Array, kind: Kind, machines: Array, times: Array, centre: Array) -> Array:
    """Stretches the times at each work centre, so that the loads differ as the kind says."""
    (relief,) = streams.uniforms(key, (MACHINES,))
    loads, same = _loads(machines, times), centre[:, None] == centre
    loads = (same * loads).sum(axis=1) / same.sum(axis=1)
    relief = jnp.where(loads > 0, relief[centre], 1)
    wanted = 1 - kind.bottleneck * jnp.sqrt(relief - relief.min())
    stretch = jnp.where((kind.centres > 0) & (loads > 0), wanted * loads.max() / loads, 1)
    return times * stretch[machines]


def _floor(key: Array, kind: Kind, centre: Array, product: Array) -> Floor:
    """Draws changeovers and transport, from the operations' `[J, O]` centres and `[J]` products."""
    family, changes, between, place = streams.uniforms(
        key, product.shape, (MACHINES,), (FAMILIES + 1, FAMILIES + 1), (MACHINES, 2)
    )
    family = 1 + (family * kind.families).astype(int)[product]
    has_family = ((changes < kind.changing) | (changes == changes[centre[:, 0]].min()))[centre]
    between = kind.changeover * (0.5 + between) * (1 - np.eye(FAMILIES + 1))
    return Floor(
        closures=jnp.full((MACHINES, 1, 2), jnp.inf, float),
        family=(family[:, None] * has_family).ravel().astype(jnp.uint32),
        changeovers=between.at[0].set(0).at[:, 0].set(0)[None],
        move=jnp.zeros(centre.size),
        transport=1.5 * kind.transport * abs(place[:, None] - place).sum(axis=2),
        running=jnp.zeros(MACHINES, jnp.uint32),
    )


def _reference_cost(shop: Instance, due_dates: bool) -> Array:
    def values(c: Candidates, *names: str) -> list[Array]:
        return [{**TERMINALS, **FLOOR}[name].value(c) for name in names]

    def completion_time(c: Candidates) -> Array:
        time, queued, idle, changeover, transport = values(c, "PT", "WIQ", "MWT", "SET", "TRT")
        return time + (queued + jnp.maximum(-idle, 0)) + changeover + transport

    def cost_over_time(c: Candidates) -> Array:
        weight, slack, work, time = values(c, "W", "SLACK", "WKR", "PT")
        urgency = jnp.maximum(1 - jnp.maximum(slack, 0) / (4 * work), 0) if due_dates else 1
        return -weight * urgency / time

    aim = [objectives.OBJECTIVES[f"mean_weighted_{'tardiness' if due_dates else 'flowtime'}"]]
    totals, _ = simulate(shop, completion_time, cost_over_time, objectives.tally(aim), Layout())
    return objectives.values(aim, totals, shop)[0]


def _rescaled(shop: Instance, factor: Array) -> Instance:
    """Returns the same shop in another unit of time."""
    assert shop.floor is not None
    names = "release", "due", "times", "next_time", "work_remaining"
    floor = shop.floor._replace(
        changeovers=shop.floor.changeovers * factor, transport=shop.floor.transport * factor
    )
    return dataclasses.replace(shop, floor=floor, **{x: getattr(shop, x) * factor for x in names})
