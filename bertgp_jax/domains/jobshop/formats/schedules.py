"""Schedules in the names and dates of their shop."""

import datetime as dt
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from bertgp_jax.domains.jobshop.feasibility import Placement
from bertgp_jax.domains.jobshop.formats.shop import Shop

Time = float | dt.datetime


class ScheduledOperation(NamedTuple):
    """Its times are dates where the shop's are."""

    job: str
    operation: str
    machine: str
    start: Time
    end: Time


class LateJob(NamedTuple):
    job: str
    due: Time
    end: Time
    tardiness: float


def shown(shop: Shop, time: float, is_end: bool = True) -> Time:
    return shop.clock.date(time, is_end) if shop.clock else time


def span(shop: Shop, start: float, end: float) -> tuple[Time, Time]:
    """An end falls before a closed night, and a start after it."""
    return shown(shop, start, False), shown(shop, end, end - start > 1e-9)


def named(shop: Shop, placements: Sequence[Placement]) -> list[ScheduledOperation]:
    """A row for each operation, job by job in order of release."""
    pairs = zip(shop.job_names, shop.operation_names, strict=True)
    names = ((job, step) for job, steps in pairs for step in steps)
    return [
        ScheduledOperation(job, step, shop.machines[machine], *span(shop, start, end))
        for (job, step), (machine, start, end) in zip(names, placements, strict=True)
    ]


def late_jobs(shop: Shop, placements: Sequence[Placement]) -> list[LateJob]:
    """The latest first."""
    counts = itertools.accumulate(len(job.operations) for job in shop.jobs)
    ends = (placements[count - 1][2] + shop.site.move(count - 1) for count in counts)
    late = [
        LateJob(name, shown(shop, job.due), shown(shop, end), end - job.due)
        for name, job, end in zip(shop.job_names, shop.jobs, ends, strict=True)
        if shop.has_due_dates and end > job.due
    ]
    return sorted(late, key=lambda job: -job.tardiness)
