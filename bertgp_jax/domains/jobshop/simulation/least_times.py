"""The tables that the extended terminals read. An instance has none until it needs them."""

import dataclasses

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend import lanes
from bertgp_jax.backend.indexing import take
from bertgp_jax.domains.jobshop.instance import Instance, LeastTimes

RESERVE = 0.5
"""The share of its later work that a job is expected to spend waiting, on top of that work."""


def with_least_times(instance: Instance) -> Instance:
    """Adds the `LeastTimes` tables to an instance that lacks them."""
    if instance.least is not None:
        return instance
    column = jnp.arange(instance.times.shape[1])
    times = jnp.where(column < instance.candidates[:, None], instance.times, jnp.inf)
    rank, continues = lanes.ranks(times), instance.operations_after > 0
    has_choice = instance.candidates > 1

    def ranked(table: Array, k: int) -> Array:
        return jnp.where(rank == k, table, 0).sum(axis=1, dtype=table.dtype)

    def of_next(values: Array, after_last: int = 0) -> Array:
        return jnp.where(continues, jnp.roll(values, -1), after_last)

    def add(after: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        total = step[0] + jnp.where(step[1], after, 0)
        return total, total

    least, machines = ranked(instance.times, 0), instance.machines.astype(jnp.uint32)
    moves = instance.floor.move if instance.floor and instance.floor.move.size else 0
    _, later = lax.scan(add, jnp.zeros(()), (of_next(least) + moves, continues), reverse=True)
    deadline, none = take(instance.due, instance.job) - later, instance.machine_count
    tables = LeastTimes(
        own=least,
        later=later,
        deadline=deadline,
        target=deadline - RESERVE * later,
        next_machine=of_next(ranked(machines, 0), none),
        next_second=of_next(jnp.where(has_choice, ranked(machines, 1), none), none),
        next_loss=of_next(jnp.where(has_choice, ranked(instance.times, 1) - least, least)),
        next_target=deadline - RESERVE * of_next(later),
    )
    return dataclasses.replace(instance, least=tables)
