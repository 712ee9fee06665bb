"""Which terminals and objectives need due dates. Tracing tells, so it holds for plug-ins too."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.domains.jobshop.candidates import in_a_tiny_shop
from bertgp_jax.domains.jobshop.model.objectives import (
    OBJECTIVES,
    REDUCTIONS,
    FinishedJob,
    Objective,
)
from bertgp_jax.domains.jobshop.terminals.basic import Terminal
from bertgp_jax.errors import InputError
from bertgp_jax.runs.config.plugins import of_kind


@functools.lru_cache(256)
def needs_due_dates(part: Terminal | Objective) -> bool:
    if isinstance(part, Objective):
        return _uses(lambda due: part.cost(FinishedJob(*jnp.ones(4))._replace(due=due[0])))
    return _uses(lambda due: part.value(in_a_tiny_shop(jnp.zeros(1), due=due)))


def _uses(function: Callable[[Array], Any]) -> bool:
    """Whether the result depends on the argument."""
    program = jax.make_jaxpr(function)(jax.ShapeDtypeStruct((1,), jnp.float32)).jaxpr
    reached = {id(program.invars[0])}
    for equation in program.eqns:
        if reached.intersection(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return bool(reached.intersection(map(id, program.outvars)))


def objectives_of(config: ConfigDict, due_dates: bool) -> dict[str, Objective]:
    """Every objective that has a meaning for the shop, the config's own too."""
    known = {**OBJECTIVES, **of_kind(config.plugins, Objective)}
    for name in (name for name, each in known.items() if each.reduce not in REDUCTIONS):
        raise InputError(f"objective {name!r}: reduce must be one of {REDUCTIONS}")
    return {name: each for name, each in known.items() if due_dates or not needs_due_dates(each)}
