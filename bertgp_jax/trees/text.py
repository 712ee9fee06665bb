"""Trees to and from text: s-expressions that round-trip, and infix formulas to read."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

import jax.numpy as jnp
import numpy as np

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.trees.primitives import CONSTANT, PAD, Primitives
from bertgp_jax.trees.tree import Tree

MAX_NODES = 4095
MAX_DEPTH = 200

_WORD = re.compile(r"[()]|[^\s()]+")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
_ATOM = 3

Node = tuple[int, float, int]
"""A token, its value and its depth."""


def read_nodes(
    primitives: Primitives, text: str, aliases: Mapping[str, str] | None = None
) -> list[Node]:
    """The nodes of an s-expression such as `(+ PT (max WIQ 0.5))`, in prefix order.

    Raises:
        InputError: With the cause and the character at which it lies.
    """
    names = primitives.names
    terminals = {name: names.index(name) for name in primitives.terminals}
    functions = {f.name: names.index(f.name) for f in primitives.functions}
    for table in (terminals, functions):
        for alias, name in (aliases or {}).items():
            if name in table and alias not in names:
                table[alias] = table[name]
    arities = primitives.arities
    nodes: list[Node] = []
    calls: list[list[int]] = []  # of each open call: its token, its place, its arguments so far

    def fail(cause: object, place: int) -> InputError:
        return InputError(f"{cause}, at character {place + 1} of {_shortened(text)!r}")

    words = _WORD.finditer(text)
    for match in words:
        word, place = match.group(), match.start()
        if word == ")":
            if not calls:
                raise fail("')' closes nothing", place)
            token, opened, given = calls.pop()
            if given != arities[token]:
                raise fail(
                    f"{names[token]!r} takes {arities[token]} arguments, not {given}", opened
                )
            continue
        if nodes and not calls:
            raise fail("text follows the end of the rule (write it as '(+ PT WIQ)')", place)
        if len(nodes) == MAX_NODES or len(calls) == MAX_DEPTH:
            raise fail(f"a rule may have {MAX_NODES} nodes and depth {MAX_DEPTH} at most", place)
        if calls:
            calls[-1][2] += 1
        depth = len(calls) + 1
        if word == "(":
            head = next(words, None)
            if head is None or head.group() in "()":
                raise fail("a function must follow '('", place)
            if head.group() not in functions:
                known = names[primitives.first_function :]
                raise fail(unknown("function", _shortened(head.group()), known), head.start())
            nodes.append((functions[head.group()], 0.0, depth))
            calls.append([functions[head.group()], place, 0])
        elif word in terminals:
            nodes.append((terminals[word], 0.0, depth))
        elif _NUMBER.fullmatch(word):
            if not math.isfinite(float(word)):
                raise fail("the number is too large", place)
            nodes.append((CONSTANT, float(word), depth))
        elif word in functions:
            raise fail(f"the function {word!r} needs brackets, as in '({word} ...)'", place)
        else:
            raise fail(unknown("terminal", _shortened(word), primitives.terminals), place)
    if calls:
        raise fail("'(' is never closed", calls[-1][1])
    if not nodes:
        raise InputError("the rule is empty")
    return nodes


def from_nodes(trees: Sequence[Sequence[Node]], length: int | None = None) -> Tree:
    """A `[T, L]` batch of the trees, padded to `length` (by default, to the longest)."""
    longest = max(map(len, trees))
    if length is not None and longest > length:
        raise InputError(f"a rule of {longest} nodes does not fit in {length}")
    table = np.zeros((3, len(trees), length or longest))
    for number, nodes in enumerate(trees):
        table[:, number, : len(nodes)] = np.transpose(nodes)
    tokens, values, depths = table
    return Tree(
        jnp.asarray(tokens.astype(np.int32)),
        jnp.asarray(values),
        jnp.asarray(depths.astype(np.int32)),
    )


def parse(primitives: Primitives, text: str, length: int | None = None) -> Tree:
    """The tree of an s-expression, padded to `length`."""
    return Tree(*(field[0] for field in from_nodes([read_nodes(primitives, text)], length)))


def to_text(primitives: Primitives, tree: Tree) -> str:
    """The s-expression, which `parse` turns back into the same tree."""
    return _fold(primitives, tree, lambda name, parts: (f"({name} {_joined(parts, ' ')})", _ATOM))


def to_infix(primitives: Primitives, tree: Tree) -> str:
    """A formula such as `PT + max(WIQ, 0.5)`, bracketed as the tree computes it."""

    def call(name: str, parts: list[tuple[str, int]]) -> tuple[str, int]:
        if name not in _PRECEDENCE or len(parts) != 2:
            return f"{name}({_joined(parts, ', ')})", _ATOM
        level = _PRECEDENCE[name]
        (left, left_level), (right, right_level) = parts
        left = f"({left})" if left_level < level else left
        right = f"({right})" if right_level <= level or right.startswith("-") else right
        return f"{left} {name} {right}", level

    return _fold(primitives, tree, call)


def labels(names: Sequence[str], tree: Tree) -> list[str]:
    """Each node's name or number, in prefix order; `names` are the tokens'."""
    tokens, values = np.asarray(tree.tokens), np.asarray(tree.values)
    return [
        str(values[i]).removesuffix(".0") if token == CONSTANT else names[token]
        for i, token in enumerate(tokens[tokens != PAD].tolist())
    ]


def _fold(
    primitives: Primitives,
    tree: Tree,
    call: Callable[[str, list[tuple[str, int]]], tuple[str, int]],
) -> str:
    """Builds (text, precedence) pairs from the leaves up."""
    stack: list[tuple[str, int]] = []
    arities = primitives.arities[np.asarray(tree.tokens)]
    for label, arity in reversed(list(zip(labels(primitives.names, tree), arities, strict=False))):
        stack.append(call(label, [stack.pop() for _ in range(arity)]) if arity else (label, _ATOM))
    return stack[0][0]


def _joined(parts: list[tuple[str, int]], separator: str) -> str:
    return separator.join(text for text, _ in parts)


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."
