"""Structural risk minimisation as a fitness, after Chen, Zhang and Xue (IEEE TEVC 23(4), 2019).

A formula's VC dimension is estimated as that of the linear model which touches it: the number of
independent ways in which its values on the rows can move, if every node gets a weight. They fit
random labels instead, which measures the same for a linear model, with noise and at far more cost.
The bound is the one for regression (Cherkassky et al., 1999), which suits a target of any scale.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.indexing import index
from bertgp_jax.domains.tables.formulas.fitting import Block
from bertgp_jax.domains.tables.formulas.problem import Rows, tree_of
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.primitives import PAD, Primitives
from bertgp_jax.genomes.tree.tape import backward, forward, record
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod

RESOLUTION = 1e-4
"""The eigenvalue at which a direction of movement counts as half a dimension."""


def vc_dimension(primitives: Primitives, tree: Tree, block: Block) -> Array:
    """Estimates the VC dimension of a formula with an offset, on a block of rows."""
    tape = record(primitives, tree, tree.tokens != PAD)
    blank = jnp.zeros((len(tree.tokens), len(block.target)))
    nodes = forward(primitives, tape, block.column, blank)
    slopes = backward(primitives, tape, nodes, blank.at[0].set(1))
    moves = jnp.vstack([jnp.ones_like(nodes[:1]), nodes * slopes]) * jnp.sqrt(block.weight)
    moves = jnp.nan_to_num(moves / jnp.linalg.norm(moves, axis=1, keepdims=True))
    squares = jnp.linalg.eigvalsh(jnp.matmul(moves, moves.T, precision="highest")).clip(0)
    return (squares**2 / (squares**2 + RESOLUTION**2)).sum()


def penalty(dimension: Array, rows: Array) -> Array:
    """The factor by which the true error may exceed the training error; +inf if it is unbounded."""
    share = jnp.clip(dimension / rows, 1 / rows, 1)
    return 1 / jnp.maximum(
        1 - jnp.sqrt(share * (1 - jnp.log(share)) + jnp.log(rows) / (2 * rows)), 0
    )


class StructuralRisk(SearchMethod):
    """Multiplies each formula's training error by the bound's `penalty` for its VC dimension."""

    name, key, order, needs = "srm", "fit.bound", Order.SIZE_CONTROL + 1, ("formulas",)

    def apply(self, recipe: Recipe) -> Recipe:
        """Wraps the problem, so that its losses include the penalty."""
        genome = recipe.genome

        def bounded(problem: Problem) -> Problem:
            def evaluate(genomes: Any, rows: Rows) -> tuple[Array, Any]:
                (losses, extras), block = problem.evaluate(genomes, rows), rows.block(index(0))
                measure = batched(
                    lambda x: vc_dimension(genome.primitives, tree_of(genome, x), block)
                )
                factors = penalty(measure(genomes), rows.height.astype(float))
                return losses * factors[:, None], extras

            return problem._replace(evaluate=evaluate)

        return recipe.add(around_problem=bounded)
