"""An expression's values on given cases, in NumPy, and edits to its subtrees."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives

Path = tuple[int, ...]
"""The arguments to follow from the root to a node."""
ValuesFn = Callable[[Expression], np.ndarray]

# JAX would compile each function for each shape, so the built-in ones have NumPy forms.
NUMPY_FORMS: Mapping[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda a, b: np.where(b == 0, 1.0, np.divide(a, b)),
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "abs": np.abs,
    "if": lambda condition, then, otherwise: np.where(condition > 0, then, otherwise),
}
MATHS_FORMS: Mapping[str, Callable[..., Any]] = {
    "square": np.square,
    "sqrt": lambda a: np.sqrt(np.abs(a)),
    "log": lambda a: np.log(np.where(a == 0, 1.0, np.abs(a))),
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "tan": np.tan,
    "atan": np.arctan,
    "acos": lambda a: np.arccos(np.clip(a, -1, 1)),
}
# Keyed by the function and not by its name, since a plug-in may reuse one of these names.
_FORMS = {f: {**NUMPY_FORMS, **MATHS_FORMS}[name] for name, f in FORMULA_FUNCTIONS.items()}


def evaluator(primitives: Primitives, inputs: Mapping[str, np.ndarray]) -> ValuesFn:
    """Makes a function that computes any expression in NumPy, caching subtrees' values.

    Args:
        primitives: The functions that expressions may use.
        inputs: An array for each terminal, by name. The arrays broadcast to one shape.

    >>> values = evaluator(Primitives(("x",)), {"x": np.array([1.0, 2.0])})
    >>> values(Expression("*", (Expression("x"), Expression(3.0))))
    array([3., 6.])
    """
    shape = np.broadcast_shapes(*(value.shape for value in inputs.values()))
    forms = {f.name: _FORMS.get(f, f.apply) for f in primitives.functions}
    known: dict[Expression, np.ndarray] = {}

    def compute(node: Expression) -> np.ndarray:
        head, arguments = node
        if not arguments:
            return inputs[head] if isinstance(head, str) else np.full(shape, head)
        result = known.get(node)
        if result is None:
            result = known[node] = np.asarray(forms[node.label](*map(compute, arguments)))
        return result

    def values(expression: Expression) -> np.ndarray:
        if len(known) * np.prod(shape) > 20_000_000:
            known.clear()
        with np.errstate(all="ignore"):
            return compute(expression)

    return values


def subtrees(expression: Expression) -> Iterator[tuple[Path, Expression]]:
    """Yields every subtree with its path, in prefix order."""
    waiting: list[tuple[Path, Expression]] = [((), expression)]
    while waiting:
        path, node = waiting.pop()
        yield path, node
        waiting += reversed([((*path, i), child) for i, child in enumerate(node.arguments)])


def replaced(expression: Expression, path: Path, subtree: Expression) -> Expression:
    """The expression with `subtree` in place of the subtree at `path`."""
    if not path:
        return subtree
    arguments = list(expression.arguments)
    arguments[path[0]] = replaced(arguments[path[0]], path[1:], subtree)
    return Expression(expression.head, tuple(arguments))


def set_to_one(expression: Expression, terminals: set[str]) -> Expression:
    """The expression with the constant 1 in place of these terminals."""

    def combine(node: Expression, parts: list[Expression]) -> Expression:
        unset = not parts and node.head in terminals
        return Expression(1.0) if unset else Expression(node.head, tuple(parts))

    return expression.fold(combine)
