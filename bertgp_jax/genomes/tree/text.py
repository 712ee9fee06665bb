"""Padded prefix arrays to and from expressions and text."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import CONSTANT, PAD, Primitives
from bertgp_jax.genomes.tree.tree import Tree


def to_trees(
    primitives: Primitives, expressions: Sequence[Expression], length: int | None = None
) -> Tree:
    """Encodes expressions as a `[T, L]` batch, padded to `length` (by default, the longest's)."""
    return jax.device_put(host_trees(primitives, expressions, length))


def host_trees(
    primitives: Primitives, expressions: Sequence[Expression], length: int | None
) -> Tree:
    """Encodes expressions as `to_trees` does, but in NumPy arrays."""
    tokens = {name: token for token, name in enumerate(primitives.names)}
    trees = [
        [
            (tokens[head], 0.0, depth) if isinstance(head, str) else (CONSTANT, head, depth)
            for (head, _), depth in expression.nodes()
        ]
        for expression in expressions
    ]
    longest = max(map(len, trees))
    if length is not None and longest > length:
        raise InputError(f"a rule of {longest} nodes does not fit in {length}")
    table = np.zeros((3, len(trees), length or longest))
    for number, nodes in enumerate(trees):
        table[:, number, : len(nodes)] = np.transpose(nodes)
    numbers, values, depths = table
    fields: Any = numbers.astype(np.int32), values, depths.astype(np.int32)
    return Tree(*fields)


def to_expression(primitives: Primitives, tree: Tree) -> Expression:
    """Decodes one `[L]` tree. A constant becomes the shortest decimal that rounds to it."""
    tokens, values = np.asarray(tree.tokens), np.asarray(tree.values)
    stack: list[Expression] = []
    for i, token in reversed(list(enumerate(tokens[tokens != PAD].tolist()))):
        head = float(str(values[i])) if token == CONSTANT else primitives.names[token]
        stack.append(Expression(head, tuple(stack.pop() for _ in range(primitives.arities[token]))))
    return stack[0]


def parse(primitives: Primitives, text: str, length: int | None = None) -> Tree:
    """Parses a rule in any notation into an `[L]` tree, padded to `length`.

    >>> primitives = Primitives(("x", "y"))
    >>> to_text(primitives, parse(primitives, "x * (y - 2)"))
    '(* x (- y 2))'
    """
    return Tree(*(field[0] for field in to_trees(primitives, [read(primitives, text)], length)))


def to_text(primitives: Primitives, tree: Tree) -> str:
    """Writes a tree as an s-expression, which `parse` turns back into the same tree."""
    return str(to_expression(primitives, tree))
