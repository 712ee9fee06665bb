"""Pareto search: on the objective and a measure of complexity, or on `config.objectives`.

Each method orders the population as its survival step would. The elites are then its archive, and
meet each generation's new instances like everyone else.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.dominance import (
    bounds_of,
    by_fronts,
    by_strength,
    dominates,
    is_spare,
    nondominated,
)
from bertgp_jax.evolution.selection import among_best
from bertgp_jax.evolution.transforms import FitnessTransform, memoryless
from bertgp_jax.evolution.types import Info, Population
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.representation import MeasureFn
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting
from bertgp_jax.tasks.task import SIZE

MAX_POPULATION = 5000
"""The largest population of a Pareto search, whose dominance matrix is `[P, P]`."""

SCHEDULES: Mapping[str, Callable[[Array], Array]] = {
    "linear": lambda done: 1 - done,
    "sigmoid": lambda done: jax.nn.sigmoid(20 * (0.5 - done)),
    "cosine": lambda done: (1 + jnp.cos(5 * jnp.pi * done)) / 2,
}
"""The schedules of α: from the share of the run that is done, to α over its first value."""
ALPHA_STEP = 0.05
"""The step of an adaptive α, as a share of its first value."""


def nsga2(measure: MeasureFn) -> FitnessTransform:
    """Makes the transform that ranks by NSGA-II, on the fitness and a measure of complexity."""
    return memoryless(lambda key, population: by_fronts(_points(population, measure)))


def spea2(measure: MeasureFn, archive: int) -> FitnessTransform:
    """Makes the transform that ranks by SPEA2, with room for `archive` individuals on the front."""
    return memoryless(lambda key, population: by_strength(_points(population, measure), archive))


def alpha_dominance(
    measure: MeasureFn, first: float, schedule: str, generations: int
) -> FitnessTransform:
    """Makes the transform that ranks by α-dominance, after Wang, Mei and Zhang (2020, 2021).

    That is NSGA-II on (objective, complexity + α × objective). At α = 0 it is plain dominance, and
    as α grows only the objective counts. The objective is relative to the generation's best, so α =
    1,000 trades ten nodes for 1%.

    Args:
        measure: `measure(genomes)` gives their `[P]` complexities.
        first: The value of α at the start.
        schedule: A key of `SCHEDULES`, or `adaptive`.
        generations: The number of generations that the schedule spans.
    """

    def init() -> dict[str, Array]:
        bounds = {"low": jnp.full(2, jnp.inf, float), "high": jnp.full(2, -jnp.inf, float)}
        return {"done": jnp.zeros((), int), "alpha": jnp.full((), first, float), **bounds}

    def apply(key: Array, memory: Any, population: Population) -> tuple[Array, Any, Info]:
        points = _points(population, measure)
        relative = _relative(points[:, 0])
        if schedule in SCHEDULES:
            share = SCHEDULES[schedule](jnp.minimum(memory["done"] / max(generations - 1, 1), 1))
            memory = memory | {"alpha": first * share.astype(float)}
        else:
            memory = adapted(memory, points.at[:, 0].set(relative), ALPHA_STEP * first)
        trade_off = jnp.where(jnp.isfinite(relative), memory["alpha"] * relative, 0)
        ranks = by_fronts(points.at[:, 1].add(trade_off))
        return ranks, memory | {"done": memory["done"] + 1}, {"alpha": memory["alpha"]}

    return FitnessTransform(apply, init)


def adapted(memory: dict[str, Array], points: Array, step: float) -> dict[str, Array]:
    """Lowers α if the front's rules are good and large, and raises it if they are bad and small.

    Good and large are relative to the middle of the range that all fronts so far have spanned.

    Args:
        memory: Holds `alpha`, and that range as `low` and `high`.
        points: `[P, 2]` Each individual's relative objective and complexity.
        step: How far α moves.
    """
    leading = ~dominates(points).any(axis=0) & ~is_spare(points)
    low, high = bounds_of(points, leading)
    low, high = jnp.minimum(low, memory["low"]), jnp.maximum(high, memory["high"])
    worse, larger = jnp.sign(points.mean(axis=0, where=leading[:, None]) - (low + high) / 2)
    change = jnp.where(worse * larger < 0, worse * step, 0)
    return memory | {"alpha": jnp.maximum(memory["alpha"] + change, 0), "low": low, "high": high}


def _points(population: Population, measure: MeasureFn) -> Array:
    """Returns each individual's fitness and complexity, `[P, 2]`."""
    return jnp.stack([population.fitness, measure(population.genomes)], axis=1)


def _relative(fitness: Array) -> Array:
    """Returns each fitness's excess over the best, as a share of the best non-zero fitness."""
    unit = jnp.abs(fitness[jnp.where(fitness == 0, jnp.inf, fitness).argmin()])
    usable = jnp.isfinite(unit) & (unit > 0)
    return jnp.where(
        jnp.isfinite(fitness), (fitness - fitness.min()) / jnp.where(usable, unit, 1), jnp.inf
    )


