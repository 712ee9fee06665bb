"""The event simulator, for one pair of priority functions and one instance.

It jumps from event to event. At equal times it takes finishes, then releases, then idle
machines that have a queue, each lowest first. The agenda lists their times in that order,
so the next event is its first minimum. What is measured is up to an `Observer`; the loop
itself carries only the machines and their queues.

Each event first decides, in a branch that returns scalars, and then writes, without a branch.
XLA copies any array that it cannot prove to be read before it is written, and this order gives
it the proof. An event with nothing to write writes to a spare machine, number `M`.

Axes: `M` machines, `Q` queue capacity, `W` lanes.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend import lanes
from bertgp_jax.backend.indexing import index, put, take, take_run
from bertgp_jax.domains.jobshop.candidates import Candidates, Queues
from bertgp_jax.domains.jobshop.instance import Instance

T = TypeVar("T")

Priority = Callable[[Candidates], Array]
"""Scores the candidates of a decision. The lowest wins, and NaN counts as +inf."""


class Layout(NamedTuple):
    """How the work is laid out for the hardware. Within the capacity it changes no result.

    Attributes:
        capacity: The longest queue. A run that needs more stops and reports `overflow`.
            None holds every job.
        routing_lanes: How many machines are scored at once.
        sequencing_lanes: How many queued operations are scored at once.
        branchless: Whether to mask instead of branch, as `vmap` needs.
    """

    capacity: int | None = None
    routing_lanes: int = 8
    sequencing_lanes: int = 4
    branchless: bool = False


class Decision(NamedTuple):
    """The number of candidates (0 if the event had no such decision), and their first lanes."""

    size: Array
    candidates: Candidates


class Event(NamedTuple):
    """What one step did. XLA drops whatever the observer does not read."""

    now: Array
    started: Array  # whether `operation` started on `machine`, to run until `end`
    operation: Array
    machine: Array
    end: Array
    completed: Array  # whether `job`, one that counts, finished its last operation
    job: Array
    sequencing: Decision
    routing: Decision
    target: Array  # the machine that routing chose
    finished: Array | None = None  # on a floor, the operation that has ended, or else `N`
    completion: Array | None = None  # there, that of `job` on the clock, after any last move


class Observer(NamedTuple):
    """Folds a run's events into a record."""

    init: Callable[[Instance], Any]
    update: Callable[[Any, Event, Instance], Any]


class ShopState(NamedTuple):
    """The machines and their queues between two events."""

    agenda: Array  # M finishes, the next release, M idle machines with a queue, then spares
    released: Array  # the number of jobs released
    running: Array  # [M + 1] the latest started operation
    busy_until: Array  # [M + 1]
    length: Array  # [M + 1]
    work: Array  # [M + 1]
    operation: Array  # [M + 1, Q] the queues, in no order
    time: Array  # [M + 1, Q]
    ready: Array  # [M + 1, Q]


def simulate(
    instance: Instance,
    routing: Priority,
    sequencing: Priority,
    observer: Observer,
    layout: Layout = Layout(),
) -> tuple[Any, Array]:
    """Runs the shop until its counted jobs have finished.

    Args:
        instance: The shop and its jobs.
        routing: Scores the machines that an operation can join.
        sequencing: Scores the operations in an idle machine's queue.
        observer: Says what is recorded.
        layout: How the work is laid out for the hardware.

    Returns:
        The observer's record, and whether a queue overflowed, which voids that record.
    """
    if instance.floor is not None:
        raise ValueError("a shop with a floor needs floor_simulator.simulate")
    move = functools.partial(step, instance, routing, sequencing, layout)
    return run(move, empty_shop(instance, layout), instance, observer)


def run(
    move: Callable[[T], tuple[T, Event, Array]], state: T, instance: Instance, observer: Observer
) -> tuple[Any, Array]:
    """Takes steps from any state in which none of the counted jobs has finished."""

    def advance(carry: tuple[T, Any, Array, Array]) -> tuple[T, Any, Array, Array]:
        state, record, unfinished, _ = carry
        state, event, overflow = move(state)
        # A time that is not finite can only come from a faulty scenario; do not loop on it.
        stop = overflow | ~jnp.isfinite(event.now)
        return state, observer.update(record, event, instance), unfinished - event.completed, stop

    first = (state, observer.init(instance), instance.counted.sum(), jnp.asarray(False))
    with jax.named_scope("event_loop"):
        _, record, _, overflow = lax.while_loop(lambda c: (c[2] > 0) & ~c[3], advance, first)
    return record, overflow


