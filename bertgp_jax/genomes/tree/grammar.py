"""Typed trees: a grammar says which types each token takes and gives.

Axes: `Y` types, `K` productions of one type, `A` the largest arity. Type number `Y` is "none":
an absent argument, or the type of a node that breaks the grammar. `Q` numbers the distinct
productions from 1; several types may share one.

Where a token and its arguments' types give one result, a tree's types follow from its tokens.
In a grammar that is ambiguous, as most in BNF are, each tree is a `Derivation` and records them.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.indexing import put, take
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import CONSTANT, PAD, Primitives
from bertgp_jax.genomes.tree.folding import fold
from bertgp_jax.genomes.tree.tree import Derivation, Tree

_NEVER = 10**6


class Production(NamedTuple):
    """One way to make a node of the type `result`: a token and its arguments' types."""

    token: int
    result: int
    arguments: tuple[int, ...] = ()
    literal: float | None = None  # the value of a constant that may not change
    weight: float = 1.0  # in an ambiguous grammar


@dataclasses.dataclass(frozen=True, eq=False)
class Grammar:
    """Productions as tables; `grammar_of` builds them."""

    tokens: np.ndarray  # [Y, K]
    arguments: np.ndarray  # [Y, K, A]
    weights: np.ndarray  # [Y, K] a production's relative chance in a random tree
    depths: np.ndarray  # [Y, K] the least depth of a tree with that production at its root
    nodes: np.ndarray  # [Y, K] the fewest nodes of a tree of that depth
    closing: np.ndarray  # [Y] the fewest nodes of a shallowest tree of the type
    results: np.ndarray | None  # [tokens, Y + 1, ...] by the arguments' types, if not ambiguous
    roots: np.ndarray  # [Y] whether a whole tree may have the type
    numbers: np.ndarray  # [Y, K] each production's number, below Q
    literals: np.ndarray  # [Q] each production's fixed constant, or NaN

    @property
    def ambiguous(self) -> bool:
        """Whether a tree's tokens leave its types open, so that it must be a `Derivation`."""
        return self.results is None

    @property
    def none(self) -> int:
        """The type number of an absent argument, or of a node that breaks the grammar."""
        return len(self.tokens)

    @property
    def deepest(self) -> int:
        """The depth that the most demanding type needs."""
        least = self.depths.min(axis=1)
        return int(least[least < _NEVER].max())


def grammar_of(
    primitives: Primitives,
    productions: Sequence[Production],
    roots: Sequence[bool],
    ambiguous: bool = False,
) -> Grammar:
    """Builds the tables of a grammar.

    Args:
        primitives: The vocabulary that the productions' tokens refer to.
        productions: The ways to make each type.
        roots: `[Y]` Whether a whole tree may have each type. An ambiguous grammar has one root.
        ambiguous: Whether a token and its arguments' types can give several types.
    """
    count, width = len(roots), primitives.max_arity
    by_type: list[list[Production]] = [[] for _ in roots]
    for each in productions:
        by_type[each.result].append(each)
    tokens = np.zeros((count, max(map(len, by_type))), np.int32)
    arguments = np.full((*tokens.shape, width), count, np.int32)
    weights, numbers = np.zeros(tokens.shape), np.zeros_like(tokens)
    shape = len(primitives.names), *[count + 1] * width
    results = None if ambiguous else np.full(shape, count, np.int16)
    distinct: dict[tuple[Any, ...], int] = {(PAD, (), None): 0}
    for kind, own in enumerate(by_type):
        for k, (token, _, taken, literal, weight) in enumerate(own):
            tokens[kind, k], arguments[kind, k, : len(taken)] = token, taken
            numbers[kind, k] = distinct.setdefault((token, taken, literal), len(distinct))
            weights[kind, k] = weight
            if results is not None:
                results[token][tuple(arguments[kind, k])] = kind

    least, closing = (np.array([_NEVER] * count + [0]) for _ in range(2))
    for level in range(1, count + 2):
        depths = np.where(tokens != PAD, 1 + least[arguments].max(axis=2), _NEVER)
        nodes = np.where(tokens != PAD, 1 + closing[arguments].sum(axis=2), _NEVER)
        if not (reached := (least[:-1] == _NEVER) & (depths.min(axis=1) == level)).any():
            break
        least[:-1][reached] = level
        fewest = np.where(depths == level, nodes, _NEVER).min(axis=1)
        closing[:-1][reached] = fewest[reached].clip(max=_NEVER)
    if (
        not ambiguous
    ):  # Tokens are equally likely. Of a token's productions, short ones are likelier.
        weights = np.where(depths < _NEVER, 0.5 ** np.minimum(nodes, 60), 0)
        totals = ((tokens[:, :, None] == tokens[:, None]) * weights[:, None]).sum(axis=2)
        weights /= np.where(totals > 0, totals, 1)
    literals = np.array([literal for *_, literal in distinct], float)
    tables = tokens, arguments, weights, depths, nodes, closing[:-1], results
    return Grammar(*tables, np.array(roots), numbers, literals)


