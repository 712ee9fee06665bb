"""A plan's lists for the shop floor: each machine's work, the late orders, and the weekly load."""

import bisect
import datetime as dt
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.formats import schedules
from bertgp_jax.domains.jobshop.formats.calendar import ALWAYS, Downtime, Shift
from bertgp_jax.domains.jobshop.formats.schedules import Time
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.model.floor import Period
from bertgp_jax.domains.jobshop.planning.feasibility import (
    Placement,
    closed_time,
    ready_at,
    sequences,
)
from bertgp_jax.reports.wording import amount

MAX_MACHINES, MAX_LISTED = 100, 20_000
"""A plan with more machines or operations gets no lists."""
MAX_DAYS = 3660
"""A longer plan is listed without days and weeks."""
_INSTANT = 1e-9


class Entry(NamedTuple):
    """A row of a machine's list: an operation in a shift, or a closure, which has no order.

    An operation that spans several shifts is in each. Its start and end are the whole operation's,
    unless a closure interrupts it: then each part has its own.
    """

    day: dt.date | None
    shift: str
    order: str
    operation: str
    part: str
    quantity: str
    start: Time
    end: Time
    note: str


class _Window(NamedTuple):
    """One shift of one day: in seconds on the clock, and in the shop's working time."""

    opens: float
    closes: float
    start: float
    end: float
    day: dt.date | None
    shift: str


_UNDATED = _Window(-math.inf, math.inf, -math.inf, math.inf, None, "")


class LateOrder(NamedTuple):
    """A late order and its longest wait. `tardiness` is clock time, and `wait` working time."""

    job: str
    due: Time | dt.date
    end: Time
    tardiness: float
    waited_longest_at: str
    before_operation: str
    wait: float


class Load(NamedTuple):
    """A machine's time at work and its open time, in one week."""

    machine: str
    week: dt.date | None  # its Monday
    work: float
    open: float


