"""Lays the studies' results out as Markdown tables."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown


def joined(tables: Iterable[comparison.Table]) -> str:
    """Formats the tables one below the other, and leaves out any that has only its header."""
    return "\n\n".join(markdown(table) for table in tables if len(table) > 1)


def changes_table(summary: Sequence[comparison.Row]) -> comparison.Table:
    """Tabulates each mean's change against the reference's, with that change's standard error."""
    cells = {(row["method"], row["problem"]): row for row in summary}

    def change(row: comparison.Row) -> str:
        base = cells[row["reference"], row["problem"]]
        error = math.hypot(*(each["sd"] / math.sqrt(each["runs"]) for each in (row, base)))
        share = row["mean"] / base["mean"] - 1
        return f"{share:+.1%} ± {100 * error / base['mean']:.1f} {row['mark']}"

    methods = comparison.distinct([row for row in summary if "reference" in row], "method")
    problems = comparison.distinct(summary, "problem")
    rows = [[method, *(change(cells[method, p]) for p in problems)] for method in methods]
    return [["method", *problems], *rows]


def paired_change(own: Sequence[float], baseline: Sequence[float], mean: Any = np.mean) -> str:
    """Writes the relative change of a mean, with its 95% bootstrap interval over pairs of runs.

    Two runs of one seed are a pair: they share their first generation and all their instances.
    """

    def relative(own: np.ndarray, baseline: np.ndarray, axis: int = -1) -> np.ndarray:
        return mean(own, axis=axis) / mean(baseline, axis=axis) - 1

    both, rng = (np.array(own), np.array(baseline)), np.random.default_rng(0)
    found = stats.bootstrap(both, relative, paired=True, method="percentile", rng=rng)
    low, high = found.confidence_interval
    return f"{relative(*both):+.1%} ({low:+.1%} to {high:+.1%})"
