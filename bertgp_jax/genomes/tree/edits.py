"""Small mutations, which keep most of a tree. They suit trees whose constants are fitted.

`hoist` and `nudge` respect any grammar, and `point_mutation` and `insertion` one in BNF.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend.indexing import pick, take
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL
from bertgp_jax.genomes.tree.grammar import Grammar, accepts, free_constants, weighted_choice
from bertgp_jax.genomes.tree.sampling import TreeSpace, constant_values, random_leaf, random_tree
from bertgp_jax.genomes.tree.tree import Tree, choose, graft, member, size, subtree_end, with_member
from bertgp_jax.genomes.tree.variation import TreeOperator, donations, random_point

_Edit = Callable[[Array, Array, Tree], Tree]
"""`edit(key, four uniform draws, tree)`."""


def point_mutation(space: TreeSpace) -> TreeOperator:
    """Gives one node another token of its arity."""
    if space.derived:
        return _other_production(space, space.derived)
    arities = space.primitives.arities
    counts = np.bincount(arities)
    tables = np.argsort(arities, kind="stable"), counts.cumsum() - counts, counts
    low, high = space.constants or (0.0, 0.0)

    def edit(key: Array, draws: Array, tree: Tree) -> Tree:
        by_arity, firsts, counts = (jnp.asarray(table, jnp.int32) for table in tables)
        at = pick(draws[0], size(tree))
        arity = jnp.asarray(arities)[tree.tokens[at]]
        function = take(by_arity, take(firsts, arity) + pick(draws[1], take(counts, arity)))
        token = jnp.where(arity == 0, random_leaf(draws[1], space), function)
        value = jnp.where(token == CONSTANT, low + draws[2] * (high - low), 0)
        changed = Tree(token, value, tree.depths)
        return choose(jnp.arange(len(tree.tokens)) == at, changed, tree)

    return _on_one_tree(edit)


def _other_production(space: TreeSpace, grammar: Grammar) -> TreeOperator:
    """Gives one node another production of its place that takes the same arguments."""

    def edit(key: Array, draws: Array, tree: Any) -> Tree:
        at = pick(draws[0], size(tree))
        tables = grammar.tokens, grammar.numbers, grammar.arguments, grammar.weights
        tokens, numbers, arguments, weights = (
            take(jnp.asarray(x), tree.places[at]) for x in tables
        )
        alike = (arguments == arguments[(numbers == tree.productions[at]).argmax()]).all(axis=1)
        k = weighted_choice(draws[1], weights * alike)
        value = constant_values(draws[2], space, tokens[k], numbers[k])
        changed = tree._replace(tokens=tokens[k], values=value, productions=numbers[k])
        return choose(jnp.arange(len(tree.tokens)) == at, changed, tree)

    return _on_one_tree(edit)


def insertion(space: TreeSpace) -> TreeOperator:
    """Puts a random function above a node, with random leaves as its other arguments."""

    def edit(key: Array, draws: Array, tree: Tree) -> Tree:
        at, frame = pick(draws[0], size(tree)), random_tree(key, space, (2, 2))
        return _wrapped(space, tree, at, frame, 1 + pick(draws[1], size(frame) - 1))

    def derived(key: Array, draws: Array, tree: Any) -> Tree:
        assert space.derived
        at = pick(draws[0], size(tree))
        frame: Any = random_tree(key, space, (2, 3), kind=tree.places[at])
        holes = accepts(space.derived, frame.places, tree.productions[at]) & (frame.depths > 1)
        grown = _wrapped(space, tree, at, frame, weighted_choice(draws[1], 1.0 * holes))
        return choose(holes.any(), grown, tree)

    return _on_one_tree(derived if space.derived else edit)


def new_term(space: TreeSpace, depth: int = 3) -> TreeOperator:
    """Turns a subtree s into s + 0 × a random tree, which is no worse once the 0 is fitted."""
    plus, times = map(space.primitives.names.index, "+*")
    nodes = [(plus, 1), (FIRST_TERMINAL, 2), (times, 2), (CONSTANT, 3), (FIRST_TERMINAL, 3)]
    tokens, depths = np.array(nodes + [(0, 0)] * space.length, np.int32)[: space.length].T

    def edit(key: Array, draws: Array, tree: Tree) -> Tree:
        frame = Tree(jnp.asarray(tokens), jnp.zeros_like(tree.values), jnp.asarray(depths))
        frame, _ = graft(frame, 4, random_tree(key, space, (1, depth)), 0, space.max_depth)
        at = jnp.where(draws[0] < 0.5, 0, pick(draws[1], size(tree)))
        return _wrapped(space, tree, at, frame, 1)

    return _on_one_tree(edit) if space.length >= len(nodes) else lambda key, first, second: first


def hoist(space: TreeSpace) -> TreeOperator:
    """Replaces a function by one of its arguments."""

    def edit(key: Array, draws: Array, tree: Tree) -> Tree:
        at, position = random_point(draws[:2], tree, 1.0), jnp.arange(len(tree.tokens))
        inside = (position > at) & (position < subtree_end(tree, at))
        allowed = inside & (tree.depths == tree.depths[at] + 1) & donations(space, tree, at, tree)
        root = random_point(draws[2:], tree, 0.6, allowed)
        return choose(allowed.any(), graft(tree, at, tree, root, space.max_depth)[0], tree)

    return _on_one_tree(edit)


def nudge(space: TreeSpace) -> TreeOperator:
    """Moves one constant by up to half of the constants' range; small moves are the likeliest."""
    low, high = space.constants or (0.0, 1.0)

    def edit(key: Array, draws: Array, tree: Tree) -> Tree:
        constants = free_constants(space.grammar, tree)
        chosen = constants & (constants.cumsum() - 1 == pick(draws[0], constants.sum()))
        move = (draws[1] - 0.5) * (high - low) * 0.02 ** draws[2]
        return tree._replace(values=jnp.where(chosen, tree.values + move, tree.values))

    return _on_one_tree(edit)


def _wrapped(space: TreeSpace, tree: Tree, at: Array, frame: Tree, hole: Array | int) -> Tree:
    """Puts the subtree at `at` into `frame` at node `hole`, and the result in its place."""
    filled, fits = graft(frame, hole, tree, at, space.max_depth)
    return choose(fits, graft(tree, at, filled, 0, space.max_depth)[0], tree)


def _on_one_tree(edit: _Edit) -> TreeOperator:
    def operator(key: Array, first: Tree, second: Tree) -> Tree:
        point_key, tree_key = jax.random.split(key)
        draws = jax.random.uniform(point_key, (5,))
        role = pick(draws[0], len(first.tokens))
        return with_member(first, role, edit(tree_key, draws[1:], member(first, role)))

    return operator
