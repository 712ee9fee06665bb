"""The selection that a config describes: its judges, and who gets to breed and to stay."""

import functools
from collections.abc import Callable

from jax import Array

from bertgp_jax.evolution.judging import Judge, on
from bertgp_jax.evolution.selection import among_best, tournament
from bertgp_jax.evolution.types import Genomes, Population, SelectFn
from bertgp_jax.methods import niching, pareto, size
from bertgp_jax.methods.dimensions import adaptive_penalty
from bertgp_jax.problems.scheduling import Language
from bertgp_jax.runs.setup import Setup
from bertgp_jax.trees.complexity import MEASURES, MeasureFn
from bertgp_jax.trees.dimensions import dimension_gap

DescribeFn = Callable[[Genomes], Array]


def measure_named(name: str, language: Language) -> MeasureFn:
    if name == "dimension_gap":
        return functools.partial(dimension_gap, language.primitives, language.dimensions)
    return functools.partial(MEASURES[name], language.primitives)


def build_judges(setup: Setup, describe: DescribeFn, elites: int) -> list[Judge]:
    """In the order in which they reshape the fitness: penalties first, then rankings."""
    config, measure = setup.config, measure_named(setup.config.complexity, setup.language)
    judges = []
    if config.dimensions.control == "penalty":
        gap = measure_named("dimension_gap", setup.language)
        judges.append(adaptive_penalty(gap, config.dimensions.rate))
    match config.size.control:
        case "tarpeian":
            judges.append(size.tarpeian(measure, config.size.chance))
        case "linear":
            judges.append(size.linear_parsimony(measure, config.size.penalty))
        case "lexicographic":
            judges.append(size.lexicographic_parsimony(measure, config.size.buckets))
    match config.pareto.method:
        case "nsga2":
            judges.append(pareto.nsga2(measure))
        case "spea2":
            judges.append(pareto.spea2(measure, elites))
        case "alpha":
            first, schedule = config.pareto.alpha, config.pareto.schedule
            judges.append(pareto.alpha_dominance(measure, first, schedule, config.horizon or 0))
    if config.niching.method == "clearing":
        judges.append(niching.cleared(describe, config.niching.radius, config.niching.capacity))
    return judges


def build_selection(
    setup: Setup, describe: DescribeFn, elites: int, standing: Population | None
) -> tuple[SelectFn, Population | None]:
    """How parents are selected, and the view of the population whose best are the elites.

    A `standing` of None, in and out, is the population itself.
    """
    config, measure = setup.config, measure_named(setup.config.complexity, setup.language)
    select = tournament(config.tournament_size)
    if standing is None:
        return select, None
    if config.pareto.method != "none":
        select = among_best(select, elites)
    if config.size.control == "double_tournament":
        select = size.double_tournament(select, measure, config.size.smaller_wins)
    if config.niching.method != "archive":
        return on(standing, select), standing
    archive = niching.archive_of(standing, describe, measure)
    return on(standing, niching.two_sources(select, archive, config.tournament_size)), archive
