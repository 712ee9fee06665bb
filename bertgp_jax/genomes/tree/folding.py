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
    """`[L, ...]` Each node's `combine(token, children)`; `blank` at padding.

    `children` has a row for each of the largest arity's arguments, `blank` where there is none.
    The node's entry in each of the `others` follows them.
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
