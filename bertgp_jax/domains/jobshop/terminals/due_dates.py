"""Which terminals and objectives need due dates. Tracing tells, so it holds for plug-ins too."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.domains.jobshop.candidates import in_a_tiny_shop
from bertgp_jax.domains.jobshop.model.objectives import (
    OBJECTIVES,
    REDUCTIONS,
    FinishedJob,
    Objective,
)
from bertgp_jax.domains.jobshop.terminals.basic import Terminal
from bertgp_jax.errors import InputError


@functools.lru_cache(256)
def needs_due_dates(part: Terminal | Objective) -> bool:
    """Whether the value of a terminal or an objective depends on the jobs' due dates."""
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


def objectives_of(plugins: Iterable[Any], due_dates: bool) -> dict[str, Objective]:
    """The built-in objectives and those among `plugins` that have a meaning for a shop, by name."""
    known = {**OBJECTIVES, **{each.name: each for each in plugins if type(each) is Objective}}
    for name, objective in known.items():
        if objective.reduce not in REDUCTIONS:
            raise InputError(f"objective {name!r}: reduce must be one of {REDUCTIONS}")
    return {name: each for name, each in known.items() if due_dates or not needs_due_dates(each)}
