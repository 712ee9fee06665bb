"""The map of a run (Nguyen, Zhang, Alahakoon and Tan, 2018): its phenotypes, by generation."""

import numpy as np

from bertgp_jax.reports import plots


def plot(
    units: np.ndarray,
    edges: np.ndarray,
    unit_of: np.ndarray,
    generations: np.ndarray,
    values: np.ndarray,
) -> bytes:
    """Draws a panel for each generation, on the first two principal components of a neural gas.

    Args:
        units: `[U, D]` The positions of the gas's units.
        edges: `[E, 2]` The pairs of units that are joined.
        unit_of: `[N]` Each individual's nearest unit.
        generations: `[N]` Each individual's generation.
        values: `[N]` Each individual's objective.
    """
    centred = np.pad(units - units.mean(axis=0), ((0, 2), (0, 2)))
    places = centred[:-2] @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    shown = np.unique(generations)
    across, down = min(len(shown), 4), -(-len(shown) // 4)
    figure = plots.new_figure(2.3 * across + 1.2, 2.4 * down)
    panels = figure.subplots(down, across, squeeze=False).ravel()
    beaten = (values[:, None] < values).mean(axis=1)
    for axes in panels[len(shown) :]:
        axes.set_axis_off()
    for axes, generation in zip(panels, shown, strict=False):
        own = generations == generation
        used, counts = np.unique(unit_of[own], return_counts=True)
        shades = [100 * np.median(beaten[own & (unit_of == unit)]) for unit in used]
        axes.plot(*places[edges].T, color="#d5dbe1", linewidth=0.8, zorder=0)
        axes.scatter(*places.T, 4, "#aab3bc")
        style = {"cmap": "viridis_r", "vmin": 0, "vmax": 100, "edgecolors": "white"}
        dots = axes.scatter(*places[used].T, 15 + 600 * counts / own.sum(), shades, **style)
        axes.set_title(f"generation {generation}", fontsize="medium")
        axes.set(xticks=[], yticks=[])
        axes.margins(0.15)
    figure.colorbar(dots, ax=panels, label="better than this % of all shown", shrink=0.8)
    return plots.png(figure)
