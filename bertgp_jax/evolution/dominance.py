"""Ranks `[P, M]` points, `P` individuals by `M` objectives, as NSGA-II and SPEA2 do.

A point that repeats an earlier one comes after all that do not: without that, copies of the
smallest rules take over.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.evolution.transforms import ranks_by


def nondominated(points: Any) -> list[int]:
    """Lists, on the host, the finite points that none dominates; of equal points, the first.

    They are in the order of their first objective, so a front of sizes begins with the smallest.

    >>> nondominated([(3, 0.5), (1, 2.0), (2, 2.0), (1, 2.0), (0, float("inf"))])
    [1, 0]
    """
    import moocore  # late, for most commands have no front

    if not (finite := [i for i, point in enumerate(points) if np.isfinite(point).all()]):
        return []
    front = np.array(finite)[moocore.is_nondominated(np.asarray(points, float)[finite])]
    return sorted(front.tolist(), key=lambda i: points[i][0])


def dominates(points: Array) -> Array:
    """Returns a `[P, P]` matrix that is true where the row's point dominates the column's."""
    return (points[:, None] <= points).all(axis=2) & (points[:, None] < points).any(axis=2)


def fronts(points: Array) -> Array:
    """Numbers each point's non-dominated front, `[P]`. Nothing dominates those of front 0."""
    beats = dominates(points)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        front, number = carry
        open_ = front < 0
        return jnp.where(open_ & ~(beats & open_[:, None]).any(axis=0), number, front), number + 1

    start = jnp.full(len(points), -1, jnp.int32), jnp.int32(0)
    return lax.while_loop(lambda carry: (carry[0] < 0).any(), peel, start)[0]


def crowding(points: Array, front: Array) -> Array:
    """Computes each point's crowding distance within its front, `[P]`; +inf at a front's ends."""
    total, mates = jnp.zeros(len(points)), front[:, None] == front
    for values in points.T:
        below = jnp.where(mates & (values < values[:, None]), values, -jnp.inf).max(axis=1)
        above = jnp.where(mates & (values > values[:, None]), values, jnp.inf).min(axis=1)
        top = jnp.where(mates, values, -jnp.inf).max(axis=1)
        extent = top - jnp.where(mates, values, jnp.inf).min(axis=1)
        total += jnp.where(jnp.isfinite(above - below), (above - below) / extent, jnp.inf)
    return total


def is_spare(points: Array) -> Array:
    """Marks the points that are invalid or repeat an earlier one, `[P]`."""
    same = (points[:, None] == points).all(axis=2)
    return jnp.tril(same, -1).any(axis=1) | jnp.isinf(points[:, 0])


def bounds_of(points: Array, chosen: Array) -> tuple[Array, Array]:
    """Returns the `[M]` least and greatest objectives among the points that `chosen` marks."""
    where = chosen[:, None]
    return points.min(0, where=where, initial=jnp.inf), points.max(0, where=where, initial=-jnp.inf)


def by_fronts(points: Array) -> Array:
    """Gives NSGA-II's `[P]` ranks: by front, then the less crowded first (Deb et al., 2002)."""
    front = fronts(points)
    return ranks_by(
        jnp.isinf(points[:, 0]), is_spare(points), front, -crowding(points, front), points[:, 0]
    )


def by_strength(points: Array, archive: int) -> Array:
    """Gives SPEA2's `[P]` ranks (Zitzler et al., 2001).

    Points rank by the summed strength of those that dominate them, and then by density. If more
    than `archive` are non-dominated, the most crowded of them rank after the rest.
    """
    spare = is_spare(points)
    beats = dominates(points) & ~spare & ~spare[:, None]
    raw = (beats * beats.sum(axis=1, keepdims=True)).sum(axis=0)
    leading = (raw == 0) & ~spare
    low, high = bounds_of(points, leading)
    scaled = points / jnp.where(high > low, high - low, 1)
    apart = ~jnp.eye(len(points), dtype=bool) & ~spare & ~spare[:, None]
    distance = jnp.where(apart, jnp.linalg.norm(scaled[:, None] - scaled, axis=2), jnp.inf)
    k = jnp.clip(jnp.sqrt((~spare).sum()).astype(int), 1, len(points))
    density = 1 / (jnp.sort(distance, axis=1)[:, k - 1] + 2)

    def truncate(kept: Array) -> Array:
        nearest = -lax.top_k(-jnp.where(kept, distance, jnp.inf), 2)[0]
        return kept.at[jnp.lexsort((nearest[:, 1], nearest[:, 0], ~kept))[0]].set(False)

    kept = lax.while_loop(lambda kept: kept.sum() > archive, truncate, leading)
    return ranks_by(spare, raw, ~kept, density)
