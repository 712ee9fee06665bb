"""Regression problems: scikit-learn's, Nguyen's twelve, and ten of Feynman's formulas.

Nguyen's have the ranges and row counts of Uy et al. (2011), with Petersen et al.'s (2021)
last two. Feynman's have those of Udrescu and Tegmark (2020), under their equation numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from sklearn import datasets

from bertgp_jax.domains.tables.scores import held_out_split

ROWS, TEST_ROWS = 500, 2000


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def _cut(X: np.ndarray, y: np.ndarray, rows: int) -> Split:
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def _drawn(rows: int, formula: Callable[..., np.ndarray], *ranges: tuple[float, float]) -> Callable:
    def draw(seed: int) -> Split:
        low, high = np.transpose(ranges)
        X = np.random.default_rng(seed).uniform(low, high, (rows + TEST_ROWS, len(ranges)))
        return _cut(X, formula(*X.T), rows)

    return draw


def _powers(most: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: sum((x**k for k in range(2, most + 1)), x)


def _friedman(make: Callable[..., tuple[np.ndarray, np.ndarray]], noise: float) -> Callable:
    return lambda seed: _cut(*make(ROWS + TEST_ROWS, noise=noise, random_state=seed), ROWS)


def _diabetes(seed: int) -> Split:
    X, y = datasets.load_diabetes(return_X_y=True)
    train, test = held_out_split(seed, len(y), 0.25)
    return Split(X[train], y[train], X[test], y[test])


_UNIT, _USUAL = (0, 1), (1, 5)
PROBLEMS: dict[str, Callable[[int], Split]] = {
    "diabetes": _diabetes,
    "Friedman 1": _friedman(datasets.make_friedman1, 1.0),
    "Friedman 2": _friedman(datasets.make_friedman2, 125.0),
    "Friedman 3": _friedman(datasets.make_friedman3, 0.1),
    **{f"Nguyen {n}": _drawn(20, _powers(n + 2), (-1, 1)) for n in (1, 2, 3, 4)},
    "Nguyen 5": _drawn(20, lambda x: sin(x**2) * cos(x) - 1, (-1, 1)),
    "Nguyen 6": _drawn(20, lambda x: sin(x) + sin(x + x**2), (-1, 1)),
    "Nguyen 7": _drawn(20, lambda x: log(x + 1) + log(x**2 + 1), (0, 2)),
    "Nguyen 8": _drawn(20, sqrt, (0, 4)),
    "Nguyen 9": _drawn(100, lambda x, y: sin(x) + sin(y**2), _UNIT, _UNIT),
    "Nguyen 10": _drawn(100, lambda x, y: 2 * sin(x) * cos(y), _UNIT, _UNIT),
    "Nguyen 11": _drawn(100, lambda x, y: x**y, _UNIT, _UNIT),
    "Nguyen 12": _drawn(100, lambda x, y: x**4 - x**3 + y**2 / 2 - y, _UNIT, _UNIT),
    "Feynman I.6.2": _drawn(
        ROWS, lambda s, t: exp(-((t / s) ** 2) / 2) / (sqrt(2 * pi) * s), (1, 3), (1, 3)
    ),
    "Feynman I.8.14": _drawn(ROWS, lambda a, b, c, d: np.hypot(b - a, d - c), *[_USUAL] * 4),
    "Feynman I.10.7": _drawn(
        ROWS, lambda m, v, c: m / sqrt(1 - (v / c) ** 2), _USUAL, (1, 2), (3, 10)
    ),
    "Feynman I.12.2": _drawn(ROWS, lambda p, q, e, r: p * q / (4 * pi * e * r**2), *[_USUAL] * 4),
    "Feynman I.12.11": _drawn(ROWS, lambda q, e, b, v, t: q * (e + b * v * sin(t)), *[_USUAL] * 5),
    "Feynman I.13.4": _drawn(
        ROWS, lambda m, u, v, w: m * (u * u + v * v + w * w) / 2, *[_USUAL] * 4
    ),
    "Feynman I.16.6": _drawn(ROWS, lambda c, v, u: (u + v) / (1 + u * v / c**2), *[_USUAL] * 3),
    "Feynman I.18.4": _drawn(ROWS, lambda m, n, r, s: (m * r + n * s) / (m + n), *[_USUAL] * 4),
    "Feynman I.27.6": _drawn(ROWS, lambda a, b, n: 1 / (1 / a + n / b), *[_USUAL] * 3),
    "Feynman I.44.4": _drawn(ROWS, lambda n, k, t, a, b: n * k * t * log(b / a), *[_USUAL] * 5),
}
