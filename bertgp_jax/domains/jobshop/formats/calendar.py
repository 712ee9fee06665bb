"""Ties a shop's times to dates. Where it has shifts or holidays, its times are working time."""

import dataclasses
import datetime as dt
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.io import durations
from bertgp_jax.io.dates import plain, universal

DAY = 86_400
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"daily": "mon-sun", "all": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_TIME = r"(\d{1,2})(?:[:.h]?(\d\d)(?::(\d\d))?)?h? ?([ap]m)?"
_TO = r" ?(?:[-–—−]|\bto\b) ?"  # noqa: RUF001
_SHIFT = re.compile(rf"(\D*?)[ :,]*(\d[\d:.h apm]*?){_TO}(\d[\d:.h apm]*)")


class Shift(NamedTuple):
    """A weekly shift, on the wall clock."""

    weekday: int  # from Monday, 0
    start: int  # seconds after midnight
    end: int  # seconds after the same midnight, so above `DAY` for a night shift

    def __str__(self) -> str:
        return "-".join(f"{x // 3600 % 24:02}:{x // 60 % 60:02}" for x in self[1:])


class Downtime(NamedTuple):
    """A holiday or a repair: in seconds from the start, or in the times of an undated shop."""

    start: float
    end: float
    reason: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Calendar:
    """The periods in which any machine is open, in seconds from time 0. The last one never ends."""

    opens: np.ndarray
    closes: np.ndarray
    worked: np.ndarray  # the working seconds from time 0 to each opening

    @classmethod
    def of(cls, periods: np.ndarray) -> "Calendar":
        """Makes a calendar from `[n, 2]` open periods, which are apart and in order."""
        opens, closes = periods.T
        own = cls(opens, closes, np.r_[0, (closes - opens).cumsum()[:-1]])
        return cls(opens, closes, own.worked - own.working(0.0))

    def working(self, seconds: Any) -> Any:
        """Converts elapsed seconds, a number or an array, to working seconds."""
        at = (np.searchsorted(self.opens, seconds, "right") - 1).clip(0)
        closes = np.where(at == len(self.opens) - 1, np.inf, self.closes[at])
        return self.worked[at] + np.minimum(seconds, closes) - self.opens[at]

    def elapsed(self, worked: float, is_end: bool) -> float:
        """Converts working to elapsed seconds. An end comes before a closure, a start after it."""
        at = max(int(np.searchsorted(self.worked, worked, "left" if is_end else "right")) - 1, 0)
        return float(self.opens[at] + worked - self.worked[at])


class Clock(NamedTuple):
    """The link between a shop's times and dates.

    Attributes:
        start: The date of time 0.
        unit: The unit of the times, a key of `durations.UNITS`.
        calendar: The open periods. Without one, time runs on through nights and weekends.
        due_days: The due dates that were given as a day, each as the midnight that ends it.
    """

    start: dt.datetime
    unit: str
    calendar: Calendar | None = None
    due_days: frozenset[dt.datetime] = frozenset()

    def seconds(self, moment: dt.datetime) -> float:
        """Returns the elapsed seconds from the start to a date, also across a clock change."""
        return (universal(moment) - universal(self.start)).total_seconds()

    def time(self, moment: dt.datetime) -> float:
        """Converts a date to working time, in the shop's unit."""
        return self.worked(self.seconds(moment))

    def worked(self, seconds: float) -> float:
        """Converts elapsed seconds to working time, in the shop's unit."""
        own = float(self.calendar.working(seconds)) if self.calendar else seconds
        return own / durations.UNITS[self.unit]

    def date(self, time: float, is_end: bool = False) -> dt.datetime:
        """Converts a working time to a date. An end comes before a night, and a start after it."""
        seconds = float(np.rint(time * durations.UNITS[self.unit] * 1e3)) / 1e3
        return self.moment(self.calendar.elapsed(seconds, is_end) if self.calendar else seconds)

    def moment(self, seconds: float) -> dt.datetime:
        """Converts elapsed seconds to a date, rounded to the millisecond to hide float errors."""
        try:
            moment = universal(self.start) + dt.timedelta(milliseconds=round(seconds * 1e3))
            return moment.astimezone(self.start.tzinfo) if self.start.tzinfo else moment
        except OverflowError:
            time = seconds / durations.UNITS[self.unit]
            raise InputError(
                f"{time:g} {self.unit} after {self.start} is beyond the calendar; check the unit"
            ) from None

    def windows(
        self, shifts: Sequence[Shift], first: dt.date, last: dt.date
    ) -> Iterator[tuple[dt.date, Shift, float, float]]:
        """Yields (day, shift, start, end), in seconds, for each shift begun on these days."""
        for day in (first + dt.timedelta(k) for k in range((last - first).days + 1)):
            midnight = dt.datetime.combine(day, dt.time(), self.start.tzinfo)
            for shift in (shift for shift in shifts if shift.weekday == day.weekday()):
                start, end = (self.seconds(midnight + dt.timedelta(seconds=x)) for x in shift[1:])
                yield day, shift, start, end


