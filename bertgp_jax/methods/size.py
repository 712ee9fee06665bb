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
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


def tarpeian(measure: MeasureFn, chance: float) -> FitnessTransform:
    """Makes the transform that gives +inf, with this chance, to those above the mean size."""

    def reshape(key: Array, population: Population) -> Array:
        size = measure(population.genomes)
        hit = (size > size.mean()) & (jax.random.uniform(key, size.shape) < chance)
        return jnp.where(hit, jnp.inf, population.fitness)

    return memoryless(reshape)


def linear_parsimony(measure: MeasureFn, penalty: float) -> FitnessTransform:
    """Makes the transform that adds `penalty` × the size to the fitness."""
    return memoryless(lambda key, p: p.fitness + penalty * measure(p.genomes))


def lexicographic_parsimony(measure: MeasureFn, buckets: int) -> FitnessTransform:
    """Makes the transform that ranks by bucket of fitness, and within a bucket by size.

    The buckets hold equally many individuals, except that equal fitnesses share a bucket.
    """

    def reshape(key: Array, population: Population) -> Array:
        fitness = population.fitness
        fitter = jnp.searchsorted(jnp.sort(fitness), fitness)
        bucket = (fitter * (buckets / len(fitness)) + 1e-4).astype(int)
        return ranks_by(jnp.isinf(fitness), bucket, measure(population.genomes), fitness)

    return memoryless(reshape)


def double_tournament(select: SelectFn, measure: MeasureFn, smaller_wins: float) -> SelectFn:
    """Makes a selection that takes the smaller of two picks of `select`, with this chance."""

    def twice(key: Array, population: Population, n: int) -> Array:
        select_key, coin_key = jax.random.split(key)
        first, second = select(select_key, population, 2 * n).reshape(2, n)
        size, coin = measure(population.genomes), jax.random.uniform(coin_key, (n,))
        return jnp.where((size[first] <= size[second]) == (coin < smaller_wins), first, second)

    return twice


def waiting_room(breeder: Breeder, measure: MeasureFn, ratio: float, decay: float) -> Breeder:
    """Wraps a breeder, so that large children wait before they enter the population.

    A child's wait starts at its size, and those with the shortest waits enter. The room has as many
    seats as the population; when it is full, the children with the longest waits are discarded.

    Args:
        breeder: Makes the children.
        measure: `measure(genomes)` gives their `[P]` sizes.
        ratio: The children bred for each one needed.
        decay: The factor by which a wait shrinks in each generation.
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
    """Wraps a breeder in operator equalisation, which aims at a flat histogram of sizes.

    From a larger brood it takes each bin's first child, then each bin's second, and so on. Children
    beyond the last bin are taken, the smallest first, only if too few are left.

    Args:
        breeder: Makes the children.
        measure: `measure(genomes)` gives their `[P]` sizes.
        bin_width: The range of sizes in a bin.
        bins: The number of bins.
        oversample: The children bred for each one needed.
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
    """The base of the methods that `config.size.control` chooses among."""

    key, group, order = "size.control", "size", Order.SIZE_CONTROL


class Tarpeian(_Control):
    """Gives the worst fitness to a random share of the individuals above the mean size."""

    name = "tarpeian"
    chance: float = setting(0.3, "the chance that one above the mean size ranks last", 0, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the fitness transform."""
        return recipe.add(transforms=tarpeian(recipe.complexity, self.chance))


class LinearParsimony(_Control):
    """Penalises each individual in proportion to its size."""

    name = "linear"
    penalty: float = setting(2.0, "the penalty for each unit of size", 0, 1e15)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the fitness transform."""
        return recipe.add(transforms=linear_parsimony(recipe.complexity, self.penalty))


class LexicographicParsimony(_Control):
    """Prefers the smaller of individuals whose fitnesses are similar."""

    name = "lexicographic"
    buckets: int = setting(10, "the buckets of fitness, within which size decides", 1, 100_000)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the fitness transform."""
        return recipe.add(transforms=lexicographic_parsimony(recipe.complexity, self.buckets))


class DoubleTournament(_Control):
    """Follows the selection by fitness with a tournament of two by size."""

    name, order = "double_tournament", Order.DOUBLE_TOURNAMENT
    smaller_wins: float = setting(0.7, "the chance that the smaller of two winners breeds", 0, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        """Wraps the selection."""
        settings = recipe.complexity, self.smaller_wins
        return recipe.add(around_select=lambda select: double_tournament(select, *settings))


class WaitingRoom(_Control):
    """Delays each child's entry to the population by its size; see `waiting_room`."""

    name = "waiting_room"
    waiting_ratio: float = setting(1.1, "the children bred for each one needed", 1, 100)
    decay: float = setting(0.7, "the factor by which a wait shrinks each generation", 1e-3, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        """Wraps the breeder."""
        settings = recipe.complexity, self.waiting_ratio, self.decay
        return recipe.add(around_breeder=lambda breeder: waiting_room(breeder, *settings))


class Equalisation(_Control):
    """Admits children so that their sizes are spread evenly; see `equalised`."""

    name = "equalisation"
    bin_width: float = setting(5.0, "the range of sizes in a bin", 1e-3, 1e6)
    bins: int = setting(8, "the number of bins that are filled evenly", 1, 10_000)
    oversample: int = setting(2, "the children bred for each one needed", 1, 100)

    def apply(self, recipe: Recipe) -> Recipe:
        """Wraps the breeder, and adds its larger brood to the memory estimate."""
        settings = recipe.complexity, self.bin_width, self.bins, self.oversample
        brood = self.oversample * recipe.config.population_size
        recipe = recipe.add(genomes_held=("config.size.oversample × config.population_size", brood))
        return recipe.add(around_breeder=lambda breeder: equalised(breeder, *settings))


PLUGINS = _Control.__subclasses__()