def step(
    instance: Instance, routing: Priority, sequencing: Priority, layout: Layout, shop: ShopState
) -> tuple[ShopState, Event, Array]:
    """Takes the next event. Also returns whether a queue overflowed."""
    machines = instance.machine_count
    now, entry = earliest(shop.agenda)
    finishes, releases = entry < machines, entry == machines
    machine = jnp.where(entry <= machines, entry, entry - machines - 1)

    finished, length = when(
        ~releases, lambda: (take(shop.running, machine), take(shop.length, machine)), layout
    )
    job = take(instance.job, finished)
    continues = take(instance.operations_after, finished) > 0
    completed = finishes & ~continues & take(instance.counted, job)
    routes = releases | (finishes & continues)
    ready = jnp.where(releases, take(instance.first_operation, shop.released), finished + 1)
    queued = jnp.where(releases, 0, length)

    shop = taken(shop, instance, now, entry, releases)
    shop, operation, end, picked = start(shop, instance, sequencing, layout, now, machine, queued)
    shop, overflow, routed, target = _route(shop, instance, routing, layout, now, ready, routes)
    facts = queued > 0, operation, machine, end, completed, job, picked, routed, target
    return shop, Event(now, *facts), overflow


def earliest(times: Array) -> tuple[Array, Array]:
    """The least time and its first position. Times are not negative, so their bits order them."""
    bits = lax.bitcast_convert_type(times, jnp.result_type(int))
    soonest = bits.min()
    return lax.bitcast_convert_type(soonest, times.dtype), lanes.first(bits == soonest)


def taken(
    shop: ShopState, instance: Instance, now: Array, entry: Array, releases: Array
) -> ShopState:
    """Takes an entry off the agenda. A release makes way for the next, which may be overdue."""
    released = shop.released + releases
    follows = releases & (released < len(instance.release))
    then = jnp.abs(jnp.maximum(take(instance.release, released), now))
    return shop._replace(
        agenda=put(shop.agenda, jnp.where(follows, then, jnp.inf), entry), released=released
    )


