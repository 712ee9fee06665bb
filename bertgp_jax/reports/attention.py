"""Pictures of one individual's attention: the paper's Figure 8, and its trees shaded by score.

Axes: `H` heads, `S` tokens: each role's tree in turn.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.reports import plots
from bertgp_jax.reports.trees import layout


class Attention(NamedTuple):
    """The encoder's attention over the tokens of one individual."""

    labels: Sequence[str]  # [S]
    depths: np.ndarray  # [S]
    sizes: dict[str, int]  # each role's number of tokens
    weights: np.ndarray  # [H, S, S] from each query to each key
    scores: np.ndarray  # [S] what each node receives from the others

    @property
    def trees(self) -> dict[str, slice]:
        """The slice of the tokens that each role's tree takes."""
        ends = itertools.accumulate(self.sizes.values(), initial=0)
        return dict(
            zip(self.sizes, itertools.starmap(slice, itertools.pairwise(ends)), strict=True)
        )


def shares(attention: Attention) -> list[dict[str, Any]]:
    """Each head's share of attention within and between the trees; they sum to 1.

    `within_if_even` is what a head that attended to all tokens alike would keep within them.
    """
    size, named = len(attention.labels), attention.trees.items()
    even = sum(count**2 for count in attention.sizes.values()) / size**2
    table = []
    for head, weights in enumerate(attention.weights):
        row = {
            f"{source}_to_{target}": float(weights[queries, keys].sum() / size)
            for source, queries in named
            for target, keys in named
        }
        within = sum(row[f"{role}_to_{role}"] for role in attention.sizes)
        table.append(
            {"head": head, "within": within, "between": 1 - within, "within_if_even": even} | row
        )
    return table


def plot_heads(attention: Attention) -> bytes:
    """Draws each head's attention matrix, with a frame around each tree's own block."""
    from matplotlib.patches import Rectangle

    heads, size = len(attention.weights), len(attention.labels)
    columns = min(heads, 4)
    lines, side = -(-heads // columns), float(np.clip(1.2 + 0.085 * size, 3.2, 7))
    figure = plots.new_figure(columns * side, lines * side + 0.5)
    for head, weights in enumerate(attention.weights):
        axes = figure.add_subplot(lines, columns, head + 1)
        axes.imshow(weights, cmap="Blues", vmin=0)
        axes.set_title(f"head {head} (darkest: {weights.max():.2f})")
        if size <= 80:  # beyond that the names would overlap
            names = list(map(plots.literal, attention.labels))
            axes.set_xticks(range(size), names, rotation=90, fontsize=6)
            axes.set_yticks(range(size), names, fontsize=6)
        frames = [
            axes.add_patch(
                Rectangle((t.start - 0.5,) * 2, *(t.stop - t.start,) * 2, fill=False, color=c, lw=2)
            )
            for t, c in zip(attention.trees.values(), itertools.cycle(["C3", "C2", "C1", "C4"]))
        ]
    title = "rows attend to columns"
    figure.legend(
        frames, attention.sizes, loc="outside upper center", ncols=2, title=title, frameon=False
    )
    return plots.png(figure)


def plot_shares(attention: Attention) -> bytes:
    """Draws each head's shares of attention within and between the trees, as stacked bars."""
    table = shares(attention)
    figure = plots.new_figure(7, 3.6)
    axes = figure.subplots()
    heads, within = [row["head"] for row in table], [row["within"] for row in table]
    axes.bar(heads, within, label="within a tree")
    axes.bar(heads, [row["between"] for row in table], bottom=within, label="between the trees")
    axes.axhline(table[0]["within_if_even"], color="black", linestyle="--", label="even attention")
    axes.set(xlabel="head", ylabel="share of attention", xticks=heads, ylim=(0, 1))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return plots.png(figure)


def plot_trees(attention: Attention) -> bytes:
    """Draws the trees with each node shaded by its score, and each tree's lowest framed in red."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    layouts = [layout(attention.depths[tree]) for tree in attention.trees.values()]
    widest = max(x.max() for x, _ in layouts) + 1
    heights = [attention.depths[tree].max() + 0.5 for tree in attention.trees.values()]
    figure = plots.new_figure(min(max(6, 1.8 + 0.62 * widest), 100), 0.8 + 0.5 * sum(heights))
    panels = figure.subplots(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    shade = ScalarMappable(Normalize(0, max(attention.scores.max(), 1e-9)), "Blues")
    for axes, (role, tree), (x, parents) in zip(
        panels, attention.trees.items(), layouts, strict=True
    ):
        x, y, scores = x - x.max() / 2, -attention.depths[tree], attention.scores[tree]
        for node, label in enumerate(attention.labels[tree]):
            edge = [parents[node], node]
            axes.plot(x[edge], y[edge], color="grey", linewidth=1)
            frame = {"ec": "red", "lw": 2} if node == scores.argmin() else {"ec": "grey"}
            axes.annotate(
                plots.literal(label),
                (x[node], y[node]),
                ha="center",
                va="center",
                fontsize=8,
                color="white" if scores[node] > 0.6 * attention.scores.max() else "black",
                bbox={"boxstyle": "round", "fc": shade.to_rgba(scores[node]), **frame},
            )
        axes.set(title=role, xlim=(-widest / 2, widest / 2), ylim=(y.min() - 0.5, -0.5))
        axes.set_axis_off()
    figure.colorbar(shade, ax=panels, label="attention received (red frame: lowest)", aspect=30)
    return plots.png(figure)
