"""Interval arithmetic: bounds on a formula's values and slopes over a whole box of inputs.

The bounds are sure but can be loose, for the two `x` of `x - x` count as unrelated. Only `x * x`
is known as a square. A pole gives an infinite bound. `xp` is NumPy or `jax.numpy`.

A node's state is one vector: its least and greatest value, the number of the terminal that it is
or else NaN, and whatever else a `Step` carries along, such as slopes.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.indexing import take
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, Primitives
from bertgp_jax.genomes.tree.folding import fold
from bertgp_jax.genomes.tree.tree import Tree


class Interval(NamedTuple):
    """A lower and an upper bound, as numbers or arrays."""

    low: Any
    high: Any


Step = Callable[["Arithmetic", str, list[Interval], list[Any]], Any]
"""Gives what a node carries from its function's name, its arguments' bounds and what they carry."""


class Arithmetic:
    """The interval forms of the built-in functions, computed with NumPy or `jax.numpy`."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def hull(self, *values: Any) -> Interval:
        """The least interval that holds all the values."""
        return Interval(*(functools.reduce(f, values) for f in (self.xp.minimum, self.xp.maximum)))

    def times(self, a: Interval, b: Interval) -> Interval:
        """Bounds on a product, where 0 times an infinite bound is 0."""
        return self.hull(*(self.xp.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b))

    def magnitude(self, a: Interval) -> Interval:
        """Bounds on the absolute value."""
        return Interval(
            self.xp.maximum(self.xp.maximum(a.low, -a.high), 0), self.hull(*map(abs, a))[1]
        )

    def sine(self, a: Interval, shift: float = 0.0) -> Interval:
        """Bounds on `sin(a + shift)`."""
        low, high = self.hull(*(self.xp.sin(x + shift) for x in a))
        bottom, top = (self._meets(a, k * math.pi / 2 - shift, 2 * math.pi) for k in (-1, 1))
        return Interval(self.xp.where(bottom, -1.0, low), self.xp.where(top, 1.0, high))

    def bounds(self, name: str, a: Interval, *rest: Interval) -> Interval:
        """Bounds on the named function's value, from bounds on its arguments."""
        xp, b = self.xp, rest[0] if rest else a
        match name:
            case "+" | "max" | "min":
                both = {"+": xp.add, "max": xp.maximum, "min": xp.minimum}[name]
                return Interval(both(a.low, b.low), both(a.high, b.high))
            case "-":
                return Interval(a.low - b.high, a.high - b.low)
            case "*":
                return self.times(a, b)
            case "/":
                pole = (b.low <= 0) & (b.high >= 0)
                return self._unbounded_if(pole, self.hull(*(xp.divide(x, y) for x in a for y in b)))
            case "if":
                (then, otherwise), either = rest, self.hull(*rest[0], *rest[1])
                choices = zip(then, either, otherwise, strict=True)
                return Interval(
                    *(xp.where(a.low > 0, x, xp.where(a.high > 0, y, z)) for x, y, z in choices)
                )
            case "neg":
                return Interval(-a.high, -a.low)
            case "abs" | "square" | "sqrt" | "log":
                return Interval(*map(getattr(xp, name), self.magnitude(a)))
            case "sin" | "cos":
                return self.sine(a, math.pi / 2 if name == "cos" else 0.0)
            case "tan":
                return self._unbounded_if(
                    self._meets(a, math.pi / 2, math.pi), Interval(*map(xp.tan, a))
                )
            case "acos":
                return Interval(*(xp.arccos(xp.clip(x, -1, 1)) for x in a[::-1]))
        return Interval(*map({"exp": xp.exp, "tanh": xp.tanh, "atan": xp.arctan}[name], a))

    def partials(self, name: str, a: Interval, *rest: Interval) -> list[Interval]:
        """Bounds on a function's derivative by each argument. At a kink they cover both sides."""
        xp, b, one, of = self.xp, rest[0] if rest else a, Interval(1.0, 1.0), self.bounds
        sign = self.hull(xp.where(a.low < 0, -1.0, 1.0), xp.where(a.high > 0, 1.0, -1.0))

        def leads(a: Interval, b: Interval) -> Interval:
            return self.hull(1.0 * (a.low > b.high), 1.0 * (a.high >= b.low))

        match name:
            case "+" | "-":
                return [one, one if name == "+" else of("neg", one)]
            case "*":
                return [b, a]
            case "/":
                return [of("/", one, b), of("neg", of("/", a, of("square", b)))]
            case "max" | "min":
                return [leads(a, b), leads(b, a)][:: 1 if name == "max" else -1]
            case "if":
                taken = Interval(1.0 * (a.low > 0), 1.0 * (a.high > 0))
                jump = self._unbounded_if(taken.low < taken.high, Interval(0.0, 0.0))
                return [jump, taken, of("-", one, taken)]
            case "sqrt":
                return [self.times(sign, self.hull(*(0.5 / x for x in of("sqrt", a))))]
        unary = {
            "neg": lambda: of("neg", one),
            "abs": lambda: sign,
            "square": lambda: of("+", a, a),
            "log": lambda: of("/", one, a),
            "exp": lambda: of("exp", a),
            "sin": lambda: of("cos", a),
            "cos": lambda: of("neg", of("sin", a)),
            "tan": lambda: of("+", one, of("square", of("tan", a))),
            "tanh": lambda: of("-", one, of("square", of("tanh", a))),
            "atan": lambda: of("/", one, of("+", one, of("square", a))),
            "acos": lambda: Interval(-math.inf, 0.0),
        }
        return [unary[name]()]

    def state(self, name: str, arguments: list[Any], step: Step | None) -> Any:
        """A function node's state, from its arguments' states. Infinite bounds become NaN."""
        xp, given = self.xp, [Interval(each[0], each[1]) for each in arguments]
        low, high = self.bounds(name, *given)
        if name == "*":
            is_square = arguments[0][2] == arguments[1][2]
            low = xp.where(is_square, self.bounds("square", given[0]).low, low)
        finite = xp.isfinite(sum((each.low for each in given), low + high))
        own = xp.stack([xp.where(finite, x, math.nan) for x in (low, high, math.nan)])
        carried = [each[3:] for each in arguments]
        return xp.concatenate([own, step(self, name, given, carried)]) if step else own

    def _meets(self, a: Interval, first: float, period: float) -> Any:
        """Whether the interval holds any of the points `first + k * period`."""
        return self.xp.floor((a.high - first) / period) >= (a.low - first) / period

    def _unbounded_if(self, pole: Any, a: Interval) -> Interval:
        return Interval(
            self.xp.where(pole, -math.inf, a.low), self.xp.where(pole, math.inf, a.high)
        )


