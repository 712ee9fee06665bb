"""Crossover and mutation at random points, for individuals of `[T, L]` trees.

An operator maps a key and two parents to one child. A child that would be too deep or too
long falls back to its first parent, as does one for which a grammar allows no donor.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import pick
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.genomes.tree.grammar import accepts, types_of
from bertgp_jax.genomes.tree.sampling import TreeSpace, random_tree
from bertgp_jax.genomes.tree.tree import (
    Derivation,
    Tree,
    choose,
    graft,
    is_function,
    member,
    with_member,
)

TreeOperator = Callable[[Array, Tree, Tree], Tree]
"""`operator(key, first, second)` gives one child of two `[T, L]` parents."""
RegrowFn = Callable[[Array, Tree, Array, Array], Tree]
"""`grow(key, parent, role, at)` gives the parent with a new subtree at that node."""


def random_point(
    draws: Array, tree: Tree, function_chance: float, allowed: Array | bool = True
) -> Array:
    """Picks the position of a random node.

    Args:
        draws: `[2]` Uniform random numbers.
        tree: `[L]` The tree.
        function_chance: The chance of picking a function, if both kinds of node are allowed.
        allowed: `[L]` The nodes that may be picked.
    """
    inner = is_function(tree) & allowed
    leaves = ~is_function(tree) & (tree.tokens != PAD) & allowed
    takes_inner = ((draws[0] < function_chance) & inner.any()) | ~leaves.any()
    seen = jnp.where(takes_inner, inner, leaves).cumsum()
    return (seen <= pick(draws[1], seen[-1])).sum()


def donations(space: TreeSpace, tree: Tree, at: Array, donor: Tree) -> Array:
    """`[L]` Which of the donor's subtrees the grammar, if any, lets replace the one at `at`."""
    if space.grammar is None:
        return donor.tokens != PAD
    if isinstance(tree, Derivation) and isinstance(donor, Derivation):
        return accepts(space.grammar, tree.places[at], donor.productions)
    own, offered = (types_of(space.primitives, space.grammar, each) for each in (tree, donor))
    may_be_root = jnp.append(space.grammar.roots, False)[offered]
    return jnp.where(at == 0, may_be_root, (offered == own[at]) & (offered != space.grammar.none))


def regrow(key: Array, space: TreeSpace, parent: Tree, role: Array, at: Array, depth: int) -> Tree:
    """Replaces one subtree of an individual by a random subtree.

    Args:
        key: The random key.
        space: The vocabulary and the limits.
        parent: `[T, L]` The individual.
        role: Which of its trees is edited.
        at: The position of the subtree in that tree.
        depth: The greatest depth of the new subtree.
    """
    tree = member(parent, role)
    if space.grammar is None:
        grown, _ = graft(tree, at, random_tree(key, space, (1, depth)), 0, space.max_depth)
        return with_member(parent, role, grown)
    kind = (
        tree.places
        if isinstance(tree, Derivation)
        else types_of(space.primitives, space.grammar, tree)
    )[at]
    subtree = random_tree(key, space, (1, depth), kind=kind)
    grown, _ = graft(tree, at, subtree, 0, space.max_depth)
    return with_member(parent, role, choose(kind == space.grammar.none, tree, grown))


def transplant(
    space: TreeSpace, parent: Tree, role: Array, at: Array, donor: Tree, scores: Array
) -> Tree:
    """Replaces one subtree of an individual by the donor's subtree with the highest score.

    Args:
        space: The vocabulary and the limits.
        parent: `[T, L]` The individual.
        role: Which tree is edited, and which of the donor's trees gives the subtree.
        at: The position of the subtree that is replaced.
        donor: `[T, L]` The other parent.
        scores: `[L]` A score for each node of the donor's tree, as the root of a subtree.
    """
    tree, offered = member(parent, role), member(donor, role)
    allowed = donations(space, tree, at, offered)
    root = jnp.where(allowed, scores, -jnp.inf).argmax()
    child, _ = graft(tree, at, offered, root, space.max_depth)
    return with_member(parent, role, choose(allowed.any(), child, tree))


def at_random(space: TreeSpace, depth: int) -> RegrowFn:
    """Makes the `RegrowFn` that grows random subtrees of up to this depth."""
    return lambda key, parent, role, at: regrow(key, space, parent, role, at, depth)


def crossover(space: TreeSpace, function_chance: float = 0.9) -> TreeOperator:
    """Makes subtree crossover for individuals of several trees.

    The first parent's tree of one random role receives a random subtree from the second parent's.
    The child's other trees are the second parent's. Only this one child is returned: its sibling
    is as likely to arise when the parents are drawn in the other order.

    Args:
        space: The vocabulary and the limits.
        function_chance: The chance that each crossover point is a function rather than a leaf.

    Returns:
        `operator(key, first, second)`, which maps two `[T, L]` parents to one child.

    >>> from bertgp_jax.genomes.primitives import Primitives
    >>> from bertgp_jax.genomes.tree.text import parse, to_text
    >>> primitives = Primitives(("x", "y"))
    >>> first, second = (member(parse(primitives, x, 7), None) for x in ("x + x", "y * y"))
    >>> cross = jax.jit(crossover(TreeSpace(primitives, max_depth=3), function_chance=0.0))
    >>> child = cross(jax.random.key(0), first, second)
    >>> to_text(primitives, member(child, 0)) in ("(+ x y)", "(+ y x)")
    True
    """

    def operator(key: Array, first: Tree, second: Tree) -> Tree:
        draws = jax.random.uniform(key, (5,))
        role = pick(draws[0], len(first.tokens))
        tree, donor = member(first, role), member(second, role)
        at = random_point(draws[1:3], tree, function_chance)
        allowed = donations(space, tree, at, donor)
        root = random_point(draws[3:], donor, function_chance, allowed)
        tree, fits = graft(tree, at, donor, root, space.max_depth)
        return choose(fits & allowed.any(), with_member(second, role, tree), first)

    return operator


def mutation(
    space: TreeSpace, depth: int = 4, function_chance: float = 0.9, grow: RegrowFn | None = None
) -> TreeOperator:
    """Makes subtree mutation, which replaces a random subtree in the tree of one random role.

    Args:
        space: The vocabulary and the limits.
        depth: The greatest depth of the new subtree.
        function_chance: The chance that the mutation point is a function rather than a leaf.
        grow: Makes the child from the mutation point, in place of a random subtree.

    Returns:
        `operator(key, first, second)`, which mutates the `[T, L]` `first` and ignores `second`.

    >>> from bertgp_jax.genomes.primitives import Primitives
    >>> from bertgp_jax.genomes.tree.text import parse, to_text
    >>> primitives = Primitives(("x", "y"))
    >>> parent = member(parse(primitives, "x + x", 7), None)  # an individual of one tree
    >>> mutate = jax.jit(mutation(TreeSpace(primitives, max_depth=3), depth=1, function_chance=1.0))
    >>> to_text(primitives, member(mutate(jax.random.key(0), parent, parent), 0)) in ("x", "y")
    True
    """

    def operator(key: Array, first: Tree, second: Tree) -> Tree:
        point_key, tree_key = jax.random.split(key)
        draws = jax.random.uniform(point_key, (3,))
        role = pick(draws[0], len(first.tokens))
        at = random_point(draws[1:], member(first, role), function_chance)
        return (grow or at_random(space, depth))(tree_key, first, role, at)

    return operator
