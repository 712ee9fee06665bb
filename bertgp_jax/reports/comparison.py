"""Compares methods on problems, from one row for each run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bertgp_jax.reports import statistics
from bertgp_jax.reports.statistics import Ranking

Row = Mapping[str, Any]
"""A run's `method`, `problem`, `seed`, `test_objective`, `nodes`, `simulations` and `seconds`."""
Table = list[list[str]]


def distinct(rows: Sequence[Row], key: str) -> list[Any]:
    """The values of a column, in the order in which they first appear."""
    return list(dict.fromkeys(row[key] for row in rows))


def grouped(rows: Sequence[Row]) -> dict[tuple[str, str], list[Row]]:
    """Groups rows by method and problem."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["method"], row["problem"]), []).append(row)
    return groups


def summarise(
    runs: Sequence[Row],
    reference: str,
    column: str = "test_objective",
    sign: int = 1,
    rules: Mapping[tuple[str, str], float] | None = None,
) -> list[dict[str, Any]]:
    """A row for each method on each problem. Holm's adjustment spans all the comparisons.

    Args:
        runs: A row for each run.
        reference: The method that the others are tested against.
        column: What is compared.
        sign: -1 if higher values are better.
        rules: Values without runs, by label and problem. Their rows have 0 `runs`.
    """
    groups = grouped(runs)
    values = {cell: np.array([run[column] for run in group]) for cell, group in groups.items()}
    summary: list[dict[str, Any]] = []
    for (method, problem), own in values.items():
        mean, sd = statistics.mean_and_sd(own.tolist())
        row: dict[str, Any] = {"method": method, "problem": problem, "runs": len(own)}
        row |= {"mean": mean, "sd": sd, "median": float(np.median(own))}
        summary.append(row | _costs(groups[method, problem]))
    for (label, problem), value in (rules or {}).items():
        summary.append({"method": label, "problem": problem, "runs": 0, "mean": value})
    tests = []
    for row in summary:
        cell, theirs = (row["method"], row["problem"]), values.get((reference, row["problem"]))
        if row["method"] != reference and theirs is not None:
            compare: Any = statistics.compare if row["runs"] else statistics.compare_with_value
            tests.append((row, compare(sign * values.get(cell, row["mean"]), sign * theirs)))
    for (row, test), holm in zip(tests, statistics.adjusted([x for _, x in tests]), strict=True):
        row |= {"reference": reference, "mark": test.mark(), "p": test.p, "a12": test.a12}
        row |= {"holm_p": holm.p, "holm_mark": holm.mark()}
    return summary


def _costs(group: Sequence[Row]) -> dict[str, float]:
    seconds = [run["seconds"] - run.get("compile_seconds", 0) for run in group]
    costs = {"simulations": float(np.mean([run["simulations"] for run in group]))}
    costs["median_seconds"] = float(np.median(seconds))
    for name in ("nodes", "training_seconds", "hypervolume", "igd"):
        if all(name in run for run in group):
            costs[name], costs[f"{name}_sd"] = statistics.mean_and_sd([x[name] for x in group])
    return costs


def records(summary: Sequence[Row]) -> dict[str, str]:
    """The reference's wins, draws and losses against each method, as in `3/1/0`.

    A comparison of too few seeds is none of these.
    """
    marks: dict[str, list[str]] = {}
    for row in summary:
        if row.get("mark", statistics.TOO_FEW) != statistics.TOO_FEW:
            marks.setdefault(row["method"], []).append(row["mark"])
    return {method: "/".join(str(own.count(x)) for x in "+≈−") for method, own in marks.items()}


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
        for row in (row for row in rows if row["method"] in methods):
            blocks.setdefault(tuple(row[key] for key in keys), {})[row["method"]] = row[value]
        whole = [[b[m] for m in methods] for b in blocks.values() if len(b) == len(methods)]
        if whole and len(methods) > 1:
            result[name] = statistics.friedman(whole)
    return result


def mean_cell(row: Row) -> str:
    """Writes a row of a summary as `mean (sd) (mark)`, leaving out the parts that it lacks."""
    text = number(row["mean"])
    if row["runs"]:
        text += f" ({number(row['sd'])})"
    return f"{text} ({row['mark']})" if "mark" in row else text


def main_table(summary: Sequence[Row], ranking: Ranking | None = None) -> Table:
    """The paper's Table 1: mean (sd) and the mark, and each method's mean rank."""
    methods, problems = distinct(summary, "method"), distinct(summary, "problem")
    cells = {(row["method"], row["problem"]): mean_cell(row) for row in summary}
    table = [["method", *problems]]
    table += [[method, *(cells.get((method, p), "-") for p in problems)] for method in methods]
    if ranking:
        ranks = ["rank", *map(number, ranking.mean_ranks)]
        for line, rank in zip(table, ranks + [""] * len(table), strict=False):  # rules have none
            line.append(rank)
    return table


def significance_table(summary: Sequence[Row]) -> Table:
    """A table of each comparison's p, its p after Holm's adjustment, and its effect size."""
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
    """A table of the runs, rule sizes, simulations and seconds of each method on each problem."""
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
    """Writes a number with two decimals, or three digits if it is below 1. NaN is `n/a`."""
    if np.isnan(value):
        return "n/a"
    return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"
