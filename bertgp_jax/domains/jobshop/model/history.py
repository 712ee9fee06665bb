"""The scenario of an order history: resamples to learn from, and its last weeks as the test."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.backend import streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import pick
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance, from_arrays, host_instance
from bertgp_jax.domains.jobshop.model.floor import Floor, Site, merged
from bertgp_jax.domains.jobshop.model.given import Jobs, extent, weights_differ
from bertgp_jax.domains.jobshop.model.pauses import PauseArrays
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.errors import InputError

HELD_OUT, MAX_WEEKS = 0.25, 26
"""The test has the last weeks that hold about this share of the orders, up to so many weeks."""
LEAD_IN = 500
"""The test begins this many orders before its first week, which so meets their backlog."""
GAPS = (0.75, 1.05)
"""The range of the factor on a resample's gaps between orders. Below 1, the shop is busier."""
BLOCK = 10
"""A resample is made of runs of this many consecutive orders, which keeps bursts together."""
RESAMPLES = 200
"""The size of a history's validation set."""
MIN_PERIOD = 5
_GOLDEN = (5**0.5 - 1) / 2


def by_weeks(
    orders: Jobs, weeks: np.ndarray, site: Site | None = None, jobs: int | None = None
) -> Scenario:
    """Makes the scenario of a history, whose last weeks are held out.

    Training and validation draw their own resamples of the earlier weeks, across a range of loads.
    Each test instance replays the orders as they came, and counts those of one held-out week.

    Args:
        orders: The past orders, by release time.
        weeks: `[orders]` The ascending number of the week in which each was released.
        site: The floor.
        jobs: The size of a resample. By default it is 10 for each machine, from 100 to 200, and
            no more than the earlier weeks have.
    """
    cut, machines = first_held_out(weeks), extent(orders)[2]
    count = min(cut, max(10 * machines, 100), 200) if jobs is None else jobs
    resample = _resampler(orders, slice(0, cut), count, site, cut)
    tested, first = np.unique(weeks[cut:]), max(cut - LEAD_IN, 0)

    def across_loads(keys: Array, places: Array) -> Instance:
        # Multiples of the golden ratio spread evenly over the range, however few are taken.
        return jax.vmap(resample)(keys, GAPS[0] + (GAPS[1] - GAPS[0]) * (places * _GOLDEN % 1))

    def batch(key: Array, count: int) -> Instance:
        (shift,) = streams.uniforms(streams.beside(key), (1,))
        return across_loads(jax.random.split(key, count), shift / _GOLDEN + jnp.arange(count))

    def held_out(split: str, numbers: Array) -> Instance:
        if split == "validation":
            return across_loads(streams.held_out_keys(split, numbers), numbers + 0.5)
        shop = host_instance(orders[first:], machines, site and _from_order(site, orders, first))
        shop, counts = jax.tree.map(jnp.asarray, (shop, weeks[first:] == tested[:, None]))
        return jax.vmap(lambda x: dataclasses.replace(shop, counted=x))(
            counts[numbers % len(tested)]
        )

    return Scenario(
        sample=resample,
        weighted=weights_differ(orders[:cut]),
        test_instances=len(tested),
        batch=batch,
        held_out=held_out,
        sizes={"validation": RESAMPLES, "test": len(tested)},
        floor_terminals=site.terminals if site else (),
    )


def first_held_out(weeks: np.ndarray) -> int:
    """Returns the index of the first order of the test, from each order's week.

    >>> first_held_out(np.arange(40) // 5)
    30
    """
    starts = np.flatnonzero(np.diff(weeks, prepend=weeks[0] - 1))[-MAX_WEEKS:]
    cut = int(starts[np.abs(starts - (1 - HELD_OUT) * len(weeks)).argmin()])
    if min(cut, len(weeks) - cut) < MIN_PERIOD:
        raise InputError(
            f"split by release time, it gives {cut} training and {len(weeks) - cut} test orders; "
            f"each period needs {MIN_PERIOD}"
        )
    return cut


def in_three_periods(orders: Jobs, site: Site | None = None, jobs: int | None = None) -> Scenario:
    """Makes the scenario that the first release's runs have: each split resamples its own period.

    The arguments are those of `by_weeks`, but a resample has as many orders as training, up to 200.
    """
    parts = periods(orders)
    learned = parts["train"].stop
    count = min(learned, 200) if jobs is None else jobs
    resample = {k: _resampler(orders, part, count, site, learned) for k, part in parts.items()}

    def held_out(split: str, numbers: Array) -> Instance:
        return jax.vmap(resample[split])(streams.held_out_keys(split, numbers))

    return Scenario(
        sample=resample["train"],
        weighted=weights_differ(orders[:learned]),
        test_instances=RESAMPLES,
        held_out=held_out,
        floor_terminals=site.terminals if site else (),
    )


