"""The simulator for a shop that has a floor. A shop without one never pays for it.

Beside the usual agenda stand each machine's next closure and each travelling job's arrival. At
equal times come closures, finishes, releases, arrivals and idle machines, each lowest first.
As there, an event with nothing to write writes to a spare machine, or a spare job.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model import floor_clock
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.simulation import simulator
from bertgp_jax.domains.jobshop.simulation.simulator import (
    Event,
    Layout,
    Observer,
    Priority,
    ShopState,
)
from bertgp_jax.domains.jobshop.terminals.floor import changeover


class Machines(NamedTuple):
    """Each machine's closures and family."""

    closure: Array  # [M + 1] the number of its next one
    closing: Array  # [M + 1] when that begins
    open_at: Array  # [M + 1] the end of the latest that has begun
    family: Array  # [M + 1] of its latest started operation
    started: Any = None  # [M + 1] when that began, where the shop has pauses


class Travellers(NamedTuple):
    """The jobs that are on their way to a machine, each with the entry that it will queue."""

    arrival: Array  # [J + 1]; +inf for a job that is not on its way
    operation: Array
    machine: Array
    time: Array


class State(NamedTuple):
    """A shop between two events. Only a shop with a floor has `machines` and `away`."""

    shop: ShopState
    machines: Any = None  # a `Machines`
    away: Any = None  # a `Travellers`


def simulate(
    instance: Instance, routing: Priority, sequencing: Priority, observer: Observer, layout: Layout
) -> tuple[Any, Array]:
    """Runs a shop with or without a floor. Arguments and results are `simulator.simulate`'s."""
    move = functools.partial(step, instance, routing, sequencing, layout)
    return simulator.run(move, init(instance, layout), instance, observer)


def init(instance: Instance, layout: Layout) -> State:
    """The shop at time 0: empty, but for the operations that are under way."""
    shop, floor = simulator.empty_shop(instance, layout), instance.floor
    if floor is None:
        return State(shop)
    is_busy, running = floor.running > 0, jnp.maximum(floor.running, 1) - 1
    ends = take(instance.times[:, 0], running)
    shop = shop._replace(
        agenda=put(shop.agenda, jnp.where(is_busy, ends, jnp.inf), 0),
        running=put(shop.running, running, 0),
        busy_until=put(shop.busy_until, jnp.where(is_busy, ends, 0), 0),
    )
    closing = put(shop.work + jnp.inf, floor.closures[:, 0, 0], 0)
    family = put(shop.length, jnp.where(is_busy, take(floor.family, running), 0), 0)
    count = 1 + len(instance.release) if floor.move.size else 1
    numbers = jnp.zeros(count, jnp.uint32)
    away = Travellers(jnp.full(count, jnp.inf, float), numbers, numbers, jnp.zeros(count))
    started = shop.work if floor.pauses else None
    return State(shop, Machines(shop.length, closing, shop.work, family, started), away)


def step(
    instance: Instance, routing: Priority, sequencing: Priority, layout: Layout, state: State
) -> tuple[State, Event, Array]:
    """Takes the next event, with or without a floor. Also returns whether a queue overflowed."""
    shop, machines, away = state
    if (floor := instance.floor) is None:
        shop, event, overflow = simulator.step(instance, routing, sequencing, layout, shop)
        return State(shop), event, overflow
    jobs, spare, travels = len(instance.release), instance.machine_count, floor.move.size > 0
    (soonest, entry), (closing, closed), (arrival, traveller) = (
        simulator.earliest(times) for times in (shop.agenda, machines.closing, away.arrival)
    )
    now = jnp.minimum(soonest, jnp.minimum(closing, arrival))
    closes = closing == now
    arrives = ~closes & (arrival == now) & ((soonest > now) | (entry > spare))
    entry = jnp.where(closes | arrives, len(shop.agenda) - 1, entry)
    finishes, releases = entry < spare, entry == spare
    machine = jnp.minimum(jnp.where(entry <= spare, entry, entry - spare - 1), spare)

    finished = take(shop.running, machine)
    job, continues = take(instance.job, finished), take(instance.operations_after, finished) > 0
    completed = finishes & ~continues & take(instance.counted, job)
    first = take(instance.first_operation, shop.released)
    has_begun = take(floor.running, take(instance.machines, first, 0)) == first + 1
    routes = (releases & ~has_begun) | (finishes & continues)
    ready, origin = jnp.where(releases, first, finished + 1), machine
    move = jnp.where(finishes, take(floor.move, finished), 0) if travels else 0.0
    left = _left(floor, machines, layout, now, machine, finishes if travels else completed)

    shop = simulator.taken(shop, instance, now, entry, releases)
    shop, machines = _close(floor, shop, machines, now, jnp.where(closes, closed, spare))
    shop, machines, started = _pick(instance, sequencing, layout, shop, machines, now, machine)

    def seen(candidates: Candidates) -> Candidates:
        return candidates._replace(families=machines.family, origin=origin)

    rule = lambda candidates: routing(seen(candidates))  # noqa: E731
    choose, routed = simulator.routing_of(shop, instance, rule, layout, now, ready, routes)
    chosen, time = simulator.when(routes, choose, layout)
    delay = move + jnp.where(finishes, take(floor.transport, origin, chosen), 0)
    leaves, joins = routes & (delay > 0), arrives | (routes & (delay == 0))
    come = [take(field, traveller) for field in away[1:]]
    entering = (jnp.where(arrives, a, b) for a, b in zip(come, (ready, chosen, time), strict=True))
    shop, overflow = _join(shop, machines, now, joins, *entering)
    if travels:
        at = jnp.where(arrives, traveller, jnp.where(leaves, job, jobs))
        comes = now + delay
        if floor.pauses:
            on_the_way = functools.partial(floor_clock.arrival, floor.pauses, now, left, delay)
            comes = simulator.when(leaves, on_the_way, layout)
        entries = jnp.where(leaves, comes, jnp.inf), ready, chosen, time
        away = Travellers(*(put(a, b, at) for a, b in zip(away, entries, strict=True)))

    picks, operation, end, picked = started
    routed = routed._replace(candidates=seen(routed.candidates))
    ended = jnp.where(finishes, finished, len(instance.job))
    facts = picks, operation, machine, end, completed, job, picked, routed, chosen, ended
    return State(shop, machines, away), Event(now, *facts, left + move), overflow


