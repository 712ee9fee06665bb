"""Which terminals matter, and how to carry good rules over to only those.

After Mei, Nguyen, Xue and Zhang (2017), and Zhang, Mei, Nguyen and Zhang (2021).
"""

from collections.abc import Callable, Sequence

import numpy as np

from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.values import ValuesFn, set_to_one

MeanFn = Callable[[list[Rules]], np.ndarray]
"""Gives each individual's mean objective."""


def without(rules: Rules, terminals: set[str], role: int | None = None) -> Rules:
    """The rules with these terminals set to 1: all rules, or that of one role."""
    return tuple(set_to_one(x, terminals) if role in (i, None) else x for i, x in enumerate(rules))


def contributions(mean: MeanFn, rules: Rules, role: int | None = None) -> dict[str, float]:
    """How much the objective rises when each terminal is set to 1, in one role or in all."""
    chosen = rules if role is None else [rules[role]]
    names = list(dict.fromkeys(name for rule in chosen for name in rule.terminals))
    base, *values = mean([rules, *(without(rules, {name}, role) for name in names)]).tolist()
    return {name: value - base for name, value in zip(names, values, strict=True)}


def elected(mean: MeanFn, individuals: Sequence[Rules], terminals: Sequence[str]) -> list[str]:
    """The terminals that contribute to more than half of the individuals, or else all."""
    found = [contributions(mean, rules) for rules in individuals]
    votes = {name: sum(each.get(name, 0) > 0 for each in found) for name in terminals}
    return [name for name in terminals if 2 * votes[name] > len(individuals)] or list(terminals)


def knee(fitness: Sequence[float]) -> int:
    """The number of promising values in a rising list: those up to the furthest below its chord."""
    values = np.array([value for value in fitness if np.isfinite(value)])
    if not len(values):
        return 0
    return int((np.linspace(values[0], values[-1], len(values)) - values).argmax()) + 1


def mimics(
    rules: Sequence[Expression], offered: Sequence[Expression], choices: ValuesFn
) -> list[Expression]:
    """Finds for each rule the offered one that most often chooses alike; of equals the smallest."""
    by_size = sorted(offered, key=lambda rule: rule.size)
    table = np.array([choices(rule) for rule in by_size])
    return [by_size[(table != choices(rule)).sum(axis=1).argmin()] for rule in rules]
