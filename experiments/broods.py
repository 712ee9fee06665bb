"""Populations from real runs, each with children that no model has seen and their true fitness."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.backend.streams import held_out_keys
from bertgp_jax.evolution import breeding
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.evolution.types import Population, State
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import algorithm_of, problem_of
from bertgp_jax.surrogates.phenotypes import phenotypes
from bertgp_jax.surrogates.ranking import pairwise_accuracy
from bertgp_jax.surrogates.screening import Described, nearest_neighbours

GENERATIONS = (2, 10, 25, 45)
CHILDREN = 150
INSTANCES = 50
"""The validation instances that give a true fitness; training sees two a generation."""


class Brood(NamedTuple):
    population: Population
    children: Tree
    unseen: np.ndarray  # whether a child differs from the population and the earlier children
    fitness: np.ndarray
    knn: np.ndarray  # the nearest neighbour's estimate

    def accuracy(self, scores: Array | np.ndarray) -> float:
        """The share of pairs of unseen children that the scores order rightly."""
        kept = np.where(self.unseen, self.fitness, np.nan)  # NaN is in no ordered pair
        return float(pairwise_accuracy(jax.numpy.asarray(scores), jax.numpy.asarray(kept)))


class Truth:
    """Measures genomes on the first validation instances."""

    def __init__(self, setup: Setup) -> None:
        keys = held_out_keys("validation", jax.numpy.arange(INSTANCES))
        self._instances = jax.jit(jax.vmap(setup.task.sample))(keys)
        self._evaluate = Sharded(problem_of(setup.recipe).evaluate)

    def __call__(self, genomes: Tree) -> np.ndarray:
        return np.asarray(self._evaluate(genomes, self._instances)[0][:, 0])


def snapshots(setup: Setup, seeds: Iterable[int]) -> Iterator[tuple[Array, State]]:
    """Each run's states at `GENERATIONS`, with a key that the run does not use."""
    algorithm = algorithm_of(setup.recipe)
    for seed in seeds:
        state = algorithm.init(generation_key(seed, 0))
        for generation in range(1, max(GENERATIONS) + 1):
            key = generation_key(seed, generation)
            state, _ = algorithm.step(key, state)
            if generation in GENERATIONS:
                yield breeding.side_key(key, "study"), state


def broods(setup: Setup, states: Iterable[tuple[Array, State]]) -> list[Brood]:
    """Breeds children from each state with the ordinary operators. The runs must screen."""
    operators = {n: x for n, x in setup.recipe.operators.items() if n in setup.config.rates}
    vary = breeding.mixture(list(operators.values()), [setup.config.rates[n] for n in operators])
    breeder = breeding.breed(tournament(setup.config.tournament_size), vary)
    knn, truth = nearest_neighbours(), Truth(setup)

    @jax.jit
    def breed(key: Array, state: State) -> tuple[Tree, Array]:
        population, situations = state.population, breeding.learned(state.breeder, "situations")
        assert situations is not None
        children, _, _ = breeder.propose(key, (), population, CHILDREN)
        parents, brood = (
            Described(genomes, phenotypes(setup.genome, situations, genomes))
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
        fitness = truth(children)
        result.append(
            Brood(state.population, children, np.array(unseen), fitness, np.asarray(estimates))
        )
    return result


def mean_and_error(values: Iterable[float], per_run: int = len(GENERATIONS)) -> tuple[float, float]:
    """The mean, and its standard error over runs: one run's snapshots are not independent."""
    runs = np.nanmean(np.reshape(list(values), (-1, per_run)), axis=1)
    return round(float(runs.mean()), 4), round(float(runs.std(ddof=1) / len(runs) ** 0.5), 4)
