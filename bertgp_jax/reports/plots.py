"""Plots, as PNG bytes. They use no global Matplotlib state, so a notebook's stays as it is."""

import importlib
import io
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bertgp_jax.io.files import xml_safe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_loading = threading.Lock()


def load() -> None:
    """Imports Matplotlib, from one thread at a time, since its modules import each other."""
    with _loading:
        importlib.import_module("matplotlib.figure")
        importlib.import_module("matplotlib.backends.backend_agg")


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure, in inches."""
    load()  # late, for it is slow and most commands draw nothing
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def png(figure: "Figure") -> bytes:
    """Renders a figure as PNG."""
    out = io.BytesIO()
    figure.savefig(out, format="png", dpi=110)
    return out.getvalue()


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return xml_safe(text).replace("$", r"\$")


def convergence(history: Sequence[Mapping[str, Any]], objective: str, title: str) -> bytes:
    """Draws a run's training fitness and rule sizes, by generation."""
    figure = new_figure(9, 3.6)
    figure.set_layout_engine(None)  # a sweep draws this for every run, and fitting doubles the time
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.13, top=0.84, wspace=0.22)
    fitness, nodes = figure.subplots(1, 2)
    generations = [row["generation"] for row in history]
    for axes, label, columns in (
        (fitness, f"training {objective}", {"best": "champion", "median": "median"}),
        (nodes, "nodes", {"champion_nodes": "champion", "mean_nodes": "mean"}),
    ):
        for column, name in columns.items():
            values = np.array([row[column] for row in history], float)
            axes.plot(generations, np.where(np.isfinite(values), values, np.nan), ".-", label=name)
        axes.set(xlabel="generation", ylabel=literal(label.replace("_", " ")))
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
        axes.legend()
    # The first generations' medians are so bad that they would flatten the rest.
    top = max(np.median([row["median"] for row in history]) * 2, *(row["best"] for row in history))
    if 0 < top * 1.1 < fitness.get_ylim()[1]:
        fitness.set_ylim(min(0, *(row["best"] for row in history)), top * 1.1)
    figure.suptitle(literal(title))
    return png(figure)


def trade_off(
    curves: Mapping[str, Sequence[tuple[float, float]]],
    named_rules: Mapping[str, float],
    complexity: str,
    objective: str,
    numbers: Sequence[tuple[float, float]] = (),
) -> bytes:
    """Draws test results against complexity, beside the best baseline's.

    A front's points are numbered in their order, or in that of `numbers`.
    """
    figure = new_figure(8, 3.8)
    axes = figure.subplots()
    values = [y for points in curves.values() for _, y in points if np.isfinite(y)] or [0.0]
    name, level = min(named_rules.items(), key=lambda entry: entry[1], default=("", min(values)))
    if name:
        axes.axhline(
            level, color="grey", linestyle="--", label=f"{literal(name)}, the best baseline"
        )
    for label, points in curves.items():
        axes.plot(*zip(*points, strict=True), "o-", drawstyle="steps-post", label=label)
    for number, point in enumerate(numbers or curves.get("front", ()), start=1):
        axes.annotate(str(number), point, (3, 4), textcoords="offset points", fontsize="small")
    # The very shortest rules are so bad that they would flatten the rest.
    low, top = min(level, *values), min(max(level, *values), 1.5 * max(level, min(values)))
    if low < top and not numbers:
        axes.set_ylim(low - 0.05 * (top - low), top + 0.08 * (top - low))
    axes.set(
        xlabel=literal(complexity.replace("_", " ")),
        ylabel=literal(f"test {objective}".replace("_", " ")),
    )
    axes.grid(alpha=0.3)
    axes.legend()
    return png(figure)
