"""Test-set convergence curves with bands: the paper's Figure 7."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bertgp_jax.reports import plots
from bertgp_jax.reports.comparison import Row, distinct
from bertgp_jax.reports.statistics import half_width


def plot_curves(points: Sequence[Row], against: str) -> bytes:
    """A panel for each problem: each method's mean, with its 95% confidence band.

    Args:
        points: Rows with `method`, `problem`, `seed`, `objective`, `generation`, `seconds`
            and `test_objective`.
        against: `generation`, or `seconds`: the median time at which runs reached a generation.
    """
    methods, problems = distinct(points, "method"), distinct(points, "problem")
    columns = min(len(problems), 2 if len(problems) == 4 else 3)
    lines = -(-len(problems) // columns)
    figure = plots.new_figure(1 + 4.2 * columns, 0.4 + 3.1 * lines + 0.25 * (len(methods) // 3))
    handles: dict[str, Any] = {}
    for number, problem in enumerate(problems, start=1):
        axes = figure.add_subplot(lines, columns, number)
        here = [point for point in points if point["problem"] == problem]
        for method in distinct(here, "method"):
            own = [point for point in here if point["method"] == method]
            x = np.median(_by_seed(own, against), axis=0)
            values = _by_seed(own, "test_objective")
            mean, width, style = values.mean(axis=0), half_width(values), methods.index(method)
            colour, dashes = f"C{style % 10}", ("-", "--", ":")[style // 10 % 3]
            (handles[method],) = axes.plot(x, mean, marker=".", color=colour, linestyle=dashes)
            axes.fill_between(x, mean - width, mean + width, color=colour, alpha=0.18, linewidth=0)
        objective = plots.literal(here[0]["objective"].replace("_", " "))
        axes.set(title=plots.literal(problem), xlabel=against, ylabel=f"test {objective}")
        axes.set_xscale("log" if against == "seconds" else "linear")
        axes.grid(alpha=0.3)
    labels = map(plots.literal, handles)
    figure.legend(handles.values(), labels, loc="outside upper center", ncols=3, frameon=False)
    return plots.png(figure)


def _by_seed(points: Sequence[Row], column: str) -> np.ndarray:
    """[seeds, generations], at the generations that every seed has."""
    runs: dict[int, dict[int, float]] = {}
    for point in points:
        runs.setdefault(point["seed"], {})[point["generation"]] = point[column]
    common = sorted(set.intersection(*map(set, runs.values())))
    return np.array([[run[generation] for generation in common] for run in runs.values()], float)
