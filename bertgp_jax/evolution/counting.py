"""Counts the simulations that a function runs, from its trace, at no cost when it runs."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.extend.core import jaxprs_in_params


@jax.jit
def simulated(costs: Array) -> Array:
    """Marks `[..., objectives]` costs in the trace as one simulation a row, and returns them."""
    return costs.copy()


def simulations_of(function: Callable[..., Any], *arguments: Any) -> int | None:
    """Counts the simulations of one call of `function(*arguments)`.

    Returns:
        The count, or None if it depends on values or the function cannot be traced.
    """
    try:
        jaxpr = jax.make_jaxpr(lambda *given: function(*given))(*arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return None
    return _count(jaxpr.jaxpr)


def _count(jaxpr: Any) -> int | None:
    total = 0
    for equation in jaxpr.eqns:
        kind, params = equation.primitive.name, equation.params
        if params.get("name") == "simulated":
            costs = equation.invars[0].aval
            total += costs.size // costs.shape[-1]
            continue
        inner = [*map(_count, jaxprs_in_params(params))]
        counts = [count for count in inner if count is not None]
        varies = (kind == "while" and any(counts)) or (kind == "cond" and len(set(counts)) > 1)
        if varies or None in inner:
            return None
        total += counts[0] if kind == "cond" else sum(counts) * params.get("length", 1)
    return total
