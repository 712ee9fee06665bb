"""Checks a schedule against its jobs, in plain Python that shares nothing with the simulator."""

import itertools
import math
from collections.abc import Iterator, Sequence

from bertgp_jax.domains.jobshop.instance import Job

Placement = tuple[int, float, float]
"""An operation's machine, start and end."""


def violations(jobs: Sequence[Job], placements: Sequence[Placement]) -> Iterator[str]:
    """Every way in which the placements, job after job, are not a schedule of these jobs."""
    expected = sum(len(job.operations) for job in jobs)
    if len(placements) != expected:
        yield f"{len(placements)} operations are scheduled, not {expected}"
        return
    in_order = iter(placements)
    work: dict[int, list[tuple[float, float, str]]] = {}
    for j, job in enumerate(jobs):
        ready = job.release
        for o, candidates in enumerate(job.operations):
            machine, start, end = next(in_order)
            name, time = f"operation {o} of job {j}", dict(candidates).get(machine)
            if time is None:
                yield f"{name} cannot run on machine {machine}"
            elif not math.isclose(end, start + time, rel_tol=1e-15):
                yield f"{name} does not take its time of {time}"
            if not start >= ready:
                yield f"{name} starts at {start}, before it is ready at {ready}"
            ready = end
            work.setdefault(machine, []).append((start, end, name))
    for machine, spans in work.items():
        for (_, end, earlier), (start, _, later) in itertools.pairwise(sorted(spans)):
            if start < end:
                yield f"{earlier} and {later} overlap on machine {machine}"
