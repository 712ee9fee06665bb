"""Compares methods on problems, from one row for each run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bertgp_jax.reports import statistics
from bertgp_jax.reports.statistics import Ranking

Row = Mapping[str, Any]
"""Has `method`, `problem`, `seed`, `test_objective`, `nodes`, `simulations` and `seconds`."""
Table = list[list[str]]


def distinct(rows: Sequence[Row], key: str) -> list[Any]:
    """The values of a column, in the order in which they first appear."""
    return list(dict.fromkeys(row[key] for row in rows))


def summarise(runs: Sequence[Row], reference: str) -> list[dict[str, Any]]:
    """A row for each method on each problem. Holm's adjustment spans all the comparisons."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for run in runs:
        groups.setdefault((run["method"], run["problem"]), []).append(run)
    values = {cell: [run["test_objective"] for run in group] for cell, group in groups.items()}
    tests = {
        (method, problem): statistics.compare(own, values[reference, problem])
        for (method, problem), own in values.items()
        if method != reference and (reference, problem) in values
    }
    adjusted = dict(zip(tests, statistics.holm([test.p for test in tests.values()]), strict=True))

    summary = []
    for cell, group in groups.items():
        mean, sd = statistics.mean_and_sd(values[cell])
        row: dict[str, Any] = {"method": cell[0], "problem": cell[1], "runs": len(group)}
        row |= {"mean": mean, "sd": sd, "median": float(np.median(values[cell]))}
        for cost in ("nodes", "simulations"):
            row[cost] = float(np.mean([run[cost] for run in group]))
        seconds = [run["seconds"] - run.get("compile_seconds", 0) for run in group]
        row["median_seconds"] = float(np.median(seconds))
        if cell in tests:
            test = tests[cell]
            row |= {"reference": reference, "mark": test.mark(), "p": test.p, "a12": test.a12}
            row |= {"holm_p": adjusted[cell], "holm_mark": test.mark(adjusted[cell])}
        summary.append(row)
    return summary


def rankings(runs: Sequence[Row], summary: Sequence[Row]) -> dict[str, Ranking]:
    """Friedman's test over the problems' means, as in the paper, and over single runs.

    Only blocks that every method completed count, and a kind of block with none is left out.
    """
    methods, result = distinct(runs, "method"), {}
    for name, rows, keys, value in (
        ("problems", summary, ("problem",), "mean"),
        ("problem and seed pairs", runs, ("problem", "seed"), "test_objective"),
    ):
        blocks: dict[tuple[Any, ...], dict[str, float]] = {}
        for row in rows:
            blocks.setdefault(tuple(row[key] for key in keys), {})[row["method"]] = row[value]
        whole = [[b[m] for m in methods] for b in blocks.values() if len(b) == len(methods)]
        if whole and len(methods) > 1:
            result[name] = statistics.friedman(whole)
    return result


def main_table(summary: Sequence[Row], ranking: Ranking | None = None) -> Table:
    """The paper's Table 1: mean (sd) and the mark, and each method's mean rank."""
    methods, problems = distinct(summary, "method"), distinct(summary, "problem")
    cells = {
        (row["method"], row["problem"]): f"{number(row['mean'])} ({number(row['sd'])})"
        + (f" ({row['mark']})" if "mark" in row else "")
        for row in summary
    }
    table = [["method", *problems]]
    table += [[method, *(cells.get((method, p), "-") for p in problems)] for method in methods]
    if ranking:
        for line, rank in zip(table, ["rank", *map(number, ranking.mean_ranks)], strict=True):
            line.append(rank)
    return table


def significance_table(summary: Sequence[Row]) -> Table:
    return [["method", "problem", "p", "Holm p", "A12"]] + [
        [
            row["method"],
            row["problem"],
            f"{row['p']:.2g} ({row['mark']})",
            f"{row['holm_p']:.2g} ({row['holm_mark']})",
            f"{row['a12']:.2f}",
        ]
        for row in summary
        if "p" in row
    ]


def costs_table(summary: Sequence[Row]) -> Table:
    return [["method", "problem", "runs", "mean nodes", "simulations", "median seconds"]] + [
        [
            row["method"],
            row["problem"],
            str(row["runs"]),
            f"{row['nodes']:.1f}",
            f"{row['simulations']:,.0f}",
            f"{row['median_seconds']:.1f}",
        ]
        for row in summary
    ]


def number(value: float) -> str:
    """Two decimals, or three digits for a value below 1."""
    if np.isnan(value):
        return "n/a"
    return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"
