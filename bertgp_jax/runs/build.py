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
from bertgp_jax.surrogates.proposer import Proposer
from bertgp_jax.surrogates.ranker import Ranker
from bertgp_jax.trees.sampling import ramped_half_and_half
from bertgp_jax.trees.tree import Tree, member, with_member
from bertgp_jax.trees.variation import RegrowFn, crossover, mutation

_SIZES = ("width", "layers", "heads", "feed_forward")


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
    settings = {key: value for key, value in setup.config.encoder.items() if key not in _SIZES}
    return Ranker(_encoder(setup), **settings, chunk=_chunk(setup))


def build_proposer(setup: Setup) -> Proposer:
    settings, steps = setup.config.encoder, setup.config.proposer.steps
    training = (steps, settings.batch_size, settings.learning_rate, _chunk(setup))
    return Proposer(_encoder(setup, extra_tokens=1), setup.space, *training)


def build_breeder(setup: Setup, parts: int = 1, role: Array | None = None) -> Breeder:
    """From the outside in: the models that the method needs, its judges, then `_generation`.

    A breeder for one of several parts of the population keeps its share of the elites; given a
    role, it varies only that tree.
    """
    config, elites = setup.config, -(-setup.config.elites // parts)
    ranker, (situations, phenotypes) = build_ranker(setup), build_phenotypes(setup)
    describes = config.screening.surrogate != "none" or config.niching.method != "none"
    embeds = describes and config.screening.likeness == "embedding"
    attends = config.guidance.utilisation > 0 and config.guidance.scores == "attention"
    needed = {
        "encoder": (ranker.model(), attends or embeds or config.screening.surrogate == "encoder"),
        "proposer": (build_proposer(setup).model(), config.proposer.steps > 0),
        "situations": (situations, describes and not embeds),
    }

    def compose(fitted: dict[str, Any]) -> Breeder:
        name = next((name for name in needed if needed[name][1] and name not in fitted), None)
        if name is not None:
            return breeding.learning(name, needed[name][0], lambda s: compose(fitted | {name: s}))
        describe = functools.partial(phenotypes, fitted.get("situations", []))
        if embeds:
            describe = functools.partial(ranker.embeddings, fitted["encoder"])
        make = functools.partial(_generation, setup, elites, role, fitted, describe)
        judges = build_judges(setup, describe, elites)
        plain = config.size.control != "double_tournament" and config.niching.method != "archive"
        return make(None) if plain and not judges else judged(judges, make)

    return compose({})


def build_operators(
    setup: Setup, grow: RegrowFn | None = None
) -> tuple[dict[str, VaryFn], dict[str, VaryFn]]:
    """The ordinary operators by name, and the guided forms of crossover and mutation."""
    space, trees = setup.space, setup.config.trees
    pick_role = attention.ROLE_CHOICES[setup.config.guidance.tree]
    ordinary: dict[str, VaryFn] = {
        "crossover": crossover(space, trees.function_chance),
        "mutation": mutation(space, trees.mutation_depth, trees.function_chance, grow),
        "reproduction": breeding.reproduction,
        **{name: own.make(space) for name, own in of_kind(setup.config.plugins, Operator).items()},
    }
    return ordinary, {
        "crossover": attention.guided_crossover(space, pick_role),
        "mutation": attention.guided_mutation(space, trees.mutation_depth, pick_role, grow),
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
    fitted: dict[str, Any],
    describe: DescribeFn,
    standing: Population | None,
) -> Breeder:
    """Elites around preselection, around size control, around guidance, around variation."""
    config, ranker, params = setup.config, build_ranker(setup), fitted.get("encoder")
    select, standing = build_selection(setup, describe, elites, standing)
    breeder = breeding.breed(select, _variation(setup, role, fitted.get("proposer")))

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
        if settings.memory:
            surrogate = screening.remembering_neighbours(settings.neighbours, settings.memory)
        if settings.surrogate == "encoder":
            surrogate = screening.scored_by(functools.partial(ranker.scores, params))
        choose = screening.clearing(settings.radius, settings.capacity, elites, standing)
        breeder = screening.screened(breeder, surrogate, describe, choose, settings.oversample)
    return breeding.with_elites(breeder, elites, on(standing, fittest) if standing else fittest)


def _variation(setup: Setup, role: Array | None, proposer: Any) -> VaryFn:
    grow = functools.partial(build_proposer(setup).regrow, proposer) if proposer else None
    config, (operators, guided) = setup.config, build_operators(setup, grow)
    if config.guidance.utilisation:
        operators = attention.partly_guided(operators, guided, config.guidance.utilisation)
    vary = breeding.mixture(list(operators.values()), [config.rates[name] for name in operators])
    if config.dimensions.control == "culling":
        gap = measure_named("dimension_gap", setup.language)
        vary = culled(vary, gap, config.dimensions.brood)
    return vary if role is None else ensembles.focused(vary, role)


def _encoder(setup: Setup, extra_tokens: int = 0) -> Encoder:
    sizes = {key: setup.config.encoder[key] for key in _SIZES}
    vocabulary = len(setup.space.primitives.names) + extra_tokens
    return Encoder(vocabulary, 2 * setup.space.length, **sizes)


def _chunk(setup: Setup) -> int:
    return 20 if is_vectorised(setup.config.batching) else 1
