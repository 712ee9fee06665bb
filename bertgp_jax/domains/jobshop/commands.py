"""The command `schedule`, and the shop's flags of the other commands."""

import datetime as dt
from argparse import Namespace
from pathlib import Path
from typing import Any

from bertgp_jax.cli.commands import READING, Commands, Outcome
from bertgp_jax.cli.rules import config_of, given_rules, inputs_of
from bertgp_jax.domains.jobshop import planning
from bertgp_jax.domains.jobshop.formats.schedules import check_schedule_path
from bertgp_jax.domains.jobshop.gantt import check_gantt_path
from bertgp_jax.domains.jobshop.language import ROLES
from bertgp_jax.domains.jobshop.task import JobShop, ShopFiles
from bertgp_jax.reports.tables import aligned
from bertgp_jax.runs.protection import check_output

_LATE_SHOWN = 20


def add_to(commands: Commands) -> None:
    plans = commands.add(schedule, "gp")
    plans.add_argument("file", metavar="FILE", help="an orders table or a benchmark instance")
    plans.add_argument("--out", metavar="FILE", help="the schedule, as .csv or .xlsx")
    plans.add_argument("--gantt", metavar="FILE", help="a chart, as .html, .png, .svg or .pdf")
    commands.add_rules(plans)
    history, *reading = ShopFiles.config_keys()
    commands.add_keys(plans, "reading the shop", (*reading, "files.columns", *READING))
    for each in commands.on_files:
        commands.add_keys(each, "shops", (history, *reading))
    for role, named in zip(ROLES, ("ET, EA, CT", "SPT, EDD, ..."), strict=True):
        commands.add_role(role, f"{named} or a formula")


def schedule(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Schedule an orders table or a benchmark instance with two rules."""
    config = config_of(arguments, overrides, "gp")
    routing, sequencing = JobShop.one_each(given_rules(arguments, ROLES), ROLES)
    for out, check in ((arguments.out, check_schedule_path), (arguments.gantt, check_gantt_path)):
        if out:
            check(Path(out))
            check_output(out, arguments.file, *inputs_of(arguments, config))
    plan = planning.schedule(arguments.file, routing, sequencing, config=config)
    plan.save(arguments.out, arguments.gantt)
    shop, count = plan.shop, len(plan.placements)
    parts = [aligned([[name, f"{value:,.3f}"] for name, value in plan.objectives.items()])]
    if shop.clock:
        parts[0] += f"\nin {shop.clock.unit}, counted from {shop.clock.start}"
    parts.append(_lateness(plan))
    saved = " and ".join(filter(None, (arguments.out, arguments.gantt)))
    parts.append(
        f"{count:,} operations of {len(shop.jobs):,} jobs on {len(shop.machines):,} machines; "
        + (f"see {saved}" if saved else "--out=schedule.csv would save them")
    )
    content = {"routing": routing, "sequencing": sequencing, "jobs": len(shop.jobs)}
    content |= {"machines": len(shop.machines), "operations": count, **plan.objectives}
    content |= {"late_jobs": [late._asdict() for late in plan.late_jobs]}
    return Outcome(content | {"ignored_columns": shop.ignored_columns}, "\n\n".join(parts))


def _lateness(plan: planning.ShopSchedule) -> str:
    def shown(time: float | dt.datetime) -> str:
        return f"{time:%Y-%m-%d %H:%M}" if isinstance(time, dt.datetime) else f"{time:,.3f}"

    late = plan.late_jobs
    if not late:
        return "No job is late" if plan.shop.has_due_dates else "No due dates, so no tardiness"
    rows = [[job.job, *map(shown, job[1:])] for job in late[:_LATE_SHOWN]]
    more = f"\nand {len(late) - _LATE_SHOWN:,} more; --json or an .xlsx schedule lists all"
    return aligned([["late job", "due", "end", "late by"], *rows]) + more * (len(late) > len(rows))
