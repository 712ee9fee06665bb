"""The functions beyond arithmetic: `exp` for rules, and ten of one argument for formulas."""

import math
from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from bertgp_jax.genomes.primitives import FUNCTIONS, Function

_TAYLOR = [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)]
_PI_HEAD = 3.140625
"""The leading bits of π: so few that its multiples are exact."""


def protected_log(a: Array) -> Array:
    """The logarithm of the magnitude, and 0 at 0."""
    return jnp.log(jnp.where(a == 0, 1, jnp.abs(a)))


def protected_sqrt(a: Array) -> Array:
    """The square root of the magnitude. Its derivative at 0 is 0."""
    return jnp.where(a == 0, 0, jnp.sqrt(jnp.abs(a)))


def protected_acos(a: Array) -> Array:
    """The arccosine of the argument clipped to ±1. Its derivative beyond ±1 is 0."""
    inside = jnp.abs(a) < 1
    return jnp.where(inside, jnp.arccos(jnp.where(inside, a, 0)), (1 - jnp.sign(a)) * math.pi / 2)


def sine(a: Array, shift: float = 0.0) -> Array:
    """sin(a + shift × π) to float32's precision; NaN beyond ±100,000, where that is lost.

    On a CPU `jnp.sin` takes one element at a time, and would be most of a search.
    """
    turns = jnp.floor(a * (1 / math.pi) + (shift + 0.5))
    rest = (a - (turns - shift) * _PI_HEAD) - (turns - shift) * (math.pi - _PI_HEAD)
    series = jnp.full_like(a, _TAYLOR[-1])
    for coefficient in _TAYLOR[-2::-1]:
        series = series * (rest * rest) + coefficient
    sign = 1 - 2 * (turns - 2 * jnp.floor(turns * 0.5))
    return jnp.where(jnp.abs(a) <= 1e5, sign * rest * series, jnp.nan)


FORMULA_FUNCTIONS: Mapping[str, Function] = {
    function.name: function
    for function in (
        *FUNCTIONS.values(),
        Function("square", 1, jnp.square),
        Function("sqrt", 1, protected_sqrt),
        Function("log", 1, protected_log),
        Function("exp", 1, jnp.exp),
        Function("sin", 1, sine),
        Function("cos", 1, lambda a: sine(a, 0.5)),
        Function("tanh", 1, jnp.tanh),
        Function("tan", 1, lambda a: sine(a) / sine(a, 0.5)),
        Function("atan", 1, jnp.arctan),
        Function("acos", 1, protected_acos),
    )
}
"""The functions that formulas for tables may use, by name."""
RULE_FUNCTIONS: Mapping[str, Function] = {**FUNCTIONS, "exp": FORMULA_FUNCTIONS["exp"]}
"""The functions that rules may use, by name. A plug-in may replace `exp`."""
