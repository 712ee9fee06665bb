"""A finished plan for one shop: what it holds, what made it, and its files."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from bertgp_jax.domains.jobshop.formats import schedules
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.planning.changes import Changes
from bertgp_jax.domains.jobshop.planning.feasibility import Placement
from bertgp_jax.domains.jobshop.planning.gantt import gantt_file
from bertgp_jax.domains.jobshop.planning.rule_keys import RuleKey
from bertgp_jax.domains.jobshop.planning.work_lists import WorkLists
from bertgp_jax.domains.jobshop.planning.workbook import workbook
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_together
from bertgp_jax.reports.wording import amount, rounded
from bertgp_jax.runs.store.protection import check_output


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShopSchedule:
    """A schedule that has been checked, and the value of every objective that its shop allows.

    Attributes:
        objective: The objective by which rules were chosen, and the plan improved.
        named_rules: That objective's value under each hand-made pair that was tried.
        general_rules: Its value under each general pair that was tried.
        dispatched: Its value under the rules alone, if a search of `steps` steps then improved the
            plan, or if the plan was made with rollouts on `futures` futures.
        rule_keys: The two rules as people read them.
        changes: How it differs from the previous plan, if it started from one.
    """

    objectives: dict[str, float]
    shop: Shop = dataclasses.field(repr=False)
    placements: list[Placement] = dataclasses.field(repr=False)
    inputs: tuple[Any, ...] = dataclasses.field(default=(), repr=False, compare=False)
    turns: list[int] | None = dataclasses.field(default=None, repr=False)
    routing: str = ""
    sequencing: str = ""
    objective: str = ""
    named_rules: dict[str, float] = dataclasses.field(default_factory=dict, repr=False)
    general_rules: dict[str, float] = dataclasses.field(default_factory=dict, repr=False)
    dispatched: float | None = None
    steps: int = 0
    interrupted: bool = False
    futures: int = 0
    rule_keys: tuple[RuleKey, ...] = dataclasses.field(default=(), repr=False)
    changes: Changes | None = dataclasses.field(default=None, repr=False)

    @functools.cached_property
    def operations(self) -> list[schedules.ScheduledOperation]:
        """The scheduled operations, job by job in order of release."""
        return schedules.named(self.shop, self.placements)

    @functools.cached_property
    def late_jobs(self) -> list[schedules.LateJob]:
        """The late jobs, the tardiest first."""
        return schedules.late_jobs(self.shop, self.placements)

    @property
    def origin(self) -> str:
        """A sentence on what made the plan."""
        routing, sequencing = [x.title for x in self.rule_keys] or (self.routing, self.sequencing)
        text = f"Routed by {routing} and sequenced by {sequencing}"
        if self.dispatched is None:
            return f"{text}."
        before, after = rounded(self.dispatched), rounded(self.objectives[self.objective])
        aim = self.objective.replace("_", " ")
        if self.changes:
            moved = f"{len(self.changes.moved):,} of {amount(len(self.placements), 'operations')}"
            afresh = f"Planned afresh by {routing} and {sequencing}, it would be {before}."
            return f"From the previous plan, {moved} moved, for a {aim} of {after}. {afresh}"
        if self.futures:
            rollouts = f"with rollouts on {amount(self.futures, 'futures')}, which took the {aim}"
            return f"{text}, {rollouts} from {before} to {after}."
        search = f"A search of {amount(self.steps, 'steps')}"
        if self.interrupted:
            search += ", which was interrupted,"
        return f"{text}. {search} then took the {aim} from {before} to {after}."

    def save(self, path: str | Path | None = None, gantt: str | Path | None = None) -> None:
        """Writes the plan, a Gantt chart, or both. If one cannot be written, neither is.

        Args:
            path: The plan's file: CSV, `.xlsx` or `.html`.
            gantt: The chart's file: `.html`, `.png`, `.svg` or `.pdf`.
        """
        files: dict[Path, bytes | str] = {}
        lists = functools.cache(lambda: WorkLists(self.shop, self.placements, self.turns))
        if path:
            check_schedule_path(out := Path(path))
            if out.suffix.lower() == ".xlsx":
                files[out] = workbook(self.operations, lists(), self.objectives, self.changes)
            elif out.suffix.lower() == ".html":
                files[out] = gantt_file(out, lists(), self.origin, self.rule_keys)
            else:
                files[out] = csv_text(row._asdict() for row in self.operations)
        if gantt:
            files[Path(gantt)] = gantt_file(Path(gantt), lists(), self.origin, self.rule_keys)
        for each in files:
            check_output(each, *self.inputs)
        write_together(files)

    def save_gantt(self, path: str | Path) -> None:
        """Draws the schedule as `.html`, `.png`, `.svg` or `.pdf`."""
        self.save(gantt=path)


def check_schedule_path(path: Path) -> None:
    """Raises `InputError` if the suffix names a format that a schedule is not written in."""
    if path.suffix.lower() in (".xls", ".xlsm", ".ods", ".json", ".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a schedule is written as .csv, .xlsx or .html")
