"""Mutation grafts the subtrees that an encoder proposes; see `surrogates/proposer.py`."""

from jax import Array

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.methods.encoder import encoder_of
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting
from bertgp_jax.surrogates.sequences import chunk_for


class Proposals(SearchMethod):
    """Has mutation graft subtrees that a second encoder proposes, in place of random ones."""

    name, order = "proposer", Order.PROPOSER
    needs, excludes = ("trees",), ("roles",)
    steps: int = setting(0, "the training steps a generation; 0 keeps mutation random", 0, 100_000)

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the proposer is to be trained at all."""
        return self.steps > 0

    def apply(self, recipe: Recipe) -> Recipe:
        """Adds the model `proposer`, and replaces the mutation and the slot `regrow`."""
        from bertgp_jax.surrogates.proposer import Proposer  # Flax and Optax are slow to import

        trees, usual = recipe.genome, recipe.config.encoder
        if trees.space.grammar:
            raise InputError("the proposer knows no grammar, so it cannot work on typed trees")
        encoder, chunk = encoder_of(recipe, extra_tokens=1), chunk_for(recipe.config.batching)
        proposer = Proposer(
            encoder, trees.space, self.steps, usual.batch_size, usual.learning_rate, chunk
        )

        def regrow(key: Array, parent: Tree, role: Array, at: Array, context: Context) -> Tree:
            return proposer.regrow(context.models["proposer"], key, parent, role, at)

        def mutation(key: Array, first: Tree, second: Tree, context: Context) -> Tree:
            return trees.operators(bound(regrow, context))["mutation"](key, first, second)

        recipe = recipe.add(models={"proposer": proposer.model()}, operators={"mutation": mutation})
        return recipe.replace(regrow=regrow)


PLUGINS = (Proposals,)
