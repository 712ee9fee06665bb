"""Composes the algorithm for a table, and keeps the best tree of each size that it meets."""

import dataclasses
import functools
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from bertgp_jax.analysis.choice import nondominated
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import is_vectorised, rows
from bertgp_jax.evolution import breeding
from bertgp_jax.evolution.algorithm import evolution, generation_key
from bertgp_jax.evolution.judging import judged, on
from bertgp_jax.evolution.selection import among_best, fittest, tournament
from bertgp_jax.evolution.types import Algorithm, Breeder, Population, Problem, VaryFn
from bertgp_jax.methods import attention, pareto, size
from bertgp_jax.surrogates.encoder import Encoder
from bertgp_jax.surrogates.ranker import Ranker
from bertgp_jax.tabular.settings import Settings
from bertgp_jax.trees.complexity import MeasureFn
from bertgp_jax.trees.sampling import TreeSpace, ramped_half_and_half

MUTATION_DEPTH = 3
_PATIENCE = 10
"""The generations that a search has left, to shorten a tree that makes no error."""


class Operators(NamedTuple):
    """By name. They include `crossover` and `mutation`, which attention can guide."""

    vary: Mapping[str, VaryFn]
    rates: Mapping[str, float]


def compiled_part(settings: Settings) -> Settings:
    """Without what a compiled program does not depend on, as a key for keeping it."""
    free = ("generations", "time_limit", "parsimony", "feature_selection", "selection_runs", "seed")
    return dataclasses.replace(settings, **{name: getattr(Settings, name) for name in free})


def build(
    settings: Settings, problem: Problem, space: TreeSpace, operators: Operators, measure: MeasureFn
) -> Algorithm:
    control, count = settings.size_control, settings.population_size
    on_front = control in ("nsga2", "spea2")
    elites = max(count // (3 if on_front else 20), 1)
    judges = {
        "nsga2": [pareto.nsga2(measure)],
        "spea2": [pareto.spea2(measure, elites)],
        "tarpeian": [size.tarpeian(measure, 0.3)],
        "lexicographic": [size.lexicographic_parsimony(measure, max(count // 5, 1))],
    }.get(control, [])
    select = among_best(tournament(2), elites) if on_front else tournament(5)
    if control == "double_tournament":
        select = size.double_tournament(select, measure, 0.7)

    vary = operators.vary
    if settings.guidance:
        forms = {"crossover": attention.guided_crossover(space)}
        forms["mutation"] = attention.guided_mutation(space, MUTATION_DEPTH)
        vary = attention.partly_guided(vary, forms, settings.guidance)
    mixed = breeding.mixture([*vary.values()], [operators.rates[name] for name in vary])
    encoder = Encoder(len(space.primitives.names), space.length, segments=1)
    ranker = Ranker(encoder, chunk=20 if is_vectorised("auto") else 1)

    def generation(params: Any, standing: Population) -> Breeder:
        breeder = breeding.breed(on(standing, select), mixed)
        if params is not None:
            breeder = attention.guided(breeder, lambda key, x: ranker.node_scores(params, x))
        return breeding.with_elites(breeder, elites, on(standing, fittest))

    def breeder(params: Any = None) -> Breeder:
        return judged(judges, functools.partial(generation, params))

    whole = (
        breeding.learning("encoder", ranker.model(), breeder) if settings.guidance else breeder()
    )
    sample = ramped_half_and_half(space, (2, min(4, space.max_depth)), trees=1)
    return evolution(problem, sample, whole, count)


def search(algorithm: Algorithm, data: Any, settings: Settings, exact: float) -> list[Population]:
    """The front of all generations, smallest first: single individuals, on the host.

    It ends soon after an objective of `exact` is reached.
    """
    runtime.enable_cache()
    runtime.warn_if_late()
    began, last = time.perf_counter(), settings.generations
    seed, best = np.uint32(settings.seed), dict[int, Population]()
    state = algorithm.init(generation_key(seed, 0), data)
    for generation in range(last + 1):
        if generation:
            state, _ = algorithm.step(generation_key(seed, generation), state)
        population = jax.device_get(state.population)
        nodes, fitness = np.count_nonzero(population.genomes.tokens, (1, 2)), population.fitness
        order = np.lexsort((fitness, nodes))
        for i in order[np.unique(nodes[order], return_index=True)[1]]:
            if fitness[i] < (best[nodes[i]].objectives[0] if nodes[i] in best else np.inf):
                best[nodes[i]] = rows(population, i)
        if fitness.min() <= exact:
            last = min(last, generation + _PATIENCE)
        late = settings.time_limit is not None and time.perf_counter() - began > settings.time_limit
        if late or generation == last:
            break
    found = [best[count] for count in sorted(best)]
    return [found[i] for i in nondominated([*enumerate(x.objectives.item() for x in found)])]
