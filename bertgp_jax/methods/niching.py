"""Niches of individuals that behave alike: clearing, and an archive of each one's smallest."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.evolution.transforms import FitnessTransform, memoryless, ranks_by
from bertgp_jax.evolution.types import Genomes, Population, SelectFn
from bertgp_jax.genomes.representation import MeasureFn
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting

DescribeFn = Callable[[Genomes], Array]


def niche_winners(phenotypes: Array, fitness: Array, radius: float, capacity: int) -> Array:
    """Marks the individuals that have fewer than `capacity` fitter winners within `radius`.

    Args:
        phenotypes: `[P, F]` The vectors by which individuals are alike.
        fitness: `[P]` Lower is better.
        radius: The Euclidean distance within which individuals share a niche.
        capacity: The number of winners in a niche.

    Returns:
        `[P]` Whether each individual is a winner.
    """

    def consider(winners: Array, i: Array) -> tuple[Array, None]:
        near = ((phenotypes - phenotypes[i]) ** 2).sum(axis=1) <= radius**2
        return winners.at[i].set((near & winners).sum() < capacity), None

    order = jnp.argsort(fitness, stable=True)
    return lax.scan(consider, jnp.zeros(len(fitness), bool), order)[0]


def cleared(describe: DescribeFn, radius: float, capacity: int) -> FitnessTransform:
    """Makes the fitness transform that ranks all `niche_winners` before the other individuals."""

    def reshape(key: Array, population: Population, context: Context | None = None) -> Array:
        fitness, behaviour = population.fitness, bound(describe, context)(population.genomes)
        winners = niche_winners(behaviour, fitness, radius, capacity)
        return ranks_by(jnp.isinf(fitness), ~winners, fitness)

    return memoryless(reshape)


def archive_of(population: Population, describe: DescribeFn, measure: MeasureFn) -> Population:
    """Gives the population the fitness of niching GP's archive (Wang, Mei, Zhang and Yao, 2021).

    A niche is the individuals of one phenotype. The smallest of them gets the fitness of the
    fittest, and the others get +inf.

    Args:
        population: The evaluated individuals.
        describe: `describe(genomes)` gives their `[P, F]` phenotypes.
        measure: `measure(genomes)` gives their `[P]` sizes.
    """
    phenotypes, fitness = describe(population.genomes), population.fitness
    by_size = ranks_by(jnp.isinf(fitness), measure(population.genomes), fitness)

    def niche_fitness(i: Array) -> Array:
        mates = (phenotypes == phenotypes[i]).all(axis=1)
        smallest = ~(mates & (by_size < by_size[i])).any()
        return jnp.where(mates & smallest, fitness, jnp.inf).min()

    values = lax.map(niche_fitness, jnp.arange(len(fitness)), batch_size=64)
    return population._replace(objectives=values[:, None])


def two_sources(select: SelectFn, archive: Population, tournament_size: int) -> SelectFn:
    """Makes a selection that takes half its parents by `select`, and half from the archive."""

    def mixed(key: Array, population: Population, n: int) -> Array:
        select_key, rival_key, coin_key = jax.random.split(key, 3)
        order, count = jnp.argsort(archive.fitness), jnp.isfinite(archive.fitness).sum()
        winners = jax.random.randint(rival_key, (n, tournament_size), 0, count).min(axis=1)
        coin = jax.random.bernoulli(coin_key, 0.5, (n,))
        return jnp.where(coin, order[winners], select(select_key, population, n))

    return mixed


class Clearing(SearchMethod):
    """Keeps the population diverse: only the fittest few of each niche keep their rank."""

    name, key, group, order = "clearing", "niching.method", "niching", Order.NICHING
    needs = ("behaviour",)
    radius: float = setting(0.0, "the distance between phenotypes within a niche", 0, 1e6)
    capacity: int = setting(1, "the number of winners in a niche", 1, 100_000)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the fitness transform."""
        return recipe.add(transforms=cleared(recipe.behaviour, self.radius, self.capacity))


class Archive(SearchMethod):
    """Niching GP: the smallest rule of each niche supplies the elites and half of the parents."""

    name, key, order = "archive", "niching.method", Order.NICHING
    needs = ("behaviour",)

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `archive`, and wraps the selection."""
        describe, measure, size = recipe.behaviour, recipe.complexity, recipe.config.tournament_size
        return recipe.replace(
            archive=lambda ranked, context: archive_of(ranked, bound(describe, context), measure)
        ).add(around_select=lambda select, context: two_sources(select, context.archive, size))


PLUGINS = (Clearing, Archive)
