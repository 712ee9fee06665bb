"""Measures given rules on a task's held-out instances."""

import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend import fast_path
from bertgp_jax.backend.streams import SPLITS
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.runs.keys import MAX_INSTANCES
from bertgp_jax.runs.setup import resolve
from bertgp_jax.tasks.task import Task


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Every objective's mean over the instances, and the standard error of that mean.

    `shops` has each one's name and objectives, where the instances are files.
    """

    scenario: str
    split: str
    instances: int
    objective: str
    objectives: dict[str, float]
    standard_errors: dict[str, float]
    shops: list[tuple[str, dict[str, float]]]


def evaluate(
    config: ConfigDict,
    *rules: str,
    instances: int | None = None,
    split: str = "test",
    **by_role: str,
) -> Evaluation:
    """The objectives of given rules on the config's scenario or files, in float64.

    Args:
        config: Names the task, and any plug-ins that the rules use.
        rules: A name or a text for each role, in order or by keyword: routing, then sequencing.
        instances: How many of the set's first instances to use; all by default.
        split: `test`, or `validation` for any choice that you make from the result.
    """
    config, task, *_ = resolve(config)
    given = read_given(task, rules, by_role)
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if not (most := task.sizes.get(split, MAX_INSTANCES)):
        raise InputError(f"there are no {split} files")
    usual = most if task.sizes and split != "test" else config.test_instances
    if not 1 <= (count := usual if instances is None else instances) <= most:
        raise InputError(f"instances must lie in 1..{most:,}, not {count}")
    fast_path.warn_if_lost()
    (values,) = task.measure([given], split, count, task.objectives)
    errors = values.std(axis=0, ddof=1) / math.sqrt(count) if count > 1 else values[0] * math.nan

    def by_name(row: np.ndarray) -> dict[str, float]:
        return dict(zip(task.objectives, row.tolist(), strict=True))

    return Evaluation(
        scenario=config.scenario,
        split=split,
        instances=count,
        objective=config.objective,
        objectives=by_name(values.mean(axis=0)),
        standard_errors=by_name(errors),
        shops=list(zip(task.instance_names(split), map(by_name, values), strict=False)),
    )


def read_given(task: Task, in_order: tuple[str, ...], by_role: dict[str, str]) -> Rules:
    later = task.roles[len(in_order) :]
    for role in by_role.keys() - later:
        raise unknown("role or argument", role, later)
    return task.read([*in_order, *(by_role[role] for role in later if role in by_role)])
