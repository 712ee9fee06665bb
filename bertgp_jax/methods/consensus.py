"""Signed node scores: how much a subtree makes its rule decide as the elites do.

A node's score is the agreement with the elites' decisions that is lost when its subtree becomes the
number 1. The score is negative where the subtree does harm. The decisions are those of the
phenotypes, so scoring costs no simulation.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import batched, is_vectorised, rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.context import Context
from bertgp_jax.evolution.selection import best
from bertgp_jax.genomes.primitives import CONSTANT
from bertgp_jax.genomes.tree import Trees, interpreter
from bertgp_jax.genomes.tree.tree import Tree, graft, member, size
from bertgp_jax.methods.screening import with_situations
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.surrogates.phenotypes import Situations, choices, phenotypes


def consensus(
    trees: Trees,
    situations: list[Situations],
    genomes: Tree,
    elites: Tree,
    vectorised: bool = False,
    action: Any = None,
) -> Array:
    """Scores each node by the agreement with the elites that is lost without its subtree.

    Args:
        trees: The representation.
        situations: The recorded decisions of each role.
        genomes: The `[P, T, L]` individuals to score.
        elites: The individuals whose choices they are compared with.
        vectorised: Whether to batch by `vmap`, which suits an accelerator.
        action: The problem's `action`, if a rule's value is an action and not a score.

    Returns:
        `[P, T, L]` The number of decisions lost, as a mean over the elites; 0 at padding.
    """
    one = Tree(jnp.array([CONSTANT], jnp.int32), jnp.ones(1), jnp.ones(1, jnp.int32))
    chosen = phenotypes(trees, situations, elites, vectorised, action)
    votes = lax.split(chosen, [len(cases.real) for cases in situations], axis=1)

    def of_tree(role: int, tree: Tree, cases: Situations, votes: Array) -> Array:
        def agreement(rule: Tree) -> Array:
            program = interpreter.assemble(trees.primitives, rule)
            own = choices(trees, program, cases, vectorised, action, role)
            return (own == votes).sum(dtype=jnp.int32)

        def lose(at: Array, lost: Array) -> Array:
            return lost.at[at].set(whole - agreement(graft(tree, at, one, 0, trees.max_depth)[0]))

        whole = agreement(tree)
        return lax.fori_loop(jnp.int32(0), size(tree), lose, jnp.zeros_like(tree.tokens))

    def of_individual(genome: Tree) -> Array:
        roles = (member(genome, role) for role in range(trees.roles))
        return jnp.stack([*map(of_tree, range(trees.roles), roles, situations, votes)])

    return batched(of_individual, vectorised)(genomes) / len(chosen)


class ConsensusScores(SearchMethod):
    """Guides variation by the nodes' `consensus` scores, in place of attention."""

    name, key, provides = "consensus", "guidance.scores", "node_scores"
    needs = ("trees", "decisions")

    def apply(self, recipe: Recipe) -> Recipe:
        """Fills the slot `node_scores`."""
        if not recipe.elites:
            raise InputError("consensus is that of the elites: config.elites must be 1 or more")
        trees, vectorised = recipe.genome, is_vectorised(recipe.config.batching)
        action = recipe.task.action

        def scores(key: Array, genomes: Tree, context: Context) -> Array:
            elites = rows(context.archive.genomes, best(context.archive, context.elites))
            situations = context.models["situations"]
            return consensus(trees, situations, genomes, elites, vectorised, action)

        return with_situations(recipe).replace(node_scores=scores)


PLUGINS = (ConsensusScores,)
