"""Choosing parents and elites."""

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Population, SelectFn


def tournament(size: int) -> SelectFn:
    """Picks the best of `size` rivals, drawn uniformly with replacement."""

    def select(key: Array, population: Population, n: int) -> Array:
        rivals = jax.random.randint(key, (n, size), 0, len(population.fitness))
        return rivals[jnp.arange(n), population.fitness[rivals].argmin(axis=1)]

    return select


def best(population: Population, n: int) -> Array:
    """The indices of the `n` fittest; among equals, the earlier first."""
    return jnp.argsort(population.fitness, stable=True)[:n]


def fittest(key: Array, population: Population, n: int) -> Array:
    """`best` as a selection function."""
    return best(population, n)


def among_best(select: SelectFn, count: int) -> SelectFn:
    """Lets `select` see only the `count` fittest."""

    def narrowed(key: Array, population: Population, n: int) -> Array:
        chosen = best(population, count)
        return chosen[select(key, rows(population, chosen), n)]

    return narrowed


def on(ranked: Population, select: SelectFn) -> SelectFn:
    """Lets `select` choose from `ranked`, the same individuals with another fitness."""
    return lambda key, population, n: select(key, ranked, n)
