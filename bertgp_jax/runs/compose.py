"""Turns a recipe into an algorithm. Nothing here knows a method, a genome or a domain."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jax import Array

from bertgp_jax.backend import runtime
from bertgp_jax.evolution.algorithm import evolution
from bertgp_jax.evolution.breeding import breed, mixture, side_key, with_elites
from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.evolution.selection import fittest, on
from bertgp_jax.evolution.transforms import transformed
from bertgp_jax.evolution.types import (
    Algorithm,
    Breeder,
    Population,
    Problem,
    Proposal,
)
from bertgp_jax.runs.config.recipe import Recipe

T = TypeVar("T")


def algorithm_of(
    recipe: Recipe, breeder: Breeder | None = None, *, identity: str | None = None
) -> Algorithm:
    """The recipe's algorithm; or the same with your own breeder."""
    if recipe.algorithm:
        # It may have changed the state of the usual one, whose `prepare` then no longer fits.
        return recipe.algorithm(recipe.replace(algorithm=None))._replace(prepare=None)

    def for_part(part: Array | None = None) -> Breeder:
        return breeder or breeder_of(slots, part)

    slots = recipe.replace(task=None)  # a compiled program outlives its run, and its data must not
    whole = recipe.organise(for_part) if recipe.organise else for_part()
    given = recipe.genome.encode(recipe.given) if recipe.given else None
    size = recipe.config.population_size
    problem, devices = problem_of(recipe), devices_of(recipe)
    return evolution(problem, recipe.sample, whole, size, devices, given, identity)


def devices_of(recipe: Recipe) -> list[Any] | None:
    """Those that evaluate; None for all of the default kind."""
    return runtime.host_devices() if recipe.config.batching == "host" else None


def problem_of(recipe: Recipe) -> Problem:
    problem = recipe.task.problem(recipe.evaluated or recipe.genome, recipe.per_case)
    return _wrapped(problem, recipe.around_problem, None)


def breeder_of(recipe: Recipe, part: Array | None = None) -> Breeder:
    """Fits the models, transforms the fitness, and then breeds in that context.

    Its state has each model under its name, the transforms' memories, and the wrappers' state.
    """

    def with_one_fitness(population: Population) -> Population:
        if recipe.ranking is None:
            return population
        return population._replace(objectives=recipe.ranking(population)[:, None].astype(float))

    def init(key: Array, population: Population) -> dict[str, Any]:
        population = with_one_fitness(population)
        models = {n: m.init(side_key(key, n), population) for n, m in recipe.models.items()}
        context = Context(models, population, population, recipe.elites, part)
        inner = _generation(recipe, context).init(key, population)
        return {**models, "transforms": [each.init() for each in recipe.transforms], "inner": inner}

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        population = with_one_fitness(population)
        models, info = {}, dict[str, Array]()
        for name, model in recipe.models.items():
            models[name], fitted = model.update(side_key(key, name), state[name], population)
            info |= fitted
        context = Context(models, population, population, recipe.elites, part)
        ranked, memories, reshaped = transformed(
            key, recipe.transforms, state["transforms"], population, context
        )
        archive = bound(recipe.archive, context)(ranked) if recipe.archive else ranked
        breeder = _generation(recipe, context._replace(ranked=ranked, archive=archive))
        genomes, inner, bred = breeder.propose(key, state["inner"], population, n)
        return genomes, {**models, "transforms": memories, "inner": inner}, info | reshaped | bred

    return Breeder(init, propose)


def _generation(recipe: Recipe, context: Context) -> Breeder:
    """Selects parents, varies them, lets the wrappers sift the children, and adds the elites."""
    select = _wrapped(bound(recipe.select, context), recipe.around_select, context)
    operators = {name: bound(vary, context) for name, vary in recipe.operators.items()}
    operators = _wrapped(operators, recipe.around_operators, context)
    rates = {name: rate for name in operators if (rate := recipe.config.rates.get(name, 0))}
    vary = mixture([operators[name] for name in rates], [*rates.values()])
    breeder = breed(on(context.ranked, select), _wrapped(vary, recipe.around_vary, context))
    breeder = _wrapped(breeder, recipe.around_breeder, context)
    return with_elites(breeder, context.elites, on(context.archive, fittest))


def _wrapped(piece: T, wrappers: Sequence[Callable[..., T]], context: Context | None) -> T:
    return functools.reduce(lambda inner, wrap: bound(wrap, context)(inner), wrappers, piece)