def periods(orders: Jobs) -> dict[str, slice]:
    """Cuts a history at 60% and 80% of its orders. Orders that came together stay together."""
    starts = np.flatnonzero(np.diff([job.release for job in orders], prepend=-1))
    wanted = np.array([0, 0.6, 0.8]) * len(orders)
    cuts = [*starts[np.abs(starts[:, None] - wanted).argmin(axis=0)].tolist(), len(orders)]
    if np.diff(cuts).min() < MIN_PERIOD:
        raise InputError(f"split by release time, each of three periods needs {MIN_PERIOD} orders")
    return {x: slice(*cuts[i : i + 2]) for i, x in enumerate(("train", "validation", "test"))}


def _resampler(
    orders: Jobs, period: slice, count: int, site: Site | None, learned: int
) -> Callable[..., Instance]:
    """Makes `resample(key, factor)`, a circular block bootstrap of `count` orders of one period.

    An order keeps its operations, its weight and its allowance. Its gap to the order before is
    multiplied by `factor`. The very first order gets the mean gap of the first `learned`.
    """
    (steps, width, machine_count), part = extent(orders), orders[period]
    if count < 2 or max(count, len(orders)) * max(steps * width, machine_count) > MAX_CELLS:
        raise InputError(
            "a resample needs 2 jobs, and orders × the most operations × the most candidates may "
            f"be at most {MAX_CELLS:,}"
        )
    gaps = np.diff([job.release for job in orders], prepend=orders[0].release).astype(float)
    gaps[0] = gaps[1:learned].mean()

    @functools.cache
    def tables() -> tuple[np.ndarray, ...]:
        machines = np.full((len(part), steps, width), -1)
        times = np.zeros(machines.shape)
        for j, job in enumerate(part):
            for o, step in enumerate(job.operations):
                machines[j, o, : len(step)], times[j, o, : len(step)] = zip(*step, strict=True)
        facts = np.array([(job.due - job.release, job.weight) for job in part], float)
        return gaps[period], facts, machines, times

    def resample(key: Array, factor: ArrayLike = 1.0) -> Instance:
        (draws,) = streams.uniforms(key, (-(-count // BLOCK), 1))
        at = (pick(draws, len(part)) + jnp.arange(BLOCK)).ravel()[:count] % len(part)
        arrival, facts, machines, times = (jnp.asarray(table)[at] for table in tables())
        # A running sum, because a parallel one could round a later release below an earlier.
        _, released = jax.lax.scan(
            lambda a, b: (a + b, a + b), jnp.zeros(()), (arrival * factor).at[0].set(0)
        )
        shop = from_arrays(
            release=released,
            due=released + facts[:, 0],
            weight=facts[:, 1],
            machines=machines,
            times=times,
            machine_count=machine_count,
        )
        if not site:
            return shop
        floor = jax.tree.map(jnp.asarray, _floor_of(site, orders, period, count))
        family, move = (x[at].ravel() if x.size else x for x in (floor.family, floor.move))
        pauses = floor.pauses and PauseArrays(floor.pauses.table, *rows(floor.pauses[1:], at))
        floor = floor._replace(family=family, move=move, pauses=pauses)
        return dataclasses.replace(shop, floor=floor)

    return resample


def _floor_of(site: Site, orders: Jobs, period: slice, count: int) -> Floor:
    """Returns the floor from a period's start, with families and moves as `[orders, steps]`."""
    (steps, _, machines), part = extent(orders), orders[period]
    begins, span = part[0].release, (part[-1].release - part[0].release) * max(count / len(part), 1)
    work = sum(step[0][1] for job in part for step in job.operations) * count / len(part) / machines
    reach = 4 * (span + work)  # far beyond the end of a resample
    shifted = {m: merged((np.array(x) - begins).clip(0, reach)) for m, x in site.closures.items()}
    sizes = np.array([len(job.operations) for job in orders])
    closures = {machine: own.tolist() for machine, own in shifted.items() if len(own)}
    pauses = site.pauses and site.pauses.since(begins, period)
    own = dataclasses.replace(site, closures=closures, pauses=pauses)
    floor = own.arrays(int(sizes.sum()), machines)
    at = (sizes.cumsum() - sizes)[period, None] + np.arange(steps)
    family, move = (x.take(at, mode="clip") if x.size else x for x in (floor.family, floor.move))
    return floor._replace(family=family, move=move)


def _from_order(site: Site, orders: Jobs, first: int) -> Site:
    """Returns the site of the orders from the index `first` on. Its times stay as they are."""
    skipped = sum(len(job.operations) for job in orders[:first])
    families = site.families[skipped:]
    kinds = max(families, default=0)
    return dataclasses.replace(
        site,
        families=families,
        changeovers={k: x for k, x in site.changeovers.items() if max(k[1:]) <= kinds},
        moves=site.moves[skipped:],
        pauses=site.pauses and dataclasses.replace(site.pauses, into=site.pauses.into[first:]),
    )
