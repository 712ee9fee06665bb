"""The pairwise ranking loss, and the accuracy that it aims at.

The paper's Algorithm 1 disagrees with its own prose (a ReLU around the running sum, a sign
of 0, a variance that is never set). This follows the prose, and adds a margin.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def pairwise_loss(
    scores: Array, fitness: Array, margin: ArrayLike = 1.0, variance_weight: ArrayLike = 1.0
) -> Array:
    """Penalises each pair of individuals whose scores are in another order than their fitnesses.

    Equal fitnesses cost the gap between their scores, and others the hinge on the wrong order.
    The loss is the mean over all pairs.

    Args:
        scores: `[P]` The encoder's scores. Lower is better.
        fitness: `[P]` The simulated objective. Lower is better.
        margin: How far below the worse individual's score the better one's should be. At the
            paper's 0, constant scores are a minimum.
        variance_weight: Each group of equal fitness adds this times the variance of its scores.

    >>> fitness = jnp.array([10.0, 20.0])
    >>> [float(pairwise_loss(jnp.array(x), fitness)) for x in ([0.0, 2.0], [2.0, 0.0])]
    [0.0, 3.0]
    """
    count = len(scores)
    gap = scores[:, None] - scores
    equal = fitness[:, None] == fitness
    hinge = jnp.where(fitness[:, None] < fitness, jax.nn.relu(margin + gap), 0).sum()
    spread = jnp.where(equal, jnp.abs(gap), 0).sum() / 2
    group = equal.sum(axis=1)
    variance = ((jnp.where(equal, gap, 0).sum(axis=1) / group) ** 2 / group).sum()
    return (hinge + spread + variance_weight * variance) / max(count * (count - 1) // 2, 1)


def pairwise_accuracy(scores: Array, fitness: Array) -> Array:
    """The share of pairs of unequal fitness that the scores order rightly; a tie counts half."""
    ordered = fitness[:, None] < fitness
    credit = (scores[:, None] < scores) + 0.5 * (scores[:, None] == scores)
    return jnp.where(ordered, credit, 0).sum() / ordered.sum()
