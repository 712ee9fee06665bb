"""Three ways to favour rules whose dimensions agree: culling, a penalty, and typed trees."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.transforms import FitnessTransform
from bertgp_jax.evolution.types import Info, Population, VaryFn
from bertgp_jax.genomes.representation import MeasureFn
from bertgp_jax.genomes.tree.dimensions import consistent
from bertgp_jax.runs.config.methods import plain_recipe
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


def culled(vary: VaryFn, gap: MeasureFn, brood: int) -> VaryFn:
    """Of `brood` children of the same parents, the one of least gap (Keijzer and Babovic, 1999)."""

    def cull(key: Array, first: Any, second: Any) -> Any:
        children = batched(lambda key: vary(key, first, second))(jax.random.split(key, brood))
        return rows(children, gap(children).argmin())

    return cull


def adaptive_penalty(gap: MeasureFn, rate: float) -> FitnessTransform:
    """The fitness plus α × the gap, where α follows -cov(gap, fitness) / var(gap) at this rate.

    That value leaves the sum uncorrelated with the gap. Where it is negative it would reward
    clashes, so 0 is taken instead. Only the fitter half counts: the worst rules are so bad that
    their noise would set α.
    """

    def init() -> dict[str, Array]:
        return {"alpha": jnp.zeros(()), "started": jnp.zeros((), bool)}

    def apply(key: Array, memory: Any, population: Population) -> tuple[Array, Any, Info]:
        gaps, fitness = gap(population.genomes), population.fitness
        valid = jnp.isfinite(fitness) & (fitness <= jnp.sort(fitness)[len(fitness) // 2])
        x, y = (values - values.mean(where=valid) for values in (gaps, fitness))
        spread = (x * x).sum(where=valid)
        target = jnp.where(spread > 0, -(x * y).sum(where=valid) / spread, memory["alpha"])
        share = jnp.where(memory["started"], rate, 1)
        alpha = memory["alpha"] + share * (jnp.maximum(target, 0) - memory["alpha"])
        memory = {"alpha": alpha, "started": jnp.ones((), bool)}
        return fitness + alpha * gaps, memory, {"gap_penalty": alpha}

    return FitnessTransform(apply, init)


class _Control(SearchMethod):
    key, group, order = "dimensions.control", "dimensions", 30
    needs = ("unfolding", "dimensions")


class Culling(_Control):
    name = "culling"
    brood: int = setting(3, "children, of which the one with the least gap stays", 1, 100)

    def apply(self, recipe: Recipe) -> Recipe:
        gap = recipe.genome.measures()["dimension_gap"]
        return recipe.add(around_vary=lambda vary: culled(vary, gap, self.brood))


class Penalty(_Control):
    name = "penalty"
    rate: float = setting(0.01, "at which the penalty adapts", 0, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        gap = recipe.genome.measures()["dimension_gap"]
        return recipe.add(transforms=adaptive_penalty(gap, self.rate))


class Typed(_Control):
    name, order = "typed", -20  # first, for it replaces the representation
    needs = ("trees", "dimensions")

    def apply(self, recipe: Recipe) -> Recipe:
        trees, words = recipe.genome.of(recipe.config), recipe.genome.vocabulary
        grammar = consistent(words.primitives, words.dimensions, trees.constants is not None)
        trees.load(words._replace(grammar=grammar))
        return plain_recipe(recipe.config, recipe.task, trees)


PLUGINS = (Culling, Penalty, Typed)
