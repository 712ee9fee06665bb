"""Pareto search on the objective and a measure of complexity.

Each method is a fitness transform that orders the population as its survival step would. The
elites are then its archive, and meet each generation's new instances like everyone else. An
individual that repeats an earlier one's two values comes after all that do not: without that,
copies of the smallest rules take over.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.analysis.choice import nondominated
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.selection import among_best
from bertgp_jax.evolution.transforms import FitnessTransform, memoryless, ranks_by
from bertgp_jax.evolution.types import Info, Population
from bertgp_jax.genomes.representation import MeasureFn
from bertgp_jax.runs.recipe import Choice, Recipe, SearchMethod
from bertgp_jax.runs.run import Run
from bertgp_jax.settings import setting

MAX_POPULATION = 5000
"""Dominance is a matrix over the population."""

SCHEDULES: Mapping[str, Callable[[Array], Array]] = {
    "linear": lambda done: 1 - done,
    "sigmoid": lambda done: jax.nn.sigmoid(20 * (0.5 - done)),
    "cosine": lambda done: (1 + jnp.cos(5 * jnp.pi * done)) / 2,
}
"""The share of its first value that α has, by the share of the run that is done."""
ALPHA_STEP = 0.05
"""By how much of its first value a self-adaptive α moves."""


def dominates(points: Array) -> Array:
    """`[P, P]` Whether the row's point is nowhere worse than the column's, and somewhere better."""
    return (points[:, None] <= points).all(axis=2) & (points[:, None] < points).any(axis=2)


def fronts(points: Array) -> Array:
    """`[P]` 0 where nothing dominates a point, 1 where only those do, and so on."""
    beats = dominates(points)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        front, number = carry
        open_ = front < 0
        return jnp.where(open_ & ~(beats & open_[:, None]).any(axis=0), number, front), number + 1

    start = jnp.full(len(points), -1, jnp.int32), jnp.int32(0)
    return lax.while_loop(lambda carry: (carry[0] < 0).any(), peel, start)[0]


def crowding(points: Array, front: Array) -> Array:
    """`[P]` The sides of the box between a point's neighbours in its front; +inf at the ends."""
    total, mates = jnp.zeros(len(points)), front[:, None] == front
    for values in points.T:
        below = jnp.where(mates & (values < values[:, None]), values, -jnp.inf).max(axis=1)
        above = jnp.where(mates & (values > values[:, None]), values, jnp.inf).min(axis=1)
        top = jnp.where(mates, values, -jnp.inf).max(axis=1)
        extent = top - jnp.where(mates, values, jnp.inf).min(axis=1)
        total += jnp.where(jnp.isfinite(above - below), (above - below) / extent, jnp.inf)
    return total


def nsga2(measure: MeasureFn) -> FitnessTransform:
    """By front, then the less crowded first (Deb et al., 2002)."""
    return memoryless(lambda key, population: _by_fronts(_points(population, measure)))


def spea2(measure: MeasureFn, archive: int) -> FitnessTransform:
    """By the strength of those that dominate, then by density (Zitzler et al., 2001)."""

    def reshape(key: Array, population: Population) -> Array:
        points = _points(population, measure)
        spare = _is_spare(points)
        beats = dominates(points) & ~spare & ~spare[:, None]
        raw = (beats * beats.sum(axis=1, keepdims=True)).sum(axis=0)
        leading = (raw == 0) & ~spare
        low, high = _bounds(points, leading)
        scaled = points / jnp.where(high > low, high - low, 1)
        apart = ~jnp.eye(len(points), dtype=bool) & ~spare & ~spare[:, None]
        distance = jnp.where(apart, jnp.linalg.norm(scaled[:, None] - scaled, axis=2), jnp.inf)
        k = jnp.clip(jnp.sqrt((~spare).sum()).astype(int), 1, len(points))
        density = 1 / (jnp.sort(distance, axis=1)[:, k - 1] + 2)

        def truncate(kept: Array) -> Array:
            nearest = -lax.top_k(-jnp.where(kept, distance, jnp.inf), 2)[0]
            return kept.at[jnp.lexsort((nearest[:, 1], nearest[:, 0], ~kept))[0]].set(False)

        kept = lax.while_loop(lambda kept: kept.sum() > archive, truncate, leading)
        return ranks_by(spare, raw, ~kept, density)

    return memoryless(reshape)


