"""How hard an individual is to read. Each measure maps `[P, T, L]` genomes to `[P]` floats."""

from collections.abc import Callable, Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import FIRST_TERMINAL, Primitives
from bertgp_jax.genomes.tree.tree import Tree, size

WEIGHTS = {"+": 1, "-": 1, "*": 1, "neg": 1, "/": 2, "if": 5}
"""Functions' costs, after Hein, Udluft and Runkler (2018). Any other costs 4, and a leaf 1."""


def nodes(primitives: Primitives, genomes: Tree) -> Array:
    """The number of nodes in all of an individual's trees."""
    return size(genomes).sum(axis=1).astype(float)


def depth(primitives: Primitives, genomes: Tree) -> Array:
    """The depth of an individual's deepest tree."""
    return genomes.depths.max(axis=(1, 2)).astype(float)


def distinct_terminals(primitives: Primitives, genomes: Tree) -> Array:
    """The number of distinct terminals in all of an individual's trees, without constants."""
    tokens = jnp.arange(FIRST_TERMINAL, primitives.first_function)
    return (genomes.tokens[..., None] == tokens).any(axis=(1, 2)).sum(axis=1).astype(float)


def operator_weights(primitives: Primitives, genomes: Tree) -> Array:
    """The summed costs of an individual's nodes; see `WEIGHTS`."""
    functions = [WEIGHTS.get(function.name, 4) for function in primitives.functions]
    costs = np.array([0] + [1] * (primitives.first_function - 1) + functions, float)
    return jnp.asarray(costs)[genomes.tokens].sum(axis=(1, 2))


def weighted(rule: Expression) -> int:
    """The summed costs of one expression's nodes, as in `operator_weights`."""
    return sum(WEIGHTS.get(node.label, 4) if node.arguments else 1 for node, _ in rule.nodes())


def expressional(primitives: Primitives, genomes: Tree) -> Array:
    """The summed sizes of all subtrees. A node is in as many of them as its depth."""
    return genomes.depths.sum(axis=(1, 2)).astype(float)


MEASURES: Mapping[str, Callable[[Primitives, Tree], Array]] = {
    "nodes": nodes,
    "depth": depth,
    "terminals": distinct_terminals,
    "operator_weights": operator_weights,
    "expressional": expressional,
}