def parsed(primitives: Primitives, grammar: Grammar, rule: Expression) -> np.ndarray | None:
    """`[nodes, 2]` The productions and places of one derivation of the rule, if it has any."""
    literals, ways = grammar.literals[grammar.numbers], []

    def types(node: Expression, parts: list[np.ndarray]) -> np.ndarray:
        if not isinstance(node.head, str):
            fits = (grammar.tokens == CONSTANT) & (np.isnan(literals) | (literals == node.head))
        else:
            known = node.head in primitives.names
            fits = grammar.tokens == (primitives.names.index(node.head) if known else -1)
        for k, part in enumerate(parts[: primitives.max_arity]):
            fits &= np.append(part, False)[grammar.arguments[..., k]]
        ways.append(fits.argmax(axis=1))
        return fits.any(axis=1)

    if not (roots := rule.fold(types) & grammar.roots).any():
        return None
    waiting, found = [roots.argmax()], []
    for way in reversed(ways):  # `fold` meets the nodes last first
        found.append((grammar.numbers[place := waiting.pop(), way[place]], place))
        waiting += [x for x in grammar.arguments[place, way[place]][::-1] if x != grammar.none]
    return np.array(found, np.int32)


def accepts(grammar: Grammar, places: Array, productions: Array) -> Array:
    """Whether each of these productions may stand in each of these places; they broadcast."""
    table = np.zeros((grammar.none, len(grammar.literals)), bool)
    np.put_along_axis(table, grammar.numbers, grammar.numbers > 0, axis=1)
    return jnp.asarray(table)[places, productions]


def free_constants(grammar: Grammar | None, tree: Tree) -> Array:
    """`[L]` Which nodes are constants that may change."""
    if grammar is None or not isinstance(tree, Derivation):
        return tree.tokens == CONSTANT
    return (tree.tokens == CONSTANT) & jnp.isnan(jnp.asarray(grammar.literals))[tree.productions]


def types_of(primitives: Primitives, grammar: Grammar, tree: Tree) -> Array:
    """`[L]` Each node's type."""
    results = jnp.asarray(grammar.results, jnp.int32)
    none = jnp.int32(grammar.none)
    return fold(primitives, tree, lambda token, children: take(results, token, *children), none)


def derive(
    draws: Array, grammar: Grammar, kind: Array | None, limit: Array, full: Array
) -> tuple[Array, ...]:
    """Samples the tokens, depths, productions and required types of a random typed tree.

    Args:
        draws: Uniform numbers: one for the tree's type, then one for each node.
        grammar: Without a `kind`, it must have a lone leaf among its whole trees.
        kind: The tree's type; None draws that of a whole tree.
        limit: The tree's greatest depth, unless its type needs more.
        full: Whether to take functions wherever one fits; otherwise only at the root.
    """
    room, width = len(draws) - 1, grammar.arguments.shape[2]
    table = jax.tree.map(jnp.asarray, dataclasses.asdict(grammar))
    least = table["depths"].min(axis=1)
    if kind is None:
        fits = table["roots"] & (least <= limit) & (table["closing"] <= room)
        kind = weighted_choice(draws[0], jnp.where(fits, 0.5 ** table["closing"], 0))
    limit = jnp.maximum(limit, take(least, kind))

    def place(carry: tuple[Array, ...], draw: Array) -> tuple[tuple[Array, ...], tuple]:
        waiting, top, promised = carry  # a stack of open places, and the nodes used or needed
        wanted, level = take(waiting, top)
        depths, nodes = take(table["depths"], wanted), take(table["nodes"], wanted)
        growth = nodes - take(table["closing"], wanted)
        fits = (level + depths - 1 <= limit) & ((promised + growth <= room) | (growth <= 0))
        branches = fits & (depths > 1)
        fits = jnp.where((full | (level == 1)) & branches.any(), branches, fits)
        choice = weighted_choice(draw, jnp.where(fits, take(table["weights"], wanted), 0))
        opened = take(table["arguments"], wanted, choice)
        arity, going = (opened != grammar.none).sum(dtype=jnp.int32), top < bottom
        # The arguments go on the stack in order, ending at the place that they replace.
        entries = jnp.stack([jnp.roll(opened, width - arity), jnp.full(width, level + 1)], axis=1)
        carry = (
            put(waiting, entries, top + 1 - width),
            jnp.where(going, top + 1 - arity, top),
            promised + take(growth, choice),
        )
        token, number = (take(table[name], wanted, choice) for name in ("tokens", "numbers"))
        return carry, (going * token, going * level, going * number, going * wanted)

    bottom = room + width
    first = jnp.stack([kind, 1]).astype(jnp.int32)
    waiting = put(jnp.zeros((bottom + 1, 2), jnp.int32), first, bottom - 1)
    start: tuple[Array, ...] = (waiting, jnp.int32(bottom - 1), take(table["closing"], kind))
    return lax.scan(place, start, draws[1:])[1]


def weighted_choice(uniform: Array, weights: Array) -> Array:
    """Turns a uniform draw into an index, with a chance in proportion to its weight."""
    bounds = weights.cumsum()
    last = jnp.where(weights > 0, jnp.arange(len(weights)), 0).max()
    return jnp.where(
        (weights > 0) & (bounds > uniform * bounds[-1]), jnp.arange(len(weights)), last
    ).min()
