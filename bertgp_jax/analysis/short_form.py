"""The short form of a rule: a smaller formula of the same value, to show beside it."""

from collections.abc import Mapping

import numpy as np

from bertgp_jax.analysis import algebra
from bertgp_jax.analysis.signs import ANY
from bertgp_jax.genomes.expression import Expression, Rules, infix
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.values import evaluator
from bertgp_jax.tasks.task import Task

MAX_NODES = 300
"""Algebra takes time in the square of the size, and nobody reads a longer rule."""
_CASES = 200
_FACTORS = {"-": -1.0, "0": 0.0, "+": 1.0}


def short_formulas(task: Task, rules: Rules) -> dict[str, str]:
    """The short form of each rule that has one, as a labelled formula, by role."""
    found = {}
    for number, (role, rule) in enumerate(zip(task.roles, rules, strict=True)):
        signs = {name: own[number] for name, own in task.signs.items()}
        if short := short_form(task.all_primitives, rule, signs):
            found[role] = infix(task.labelled(short))
    return found


def short_form(
    primitives: Primitives, rule: Expression, signs: Mapping[str, str]
) -> Expression | None:
    """A smaller rule that is equal wherever the terminals have these signs; or None.

    Equality on the reals is not enough. `1 / (a + b - b - a)` is 1 there, but a computer divides by
    the rounding error. So the two must also agree in floating point, on random inputs.
    """
    if rule.size > MAX_NODES:
        return None
    short = algebra.simplified(rule, signs)
    if short.size >= rule.size:
        return None
    rng, inputs = np.random.default_rng(0), {}
    for name in rule.terminals:
        factors = [_FACTORS[sign] for sign in signs.get(name, ANY)]
        inputs[name] = rng.choice(factors, _CASES) * rng.lognormal(size=_CASES)
    values = evaluator(primitives, inputs)
    return short if np.allclose(values(short), values(rule), 1e-6, 1e-9, equal_nan=True) else None
