"""Quality indicators of fronts. Points are `[points, objectives]`, and all are minimised."""

from collections.abc import Sequence

import numpy as np

from bertgp_jax.evolution.dominance import nondominated

CORNER = 1.1
"""The reference point of the hypervolume. It exceeds 1, so that a front's ends add volume too."""


def hypervolume(points: np.ndarray, corner: float) -> float:
    """The share of the cube from 0 to `corner` that the points dominate."""
    import moocore  # late, for most commands have no front

    inside = np.maximum(points[nondominated(points)] / corner, 0)
    return float(moocore.hypervolume(inside, ref=np.ones(points.shape[1]))) if len(inside) else 0.0


def compared(fronts: Sequence[np.ndarray]) -> list[tuple[float, float]]:
    """Each front's hypervolume and inverted generational distance (IGD), among these rivals.

    The true front is unknown, so the non-dominated points of all of them stand for it. Each
    objective is scaled so that those span 0 to 1.
    """
    import moocore

    pooled = np.concatenate(fronts)
    if not len(best := pooled[nondominated(pooled)]):
        return [(0.0, np.inf)] * len(fronts)
    low, span = best.min(axis=0), np.ptp(best, axis=0)
    # Where one point is best in an objective throughout, the rivals' spread is the unit.
    spread = np.ptp(pooled[np.isfinite(pooled).all(axis=1)], axis=0)
    unit = np.where(span > 0, span, np.where(spread > 0, spread, 1))
    scaled, target = [(x[nondominated(x)] - low) / unit for x in fronts], (best - low) / unit
    return [
        (hypervolume(own, CORNER), float(moocore.igd(own, ref=target)) if len(own) else np.inf)
        for own in scaled
    ]
