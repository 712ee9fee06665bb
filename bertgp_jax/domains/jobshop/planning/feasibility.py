"""Checks a schedule against its jobs, in plain Python that shares nothing with the simulator."""

import bisect
import math
from collections.abc import Iterator, Sequence

from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.domains.jobshop.model.floor import Period, Site

Placement = tuple[int, float, float]
"""An operation's machine, start and end."""


def violations(
    jobs: Sequence[Job],
    placements: Sequence[Placement],
    site: Site | None = None,
    turns: Sequence[int] | None = None,
) -> Iterator[str]:
    """Yields a message for each way in which the placements are not a feasible schedule.

    Args:
        jobs: The jobs.
        placements: Each operation's machine, start and end, job after job.
        site: The closures, changeovers, transport and work in progress.
        turns: Each operation's rank in the order of starting. It orders those that take no time at
            one instant, on which changeovers depend.
    """
    expected, site = sum(len(job.operations) for job in jobs), site or Site()
    if len(placements) != expected:
        yield f"{len(placements)} operations are scheduled, not {expected}"
        return
    names, times = list[str](), list[float | None]()
    for j, job in enumerate(jobs):
        for o, candidates in enumerate(job.operations):
            machine, start, _ = placements[k := len(names)]
            names.append(name := f"operation {o} of job {j}")
            times.append(dict(candidates).get(machine))
            if times[k] is None:
                yield f"{name} cannot run on machine {machine}"
            if not start >= (ready := ready_at(site, placements, k) if o else job.release):
                yield f"{name} starts at {start}, before it is ready at {ready}"
            if site.running.get(machine) == k:
                if start != 0:
                    yield f"{name} is under way, but does not go on at once"
            elif any(
                a <= start < b for a, b in _near(site.closures.get(machine, ()), start, start)
            ):
                yield f"{name} starts while machine {machine} is closed"
    for machine, order in sequences(placements, turns).items():
        for before, k in zip([None, *order], order, strict=False):
            if before is not None and placements[k][1] < placements[before][2]:
                yield f"{names[before]} and {names[k]} overlap on machine {machine}"
            if (time := times[k]) is not None:
                time += site.changeover(machine, before, k)
                if not _takes(site, placements[k], time):
                    yield f"{names[k]} does not take its time of {time}"


def ready_at(site: Site, placements: Sequence[Placement], k: int) -> float:
    """Returns when operation `k`, which is not its job's first, has reached its machine."""
    (origin, start, end), (machine, _, _) = placements[k - 1], placements[k]
    return site.arrival(start, end, site.move(k - 1) + site.transport.get((origin, machine), 0.0))


def sequences(placements: Sequence[Placement], turns: Sequence[int] | None) -> dict[int, list[int]]:
    """Returns each machine's operations in their order; see `violations` for `turns`."""
    orders: dict[int, list[int]] = {}
    for k in sorted(
        range(len(placements)), key=lambda k: (placements[k], turns[k] if turns else 0)
    ):
        orders.setdefault(placements[k][0], []).append(k)
    return orders


def closed_time(closures: Sequence[Period], start: float, end: float) -> float:
    """Returns how much of the span from `start` to `end` the sorted closures cover."""
    return sum(max(min(b, end) - max(a, start), 0) for a, b in _near(closures, start, end))


def _near(closures: Sequence[Period], start: float, end: float) -> Sequence[Period]:
    first, last = (bisect.bisect(closures, (time, math.inf)) for time in (start, end))
    return closures[max(first - 1, 0) : last]


def _takes(site: Site, placement: Placement, time: float) -> bool:
    machine, start, end = placement
    paused = closed_time(site.closures.get(machine, ()), start, end)
    return math.isclose(end, start + time + paused, rel_tol=1e-12 if site else 1e-15)
