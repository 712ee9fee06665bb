"""A sweep's finished runs as tidy tables, with a row for each run, point or terminal."""

import collections
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bertgp_jax.errors import looked_up
from bertgp_jax.reports import indicators
from bertgp_jax.runs import front
from bertgp_jax.sweeps.finished import Finished, problems_of

Rows = list[dict[str, Any]]
POINTS = 25
"""The approximate number of points in a curve of sizes, or of another metric."""
_STEPS = ("generation", "seconds", "simulations")
_TERMINAL = re.compile(r"(?<![^\s)])[A-Za-z_]\w*")


def run_rows(runs: Sequence[Finished]) -> Rows:
    """Returns a row for each run: its axes, test result, cost and rules, and its indicators."""
    problems, rows = problems_of(runs), []
    keys = dict.fromkeys(key for run in runs for key in run.method_axes)
    for run in runs:
        result, axes = run.result, dict.fromkeys(keys, "") | run.method_axes | problems[run.problem]
        # `method` is the whole label, so the name that it begins with needs another heading.
        axes = {"base_method": axes.pop("method", ""), **axes}
        row = _run_columns(run)
        row |= {key: value for key, value in axes.items() if key not in row}
        row["test_objective"] = result.test_objective
        if result.rules:
            row["nodes"] = result.nodes
        row |= {x: getattr(result, x) for x in ("simulations", "seconds", "compile_seconds")}
        training = result.seconds if run.is_recorded else result.history[-1]["seconds"]
        made_of = " + ".join(result.methods)
        rows.append(row | result.rules | {"made_of": made_of, "training_seconds": training})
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
        _point(run, row) | {"test_objective": run.curve[row["generation"]]}
        for run in runs
        for row in run.result.history
        if row["generation"] in run.curve
    ]


def size_rows(runs: Sequence[Finished]) -> Rows:
    """Returns rows of the champion's and the mean size, at some generations of each run."""
    return [
        _point(run, row) | {"nodes": row["champion_nodes"], "mean_nodes": row.get("mean_nodes", "")}
        for run in runs
        for row in _thinned(run)
        if "champion_nodes" in row
    ]


def metric_rows(runs: Sequence[Finished], names: Sequence[str]) -> Rows:
    """Returns rows of these columns of the runs' histories, at some generations of each run."""
    rows = (row for run in runs for row in run.result.history) if names else ()
    known = {name: None for row in rows for name, x in row.items() if not isinstance(x, str)}
    for name in (*_STEPS, "test_objective"):
        known.pop(name, None)
    looked_up("metric of this sweep", names, known)
    return [
        _point(run, row) | {"metric": name, "value": row[name]}
        for name in names
        for run in runs
        for row in _thinned(run)
        if name in row
    ]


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


def _point(run: Finished, row: Mapping[str, Any]) -> dict[str, Any]:
    return _run_columns(run) | {name: row[name] for name in _STEPS}


def _thinned(run: Finished) -> Rows:
    """The history at evenly spaced generations, and the last. A recorded curve stays whole."""
    history, every = run.result.history, -(-run.config["generations"] // POINTS)
    return history if run.is_recorded else [*history[: -1 : every or 1], history[-1]]
