"""A sweep's finished runs as tidy tables, with a row for each run, point or terminal."""

import collections
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bertgp_jax.reports import indicators
from bertgp_jax.runs import front
from bertgp_jax.sweeps.finished import Finished

Rows = list[dict[str, Any]]
SIZE_POINTS = 25
"""The approximate number of points in a curve of sizes."""
_TERMINAL = re.compile(r"(?<![^\s)])[A-Za-z_]\w*")


def run_rows(runs: Sequence[Finished]) -> Rows:
    """Returns a row for each run: its test result, cost and rules, and its front's indicators."""
    costs = ("test_objective", "nodes", "simulations", "seconds", "compile_seconds")
    rows = [
        _run_columns(run)
        | {name: getattr(run.result, name) for name in costs}
        | run.result.rules
        | {"made_of": " + ".join(run.result.methods)}
        | {"training_seconds": run.result.history[-1]["seconds"]}
        for run in runs
    ]
    rivals: dict[str, list[int]] = {}
    for i, run in enumerate(runs):
        if has_front(run):
            rivals.setdefault(run.problem, []).append(i)
    for places in rivals.values():
        if len({objectives_of(runs[i]) for i in places}) == 1:
            found = indicators.compared([front_of(runs[i]) for i in places])
            for i, (volume, distance) in zip(places, found, strict=True):
                rows[i] |= {"hypervolume": volume, "igd": distance}
    return rows


def has_front(run: Finished) -> bool:
    """Whether the run has a Pareto front to compare.

    The front of a fit to a table does not count, because each seed has its own test set.
    """
    return bool(run.result.front) and run.config["pareto.method"] != "none"


def objectives_of(run: Finished) -> tuple[str, ...]:
    """Returns the names of the axes of the run's front."""
    return tuple(run.result.objectives or (run.config["complexity"], run.result.objective))


def front_of(run: Finished) -> np.ndarray:
    """Returns the points of the run's front, as `[points, objectives]`."""
    return front.points(run.result.front, run.result.objectives)


def curve_rows(runs: Sequence[Finished]) -> Rows:
    """Returns a row for each run and each generation whose champion was tested."""
    return [
        _point(run, generation) | {"test_objective": value}
        for run in runs
        for generation, value in run.curve.items()
        if 0 <= generation < len(run.result.history)
    ]


def size_rows(runs: Sequence[Finished]) -> Rows:
    """Returns rows of the champion's and the mean size, at evenly spaced generations of each
    run."""
    rows = []
    for run in runs:
        last, every = run.result.generations, -(-run.config["generations"] // SIZE_POINTS)
        for generation in sorted({*range(0, last, every or 1), last}):
            row = run.result.history[generation]
            sizes = {"nodes": row["champion_nodes"], "mean_nodes": row["mean_nodes"]}
            rows.append(_point(run, generation) | sizes)
    return rows


def terminal_rows(runs: Sequence[Finished]) -> Rows:
    """Returns a row for each cell, role and terminal: its mean uses, and the share of runs with
    it."""
    cells: dict[tuple[str, str, str], list[collections.Counter[str]]] = {}
    for run in runs:
        for role, rule in run.result.rules.items():
            used = collections.Counter(_TERMINAL.findall(rule))
            cells.setdefault((run.method, run.problem, role), []).append(used)
    return [
        {"method": method, "problem": problem, "role": role, "terminal": name}
        | {"mean_uses": uses / len(each), "share_of_runs": sum(name in x for x in each) / len(each)}
        for (method, problem, role), each in cells.items()
        for name, uses in sum(each, collections.Counter[str]()).most_common()
    ]


def _run_columns(run: Finished) -> dict[str, Any]:
    cell = {"method": run.method, "problem": run.problem}
    return cell | {"seed": run.seed, "objective": run.result.objective}


def _point(run: Finished, generation: int) -> dict[str, Any]:
    row = run.result.history[generation]
    return _run_columns(run) | {
        name: row[name] for name in ("generation", "seconds", "simulations")
    }