class SeveralObjectives(SearchMethod):
    """Turns NSGA-II on for `config.objectives`, unless the config names another Pareto search."""

    name, order, needs = "objectives", Order.SEVERAL_OBJECTIVES, ("instances",)

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the config has several objectives."""
        return bool(recipe.config.objectives)

    def apply(self, recipe: Recipe) -> Recipe:
        """Sets `config.pareto.method`, if it is not set."""
        if recipe.config.pareto.method == "none":
            return recipe.with_settings({"pareto.method": "nsga2"})
        return recipe


class _Search(SearchMethod):
    """The base of the methods that `config.pareto.method` chooses among."""

    key, group, order = "pareto.method", "pareto", Order.PARETO
    excludes = ("ensemble.method",)
    reference: float = setting(100.0, "the complexity up to which hypervolume counts", 1e-3, 1e9)

    def ranking_by(
        self, recipe: Recipe, transform: FitnessTransform, ranks: Callable[[Array], Array] | None
    ) -> Recipe:
        """Makes the recipe a Pareto search, with parents from the archive and a front as result.

        Args:
            recipe: The recipe so far. Its elites are the archive.
            transform: Ranks by one objective and the complexity.
            ranks: `ranks(points)` gives the `[P]` ranks of `[P, M]` points, for several objectives.
                None if the method takes only one.
        """
        if not (archive := recipe.elites):
            raise InputError("a Pareto search needs config.elites, its archive, of 1 or more")
        if recipe.config.population_size > MAX_POPULATION:
            raise InputError(f"a Pareto search takes {MAX_POPULATION:,} individuals at most")
        recipe = recipe.add(around_select=lambda s: among_best(s, archive))
        recipe = recipe.replace(choose=self._front)
        if not (several := recipe.config.objectives):
            return recipe.add(transforms=transform)
        if ranks is None:
            raise InputError(f"{self.label} takes one objective; for several, use nsga2 or spea2")
        measures = [recipe.complexity] if len(several) > len(recipe.task.minimised) else []

        def ranking(population: Population) -> Array:
            sizes = (measure(population.genomes) for measure in measures)
            points = jnp.column_stack([population.objectives, *sizes])
            valid = jnp.isfinite(points).all(axis=1)
            return jnp.where(valid, ranks(jnp.where(valid[:, None], points, jnp.inf)), jnp.inf)

        return recipe.replace(ranking=ranking)

    def _front(self, run: Run) -> Choice:
        """Chooses the front on validation instances. Its best point is the champion."""
        rivals = list(dict.fromkeys(rules for _, rules in run.ranked()))
        sizes = jax.jit(run.setup.recipe.complexity)(run.state.population.genomes).tolist()
        size_of = dict(zip(run.individuals(), sizes, strict=True))
        if run.setup.config.objectives:
            return self._front_on_several(run, rivals, [size_of[rules] for rules in rivals])
        values = run.evaluator.validate(rivals, run.setup.trial_instances).tolist()
        points = [(size_of[rules], value) for rules, value in zip(rivals, values, strict=True)]
        front = tuple(
            ({"complexity": points[i][0], "validation_objective": values[i]}, rivals[i])
            for i in nondominated(points)
        )
        return Choice(front[-1][1] if front else rivals[0], front=front, reference=self.reference)

    def _front_on_several(self, run: Run, rivals: list[Rules], sizes: list[float]) -> Choice:
        """Chooses the front on several objectives, sorted by `config.objective`, best first."""
        names, several = run.setup.task.minimised, run.setup.config.objectives
        values = run.evaluator.validate_on(names, rivals, run.setup.trial_instances)
        with_size = len(several) > len(names)
        points = np.column_stack([values, sizes]) if with_size else values
        order, front = np.lexsort([sizes, *values.T[::-1]]), []
        for i in order[nondominated(points[order])]:
            figures = {"complexity": sizes[i], "validation_objective": values[i, 0].item()}
            figures |= {f"validation_{x}": values[i, k].item() for k, x in enumerate(names)}
            front.append((figures | ({SIZE: sizes[i]} if with_size else {}), rivals[i]))
        return Choice(front[0][1] if front else rivals[0], (), tuple(front), self.reference)


class Nsga2(_Search):
    """NSGA-II: ranks by non-dominated front, and then by crowding distance."""

    name = "nsga2"

    def apply(self, recipe: Recipe) -> Recipe:
        """Makes the recipe a Pareto search that ranks by fronts."""
        return self.ranking_by(recipe, nsga2(recipe.complexity), by_fronts)


class Spea2(_Search):
    """SPEA2: ranks by the strength of the dominating individuals, and then by density."""

    name = "spea2"

    def apply(self, recipe: Recipe) -> Recipe:
        """Makes the recipe a Pareto search that ranks by strength."""
        ranks = functools.partial(by_strength, archive=recipe.elites)
        return self.ranking_by(recipe, spea2(recipe.complexity, recipe.elites), ranks)


class AlphaDominance(_Search):
    """NSGA-II with a bias towards the objective, so that tiny rules do not take over."""

    name = "alpha"
    alpha: float = setting(1000.0, "the value of α at the start", 0, 1e9)
    schedule: Literal["linear", "sigmoid", "cosine", "adaptive"] = setting(
        "sigmoid", "how α changes over the run"
    )

    def apply(self, recipe: Recipe) -> Recipe:
        """Makes the recipe a Pareto search that ranks by `alpha_dominance`."""
        span = recipe.horizon() if self.schedule in SCHEDULES else 0
        transform = alpha_dominance(recipe.complexity, self.alpha, self.schedule, span)
        return self.ranking_by(recipe, transform, None)


PLUGINS = (SeveralObjectives, Nsga2, Spea2, AlphaDominance)
