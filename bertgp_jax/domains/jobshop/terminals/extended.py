"""The terminals that see the other jobs; see docs/foresight.md. Evolution uses them if asked to.

They read the jobs that are in the shop, and never one that is still to be released.
"""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.instance import LeastTimes
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.terminals.basic import TIME, Terminal, never_negative
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR
from bertgp_jax.domains.jobshop.terminals.look_ahead import least_at_next, least_of_next, waits


def _least(c: Candidates) -> LeastTimes:
    tables = with_least_times(c.instance).least
    assert tables is not None
    return tables


def _backlogs(c: Candidates) -> Array:
    return waits(c) + c.queue_work


def _occupies(c: Candidates) -> Array:
    return c.time + FLOOR["SET"].value(c) if c.instance.floor else c.time


def _excess(c: Candidates) -> Array:
    return c.time - c.of_operation(_least(c).own)


def _drag(c: Candidates) -> Array:
    shop, crowds = c.instance, c.queue_length + (c.busy_until > c.now)
    machines = c.of_operation(shop.machines)
    listed = jnp.arange(machines.shape[-1]) < c.of_operation(shop.candidates)[..., None]
    return _excess(c) * jnp.where(listed, take(crowds, machines), 0).sum(axis=-1)


def _slack(c: Candidates, reserve: bool = True) -> Array:
    """The job's slack if the operation ran next here, less any `reserve` for waiting later."""
    wait, least = c.of_machine(waits(c)), _least(c)
    wait = jnp.maximum(wait, FLOOR["TRT"].value(c)) if c.instance.floor else wait
    return c.of_operation(least.target if reserve else least.deadline) - c.now - wait - _occupies(c)


def _harm(c: Candidates, reserve: bool, weighted: bool = False) -> Array:
    def to(other: Candidates) -> Array:
        late = jnp.maximum(_occupies(c) - jnp.maximum(_slack(other, reserve), 0), 0)
        return late * other.of_job(c.instance.weight) if weighted else late

    return c.over_queue("sum", to, lambda other: other.operation != c.operation)


def _is_ahead(other: Candidates, c: Candidates) -> Array:
    """Whether the other operation is at least as urgent as the candidate."""
    theirs, own = (x.of_operation(_least(c).deadline) + _excess(x) for x in (other, c))
    return theirs <= own


def _work_ahead(c: Candidates) -> Array:
    def counts(other: Candidates) -> Array:
        return (other.operation != c.operation) & _is_ahead(other, c)

    return c.over_queue("sum", lambda other: other.time, counts)


def _push(c: Candidates) -> Array:
    own, ahead = _occupies(c), _work_ahead(c)

    def late(other: Candidates) -> Array:
        return jnp.clip(ahead + own - _slack(other), 0, own)

    return c.over_queue("sum", late, lambda other: ~_is_ahead(other, c))


def _on_their_way(c: Candidates) -> tuple[Array, LeastTimes]:
    """`[M]` How soon each running operation ends, and its tables; no next machine if none runs."""
    assert c.running is not None and c.ends is not None
    least = LeastTimes(*(take(table, c.running) for table in _least(c)))
    runs, none = c.ends < jnp.inf, c.instance.machine_count
    first, second = (jnp.where(runs, x, none) for x in (least.next_machine, least.next_second))
    arrivals = jnp.where(runs, c.ends - c.now, 0)
    return arrivals, least._replace(next_machine=first, next_second=second)


def _losses(c: Candidates) -> Array:
    """`[M]` What each running operation's successor loses without this machine."""
    _, least = _on_their_way(c)
    return jnp.where(least.next_machine == c.machine[..., None], least.next_loss, 0)


def _held_up(c: Candidates) -> Array:
    starts = c.of_machine(_backlogs(c) if c.is_routing else waits(c))
    ends, (arrivals, _) = starts + _occupies(c), _on_their_way(c)
    return jnp.clip(ends[..., None] - arrivals, 0, _losses(c)).sum(axis=-1)


def _incoming_harm(c: Candidates) -> Array:
    """The lateness that the candidate adds to the successors of the running operations.

    Each successor takes the better of its two quickest machines, with or without this work.
    """
    arrivals, least = _on_their_way(c)
    quickest = least.next_machine, least.next_second
    first, second = (machine == c.machine[..., None] for machine in quickest)
    # Delays, beyond the successor's arrival and its least time.
    at_first, at_second = (jnp.maximum(take(_backlogs(c), x) - arrivals, 0) for x in quickest)
    has_choice = least.next_second < c.instance.machine_count
    at_second = jnp.where(has_choice, at_second + least.next_loss, jnp.inf)
    elsewhere = jnp.where(second, at_first, at_second)
    spare = least.next_target - c.now - arrivals

    def late(free: Array) -> Array:
        here = jnp.maximum(free[..., None] - arrivals, 0) + jnp.where(second, least.next_loss, 0)
        return jnp.maximum(jnp.minimum(here, elsewhere), spare)

    wait = c.of_machine(waits(c))
    return jnp.where(first | second, late(wait + _occupies(c)) - late(wait), 0).sum(axis=-1)


def _next_delay(c: Candidates) -> Array:
    ends = (c.of_machine(waits(c)) + _occupies(c))[..., None]
    least = take(_least(c).own, c.operation + 1)[..., None]

    def delays(machines: Array, times: Array) -> Array:
        return jnp.maximum(take(_backlogs(c), machines) - ends, 0) + (times - least)

    return least_of_next(c, delays)


EXTENDED: Mapping[str, Terminal] = {
    terminal.name: terminal
    for terminal in (
        never_negative(
            "LRW",
            lambda c: c.of_operation(_least(c).later),
            "the job's later work, on its quickest machines",
            TIME,
        ),
        Terminal(
            "MSL",
            lambda c: _slack(c, reserve=False),
            "the job's time to spare if it ran next here",
            TIME,
        ),
        never_negative(
            "HARM",
            lambda c: _harm(c, reserve=False),
            "the lateness that going first adds to the rest of this queue",
            TIME,
        ),
        never_negative(
            "INC",
            lambda c: _losses(c).sum(axis=-1),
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
            "DRAG", _drag, "its extra time here, once for each operation at its machines", TIME
        ),
        never_negative(
            "SPARE",
            lambda c: jnp.maximum(_slack(c), 0),
            "the time that the job can spare, beyond a reserve for waiting later",
            TIME,
        ),
        never_negative(
            "RISK",
            lambda c: _harm(c, reserve=True),
            "the lateness that going first risks in the rest of this queue",
            TIME,
        ),
        never_negative(
            "NDL", _next_delay, "the delay that the job's next operation would meet", TIME
        ),
        never_negative(
            "BLK",
            _held_up,
            "how long it would hold up the jobs on their way here",
            TIME,
        ),
        never_negative(
            "LATE",
            lambda c: jnp.maximum(_work_ahead(c) - _slack(c), 0),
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
            "WRISK",
            lambda c: _harm(c, reserve=True, weighted=True),
            "the lateness that going first risks in this queue, times those jobs' weights",
            (1.0, 0.0, 1.0),
        ),
    )
}
IDLE = ("LRW", "HARM", "WAH", "NEA", "SPARE", "NDL")
"""Extended terminals of no measured gain. Evolved rules have them only if they are listed."""
