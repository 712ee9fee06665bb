"""Random trees: Koza's grow, full and ramped half-and-half methods."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.indexing import pick
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import MAX_DEPTH, MAX_NODES, Expression
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, PAD, Primitives
from bertgp_jax.genomes.tree.grammar import Grammar, derive, parsed
from bertgp_jax.genomes.tree.tree import Derivation, Tree


@dataclasses.dataclass(frozen=True)
class TreeSpace:
    """The set of trees that sampling and variation may produce.

    Attributes:
        primitives: The terminals and functions.
        max_depth: The greatest depth of a tree. A lone terminal has depth 1.
        max_nodes: The most nodes of one tree.
        constants: If given, the range of random constants, which count as one more terminal.
        grammar: If given, sampling and variation yield only its trees.
        leaf_chance: The chance that a grown node is a leaf. By default all tokens are equally
            likely, which gives very small trees when there are hundreds of terminals.
        constant_chance: The chance that a leaf is a constant; by default, that of any terminal.

    >>> TreeSpace(Primitives(("x", "y")), max_depth=4).length
    15
    """

    primitives: Primitives
    max_depth: int = 8
    max_nodes: int = 255
    constants: tuple[float, float] | None = None
    grammar: Grammar | None = None
    leaf_chance: float | None = None
    constant_chance: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.max_depth <= MAX_DEPTH or not 1 <= self.max_nodes <= MAX_NODES:
            raise InputError(f"max_depth must lie in 1..{MAX_DEPTH}, max_nodes in 1..{MAX_NODES}")

    @property
    def length(self) -> int:
        """`L`, the padded length."""
        return min(self.max_nodes, self.primitives.full_size(self.max_depth))

    @property
    def derived(self) -> Grammar | None:
        """The grammar, if its trees are `Derivation`s."""
        return self.grammar if self.grammar and self.grammar.ambiguous else None

    def holds(self, expression: Expression) -> bool:
        """Whether an expression is within the limits, the vocabulary and any BNF grammar."""
        heads = {node.head for node, _ in expression.nodes() if isinstance(node.head, str)}
        fits = expression.depth <= self.max_depth and expression.size <= self.length
        return fits and heads <= set(self.primitives.names) and self.derives(expression)

    def derives(self, expression: Expression) -> bool:
        """Whether an expression is in the language of the BNF grammar, if there is one."""
        return not self.derived or parsed(self.primitives, self.derived, expression) is not None

    def free_nodes(self, expression: Expression) -> np.ndarray:
        """`[nodes]` Which nodes of an expression are not fixed numbers of the BNF grammar."""
        assert self.derived
        found: Any = parsed(self.primitives, self.derived, expression)
        return np.isnan(self.derived.literals[found[:, 0]])


def random_tree(
    key: Array,
    space: TreeSpace,
    depths: tuple[int, int],
    full_chance: float = 0.0,
    kind: Array | None = None,
) -> Tree:
    """Samples one `[L]` tree, in prefix order. Near the limit on nodes, leaves complete it.

    Args:
        key: The random key.
        space: The vocabulary and the limits.
        depths: The tree's maximum depth is drawn uniformly from these bounds, both included.
        full_chance: The chance that every branch reaches that depth. Otherwise the tree is
            grown: its root is a function, and each other node any function or terminal alike.
        kind: Under a grammar, the tree's type; by default, any that a whole tree may have.
    """
    if space.derived:
        return _derivation(key, space, space.derived, depths, full_chance, kind)
    least, bound = depths
    deepest = max(bound, space.grammar.deepest if space.grammar else 1)
    steps = min(space.length, space.primitives.full_size(deepest))
    draws = jax.random.uniform(key, (2 + 3 * steps,))
    limit, full = least + pick(draws[0], bound - least + 1), draws[1] < full_chance
    shape, choice, amount = lax.split(draws[2:], [steps] * 3)
    if space.grammar:
        tokens, levels, *_ = derive(jnp.append(shape[0], choice), space.grammar, kind, limit, full)
    else:
        tokens, levels = _untyped(shape, choice, space, bound, limit, full)
    low, high = space.constants or (0.0, 0.0)
    values = jnp.where(tokens == CONSTANT, low + amount * (high - low), 0)
    tree = Tree(tokens.astype(jnp.int32), values, levels.astype(jnp.int32))
    return jax.tree.map(lambda field: jnp.pad(field, (0, space.length - steps)), tree)


def _derivation(
    key: Array,
    space: TreeSpace,
    grammar: Grammar,
    depths: tuple[int, int],
    full_chance: float,
    kind: Array | None,
) -> Any:
    """Samples a tree of an ambiguous grammar. `depths` count from its type's least depth."""
    kind = jnp.int32(grammar.roots.argmax()) if kind is None else kind
    draws, least = jax.random.uniform(key, (2, 1 + space.length)), grammar.depths.min(axis=1)
    limit = jnp.asarray(least)[kind] + depths[0] - 1 + pick(draws[0, 0], depths[1] - depths[0] + 1)
    limit, full = jnp.minimum(limit, space.max_depth), draws[1, 0] < full_chance
    tokens, *rest = (x.astype(jnp.int32) for x in derive(draws[0], grammar, kind, limit, full))
    return Derivation(tokens, constant_values(draws[1, 1:], space, tokens, rest[1]), *rest)


