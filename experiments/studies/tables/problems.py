"""Regression problems on which no default of the search was chosen.

They follow the list of McDermott et al. (2012), with random rows in place of grids. Feynman's have
the ranges of Udrescu and Tegmark (2020), under their equation numbers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin, sqrt, tanh

ROWS, TEST_ROWS = 500, 2000


class Split(NamedTuple):
    """A problem's training rows and test rows."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def _cut(X: np.ndarray, y: np.ndarray, rows: int) -> Split:
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def _drawn(rows: int, formula: Callable[..., Any], *ranges: tuple[float, float]) -> Callable:
    def draw(seed: int) -> Split:
        low, high = np.transpose(ranges)
        X = np.random.default_rng(seed).uniform(low, high, (rows + TEST_ROWS, len(ranges)))
        return _cut(X, formula(*X.T), rows)

    return draw


_USUAL = (1, 5)
PROBLEMS: dict[str, Callable[[int], Split]] = {
    "Keijzer 1": _drawn(21, lambda x: 0.3 * x * sin(2 * pi * x), (-1, 1)),
    "Keijzer 4": _drawn(
        200, lambda x: x**3 * exp(-x) * cos(x) * sin(x) * (sin(x) ** 2 * cos(x) - 1), (0, 10)
    ),
    "Keijzer 5": _drawn(
        ROWS, lambda x, y, z: 30 * x * z / ((x - 10) * y**2), (-1, 1), (1, 2), (-1, 1)
    ),
    "Keijzer 9": _drawn(100, np.arcsinh, (0, 100)),
    "Keijzer 11": _drawn(100, lambda x, y: x * y + sin((x - 1) * (y - 1)), *[(-3, 3)] * 2),
    "Keijzer 13": _drawn(20, lambda x, y: 6 * sin(x) * cos(y), *[(-3, 3)] * 2),
    "Keijzer 14": _drawn(20, lambda x, y: 8 / (2 + x * x + y * y), *[(-3, 3)] * 2),
    "Keijzer 15": _drawn(20, lambda x, y: x**3 / 5 + y**3 / 2 - y - x, *[(-3, 3)] * 2),
    "Korns 2": _drawn(ROWS, lambda *x: 0.23 + 14.2 * (x[3] + x[1]) / (3 * x[4]), *[(-50, 50)] * 5),
    "Korns 4": _drawn(ROWS, lambda *x: -2.3 + 0.13 * sin(x[2]), *[(-50, 50)] * 5),
    "Pagie 1": _drawn(676, lambda x, y: 1 / (1 + x**-4.0) + 1 / (1 + y**-4.0), *[(-5, 5)] * 2),
    "Vladislavleva 1": _drawn(
        100, lambda x, y: exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2), *[(0.3, 4)] * 2
    ),
    "Vladislavleva 4": _drawn(
        1024, lambda *x: 10 / (5 + sum((v - 3) ** 2 for v in x)), *[(0.05, 6.05)] * 5
    ),
    "Vladislavleva 7": _drawn(
        300, lambda x, y: (x - 3) * (y - 3) + 2 * sin((x - 4) * (y - 4)), *[(0.05, 6.05)] * 2
    ),
    "Feynman I.11.19": _drawn(ROWS, lambda a, b, c, x, y, z: a * x + b * y + c * z, *[_USUAL] * 6),
    "Feynman I.15.3x": _drawn(
        ROWS,
        lambda x, u, c, t: (x - u * t) / sqrt(1 - (u / c) ** 2),
        *((5, 10), (1, 2), (3, 20), (1, 2)),
    ),
    "Feynman I.24.6": _drawn(
        ROWS, lambda m, w, v, x: m * (w * w + v * v) * x * x / 4, *[(1, 3)] * 4
    ),
    "Feynman I.37.4": _drawn(ROWS, lambda a, b, d: a + b + 2 * sqrt(a * b) * cos(d), *[_USUAL] * 3),
    "Feynman II.2.42": _drawn(ROWS, lambda k, s, t, a, d: k * (t - s) * a / d, *[_USUAL] * 5),
    "Feynman II.35.21": _drawn(
        ROWS, lambda n, m, b, k, t: n * m * tanh(m * b / (k * t)), *[_USUAL] * 5
    ),
    "Feynman III.15.12": _drawn(ROWS, lambda u, k, d: 2 * u * (1 - cos(k * d)), *[_USUAL] * 3),
    "Feynman III.17.37": _drawn(ROWS, lambda b, a, t: b * (1 + a * cos(t)), *[_USUAL] * 3),
}
