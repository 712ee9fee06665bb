"""Scenarios of fixed sets of given shops, and the limits on their size and precision."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend import streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance, Job, host_instance
from bertgp_jax.domains.jobshop.model.floor import Floor, Site
from bertgp_jax.domains.jobshop.model.pauses import PauseArrays, Pauses
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.errors import InputError

RESOLUTION = 20
"""Training must be able to tell this many parts of a typical operation's time apart."""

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
        weighted=weights_differ([job for jobs in sets["train"] for job in jobs]),
        test_instances=len(sets["test"]),
        batch=batch,
        held_out=take,
        sizes={split: len(shops) for split, shops in sets.items()},
        floor_terminals=tuple(
            sorted({x for own in sites.values() for s in own for x in s.terminals})
        ),
    )


def weights_differ(jobs: Jobs) -> bool:
    """Whether the jobs have more than one weight."""
    return len({job.weight for job in jobs}) > 1


def extent(jobs: Jobs) -> tuple[int, int, int]:
    """Counts the most operations of a job, the most candidates of one, and the machines."""
    steps = [step for job in jobs for step in job.operations]
    machines = 1 + max(machine for step in steps for machine, _ in step)
    return max(len(job.operations) for job in jobs), max(map(len, steps)), machines


def _check_padded(shops: Sequence[Jobs]) -> None:
    _, width, machines = np.max([extent(jobs) for jobs in shops], axis=0).tolist()
    operations = max(sum(len(job.operations) for job in jobs) for jobs in shops)
    if max(len(shops) * operations * width, max(map(len, shops)) * machines) > MAX_CELLS:
        raise InputError(
            "the set is too large: shops × the most operations × the most candidates, and "
            f"jobs × machines, may each be at most {MAX_CELLS:,}"
        )


def check_precision(
    jobs: Jobs, names: Sequence[str], resampled: bool = False, shifted: bool = True
) -> None:
    """Refuses training jobs whose times span so much that float32 would lose their operations.

    `shifted` says whether far-off times are first moved towards 0, as in `fixed_sets`.
    """
    times = np.array([time for job in jobs for step in job.operations for _, time in step])
    release = np.array([job.release for job in (_near_zero(jobs) if shifted else jobs)])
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
