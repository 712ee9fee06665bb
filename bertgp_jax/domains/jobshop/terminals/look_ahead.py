"""The field's look-ahead terminals, for a flexible shop. Evolution uses them only if asked to.

The next operation has not been routed yet, so each takes the most favourable of its candidates.
"""

from collections.abc import Callable, Mapping

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.terminals.basic import COUNT, TIME, Terminal


def waits(c: Candidates) -> Array:
    """`[M]` The time until each machine is free."""
    return jnp.maximum(c.busy_until - c.now, 0)


def least_of_next(c: Candidates, value: Callable[[Array, Array], Array]) -> Array:
    """The least `value(machines, times)` over the next operation's machines; 0 after the last."""
    shop, following = c.instance, c.operation + 1
    values = value(take(shop.machines, following), take(shop.times, following))
    listed = jnp.arange(values.shape[-1]) < take(shop.candidates, following)[..., None]
    least = jnp.where(listed, values, jnp.inf).min(axis=-1)
    return jnp.where(c.of_operation(shop.operations_after) > 0, least, 0)


def least_at_next(values: Callable[[Candidates], Array]) -> Callable[[Candidates], Array]:
    """Makes a terminal: the least of the `[M]` `values` among the next operation's machines."""
    return lambda c: least_of_next(c, lambda machines, _: take(values(c), machines))


def work_so_far(c: Candidates) -> tuple[Array, Array]:
    """The job's median times, summed up to and with this operation, and over all of them."""
    shop = c.instance
    whole = take(shop.work_remaining, c.of_job(shop.first_operation))
    continues = c.of_operation(shop.operations_after) > 0
    return whole - jnp.where(continues, take(shop.work_remaining, c.operation + 1), 0), whole


def _flow_due(c: Candidates) -> Array:
    return c.of_job(c.instance.release) + work_so_far(c)[0] - c.now


_NEVER_NEGATIVE = ("0+", "0+")
LOOK_AHEAD: Mapping[str, Terminal] = {
    terminal.name: terminal
    for terminal in (
        Terminal(
            "WINQ",
            least_at_next(lambda c: c.queue_work),
            "the least work in a queue that the next operation can join",
            TIME,
            _NEVER_NEGATIVE,
        ),
        Terminal(
            "NINQ",
            least_at_next(lambda c: c.queue_length),
            "the fewest operations in such a queue",
            COUNT,
            _NEVER_NEGATIVE,
        ),
        Terminal(
            "NWT",
            least_at_next(waits),
            "the wait until a machine of the next operation ends what it runs",
            TIME,
            _NEVER_NEGATIVE,
        ),
        Terminal("rDD", lambda c: c.of_job(c.instance.due) - c.now, "time to the due date", TIME),
        Terminal(
            "rFDD", _flow_due, "time until this operation would end had the job never waited", TIME
        ),
    )
}
