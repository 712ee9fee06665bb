"""Simulated annealing on a plan: one chain, as one compiled loop.

A plan is an order of all operations, each named by its job, and a choice of machine for each.
Decoding starts every operation as early as that allows, so every plan is feasible. Most moves take
an operation from the critical path of a costly job, since no other move can help at once.
Where there is a previous plan, an operation may also wait for its previous start.

Axes: `N` operations, `J` jobs, `M` machines.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model import floor_clock
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.model.objectives import FinishedJob, Objective
from bertgp_jax.domains.jobshop.planning import stability
from bertgp_jax.domains.jobshop.planning.stability import Anchor
from bertgp_jax.domains.jobshop.terminals.floor import changeover

CRITICAL, REROUTE, WHOLE_JOB = 0.6, 0.35, 0.1
"""The chances that a move takes a critical operation, reroutes it, or shifts its whole job."""
WAIT = 0.25
"""With a previous plan, the chance that a move only changes whether an operation waits."""
WORK, FLOW = 0.3, 0.1
"""The weights of mean machine work and mean completion, which break an objective's plateaus."""


class Plan(NamedTuple):
    """An encoded plan: the order of the operations, and each one's machine."""

    order: Array  # [N] jobs; a job's kth entry is its kth operation
    choice: Array  # [N] a column of the candidates; beyond them, whichever would end first
    waits: Any = None  # [N] with an anchor, whether it waits for its previous start


class Decoded(NamedTuple):
    """A plan's times. The fields are `[N]`, but for `completion` and the total `work`."""

    machine: Array
    start: Array
    end: Array
    position: Array  # in the order
    blocker: Array  # the operation that it waited for, or itself
    completion: Array  # [J] on the clock
    work: Array


class Chain(NamedTuple):
    """The state of one annealing chain: its current plan, its best, and its random seed."""

    plan: Plan
    best: Plan
    cost: Array  # of the best plan
    seed: Array


class Stage(NamedTuple):
    """The instance and the temperature that all chains share for a number of steps."""

    instance: Instance
    steps: Any
    temperature: Any
    slope: Any  # the objective's rise for a unit of delay
    fixed: Any  # how many leading entries are under way or frozen, and so cannot move
    anchor: Anchor | None = None


