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
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.methods import plain_recipe
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


def culled(vary: VaryFn, gap: MeasureFn, brood: int) -> VaryFn:
    """Breeds several children of the same parents, and keeps the most consistent one.

    This is the culling of Keijzer and Babovic (1999).

    Args:
        vary: The operator that makes one child.
        gap: `gap(genomes)` gives `[P]` measures of how far their dimensions disagree.
        brood: The number of children to choose from.
    """

    def cull(key: Array, first: Any, second: Any) -> Any:
        children = batched(lambda key: vary(key, first, second))(jax.random.split(key, brood))
        return rows(children, gap(children).argmin())

    return cull


def adaptive_penalty(gap: MeasureFn, rate: float) -> FitnessTransform:
    """Adds α × the dimension gap to the fitness, and adapts α in each generation.

    The target of α is -cov(gap, fitness) / var(gap), which leaves the sum uncorrelated with the
    gap. A negative target would reward clashes, so 0 is taken instead. Only the fitter half of the
    population counts: the worst rules are so bad that their noise would set α.

    Args:
        gap: `gap(genomes)` gives `[P]` measures of how far their dimensions disagree.
        rate: The share of the way to its target that α moves in a generation.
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
    """The base of the methods that `config.dimensions.control` chooses among."""

    key, group, order = "dimensions.control", "dimensions", Order.DIMENSIONS
    needs = ("unfolding", "dimensions")


class Culling(_Control):
    """Keeps the most dimensionally consistent of several children; see `culled`."""

    name = "culling"
    brood: int = setting(3, "the children bred, of which the most consistent stays", 1, 100)

    def apply(self, recipe: Recipe) -> Recipe:
        """Wraps the variation."""
        gap = recipe.genome.measures()["dimension_gap"]
        return recipe.add(around_vary=lambda vary: culled(vary, gap, self.brood))


class Penalty(_Control):
    """Penalises rules whose dimensions disagree; see `adaptive_penalty`."""

    name = "penalty"
    rate: float = setting(0.01, "how fast the penalty's weight adapts", 0, 1)

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the fitness transform."""
        gap = recipe.genome.measures()["dimension_gap"]
        return recipe.add(transforms=adaptive_penalty(gap, self.rate))


class Typed(_Control):
    """Strongly typed GP: only trees whose dimensions agree are ever made."""

    name, order = "typed", Order.REPRESENTATION
    needs = ("trees", "dimensions")

    def apply(self, recipe: Recipe) -> Recipe:
        """Starts a new recipe, whose trees follow the grammar of consistent dimensions."""
        trees, words = recipe.genome.of(recipe.config), recipe.genome.vocabulary
        grammar = consistent(words.primitives, words.dimensions, trees.constants is not None)
        trees.load(words._replace(grammar=grammar))
        return plain_recipe(recipe.config, recipe.task, trees)


PLUGINS = (Culling, Penalty, Typed)
