"""Dimensions: each node's exponents of some base units, such as (time, count, weight).

`*` and `/` add and subtract exponents, and `sqrt` and `square` halve and double them. `exp`, `log`
and the like want a pure number. Any other function wants its arguments alike, but for the condition
of `if`; it gives their mean, and their distance is its gap. A constant, like a terminal of unknown
dimension, is dimensionless in a product and fits whatever it is added to.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.indexing import take
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, Primitives
from bertgp_jax.genomes.tree.folding import fold
from bertgp_jax.genomes.tree.grammar import Grammar, Production, grammar_of
from bertgp_jax.genomes.tree.tree import Tree

Dimension = tuple[float, ...]
Dimensions = Sequence[Dimension | None]
"""Each terminal's dimension, or None where it is unknown."""

_SIGNS = {"*": 1, "/": -1}
_POWERS = {"sqrt": 0.5, "square": 2.0}
_POWERS |= dict.fromkeys(("exp", "log", "sin", "cos", "tan", "tanh", "atan", "acos"), 0.0)


class Clash(NamedTuple):
    """A subtree whose two arguments differ in dimension, or whose argument should have none."""

    subtree: Expression
    left: Dimension
    right: Dimension

    @property
    def gap(self) -> float:
        """The sum of the absolute differences between the two sides' exponents."""
        return sum(abs(a - b) for a, b in zip(self.left, self.right, strict=True))


def clashes(primitives: Primitives, dimensions: Dimensions, rule: Expression) -> list[Clash]:
    """A rule's dimensional clashes, in prefix order. Their gaps sum to its dimension gap."""
    return analysed(primitives, dimensions, rule)[1]


def analysed(
    primitives: Primitives, dimensions: Dimensions, rule: Expression
) -> tuple[Dimension | None, list[Clash]]:
    """The rule's own dimension, and its clashes."""
    known: dict[object, Dimension | None] = dict(zip(primitives.terminals, dimensions, strict=True))
    found: list[Clash] = []

    def combine(node: Expression, parts: list[Dimension | None]) -> Dimension | None:
        if not parts:
            return known.get(node.head)
        if len(parts) == 1:
            own = parts[0] and tuple(_POWERS.get(node.label, 1) * a + 0.0 for a in parts[0])
            if own and parts[0] and any(parts[0]) and not any(own):
                found.append(Clash(node, parts[0], own))
            return own
        left, right = parts[-2:]
        if right is None:
            return left
        if node.label in _SIGNS:
            pairs = zip(left or [0.0] * len(right), right, strict=True)
            return tuple(a + _SIGNS[node.label] * b for a, b in pairs)
        if left is None or left == right:
            return right
        found.append(Clash(node, left, right))
        return tuple((a + b) / 2 for a, b in zip(left, right, strict=True))

    return rule.fold(combine), found[::-1]


def dimension_gap(
    primitives: Primitives, dimensions: Dimensions, genomes: Tree, result: Dimension | None = None
) -> Array:
    """`[P]` The summed gaps of each individual's nodes, and of its roots to any `result`."""
    units = _units(dimensions)
    leaves = np.zeros((len(primitives.names), units + 2))  # the exponents, "is known", the gap
    for token, dimension in enumerate(dimensions, start=FIRST_TERMINAL):
        leaves[token] = 0 if dimension is None else (*dimension, 1, 0)
    signs = np.array([_SIGNS.get(name, 0) for name in primitives.names])
    powers = np.array([_POWERS.get(f.name, 1) if f.arity == 1 else 1 for f in primitives.functions])
    powers = np.append(np.ones(primitives.first_function), powers)

    def combine(token: Array, children: Array) -> Array:
        arity, sign = take(jnp.asarray(primitives.arities), token), take(jnp.asarray(signs), token)
        left, right = (take(children, jnp.maximum(arity - k, 0)) for k in (2, 1))
        a, b, known = left[:units], right[:units], left[units] + right[units]
        exponents = jnp.where(sign != 0, a + sign * b, (a + b) / jnp.maximum(known, 1))
        gap = jnp.where((sign == 0) & (known == 2), jnp.abs(a - b).sum(), 0)
        power = take(jnp.asarray(powers), token)
        gap += (power == 0) * jnp.abs(exponents).sum()
        inner = jnp.concatenate([power * exponents, jnp.stack([jnp.minimum(known, 1), gap])])
        return jnp.where(arity > 0, inner, take(jnp.asarray(leaves), token))

    def gap(tree: Tree) -> Array:
        nodes = fold(primitives, tree, combine, jnp.zeros(units + 2))
        missed = nodes[0, units] * jnp.abs(nodes[0, :units] - np.array(result)) if result else 0.0
        return nodes[:, -1].sum() + jnp.sum(missed)

    return batched(lambda genome: batched(gap)(genome).sum())(genomes)


def consistent(primitives: Primitives, dimensions: Dimensions, constants: bool) -> Grammar:
    """The grammar of the trees that have no gap, and small whole exponents at every node.

    An exponent lies in -1..2 for the first unit and in -1..1 for the others, or wherever a
    terminal's does. Constants and terminals of unknown dimension are dimensionless.
    """
    plain = (0.0,) * _units(dimensions)
    leaves = {token: d or plain for token, d in enumerate(dimensions, start=FIRST_TERMINAL)}
    leaves |= {CONSTANT: plain} if constants else {}
    ranges = [
        range(-1, 3 if unit == 0 else 2) if any(exponents) else range(1)
        for unit, exponents in enumerate(zip(*leaves.values(), strict=True))
    ]
    kinds: list[Dimension] = list(dict.fromkeys([*itertools.product(*ranges), *leaves.values()]))
    number = {kind: i for i, kind in enumerate(kinds)}
    productions = [Production(token, number[kind]) for token, kind in leaves.items()]
    for token, function in enumerate(primitives.functions, start=primitives.first_function):
        for (i, left), (j, right) in itertools.product(enumerate(kinds), repeat=2):
            if function.name in _SIGNS:
                sign = _SIGNS[function.name]
                result = tuple(a + sign * b for a, b in zip(left, right, strict=True))
                if result in number:
                    productions.append(Production(token, number[result], (i, j)))
            elif function.arity == 3:
                productions.append(Production(token, j, (i, j, j)))
            elif function.arity == 1 and function.name in _POWERS:
                power = _POWERS[function.name]
                if right == tuple(power * a for a in left) and (power or not any(left)):
                    productions.append(Production(token, j, (i,)))
            elif i == j:
                productions.append(Production(token, i, (i,) * function.arity))
    return grammar_of(primitives, productions, [True] * len(kinds))


def _units(dimensions: Dimensions) -> int:
    return max((len(dimension) for dimension in dimensions if dimension), default=1)


def spelled(units: Sequence[str], dimension: Sequence[float]) -> str:
    """Writes a dimension in words, such as `length × time^-2`."""
    powers = zip(units, dimension, strict=False)
    return " × ".join(u if p == 1 else f"{u}^{p:.2g}" for u, p in powers if p) or "a pure number"
