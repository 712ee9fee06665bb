"""Applies a given pair of rules: to a scenario's test set, or to an orders table."""

import dataclasses
import math
from pathlib import Path

from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.formats.orders import read_orders
from bertgp_jax.formats.schedules import ScheduledOperation, named, write_schedule
from bertgp_jax.jobshop.streams import SPLITS
from bertgp_jax.presets import gp
from bertgp_jax.problems.held_out import held_out, schedule_jobs
from bertgp_jax.runs.setup import Setup, resolve
from bertgp_jax.runs.validation import BOUNDS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Every objective's mean over the instances, and the standard error of that mean."""

    scenario: str
    split: str
    instances: int
    objectives: dict[str, float]
    standard_errors: dict[str, float]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShopSchedule:
    """A shop's schedule, job by job in order of release, and every objective's value."""

    operations: list[ScheduledOperation] = dataclasses.field(repr=False)
    objectives: dict[str, float]

    def save(self, path: str | Path) -> None:
        """Writes the CSV table `job,operation,machine,start,end`."""
        write_schedule(path, self.operations)


def evaluate(
    config: ConfigDict,
    routing: str,
    sequencing: str,
    *,
    instances: int | None = None,
    split: str = "test",
) -> Evaluation:
    """The objectives of two rules on the config's scenario, in float64.

    Args:
        config: Names the scenario, and any plug-ins that the rules use.
        routing: A rule's name or an s-expression, as is `sequencing`.
        instances: How many of the set's first instances to use; all by default.
        split: `test`, or `validation` for any choice that you make from the result.
    """
    setup = _prepare(config, routing, sequencing)
    count = setup.config.test_instances if instances is None else instances
    low, high = BOUNDS["test_instances"]
    if not low <= count <= high:
        raise InputError(f"instances must lie in {low}..{high:,}, not {count}")
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    measure = held_out(setup.scenario, setup.full_language, setup.objectives)
    (values,) = measure([(routing, sequencing)], split, count)
    errors = values.std(axis=0, ddof=1) / math.sqrt(count) if count > 1 else values[0] * math.nan
    return Evaluation(
        scenario=setup.config.scenario,
        split=split,
        instances=count,
        objectives=_by_name(setup, values.mean(axis=0).tolist()),
        standard_errors=_by_name(setup, errors.tolist()),
    )


def schedule(
    path: str | Path, routing: str, sequencing: str, *, config: ConfigDict | None = None
) -> ShopSchedule:
    """Schedules an orders table with two rules, in float64.

    Args:
        path: A CSV file with the columns `job,operation,machine,time,release,due,weight`.
        routing: A rule's name or an s-expression, as is `sequencing`.
        config: Needed only for its plug-ins, if the rules use any.
    """
    setup = _prepare(gp.get_config() if config is None else config, routing, sequencing)
    orders = read_orders(path)
    pair = (routing, sequencing)
    plan, values = schedule_jobs(setup.full_language, setup.objectives, pair, orders.jobs)
    return ShopSchedule(operations=named(orders, plan), objectives=_by_name(setup, values.tolist()))


def _prepare(config: ConfigDict, routing: str, sequencing: str) -> Setup:
    setup = resolve(config)
    setup.full_language.depth([(routing, sequencing)])  # refuses a malformed rule
    runtime.enable_cache()
    runtime.warn_if_late()
    return setup


def _by_name(setup: Setup, values: list[float]) -> dict[str, float]:
    return {objective.name: v for objective, v in zip(setup.objectives, values, strict=True)}