ALWAYS = tuple(Shift(day, 0, DAY) for day in range(7))
"""The shifts of a machine that never closes."""


def read_shifts(text: str) -> tuple[Shift, ...]:
    """Parses shifts such as `Mon-Fri 06:00-14:00; Sat 22:00-06:00`.

    A shift without days has those of the one before it, or else every day.
    """
    shifts, days = [], ""
    for part in filter(str.strip, re.split(r";|(?<=[\dm]),(?= ?\w)", plain(text)[:10_000].lower())):
        if not (found := _SHIFT.fullmatch(part.strip())):
            raise InputError(f"a shift reads like 'Mon-Fri 06:00-22:00', not {part.strip()!r:.60}")
        shifts += shifts_on(days := found[1] or days, found[2], found[3])
    if not shifts:
        raise InputError("give at least one shift, such as 'Mon-Fri 06:00-22:00'")
    return tuple(sorted({*shifts}))


def shifts_on(days: Any, start: Any, end: Any) -> list[Shift]:
    """Parses three cells into a shift on each of the days.

    Blank days mean every day, and blank times the whole day. An earlier end is on the next day.
    """
    first, last = (0, 0) if start == end == "" else (_time_of_day(start), _time_of_day(end))
    if last <= first:
        last += DAY
    return [Shift(day, first, last) for day in _weekdays(str(days))]


def _weekdays(text: str) -> list[int]:
    def number(word: str) -> int:
        found = [k for k, day in enumerate(_DAYS) if len(word) > 1 and day.startswith(word)]
        if not found and word not in [*"1234567"]:
            raise InputError(f"days read like 'Mon-Fri' or 'Mon, Wed', not {text!r:.60}")
        return found[0] if found else int(word) - 1

    days: list[int] = []
    for word in re.findall(
        r"[^\s,;/+&]+", re.sub(_TO, "-", plain(text).lower().replace(".", "")) or "all"
    ):
        first, _, last = _GROUPS.get(word, word).partition("-")
        days += [
            (number(first) + k) % 7 for k in range((number(last or first) - number(first)) % 7 + 1)
        ]
    return days


def _time_of_day(cell: Any) -> int:
    """Returns the seconds after midnight of a time, a duration, a share of a day, or whole
    hours."""
    if isinstance(cell, dt.time | dt.datetime):
        return cell.hour * 3600 + cell.minute * 60 + cell.second
    if isinstance(cell, float) and 0 < cell < 1:
        cell = dt.timedelta(cell)
    if isinstance(cell, dt.timedelta) and 0 <= cell.total_seconds() <= DAY:
        return round(cell.total_seconds())
    if found := re.fullmatch(_TIME, plain(str(cell)).lower().strip().removesuffix(".0")):
        hours, minutes, seconds = (int(part or 0) for part in found.groups()[:3])
        if found[4] and hours <= 12:
            hours = hours % 12 + (12 if found[4] == "pm" else 0)
        if max(minutes, seconds) < 60 and (total := (hours * 60 + minutes) * 60 + seconds) <= DAY:
            return total
    raise InputError(f"a time of day reads like 06:00, not {str(cell)!r:.40}")
