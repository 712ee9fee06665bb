"""A flexible job shop as arrays.

Axes: `J` jobs, `N` operations of all jobs together, `C` candidate machines of an operation.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.backend.lanes import ranks
from bertgp_jax.domains.jobshop.model.checks import MAX_TIME, check_arrays, check_instance
from bertgp_jax.domains.jobshop.model.floor import Floor, Site
from bertgp_jax.errors import InputError

MAX_CELLS = 50_000_000
"""The limit on the entries of one of a shop's arrays."""


class LeastTimes(NamedTuple):
    """`[N]` Tables that follow from each operation's time on its quickest machine."""

    own: Array
    later: Array  # the sum over the job's later operations, with its moves
    deadline: Array  # the job's due date, less that
    target: Array  # the same, less a reserve for waiting
    next_machine: Array  # the quickest for the next operation; the count of machines for none
    next_second: Array  # the second quickest, likewise
    next_loss: Array  # what that operation loses without the quickest
    next_target: Array  # that operation's target, as the time by which to start it


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Instance:
    """One shop with its jobs, in order of release. Build it with `from_jobs` or `from_arrays`.

    A job's operations are consecutive rows; unused rows may lie between two jobs.
    """

    release: Array  # [J]
    due: Array  # [J]
    weight: Array  # [J]
    counted: Array  # [J] whether the job enters the objectives
    first_operation: Array  # [J]
    job: Array  # [N]
    candidates: Array  # [N] how many of the `C` columns are real
    machines: Array  # [N, C]
    times: Array  # [N, C]
    next_time: Array  # [N] NPT
    work_remaining: Array  # [N] WKR
    operations_after: Array  # [N] NOR
    machine_count: int = dataclasses.field(metadata={"static": True})
    floor: Floor | None = None
    least: LeastTimes | None = None  # see `least_times`


class Job(NamedTuple):
    """A job in plain Python: each operation lists its (machine, time) candidates."""

    operations: Sequence[Sequence[tuple[int, float]]]
    release: float = 0.0
    due: float = 0.0
    weight: float = 1.0


def from_arrays(
    *,
    release: Array,
    due: Array,
    machines: Array,
    times: Array,
    machine_count: int,
    weight: ArrayLike = 1.0,
    counted: ArrayLike = True,
) -> Instance:
    """Makes an instance from dense arrays. It can be traced, so scenarios use it.

    Args:
        release: [J] release times, ascending and not negative.
        due: [J] due dates.
        machines: [J, O, C] machine numbers from 0. -1 pads the end of an operation's
            candidates, and an operation of -1 alone pads the end of its job.
        times: [J, O, C] processing times, or [J, O, 1] where the candidates share one.
        machine_count: The number of machines.
        weight: [J] the jobs' weights, or one for all.
        counted: [J] which jobs enter the objectives. The run ends when they have finished.
    """
    machines, times = jnp.asarray(machines), jnp.asarray(times, float)
    check_arrays(
        machines, times, machine_count, release=release, due=due, weight=weight, counted=counted
    )
    jobs, steps, width = machines.shape
    real = machines >= 0
    candidates = sum(jnp.unstack(real.astype(int), axis=-1), jnp.zeros((), int))  # [J, O]
    if times.shape[-1] == 1:
        median = times[..., 0]
    elif width == 2:  # the common case, without the ranking
        median = jnp.where(real[..., 1], (times[..., 0] + times[..., 1]) / 2, times[..., 0])
    else:
        rank = ranks(jnp.where(real, times, jnp.inf))
        lower, upper = (
            jnp.where(rank == middle[..., None], times, 0).sum(axis=-1)
            for middle in ((candidates - 1) // 2, candidates // 2)
        )
        median = (lower + upper) / 2
    median = jnp.where(candidates > 0, median, 0)
    _, remaining = jax.lax.scan(
        lambda a, b: (a + b, a + b), jnp.zeros(jobs), median.T, reverse=True
    )
    after = (candidates > 0).sum(axis=1, keepdims=True) - 1 - jnp.arange(steps)
    instance = Instance(
        release=jnp.asarray(release, float),
        due=jnp.asarray(due, float),
        weight=jnp.broadcast_to(jnp.asarray(weight, float), (jobs,)),
        counted=jnp.broadcast_to(counted, (jobs,)),
        first_operation=jnp.arange(jobs, dtype=jnp.uint32) * steps,
        job=jnp.repeat(jnp.arange(jobs, dtype=jnp.uint32), steps),
        candidates=candidates.ravel().astype(jnp.uint32),
        machines=jnp.maximum(machines, 0).reshape(-1, width).astype(jnp.uint32),
        times=jnp.where(real, times, 0).reshape(-1, width),
        next_time=jnp.pad(median[:, 1:], ((0, 0), (0, 1))).ravel(),
        work_remaining=remaining.T.ravel(),
        operations_after=jnp.maximum(after, 0).ravel().astype(jnp.uint32),
        machine_count=machine_count,
    )
    if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(instance)):
        check_instance(instance)
    return instance


