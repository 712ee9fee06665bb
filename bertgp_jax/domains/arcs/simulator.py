"""The fleet's day, one crossing of a street at a time, after Mei's gpucarp; see docs/arcs.md.

As in the shop's simulator, a step first decides, in a branch that returns a scalar, and then
writes without one, so that XLA copies no array. Axes: `K` vehicles, and those of `network`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import lanes
from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.backend.runtime import constant
from bertgp_jax.domains.arcs.network import Network, Tables

Policy = Callable[..., Array]
"""A policy scores the tasks from each terminal's array, given by keyword. The lowest wins."""
ROUNDING = {4: 4e-6, 8: 1e-12}
"""A load's tolerance as a share of the capacity, by a float's bytes, so 1.1 + 2.2 fits in 3.3."""


class Crossing(NamedTuple):
    """What one step did. A vehicle that stops crosses nothing."""

    moved: Array
    vehicle: Array
    start: Array
    end: Array
    served: Array  # the share of the street
    clock: Array  # the vehicle's, afterwards
    street: Array
    load: Array  # the vehicle's, afterwards


class Nearby(NamedTuple):
    """The nearest start of an uncompleted task of another street, from the end of each task."""

    place: Array  # [T] in its end's row of `Tables.nearest`
    street: Array  # [T + 2] its number among the required ones; R if none, and LAST once taken
    distance: Array  # [T] CTT1
    demand: Array  # [T] DEM1


class Fleet(NamedTuple):
    """The simulator's state: each vehicle's progress, and which streets are taken or completed."""

    clock: Array  # [K] +inf once the vehicle has stopped
    place: Array  # [K]
    load: Array  # [K]
    task: Array  # [K] T if it has none
    left: Array  # [K] the share of its task that is still to serve
    homeward: Array  # [K]
    is_open: Array  # [T + 2] whether a task is untaken; the last two are spare
    is_done: Array  # [R + 2] whether a required street is completed; `R` never is
    nearby: Nearby
    untaken: Array  # the number of required streets that no vehicle has taken
    uncompleted: Array
    total: Array  # the summed clocks of the vehicles that have stopped