def constant_values(uniform: Array, space: TreeSpace, tokens: Array, productions: Array) -> Array:
    """The values of a derivation's new nodes: the grammar's literal, or else a random constant."""
    assert space.derived
    low, high = space.constants or (0.0, 1.0)
    literals = jnp.asarray(space.derived.literals, float)[productions]
    values = jnp.where(jnp.isnan(literals), low + uniform * (high - low), literals)
    return jnp.where(tokens == CONSTANT, values, 0)


def random_leaf(uniform: Array, space: TreeSpace) -> Array:
    """Turns a uniform draw into the token of a terminal or of a constant."""
    terminals, chance = len(space.primitives.terminals), space.constant_chance
    if not space.constants:
        return FIRST_TERMINAL + pick(uniform, terminals)
    if chance is None:
        return CONSTANT + pick(uniform, terminals + 1)
    terminal = FIRST_TERMINAL + pick((uniform - chance) / (1 - chance), terminals)
    return jnp.where(uniform < chance, CONSTANT, terminal)


def _untyped(
    shape: Array, choice: Array, space: TreeSpace, bound: int, limit: Array, full: Array
) -> tuple[Array, Array]:
    """Samples tokens and depths from two uniform draws a node. `limit` is at most `bound`."""
    primitives, steps = space.primitives, len(shape)
    leaves = len(primitives.terminals) + (space.constants is not None)
    functions = len(primitives.functions)
    inner = functions / (functions + leaves) if space.leaf_chance is None else 1 - space.leaf_chance
    branches = full | (shape < inner) | (jnp.arange(steps) == 0)
    function, leaf = primitives.first_function + pick(choice, functions), random_leaf(choice, space)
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
    return lax.scan(place, (jnp.ones(len(slot), jnp.int32), jnp.int32(1)), places)[1]


def ramped_half_and_half(
    space: TreeSpace, depths: tuple[int, int], trees: int = 2
) -> Callable[[Array], Tree]:
    """Makes Koza's sampler, in which each tree draws a depth and is either full or grown.

    Args:
        space: The vocabulary and the limits.
        depths: The least and the greatest depth that a tree may draw.
        trees: `T`, the number of trees in an individual.

    Returns:
        A function from a key to one `[T, L]` individual.

    >>> sample = ramped_half_and_half(TreeSpace(Primitives(("x", "y")), max_depth=4), (2, 3))
    >>> jax.eval_shape(sample, jax.random.key(0)).tokens.shape
    (2, 15)
    """
    low, high = depths
    if not 1 <= low <= high <= space.max_depth:
        raise InputError(f"initial depths {depths} must rise from 1 to at most {space.max_depth}")

    one = functools.partial(random_tree, space=space, depths=depths, full_chance=0.5)
    return lambda key: batched(one)(jax.random.split(key, trees))
