"""Schedules one shop with a given pair of rules."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.formats import schedules
from bertgp_jax.formats.shops.reading import read_shop
from bertgp_jax.formats.shops.shop import Options, Shop
from bertgp_jax.jobshop.feasibility import Placement, violations
from bertgp_jax.problems.held_out import schedule_jobs
from bertgp_jax.reports.gantt import write_gantt
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.setup import check_rules, language_of, objectives_of
from bertgp_jax.runs.validation import validate


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShopSchedule:
    """A schedule that has been checked, and the value of every objective that its shop allows."""

    objectives: dict[str, float]
    shop: Shop = dataclasses.field(repr=False)
    placements: list[Placement] = dataclasses.field(repr=False)

    @functools.cached_property
    def operations(self) -> list[schedules.ScheduledOperation]:
        """Job by job, in order of release."""
        return schedules.named(self.shop, self.placements)

    @functools.cached_property
    def late_jobs(self) -> list[schedules.LateJob]:
        """The latest first."""
        return schedules.late_jobs(self.shop, self.placements)

    def save(self, path: str | Path) -> None:
        """Writes `job,operation,machine,start,end`, as a workbook if the path ends in `.xlsx`."""
        schedules.write_schedule(Path(path), self.operations, self.late_jobs, self.objectives)

    def save_gantt(self, path: str | Path) -> None:
        """Draws the schedule as `.html`, `.png`, `.svg` or `.pdf`."""
        write_gantt(Path(path), self.shop, self.placements, {late.job for late in self.late_jobs})


def schedule(
    path: str | Path,
    routing: str,
    sequencing: str,
    *,
    config: ConfigDict | None = None,
    **options: Any,
) -> ShopSchedule:
    """Schedules the shop in a file with two rules, in float64.

    Args:
        path: An orders table or a benchmark instance.
        routing: A rule's name or its text, as is `sequencing`.
        config: Needed only for its plug-ins, and for its `files` options.
        options: How to read the file, such as `unit="hours"`: the keys of `config.files`.
    """
    overrides = {f"files.{key}": value for key, value in options.items()}
    config = with_overrides(config or ConfigDict(), overrides)
    validate(config)
    check_rules(language_of(config), (routing, sequencing), due_dates=True)  # before a long read
    return schedule_shop(config, read_shop(path, Options.among(config.files)), routing, sequencing)


def schedule_shop(config: ConfigDict, shop: Shop, routing: str, sequencing: str) -> ShopSchedule:
    language, objectives = language_of(config), objectives_of(config, shop.has_due_dates)
    check_rules(language, (routing, sequencing), shop.has_due_dates)
    runtime.enable_cache()
    runtime.warn_if_late()
    plan, values = schedule_jobs(language, objectives, (routing, sequencing), shop.jobs)
    placements = list(zip(*(column.tolist() for column in plan), strict=True))
    for violation in violations(shop.jobs, placements):
        raise RuntimeError(f"the simulator made an infeasible schedule: {violation}")
    by_name = {each.name: value for each, value in zip(objectives, values.tolist(), strict=True)}
    return ShopSchedule(objectives=by_name, shop=shop, placements=placements)
