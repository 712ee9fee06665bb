"""Bloat control, after Luke and Panait (Evolutionary Computation 14(3), 2006).

"Size" is whichever measure of complexity the caller passes.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import concatenate, rows
from bertgp_jax.evolution.transforms import FitnessTransform, memoryless, ranks_by
from bertgp_jax.evolution.types import Breeder, Population, Proposal, SelectFn
from bertgp_jax.genomes.representation import MeasureFn
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


def tarpeian(measure: MeasureFn, chance: float) -> FitnessTransform:
    """With this chance, an individual above the mean size gets the worst fitness."""

    def reshape(key: Array, population: Population) -> Array:
        size = measure(population.genomes)
        hit = (size > size.mean()) & (jax.random.uniform(key, size.shape) < chance)
        return jnp.where(hit, jnp.inf, population.fitness)

    return memoryless(reshape)


def linear_parsimony(measure: MeasureFn, penalty: float) -> FitnessTransform:
    """The fitness plus `penalty` × the size."""
    return memoryless(lambda key, p: p.fitness + penalty * measure(p.genomes))


def lexicographic_parsimony(measure: MeasureFn, buckets: int) -> FitnessTransform:
    """Ranks by equal buckets of fitness, then by size. Equal fitnesses share a bucket."""

    def reshape(key: Array, population: Population) -> Array:
        fitness = population.fitness
        fitter = jnp.searchsorted(jnp.sort(fitness), fitness)
        bucket = (fitter * (buckets / len(fitness)) + 1e-4).astype(int)
        return ranks_by(jnp.isinf(fitness), bucket, measure(population.genomes), fitness)

    return memoryless(reshape)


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

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        children, inner, info = breeder.propose(key, state["inner"], population, round(ratio * n))
        room = concatenate(state["room"], children)
        waits = jnp.concatenate([state["waits"] * decay, measure(children)])
        order = jnp.argsort(waits, stable=True)
        stay = order[n : n + len(population.fitness)]
        state = {"room": rows(room, stay), "waits": waits[stay], "inner": inner}
        return rows(room, order[:n]), state, info

    return Breeder(init, propose)


def equalised(
    breeder: Breeder, measure: MeasureFn, bin_width: float, bins: int, oversample: int
) -> Breeder:
    """Operator equalisation towards a flat histogram of sizes.

    From a larger brood it takes each bin's first child, then each bin's second, and so on.
    Children beyond the last bin fill up, the smallest first, only if too few are left.
    """

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        children, state, info = breeder.propose(key, state, population, oversample * n)
        size = measure(children)
        number = jnp.maximum(jnp.ceil(size / bin_width) - 1, 0)
        turn = ranks_by(number) - jnp.searchsorted(jnp.sort(number), number)
        order = jnp.lexsort((turn, jnp.where(number < bins, 0, size)))
        return rows(children, order[:n]), state, info

    return Breeder(breeder.init, propose)


class _Control(SearchMethod):
    key, group, order = "size.control", "size", 40


class Tarpeian(_Control):
    name = "tarpeian"
    chance: float = setting(0.3, "that an individual above the mean size counts as the worst", 0, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.add(transforms=tarpeian(recipe.complexity, self.chance))


class LinearParsimony(_Control):
    name = "linear"
    penalty: float = setting(2.0, "added to the fitness for each unit of size", 0, 1e15)

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.add(transforms=linear_parsimony(recipe.complexity, self.penalty))


class LexicographicParsimony(_Control):
    name = "lexicographic"
    buckets: int = setting(10, "of fitness, within which the smaller wins", 1, 100_000)

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.add(transforms=lexicographic_parsimony(recipe.complexity, self.buckets))


class DoubleTournament(_Control):
    name, order = "double_tournament", 55  # around the selection of a Pareto search
    smaller_wins: float = setting(0.7, "the chance that the smaller of two winners breeds", 0, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        settings = recipe.complexity, self.smaller_wins
        return recipe.add(around_select=lambda select: double_tournament(select, *settings))


class WaitingRoom(_Control):
    name = "waiting_room"
    waiting_ratio: float = setting(1.1, "children bred for each one needed", 1, 100)
    decay: float = setting(0.7, "of a child's wait in each generation", 1e-3, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        settings = recipe.complexity, self.waiting_ratio, self.decay
        return recipe.add(around_breeder=lambda breeder: waiting_room(breeder, *settings))


class Equalisation(_Control):
    name = "equalisation"
    bin_width: float = setting(5.0, "in units of size", 1e-3, 1e6)
    bins: int = setting(8, "that are filled evenly", 1, 10_000)
    oversample: int = setting(2, "children bred for each one needed", 1, 100)

    def apply(self, recipe: Recipe) -> Recipe:
        settings = recipe.complexity, self.bin_width, self.bins, self.oversample
        brood = self.oversample * recipe.config.population_size
        recipe = recipe.add(genomes_held=("config.size.oversample × config.population_size", brood))
        return recipe.add(around_breeder=lambda breeder: equalised(breeder, *settings))


PLUGINS = _Control.__subclasses__()