def decode(instance: Instance, plan: Plan, anchor: Anchor | None = None) -> Decoded:
    """Times a plan, starting each operation as early as its order and machine allow."""
    floor, count, machines = instance.floor, len(plan.order), instance.machine_count
    pauses = floor_clock.pauses_of(instance)

    def place(position: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        done, following, free, latest, closure = carry
        job = take(plan.order, position)
        operation, ready = take(following, job), take(done.completion, job)
        is_first, before = operation == take(instance.first_operation, job), operation - 1
        choice, columns = take(plan.choice, operation), take(instance.candidates, operation)
        travels_on_clock = pauses is not None and floor is not None and floor.move.size > 0
        left = _end_on_clock(instance, done, before) if travels_on_clock else ready

        def on(column: Array) -> tuple[Array, ...]:
            machine, time = (
                take(x, operation, column) for x in (instance.machines, instance.times)
            )
            arrival, number = ready, index(0)
            if floor is not None:
                move = take(floor.move, before) if floor.move.size else 0
                delay = move + take(floor.transport, take(done.machine, before), machine)
                delay = jnp.where(is_first, 0, delay)
                if pauses and travels_on_clock:
                    arrival = floor_clock.arrival(pauses, ready, left, delay)
                else:
                    arrival += delay
                last = take(latest, machine)
                time += changeover(
                    floor, machine, (last < count) * take(floor.family, last), operation
                )
            start = jnp.maximum(arrival, take(free, machine))
            if anchor is not None:
                later = stability.earliest_start(anchor, operation, machine, start)
                start = jnp.where(take(plan.waits, operation), later, start)
            end = start + time
            if floor is not None and floor.closures.shape[1] > 1:
                number, start, end = _paused(floor, machine, take(closure, machine), start, time)
            return end, start, machine, time, arrival, number

        def sooner(column: Array, best: tuple[Array, ...]) -> tuple[Array, ...]:
            own = on(column)
            return tuple(jnp.where(own[0] < best[0], a, b) for a, b in zip(own, best, strict=True))

        is_free = choice >= columns
        first = on(jnp.where(is_free, 0, choice))
        end, start, machine, time, arrival, number = lax.fori_loop(
            index(1), is_free * columns, sooner, first
        )
        waited = jnp.where(is_first, operation, before)
        blocker = jnp.where(
            (start > arrival) & (take(latest, machine) < count), take(latest, machine), waited
        )
        facts = machine, start, end, position, blocker
        own = (put(a, b, operation) for a, b in zip(done, facts, strict=False))
        done = Decoded(*own, put(done.completion, end, job), done.work + time)  # type: ignore[call-arg]
        by_machine = (
            put(a, b, machine) for a, b in zip(carry[2:], (end, operation, number), strict=True)
        )
        return done, put(following, operation + 1, job), *by_machine

    numbers, times, none = (
        jnp.zeros(count, jnp.uint32),
        jnp.zeros(count),
        jnp.zeros(machines, jnp.uint32),
    )
    blank = Decoded(numbers, times, times, numbers, numbers, instance.release, jnp.zeros(()))
    start = blank, instance.first_operation, jnp.zeros(machines), none + count, none
    done = lax.fori_loop(index(0), index(count), place, start)[0]
    if pauses:
        done = done._replace(completion=_end_on_clock(instance, done, _last(instance)))
    if floor is not None and floor.move.size:
        return done._replace(completion=done.completion + take(floor.move, _last(instance)))
    return done


def jobs_on_clock(instance: Instance) -> FinishedJob:
    """Returns the `[J]` jobs as objectives see them, with each release as a dummy completion."""
    jobs = jnp.arange(len(instance.release), dtype=jnp.uint32)
    release, due = floor_clock.release_and_due(instance, jobs)
    return FinishedJob(release, release, due, instance.weight)


def job_costs(objective: Objective, jobs: FinishedJob, completion: Array) -> Array:
    """Returns each job's cost `[J]`, for completions `[J]` on the clock."""
    return jax.vmap(objective.cost)(jobs._replace(completion=completion)).astype(float)


def moves_of(instance: Instance, anchor: Anchor, done: Decoded) -> tuple[Array, Array]:
    """Returns `stability.moves` for a decoded plan."""
    return stability.moves(anchor, done.machine, done.start, done.position, instance.machine_count)


def anneal(objective: Objective, chain: Chain, stage: Stage) -> Chain:
    """Advances a chain by `stage.steps` Metropolis steps at the stage's temperature."""
    instance, jobs, anchor = stage.instance, jobs_on_clock(stage.instance), stage.anchor

    def judged(plan: Plan) -> tuple[Array, Array, tuple[Array, ...]]:
        """Returns the plan's energy and cost, and what a move needs to know of it."""
        done = decode(instance, plan, anchor)
        costs = job_costs(objective, jobs, done.completion)
        cost = getattr(costs, objective.reduce)()
        matters = costs == cost if objective.reduce == "max" else costs > 0
        if anchor is not None:
            cost += stability.price_of(anchor, moves_of(instance, anchor, done))
        slope = WORK * done.work / instance.machine_count + FLOW * done.completion.mean()
        return cost + stage.slope * slope, cost, (done.position, done.blocker, matters)

    def step(_: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        (plan, best, least, seed), energy, known = carry
        seed, draws = _uniforms(seed, 8 if anchor is None else 9)
        trial = _moved(stage, plan, draws, *known)
        own, cost, found = judged(trial)
        is_taken = own < energy - stage.temperature * jnp.log(draws[7])
        plan, energy, known = _either(is_taken, (trial, own, found), (plan, energy, known))
        best, least = _either(cost < least, (trial, cost), (best, least))
        return Chain(plan, best, least, seed), energy, known

    energy, _, known = judged(chain.plan)
    return lax.fori_loop(index(0), stage.steps, step, (chain, energy, known))[0]


def _moved(
    stage: Stage, plan: Plan, draws: list[Array], position: Array, blocker: Array, matters: Array
) -> Plan:
    instance, count = stage.instance, len(plan.order)
    is_critical = draws[0] < CRITICAL
    operation = _draw_operation(instance, blocker, matters, draws[1], draws[2], is_critical)
    job, at = take(instance.job, operation), take(position, operation).astype(jnp.int32)
    columns, waited = take(instance.candidates, operation), take(blocker, operation)
    reroutes, whole = (draws[3] < REROUTE) & (columns > 1), draws[3] > 1 - WHOLE_JOB
    # Short and long shifts are equally likely on a scale of logarithms.
    reach = jnp.exp(draws[4] * np.log(count / 2 + 1)).astype(jnp.int32)
    shift = jnp.where(draws[5] < 0.5 + 0.2 * is_critical, -reach, reach)
    passes = (
        is_critical & ~reroutes & ~whole & (take(instance.job, waited) != job) & (draws[6] < 0.5)
    )
    shift = jnp.where(passes, take(position, waited).astype(jnp.int32) - at, shift)
    column = jnp.where(reroutes, index(draws[6] * (columns + 1)), take(plan.choice, operation))
    first = jnp.where(whole, take(instance.first_operation, job), operation)
    others = whole * take(instance.operations_after, first)
    place, low = jnp.arange(count, dtype=jnp.int32), stage.fixed.astype(jnp.int32)

    def move(k: Array, order: Array) -> Array:
        """Moves one entry. They go in an order in which none disturbs one that is yet to move."""
        source = take(position, first + jnp.where(shift < 0, k, others - k)).astype(jnp.int32)
        target = jnp.where(source < low, source, jnp.clip(source + shift, low, count - 1))
        later, earlier = jnp.append(order[1:], job), jnp.append(job, order[:-1])
        order = jnp.where(
            (source <= place) & (place < target),
            later,
            jnp.where((target < place) & (place <= source), earlier, order),
        )
        return jnp.where(place == target, job, order)

    order = lax.fori_loop(index(0), others + 1, move, plan.order)
    is_chosen = (place == operation.astype(jnp.int32)) & (at >= low)
    trial = Plan(order, jnp.where(is_chosen, column, plan.choice))
    if stage.anchor is None:
        return trial
    # An operation that is moved to gain time gains none while it or its successors wait.
    is_loose = (instance.job == job) & (place >= first) & (position >= stage.fixed)
    hurried, waits = plan.waits & ~is_loose, take(plan.waits, operation)
    toggled = jnp.where(waits, hurried, plan.waits | jnp.where(whole, is_loose, is_chosen))
    return _either(draws[8] < WAIT, plan._replace(waits=toggled), trial._replace(waits=hurried))


def _draw_operation(
    instance: Instance, blocker: Array, matters: Array, which: Array, where: Array, wanted: Array
) -> Array:
    """Draws an operation: if `wanted`, from the critical path of a random costly job."""
    skips = index(which * matters.sum(dtype=jnp.int32))

    def seek(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return carry[0] + 1, carry[1] + take(matters, carry[0])

    job = lax.while_loop(
        lambda c: wanted & (c[1] <= skips) & (c[0] < len(matters)), seek, (index(0), index(0))
    )[0]
    first = take(instance.first_operation, job - 1)
    last = first + take(instance.operations_after, first)

    def back(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return take(blocker, carry[0]), carry[1] + 1

    length = lax.while_loop(
        lambda c: wanted & (take(blocker, c[0]) != c[0]), back, (last, index(1))
    )[1]
    found = lax.fori_loop(index(0), index(where * length), lambda _, at: take(blocker, at), last)
    return jnp.where(wanted, found, index(where * len(blocker)))


def _paused(
    floor: Floor, machine: Array, number: Array, start: Array, time: Array
) -> tuple[Array, Array, Array]:
    """Returns the machine's next closure, and the start and end that its closures allow."""

    def edge(number: Array, side: int) -> Array:
        return take(floor.closures, machine, number, side)

    def wait(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return carry[0] + 1, jnp.maximum(carry[1], edge(carry[0], 1))

    def pause(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return carry[0] + 1, carry[1] + (edge(carry[0], 1) - edge(carry[0], 0))

    number, start = lax.while_loop(lambda c: edge(c[0], 0) <= c[1], wait, (number, start))
    number, end = lax.while_loop(lambda c: edge(c[0], 0) < c[1], pause, (number, start + time))
    return number, start, end


def _end_on_clock(instance: Instance, done: Decoded, operation: Array) -> Array:
    pauses = floor_clock.pauses_of(instance)
    start, end = take(done.start, operation), take(done.end, operation)
    return floor_clock.on_clock(pauses, end, end > start) if pauses else end


def _last(instance: Instance) -> Array:
    return instance.first_operation + take(instance.operations_after, instance.first_operation)


def _uniforms(seed: Array, count: int) -> tuple[Array, list[Array]]:
    """Draws uniforms in (0, 1) by Knuth's LCG: a step is too short to afford JAX's generator."""
    draws = []
    for _ in range(count):
        seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        draws.append(((seed >> np.uint64(33)).astype(jnp.int32) + 0.5) * 2.0**-31)
    return seed, draws


def _either(condition: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
