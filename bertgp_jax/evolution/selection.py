"""Choosing parents and elites."""

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Population, SelectFn


def tournament(size: int) -> SelectFn:
    """Tournament selection: each parent is the fittest of a few rivals.

    Args:
        size: The number of rivals, which are drawn uniformly and with replacement.

    Returns:
        `select(key, population, n)`, which gives the `[n]` indices of the parents.

    >>> population = Population(jnp.zeros(3), jnp.array([[3.0], [1.0], [2.0]]))
    >>> tournament(50)(jax.random.key(0), population, 4).tolist()
    [1, 1, 1, 1]
    """

    def select(key: Array, population: Population, n: int) -> Array:
        rivals = jax.random.randint(key, (n, size), 0, len(population.fitness))
        return rivals[jnp.arange(n), population.fitness[rivals].argmin(axis=1)]

    return select


def best(population: Population, n: int) -> Array:
    """Gives the indices of the `n` fittest individuals; among equals, the earlier first."""
    return jnp.argsort(population.fitness, stable=True)[:n]


def among_best(select: SelectFn, count: int) -> SelectFn:
    """A selection in which `select` sees only the `count` fittest individuals."""

    def narrowed(key: Array, population: Population, n: int) -> Array:
        chosen = best(population, count)
        return chosen[select(key, rows(population, chosen), n)]

    return narrowed
