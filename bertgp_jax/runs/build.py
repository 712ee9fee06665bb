"""Composes the algorithm that a config describes."""

import functools
from collections.abc import Callable
from typing import Any

from jax import Array

from bertgp_jax.backend.batching import is_vectorised
from bertgp_jax.evolution import breeding
from bertgp_jax.evolution.algorithm import evolution
from bertgp_jax.evolution.judging import judged, on
from bertgp_jax.evolution.selection import fittest
from bertgp_jax.evolution.types import Algorithm, Breeder, Model, Population, Problem, VaryFn
from bertgp_jax.methods import attention, ensembles, size
from bertgp_jax.methods.dimensions import culled
from bertgp_jax.problems.scheduling import scheduling
from bertgp_jax.runs.plugins import Operator, of_kind
from bertgp_jax.runs.pressure import DescribeFn, build_judges, build_selection, measure_named
from bertgp_jax.runs.setup import Setup
from bertgp_jax.surrogates import screening
from bertgp_jax.surrogates.encoder import Encoder
from bertgp_jax.surrogates.phenotypes import Situations, draw_situations, phenotypes
from bertgp_jax.surrogates.ranker import Params, Ranker
from bertgp_jax.trees.sampling import ramped_half_and_half
from bertgp_jax.trees.tree import Tree, member, with_member
from bertgp_jax.trees.variation import crossover, mutation


def build_algorithm(setup: Setup, breeder: Breeder | None = None) -> Algorithm:
    """The method that the config describes; or the same problem with your own breeder."""
    config, ensemble = setup.config, setup.config.ensemble
    sample = ramped_half_and_half(setup.space, config.trees.initial_depth)
    problem = build_problem(setup)

    def part_breeder(parts: int, role: Array | None = None) -> Breeder:
        return breeder or build_breeder(setup, parts, role)

    if ensemble.method == "coevolution":
        sums = ensembles.Sums(setup.space, ensemble.members)
        problem, sample = build_problem(setup, sums.max_depth), sums.sampler(sample)
        whole = ensembles.cooperative(
            lambda part: part_breeder(ensemble.members), ensemble.members, sums.extract, sums.insert
        )
    elif ensemble.method == "roles":
        whole = ensembles.cooperative(
            lambda role: part_breeder(2, role),
            2,
            lambda genome, role: genome,
            lambda context, role, bred: with_member(context, role, member(bred, role)),
        )
    elif setup.cycle:
        boosting = ensemble.method == "boosting"
        problem = ensembles.in_cycles(problem, config.instances, setup.cycle, boosting)
        whole = ensembles.restarting(part_breeder(1), sample, setup.cycle)
    else:
        whole = part_breeder(1)
    pairs = config.initial_rules
    given = setup.language.parse(pairs, setup.space.length) if pairs else None
    return evolution(problem, sample, whole, config.population_size, given=given)


def build_problem(setup: Setup, max_depth: int | None = None) -> Problem:
    return scheduling(
        setup.scenario,
        setup.language,
        [setup.objective],
        instances=setup.config.instances,
        max_depth=max_depth or setup.space.max_depth,
        vectorised=is_vectorised(setup.config.batching),
        by_instance=bool(setup.cycle),
    )


def build_ranker(setup: Setup) -> Ranker:
    settings = setup.config.encoder.to_dict()
    sizes = {key: settings.pop(key) for key in ("width", "layers", "heads", "feed_forward")}
    encoder = Encoder(len(setup.space.primitives.names), 2 * setup.space.length, **sizes)
    return Ranker(encoder, **settings, chunk=20 if is_vectorised(setup.config.batching) else 1)


def build_breeder(setup: Setup, parts: int = 1, role: Array | None = None) -> Breeder:
    """From the outside in: the encoder, the situations, the judges, then `_generation`.

    Each of the three is there only if something inside uses it. A breeder for one of several
    parts of the population keeps its share of the elites; given a role, it varies only that tree.
    """
    config, elites = setup.config, -(-setup.config.elites // parts)
    surrogate, (situations, describe) = config.screening.surrogate, build_phenotypes(setup)

    def with_situations(params: Params) -> Breeder:
        if surrogate == config.niching.method == "none":
            return with_judges(params, None)
        return breeding.learning("situations", situations, functools.partial(with_judges, params))

    def with_judges(params: Params, drawn: Any) -> Breeder:
        phenotype = functools.partial(describe, drawn)
        make = functools.partial(_generation, setup, elites, role, params, phenotype)
        judges = build_judges(setup, phenotype, elites)
        plain = config.size.control != "double_tournament" and config.niching.method != "archive"
        return make(None) if plain and not judges else judged(judges, make)

    attends = config.guidance.utilisation > 0 and config.guidance.scores == "attention"
    if attends or surrogate == "encoder":
        return breeding.learning("encoder", build_ranker(setup).model(), with_situations)
    return with_situations(None)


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


def _generation(
    setup: Setup,
    elites: int,
    role: Array | None,
    params: Params,
    describe: DescribeFn,
    standing: Population | None,
) -> Breeder:
    """Elites around preselection, around size control, around guidance, around variation."""
    config, ranker = setup.config, build_ranker(setup)
    select, standing = build_selection(setup, describe, elites, standing)
    breeder = breeding.breed(select, _variation(setup, role))

    def attended(key: Array, genomes: Tree) -> Array:
        return ranker.node_scores(params, genomes, config.guidance.layer)

    if config.guidance.utilisation:
        attends = config.guidance.scores == "attention"
        breeder = attention.guided(breeder, attended if attends else attention.random_scores)

    bloat, measure = config.size, measure_named(config.complexity, setup.language)
    if bloat.control == "waiting_room":
        breeder = size.waiting_room(breeder, measure, bloat.waiting_ratio, bloat.decay)
    elif bloat.control == "equalisation":
        breeder = size.equalised(breeder, measure, bloat.bin_width, bloat.bins, bloat.oversample)

    settings = config.screening
    if settings.surrogate != "none":
        surrogate = screening.nearest_neighbours(settings.neighbours)
        if settings.surrogate == "encoder":
            surrogate = screening.scored_by(functools.partial(ranker.scores, params))
        choose = screening.clearing(settings.radius, settings.capacity, elites, standing)
        breeder = screening.screened(breeder, surrogate, describe, choose, settings.oversample)
    return breeding.with_elites(breeder, elites, on(standing, fittest) if standing else fittest)


def _variation(setup: Setup, role: Array | None) -> VaryFn:
    config, (operators, guided) = setup.config, build_operators(setup)
    chance = config.guidance.utilisation
    if chance:
        operators = {name: attention.unguided(operator) for name, operator in operators.items()}
        operators |= {
            name: attention.sometimes(chance, guided[name], operators[name]) for name in guided
        }
    vary = breeding.mixture(list(operators.values()), [config.rates[name] for name in operators])
    if config.dimensions.control == "culling":
        gap = measure_named("dimension_gap", setup.language)
        vary = culled(vary, gap, config.dimensions.brood)
    return vary if role is None else ensembles.focused(vary, role)
