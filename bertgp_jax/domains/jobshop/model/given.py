"""Scenarios from given jobs: fixed sets of shops, and resamples of an order history."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend import streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import pick
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance, Job, from_arrays, host_instance
from bertgp_jax.domains.jobshop.model.floor import Floor, Site, merged
from bertgp_jax.domains.jobshop.model.pauses import PauseArrays, Pauses
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.errors import InputError

SHARES = {"train": 0.6, "validation": 0.2, "test": 0.2}
"""The shares of a history's orders in each split, from the earliest to the latest."""
BLOCK = 10
"""A resample is made of runs of this many consecutive orders, which keeps bursts together."""
MIN_PERIOD = 5
RESOLUTION = 20
"""Training must be able to tell this many parts of a typical operation's time apart."""
RESAMPLES = 200
"""The size of a history's validation set and test set."""

Jobs = Sequence[Job]


def fixed_sets(
    sets: Mapping[str, Sequence[Jobs]], sites: Mapping[str, Sequence[Site]] = {}
) -> Scenario:
    """Makes a scenario of fixed shops of any sizes. A generation draws distinct training shops.

    Args:
        sets: The shops by split: `train`, `validation` and `test`.
        sites: The shops' floors, by split, if they have any.
    """
    for shops in filter(None, sets.values()):
        _check_padded(shops)

    @functools.cache
    def table(split: str) -> Instance:
        if any(sites.get(split, ())):
            return _padded(sets[split], sites[split])
        return _padded([_near_zero(jobs) if split == "train" else jobs for jobs in sets[split]])

    def take(split: str, numbers: Array) -> Instance:
        return rows(jax.tree.map(jnp.asarray, table(split)), numbers % len(sets[split]))

    def batch(key: Array, count: int) -> Instance:
        (order,) = streams.uniforms(key, (len(sets["train"]),))
        return take("train", jnp.sort(order.argsort()[:count]))

    return Scenario(
        sample=lambda key: rows(batch(key, 1), 0),
        weighted=_weights_differ([job for jobs in sets["train"] for job in jobs]),
        test_instances=len(sets["test"]),
        batch=batch,
        held_out=take,
        sizes={split: len(shops) for split, shops in sets.items()},
        floor_terminals=tuple(
            sorted({x for own in sites.values() for s in own for x in s.terminals})
        ),
    )


def periods(jobs: Jobs) -> dict[str, Jobs]:
    """Cuts a history in time. Orders that were released together stay together."""
    release = np.array([job.release for job in jobs])
    starts = np.flatnonzero(np.diff(release, prepend=-1))
    wanted = np.cumsum([0, *SHARES.values()])[:-1] * len(jobs)
    cuts = [*starts[np.abs(starts[:, None] - wanted).argmin(axis=0)], len(jobs)]
    sizes = np.diff(cuts).tolist()
    if min(sizes) < MIN_PERIOD:
        raise InputError(
            f"split by release time, it gives {sizes[0]} training, {sizes[1]} validation and "
            f"{sizes[2]} test orders; each period needs {MIN_PERIOD}"
        )
    return {split: jobs[cuts[i] : cuts[i + 1]] for i, split in enumerate(SHARES)}


