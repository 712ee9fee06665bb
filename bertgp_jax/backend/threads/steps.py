"""A jaxpr as a flat list of the steps that its results need."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from jax.extend.core import Literal

_CALLS = ("jit", "pjit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call")
_PLACEMENTS = ("reshard", "sharding_constraint", "mesh_cast")
"""The primitives that place an array on devices, which means nothing within a thread."""


@dataclasses.dataclass(eq=False)
class Slot:
    """A variable or a constant of a jaxpr."""

    aval: Any
    constant: Any = None


class Step(NamedTuple):
    """An equation of a jaxpr: one primitive, with its inputs and outputs."""

    name: str  # the primitive's
    params: dict[str, Any]
    inputs: list[Slot]
    outputs: list[Slot]
    live: frozenset[Slot] = frozenset()  # what is still to be read after it


def flattened(jaxpr: Any, inputs: Sequence[Slot]) -> tuple[list[Step], list[Slot]]:
    """Returns a jaxpr's steps, with calls inlined and unused ones left out, and its results."""
    steps: list[Step] = []
    results = _inline(jaxpr, inputs, steps)
    live, needed = frozenset(results), []
    for step in reversed(steps):
        if not live.isdisjoint(step.outputs):
            needed.append(step._replace(live=live))
            live = live.difference(step.outputs).union(step.inputs)
    return needed[::-1], results


def _inline(closed: Any, inputs: Sequence[Slot], steps: list[Step]) -> list[Slot]:
    """Appends a jaxpr's steps. It uses its own constants, unless `inputs` begins with them."""
    jaxpr = getattr(closed, "jaxpr", closed)
    variables = [*jaxpr.constvars, *jaxpr.invars]
    own = zip(
        variables[: len(variables) - len(inputs)], getattr(closed, "consts", ()), strict=False
    )
    slots = dict(zip(variables, [*(Slot(v.aval, x) for v, x in own), *inputs], strict=True))

    def read(var: Any) -> Slot:
        return Slot(var.aval, var.val) if isinstance(var, Literal) else slots[var]

    for equation in jaxpr.eqns:
        name, params, arguments = equation.primitive.name, equation.params, equation.invars
        if name in _CALLS:
            called = params["jaxpr" if "jaxpr" in params else "call_jaxpr"]
            results = _inline(called, [*map(read, arguments)], steps)
        elif name in _PLACEMENTS:
            results = [*map(read, arguments)]
        else:
            results = [Slot(var.aval) for var in equation.outvars]
            steps.append(Step(name, params, [*map(read, arguments)], results))
        slots.update(zip(equation.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]
