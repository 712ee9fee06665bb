"""Where the nodes of a tree are drawn, and the drawing as SVG."""

import numpy as np

from bertgp_jax.reports.html import Html, element, join
from bertgp_jax.trees.expression import Expression

_STEP, _LEVEL = 58, 42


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


def tree_svg(rule: Expression) -> Html:
    nodes, depths = zip(*rule.nodes(), strict=True)
    across, parents = layout(np.array(depths))
    x, y = (across + 0.5) * _STEP, (np.array(depths) - 0.5) * _LEVEL
    edges = [element("line", x1=x[i], y1=y[i], x2=x[up], y2=y[up]) for i, up in enumerate(parents)]
    boxes = [
        element(
            "g",
            element(
                "rect",
                x=x[i] - 26,
                y=y[i] - 12,
                width=52,
                height=24,
                rx=12 if node.arguments else 3,
            ),
            element(
                "text",
                node.label if isinstance(node.head, str) else f"{node.head:.3g}",
                x=x[i],
                y=y[i] + 4,
            ),
            class_="function" if node.arguments else "leaf",
        )
        for i, node in enumerate(nodes)
    ]
    size = {"width": (across.max() + 1) * _STEP, "height": max(depths) * _LEVEL}
    picture = element(
        "svg", join(edges + boxes), role="img", aria_label="The rule as a tree", **size
    )
    return element("div", picture, class_="tree")