def history(orders: Jobs, jobs: int | None = None, site: Site | None = None) -> Scenario:
    """Makes a scenario in which each split resamples its own period of an order history.

    The method is a circular block bootstrap. An order keeps its operations, its weight, its
    allowance and its gap to the order before.

    Args:
        orders: The past orders, by release time.
        jobs: The size of a resample; by default that of the training period, up to 200.
        site: The floor. A resample meets its closures and pauses from the start of its own period
            on.
    """
    parts = periods(orders)
    count = min(len(parts["train"]), 200) if jobs is None else jobs
    steps, width, machine_count = _extent(orders)
    if count < 2 or max(count, len(orders)) * max(steps * width, machine_count) > MAX_CELLS:
        raise InputError(
            "a resample needs 2 jobs, and orders × the most operations × the most candidates may "
            f"be at most {MAX_CELLS:,}"
        )
    release = np.array([job.release for job in orders])
    gaps = np.diff(release, prepend=release[0])
    gaps[0] = gaps[1 : len(parts["train"])].mean()
    ends = np.cumsum([len(part) for part in parts.values()])
    gaps_of = dict(zip(parts, np.split(gaps, ends[:-1]), strict=True))

    def resample(split: str, key: Array) -> Instance:
        part = parts[split]
        machines = np.full((len(part), steps, width), -1)
        times = np.zeros(machines.shape)
        for j, job in enumerate(part):
            for o, step in enumerate(job.operations):
                machines[j, o, : len(step)], times[j, o, : len(step)] = zip(*step, strict=True)
        facts = np.array([(job.due - job.release, job.weight) for job in part])
        (draws,) = streams.uniforms(key, (-(-count // BLOCK), 1))
        at = (pick(draws, len(part)) + jnp.arange(BLOCK)).ravel()[:count] % len(part)
        arrival = jnp.asarray(gaps_of[split])[at].at[0].set(0)
        # A running sum, because a parallel one could round a later release below an earlier.
        _, released = jax.lax.scan(lambda a, b: (a + b, a + b), jnp.zeros(()), arrival)
        allowance, weight = jnp.asarray(facts)[at].T
        shop = from_arrays(
            release=released,
            due=released + allowance,
            weight=weight,
            machines=jnp.asarray(machines)[at],
            times=jnp.asarray(times)[at],
            machine_count=machine_count,
        )
        if not site:
            return shop
        floor = jax.tree.map(jnp.asarray, _floor_of(site, orders, parts, split, count))
        family, move = (x[at].ravel() if x.size else x for x in (floor.family, floor.move))
        pauses = floor.pauses and PauseArrays(floor.pauses.table, *rows(floor.pauses[1:], at))
        floor = floor._replace(family=family, move=move, pauses=pauses)
        return dataclasses.replace(shop, floor=floor)

    def held_out(split: str, numbers: Array) -> Instance:
        return jax.vmap(functools.partial(resample, split))(streams.held_out_keys(split, numbers))

    return Scenario(
        sample=functools.partial(resample, "train"),
        weighted=_weights_differ(parts["train"]),
        test_instances=RESAMPLES,
        held_out=held_out,
        floor_terminals=site.terminals if site else (),
    )


def _floor_of(site: Site, orders: Jobs, parts: dict[str, Jobs], split: str, count: int) -> Floor:
    """Returns one period's floor, with its families and moves as `[orders, most operations]`."""
    (steps, _, machines), part = _extent(orders), parts[split]
    begins, span = part[0].release, (part[-1].release - part[0].release) * max(count / len(part), 1)
    work = sum(step[0][1] for job in part for step in job.operations) * count / len(part) / machines
    reach = 4 * (span + work)  # far beyond the end of a resample
    shifted = {m: merged((np.array(x) - begins).clip(0, reach)) for m, x in site.closures.items()}
    sizes = np.array([len(job.operations) for job in orders])
    closures = {machine: own.tolist() for machine, own in shifted.items() if len(own)}
    first = sum(map(len, itertools.takewhile(lambda other: other is not part, parts.values())))
    pauses = site.pauses and site.pauses.since(begins, slice(first, first + len(part)))
    own = dataclasses.replace(site, closures=closures, pauses=pauses)
    floor = own.arrays(sizes.sum(), machines)
    at = (sizes.cumsum() - sizes)[first : first + len(part), None] + np.arange(steps)
    family, move = (x.take(at, mode="clip") if x.size else x for x in (floor.family, floor.move))
    return floor._replace(family=family, move=move)


def _weights_differ(jobs: Jobs) -> bool:
    return len({job.weight for job in jobs}) > 1


def _extent(jobs: Jobs) -> tuple[int, int, int]:
    """The most operations of a job, the most candidates of an operation, and the machines."""
    steps = [step for job in jobs for step in job.operations]
    machines = 1 + max(machine for step in steps for machine, _ in step)
    return max(len(job.operations) for job in jobs), max(map(len, steps)), machines


def _check_padded(shops: Sequence[Jobs]) -> None:
    _, width, machines = np.max([_extent(jobs) for jobs in shops], axis=0).tolist()
    operations = max(sum(len(job.operations) for job in jobs) for jobs in shops)
    if max(len(shops) * operations * width, max(map(len, shops)) * machines) > MAX_CELLS:
        raise InputError(
            "the set is too large: shops × the most operations × the most candidates, and "
            f"jobs × machines, may each be at most {MAX_CELLS:,}"
        )


def check_precision(jobs: Jobs, names: Sequence[str], resampled: bool = False) -> None:
    """Refuses training jobs whose times span so much that float32 would lose their operations."""
    times = np.array([time for job in jobs for step in job.operations for _, time in step])
    release = np.array([job.release for job in _near_zero(jobs)])
    gaps, overdue = np.diff(release, prepend=release[0]), [job.release - job.due for job in jobs]
    # A resample is about as long as 200 orders, and may meet a long gap more than once.
    span = 2 * gaps.max() + 200 * gaps.mean() if resampled else release[-1]
    late = [by for by, job in zip(overdue, jobs, strict=True) if job.due]  # 0 is no due date
    reach = max([span + times.max(), *late])
    typical = np.median(times[times > 0]) if times.any() else np.inf
    is_exact = reach < 2**24 and not (np.r_[times, release] % 1).any()
    if is_exact or 1e-25 < typical >= RESOLUTION * reach / 2**23:
        return
    longest = [max(time for step in job.operations for _, time in step) for job in jobs]
    after = int(gaps.argmax())
    outlier = after - 1 if 2 * after <= len(jobs) else after  # on the gap's side with fewer jobs
    causes = {
        f"the release of job {names[outlier]!r}": gaps.max(),
        f"the due date of job {names[int(np.argmax(overdue))]!r}": max(overdue) - release[-1],
        f"a time of job {names[int(np.argmax(longest))]!r}": max(longest),
    }
    raise InputError(
        f"its times span {reach:.3g}, so training in float32 would lose steps of {typical:.3g}. "
        f"Furthest out is {max(causes, key=causes.__getitem__)}; correct it, or split the file"
    )


def _near_zero(jobs: Jobs) -> Jobs:
    """Moves far-off times, such as Unix seconds, to where float32 can tell them apart."""
    first = jobs[0].release
    work = sum(step[0][1] for job in jobs for step in job.operations)
    if first <= jobs[-1].release - first + work:
        return jobs
    return [job._replace(release=job.release - first, due=job.due - first) for job in jobs]


def _padded(shops: Sequence[Jobs], sites: Sequence[Site] = ()) -> Instance:
    """Pads shops into a batch of NumPy arrays. A padding job never counts and is never released."""
    instances = [host_instance(jobs) for jobs in shops]
    machines, floor = max(each.machine_count for each in instances), None
    if sites:
        floors = [
            site.arrays(len(x.job), machines) for site, x in zip(sites, instances, strict=True)
        ]
        floor = Floor(**_stacked(floors, [name for name in Floor._fields if name != "pauses"]))
        if any(site.pauses for site in sites):
            none = Pauses(into=[(0, 0)] * max(map(len, shops)))
            pauses = [(site.pauses or none).arrays() for site in sites]
            floor = floor._replace(pauses=PauseArrays(**_stacked(pauses, PauseArrays._fields)))
    names = [name for name, x in vars(instances[0]).items() if isinstance(x, np.ndarray)]
    return Instance(**_stacked(instances, names), machine_count=machines, floor=floor)


def _stacked(parts: Sequence[Any], names: Sequence[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name in names:
        arrays = [getattr(part, name) for part in parts]
        shape = (len(arrays), *np.max([array.shape for array in arrays], axis=0))
        fields[name] = np.full(
            shape, np.inf if name in ("release", "closures", "table") else 0, arrays[0].dtype
        )
        for i, array in enumerate(arrays):
            fields[name][(i, *map(slice, array.shape))] = array
    return fields
