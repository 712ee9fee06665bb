"""Composes the algorithm that a config describes."""

import functools
from collections.abc import Callable
from typing import Any

from jax import Array

from bertgp_jax.backend.batching import is_vectorised
from bertgp_jax.evolution import breeding
from bertgp_jax.evolution.algorithm import evolution
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.evolution.types import (
    Algorithm,
    Breeder,
    Model,
    Population,
    Problem,
    Surrogate,
    VaryFn,
)
from bertgp_jax.methods import attention
from bertgp_jax.problems.scheduling import scheduling
from bertgp_jax.runs.plugins import Operator, of_kind
from bertgp_jax.runs.setup import Setup
from bertgp_jax.surrogates import screening
from bertgp_jax.surrogates.encoder import Encoder
from bertgp_jax.surrogates.phenotypes import Situations, draw_situations, phenotypes
from bertgp_jax.surrogates.ranker import Params, Ranker
from bertgp_jax.trees.sampling import ramped_half_and_half
from bertgp_jax.trees.tree import Tree
from bertgp_jax.trees.variation import crossover, mutation


def build_algorithm(setup: Setup, breeder: Breeder | None = None) -> Algorithm:
    """GP, KNN-GP or BERT-SSGP, as the config says; or the same problem with your own breeder."""
    config = setup.config
    sample = ramped_half_and_half(setup.space, config.trees.initial_depth)
    breeder = breeder or build_breeder(setup)
    pairs = config.initial_rules
    given = setup.language.parse(pairs, setup.space.length) if pairs else None
    return evolution(build_problem(setup), sample, breeder, config.population_size, given=given)


def build_problem(setup: Setup) -> Problem:
    return scheduling(
        setup.scenario,
        setup.language,
        [setup.objective],
        instances=setup.config.instances,
        max_depth=setup.space.max_depth,
        vectorised=is_vectorised(setup.config.batching),
    )


def build_ranker(setup: Setup) -> Ranker:
    settings = setup.config.encoder.to_dict()
    sizes = {key: settings.pop(key) for key in ("width", "layers", "heads", "feed_forward")}
    encoder = Encoder(len(setup.space.primitives.names), 2 * setup.space.length, **sizes)
    return Ranker(encoder, **settings, chunk=20 if is_vectorised(setup.config.batching) else 1)


def build_breeder(setup: Setup) -> Breeder:
    """Elites around preselection around guidance; one encoder serves both where both use it."""
    config, ranker = setup.config, build_ranker(setup)
    guidance, surrogate = config.guidance, config.screening.surrogate
    attends = guidance.utilisation > 0 and guidance.scores == "attention"

    def compose(params: Params) -> Breeder:
        def attended(key: Array, genomes: Tree) -> Array:
            return ranker.node_scores(params, genomes, guidance.layer)

        breeder = _varying(setup, attended if attends else attention.random_scores)
        if surrogate == "knn":
            return _screened(
                setup, breeder, screening.nearest_neighbours(config.screening.neighbours)
            )
        if surrogate == "encoder":
            return _screened(
                setup, breeder, screening.scored_by(functools.partial(ranker.scores, params))
            )
        return breeder

    if attends or surrogate == "encoder":
        return breeding.with_elites(
            breeding.learning("encoder", ranker.model(), compose), config.elites
        )
    return breeding.with_elites(compose(None), config.elites)


def build_operators(setup: Setup) -> tuple[dict[str, VaryFn], dict[str, VaryFn]]:
    """The ordinary operators by name, and the guided forms of crossover and mutation."""
    space, trees = setup.space, setup.config.trees
    pick_role = attention.ROLE_CHOICES[setup.config.guidance.tree]
    ordinary: dict[str, VaryFn] = {
        "crossover": crossover(space, trees.function_chance),
        "mutation": mutation(space, trees.mutation_depth, trees.function_chance),
        "reproduction": breeding.reproduction,
        **{name: own.make(space) for name, own in of_kind(setup.config.plugins, Operator).items()},
    }
    return ordinary, {
        "crossover": attention.guided_crossover(space, pick_role),
        "mutation": attention.guided_mutation(space, trees.mutation_depth, pick_role),
    }


def build_phenotypes(setup: Setup) -> tuple[Model, Callable[[list[Situations], Tree], Array]]:
    """The model whose state is a run's situations, and the phenotypes that they give."""
    settings = setup.config.screening
    reference = (settings.reference_routing, settings.reference_sequencing)

    def draw(key: Array, population: Population) -> list[Situations]:
        return draw_situations(key, setup.scenario, setup.language, reference, settings.situations)

    vectorised = is_vectorised(setup.config.batching)
    describe = functools.partial(
        phenotypes, setup.language, setup.space.max_depth, vectorised=vectorised
    )
    return Model(draw, breeding.unchanged), describe


def _varying(setup: Setup, node_scores: attention.NodeScoresFn) -> Breeder:
    config, (operators, guided) = setup.config, build_operators(setup)
    chance = config.guidance.utilisation
    if chance:
        operators = {name: attention.unguided(operator) for name, operator in operators.items()}
        operators |= {
            name: attention.sometimes(chance, guided[name], operators[name]) for name in guided
        }
    vary = breeding.mixture(list(operators.values()), [config.rates[name] for name in operators])
    breeder = breeding.breed(tournament(config.tournament_size), vary)
    return attention.guided(breeder, node_scores) if chance else breeder


def _screened(setup: Setup, breeder: Breeder, surrogate: Surrogate) -> Breeder:
    settings = setup.config.screening
    choose = screening.clearing(settings.radius, settings.capacity, setup.config.elites)
    situations, describe = build_phenotypes(setup)

    def make(drawn: Any) -> Breeder:
        phenotype = functools.partial(describe, drawn)
        return screening.screened(breeder, surrogate, phenotype, choose, settings.oversample)

    return breeding.learning("situations", situations, make)
