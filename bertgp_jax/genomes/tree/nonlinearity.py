"""The order of nonlinearity (Vladislavleva, Smits and den Hertog, 2009).

It is about the degree of a polynomial that follows the formula over its inputs' ranges. A constant
has order 0 and an input 1. A sum has its terms' greatest, and a product their total. A function
multiplies its argument's by the degree that a Chebyshev series needs on that argument's range.

Our accuracy is relative, where the paper's is absolute, so that units do not matter. `max`, `min`
and `if`, which it lacks, count as the kink or the step that they make.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.runtime import exact_products
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree import intervals
from bertgp_jax.genomes.tree.intervals import Arithmetic, Interval
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.genomes.values import MATHS_FORMS, NUMPY_FORMS

ACCURACY = 1e-3
"""The error that a series may have, as a share of the function's variation on the range."""
MAX_DEGREE, MAX_ORDER = 31, 1e6
_ANGLES = np.pi * (np.arange(MAX_DEGREE + 1) + 0.5) / (MAX_DEGREE + 1)
_SERIES = np.cos(np.arange(MAX_DEGREE + 1)[:, None] * _ANGLES)
_TAILS = np.triu(np.ones((MAX_DEGREE + 1,) * 2))


def degree(xp: Any, name: str, over: Interval) -> Any:
    """The least degree, from 1, of a Chebyshev series that fits a function over an interval.

    The name `/` stands for 1 / x.
    """
    function = {**NUMPY_FORMS, **MATHS_FORMS}[name] if xp is np else FORMULA_FUNCTIONS[name].apply
    x = (over.high + over.low) / 2 + (over.high - over.low) / 2 * np.cos(_ANGLES)
    values = function(*{"/": (1.0, x), "if": (x, 1.0, 0.0)}.get(name, (x,)))
    with exact_products():
        tails = _TAILS @ abs(_SERIES @ values)
    negligible = tails <= ACCURACY * tails[1] + 1e-5 * tails[0]  # the second is float32's noise
    return 1 + (~negligible[2:]).sum()


def _step(arithmetic: Arithmetic, name: str, given: list[Interval], own: list[Any]) -> Any:
    xp, greatest = arithmetic.xp, arithmetic.hull(*own).high
    if name in ("+", "-"):
        return greatest
    if name in ("*", "/"):
        order = own[0] + own[1] * (1 if name == "*" else degree(xp, name, given[1]))
    elif name in ("max", "min"):
        order = greatest * degree(xp, "abs", arithmetic.bounds("-", *given))
    else:
        order = greatest * degree(xp, name, given[0])
    return xp.minimum(order, MAX_ORDER)


def order_of(rule: Expression, terminals: tuple[str, ...], ranges: np.ndarray) -> float:
    """One expression's order of nonlinearity, given the `[terminals, 2]` ranges of its inputs."""
    states = intervals.terminal_states(ranges, np.ones((len(ranges), 1)))
    by_name = dict(zip(terminals, states, strict=False))
    return intervals.of_expression(rule, by_name, _step)[3].item()


def orders(primitives: Primitives, ranges: np.ndarray, genomes: Tree) -> Array:
    """`[P]` The order of nonlinearity of each individual, summed over its trees."""
    states = jnp.asarray(intervals.terminal_states(ranges, np.ones((len(ranges), 1))), float)
    each = batched(lambda tree: intervals.of_tree(primitives, tree, states, _step)[3])
    return batched(lambda genome: each(genome).sum())(genomes)
