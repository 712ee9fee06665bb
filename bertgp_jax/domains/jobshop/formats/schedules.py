"""Schedules in the names and dates of their shop."""

import datetime as dt
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.planning.feasibility import Placement
from bertgp_jax.io.durations import UNITS

Time = float | dt.datetime


class ScheduledOperation(NamedTuple):
    """An operation of a plan, by name. Its times are dates if the shop has dates."""

    job: str
    operation: str
    machine: str
    start: Time
    end: Time


class LateJob(NamedTuple):
    """A job that ends late. `due` is a day if it was given so, and then means that day's end."""

    job: str
    due: Time | dt.date
    end: Time
    tardiness: float


def shown(shop: Shop, time: float, is_end: bool = True) -> Time:
    """Converts a working time to a date if the shop has dates; see `Clock.date`."""
    return shop.clock.date(time, is_end) if shop.clock else time


def span(shop: Shop, start: float, end: float) -> tuple[Time, Time]:
    """Converts an operation's start and end as `shown` does."""
    return shown(shop, start, False), shown(shop, end, end - start > 1e-9)


def named(shop: Shop, placements: Sequence[Placement]) -> list[ScheduledOperation]:
    """Returns a row for each operation, job by job in order of release."""
    pairs = zip(shop.job_names, shop.operation_names, strict=True)
    names = ((job, step) for job, steps in pairs for step in steps)
    return [
        ScheduledOperation(job, step, shop.machines[machine], *span(shop, start, end))
        for (job, step), (machine, start, end) in zip(names, placements, strict=True)
    ]


def due_of(shop: Shop, job: int) -> Time | dt.date:
    """Returns a job's due date as it was given: a day, if it was given without a time."""
    due = _from_clock(shop, due_on_clock(shop, job))
    if shop.clock and isinstance(due, dt.datetime) and due in shop.clock.due_days:
        return due.date() - dt.timedelta(1)
    return due


def late_jobs(shop: Shop, placements: Sequence[Placement]) -> list[LateJob]:
    """Lists the late jobs, the tardiest first. Tardiness is clock time, not working time."""
    if not shop.has_due_dates:
        return []
    late = []
    for j, count in enumerate(itertools.accumulate(len(job.operations) for job in shop.jobs)):
        end = shop.site.completion(count - 1, *placements[count - 1][1:])
        if end > (due := due_on_clock(shop, j)):
            dates = due_of(shop, j), _from_clock(shop, end)
            late.append(LateJob(shop.job_names[j], *dates, end - due))
    return sorted(late, key=lambda job: -job.tardiness)


def on_clock(shop: Shop, time: Any) -> float:
    """Converts a date, or an undated shop's time, to a time as objectives count it."""
    if shop.clock and shop.site.pauses:
        return shop.clock.seconds(time) / UNITS[shop.clock.unit]
    return shop.clock.time(time) if shop.clock else time


def due_on_clock(shop: Shop, job: int) -> float:
    """Returns a job's due date as objectives count it."""
    due, pauses = shop.jobs[job].due, shop.site.pauses
    return pauses.on_clock(due, is_end=True) + pauses.into[job][1] if pauses else due


def _from_clock(shop: Shop, time: float) -> Time:
    """The date of a time as objectives count it."""
    if shop.clock and shop.site.pauses:
        return shop.clock.moment(time * UNITS[shop.clock.unit])
    return shown(shop, time)
