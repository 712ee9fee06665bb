"""Cuts the periods in which every machine is closed out of a shop's time."""

import dataclasses
import datetime as dt
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from bertgp_jax.domains.jobshop.formats.calendar import DAY, Calendar, Clock, Shift
from bertgp_jax.domains.jobshop.model.floor import Period, merged
from bertgp_jax.domains.jobshop.model.pauses import Pause, Pauses
from bertgp_jax.errors import InputError
from bertgp_jax.io.durations import UNITS

MAX_YEARS = 30
"""How many years the calendar reaches before and after time 0."""


def working_time(
    clock: Clock,
    shifts: Sequence[tuple[Shift, ...]],
    downtime: Mapping[int, Sequence[Period]],
    moments: Sequence[float],
    work: float,
) -> tuple[Clock, dict[int, list[Period]]]:
    """Gives a clock its calendar, and returns it with each machine's remaining closures.

    The closures are in working time: they are the periods in which only some machines are closed.

    Args:
        clock: The clock, without a calendar.
        shifts: Each machine's shifts.
        downtime: The holidays and repairs by machine, in seconds.
        moments: The releases and due dates, which the calendar must cover.
        work: The time that all operations take, one after another.
    """
    unit, most = UNITS[clock.unit], MAX_YEARS * 366
    share = min(_weekly_seconds(own) for own in {*shifts}) / (7 * DAY)
    stops = [end for own in downtime.values() for _, end in own]
    latest = max(0, max(moments) * unit, *stops) + work * unit / share
    before, after = (min(int(x / DAY) + 8, most) for x in (-min(0, *moments) * unit, latest))
    try:
        days = (clock.start.date() + dt.timedelta(k) for k in (-before - 1, after))
        first, last, ends = *days, (-before * DAY, after * DAY)
    except OverflowError:
        raise InputError(f"the start {clock.start} is too near the end of the calendar") from None

    @functools.cache
    def off_shift(own: tuple[Shift, ...]) -> np.ndarray:
        return _between(merged([window[2:] for window in clock.windows(own, first, last)]), *ends)

    closed = [merged([*off_shift(own), *downtime.get(m, ())]) for m, own in enumerate(shifts)]
    opened = merged(np.concatenate([_between(own, *ends) for own in closed]))
    if not len(opened) or opened[-1, 1] <= 0:
        raise InputError("no machine is ever open")
    calendar = Calendar.of(opened)
    left = (merged(calendar.working(own.clip(0, opened[-1, 1])) / unit) for own in closed)
    closures = {m: [(a, b) for a, b in own.tolist()] for m, own in enumerate(left) if len(own)}
    return clock._replace(calendar=calendar), closures


def pauses_of(clock: Clock, moments: Sequence[tuple[Period, Period]]) -> Pauses:
    """Returns the periods that the clock's calendar leaves out, from time 0 on.

    Args:
        clock: The clock, with a calendar.
        moments: Each job's release and due date, both as (working time, time on the clock).
    """
    calendar, unit = clock.calendar, UNITS[clock.unit]
    assert calendar is not None
    every = np.c_[calendar.worked[1:], calendar.closes[:-1].clip(0), calendar.opens[1:]] / unit
    periods = [Pause(*row) for row in every.tolist() if row[2] > 0]
    pauses = Pauses(periods, grace=0.0005 / unit)  # dates are rounded to the millisecond

    def into(worked: float, given: float) -> float:
        return round((given - pauses.on_clock(worked, is_end=True)) * unit, 3) / unit

    return dataclasses.replace(pauses, into=[(into(*a), into(*b)) for a, b in moments])


def _weekly_seconds(shifts: Sequence[Shift]) -> float:
    return np.diff(merged([(DAY * day + a, DAY * day + b) for day, a, b in shifts])).sum()


def _between(periods: np.ndarray, low: float, high: float) -> np.ndarray:
    """Returns the gaps that merged periods leave from `low` to `high`."""
    return merged(np.r_[low, periods.clip(low, high).ravel(), high])