class WorkLists:
    """The lists of one plan; see `feasibility.violations` for `placements` and `turns`."""

    def __init__(
        self, shop: Shop, placements: Sequence[Placement], turns: Sequence[int] | None
    ) -> None:
        self.shop, self.placements, self.orders = shop, placements, sequences(placements, turns)
        self.steps = [(j, name) for j, names in enumerate(shop.operation_names) for name in names]
        self.first, self.last = min(x[1] for x in placements), max(x[2] for x in placements)
        self.unit = shop.unit or "time units"
        self.changeovers = [0.0] * len(placements)
        self._predecessors: dict[int, int] = {}
        for machine, order in self.orders.items():
            for before, k in itertools.pairwise(order):
                self.changeovers[k] = shop.site.changeover(machine, before, k)
                self._predecessors[k] = before
        self._clock, self._days = shop.clock, (dt.date.min, dt.date.min)
        if shop.clock:
            self._days = shop.clock.date(self.first).date(), shop.clock.date(self.last, True).date()
            self._clock = shop.clock if (self._days[1] - self._days[0]).days <= MAX_DAYS else None
        self._windows = functools.cache(self._shift_windows)

    @functools.cached_property
    def late(self) -> list[LateOrder]:
        """The late orders, the tardiest first."""
        shop, longest = self.shop, dict[str, tuple[float, str, str]]()
        for k, ((j, step), (machine, start, _)) in enumerate(
            zip(self.steps, self.placements, strict=True)
        ):
            is_first = not k or self.steps[k - 1][0] != j
            wait = start - (
                shop.jobs[j].release if is_first else ready_at(shop.site, self.placements, k)
            )
            if wait > longest.setdefault(shop.job_names[j], (0.0, "", ""))[0]:
                longest[shop.job_names[j]] = wait, shop.machines[machine], step
        late = schedules.late_jobs(shop, self.placements)
        return [LateOrder(*x, *longest[x.job][1:], longest[x.job][0]) for x in late]

    def changeover_note(self, k: int) -> str:
        """Describes operation `k`'s changeover, with its time and families, or returns ""."""
        if not self.changeovers[k]:
            return ""
        names, families = self.shop.family_names, self.shop.site.families
        before, after = (
            (names[x] or "no family") if x < len(names) else f"family {x}"
            for x in (families[self._predecessors[k]], families[k])
        )
        return f"changeover of {amount(self.changeovers[k], self.unit)} from {before} to {after}"

    def entries(self, machine: int) -> list[Entry]:
        """Lists the machine's operations, holidays and repairs, by shift and then by time."""
        stops = self._downtime(machine)
        rows = [*self._work(machine, stops)]
        used = sorted({window for window, _ in rows}, key=lambda window: window.closes)
        closes = [window.closes for window in used]
        for stop in stops:
            later = used[bisect.bisect_right(closes, stop.start) :]
            own = [window for window in later if window.opens < stop.end]
            note = f"closed: {stop.reason}" if stop.reason else "closed"
            times = self._moment(stop.start), self._moment(stop.end)
            for window in own or [self._own_window(stop)]:
                rows.append((window, Entry(window.day, window.shift, "", "", "", "", *times, note)))
        rows.sort(key=lambda row: (row[0], self._seconds(row[1].start)))
        return [entry for _, entry in rows]

    def loads(self, machine: int) -> list[Load]:
        """Lists the machine's load in each week. A plan without dates counts as one week."""
        clock, closures = self._clock, self.shop.site.closures.get(machine, ())
        mondays: list[Any] = [None]
        edges = [self.first, self.last]
        if clock:
            first = self._days[0] - dt.timedelta(self._days[0].weekday())
            mondays = [
                first + dt.timedelta(7 * k) for k in range((self._days[1] - first).days // 7 + 2)
            ]
            midnights = (dt.datetime.combine(day, dt.time(), clock.start.tzinfo) for day in mondays)
            edges = [max(clock.time(moment), 0) for moment in midnights]

        def open_time(start: float, end: float) -> float:
            return max(end - start - closed_time(closures, start, end), 0)

        work = [0.0] * (len(edges) - 1)
        for _, start, end in (self.placements[k] for k in self.orders.get(machine, ())):
            for week in range(
                bisect.bisect_right(edges, start) - 1,
                min(bisect.bisect_left(edges, end), len(work)),
            ):
                work[week] += open_time(max(start, edges[week]), min(end, edges[week + 1]))
        weeks = zip(mondays, work, itertools.pairwise(edges), strict=False)
        return [
            Load(self.shop.machines[machine], day, x, open_time(*span)) for day, x, span in weeks
        ]

    def _work(self, machine: int, stops: Sequence[Downtime]) -> Iterator[tuple[_Window, Entry]]:
        shop, late = self.shop, {each.job for each in self.late}
        windows = self._windows(shop.shifts[machine] if shop.shifts else ALWAYS)
        closures, ends = shop.site.closures.get(machine, ()), [window.end for window in windows]
        cuts = sorted(shop.clock.worked(x.start) if shop.clock else x.start for x in stops)

        def windows_of(start: float, end: float) -> list[_Window]:
            near = windows[bisect.bisect_right(ends, start) : bisect.bisect_left(ends, end) + 1]
            spans = ((x, max(x.start, start), min(x.end, end)) for x in near)
            worked = [x for x, a, b in spans if b - a > closed_time(closures, a, b) + _INSTANT]
            return worked or near[:1] or [_UNDATED]

        for k in self.orders.get(machine, ()):
            (j, step), (_, start, end) = self.steps[k], self.placements[k]
            facts = shop.job_names[j], step, *(shop.parts[j] if shop.parts else ("", ""))
            is_running = shop.site.running.get(machine) == k
            beginning = ["under way" if is_running else "", self.changeover_note(k)]
            parts = _parts(start, end, cuts, closures)
            for number, part in enumerate(parts, start=1):
                for window in windows_of(*part):
                    notes = [*beginning, "interrupted" if number < len(parts) else ""]
                    if shop.job_names[j] in late:
                        notes.append("late order")
                    times, note = schedules.span(shop, *part), ", ".join(filter(None, notes))
                    yield window, Entry._make((window.day, window.shift, *facts, *times, note))
                    beginning = ["continued"]

    def _downtime(self, machine: int) -> list[Downtime]:
        """Lists the machine's downtime between the plan's start and its end."""
        first = min(0.0, self._seconds(schedules.shown(self.shop, self.first, False)))
        last = self._seconds(schedules.shown(self.shop, self.last))
        own = {*self.shop.downtime.get(machine, ())}
        return sorted(x for x in own if max(x.start, first) < min(x.end, last))

    def _own_window(self, stop: Downtime) -> _Window:
        """Returns the window of a closure that touches no shift with work: its day alone."""
        if not self._clock:
            return _UNDATED
        opens = max(stop.start, min(0.0, stop.end))
        return _Window(opens, stop.end, 0.0, 0.0, self._clock.moment(opens).date(), "")

    def _seconds(self, time: Time) -> float:
        """Converts a date to seconds from the start, which is how downtime is counted."""
        if isinstance(time, dt.datetime):
            assert self.shop.clock
            return self.shop.clock.seconds(time)
        return time

    def _moment(self, seconds: float) -> Time:
        return self.shop.clock.moment(seconds) if self.shop.clock else seconds

    def _shift_windows(self, shifts: tuple[Shift, ...]) -> list[_Window]:
        if not (clock := self._clock):
            return []
        own = clock.windows(shifts, self._days[0] - dt.timedelta(1), self._days[1])
        found = [
            _Window(a, b, clock.worked(a), clock.worked(b), day, "" if shifts == ALWAYS else str(x))
            for day, x, a, b in own
        ]
        return sorted(found, key=lambda window: window.end)


def _parts(
    start: float, end: float, cuts: Sequence[float], closures: Sequence[Period]
) -> list[Period]:
    """An operation's span, split at these sorted times. No part begins or ends in a closure."""
    inner = cuts[bisect.bisect_right(cuts, start) : bisect.bisect_left(cuts, end)]
    parts = []
    for first, last in itertools.pairwise([start, *inner, end]):
        if at := bisect.bisect(closures, (first + _INSTANT, math.inf)):
            first = max(first, closures[at - 1][1])
        at = bisect.bisect(closures, (last, -math.inf))
        if at and last <= closures[at - 1][1] + _INSTANT:
            last = closures[at - 1][0]
        if last - first > _INSTANT:
            parts.append((first, last))
    return parts or [(start, end)]