def alpha_dominance(
    measure: MeasureFn, first: float, schedule: str, generations: int
) -> FitnessTransform:
    """NSGA-II on (objective, complexity + α × objective), after Wang, Mei and Zhang (2020, 2021).

    At α = 0 that is plain dominance, and as α grows only the objective counts. The objective is
    relative to the generation's best, so α = 1,000 trades ten nodes for 1%.

    Args:
        measure: The complexity.
        first: α at the start.
        schedule: A key of `SCHEDULES`, or `adaptive`.
        generations: Over how many the schedule runs.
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
        tilt = jnp.where(jnp.isfinite(relative), memory["alpha"] * relative, 0)
        ranks = _by_fronts(points.at[:, 1].add(tilt))
        return ranks, memory | {"done": memory["done"] + 1}, {"alpha": memory["alpha"]}

    return FitnessTransform(apply, init)


def adapted(memory: dict[str, Array], points: Array, step: float) -> dict[str, Array]:
    """Lowers α where the front is good and large, and raises it where it is bad and small.

    Good and large are relative to the middle of what all fronts so far have spanned.
    """
    leading = ~dominates(points).any(axis=0) & ~_is_spare(points)
    low, high = _bounds(points, leading)
    low, high = jnp.minimum(low, memory["low"]), jnp.maximum(high, memory["high"])
    worse, larger = jnp.sign(points.mean(axis=0, where=leading[:, None]) - (low + high) / 2)
    change = jnp.where(worse * larger < 0, worse * step, 0)
    return memory | {"alpha": jnp.maximum(memory["alpha"] + change, 0), "low": low, "high": high}


def _points(population: Population, measure: MeasureFn) -> Array:
    return jnp.stack([population.fitness, measure(population.genomes)], axis=1)


def _relative(fitness: Array) -> Array:
    """The excess over the best, as a share of the best that is not 0."""
    unit = jnp.abs(fitness[jnp.where(fitness == 0, jnp.inf, fitness).argmin()])
    usable = jnp.isfinite(unit) & (unit > 0)
    return jnp.where(
        jnp.isfinite(fitness), (fitness - fitness.min()) / jnp.where(usable, unit, 1), jnp.inf
    )


def _is_spare(points: Array) -> Array:
    """Whether a point is invalid, or repeats an earlier one."""
    same = (points[:, None] == points).all(axis=2)
    return jnp.tril(same, -1).any(axis=1) | jnp.isinf(points[:, 0])


def _bounds(points: Array, chosen: Array) -> tuple[Array, Array]:
    where = chosen[:, None]
    return points.min(0, where=where, initial=jnp.inf), points.max(0, where=where, initial=-jnp.inf)


def _by_fronts(points: Array) -> Array:
    front = fronts(points)
    return ranks_by(
        jnp.isinf(points[:, 0]), _is_spare(points), front, -crowding(points, front), points[:, 0]
    )


class _Search(SearchMethod):
    key, group, order = "pareto.method", "pareto", 50
    excludes = ("ensemble.method",)
    reference: float = setting(100.0, "the complexity up to which hypervolume counts", 1e-3, 1e9)

    def ranking_by(self, transform: FitnessTransform, recipe: Recipe) -> Recipe:
        """Parents come from the archive, and the result is the last generation's front."""
        if not (archive := recipe.elites):
            raise InputError("a Pareto search needs config.elites, its archive, of 1 or more")
        if recipe.config.population_size > MAX_POPULATION:
            raise InputError(f"a Pareto search takes {MAX_POPULATION:,} individuals at most")
        recipe = recipe.add(transforms=transform, around_select=lambda s: among_best(s, archive))
        return recipe.replace(choose=self._front)

    def _front(self, run: Run) -> Choice:
        """It is chosen on validation instances, and its best point is the champion."""
        rivals = list(dict.fromkeys(rules for _, rules in run.ranked()))
        sizes = jax.jit(run.setup.recipe.complexity)(run.state.population.genomes).tolist()
        size_of = dict(zip(run.individuals(), sizes, strict=True))
        values = run.evaluator.validate(rivals, run.setup.trial_instances).tolist()
        points = [(size_of[rules], value) for rules, value in zip(rivals, values, strict=True)]
        front = tuple(
            ({"complexity": points[i][0], "validation_objective": values[i]}, rivals[i])
            for i in nondominated(points)
        )
        return Choice(front[-1][1] if front else rivals[0], front=front, reference=self.reference)


class Nsga2(_Search):
    name = "nsga2"

    def apply(self, recipe: Recipe) -> Recipe:
        return self.ranking_by(nsga2(recipe.complexity), recipe)


class Spea2(_Search):
    name = "spea2"

    def apply(self, recipe: Recipe) -> Recipe:
        return self.ranking_by(spea2(recipe.complexity, recipe.elites), recipe)


class AlphaDominance(_Search):
    name = "alpha"
    alpha: float = setting(1000.0, "its first value", 0, 1e9)
    schedule: Literal["linear", "sigmoid", "cosine", "adaptive"] = setting("sigmoid", "of α")

    def apply(self, recipe: Recipe) -> Recipe:
        span = recipe.horizon() if self.schedule in SCHEDULES else 0
        transform = alpha_dominance(recipe.complexity, self.alpha, self.schedule, span)
        return self.ranking_by(transform, recipe)


PLUGINS = (Nsga2, Spea2, AlphaDominance)
