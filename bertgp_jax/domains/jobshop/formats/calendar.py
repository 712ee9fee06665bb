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
    """On the wall clock."""

    weekday: int  # from Monday, 0
    start: int  # seconds after midnight
    end: int  # the same; beyond a day's if it passes midnight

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
    worked: np.ndarray  # by each opening

    @classmethod
    def of(cls, periods: np.ndarray) -> "Calendar":
        opens, closes = periods.T
        own = cls(opens, closes, np.r_[0, (closes - opens).cumsum()[:-1]])
        return cls(opens, closes, own.worked - own.working(0.0))

    def working(self, seconds: Any) -> Any:
        at = (np.searchsorted(self.opens, seconds, "right") - 1).clip(0)
        closes = np.where(at == len(self.opens) - 1, np.inf, self.closes[at])
        return self.worked[at] + np.minimum(seconds, closes) - self.opens[at]

    def elapsed(self, worked: float, is_end: bool) -> float:
        at = max(int(np.searchsorted(self.worked, worked, "left" if is_end else "right")) - 1, 0)
        return float(self.opens[at] + worked - self.worked[at])


class Clock(NamedTuple):
    """Ties times to dates.

    Attributes:
        calendar: Without one, the shop's time runs on through nights and weekends.
        due_days: The due dates that were given as a day, each by the midnight that ends it.
    """

    start: dt.datetime
    unit: str
    calendar: Calendar | None = None
    due_days: frozenset[dt.datetime] = frozenset()

    def seconds(self, moment: dt.datetime) -> float:
        """Since the start, as a stopwatch counts them over a change of the clocks."""
        return (universal(moment) - universal(self.start)).total_seconds()

    def time(self, moment: dt.datetime) -> float:
        return self.worked(self.seconds(moment))

    def worked(self, seconds: float) -> float:
        own = float(self.calendar.working(seconds)) if self.calendar else seconds
        return own / durations.UNITS[self.unit]

    def date(self, time: float, is_end: bool = False) -> dt.datetime:
        """The date of a working time. An end comes before a night, and a start after it."""
        seconds = float(np.rint(time * durations.UNITS[self.unit] * 1e3)) / 1e3
        return self.moment(self.calendar.elapsed(seconds, is_end) if self.calendar else seconds)

    def moment(self, seconds: float) -> dt.datetime:
        """The inverse of `seconds`, to the millisecond, which hides the rounding of sums."""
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
        """Each shift that begins on these days, with its two ends in seconds."""
        for day in (first + dt.timedelta(k) for k in range((last - first).days + 1)):
            midnight = dt.datetime.combine(day, dt.time(), self.start.tzinfo)
            for shift in (shift for shift in shifts if shift.weekday == day.weekday()):
                start, end = (self.seconds(midnight + dt.timedelta(seconds=x)) for x in shift[1:])
                yield day, shift, start, end


ALWAYS = tuple(Shift(day, 0, DAY) for day in range(7))


def read_shifts(text: str) -> tuple[Shift, ...]:
    """From `Mon-Fri 06:00-14:00; Sat 22:00-06:00`. One without days has those before it, or all."""
    shifts, days = [], ""
    for part in filter(str.strip, re.split(r";|(?<=[\dm]),(?= ?\w)", plain(text)[:10_000].lower())):
        if not (found := _SHIFT.fullmatch(part.strip())):
            raise InputError(f"a shift reads like 'Mon-Fri 06:00-22:00', not {part.strip()!r:.60}")
        shifts += shifts_on(days := found[1] or days, found[2], found[3])
    if not shifts:
        raise InputError("give at least one shift, such as 'Mon-Fri 06:00-22:00'")
    return tuple(sorted({*shifts}))


def shifts_on(days: Any, start: Any, end: Any) -> list[Shift]:
    """Blank days are all, and blank times the whole day. An earlier end is the next day's."""
    first, last = (0, 0) if start == end == "" else (_time_of_day(start), _time_of_day(end))
    return [Shift(day, first, last + DAY * (last <= first)) for day in _weekdays(str(days))]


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
    """A workbook may hold it as a time, a duration, a share of a day, or whole hours."""
    if isinstance(cell, dt.time | dt.datetime):
        return cell.hour * 3600 + cell.minute * 60 + cell.second
    if isinstance(cell, float) and 0 < cell < 1:
        cell = dt.timedelta(cell)
    if isinstance(cell, dt.timedelta) and 0 <= cell.total_seconds() <= DAY:
        return round(cell.total_seconds())
    if found := re.fullmatch(_TIME, plain(str(cell)).lower().strip().removesuffix(".0")):
        hours, minutes, seconds = (int(part or 0) for part in found.groups()[:3])
        hours = hours % 12 + 12 * (found[4] == "pm") if found[4] and hours <= 12 else hours
        if max(minutes, seconds) < 60 and (total := (hours * 60 + minutes) * 60 + seconds) <= DAY:
            return total
    raise InputError(f"a time of day reads like 06:00, not {str(cell)!r:.40}")
