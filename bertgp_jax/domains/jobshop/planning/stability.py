"""Measures how far a plan is from the previous one, so that a search can put a price on it.

Axes: `N` operations.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take

SHIFT = 0.2
"""The share of a move's price that an operation pays for a start that has merely shifted."""


class Anchor(NamedTuple):
    """The previous plan as arrays, and the terms on which a search may leave it."""

    machine: Any  # [N]; the count of machines for an operation that has no place to keep
    start: Any  # [N] in working time
    is_tied: Any  # [N] whether it has a place to keep: it is neither new nor under way
    tolerance: Any  # starts that are closer count as equal
    price: Any  # of one move, in the objective's units
    most: Any  # how many operations may move


def earliest_start(anchor: Anchor, operation: Array, machine: Array, start: Array) -> Array:
    """Delays a start until the previous plan's, if the operation is still on its machine."""
    before = take(anchor.start, operation)
    is_early = (machine == take(anchor.machine, operation)) & (before > start + anchor.tolerance)
    return jnp.where(is_early, before, start)


def price_of(anchor: Anchor, counts: tuple[Array, Array]) -> Array:
    """Returns the price of the moves that `moves` counted, which is infinite for too many."""
    moved, reordered = counts
    return jnp.where(moved > anchor.most, jnp.inf, anchor.price * (reordered + SHIFT * moved))


def moves(
    anchor: Anchor, machine: Array, start: Array, position: Array, machine_count: int
) -> tuple[Array, Array]:
    """Counts the operations with another machine or start, and those with another machine or turn.

    An operation is out of turn if it follows one that it preceded on that machine. So when a shop
    runs late and every start shifts, keeping the machines' sequences is still worth something.

    Args:
        anchor: The previous plan.
        machine: `[N]` Each operation's machine.
        start: `[N]` Its start.
        position: `[N]` Its place in an order of all operations that agrees with each machine's.
        machine_count: The number of machines.
    """
    count = len(position)
    order = lax.fori_loop(
        index(0), index(count), lambda k, order: put(order, k, take(position, k)), position
    )

    def visit(k: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (latest, changes), operation = carry, take(order, k)
        own, before = take(machine, operation), take(anchor.start, operation)
        stays = own == take(anchor.machine, operation)
        is_changed = take(anchor.is_tied, operation) & (~stays | (before < take(latest, own)))
        return put(latest, jnp.where(stays, before, take(latest, own)), own), changes + is_changed

    first = jnp.full(machine_count, -jnp.inf), index(0)
    changes = lax.fori_loop(index(0), index(count), visit, first)[1]
    differs = (machine != anchor.machine) | (abs(start - anchor.start) > anchor.tolerance)
    return (anchor.is_tied & differs).sum(dtype=jnp.uint32), changes
