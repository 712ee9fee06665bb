"""The one generation step, in the order of the paper's Figure 1.

    fit the encoder -> select parents -> vary them -> preselect -> add the elites -> simulate

`next_generation` is all but the last, which `Search.step` in `search.py` adds. Every method, the
runner and the three searches in `paper.py` go through these two functions.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import chex
from jax import Array

from bertgp_jax.algorithms.guidance import Scored, partly_guided
from bertgp_jax.algorithms.stages import Operators, Stages
from bertgp_jax.backend.batching import concatenate, rows
from bertgp_jax.evolution.breeding import mixture, offspring, side_key, stateless
from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.evolution.selection import best
from bertgp_jax.evolution.transforms import transformed
from bertgp_jax.evolution.types import (
    Breeder,
    Genomes,
    Population,
    Proposal,
)
from bertgp_jax.surrogates.screening import Described, cleared

T = TypeVar("T")


class Learned(NamedTuple):
    """What breeding carries from one generation to the next."""

    models: dict[str, Any]  # by name, such as the encoder's parameters
    transforms: list[Any]  # the memory of each fitness transform
    wrappers: Any  # the state of the `around_breeder` wrappers
    surrogate: Any


def next_generation(
    stages: Stages, part: Array | None, key: Array, old: Learned, population: Population, size: int
) -> Proposal:
    """Breeds `size` genomes from an evaluated population. `part` is that of `Context`."""
    population, info = _with_one_fitness(stages, population), dict[str, Array]()

    # 1. Fit the models, such as the encoder, to this generation.
    models = {}
    for name, model in stages.models.items():
        models[name], metrics = model.update(side_key(key, name), old.models[name], population)
        info |= metrics
    context = Context(models, population, population, stages.elites, part)

    # 2. Reshape the fitness by which parents and elites are chosen.
    ranked, memories, metrics = transformed(
        key, stages.transforms, old.transforms, population, context
    )
    archive = bound(stages.archive, context)(ranked) if stages.archive else ranked
    context, info = context._replace(ranked=ranked, archive=archive), info | metrics
    elites = best(archive, stages.elites)

    # 3. Select parents and vary them, where attention may guide crossover and mutation.
    wanted, screen = size - stages.elites, stages.preselection
    count = screen.oversample * len(population.fitness) if screen else wanted
    children, wrappers, metrics = _variation(stages, context).propose(
        key, old.wrappers, population, count
    )
    info |= metrics

    # 4. Keep the children that the surrogate favours, and clear those that behave alike.
    surrogate = old.surrogate
    if screen:
        known, brood = _described(bound(screen.behaviour, context), population, children)
        update = bound(screen.surrogate.update, context)
        surrogate, metrics = update(side_key(key, "surrogate"), surrogate, known)
        estimates = bound(screen.surrogate.predict, context)(surrogate, brood)
        taken = known.genomes.phenotypes[elites]
        chosen, passed_over = cleared(
            brood.phenotypes, estimates, taken, wanted, screen.radius, screen.capacity
        )
        children, info = rows(children, chosen), info | metrics | {"cleared": passed_over}

    # 5. The elites live on, in the first places.
    genomes = concatenate(rows(population.genomes, elites), children)
    return genomes, Learned(models, memories, wrappers, surrogate), info


def _variation(stages: Stages, context: Context) -> Breeder:
    """Stage 3: two selected parents and one operator for each child, inside any wrappers."""
    select = _wrapped(bound(stages.select, context), stages.around_select, context)
    operators: Operators = {name: bound(each, context) for name, each in stages.operators.items()}
    operators = _wrapped(operators, stages.around_operators, context)
    if guidance := stages.guidance:
        guided = {name: bound(each, context) for name, each in guidance.operators.items()}
        operators = partly_guided(operators, guided, guidance.utilisation)
    used = [name for name in operators if name in stages.rates]
    vary = mixture([operators[name] for name in used], [stages.rates[name] for name in used])
    vary = _wrapped(vary, stages.around_vary, context)

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        parents = population.genomes
        if guidance:
            scores = bound(guidance.node_scores, context)(side_key(key, "node scores"), parents)
            chex.assert_shape(scores, parents.tokens.shape)
            parents = Scored(parents, scores)
        children = offspring(key, n, lambda key, n: select(key, context.ranked, n), parents, vary)
        return children, state, {}

    return _wrapped(Breeder(stateless, propose), stages.around_breeder, context)


def _start(stages: Stages, part: Array | None, key: Array, population: Population) -> Learned:
    """What breeding carries before it has learned anything."""
    population = _with_one_fitness(stages, population)
    models = {name: x.init(side_key(key, name), population) for name, x in stages.models.items()}
    context = Context(models, population, population, stages.elites, part)
    surrogate: Any = ()
    if screen := stages.preselection:
        phenotypes = bound(screen.behaviour, context)(population.genomes)
        known = population._replace(genomes=Described(population.genomes, phenotypes))
        surrogate = bound(screen.surrogate.init, context)(side_key(key, "surrogate"), known)
    wrappers = _variation(stages, context).init(key, population)
    return Learned(models, [each.init() for each in stages.transforms], wrappers, surrogate)


def fitted_model(state: Any, name: str) -> Any | None:
    """The fitted model of this name in a breeder's state. Co-evolution has no single one."""
    if isinstance(state, dict):  # that of an `around_generation`
        return fitted_model(state.get("inner"), name)
    return state.models.get(name) if isinstance(state, Learned) else None


def breeder_of(stages: Stages) -> Breeder:
    """All that makes the next generation's genomes, with its state."""

    def for_part(part: Array | None = None) -> Breeder:
        init = functools.partial(_start, stages, part)
        return Breeder(init, functools.partial(next_generation, stages, part))

    return stages.around_generation(for_part) if stages.around_generation else for_part()


def _described(
    behaviour: Callable[[Genomes], Array], population: Population, children: Genomes
) -> tuple[Population, Described]:
    """Parents and children with their phenotypes, from one call, so that it compiles once."""
    everyone, count = concatenate(population.genomes, children), len(population.fitness)
    both = Described(everyone, behaviour(everyone))
    return population._replace(genomes=rows(both, slice(count))), rows(both, slice(count, None))


def _with_one_fitness(stages: Stages, population: Population) -> Population:
    """The population with its `ranking` in place of several objectives."""
    if stages.ranking is None:
        return population
    return population._replace(objectives=stages.ranking(population)[:, None].astype(float))


def _wrapped(piece: T, wrappers: Sequence[Callable[..., T]], context: Context) -> T:
    """The piece inside each of the wrappers in turn."""
    return functools.reduce(lambda inner, wrap: bound(wrap, context)(inner), wrappers, piece)
