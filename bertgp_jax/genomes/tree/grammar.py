"""Typed trees: a grammar says which types each token takes and gives.

Axes: `Y` types, `K` productions of one type, `A` the largest arity. Type number `Y` is "none":
an absent argument, or the type of a node that breaks the grammar.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.indexing import put, take
from bertgp_jax.genomes.primitives import PAD, Primitives
from bertgp_jax.genomes.tree.folding import fold
from bertgp_jax.genomes.tree.tree import Tree

_NEVER = 10**6


class Production(NamedTuple):
    token: int
    result: int
    arguments: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Grammar:
    """Productions as tables; `grammar_of` builds them."""

    tokens: np.ndarray  # [Y, K]
    arguments: np.ndarray  # [Y, K, A]
    weights: np.ndarray  # [Y, K]; those of one token sum to 1
    depths: np.ndarray  # [Y, K] the least depth of a tree that starts so
    nodes: np.ndarray  # [Y, K] the fewest nodes of a tree of that depth
    closing: np.ndarray  # [Y] the same for a type: what it takes to complete an open place
    results: np.ndarray  # [tokens, Y + 1, ...] by the types of the arguments
    roots: np.ndarray  # [Y] whether a whole tree may have the type

    @property
    def none(self) -> int:
        return len(self.tokens)

    @property
    def deepest(self) -> int:
        """The depth that the most demanding type needs."""
        least = self.depths.min(axis=1)
        return int(least[least < _NEVER].max())


def grammar_of(
    primitives: Primitives, productions: Sequence[Production], roots: Sequence[bool]
) -> Grammar:
    """`roots` has an entry for each type. A token and its arguments' types give one result."""
    count, width = len(roots), primitives.max_arity
    by_type = [[p for p in productions if p.result == kind] for kind in range(count)]
    tokens = np.zeros((count, max(map(len, by_type))), np.int32)
    arguments = np.full((*tokens.shape, width), count, np.int32)
    results = np.full((len(primitives.names), *[count + 1] * width), count, np.int16)
    for kind, own in enumerate(by_type):
        for k, (token, _, taken) in enumerate(own):
            tokens[kind, k], arguments[kind, k, : len(taken)] = token, taken
            results[token][tuple(arguments[kind, k])] = kind

    least, closing = (np.array([_NEVER] * count + [0]) for _ in range(2))
    for level in range(1, count + 2):
        depths = np.where(tokens != PAD, 1 + least[arguments].max(axis=2), _NEVER)
        nodes = np.where(tokens != PAD, 1 + closing[arguments].sum(axis=2), _NEVER)
        reached = (least[:-1] == _NEVER) & (depths.min(axis=1) == level)
        least[:-1][reached] = level
        closing[:-1][reached] = np.where(depths == level, nodes, _NEVER).min(axis=1)[reached]
    # Of the ways to use one token, those that can end sooner are likelier.
    weights = np.where(depths < _NEVER, 0.5 ** np.minimum(nodes, 60), 0)
    totals = ((tokens[:, :, None] == tokens[:, None]) * weights[:, None]).sum(axis=2)
    weights /= np.where(totals > 0, totals, 1)
    return Grammar(
        tokens, arguments, weights, depths, nodes, closing[:-1], results, np.array(roots)
    )


def types_of(primitives: Primitives, grammar: Grammar, tree: Tree) -> Array:
    """`[L]` Each node's type."""
    results = jnp.asarray(grammar.results, jnp.int32)
    none = jnp.int32(grammar.none)
    return fold(primitives, tree, lambda token, children: take(results, token, *children), none)


def derive(
    draws: Array, grammar: Grammar, kind: Array | None, limit: Array, full: Array
) -> tuple[Array, Array]:
    """The tokens and depths of a random tree, with a node at most for each draw but the first.

    Args:
        draws: Uniform numbers.
        grammar: It must have a lone leaf among its whole trees.
        kind: The tree's type; None draws that of a whole tree.
        limit: Its depth at most, unless its type needs more.
        full: Whether to take functions wherever one fits; otherwise only at the root.
    """
    room, width = len(draws) - 1, grammar.arguments.shape[2]
    table = jax.tree.map(jnp.asarray, dataclasses.asdict(grammar))
    least = table["depths"].min(axis=1)
    if kind is None:
        fits = table["roots"] & (least <= limit) & (table["closing"] <= room)
        kind = _weighted(draws[0], jnp.where(fits, 0.5 ** table["closing"], 0))
    limit = jnp.maximum(limit, take(least, kind))

    def place(carry: tuple[Array, ...], draw: Array) -> tuple[tuple[Array, ...], tuple]:
        waiting, top, promised = carry  # a stack of open places, and the nodes used or needed
        wanted, level = take(waiting, top)
        depths, nodes = take(table["depths"], wanted), take(table["nodes"], wanted)
        growth = nodes - take(table["closing"], wanted)
        fits = (level + depths - 1 <= limit) & ((promised + growth <= room) | (growth <= 0))
        branches = fits & (depths > 1)
        fits = jnp.where((full | (level == 1)) & branches.any(), branches, fits)
        choice = _weighted(draw, jnp.where(fits, take(table["weights"], wanted), 0))
        opened = take(table["arguments"], wanted, choice)
        arity, going = (opened != grammar.none).sum(dtype=jnp.int32), top < bottom
        # The arguments go on the stack in order, ending at the place that they replace.
        entries = jnp.stack([jnp.roll(opened, width - arity), jnp.full(width, level + 1)], axis=1)
        carry = (
            put(waiting, entries, top + 1 - width),
            jnp.where(going, top + 1 - arity, top),
            promised + take(growth, choice),
        )
        return carry, (going * take(table["tokens"], wanted, choice), going * level)

    bottom = room + width
    first = jnp.stack([kind, 1]).astype(jnp.int32)
    waiting = put(jnp.zeros((bottom + 1, 2), jnp.int32), first, bottom - 1)
    start: tuple[Array, ...] = (waiting, jnp.int32(bottom - 1), take(table["closing"], kind))
    return lax.scan(place, start, draws[1:])[1]


def _weighted(uniform: Array, weights: Array) -> Array:
    """An index, with a chance in proportion to its weight."""
    bounds = weights.cumsum()
    last = jnp.where(weights > 0, jnp.arange(len(weights)), 0).max()
    return jnp.where(
        (weights > 0) & (bounds > uniform * bounds[-1]), jnp.arange(len(weights)), last
    ).min()
