"""The periods in which every machine is closed, and which a shop's working time leaves out.

Rules and the simulator's agenda count working time. Objectives, moves and transport count time on
the clock. Both begin at 0. This is the conversion in plain Python; `floor_clock` has it for arrays.

Axes: `P` pauses, `J` jobs.
"""

import bisect
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Pause(NamedTuple):
    """A period in which all machines are closed: its working time, and its ends on the clock."""

    worked: float
    start: float
    end: float


class PauseArrays(NamedTuple):
    """`Pauses` as arrays."""

    table: Any  # [P + 1, 4] a `Pause`, then `worked` with the grace; the last row is infinite
    release_into: Any  # [J]
    due_into: Any  # [J]


@dataclasses.dataclass(frozen=True)
class Pauses:
    """A shop's pauses from time 0 on, and where in them its jobs' releases and due dates lie.

    Attributes:
        periods: Apart and in order.
        into: For each job, how long after its working time's first instant on the clock it is
            released and due. A due date on Saturday is Friday evening's, and some hours more.
        grace: An operation that rounding has put this little beyond a pause ends before it.

    >>> weekend = Pauses([Pause(8, 8, 72)])
    >>> weekend.on_clock(8, is_end=True), weekend.on_clock(8, is_end=False), weekend.worked(73)
    (8, 72, 9)
    """

    periods: Sequence[Pause] = ()
    into: Sequence[tuple[float, float]] = ()
    grace: float = 0

    def on_clock(self, worked: float, is_end: bool) -> float:
        """Converts working time to clock time. An end lies before a pause, a start after it."""
        if is_end:
            passed = bisect.bisect_left(self.periods, worked, key=lambda x: x.worked + self.grace)
        else:
            passed = bisect.bisect_right(self.periods, worked, key=lambda x: x.worked)
        if not passed:
            return worked
        last = self.periods[passed - 1]
        return last.end + (worked - last.worked)

    def worked(self, time: float) -> float:
        """Converts clock time to working time."""
        begun = bisect.bisect_right(self.periods, time, key=lambda x: x.start)
        if not begun:
            return time
        last = self.periods[begun - 1]
        return last.worked + max(time - last.end, 0)

    def since(self, worked: float, jobs: slice) -> "Pauses":
        """Returns the pauses that these jobs meet if time 0 is put at this working time."""
        origin = self.on_clock(worked, is_end=True)
        periods = [
            Pause(x.worked - worked, x.start - origin, x.end - origin)
            for x in self.periods
            if x.worked >= worked
        ]
        return Pauses(periods, self.into[jobs], self.grace)

    def arrays(self) -> PauseArrays:
        """Converts the pauses to arrays, for the simulator."""
        table = np.full((len(self.periods) + 1, 4), np.inf)
        table[:-1] = np.reshape([(*x, x.worked + self.grace) for x in self.periods], (-1, 4))
        return PauseArrays(table, *np.array(self.into, float).reshape(-1, 2).T.copy())
