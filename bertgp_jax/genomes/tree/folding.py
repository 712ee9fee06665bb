"""Computes a property of every node from those of its children, inside a compiled program."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree.tree import Tree, size


def fold(
    primitives: Primitives,
    tree: Tree,
    combine: Callable[..., Array],
    blank: Array,
    *others: Array,
) -> Array:
    """Computes a value for each node of a tree, from the leaves up.

    Args:
        primitives: The tree's vocabulary.
        tree: `[L]` The tree.
        combine: `combine(token, children, *entries)` gives a node's value. `children` has a row for
            each argument of the largest arity, and `entries` are the node's in `others`.
        blank: The value of padding and of an absent child.
        *others: `[L, ...]` Further arrays with an entry for each node.

    Returns:
        `[L, ...]` The nodes' values.
    """
    width, length, nodes = primitives.max_arity, len(tree.tokens), index(size(tree))
    slots = jnp.arange(width).reshape(-1, *[1] * blank.ndim)

    def visit(i: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        results, stack, top = carry  # the stack grows downwards, so arguments lie in order
        token = take(tree.tokens, nodes - 1 - i)
        arity = take(jnp.asarray(primitives.arities), token)
        children = jnp.where(slots < arity, lax.dynamic_slice_in_dim(stack, top, width), blank)
        result = combine(token, children, *(take(each, nodes - 1 - i) for each in others))
        top += index(arity) - 1
        return put(results, result, nodes - 1 - i), put(stack, result, top), top

    stack = jnp.broadcast_to(blank, (length + width, *blank.shape))
    return lax.fori_loop(index(0), nodes, visit, (stack[:length], stack, index(length)))[0]
