"""A network of streets with its fleet, and the tables that the simulator looks up.

A required street gives two tasks: number `2i` in its listed direction, and `2i + 1` in the other.
Axes: `V` junctions, `E` streets, `R` required streets and padding, `T` = `2R` tasks.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.errors import InputError

MAX_JUNCTIONS, MAX_STREETS, MAX_REQUIRED, MAX_VEHICLES = 2000, 10_000, 1000, 1000
MAX_NUMBER, MAX_RATIO = 1e12, 1e9
"""The largest cost, demand or capacity; and the most that all costs may be of the least."""
LANES = 16
"""The tasks are padded to a multiple of this, so that vector loops have no remainder."""


class Street(NamedTuple):
    """It can be driven both ways. It is required if it has a demand."""

    start: int
    end: int
    cost: float
    demand: float
    line: int = 0  # of its file


class Tables(NamedTuple):
    """Arrays that no day changes."""

    neighbour: Any  # [V, V] the next junction on the way from the row to the column
    via: Any  # [V, V] the street that leads there
    home: Any  # [V] the distance to the depot
    to_task: Any  # [V, T] the distance to each task's start
    nearest: Any  # [V, R + 1] a task of each required street, the nearest first; then T
    start: Any  # [T]
    end: Any  # [T]
    street: Any  # [T]
    cost: Any  # [T]
    demand: Any  # [T]
    from_depot: Any  # [T]
    to_depot: Any  # [T]


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """It is checked when it is made. Junctions are numbered in the order of their `names`."""

    source: str
    names: Sequence[str]
    streets: Sequence[Street]
    depot: int
    vehicles: int
    capacity: float

    def __post_init__(self) -> None:
        for what, count, most in (
            ("junctions", len(self.names), MAX_JUNCTIONS),
            ("streets", len(self.streets), MAX_STREETS),
            ("streets with a demand", len(self.required), MAX_REQUIRED),
            ("vehicles", self.vehicles, MAX_VEHICLES),
        ):
            if not 1 <= count <= most:
                raise InputError(f"{self.source}: it must have 1 to {most:,} {what}, not {count:,}")
        if not 1 / MAX_NUMBER <= self.capacity <= MAX_NUMBER:
            raise InputError(
                f"{self.source}: the capacity must be above 0, and {MAX_NUMBER:g} at most"
            )
        total = sum(min(street.cost, MAX_NUMBER) for street in self.streets)
        for street in self.streets:
            if not 1 / MAX_NUMBER <= street.cost <= MAX_NUMBER:
                raise self.error(street, f"must cost more than 0, and {MAX_NUMBER:g} at most")
            if street.demand < 0:
                raise self.error(street, "has a negative demand")
            if street.demand > self.capacity:
                cause = f"has a demand of {street.demand:g}, but a vehicle holds {self.capacity:g}"
                raise self.error(street, f"{cause}; split the street at a junction")
        if (least := min(self.streets, key=lambda x: x.cost)).cost * MAX_RATIO < total:
            raise self.error(least, "costs less than a billionth of all the streets together")
        for street in (self.streets[i] for i in self.required):
            if np.isinf(self.distances[self.depot, street.start]):
                raise self.error(
                    street, f"cannot be reached from the depot {self.names[self.depot]}"
                )

    def label(self, street: Street) -> str:
        return f"from {self.names[street.start]} to {self.names[street.end]}"

    def error(self, street: Street, cause: str) -> InputError:
        place = self.source + f", line {street.line}" * bool(street.line)
        return InputError(f"{place}: the street {self.label(street)} {cause}")

    @functools.cached_property
    def required(self) -> list[int]:
        return [i for i, street in enumerate(self.streets) if street.demand > 0]

    @functools.cached_property
    def listed(self) -> np.ndarray:
        """`[2, E]` The costs and the demands: a day on which all goes as expected."""
        return np.array([street[2:4] for street in self.streets], float).T

    @functools.cached_property
    def distances(self) -> np.ndarray:
        """`[V, V]` The shortest, on listed costs; +inf where there is no way."""
        from scipy.sparse import coo_array, csgraph  # slow to import

        starts, ends = zip(*self._links, strict=True)
        costs = [self.streets[i].cost for i in self._links.values()]
        return csgraph.dijkstra(coo_array((costs, (starts, ends)), (len(self.names),) * 2).tocsr())

    @functools.cached_property
    def tables(self) -> Tables:
        distance, count = self.distances, len(self.names)
        neighbour, via = np.zeros((2, count, count), np.uint32)
        for (here, there), i in sorted(self._links.items(), reverse=True):  # the lowest comes last
            leads = self.streets[i].cost + distance[there] <= distance[here] * (1 + 1e-12)
            neighbour[here, leads], via[here, leads] = there, i
        padded = np.pad(self.required, (0, -len(self.required) % (LANES // 2)), "edge")
        street = np.repeat(padded, 2).astype(np.uint32)
        ends = np.array([self.streets[i][:2] for i in padded], np.uint32)
        start, end = ends.ravel(), ends[:, ::-1].ravel()
        to_task = np.nan_to_num(distance[:, start], posinf=0)  # no vehicle gets to such a junction
        pairs = to_task.reshape(count, -1, 2)
        nearer = 2 * np.arange(len(ends)) + pairs.argmin(axis=2)
        nearest = np.take_along_axis(nearer, pairs.min(axis=2).argsort(axis=1, kind="stable"), 1)
        nearest = np.pad(nearest, ((0, 0), (0, 1)), constant_values=len(start)).astype(np.uint32)
        home = np.nan_to_num(distance[self.depot], posinf=0)
        facts = start, end, street, *self.listed[:, street], home[start], home[end]
        return Tables(neighbour, via, home, to_task, nearest, *facts)

    @functools.cached_property
    def _links(self) -> dict[tuple[int, int], int]:
        """The cheapest street between each two neighbours, and of those the first."""
        links: dict[tuple[int, int], int] = {}
        for i, (start, end, *_) in sorted(enumerate(self.streets), key=lambda x: x[1].cost):
            links.setdefault((start, end), i)
            links.setdefault((end, start), i)
        return links
