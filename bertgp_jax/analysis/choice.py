"""Chooses among finished rules: a champion, a front, or the members of an ensemble."""

from collections.abc import Callable, Sequence

import numpy as np

from bertgp_jax.evolution.dominance import nondominated
from bertgp_jax.genomes.expression import Rules, nodes
from bertgp_jax.tasks.evaluator import Evaluator

_FINALISTS, _FEWEST = 8, 25


def champion(evaluator: Evaluator, rivals: Sequence[Rules], count: int) -> Rules:
    """The rival with the best mean on `count` validation instances; of equals, the shortest.

    Rivals race by successive halving: in each round a quarter of them go on to four times as many
    instances.
    """
    left, counts = list(dict.fromkeys(rivals)), [count]
    while len(left) > _FINALISTS * 4 ** (len(counts) - 1) and counts[0] >= 4 * _FEWEST:
        counts.insert(0, counts[0] // 4)
    for instances in counts:
        order = np.lexsort((np.array([*map(nodes, left)]), evaluator.validate(left, instances)))
        left = [left[i] for i in order[: max(len(left) // 4, _FINALISTS)]]
    return left[0]


def offers(
    evaluator: Evaluator, count: int, rivals: Sequence[Rules], size: Callable[[Rules], int]
) -> list[tuple[Rules, int]]:
    """The rivals that no smaller ones beat on `count` validation instances, with their sizes."""
    sizes, values = [*map(size, rivals)], evaluator.validate(rivals, count).tolist()
    return [(rivals[i], sizes[i]) for i in nondominated([*zip(sizes, values, strict=True)])]


def growing_ensemble(values: Sequence[float] | np.ndarray) -> int:
    """The size of an ensemble, from its value at each size: it grows while the value falls."""
    return next((n for n in range(1, len(values)) if not values[n] < values[n - 1]), len(values))