class Simulator:
    """Simulates a fleet on one network. Make it while tracing, to get the trace's precision.

    Args:
        network: The streets and the fleet.
        looks_ahead: Whether to keep the terminals `CTT1` and `DEM1` up to date.
    """

    def __init__(self, network: Network, looks_ahead: bool = True) -> None:
        self.tables: Tables = jax.tree.map(constant, network.tables)
        self.depot, self.vehicles = index(network.depot), network.vehicles
        self.capacity, self.streets = network.capacity, len(network.required)
        self.tasks, self.looks_ahead = len(self.tables.start), looks_ahead
        self.limit = network.capacity * (1 + ROUNDING[jnp.result_type(float).itemsize])
        self._open = constant(np.pad(network.open_tasks, (0, 2)))
        self._starts = constant(np.array([street.start for street in network.streets], np.uint32))

    def begin(self) -> Fleet:
        """The state at the start of a day, with every vehicle empty at the depot."""
        zeros, count = jnp.zeros(self.vehicles), jnp.asarray(self.streets, float)
        none = jnp.zeros(self.tasks, jnp.uint32)
        nearby = Nearby(
            none, jnp.full(self.tasks + 2, lanes.LAST), jnp.zeros(self.tasks), jnp.zeros(self.tasks)
        )
        numbers = jnp.arange(self.tasks // 2 + 2)
        is_done = (numbers >= self.streets) & (numbers != self.tasks // 2)
        if self.looks_ahead:
            nearby = lax.fori_loop(
                index(0),
                index(2 * self.streets),
                lambda i, x: self._find_nearby(i, x, is_done),
                nearby,
            )
        place, task = (jnp.full(self.vehicles, x, jnp.uint32) for x in (self.depot, self.tasks))
        homeward = jnp.zeros(self.vehicles, bool)
        vehicles = zeros, place, zeros, task, zeros, homeward
        return Fleet(*vehicles, self._open, is_done, nearby, count, count, jnp.zeros(()))

    def total_cost(self, day: Array, policy: Policy) -> Array:
        """Simulates a whole day under a policy. `day` has the layout of `Network.listed`."""
        with jax.named_scope("event_loop"):
            fleet = lax.while_loop(is_out, lambda x: self.step(x, day, policy)[0], self.begin())
        return fleet.total

    def next_vehicle(self, fleet: Fleet) -> tuple[Array, Array, Array, Array]:
        """The next vehicle's number, place, load after any unloading, and need to decide."""
        clocks = lanes.ordinal(fleet.clock)
        vehicle = lanes.first(clocks == clocks.min())
        here = take(fleet.place, vehicle)
        away = here != self.depot
        decides = (take(fleet.task, vehicle) == self.tasks) & ~(
            away & take(fleet.homeward, vehicle)
        )
        return vehicle, here, jnp.where(away, take(fleet.load, vehicle), 0), decides

    def candidates(self, fleet: Fleet, here: Array, load: Array) -> Array:
        """`[T]` Which open tasks have a listed demand that fits beside this load."""
        return fleet.is_open[:-2] & (self.tables.demand <= self.limit - load)

    def terminals(
        self, fleet: Fleet, vehicle: Array, here: Array, load: Array
    ) -> Mapping[str, Any]:
        """The terminals' values by name: `[T]` arrays, or scalars that all tasks share."""
        tables = self.tables

        def nearer(other: Array, least: Array) -> Array:
            task = take(fleet.task, other)
            place = jnp.where(task < self.tasks, take(tables.end, task), self.depot)
            theirs = jnp.where(index(other) == vehicle, jnp.inf, take(fleet.load, other))
            fits, distance = theirs + tables.demand <= self.limit, take(tables.to_task, place)
            return jnp.where(fits & (distance < least), distance, least)

        nobody = jnp.full(self.tasks, jnp.inf, float)
        rival = lax.fori_loop(0, self.vehicles, nearer, nobody, unroll=min(self.vehicles, 12))
        return {
            "CFH": take(tables.to_task, here),
            "CFD": tables.from_depot,
            "CTD": tables.to_depot,
            "CR": take(tables.home, here),
            "SC": tables.cost,
            "DC": tables.cost,
            "DEM": tables.demand,
            "RQ": self.capacity - load,
            "FULL": load / self.capacity,
            "FRT": fleet.uncompleted / self.streets,
            "FUT": fleet.untaken / self.streets,
            "CTT1": fleet.nearby.distance,
            "DEM1": fleet.nearby.demand,
            "CFR1": jnp.where(rival == jnp.inf, tables.from_depot, rival),
        }

    def step(self, fleet: Fleet, day: Array, policy: Policy) -> tuple[Fleet, Crossing]:
        """Moves the earliest vehicle along one street, after any decision by the policy."""
        tables, none = self.tables, index(self.tasks)
        vehicle, here, load, decides = self.next_vehicle(fleet)

        def decide() -> Array:
            scores = policy(**self.terminals(fleet, vehicle, here, load))
            keys = lanes.ordinal(jnp.broadcast_to(scores, self.tasks).astype(float))
            allowed = self.candidates(fleet, here, load)
            keys = jnp.where(allowed, keys, jnp.iinfo(keys.dtype).max)
            return lanes.first(allowed & (keys == keys.min()))

        chosen = lax.cond(decides & (fleet.untaken > 0), decide, lambda: none)
        takes, away = chosen < none, here != self.depot
        task = jnp.where(takes, chosen, take(fleet.task, vehicle))
        left = jnp.where(takes, 1, take(fleet.left, vehicle))
        stops = ~away & (task == none)
        homeward = away & (take(fleet.homeward, vehicle) | (task == none))

        goal = jnp.where(homeward, self.depot, take(tables.start, task))
        serves = ~homeward & ~stops & (here == goal)
        there = jnp.where(serves, take(tables.end, task), take(tables.neighbour, here, goal))
        street = jnp.where(serves, take(tables.street, task), take(tables.via, here, goal))
        demand, room = take(day, 1, street), self.capacity - load
        fails = serves & (left * demand > self.limit - load)
        share = jnp.where(fails, room / demand, jnp.where(serves, left, 0))
        travel = take(day, 0, street)
        if len(day) > 2:
            travel = jnp.where(here == take(self._starts, street), travel, take(day, 2, street))
        cost = share * take(tables.cost, task) + (1 - share) * travel
        load = jnp.where(fails, self.capacity, jnp.minimum(load + share * demand, self.capacity))
        before = take(fleet.clock, vehicle)
        completes = serves & ~fails

        is_open = put(fleet.is_open, jnp.zeros(2, bool), chosen // 2 * 2)
        done = jnp.where(completes, task // 2, self.tasks // 2 + 1)
        is_done = put(fleet.is_done, True, done)
        after = Fleet(
            clock=put(fleet.clock, jnp.where(stops, jnp.inf, before + cost), vehicle),
            place=put(fleet.place, jnp.where(stops, here, there), vehicle),
            load=put(fleet.load, load, vehicle),
            task=put(fleet.task, jnp.where(completes, none, task), vehicle),
            left=put(fleet.left, left - share, vehicle),
            homeward=put(fleet.homeward, homeward | fails, vehicle),
            is_open=is_open,
            is_done=is_done,
            nearby=self._update_nearby(done, completes, fleet.nearby, chosen // 2 * 2, is_done),
            untaken=fleet.untaken - takes,
            uncompleted=fleet.uncompleted - completes,
            total=fleet.total + jnp.where(stops, before, 0),
        )
        return after, Crossing(~stops, vehicle, here, there, share, before + cost, street, load)

    def _update_nearby(
        self, done: Array, completes: Array, nearby: Nearby, taken: Array, is_done: Array
    ) -> Nearby:
        """Finds a new nearest street for the untaken tasks whose nearest was just completed."""
        if not self.looks_ahead:
            return nearby

        def next_stale(task: Array, nearby: Nearby) -> Array:
            def is_fresh(task: Array) -> Array:
                return (task < self.tasks) & (take(nearby.street, task) != done)

            return lax.while_loop(is_fresh, lambda task: task + 1, task)

        def refresh(carry: tuple[Array, Nearby]) -> tuple[Array, Nearby]:
            nearby = self._find_nearby(*carry, is_done)
            return next_stale(carry[0] + 1, nearby), nearby

        nearby = nearby._replace(street=put(nearby.street, jnp.full(2, lanes.LAST), taken))
        first = next_stale(jnp.where(completes, index(0), self.tasks), nearby)
        return lax.while_loop(lambda carry: carry[0] < self.tasks, refresh, (first, nearby))[1]

    def _find_nearby(self, task: Array, nearby: Nearby, is_done: Array) -> Nearby:
        tables, end = self.tables, take(self.tables.end, task)

        def is_no_use(place: Array) -> Array:
            street = take(tables.nearest, end, place) // 2
            return take(is_done, street) | (street == task // 2)

        place = lax.while_loop(is_no_use, lambda place: place + 1, take(nearby.place, task))
        found = take(tables.nearest, end, place)
        facts = take(tables.to_task, end, found), take(tables.demand, found)
        values = place, found // 2, *(jnp.where(found < self.tasks, x, 0) for x in facts)
        return Nearby(*(put(old, new, task) for old, new in zip(nearby, values, strict=True)))


def is_out(fleet: Fleet) -> Array:
    """Whether any vehicle has yet to stop."""
    return (fleet.clock < jnp.inf).any()
