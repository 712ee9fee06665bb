"""What the foreman gets from a plan: each machine's list, the late orders, and the weekly load."""

import bisect
import datetime as dt
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.feasibility import Placement, closed_time, ready_at, sequences
from bertgp_jax.domains.jobshop.formats import schedules
from bertgp_jax.domains.jobshop.formats.calendar import ALWAYS, Shift
from bertgp_jax.domains.jobshop.formats.schedules import Time
from bertgp_jax.domains.jobshop.formats.shop import Shop

MAX_MACHINES, MAX_LISTED = 100, 20_000
"""A plan with more machines or operations gets no lists."""
MAX_DAYS = 3660
"""A longer plan is listed without days and weeks."""
_UNDATED: list[Any] = [(None, "")]


class Entry(NamedTuple):
    """An operation in a shift. One that spans several is in each, with its whole start and end."""

    day: dt.date | None
    shift: str
    order: str
    operation: str
    part: str
    quantity: str
    start: Time
    end: Time
    note: str


class LateOrder(NamedTuple):
    job: str
    due: Time | dt.date
    end: Time
    tardiness: float
    waited_longest_at: str
    before_operation: str
    wait: float


class Load(NamedTuple):
    machine: str
    week: dt.date | None  # its Monday
    work: float
    open: float


class WorkLists:
    """`turns` order the operations that share an instant."""

    def __init__(
        self, shop: Shop, placements: Sequence[Placement], turns: Sequence[int] | None
    ) -> None:
        self.shop, self.placements, self.orders = shop, placements, sequences(placements, turns)
        self.steps = [(j, name) for j, names in enumerate(shop.operation_names) for name in names]
        self.first, self.last = min(x[1] for x in placements), max(x[2] for x in placements)
        self.changeovers = [0.0] * len(placements)
        for machine, order in self.orders.items():
            for before, k in itertools.pairwise(order):
                self.changeovers[k] = shop.site.changeover(machine, before, k)
        self._clock, self._days = shop.clock, (dt.date.min, dt.date.min)
        if shop.clock:
            self._days = shop.clock.date(self.first).date(), shop.clock.date(self.last, True).date()
            self._clock = shop.clock if (self._days[1] - self._days[0]).days <= MAX_DAYS else None
        self._windows = functools.cache(self._shift_windows)

    @functools.cached_property
    def late(self) -> list[LateOrder]:
        """The latest first."""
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

    def entries(self, machine: int) -> Iterator[Entry]:
        shop, late = self.shop, {each.job for each in self.late}
        windows = self._windows(shop.shifts[machine] if shop.shifts else ALWAYS)
        closures, ends = shop.site.closures.get(machine, ()), [window[3] for window in windows]
        for k in self.orders.get(machine, ()):
            (j, step), (_, start, end) = self.steps[k], self.placements[k]
            near = windows[bisect.bisect_right(ends, start) : bisect.bisect_left(ends, end) + 1]
            spans = [(day, name, max(a, start), min(b, end)) for day, name, a, b in near]
            shifts: list[Any] = [
                x[:2] for x in spans if x[3] - x[2] > closed_time(closures, *x[2:]) + 1e-9
            ]
            notes = ["under way"] * (shop.site.running.get(machine) == k)
            notes += [f"changeover {self.changeovers[k]:g}"] * bool(self.changeovers[k])
            facts = shop.job_names[j], step, *(shop.parts[j] if shop.parts else ("", ""))
            times, is_late = schedules.span(shop, start, end), shop.job_names[j] in late
            for n, shift in enumerate(shifts or [x[:2] for x in spans[:1]] or _UNDATED):
                note = ", ".join([*(["continued"] if n else notes), *["late order"] * is_late])
                yield Entry._make((*shift, *facts, *times, note))

    def loads(self, machine: int) -> list[Load]:
        """A plan without dates is one week."""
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

    def _shift_windows(self, shifts: tuple[Shift, ...]) -> list[tuple[dt.date, str, float, float]]:
        if not (clock := self._clock):
            return []
        own = clock.windows(shifts, self._days[0] - dt.timedelta(1), self._days[1])
        found = [
            (day, str(x) * (shifts != ALWAYS), *map(clock.worked, ends)) for day, x, *ends in own
        ]
        return sorted(found, key=lambda window: window[3])  # type: ignore[arg-type]
