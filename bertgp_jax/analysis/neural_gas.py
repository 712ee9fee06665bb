"""Growing neural gas (Fritzke, 1995): a graph of units that spreads over a cloud of points."""

from typing import NamedTuple

import numpy as np

WINNER_STEP, NEIGHBOUR_STEP = 0.1, 0.005
MAX_AGE, GROW_EVERY, DECAY = 40, 60, 0.995


class Gas(NamedTuple):
    """A fitted graph: its units' positions, and the pairs of units that its edges join."""

    units: np.ndarray  # [U, D]
    edges: np.ndarray  # [E, 2]

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """`[N]` The index of the nearest unit to each of `[N, D]` points."""
        return ((self.units**2).sum(axis=1) - 2 * points @ self.units.T).argmin(axis=1)


def grown(points: np.ndarray, most: int) -> Gas:
    """Fits a graph of up to `most` units to `[N, D]` points, dropping those nearest to no point."""
    rng, most = np.random.default_rng(0), max(most, 2)
    units, errors = points[rng.integers(len(points), size=2)].astype(float), np.zeros(2)
    ages = np.full((most, most), np.inf)  # finite where there is an edge
    for step, point in enumerate(points[rng.integers(len(points), size=2 * GROW_EVERY * most)], 1):
        squares = ((units - point) ** 2).sum(axis=1)
        first, second = squares.argsort()[:2]
        errors[first] += squares[first]
        neighbours = np.flatnonzero(np.isfinite(ages[first]))
        units[first] += WINNER_STEP * (point - units[first])
        units[neighbours] += NEIGHBOUR_STEP * (point - units[neighbours])
        ages[first] = ages[:, first] = np.where(ages[first] < MAX_AGE, ages[first] + 1, np.inf)
        ages[first, second] = ages[second, first] = 0
        errors *= DECAY
        if not step % GROW_EVERY and (new := len(units)) < most:
            worst = errors.argmax()
            other = np.where(np.isfinite(ages[worst, :new]), errors, -1).argmax()
            errors[[worst, other]] /= 2
            units, errors = (
                np.vstack([units, units[[worst, other]].mean(0)]),
                np.append(errors, errors[worst]),
            )
            ages[worst, other] = ages[other, worst] = np.inf
            ages[new, [worst, other]] = ages[[worst, other], new] = 0
    used = np.unique(Gas(units, np.zeros((0, 2))).nearest(points))
    return Gas(units[used], np.argwhere(np.triu(np.isfinite(ages[np.ix_(used, used)]), 1)))
