"""Finds out, from the training rows alone, whether the data themselves have a pole.

The pole check keeps a search from fitting outliers with divisions by nearly 0, but it also rules
out a law such as `a / b` where `b` changes its sign. A pole among the rows gives the target a
heavy tail. Then a further search runs without the check and without some of the rows, among them a
share of the extreme ones. An outlier says nothing of other outliers, while a true pole predicts
those rows.
"""

import numpy as np

from bertgp_jax.domains.tables.data.examples import Target
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.models.model import values_on
from bertgp_jax.genomes.expression import Expression

MIN_ROWS = 40
HEAVY = 2.2
"""A heavy tail's ratio of deviations at ranks r / 4 and r. A pole gives 4, and normal noise 1.4."""
HELD_BACK = 4
"""One row in this many is held back."""
MIN_R_SQUARED = 0.9
"""The R² that a formula with a pole needs on the rows that are held back."""


def has_heavy_tail(values: np.ndarray) -> bool:
    """Whether the largest deviations fall off as slowly as near a pole. A few outliers do not."""
    if len(values) < MIN_ROWS:
        return False
    largest = np.sort(_deviations(values))[::-1]
    rank = int(np.clip(len(values) // 10, 16, 200))
    return bool(largest[rank // 4] > HEAVY * largest[rank] > 0)


def split(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to search on, and those held back: every fourth, from the second most extreme."""
    is_held = np.argsort(np.argsort(-_deviations(values), kind="stable")) % HELD_BACK == 1
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def foretells(formula: Expression, rival: Expression, inputs: np.ndarray, target: Target) -> bool:
    """Whether a formula fits rows that it never saw, and better than a rival that saw them."""
    values = values_on(inputs)
    own, theirs = (
        scores.squared_error(target.values, values(each), target.weights)
        for each in (formula, rival)
    )
    mean = np.average(target.values, weights=target.weights)
    variance = scores.squared_error(target.values, mean, target.weights)
    return own < min(theirs, (1 - MIN_R_SQUARED) * variance)


def _deviations(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.median(values))