def slopes(arithmetic: Arithmetic, name: str, given: list[Interval], carried: list[Any]) -> Any:
    """The `Step` of the chain rule. It carries some inputs' least slopes, then their greatest."""
    own = (Interval(*each.reshape(2, -1)) for each in carried)
    terms = [*map(arithmetic.times, arithmetic.partials(name, *given), own)]
    return arithmetic.xp.concatenate([sum(ends) for ends in zip(*terms, strict=True)])


def terminal_states(ranges: Any, carried: Any, xp: Any = np) -> Any:
    """The terminals' states, from their `[terminals, 2]` ranges and the rows that they carry."""
    return xp.concatenate([ranges, xp.arange(len(ranges))[:, None], carried], axis=1)


def of_expression(
    rule: Expression, states: Mapping[str, np.ndarray], step: Step | None
) -> np.ndarray:
    """The state of an expression's root, from the terminals' by name. Constants carry zeros."""
    arithmetic, carried = Arithmetic(np), len(next(iter(states.values()))) - 3

    def combine(node: Expression, parts: list[np.ndarray]) -> np.ndarray:
        if not isinstance(node.head, str):
            return np.array([node.head, node.head, math.nan] + [0.0] * carried)
        return arithmetic.state(node.head, parts, step) if parts else states[node.head]

    with np.errstate(all="ignore"):
        return rule.fold(combine)


def of_tree(primitives: Primitives, tree: Tree, states: Array, step: Step | None) -> Array:
    """The state of a tree's root, in JAX, from the `[terminals, ...]` states of the terminals."""
    arithmetic, blank = Arithmetic(jnp), jnp.zeros(states.shape[1], states.dtype)

    def leaf(children: Array, token: Array, value: Array) -> Array:
        constant = jnp.concatenate([jnp.stack([value, value, math.nan]), blank[3:]])
        return jnp.where(token == CONSTANT, constant, take(states, token - FIRST_TERMINAL))

    def call(name: str, arity: int) -> Callable[..., Array]:
        return lambda x, *_: arithmetic.state(name, [*x[:arity]], step).astype(blank.dtype)

    branches = [leaf, *(call(name, arity) for name, arity, _ in primitives.functions)]

    def combine(token: Array, children: Array, value: Array) -> Array:
        opcode = jnp.maximum(token - primitives.first_function + 1, 0)
        return lax.switch(opcode, branches, children, token, value)

    return fold(primitives, tree, combine, blank, tree.values)[0]
