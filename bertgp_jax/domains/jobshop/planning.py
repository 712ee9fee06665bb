"""Puts a given pair of rules to work: on one shop, or in another program."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend import fast_path, runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop import objectives as measures
from bertgp_jax.domains.jobshop.due_dates import objectives_of
from bertgp_jax.domains.jobshop.feasibility import Placement, violations
from bertgp_jax.domains.jobshop.formats import schedules
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.domains.jobshop.gantt import gantt_file
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance, Job, from_jobs
from bertgp_jax.domains.jobshop.language import ROLES, Language, language_of
from bertgp_jax.domains.jobshop.problem import run_pair
from bertgp_jax.domains.jobshop.schedule import RECORD_SCHEDULE, Schedule, together
from bertgp_jax.domains.jobshop.simulator import Layout
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.export import exported
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.io.outputs import write_together
from bertgp_jax.runs.config import checked
from bertgp_jax.runs.protection import check_output


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShopSchedule:
    """A schedule that has been checked, and the value of every objective that its shop allows."""

    objectives: dict[str, float]
    shop: Shop = dataclasses.field(repr=False)
    placements: list[Placement] = dataclasses.field(repr=False)
    inputs: tuple[Any, ...] = dataclasses.field(default=(), repr=False, compare=False)

    @functools.cached_property
    def operations(self) -> list[schedules.ScheduledOperation]:
        """Job by job, in order of release."""
        return schedules.named(self.shop, self.placements)

    @functools.cached_property
    def late_jobs(self) -> list[schedules.LateJob]:
        """The latest first."""
        return schedules.late_jobs(self.shop, self.placements)

    def save(self, path: str | Path | None = None, gantt: str | Path | None = None) -> None:
        """Writes `job,operation,machine,start,end` as CSV or `.xlsx`, and a chart: both or none."""
        files = {}
        if path:
            table = self.operations, self.late_jobs, self.objectives
            files[Path(path)] = schedules.schedule_file(Path(path), *table)
        if gantt:
            late = {each.job for each in self.late_jobs}
            files[Path(gantt)] = gantt_file(Path(gantt), self.shop, self.placements, late)
        for each in files:
            check_output(each, *self.inputs)
        write_together(files)

    def save_gantt(self, path: str | Path) -> None:
        """Draws the schedule as `.html`, `.png`, `.svg` or `.pdf`."""
        self.save(gantt=path)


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
    config = checked(config, {f"files.{key}": value for key, value in options.items()})
    language_of(config).read_pair((routing, sequencing))  # a bad rule fails before a long read
    shop = read_shop(path, Options.among(config.files))
    plan = schedule_shop(config, shop, (routing, sequencing))
    return dataclasses.replace(plan, inputs=(path, config.files.routings))


def export(
    routing: str, sequencing: str, format: str = "python", *, config: ConfigDict | None = None
) -> str:
    """Two rules as the text of a `python`, `sympy`, `latex`, `graphviz` or `json` file.

    `config` is needed only for its plug-ins, if the rules use any.
    """
    language = language_of(checked(config))
    rules = dict(zip(ROLES, language.read_pair((routing, sequencing)), strict=True))
    meanings = {terminal.name: terminal.meaning for terminal in language.terminals}
    own = {x: f"domains/jobshop/templates/{x}.txt" for x in ("python", "sympy", "latex")}
    return exported(rules, meanings, format, language.functions, own)


def schedule_shop(config: ConfigDict, shop: Shop, texts: Sequence[str]) -> ShopSchedule:
    language, objectives = language_of(config), objectives_of(config, shop.has_due_dates)
    rules = language.read_pair(texts, shop.has_due_dates)
    fast_path.warn_if_lost()
    plan, values = schedule_jobs(language, [*objectives.values()], rules, shop.jobs)
    placements = list(zip(*(column.tolist() for column in plan), strict=True))
    for violation in violations(shop.jobs, placements):
        raise RuntimeError(f"the simulator made an infeasible schedule: {violation}")
    by_name = dict(zip(objectives, values.tolist(), strict=True))
    return ShopSchedule(objectives=by_name, shop=shop, placements=placements)


def schedule_jobs(
    language: Language, objectives: Sequence[measures.Objective], rules: Rules, jobs: Sequence[Job]
) -> tuple[Schedule, np.ndarray]:
    """The schedule, in the jobs' order, and its objectives. A full queue gets more room."""
    trees = Trees.for_rules(language.for_rules([rules]).primitives, [rules])
    names = [objective.name for objective in objectives]
    is_packaged = language == language_of(None) and set(names) <= set(measures.OBJECTIVES)
    observer = together(RECORD_SCHEDULE, measures.tally(objectives))

    def run(capacity: int, genomes: Any, instance: Instance) -> tuple[Any, ...]:
        programs, layout = trees.assemble(rows(genomes, 0)), Layout(capacity)
        (plan, totals), overflow = run_pair(language, trees, programs, instance, observer, layout)
        return rows(plan, slice(-1)), measures.values(objectives, totals, instance), overflow

    with runtime.float64():
        genomes, instance = trees.encode([rules]), from_jobs(jobs)
        most = max(MAX_CELLS // instance.machine_count, 1)
        for capacity in (max(most // 50, 1), most):
            facts = "schedule", trees.primitives.names, trees.max_depth, names, capacity
            identity = repr(facts) if is_packaged else None
            program = Program(functools.partial(run, capacity), identity, one_thread=True)
            plan, values, overflow = jax.device_get(program(genomes, instance))
            if not overflow:
                return plan, values
    raise InputError(f"machines × the longest queue may be at most {MAX_CELLS:,}")
