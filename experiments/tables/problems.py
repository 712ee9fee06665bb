"""Regression problems: scikit-learn's, Nguyen's twelve, and ten of Feynman's formulas.

Nguyen's have the ranges and row counts of Uy et al. (2011), with Petersen et al.'s (2021)
last two. Feynman's have those of Udrescu and Tegmark (2020), under their equation numbers.
`FRESH` are those that no default was chosen on, after the list of McDermott et al. (2012).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt, tanh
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
FRESH: dict[str, Callable[[int], Split]] = {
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
