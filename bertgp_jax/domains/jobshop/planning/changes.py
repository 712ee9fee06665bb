"""What differs between a plan and the previous one."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from bertgp_jax.domains.jobshop.formats import schedules
from bertgp_jax.domains.jobshop.formats.previous_plan import PreviousPlan, seconds_or_time
from bertgp_jax.domains.jobshop.formats.schedules import Time
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.planning.feasibility import Placement
from bertgp_jax.io.durations import UNITS


class MovedOperation(NamedTuple):
    """An operation that has another machine or start than in the previous plan."""

    job: str
    operation: str
    previous_machine: str
    previous_start: Time
    machine: str
    start: Time


class Changes(NamedTuple):
    """How a plan differs from the previous one. Lateness is by today's due dates in both.

    Attributes:
        moved: The operations that moved, by their new start. Work under way is not among them.
        became_late: The jobs that are late, but were not, or are new.
        no_longer_late: The jobs that were late, and are not.
        new_jobs: The jobs that the previous plan did not have.
        dropped_jobs: Its jobs that the book no longer has.
    """

    moved: list[MovedOperation]
    became_late: list[str]
    no_longer_late: list[str]
    new_jobs: list[str]
    dropped_jobs: list[str]


def changes_from(previous: PreviousPlan, shop: Shop, placements: Sequence[Placement]) -> Changes:
    """Compares a plan's placements with the previous plan."""
    unit, running = UNITS[shop.clock.unit] if shop.clock else 1, {*shop.site.running.values()}
    moved = []
    for k, (row, now) in enumerate(
        zip(previous.rows, schedules.named(shop, placements), strict=True)
    ):
        if row and k not in running:
            shift = seconds_or_time(shop, now.start) - seconds_or_time(shop, row.start)
            if previous.machines[k] != placements[k][0] or abs(shift) > previous.tolerance * unit:
                moved.append(MovedOperation(*now[:2], row.machine, row.start, *now[2:4]))
    moved.sort(key=lambda operation: seconds_or_time(shop, operation.start))

    was_late, new_jobs = [], []
    ends = itertools.accumulate(len(job.operations) for job in shop.jobs)
    for j, (name, end) in enumerate(zip(shop.job_names, ends, strict=True)):
        if not any(previous.rows[end - len(shop.jobs[j].operations) : end]):
            new_jobs.append(name)
        elif last := previous.rows[end - 1]:
            done = schedules.on_clock(shop, last.end) + shop.site.move(end - 1)
            if shop.has_due_dates and done > schedules.due_on_clock(shop, j) + 1e-9:
                was_late.append(name)
    late = [job.job for job in schedules.late_jobs(shop, placements)]
    return Changes(
        moved=moved,
        became_late=_without(late, was_late),
        no_longer_late=_without(was_late, late),
        new_jobs=new_jobs,
        dropped_jobs=previous.dropped_jobs,
    )


def _without(names: Sequence[str], others: Sequence[str]) -> list[str]:
    excluded = {*others}
    return [name for name in names if name not in excluded]
