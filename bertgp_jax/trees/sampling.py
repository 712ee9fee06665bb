"""Random trees: Koza's grow, full and ramped half-and-half methods."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.indexing import pick
from bertgp_jax.errors import InputError
from bertgp_jax.trees.expression import MAX_DEPTH, MAX_NODES
from bertgp_jax.trees.primitives import CONSTANT, FIRST_TERMINAL, PAD, Primitives
from bertgp_jax.trees.tree import Tree


@dataclasses.dataclass(frozen=True)
class TreeSpace:
    """The trees that evolution may visit.

    Attributes:
        primitives: Their vocabulary.
        max_depth: A lone terminal has depth 1.
        max_nodes: The most nodes of one tree.
        constants: If given, the range of random constants, which count as one more terminal.
    """

    primitives: Primitives
    max_depth: int = 8
    max_nodes: int = 255
    constants: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.max_depth <= MAX_DEPTH or not 1 <= self.max_nodes <= MAX_NODES:
            raise InputError(f"max_depth must lie in 1..{MAX_DEPTH}, max_nodes in 1..{MAX_NODES}")

    @property
    def length(self) -> int:
        """`L`, the padded length."""
        return min(self.max_nodes, self.primitives.full_size(self.max_depth))


def random_tree(
    key: Array, space: TreeSpace, depths: tuple[int, int], full_chance: float = 0.0
) -> Tree:
    """One tree, built in prefix order. When its nodes run out, leaves complete it.

    Args:
        key: The random key.
        space: Where the tree lives.
        depths: Its maximum depth is drawn uniformly from these bounds, both included.
        full_chance: The chance that every branch reaches that depth. Otherwise the tree is
            grown: its root is a function, and each other node any function or terminal alike.
    """
    primitives = space.primitives
    least, bound = depths
    steps = min(space.length, primitives.full_size(bound))
    leaves = len(primitives.terminals) + (space.constants is not None)
    functions = len(primitives.functions)
    draws = jax.random.uniform(key, (2 + 3 * steps,))
    limit, full = least + pick(draws[0], bound - least + 1), draws[1] < full_chance
    kind, choice, amount = lax.split(draws[2:], [steps] * 3)
    branches = full | (kind < functions / (functions + leaves)) | (jnp.arange(steps) == 0)
    function = primitives.first_function + pick(choice, functions)
    leaf = (CONSTANT if space.constants else FIRST_TERMINAL) + pick(choice, leaves)
    slot = jnp.arange((primitives.max_arity - 1) * (bound - 1) + 1)

    def place(carry: tuple[Array, Array], draw: tuple[Array, ...]) -> tuple[tuple, tuple]:
        waiting, count = carry  # a stack of the depths of the places still to fill
        position, branch, function, arity, leaf = draw
        level = jnp.where(slot == count - 1, waiting, 0).max()
        branch &= (count > 0) & (level < limit) & (position + count + arity <= space.length)
        token = jnp.where(branch, function, jnp.where(count > 0, leaf, PAD))
        waiting = jnp.where(slot >= count - 1, level + 1, waiting)
        return (waiting, jnp.maximum(count - 1 + branch * arity, 0)), (token, level)

    arity = jnp.asarray(primitives.arities)[function]
    places = (jnp.arange(steps), branches, function, arity, leaf)
    _, (tokens, levels) = lax.scan(place, (jnp.ones(len(slot), jnp.int32), jnp.int32(1)), places)
    low, high = space.constants or (0.0, 0.0)
    values = jnp.where(tokens == CONSTANT, low + amount * (high - low), 0)
    tree = Tree(tokens, values, levels)
    return jax.tree.map(lambda field: jnp.pad(field, (0, space.length - steps)), tree)


def ramped_half_and_half(
    space: TreeSpace, depths: tuple[int, int], trees: int = 2
) -> Callable[[Array], Tree]:
    """Samples one `[trees, L]` individual; each tree draws a depth, and is full or grown."""
    low, high = depths
    if not 1 <= low <= high <= space.max_depth:
        raise InputError(f"initial depths {depths} must rise from 1 to at most {space.max_depth}")

    one = functools.partial(random_tree, space=space, depths=depths, full_chance=0.5)
    return lambda key: batched(one)(jax.random.split(key, trees))