def _left(
    floor: Floor, machines: Machines, layout: Layout, now: Array, machine: Array, needed: Array
) -> Array:
    """The clock time at which the machine's operation ends. One of no length ends as it began."""
    if floor.pauses is None:
        return now
    is_end = now > take(machines.started, machine)
    end = functools.partial(floor_clock.on_clock, floor.pauses, now, is_end)
    return simulator.when(needed, end, layout)


def _close(
    floor: Floor, shop: ShopState, machines: Machines, now: Array, machine: Array
) -> tuple[ShopState, Machines]:
    """Closes a machine, which delays its operation or its next pick. The spare one is ignored."""
    spare, number = len(floor.closures), take(machines.closure, machine)
    until, is_real = take(floor.closures, machine, number, 1), machine < spare
    own, waking = (jnp.where(is_real, machine + k, len(shop.agenda) - 1) for k in (0, spare + 1))
    end, wakes = take(shop.agenda, own), take(shop.agenda, waking) < jnp.inf
    end = jnp.where(is_real & (end > now), end + (until - now), end)
    agenda = put(put(shop.agenda, end, own), jnp.where(wakes, until, jnp.inf), waking)
    busy_until = put(
        shop.busy_until, jnp.where(end < jnp.inf, jnp.maximum(end, until), until), machine
    )
    following = jnp.where(is_real, take(floor.closures, machine, number + 1, 0), jnp.inf)
    return shop._replace(agenda=agenda, busy_until=busy_until), machines._replace(
        closure=put(machines.closure, number + 1, machine),
        closing=put(machines.closing, following, machine),
        open_at=put(machines.open_at, until, machine),
    )


def _pick(
    instance: Instance,
    sequencing: Priority,
    layout: Layout,
    shop: ShopState,
    machines: Machines,
    now: Array,
    machine: Array,
) -> tuple[ShopState, Machines, tuple[Any, ...]]:
    """An open machine with a queue starts, after any changeover. A closed one will as it opens."""
    assert instance.floor is not None
    spare, last, opens = (
        instance.machine_count,
        len(shop.agenda) - 1,
        take(machines.open_at, machine),
    )
    length = jnp.where(machine < spare, take(shop.length, machine), 0)
    picks, waits = (length > 0) & (now >= opens), (length > 0) & (now < opens)

    def seen(candidates: Candidates) -> Candidates:
        return candidates._replace(families=machines.family)

    rule = lambda candidates: sequencing(seen(candidates))  # noqa: E731
    shop, operation, end, picked = simulator.start(
        shop, instance, rule, layout, now, machine, jnp.where(picks, length, 0)
    )
    end += changeover(instance.floor, machine, take(machines.family, machine), operation)
    entry = jnp.where(picks, machine, jnp.where(waits, spare + 1 + machine, last))
    agenda = put(shop.agenda, jnp.where(picks, end, jnp.where(waits, opens, jnp.inf)), entry)
    at = jnp.where(picks, machine, spare)
    shop = shop._replace(agenda=agenda, busy_until=put(shop.busy_until, end, at))
    family = put(machines.family, take(instance.floor.family, operation), at)
    picked = picked._replace(candidates=seen(picked.candidates))
    if instance.floor.pauses:
        machines = machines._replace(started=put(machines.started, now, at))
    return shop, machines._replace(family=family), (picks, operation, end, picked)


def _join(
    shop: ShopState, machines: Machines, now: Array, joins: Array, *entry: Array
) -> tuple[ShopState, Array]:
    """Queues an (operation, machine, time) entry if `joins`. Also returns any overflow."""
    (operation, machine, time), spare = entry, len(shop.length) - 1
    at, is_idle = jnp.where(joins, machine, spare), take(shop.agenda, machine) == jnp.inf
    wakes = jnp.where(joins & is_idle, jnp.maximum(now, take(machines.open_at, at)), jnp.inf)
    length, work = take(shop.length, at), take(shop.work, at) + time
    shop = simulator.joined(shop, at, index(length), work, wakes, operation, time, now)
    return shop, joins & (length == shop.operation.shape[1])
