"""A finished search's front on the test set: its rows in front.csv, its hypervolume, its plot."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bertgp_jax.reports import indicators, plots
from bertgp_jax.runs.config.recipe import Choice
from bertgp_jax.runs.run import Run
from bertgp_jax.runs.store.result import Result
from bertgp_jax.tasks.task import SIZE

SPAN = 2
"""The hypervolume of several objectives counts up to this multiple of each one's best baseline."""


def tested(run: Run, chosen: Choice, values: Sequence[float]) -> list[dict[str, Any]]:
    """The rows of front.csv. `values` are the points' test results on the run's objective."""
    task, rules = run.setup.task, [rules for _, rules in chosen.front]
    columns = {"test_objective": values}
    if run.setup.config.objectives:
        columns |= dict(zip(task.minimised, _on_all(run, rules).T.tolist(), strict=True))
    return [
        {"point": i + 1, **figures, **{k: x[i] for k, x in columns.items()}, **task.write(rules)}
        for i, (figures, rules) in enumerate(chosen.front)
    ]


def volume(
    run: Run, chosen: Choice, front: list[dict[str, Any]], named: dict[str, float]
) -> float | None:
    """The front's hypervolume, as a share of a box from 0 whose size the baselines set."""
    task, several = run.setup.task, run.setup.config.objectives
    if not chosen.reference or not named:
        return None
    if not several:
        box = np.array([chosen.reference, min(named.values())])
        return indicators.hypervolume(points(front, ()) / box, 1) if box.min() > 0 else 0.0
    best = _on_all(run, [*map(task.read, task.baselines.values())]).min(axis=0)
    ends = {SIZE: chosen.reference} | dict(zip(task.minimised, SPAN * best, strict=True))
    corner = np.array([ends[name] for name in several])
    if not (corner > 0).all():
        return None
    return indicators.hypervolume(points(front, several) / corner, 1)


def axes(objectives: Sequence[str]) -> Sequence[str]:
    """The columns of front.csv that a search with these `config.objectives` minimised."""
    return objectives or ("complexity", "test_objective")


def points(front: list[dict[str, Any]], objectives: Sequence[str]) -> np.ndarray:
    """`[points, axes]` The front as an array. A null, as JSON stores infinity, is +inf."""
    names = axes(objectives)
    cells = [math.inf if point[name] is None else point[name] for point in front for name in names]
    return np.array(cells, float).reshape(-1, len(names))


def plot(result: Result, complexity: str) -> bytes:
    """Plots a run's front; with several objectives, on the first two."""
    pairs = [(x, y) for x, y, *_ in points(result.front, result.objectives).tolist()]
    if result.objectives:
        first, second, *_ = result.objectives
        return plots.trade_off({"front": sorted(pairs)}, {}, first, second, numbers=pairs)
    return plots.trade_off({"front": pairs}, result.named_rules, complexity, result.objective)


def _on_all(run: Run, individuals: list[Any]) -> np.ndarray:
    test_set = run.evaluator.test_set
    return test_set.table(individuals, "test", test_set.count, run.setup.task.minimised)
