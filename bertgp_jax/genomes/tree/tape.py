"""Runs a tree on a block of rows, keeping every node's values, and differentiates it.

`interpreter` suits few inputs and few cases. Here the inputs stay where they are, however many,
and a second pass gives each row's derivative by each constant. JAX cannot do that itself for a
loop over the true number of nodes. Axes: `L` padded length, `B` rows, `A` the largest arity.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, Function, Primitives
from bertgp_jax.genomes.tree.folding import fold
from bertgp_jax.genomes.tree.tree import Tree

ColumnFn = Callable[[Array], Array]
"""Gives the `[B]` values of the terminal of this number."""


class Tape(NamedTuple):
    """A tree, and for each node what the two passes look up."""

    tree: Tree
    arguments: Array  # [L, A] the positions of its arguments
    sizes: Array  # [L] the nodes of its subtree
    constants: Array  # [L] the free constants in its subtree
    free: Array  # [L] whether it is a constant that is to be fitted


def record(primitives: Primitives, tree: Tree, free: Array | None = None) -> Tape:
    """Builds a tree's tape. `free` marks the constants to be fitted; by default, all of them."""

    def count(token: Array, children: Array, is_free: Array) -> Array:
        return sum(children, jnp.stack([index(1), index(is_free)]))

    free = tree.tokens == CONSTANT if free is None else free
    sizes, constants = fold(primitives, tree, count, jnp.zeros(2, jnp.uint32), free).T
    arguments = [jnp.arange(len(sizes), dtype=jnp.uint32) + 1]
    for _ in range(primitives.max_arity - 1):
        arguments.append(arguments[-1] + take(sizes, arguments[-1]))
    return Tape(tree, jnp.stack(arguments, axis=1), sizes, constants, free)


def forward(primitives: Primitives, tape: Tape, column: ColumnFn, nodes: Array) -> Array:
    """`[L, B]` Each node's values, written over `nodes`. The first row is the tree's."""
    tokens, values, _ = tape.tree

    def constant(nodes: Array, i: Array) -> Array:
        return jnp.full(nodes.shape[1], take(values, i), nodes.dtype)

    def terminal(nodes: Array, i: Array) -> Array:
        return column(take(tokens, i) - FIRST_TERMINAL).astype(nodes.dtype)

    def call(function: Function) -> Callable[[Array, Array], Array]:
        return lambda nodes, i: function.apply(*_arguments(tape, nodes, i, function))

    branches = [constant, terminal, *map(call, primitives.functions)]

    def step(done: Array, nodes: Array) -> Array:
        i = tape.sizes[0] - 1 - done
        token = take(tokens, i)
        opcode = jnp.maximum(token - primitives.first_function + 2, token != CONSTANT)
        return put(nodes, lax.switch(opcode, branches, nodes, i), i)

    return lax.fori_loop(index(0), tape.sizes[0], step, nodes)


def backward(primitives: Primitives, tape: Tape, nodes: Array, slopes: Array) -> Array:
    """`[L, B]` The first row of `slopes`, times the tree's derivative by each node's value.

    Subtrees without a free constant are passed over, and keep what `slopes` held.
    """
    tokens, _, depths = tape.tree
    firsts = np.cumsum([0, *primitives.arities[:-1]], dtype=np.int32)

    def partial(function: Function, k: int) -> Callable[[Array, Array], Array]:
        def branch(slopes: Array, parent: Array) -> Array:
            given = _arguments(tape, nodes, parent, function)

            def along(value: Array) -> Array:
                return function.apply(*given[:k], value, *given[k + 1 :])

            return jax.jvp(along, [given[k]], [take(slopes, parent)])[1]

        return branch

    branches = [partial(f, k) for f in primitives.functions for k in range(f.arity)]

    def wanted(i: Array) -> Array:
        """The first node from `i` on that has a constant under it."""
        return lax.while_loop(
            lambda i: (i < tape.sizes[0]) & (take(tape.constants, i) == 0),
            lambda i: i + take(tape.sizes, i),
            i,
        )

    def step(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        i, path, slopes = carry  # the path holds the last node at each depth
        parent = take(path, take(depths, i) - 2)
        k = sum(take(tape.arguments, parent, k) < i for k in range(primitives.max_arity))
        opcode = take(jnp.asarray(firsts), take(tokens, parent)) + k
        slopes = put(slopes, lax.switch(opcode, branches, slopes, parent), i)
        return wanted(i + 1), put(path, i, take(depths, i) - 1), slopes

    start = wanted(index(1)), jnp.zeros(len(tokens), jnp.uint32), slopes
    return lax.while_loop(lambda carry: carry[0] < tape.sizes[0], step, start)[2]


def _arguments(tape: Tape, nodes: Array, i: Array, function: Function) -> list[Array]:
    return [take(nodes, take(tape.arguments, i, k)) for k in range(function.arity)]
