"""An archive of the last few generations, for models that learn from more than one."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import pick


class Archive(NamedTuple):
    """The last `G` generations of `P` individuals, newest first.

    Each generation met its own instances, so fitnesses compare only within a generation.
    """

    records: Any  # [G, P, ...] whatever describes an individual
    fitness: Array  # [G, P]
    filled: Array  # how many generations it holds so far

    def added(self, records: Any, fitness: Array) -> "Archive":
        """Returns the archive with a new generation in front, and without its oldest."""

        def push(old: Array, new: Array) -> Array:
            return jnp.concatenate([new[None], old[:-1]])

        pushed = jax.tree.map(push, (self.records, self.fitness), (records, fitness))
        return Archive(pushed[0], pushed[1], jnp.minimum(self.filled + 1, len(self.fitness)))

    def minibatches(self, key: Array, steps: int, size: int) -> Array:
        """Draws `[steps, size]` indices into `flat()`, each minibatch from one generation."""
        count = self.fitness.shape[1]
        draws = jax.random.uniform(key, (steps, 1 + count))
        return count * pick(draws[:, :1], self.filled) + draws[:, 1:].argsort(axis=1)[:, :size]

    def flat(self) -> tuple[Any, Array]:
        """Returns the records and the fitnesses of all generations, `[G × P, ...]`."""
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), (self.records, self.fitness))


def empty_archive(generations: int, records: Any, fitness: Array) -> Archive:
    """Makes an archive with room for generations shaped like `records` and `fitness`."""

    def room(leaf: Array) -> Array:
        return jnp.zeros((generations, *leaf.shape), leaf.dtype)

    return Archive(jax.tree.map(room, records), room(fitness), jnp.zeros((), int))
