"""Niches of individuals that behave alike: clearing, and an archive of each one's smallest."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.evolution.judging import Judge, memoryless, places
from bertgp_jax.evolution.types import Genomes, Population, SelectFn
from bertgp_jax.trees.complexity import MeasureFn

DescribeFn = Callable[[Genomes], Array]


def niche_winners(phenotypes: Array, fitness: Array, radius: float, capacity: int) -> Array:
    """`[P]` Whether fewer than `capacity` fitter winners lie within `radius` of an individual."""

    def consider(winners: Array, i: Array) -> tuple[Array, None]:
        near = ((phenotypes - phenotypes[i]) ** 2).sum(axis=1) <= radius**2
        return winners.at[i].set((near & winners).sum() < capacity), None

    order = jnp.argsort(fitness, stable=True)
    return lax.scan(consider, jnp.zeros(len(fitness), bool), order)[0]


def cleared(describe: DescribeFn, radius: float, capacity: int) -> Judge:
    """Those that win no place in their niche come after all that do."""

    def merit(key: Array, population: Population) -> Array:
        fitness = population.fitness
        winners = niche_winners(describe(population.genomes), fitness, radius, capacity)
        return places(jnp.isinf(fitness), ~winners, fitness)

    return memoryless(merit)


def archive_of(population: Population, describe: DescribeFn, measure: MeasureFn) -> Population:
    """The population as niching GP's archive sees it (Wang, Mei, Zhang and Yao, 2021).

    A niche is the individuals of one phenotype. Its smallest has the fitness of its fittest, and
    the others have +inf.
    """
    phenotypes, fitness = describe(population.genomes), population.fitness
    by_size = places(jnp.isinf(fitness), measure(population.genomes), fitness)

    def standing(i: Array) -> Array:
        mates = (phenotypes == phenotypes[i]).all(axis=1)
        smallest = ~(mates & (by_size < by_size[i])).any()
        return jnp.where(mates & smallest, fitness, jnp.inf).min()

    merit = lax.map(standing, jnp.arange(len(fitness)), batch_size=64)
    return population._replace(objectives=merit[:, None])


def two_sources(select: SelectFn, archive: Population, tournament_size: int) -> SelectFn:
    """Half of the parents come from `select`, and half from tournaments among the archive."""

    def mixed(key: Array, population: Population, n: int) -> Array:
        select_key, rival_key, coin_key = jax.random.split(key, 3)
        order, count = jnp.argsort(archive.fitness), jnp.isfinite(archive.fitness).sum()
        winners = jax.random.randint(rival_key, (n, tournament_size), 0, count).min(axis=1)
        coin = jax.random.bernoulli(coin_key, 0.5, (n,))
        return jnp.where(coin, order[winners], select(select_key, population, n))

    return mixed
