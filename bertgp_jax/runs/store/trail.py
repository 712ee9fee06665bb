"""Samples of a few generations' rules, which a run keeps in trail.csv to draw its map."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.analysis.neural_gas import grown
from bertgp_jax.errors import InputError, warn
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.io.files import read_text
from bertgp_jax.reports import run_map
from bertgp_jax.runs.store import folder
from bertgp_jax.tasks.evaluator import Evaluator

SAMPLE, UNITS, INSTANCES = 40, 40, 10
"""The individuals sampled from a generation, the neural gas's units, and the instances used."""
Row = dict[str, Any]


def next_stop(generation: int) -> int:
    """Returns the first of the sampled generations (0, 1, 3, 10, 30, ...) from this one on."""
    stops = itertools.chain([0], (k * 10**power for power in itertools.count() for k in (1, 3)))
    return next(stop for stop in stops if stop >= generation)


def sampled(count: int) -> np.ndarray:
    """Returns up to `SAMPLE` evenly spaced indices into a population of `count`."""
    return np.unique(np.linspace(0, count - 1, SAMPLE).round().astype(int))


def read(path: Path, roles: Sequence[str], before: int) -> list[Row]:
    """Reads the rows of the generations before `before`. A damaged file only gives a warning."""
    if not path.exists():
        return []
    try:
        rows = [_row(x, roles, int(x["generation"])) for x in _table(path)]
    except (InputError, KeyError, ValueError, AttributeError, TypeError, csv.Error):
        warn(f"{path} is damaged, so the map of the run lacks its early generations")
        return []
    return [row for row in rows if row["generation"] < before]


def map_of(workdir: Path, last: int, evaluator: Evaluator, instances: int) -> bytes | None:
    """Draws the map of a run's behaviours as a PNG, or returns None if its files are missing.

    Args:
        workdir: The run's folder.
        last: The last generation, whose rules are in population.csv.
        evaluator: Scores every individual on the same validation instances, to shade the map.
        instances: How many validation instances there are.
    """
    task, path = evaluator.task, workdir / folder.POPULATION
    if not (rows := read(workdir / folder.TRAIL, task.roles, last)) or not path.exists():
        return None
    try:
        final = _table(path)
        rows += [_row(final[i], task.roles, last) for i in sampled(len(final))]
        individuals: list[Rules] = [task.read([row[role] for role in task.roles]) for row in rows]
    except (InputError, KeyError, IndexError, AttributeError, csv.Error):
        warn(f"{workdir}: its rules cannot all be read, so the page has no map of the run")
        return None
    behaviours = task.behaviours(evaluator, individuals)
    values = evaluator.validate(individuals, min(INSTANCES, instances))
    gas, generations = grown(behaviours, UNITS), np.array([row["generation"] for row in rows])
    return run_map.plot(*gas, gas.nearest(behaviours), generations, values)


def _table(path: Path) -> list[Row]:
    return [*csv.DictReader(io.StringIO(read_text(path, 500_000_000)))]


def _row(cells: Row, roles: Sequence[str], generation: int) -> Row:
    return {"generation": generation} | {role: cells[role].removeprefix("'") for role in roles}
