"""Trees as padded prefix arrays, and the index arithmetic that edits them.

Each node carries its depth, so a subtree is the run of deeper nodes after its root and no
edit needs to know the arities. Axes: `L` padded length, `T` trees per individual.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.genomes.primitives import PAD

T = TypeVar("T")


class Tree(NamedTuple):
    """One tree in prefix order, or a batch of them, padded to the length `L`.

    An individual is `[T, L]` and a population `[P, T, L]`. Padding is zero in every field, so equal
    trees have equal arrays.

    Attributes:
        tokens: `[..., L]` int32. Each node's index in `Primitives.names`.
        values: `[..., L]` Each constant's value; 0 at other nodes.
        depths: `[..., L]` int32. Each node's depth; the root's is 1.

    >>> from bertgp_jax.genomes.primitives import Primitives
    >>> from bertgp_jax.genomes.tree.text import parse
    >>> tree = parse(Primitives(("x", "y")), "x + 0.5", length=4)
    >>> tree.tokens.tolist(), tree.values.tolist(), tree.depths.tolist()
    ([4, 2, 1, 0], [0.0, 0.0, 0.5, 0.0], [1, 2, 2, 0])
    """

    tokens: Array
    values: Array
    depths: Array


class Derivation(NamedTuple):
    """A tree that records how an ambiguous grammar made it. It serves wherever a `Tree` does."""

    tokens: Array
    values: Array
    depths: Array
    productions: Array  # [..., L] the number of the production that made each node
    places: Array  # [..., L] the type that the grammar requires at each node


def size(tree: Tree) -> Array:
    """The number of nodes of each tree."""
    return (tree.tokens != PAD).sum(axis=-1, dtype=jnp.int32)


def is_function(tree: Tree) -> Array:
    """`[L]` Whether each node has children."""
    return jnp.append(tree.depths[1:], 0) > tree.depths


def subtree_end(tree: Tree, root: ArrayLike) -> Array:
    """The position after the last node of the subtree at `root`."""
    position = jnp.arange(len(tree.depths), dtype=jnp.int32)
    outside = (position > root) & (tree.depths <= tree.depths[root])
    return jnp.where(outside, position, len(position)).min()


def graft(
    tree: Tree, at: ArrayLike, donor: Tree, root: ArrayLike, max_depth: int
) -> tuple[Tree, Array]:
    """Replaces one subtree of a tree by one subtree of a donor.

    Args:
        tree: `[L]` The tree to edit.
        at: The position of the subtree that is replaced.
        donor: `[L]` The tree that gives the new subtree.
        root: The position of that subtree in the donor.
        max_depth: The greatest depth that the result may have.

    Returns:
        The new tree, and whether it fits. A result that is deeper than `max_depth` or longer than
        `L` does not fit, and `tree` is returned unchanged.

    >>> from bertgp_jax.genomes.primitives import Primitives
    >>> from bertgp_jax.genomes.tree.text import parse, to_text
    >>> primitives = Primitives(("x", "y"))
    >>> tree, donor = parse(primitives, "x + y", 7), parse(primitives, "y * y", 7)
    >>> child, fits = jax.jit(graft)(tree, 1, donor, 0, 8)
    >>> to_text(primitives, child), bool(fits)
    ('(+ (* y y) y)', True)
    """
    length = len(tree.tokens)
    added = subtree_end(donor, root) - root
    growth = added - (subtree_end(tree, at) - at)
    position = jnp.arange(length, dtype=jnp.int32)
    donor = donor._replace(depths=donor.depths + tree.depths[at] - donor.depths[root])
    if isinstance(tree, Derivation):
        donor = donor._replace(places=jnp.where(position == root, tree.places[at], donor.places))

    def join(own: Array, given: Array) -> Array:
        middle = given.at[position - at + root].get(mode="clip")
        tail = own.at[position - growth].get(mode="fill", fill_value=0)
        return jnp.where(position < at, own, jnp.where(position < at + added, middle, tail))

    child = jax.tree.map(join, tree, donor)
    fits = (size(tree) + growth <= length) & (child.depths.max() <= max_depth)
    return choose(fits, child, tree), fits


def choose(condition: ArrayLike, first: T, second: T) -> T:
    """Selects the pytree `first` where `condition` holds, and the pytree `second` elsewhere."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


def member(trees: Tree, number: ArrayLike) -> Tree:
    """One entry of a batch: an individual of a population, or a tree of an individual."""
    return jax.tree.map(lambda field: field[number], trees)


def with_member(trees: Tree, number: ArrayLike, tree: Tree) -> Tree:
    """The `[T, L]` individual with tree `number` replaced."""
    return choose((jnp.arange(len(trees.tokens)) == number)[:, None], tree, trees)


def first_copies(genomes: Tree) -> Array:
    """`[P]` The index of each individual's first equal copy; its own after a hash collision."""
    if len(genomes.tokens) == 1:  # as in every test of a rule; it saves compiling the sort
        return jnp.zeros(1, int)
    tokens = genomes.tokens.reshape(len(genomes.tokens), -1).astype(jnp.uint32)
    values = genomes.values.reshape(tokens.shape)
    weights = np.random.default_rng(0).integers(2**32, size=tokens.shape[1], dtype=np.uint32)
    words = tokens + jax.lax.bitcast_convert_type(values.astype(jnp.float32), jnp.uint32) // 8
    hashes = (words * weights).sum(axis=1, dtype=jnp.uint32)
    order, number = jnp.argsort(hashes, stable=True), jnp.arange(len(tokens))
    first = order[jnp.searchsorted(hashes[order], hashes)]
    same = ((tokens[first] == tokens) & (values[first] == values)).all(axis=1)
    return jnp.where(same, first, number)
