"""Where the nodes of a tree are drawn."""

import numpy as np

from bertgp_jax.genomes.expression import Expression


def layout(depths: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Lays out a tree from its nodes' depths, in prefix order.

    Returns:
        Each node's horizontal position, above the middle of its leaves, and its parent's index.
        The root's parent is 0.
    """
    is_leaf = np.append(depths[1:], 0) <= depths
    left: np.ndarray = np.cumsum(is_leaf) - is_leaf
    right, latest = left.copy(), {0: 0}
    parents: list[int] = []
    for node, depth in enumerate(depths):
        parents.append(latest[depth - 1])
        latest[depth] = node
    for node in reversed(range(len(depths))):
        right[parents[node]] = max(right[parents[node]], right[node])
    return (left + right) / 2, parents


def placed(rule: Expression) -> list[tuple[Expression, float, int, int]]:
    """Lists each node of a rule with its horizontal position, its depth and its parent's index."""
    nodes, depths = zip(*rule.nodes(), strict=True)
    across, parents = layout(np.array(depths))
    return list(zip(nodes, across.tolist(), depths, parents, strict=True))
