"""A real shop's closures, changeovers, transport and work in progress; see docs/floor.md.

Axes: `M` machines, `K` closures of one, `N` operations, `F` families. Family 0 is none.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.jobshop.model.pauses import PauseArrays, Pauses
from bertgp_jax.errors import InputError

MAX_CHANGEOVERS = 20_000_000
Period = tuple[float, float]


class Floor(NamedTuple):
    """A `Site` as arrays, for the simulator. An axis of length 1 stands for all its indices."""

    closures: Any  # [M, K, 2] apart and in order; the last at least is infinite
    family: Any  # [N]
    changeovers: Any  # [M or 1, F, F] from the row's family to the column's
    move: Any  # [N], or empty where nothing travels
    transport: Any  # [M, M] or [1, 1]
    running: Any  # [M] 1 + the operation that is under way at time 0, or 0
    pauses: PauseArrays | None = None


@dataclasses.dataclass(frozen=True)
class Site:
    """A shop's closures, changeovers, transport and work in progress, in plain Python.

    Operations are numbered through all the jobs in turn.

    Attributes:
        closures: Each machine's closed periods, apart and in order.
        families: Each operation's family.
        changeovers: The times by (machine, from, to). The machine None stands for any that is not
            listed.
        moves: The time that a job takes to leave each operation.
        transport: The times by (from machine, to machine).
        running: The operation that each machine is at work on. It is its job's first.
        pauses: What the shop's working time leaves out, if it has a calendar. Closures are in
            working time; moves and transport are on the clock.
    """

    closures: Mapping[int, Sequence[Period]] = dataclasses.field(default_factory=dict)
    families: Sequence[int] = ()
    changeovers: Mapping[tuple[int | None, int, int], float] = dataclasses.field(
        default_factory=dict
    )
    moves: Sequence[float] = ()
    transport: Mapping[tuple[int, int], float] = dataclasses.field(default_factory=dict)
    running: Mapping[int, int] = dataclasses.field(default_factory=dict)
    pauses: Pauses | None = dataclasses.field(default=None, repr=False)

    def __bool__(self) -> bool:
        return any((self.closures, self.running, self.terminals, any(self.moves), self.pauses))

    @property
    def terminals(self) -> tuple[str, ...]:
        """The floor terminals that can differ from 0 in this shop."""
        parts: dict[str, Any] = {"SET": self.changeovers, "TRT": self.transport}
        return tuple(name for name, times in parts.items() if any(times.values()))

    def move(self, operation: int) -> float:
        """Returns the move time after an operation."""
        return self.moves[operation] if self.moves else 0.0

    def completion(self, operation: int, start: float, end: float) -> float:
        """Returns the clock time after an operation and its move, from its working times."""
        left = self.pauses.on_clock(end, end > start) if self.pauses else end
        return left + self.move(operation)

    def arrival(self, start: float, end: float, delay: float) -> float:
        """Returns the working time at which a job arrives, `delay` on the clock after an
        operation."""
        if not self.pauses or not delay:
            return end + delay
        return max(self.pauses.worked(self.pauses.on_clock(end, end > start) + delay), end)

    def changeover(self, machine: int, before: int | None, operation: int) -> float:
        """Returns a machine's changeover time from the operation `before`, if any, to this one."""
        if before is None or not self.families:
            return 0.0
        pair = self.families[before], self.families[operation]
        return self.changeovers.get((machine, *pair), self.changeovers.get((None, *pair), 0.0))

    def arrays(self, operations: int, machines: int) -> Floor:
        """Converts the site to arrays, for a shop of so many operations and machines."""
        most = max(map(len, self.closures.values()), default=0)
        closures = np.full((machines, most + 1, 2), np.inf)
        for machine, periods in self.closures.items():
            closures[machine, : len(periods)] = periods
        kinds = 1 + max(self.families, default=0) if self.changeovers else 1
        tables = machines if any(machine is not None for machine, *_ in self.changeovers) else 1
        if max(tables * kinds**2, machines**2 if self.transport else 0) > MAX_CHANGEOVERS:
            raise InputError(
                f"machines × families², and machines², may be {MAX_CHANGEOVERS:,} at most"
            )
        changeovers = np.zeros((tables, kinds, kinds))
        for (where, a, b), time in sorted(
            self.changeovers.items(), key=lambda x: x[0][0] is not None
        ):
            changeovers[slice(None) if where is None else where, a, b] = time
        transport = np.zeros((machines if self.transport else 1,) * 2)
        for pair, time in self.transport.items():
            transport[pair] = time
        running = np.zeros(machines, np.uint32)
        running[[*self.running]] = [1 + operation for operation in self.running.values()]
        family = np.array(self.families or [0] * operations, np.uint32)
        travels = any(self.moves) or bool(self.transport)
        move = np.array((self.moves or [0] * operations) if travels else [], float)
        pauses = self.pauses.arrays() if self.pauses else None
        return Floor(closures, family, changeovers, move, transport, running, pauses)


def site_of(floor: Floor | None, operations: Sequence[int]) -> Site:
    """Converts a generated shop's floor, on the host, to a `Site` for these rows of operations."""
    if floor is None:
        return Site()
    closed = (own[np.isfinite(own[:, 0])].tolist() for own in floor.closures)
    kinds, rows = floor.changeovers.shape[1], np.array(operations)
    return Site(
        closures={machine: [*map(tuple, own)] for machine, own in enumerate(closed) if own},
        families=floor.family[rows].tolist() if kinds > 1 else [],
        changeovers={(None, a, b): x for (a, b), x in _entries(floor.changeovers[0]).items()},
        transport=_entries(floor.transport),
    )


def merged(periods: Any) -> np.ndarray:
    """Sorts periods `[n, 2]`, joins those that overlap or touch, and drops empty ones."""
    own = np.asarray(periods, float).reshape(-1, 2)
    own = own[own[:, 0] < own[:, 1]]
    starts, ends = own[own[:, 0].argsort()].T
    ends = np.maximum.accumulate(ends)
    apart = starts[1:] > ends[:-1]
    return np.stack([np.r_[starts[:1], starts[1:][apart]], np.r_[ends[:-1][apart], ends[-1:]]], 1)


def _entries(table: np.ndarray) -> dict[tuple[int, int], float]:
    return {(a, b): float(table[a, b]) for a, b in np.argwhere(table).tolist()}
