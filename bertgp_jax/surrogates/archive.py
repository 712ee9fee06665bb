"""The last few generations, newest first. Fitnesses compare only within a generation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import pick


class Archive(NamedTuple):
    records: Any  # [G, P, ...] whatever describes an individual
    fitness: Array  # [G, P]
    filled: Array  # how many generations it holds so far

    def added(self, records: Any, fitness: Array) -> "Archive":
        def push(old: Array, new: Array) -> Array:
            return jnp.concatenate([new[None], old[:-1]])

        pushed = jax.tree.map(push, (self.records, self.fitness), (records, fitness))
        return Archive(pushed[0], pushed[1], jnp.minimum(self.filled + 1, len(self.fitness)))

    def minibatches(self, key: Array, steps: int, size: int) -> Array:
        """`[steps, size]` Indices into `flat()`. Those of a minibatch met the same instances."""
        count = self.fitness.shape[1]
        draws = jax.random.uniform(key, (steps, 1 + count))
        return count * pick(draws[:, :1], self.filled) + draws[:, 1:].argsort(axis=1)[:, :size]

    def flat(self) -> tuple[Any, Array]:
        """The records and the fitnesses, `[G × P, ...]`."""
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), (self.records, self.fitness))


def empty_archive(generations: int, records: Any, fitness: Array) -> Archive:
    """With room for generations like this one."""

    def room(leaf: Array) -> Array:
        return jnp.zeros((generations, *leaf.shape), leaf.dtype)

    return Archive(jax.tree.map(room, records), room(fitness), jnp.zeros((), int))
