"""Which terminals matter, and how to carry good rules over to only those.

After Mei, Nguyen, Xue and Zhang (2017), and Zhang, Mei, Nguyen and Zhang (2021).
"""

from collections.abc import Callable, Sequence

import numpy as np

from bertgp_jax.analysis.trials import Pair
from bertgp_jax.analysis.values import ValuesFn, set_to_one
from bertgp_jax.trees.expression import Expression

MeanFn = Callable[[list[Pair]], np.ndarray]
"""Gives each pair's mean objective."""


def without(pair: Pair, terminals: set[str], roles: Sequence[int] = (0, 1)) -> Pair:
    """The pair with these terminals set to 1, in the rules of these roles."""
    routing, sequencing = (
        set_to_one(rule, terminals) if role in roles else rule for role, rule in enumerate(pair)
    )
    return routing, sequencing


def contributions(mean: MeanFn, pair: Pair, roles: Sequence[int] = (0, 1)) -> dict[str, float]:
    """For each terminal of those rules, how much the objective rises when it is set to 1 there."""
    names = list(dict.fromkeys(name for role in roles for name in pair[role].terminals))
    base, *values = mean([pair, *(without(pair, {name}, roles) for name in names)]).tolist()
    return {name: value - base for name, value in zip(names, values, strict=True)}


def elected(mean: MeanFn, pairs: Sequence[Pair], terminals: Sequence[str]) -> list[str]:
    """The terminals that contribute to more than half of the pairs; if none does, all of them."""
    found = [contributions(mean, pair) for pair in pairs]
    votes = {name: sum(each.get(name, 0) > 0 for each in found) for name in terminals}
    return [name for name in terminals if 2 * votes[name] > len(pairs)] or list(terminals)


def knee(fitness: Sequence[float]) -> int:
    """How many of a rising list are promising: up to the one furthest below its chord."""
    values = np.array([value for value in fitness if np.isfinite(value)])
    if not len(values):
        return 0
    return int((np.linspace(values[0], values[-1], len(values)) - values).argmax()) + 1


def mimics(
    rules: Sequence[Expression], offered: Sequence[Expression], choices: ValuesFn
) -> list[Expression]:
    """For each rule, the offered one that most often chooses as it does; of equals the smallest."""
    by_size = sorted(offered, key=lambda rule: rule.size)
    table = np.array([choices(rule) for rule in by_size])
    return [by_size[(table != choices(rule)).sum(axis=1).argmin()] for rule in rules]
