"""Guided crossover and mutation as a method. `algorithms/guidance.py` has the operators."""

from typing import Any, Literal

from jax import Array

from bertgp_jax.algorithms import guidance
from bertgp_jax.algorithms.guidance import Scored
from bertgp_jax.algorithms.stages import Guidance
from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting


class GuidedVariation(SearchMethod):
    """Varies parents at the nodes that the slot `node_scores` scores lowest."""

    name, order = "guidance", Order.GUIDANCE
    needs = ("tokens", "edits", "node_scores")
    utilisation: float = setting(0.0, "the chance that a crossover or mutation is guided", 0, 1)
    tree: Literal["random", "lowest"] = setting("random", "which of the parent's trees changes")

    def is_on(self, recipe: Recipe) -> bool:
        """Whether any share of the variation is to be guided."""
        return self.utilisation > 0

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `guidance`."""
        pick_role = guidance.any_role if self.tree == "random" else guidance.weakest_role
        regrow = recipe.regrow

        def mutation(key: Array, first: Scored, second: Scored, context: Context) -> Any:
            return guidance.guided_mutation(bound(regrow, context), pick_role)(key, first, second)

        crossover = guidance.guided_crossover(recipe.genome.transplant, pick_role)
        operators: dict[str, Any] = {"crossover": crossover, "mutation": mutation}
        return recipe.replace(guidance=Guidance(recipe.node_scores, operators, self.utilisation))


class RandomScores(SearchMethod):
    """Guides by random node scores, as a control for attention."""

    name, key, provides = "random", "guidance.scores", "node_scores"

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `node_scores`."""
        return recipe.replace(node_scores=guidance.random_scores)


PLUGINS = (GuidedVariation, RandomScores)
