"""A network of streets with its fleet, and the tables that the simulator looks up.

A required street gives two tasks: number `2i` in its listed direction, and `2i + 1` in the other.
The second task of a one-way street repeats the first, and is never open.
Axes: `V` junctions, `E` streets, `R` required streets and padding, `T` = `2R` tasks.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.errors import InputError, ask, questions

MAX_JUNCTIONS, MAX_STREETS, MAX_REQUIRED, MAX_VEHICLES = 2000, 10_000, 1000, 1000
MAX_NUMBER, MAX_RATIO = 1e12, 1e9
"""The largest cost, demand or capacity; and the largest ratio of the total cost to the least."""
LANES = 16
"""The tasks are padded to a multiple of this, so that vector loops have no remainder."""


class Street(NamedTuple):
    """A street between two junctions. If it has a demand, one crossing either way serves it."""

    start: int
    end: int
    cost: float
    demand: float
    line: int = 0  # where its file lists it
    reverse_cost: float | None = None  # from its end to its start, if given; +inf if it is one-way
    reverse_line: int = 0  # where its file lists the way back, if in a row of its own

    @property
    def back(self) -> float:
        """The cost from its end to its start."""
        return self.cost if self.reverse_cost is None else self.reverse_cost

    @property
    def is_one_way(self) -> bool:
        """Whether the street may be driven only from its start to its end."""
        return self.reverse_cost == math.inf

    @property
    def costs(self) -> tuple[float, float]:
        """The costs of the street's two tasks, one for each direction."""
        return self.cost, self.cost if self.is_one_way else self.back


class Listing(NamedTuple):
    """What a file says of a network. A table of streets says nothing of its fleet."""

    names: list[str]
    streets: list[Street]
    depot: str | None = None
    vehicles: int | None = None
    capacity: float | None = None


class Tables(NamedTuple):
    """A network's lookup arrays, which no day changes."""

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
    """Streets and a fleet, checked on construction. Junctions are numbered as in `names`."""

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
        with questions():
            for street in self.streets:
                self._check(street)
            if all(1 / MAX_NUMBER <= x <= MAX_NUMBER for each in self.streets for x in each.costs):
                self._check_reachable()

    def _check(self, street: Street) -> None:
        if not all(1 / MAX_NUMBER <= cost <= MAX_NUMBER for cost in street.costs):
            self._ask(street, f"must cost more than 0, and {MAX_NUMBER:g} at most")
        if street.demand < 0:
            self._ask(street, "has a negative demand")
        if street.demand > self.capacity:
            cause = f"has a demand of {street.demand:g}, but a vehicle holds {self.capacity:g}"
            self._ask(street, f"{cause}; split the street at a junction")

    def _check_reachable(self) -> None:
        least, depot = min(self.streets, key=lambda x: min(x.costs)), self.names[self.depot]
        if min(least.costs) * MAX_RATIO < sum(max(street.costs) for street in self.streets):
            self._ask(least, "costs less than a billionth of all the streets together")
        for street in (self.streets[i] for i in self.required):
            if np.isinf(self.distances[self.depot, street.start]):
                self._ask(street, f"cannot be reached from the depot {depot}")
            elif np.isinf(self.distances[street.end, self.depot]):
                self._ask(street, f"leaves no way back to the depot {depot}, for one-way streets")

    def _ask(self, street: Street, cause: str) -> None:
        place = f"{self.source}, line {street.line}" if street.line else self.source
        ask(f"{place}: the street {self.label(street)} {cause}")

    def label(self, street: Street) -> str:
        """Names a street by its junctions, for messages."""
        return f"from {self.names[street.start]} to {self.names[street.end]}"

    @functools.cached_property
    def required(self) -> list[int]:
        """The indices of the streets that have a demand."""
        return [i for i, street in enumerate(self.streets) if street.demand > 0]

    @functools.cached_property
    def listed(self) -> np.ndarray:
        """`[2, E]` The costs and the demands: a day on which all goes as expected.

        If any street costs more in one direction, a third row has the costs of the ways back.
        """
        values = np.array([(x.cost, x.demand, x.costs[1]) for x in self.streets], float).T
        return values[:2] if (values[0] == values[2]).all() else values

    @functools.cached_property
    def distances(self) -> np.ndarray:
        """`[V, V]` The shortest distances from row to column, on listed costs; +inf if none."""
        from scipy.sparse import coo_array, csgraph  # slow to import

        starts, ends = zip(*self._links, strict=True)
        costs = [cost for cost, _ in self._links.values()]
        return csgraph.dijkstra(coo_array((costs, (starts, ends)), (len(self.names),) * 2).tocsr())

    @functools.cached_property
    def tables(self) -> Tables:
        """The simulator's lookup arrays, in NumPy."""
        distance, count = self.distances, len(self.names)
        neighbour, via = np.zeros((2, count, count), np.uint32)
        for (here, there), (cost, i) in sorted(self._links.items(), reverse=True):  # lowest last
            leads = cost + distance[there] <= distance[here] * (1 + 1e-12)
            neighbour[here, leads], via[here, leads] = there, i
        padded = np.pad(self.required, (0, -len(self.required) % (LANES // 2)), "edge")
        street, own = np.repeat(padded, 2).astype(np.uint32), [self.streets[i] for i in padded]
        ways = [(x[:2], x[:2] if x.is_one_way else (x.end, x.start)) for x in own]
        start, end = np.array(ways, np.uint32).reshape(-1, 2).T.copy()
        to_task = np.nan_to_num(distance[:, start], posinf=0)  # no vehicle gets to such a junction
        pairs = to_task.reshape(count, -1, 2)
        nearer = 2 * np.arange(len(own)) + pairs.argmin(axis=2)
        nearest = np.take_along_axis(nearer, pairs.min(axis=2).argsort(axis=1, kind="stable"), 1)
        nearest = np.pad(nearest, ((0, 0), (0, 1)), constant_values=len(start)).astype(np.uint32)
        home = np.nan_to_num(distance[:, self.depot], posinf=0)
        costs, demands = np.array([x.costs for x in own], float).ravel(), self.listed[1, street]
        facts = start, end, street, costs, demands, distance[self.depot, start], home[end]
        return Tables(neighbour, via, home, to_task, nearest, *facts)

    @functools.cached_property
    def open_tasks(self) -> np.ndarray:
        """`[T]` Whether a task can be taken: it is no padding, and not against the traffic."""
        real = np.ravel([(True, not self.streets[i].is_one_way) for i in self.required])
        return np.pad(real, (0, len(self.tables.start) - len(real)))

    @functools.cached_property
    def _links(self) -> dict[tuple[int, int], tuple[float, int]]:
        """The least cost from each junction to each neighbour, and the first street with it."""
        ways = [(x.cost, i, x.start, x.end) for i, x in enumerate(self.streets)]
        ways += [(x.back, i, x.end, x.start) for i, x in enumerate(self.streets)]
        links: dict[tuple[int, int], tuple[float, int]] = {}
        for cost, i, start, end in sorted(way for way in ways if way[0] < math.inf):
            links.setdefault((start, end), (cost, i))
        return links
