"""The terminals that see the other jobs; see docs/foresight.md. Evolution uses them if asked to.

They read the jobs that are in the shop, and never one that is still to be released.
"""

import dataclasses
from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend import lanes
from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.floor_terminals import FLOOR
from bertgp_jax.domains.jobshop.instance import Instance, LeastTimes
from bertgp_jax.domains.jobshop.look_ahead import least_at_next
from bertgp_jax.domains.jobshop.terminals import TIME, Terminal, never_negative


def with_least_times(instance: Instance) -> Instance:
    """With the tables that these terminals read. An instance has none until it needs them."""
    if instance.least is not None:
        return instance
    column = jnp.arange(instance.times.shape[1])
    times = jnp.where(column < instance.candidates[:, None], instance.times, jnp.inf)
    rank, continues = lanes.ranks(times), instance.operations_after > 0
    least, second = (jnp.where(rank == k, instance.times, 0).sum(axis=1) for k in (0, 1))
    fastest = jnp.where(rank == 0, instance.machines, 0).sum(axis=1, dtype=jnp.uint32)
    loss = jnp.where(instance.candidates > 1, second - least, least)

    def of_next(values: Array) -> Array:
        return jnp.where(continues, jnp.roll(values, -1), 0)

    def add(after: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        total = step[0] + jnp.where(step[1], after, 0)
        return total, total

    moves = instance.floor.move if instance.floor and instance.floor.move.size else 0
    _, later = lax.scan(add, jnp.zeros(()), (of_next(least) + moves, continues), reverse=True)
    deadline = take(instance.due, instance.job) - later
    tables = LeastTimes(least, later, deadline, of_next(fastest), of_next(loss))
    return dataclasses.replace(instance, least=tables)


def _least(c: Candidates) -> LeastTimes:
    tables = with_least_times(c.instance).least
    assert tables is not None
    return tables


def _waits(c: Candidates) -> Array:
    """`[M]` Until each machine is free."""
    return jnp.maximum(c.busy_until - c.now, 0)


def _backlogs(c: Candidates) -> Array:
    return _waits(c) + c.queue_work


def _occupies(c: Candidates) -> Array:
    return c.time + FLOOR["SET"].value(c) if c.instance.floor else c.time


def _slack_here(c: Candidates) -> Array:
    wait = c.of_machine(_waits(c))
    wait = jnp.maximum(wait, FLOOR["TRT"].value(c)) if c.instance.floor else wait
    return c.of_operation(_least(c).deadline) - c.now - wait - _occupies(c)


def _harm(c: Candidates, weighted: bool = False) -> Array:
    def to(other: Candidates) -> Array:
        late = jnp.maximum(_occupies(c) - jnp.maximum(_slack_here(other), 0), 0)
        return late * other.of_job(c.instance.weight) if weighted else late

    return c.over_queue("sum", to, lambda other: other.operation != c.operation)


def _on_their_way(c: Candidates) -> tuple[Array, Array]:
    """`[M]` For each running operation, what its successor loses without this machine; its end."""
    assert c.running is not None and c.ends is not None
    least = _least(c)
    losses = jnp.where(c.ends < jnp.inf, take(least.next_loss, c.running), 0)
    is_bound_here = take(least.next_machine, c.running) == c.machine[..., None]
    return jnp.where(is_bound_here, losses, 0), c.ends


def _excess(c: Candidates) -> Array:
    return c.time - c.of_operation(_least(c).own)


def _is_ahead(other: Candidates, c: Candidates) -> Array:
    """Whether another is at least as urgent."""
    theirs, own = (x.of_operation(_least(c).deadline) + _excess(x) for x in (other, c))
    return theirs <= own


def _work_ahead(c: Candidates) -> Array:
    def counts(other: Candidates) -> Array:
        return (other.operation != c.operation) & _is_ahead(other, c)

    return c.over_queue("sum", lambda other: other.time, counts)


def _push(c: Candidates) -> Array:
    own, ahead = _occupies(c), _work_ahead(c)

    def late(other: Candidates) -> Array:
        return jnp.clip(ahead + own - _slack_here(other), 0, own)

    return c.over_queue("sum", late, lambda other: ~_is_ahead(other, c))


def _next_delay(c: Candidates) -> Array:
    shop, following = c.instance, c.operation + 1
    machines, times = take(shop.machines, following), take(shop.times, following)
    listed = jnp.arange(machines.shape[-1]) < take(shop.candidates, following)[..., None]
    ends = c.of_machine(_waits(c)) + _occupies(c)
    delays = jnp.maximum(take(_backlogs(c), machines) - ends[..., None], 0) + times
    least = jnp.where(listed, delays, jnp.inf).min(axis=-1) - take(_least(c).own, following)
    return jnp.where(c.of_operation(shop.operations_after) > 0, least, 0)


def _held_up(c: Candidates) -> Array:
    """`[M]` How long it would keep each running operation's successor from this machine."""
    ends = c.now + c.of_machine(_waits(c)) + _occupies(c)
    losses, arrivals = _on_their_way(c)
    return jnp.minimum(losses, jnp.maximum(ends[..., None] - arrivals, 0))


def _incoming_harm(c: Candidates) -> Array:
    assert c.running is not None and c.ends is not None
    spare = jnp.maximum(take(_least(c).deadline, c.running) - c.ends, 0)
    return jnp.maximum(_held_up(c) - spare, 0).sum(axis=-1)


EXTENDED: Mapping[str, Terminal] = {
    terminal.name: terminal
    for terminal in (
        never_negative(
            "LRW",
            lambda c: c.of_operation(_least(c).later),
            "the job's later work, on its quickest machines",
            TIME,
        ),
        Terminal("MSL", _slack_here, "the job's time to spare if it ran next here", TIME),
        never_negative(
            "HARM", _harm, "the lateness that going first adds to the rest of this queue", TIME
        ),
        never_negative(
            "INC",
            lambda c: _on_their_way(c)[0].sum(axis=-1),
            "the time that jobs on their way lose without this machine",
            TIME,
        ),
        never_negative(
            "WAH", _work_ahead, "the work in this queue that is as urgent or more", TIME
        ),
        never_negative(
            "EA",
            lambda c: c.of_machine(_backlogs(c)),
            "the time until this machine has done all that it has",
            TIME,
        ),
        never_negative(
            "NEA",
            least_at_next(_backlogs),
            "the time until a machine of the next operation has done all that it has",
            TIME,
        ),
        never_negative(
            "LOAD", lambda c: _backlogs(c).mean(), "the work ahead of an average machine", TIME
        ),
        never_negative(
            "EXC", _excess, "how much longer it takes here than on its quickest machine", TIME
        ),
        never_negative(
            "NDL", _next_delay, "the delay that the job's next operation would meet", TIME
        ),
        never_negative(
            "BLK",
            lambda c: _held_up(c).sum(axis=-1),
            "how long it would hold up the jobs on their way here",
            TIME,
        ),
        never_negative(
            "LATE",
            lambda c: jnp.maximum(_work_ahead(c) - _slack_here(c), 0),
            "how late the job would be if it waited its turn here",
            TIME,
        ),
        never_negative(
            "PUSH", _push, "the lateness that its turn here adds to the less urgent work", TIME
        ),
        never_negative(
            "IHARM", _incoming_harm, "the lateness that it adds to the jobs on their way here", TIME
        ),
        never_negative(
            "WHARM",
            lambda c: _harm(c, weighted=True),
            "the lateness that going first adds to this queue, times those jobs' weights",
            (1.0, 0.0, 1.0),
        ),
    )
}
IDLE = ("LRW", "NEA", "LOAD")
"""They added nothing in the ablation, so evolution has only those that `trees.terminals` lists."""