def empty_shop(instance: Instance, layout: Layout) -> ShopState:
    """The shop at time 0, before its first release."""
    jobs, machines = len(instance.release), instance.machine_count
    capacity, entries = min(layout.capacity or jobs, jobs), -(-(2 * machines + 2) // 8) * 8
    return ShopState(
        agenda=put(jnp.full(entries, jnp.inf, float), jnp.abs(instance.release[0]), machines),
        released=index(0),
        running=jnp.zeros(machines + 1, jnp.uint32),
        busy_until=jnp.zeros(machines + 1),
        length=jnp.zeros(machines + 1, jnp.uint32),
        work=jnp.zeros(machines + 1),
        operation=jnp.zeros((machines + 1, capacity), jnp.uint32),
        time=jnp.zeros((machines + 1, capacity)),
        ready=jnp.zeros((machines + 1, capacity)),
    )


def start(
    shop: ShopState,
    instance: Instance,
    sequencing: Priority,
    layout: Layout,
    now: Array,
    machine: Array,
    queued: Array,
) -> tuple[ShopState, Array, Array, Decision]:
    """Lets a machine start one of its `queued` operations, if it has any.

    Returns:
        The shop, the operation that started, its end, and the sequencing decision.
    """
    capacity = shop.operation.shape[1]
    width = min(layout.sequencing_lanes, capacity)
    queue = (shop.operation, shop.time, shop.ready)
    last = jnp.maximum(queued, 1) - 1

    def candidates(start: Array) -> Candidates:
        operation, time, ready = (take_run(field, machine, start, width) for field in queue)
        return _candidates(shop, instance, now, operation, machine, time, ready)

    def score(start: Array) -> tuple[Array, Array]:
        view = candidates(start)
        return sequencing(view), view.operation  # operations are in job order

    def compare() -> tuple[Array, Array]:
        slot = lanes.lowest(score, queued, width, capacity)

        def others(start: Array) -> Array:
            chosen = start + lax.iota(jnp.uint32, width) == slot
            return jnp.where(chosen, 0, take_run(shop.time, machine, start, width))

        # Summed afresh: subtracting would leave rounding errors that break later ties.
        return slot, lanes.total(others, queued, width, capacity)

    def decide() -> tuple[Array, ...]:
        slot, work = when(queued > 1, compare, layout)
        chosen = take(shop.operation, machine, slot), now + take(shop.time, machine, slot)
        return slot, work, *chosen, *(take(field, machine, last) for field in queue)

    slot, work, operation, end, *moved = when(queued > 0, decide, layout)
    decision = Decision(queued, candidates(index(0)))
    at = jnp.where(queued > 0, machine, instance.machine_count)
    entry = jnp.where(queued > 0, machine, len(shop.agenda) - 1)
    after = shop._replace(
        agenda=put(shop.agenda, jnp.where(queued > 0, end, jnp.inf), entry),
        running=put(shop.running, operation, at),
        busy_until=put(shop.busy_until, end, at),
        length=put(shop.length, last, at),
        work=put(shop.work, work, at),
    )
    return _with_entry(after, at, slot, *moved), operation, end, decision


def _route(
    shop: ShopState,
    instance: Instance,
    routing: Priority,
    layout: Layout,
    now: Array,
    operation: Array,
    routes: Array,
) -> tuple[ShopState, Array, Decision, Array]:
    """Puts the operation in a queue, if `routes` is true.

    Returns:
        The shop, whether that queue was full, the routing decision, and the chosen machine.
    """
    choose, decision = routing_of(shop, instance, routing, layout, now, operation, routes)

    def decide() -> tuple[Array, ...]:
        machine, time = choose()
        idle = take(shop.agenda, machine) == jnp.inf
        return machine, time, take(shop.length, machine), take(shop.work, machine) + time, idle

    machine, time, length, work, idle = when(routes, decide, layout)
    at, wakes = (
        jnp.where(routes, machine, instance.machine_count),
        jnp.where(routes & idle, now, jnp.inf),
    )
    overflow = routes & (length == shop.operation.shape[1])
    return joined(shop, at, length, work, wakes, operation, time, now), overflow, decision, machine


def routing_of(
    shop: ShopState,
    instance: Instance,
    routing: Priority,
    layout: Layout,
    now: Array,
    operation: Array,
    routes: Array,
) -> tuple[Callable[[], tuple[Array, Array]], Decision]:
    """Gives a function that chooses the operation's machine and time, and the decision."""
    columns = instance.machines.shape[1]
    width = min(layout.routing_lanes, columns)
    count = jnp.where(routes, take(instance.candidates, operation), 0)

    def candidates(start: Array) -> Candidates:
        machine = take_run(instance.machines, operation, start, width)
        time = take_run(instance.times, operation, start, width)
        view = _candidates(shop, instance, now, operation, machine, time, now)
        return view._replace(is_routing=True)

    def compare() -> Array:
        return lanes.lowest(lambda at: (routing(candidates(at)), None), count, width, columns)

    def choose() -> tuple[Array, Array]:
        column = when(count > 1, compare, layout)
        return take(instance.machines, operation, column), take(instance.times, operation, column)

    return choose, Decision(count, candidates(index(0)))


def joined(
    shop: ShopState, machine: Array, slot: Array, work: Array, wakes: Array, *entry: Array
) -> ShopState:
    """Appends an entry to a queue, and sets the queue's `work` and when its machine `wakes`."""
    after = shop._replace(
        agenda=put(shop.agenda, wakes, len(shop.length) + machine),
        length=put(shop.length, slot + 1, machine),
        work=put(shop.work, work, machine),
    )
    return _with_entry(after, machine, slot, *entry)


def _with_entry(
    shop: ShopState, machine: Array, slot: Array, operation: Array, time: Array, ready: Array
) -> ShopState:
    return shop._replace(
        operation=put(shop.operation, operation, machine, slot),
        time=put(shop.time, time, machine, slot),
        ready=put(shop.ready, ready, machine, slot),
    )


def _candidates(shop: ShopState, instance: Instance, now: Array, *pairs: Array) -> Candidates:
    operation, machine, time, ready = pairs
    machines = (field[:-1] for field in (shop.length, shop.work, shop.busy_until))
    length, work, busy_until = machines
    loads = length.astype(float), work, busy_until
    queues = Queues(shop.operation, shop.time, shop.ready)
    seen = Candidates(now, operation, machine, time, ready, *loads, instance, queues)
    return seen._replace(running=shop.running[:-1], ends=shop.agenda[: len(work)])


def when(needed: Array, decide: Callable[[], T], layout: Layout) -> T:
    """Gives `decide()`, or zeros if it is not needed: a lone candidate wins unscored.

    A branchless layout decides all the same, and its callers mask the result.
    """
    if layout.branchless:
        return decide()
    traced = jax.jit(decide)  # so that nested decisions are traced once, not twice a level
    nothing = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), traced.eval_shape())
    return lax.cond(needed, traced, lambda: nothing)
