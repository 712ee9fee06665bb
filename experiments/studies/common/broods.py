"""Populations from real runs, each with children that no model has seen and their true fitness."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import bertgp_jax
from bertgp_jax import Population, Tree
from bertgp_jax.algorithms.step import fitted_model
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.backend.streams import held_out_keys
from bertgp_jax.evolution.breeding import generation_key, mixture, offspring, side_key
from bertgp_jax.evolution.types import State
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import engine_for, problem_of
from bertgp_jax.surrogates.ranking import pairwise_accuracy
from bertgp_jax.surrogates.screening import Described


class Size(NamedTuple):
    """How much a study of snapshots measures.

    Attributes:
        runs: The number of runs.
        generations: The generations of each run at which a snapshot is taken.
        children: How many children are bred from a snapshot.
        instances: How many validation instances give a true fitness.
    """

    runs: int
    generations: tuple[int, ...]
    children: int
    instances: int


FULL_SIZE = Size(runs=10, generations=(2, 10, 25, 45), children=150, instances=50)
TINY_SIZE = Size(runs=2, generations=(1,), children=12, instances=2)


class Brood(NamedTuple):
    """A population and its children.

    Attributes:
        population: The evaluated parents.
        children: `[C]` genomes.
        unseen: `[C]` Whether a child differs from the parents and from the earlier children.
        fitness: `[C]` Each child's true fitness.
        knn: `[C]` The nearest neighbour's estimate of it.
    """

    population: Population
    children: Tree
    unseen: np.ndarray
    fitness: np.ndarray
    knn: np.ndarray

    def accuracy(self, scores: Array | np.ndarray) -> float:
        """Returns the share of pairs of unseen children that the `[C]` scores order rightly."""
        kept = np.where(self.unseen, self.fitness, np.nan)  # NaN is in no ordered pair
        return float(pairwise_accuracy(jnp.asarray(scores), jnp.asarray(kept)))


class TrueFitness:
    """A function that gives genomes' mean objective on the first `count` validation instances."""

    def __init__(self, setup: Setup, count: int) -> None:
        keys = held_out_keys("validation", jnp.arange(count))
        self._instances = jax.jit(jax.vmap(setup.task.sample))(keys)
        self._evaluate = Sharded(problem_of(setup.recipe).evaluate)

    def __call__(self, genomes: Tree) -> np.ndarray:
        return np.asarray(self._evaluate(genomes, self._instances)[0][:, 0])


def snapshots(
    setup: Setup, seeds: Iterable[int], generations: tuple[int, ...]
) -> Iterator[tuple[Array, State]]:
    """Yields each run's state at these generations, with a key that the run does not use."""
    algorithm = engine_for(setup).algorithm
    for seed in seeds:
        state = algorithm.init(generation_key(seed, 0))
        for generation in range(1, max(generations) + 1):
            key = generation_key(seed, generation)
            state, _ = algorithm.step(key, state)
            if generation in generations:
                yield side_key(key, "study"), state


def broods(
    setup: Setup, states: Iterable[tuple[Array, State]], count: int, true_fitness: TrueFitness
) -> list[Brood]:
    """Breeds `count` children from each snapshot of a KNN run, with the unguided operators."""
    operators, rates = setup.recipe.operators, setup.recipe.rates
    used = [name for name in operators if name in rates]
    vary = mixture([operators[name] for name in used], [rates[name] for name in used])
    tournament = bertgp_jax.tournament(setup.config.tournament_size)
    knn = bertgp_jax.nearest_neighbours()

    @jax.jit
    def breed(key: Array, state: State) -> tuple[Tree, Array]:
        population, situations = state.population, fitted_model(state.breeder, "situations")
        assert situations is not None
        children = offspring(
            key, count, lambda key, n: tournament(key, population, n), population.genomes, vary
        )
        parents, brood = (
            Described(genomes, bertgp_jax.phenotypes(setup.genome, situations, genomes))
            for genomes in (population.genomes, children)
        )
        known, _ = knn.update(key, None, population._replace(genomes=parents))
        return children, knn.predict(known, brood)

    result = []
    for key, state in states:
        children, estimates = breed(key, state)
        seen = set(map(bytes, np.asarray(state.population.genomes.tokens)))
        unseen = []
        for tokens in map(bytes, np.asarray(children.tokens)):
            unseen.append(tokens not in seen)
            seen.add(tokens)
        fitness = true_fitness(children)
        result.append(
            Brood(state.population, children, np.array(unseen), fitness, np.asarray(estimates))
        )
    return result


def mean_and_error(values: Iterable[float], runs: int) -> tuple[float, float]:
    """Returns the mean of the snapshots' values, and its standard error.

    The error is over runs, because one run's snapshots are not independent.
    """
    means = np.nanmean(np.reshape(list(values), (runs, -1)), axis=1)
    return round(float(means.mean()), 4), round(float(means.std(ddof=1) / runs**0.5), 4)
