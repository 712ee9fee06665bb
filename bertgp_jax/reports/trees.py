"""Where the nodes of a tree are drawn."""

import numpy as np

from bertgp_jax.genomes.expression import Expression


def layout(depths: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Each node's place across, above the middle of its leaves, and its parent; the root's is 0."""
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
    """Each node with its place across, its depth and its parent's number."""
    nodes, depths = zip(*rule.nodes(), strict=True)
    across, parents = layout(np.array(depths))
    return list(zip(nodes, across.tolist(), depths, parents, strict=True))
