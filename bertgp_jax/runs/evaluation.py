"""Measures given rules on a task's held-out instances."""

import dataclasses
import math
import shlex
from collections.abc import Callable
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend import fast_path
from bertgp_jax.backend.streams import SPLITS
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.runs.config.keys import MAX_INSTANCES
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.tasks.abilities import HasNamedInstances, HasPolicies, HasRollouts
from bertgp_jax.tasks.task import Task

ROLLED_OUT = 200
"""Rollouts take about a second for each instance, so by default they meet only this many."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gain:
    """The objective with and without rollouts, on the same instances.

    `change` is a share of `without`, with the standard error of a ratio of paired means.
    """

    objective: str
    futures: int
    instances: int
    without: float
    with_rollouts: float
    change: float
    standard_error: float
    mistakes: list[dict[str, Any]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Every objective's mean over the instances, and the standard error of that mean.

    `shops` has each instance's name and objectives, where the instances are files.
    """

    scenario: str
    split: str
    instances: int
    objective: str
    objectives: dict[str, float]
    standard_errors: dict[str, float]
    shops: list[tuple[str, dict[str, float]]]
    rollouts: Gain | None = None


def evaluate(
    config: ConfigDict,
    *rules: str | Callable[[Any], Any],
    instances: int | None = None,
    split: str = "test",
    rollouts: int = 0,
    **by_role: str,
) -> Evaluation:
    """Measures given rules on the config's scenario or files, in float64.

    Args:
        config: Names the task, and any plug-ins that the rules use.
        rules: A name or a text for each role, in order or by keyword: routing, then sequencing.
            Or one policy: a JAX function of a shop's observation, whose terminals are the config's.
        instances: How many of the set's first instances to use; all by default.
        split: `test`, or `validation` for any choice that you make from the result.
        rollouts: Try each decision's candidates on this many futures; 128 are enough.
    """
    config, task, *_ = resolve_unchanged(config)
    policy = _policy_among(task, rules, alone=not by_role and not rollouts)
    given = () if policy else read_given(task, tuple(map(str, rules)), by_role)
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if not (most := task.sizes.get(split, MAX_INSTANCES)):
        raise InputError(f"there are no {split} files")
    usual = most if task.sizes and split != "test" else config.test_instances
    usual = min(usual, ROLLED_OUT) if rollouts else usual
    if not 1 <= (count := usual if instances is None else instances) <= most:
        raise InputError(f"instances must lie in 1..{most:,}, not {count}")
    fast_path.warn_if_lost()
    if policy and isinstance(task, HasPolicies):
        values, gain = task.measure_policy(policy, split, count), None
    elif rollouts:
        values, gain = with_rollouts(task, config.objective, given, split, count, rollouts)
    else:
        (values,), gain = task.measure([given], split, count, task.objectives), None

    names = task.instance_names(split) if isinstance(task, HasNamedInstances) else []

    def by_name(row: np.ndarray) -> dict[str, float]:
        return dict(zip(task.objectives, row.tolist(), strict=True))

    return Evaluation(
        scenario=config.scenario,
        split=split,
        instances=count,
        objective=config.objective,
        objectives=by_name(values.mean(axis=0)),
        standard_errors=by_name(_standard_errors(values)),
        shops=list(zip(names, map(by_name, values), strict=False)),
        rollouts=gain,
    )


def _policy_among(task: Task, given: tuple[Any, ...], alone: bool) -> Callable[[Any], Any] | None:
    """The policy that a caller has given in place of rules, if any."""
    if not any(map(callable, given)):
        return None
    if not isinstance(task, HasPolicies):
        raise InputError(f"the task {task.name} takes only rules; job shops take a policy too")
    if len(given) > 1 or not alone:
        raise InputError("a policy takes every decision, so give no rules or rollouts beside it")
    return given[0]


def resolve_unchanged(config: ConfigDict) -> Setup:
    """Resolves a config, but refuses a run's if its files no longer hold what the run read."""
    stored, setup = config.get("files", {}).get("digest"), resolve(config)
    if not stored or stored == setup.config.files.digest:
        return setup
    files = setup.config.files
    named = {key: files[key] for key in ("train", "validation", "test") if files[key]}
    if files.get("history"):
        named["history"] = [files.history]
    flags = " ".join(f"--{key} {shlex.join(paths)}" for key, paths in named.items())
    raise InputError(
        "the run's files no longer read as they did for it, so its own test cannot be repeated. "
        f"To test on them as they are now, add {flags}"
    )


def ready_for_rollouts(task: Task, futures: int) -> HasRollouts:
    """Returns the task, after checking that it can run rollouts on this many futures."""
    if not isinstance(task, HasRollouts):
        raise InputError(f"the task {task.name} has no rollouts; job shops do")
    task.check_rollouts(futures)
    return task


def with_rollouts(
    task: Task, objective: str, rules: Rules, split: str, count: int, futures: int
) -> tuple[np.ndarray, Gain]:
    """The `[count, objectives]` costs under rollouts, and their gain over the rules alone."""
    values, mistakes = ready_for_rollouts(task, futures).rolled_out(rules, split, count, futures)
    at = task.objectives.index(objective)
    own, alone = values[:, at], task.measure([rules], split, count, task.objectives)[0, :, at]
    scale = abs(float(alone.mean())) or math.nan
    change = float((own - alone).mean()) / scale
    return values, Gain(
        objective=objective,
        futures=futures,
        instances=count,
        without=float(alone.mean()),
        with_rollouts=float(own.mean()),
        change=change,
        standard_error=float(_standard_errors(own - (1 + change) * alone)) / scale,
        mistakes=mistakes,
    )


def _standard_errors(values: np.ndarray) -> np.ndarray:
    count = len(values)
    return values.std(axis=0, ddof=1) / math.sqrt(count) if count > 1 else values[0] * math.nan


def read_given(task: Task, in_order: tuple[str, ...], by_role: dict[str, str]) -> Rules:
    """Parses the rules that a caller has given in order and by role."""
    later = task.roles[len(in_order) :]
    if strange := [role for role in by_role if role not in later]:
        raise unknown("role or argument", strange[0], later)
    return task.read([*in_order, *(by_role[role] for role in later if role in by_role)])