def from_jobs(
    jobs: Sequence[Job], machine_count: int | None = None, site: Site | None = None
) -> Instance:
    """Makes a checked instance from plain jobs, with one row for each operation.

    Args:
        jobs: In order of release.
        machine_count: By default one more than the highest machine that a job names.
        site: Any closures, changeovers and transport.

    >>> from_jobs([Job([[(0, 3.0), (1, 4.0)], [(1, 2.0)]], due=6.0)]).times.tolist()
    [[3.0, 4.0], [2.0, 0.0]]
    """
    return jax.device_put(host_instance(jobs, machine_count, site))


def host_instance(
    jobs: Sequence[Job], machine_count: int | None = None, site: Site | None = None
) -> Instance:
    """Makes the instance of `from_jobs`, but of NumPy arrays in float64."""
    _check(jobs)
    operations = [operation for job in jobs for operation in job.operations]
    width = max(map(len, operations))
    needed = 1 + max(machine for operation in operations for machine, _ in operation)
    machine_count = needed if machine_count is None else machine_count
    if machine_count < needed:
        raise InputError(f"machine {needed - 1} is outside a shop of {machine_count} machines")
    if max(len(operations) * width, machine_count) > MAX_CELLS:
        raise InputError(
            "the shop is too large: operations × the most candidates of one, and machines, may "
            f"each be at most {MAX_CELLS:,}"
        )

    machines = np.zeros((len(operations), width), np.uint32)
    times = np.full((len(operations), width), np.inf)
    for row, operation in enumerate(operations):
        machines[row, : len(operation)], times[row, : len(operation)] = zip(*operation, strict=True)
    candidates = np.array([len(operation) for operation in operations])
    middle = np.stack([(candidates - 1) // 2, candidates // 2], axis=1)
    median = np.take_along_axis(np.sort(times, axis=1), middle, axis=1).mean(axis=1)
    steps = np.array([len(job.operations) for job in jobs])
    ends = steps.cumsum()
    after = np.repeat(ends, steps) - 1 - np.arange(len(operations))
    remaining = [part[::-1].cumsum()[::-1] for part in np.split(median, ends[:-1])]
    arrays: dict[str, Any] = {
        "release": np.array([job.release for job in jobs], float),
        "due": np.array([job.due for job in jobs], float),
        "weight": np.array([job.weight for job in jobs], float),
        "counted": np.ones(len(jobs), bool),
        "first_operation": (ends - steps).astype(np.uint32),
        "job": np.repeat(np.arange(len(jobs), dtype=np.uint32), steps),
        "candidates": candidates.astype(np.uint32),
        "machines": machines,
        "times": np.where(np.isinf(times), 0, times),
        "next_time": np.where(after > 0, np.roll(median, -1), 0),
        "work_remaining": np.concatenate(remaining),
        "operations_after": after.astype(np.uint32),
    }
    floor = site.arrays(len(operations), machine_count) if site else None
    return Instance(**arrays, machine_count=machine_count, floor=floor)


def jobs_of(instance: Instance) -> list[Job]:
    """The inverse of `from_jobs`, for an instance on the host."""
    machines, times, counts = (
        field.tolist() for field in (instance.machines, instance.times, instance.candidates)
    )
    facts = (instance.first_operation, instance.release, instance.due, instance.weight)
    jobs = []
    for first, release, due, weight in zip(*(fact.tolist() for fact in facts), strict=True):
        steps = range(first, first + int(instance.operations_after[first]) + 1)
        operations = [list(zip(machines[o], times[o], strict=True))[: counts[o]] for o in steps]
        jobs.append(Job(operations, release, due, weight))
    return jobs


def _check(jobs: Sequence[Job]) -> None:
    if not jobs:
        raise InputError("a shop needs at least one job")
    for number, job in enumerate(jobs):
        if not job.operations or not all(job.operations):
            raise InputError(f"job {number} needs operations, each with a candidate machine")
        if number and job.release < jobs[number - 1].release:
            raise InputError(f"job {number} is out of order: list the jobs by release time")
        candidates = [candidate for operation in job.operations for candidate in operation]
        numbers = (job.release, abs(job.due), job.weight, *(time for _, time in candidates))
        if not all(0 <= value <= MAX_TIME for value in numbers):
            raise InputError(f"job {number}: times and weights must lie in 0..{MAX_TIME:g}")
        if any(machine < 0 for machine, _ in candidates):
            raise InputError(f"job {number}: machines are numbered from 0")
