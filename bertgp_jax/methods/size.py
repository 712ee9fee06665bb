"""Bloat control, after Luke and Panait (Evolutionary Computation 14(3), 2006).

"Size" is whichever measure of complexity the caller passes.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import concatenate, rows
from bertgp_jax.evolution.judging import Judge, memoryless, places
from bertgp_jax.evolution.types import Breeder, Genomes, Info, Population, SelectFn
from bertgp_jax.trees.complexity import MeasureFn


def tarpeian(measure: MeasureFn, chance: float) -> Judge:
    """With this chance, an individual above the mean size gets the worst fitness."""

    def merit(key: Array, population: Population) -> Array:
        size = measure(population.genomes)
        hit = (size > size.mean()) & (jax.random.uniform(key, size.shape) < chance)
        return jnp.where(hit, jnp.inf, population.fitness)

    return memoryless(merit)


def linear_parsimony(measure: MeasureFn, penalty: float) -> Judge:
    """The fitness plus `penalty` × the size."""
    return memoryless(lambda key, p: p.fitness + penalty * measure(p.genomes))


def lexicographic_parsimony(measure: MeasureFn, buckets: int) -> Judge:
    """Ranks by equal buckets of fitness, then by size. Equal fitnesses share a bucket."""

    def merit(key: Array, population: Population) -> Array:
        fitness = population.fitness
        fitter = jnp.searchsorted(jnp.sort(fitness), fitness)
        bucket = (fitter * (buckets / len(fitness)) + 1e-4).astype(int)
        return places(jnp.isinf(fitness), bucket, measure(population.genomes), fitness)

    return memoryless(merit)


def double_tournament(select: SelectFn, measure: MeasureFn, smaller_wins: float) -> SelectFn:
    """Of two winners of `select`, takes the smaller with this chance."""

    def twice(key: Array, population: Population, n: int) -> Array:
        select_key, coin_key = jax.random.split(key)
        first, second = select(select_key, population, 2 * n).reshape(2, n)
        size, coin = measure(population.genomes), jax.random.uniform(coin_key, (n,))
        return jnp.where((size[first] <= size[second]) == (coin < smaller_wins), first, second)

    return twice


def waiting_room(breeder: Breeder, measure: MeasureFn, ratio: float, decay: float) -> Breeder:
    """Breeds `ratio` times the children needed, and admits those with the shortest wait.

    A wait starts at the child's size, and is multiplied by `decay` in each generation. The room
    has as many seats as the population; when it is full, the longest waits leave for good.
    """

    def init(key: Array, population: Population) -> dict[str, Any]:
        nobody = jnp.full(len(population.fitness), jnp.inf, float)
        return {"room": population.genomes, "waits": nobody, "inner": breeder.init(key, population)}

    def propose(
        key: Array, state: Any, population: Population, n: int
    ) -> tuple[Genomes, Any, Info]:
        children, inner, info = breeder.propose(key, state["inner"], population, round(ratio * n))
        room = concatenate(state["room"], children)
        waits = jnp.concatenate([state["waits"] * decay, measure(children)])
        order = jnp.argsort(waits, stable=True)
        stay = order[n : n + len(population.fitness)]
        return (
            rows(room, order[:n]),
            {"room": rows(room, stay), "waits": waits[stay], "inner": inner},
            info,
        )

    return Breeder(init, propose)


def equalised(
    breeder: Breeder, measure: MeasureFn, bin_width: float, bins: int, oversample: int
) -> Breeder:
    """Operator equalisation towards a flat histogram of sizes.

    From a larger brood it takes each bin's first child, then each bin's second, and so on.
    Children beyond the last bin fill up, the smallest first, only if too few are left.
    """

    def propose(
        key: Array, state: Any, population: Population, n: int
    ) -> tuple[Genomes, Any, Info]:
        children, state, info = breeder.propose(key, state, population, oversample * n)
        size = measure(children)
        number = jnp.maximum(jnp.ceil(size / bin_width) - 1, 0)
        turn = places(number) - jnp.searchsorted(jnp.sort(number), number)
        order = jnp.lexsort((turn, jnp.where(number < bins, 0, size)))
        return rows(children, order[:n]), state, info

    return Breeder(breeder.init, propose)
