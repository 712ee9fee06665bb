"""A sweep's figures: curves, box plots, fronts and the use of terminals."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bertgp_jax.evolution.dominance import nondominated
from bertgp_jax.reports import panels, plots
from bertgp_jax.reports.comparison import Row, distinct, grouped
from bertgp_jax.reports.documents import Picture
from bertgp_jax.reports.grids import Headings
from bertgp_jax.reports.statistics import half_width

_AGAINST = {"generations": "generation", "simulations": "simulations", "seconds": "seconds"}
_RULE_NAME = "the best hand-made rule"
_RULE = {"color": "0.45", "linestyle": (0, (1, 2))}
_TERMINALS = 24
"""The most terminals that are drawn."""


@dataclasses.dataclass(frozen=True)
class Figures:
    """Draws a sweep's figures.

    Attributes:
        methods: The methods' headings, by label.
        problems: The problems' headings, by label.
        width: The figures' width in inches.
        rules: The test objective of each problem's best hand-made rule.
    """

    methods: Headings
    problems: Headings
    width: float
    rules: Mapping[str, float]

    def curves(self, points: Sequence[Row], column: str) -> list[Picture]:
        """Draws the curves of `test_objective` or `nodes`, from a row per run and generation."""
        is_test = column == "test_objective"
        name, what = ("curves", _objective(points)) if is_test else ("sizes", "nodes")
        return self._curves(name, f"The {what} of each generation's champion", points, column, what)

    def metrics(self, points: Sequence[Row]) -> list[Picture]:
        """Draws the curves of the methods' own metrics, from rows of `metric` and `value`."""
        made, names = [], distinct(points, "metric")
        for metric in names:
            own = [point for point in points if point["metric"] == metric]
            is_plain = re.fullmatch(r"[a-z][a-z0-9_]{0,60}", metric)  # and so fit for a file's name
            name = f"metric_{metric if is_plain else names.index(metric) + 1}"
            made += self._curves(
                name, f"The metric {metric}", own, "value", metric.replace("_", " ")
            )
        return made

    def _curves(
        self, name: str, subject: str, points: Sequence[Row], column: str, label: str
    ) -> list[Picture]:
        """Draws a column against the generations, the simulations and the seconds."""
        cells, made = grouped(points), []
        for title, against in _AGAINST.items():

            def draw(axes: Any, problem: str, against: str = against) -> None:
                for method, own in self._by_method(cells, problem):
                    x, values = np.median(_by_seed(own, against), axis=0), _by_seed(own, column)
                    values[~np.isfinite(values)] = np.nan
                    mean, band, look = values.mean(axis=0), half_width(values), self._style(method)
                    axes.plot(x, mean, markevery=max(len(x) // 5, 1), **look)
                    colour = {"color": look["color"], "alpha": 0.15, "linewidth": 0}
                    axes.fill_between(x, mean - band, mean + band, **colour)
                axes.locator_params(nbins=4)
                axes.locator_params("x", integer=against != "seconds")
                axes.xaxis.set_major_formatter(
                    lambda x, _: f"{x / 1000:g}k" if x >= 1e3 else f"{x:g}"
                )
                if name == "curves" and np.isfinite(self.rules.get(problem, np.inf)):
                    axes.axhline(self.rules[problem], **_RULE)

            caption = f"{subject}: means, with 95% confidence bands."
            made += self._pictures(f"{name}_{title}", caption, points, draw, (against, label))
        return made

    def boxes(self, runs: Sequence[Row]) -> list[Picture]:
        """Draws box plots of the runs' test objectives, with each method's name beside its box."""
        cells, order = grouped(runs), distinct(runs, "method")
        names = [panels.wrapped([", ".join(self.methods[x])], self.width / 2.8) for x in order]

        def draw(axes: Any, problem: str) -> None:
            for method, own in self._by_method(cells, problem):
                values = np.array([run["test_objective"] for run in own])
                values, place = values[np.isfinite(values)], order.index(method)
                thin: Any = {f"{x}props": {"linewidth": 0.6} for x in ("box", "whisker", "cap")}
                thin |= {"medianprops": {"linewidth": 1.2, "color": "black"}, "showfliers": False}
                axes.boxplot(
                    values, positions=[place], widths=0.6, orientation="horizontal", **thin
                )
                y = place + np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
                look = self._style(method) | {"linestyle": "", "markeredgewidth": 0.5}
                axes.plot(values, y, markersize=2.2, **look)
            axes.set_yticks(range(len(order)), names)
            axes.set_ylim(len(order) - 0.4, -0.6)
            axes.locator_params("x", nbins=4)
            if np.isfinite(self.rules.get(problem, np.inf)):
                axes.axvline(self.rules[problem], **_RULE)

        caption = f"The {_objective(runs)} of each run, with the median and the quartiles."
        lines = len(names) * max(name.count("\n") + 1.6 for name in names)
        settings: Any = {"labels": (_objective(runs), ""), "full_height": 0.25 + 0.11 * lines}
        settings["legend"] = {_RULE_NAME: _RULE} if self.rules else {}
        return panels.pictures("boxes", caption, self.problems, draw, width=self.width, **settings)

    def fronts(
        self, fronts: Mapping[tuple[str, str], np.ndarray], names: Mapping[str, Sequence[str]]
    ) -> list[Picture]:
        """Draws the front of each method's pooled points. `names` has each problem's objectives."""

        def draw(axes: Any, problem: str) -> None:
            for method, points in self._by_method(fronts, problem):
                pairs = points[nondominated(points[:, :2]), :2]
                look = self._style(method) | {"drawstyle": "steps-post"}
                axes.plot(*pairs.T, **look)
            x, y = (panels.wrapped([name.replace("_", " ")], 1.2) for name in names[problem][:2])
            axes.set(xlabel=x, ylabel=y)
            axes.locator_params(nbins=4)

        rows = [{"method": method, "problem": problem} for method, problem in fronts]
        caption = "The test results that lead among all runs of a method, on two objectives."
        return self._pictures("fronts", caption, rows, draw, ("", ""))

    def terminals(self, uses: Sequence[Row]) -> list[Picture]:
        """Draws terminals' mean uses, from a row for each method, problem, role and terminal."""
        totals: dict[str, float] = {}
        cells: dict[str, dict[tuple[str, str], float]] = {}
        titles = {}
        for row in uses:
            totals[row["terminal"]] = totals.get(row["terminal"], 0) + row["mean_uses"]
            titles[label := f"{row['method']}\n{row['role']}"] = [
                f"{', '.join(self.methods[row['method']])}: {row['role']}"
            ]
            cells.setdefault(label, {})[row["problem"], row["terminal"]] = row["mean_uses"]
        names = sorted(totals, key=lambda name: -totals[name])[:_TERMINALS]
        ticks = [panels.wrapped([", ".join(x)], self.width / 2.4) for x in self.problems.values()]
        top = max(row["mean_uses"] for row in uses)

        def draw(axes: Any, label: str) -> None:
            table = [[cells[label].get((x, name), 0) for name in names] for x in self.problems]
            mesh = axes.pcolormesh(table, cmap="Greys", vmin=0, vmax=top)
            axes.set_xticks(np.arange(len(names)) + 0.5, map(plots.literal, names), rotation=90)
            axes.set_yticks(np.arange(len(ticks)) + 0.5, ticks)
            axes.invert_yaxis()
            bar = axes.figure.colorbar(mesh, aspect=3 + len(ticks))
            bar.set_label("mean uses", fontsize=6)
            bar.ax.tick_params(length=2, labelsize=6)

        lines = len(ticks) * max(tick.count("\n") + 1 for tick in ticks)
        caption = "How often a terminal appears in a run's rule, as a mean over the runs."
        settings: Any = {"labels": ("", ""), "legend": {}, "full_height": 0.65 + 0.11 * lines}
        return panels.pictures("terminals", caption, titles, draw, width=self.width, **settings)

    def _pictures(
        self, name: str, caption: str, rows: Sequence[Row], draw: Any, labels: tuple[str, str]
    ) -> list[Picture]:
        legend = {", ".join(self.methods[x]): self._style(x) for x in distinct(rows, "method")}
        if self.rules and name.startswith("curves"):
            legend[_RULE_NAME] = _RULE
        shown = {problem: self.problems[problem] for problem in distinct(rows, "problem")}
        settings: Any = {"width": self.width, "labels": labels, "legend": legend}
        return panels.pictures(name, caption, shown, draw, **settings) if shown else []

    def _by_method(
        self, cells: Mapping[tuple[str, str], Any], problem: str
    ) -> list[tuple[str, Any]]:
        return [(x, cells[x, problem]) for x in self.methods if (x, problem) in cells]

    def _style(self, method: str) -> dict[str, Any]:
        return panels.style([*self.methods].index(method))


def _objective(rows: Sequence[Row]) -> str:
    names = distinct(rows, "objective")
    return f"test {names[0].replace('_', ' ') if len(names) == 1 else 'objective'}"


def _by_seed(points: Sequence[Row], column: str) -> np.ndarray:
    """`[seeds, generations]` A column's values, at the generations that every seed has."""
    runs: dict[int, dict[int, float]] = {}
    for point in points:
        runs.setdefault(point["seed"], {})[point["generation"]] = point[column]
    common = sorted(set.intersection(*map(set, runs.values())))
    return np.array([[run[generation] for generation in common] for run in runs.values()], float)
