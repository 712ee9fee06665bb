"""The command `schedule`, and the shop's flags of the other commands."""

import datetime as dt
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bertgp_jax.cli.commands import READING, Commands, Outcome
from bertgp_jax.cli.rules import config_of, given_rules, has_rules, inputs_of
from bertgp_jax.domains.jobshop.formats.mappings import load_mapping, mapping_text
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.planning import planner as planning
from bertgp_jax.domains.jobshop.planning.changes import Changes
from bertgp_jax.domains.jobshop.planning.gantt import check_gantt_path
from bertgp_jax.domains.jobshop.planning.shop_schedule import ShopSchedule, check_schedule_path
from bertgp_jax.domains.jobshop.terminals.language import ROLES
from bertgp_jax.domains.jobshop.training import profiles
from bertgp_jax.domains.jobshop.training.task import JobShop, ShopFiles
from bertgp_jax.errors import InputError, counted, warn
from bertgp_jax.io.files import split_part
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import aligned
from bertgp_jax.reports.wording import rounded
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.protection import check_output

_SHOWN = 20
_COMPARED = 20_000
"""A run's rules are compared with the named ones on a book of up to this many operations."""


def add_to(commands: Commands) -> None:
    """Adds the command `schedule`, the shop's flags, and the flags of its two roles."""
    plans = commands.add(schedule, "gp")
    plans.add_argument("file", metavar="FILE", help="an orders table or a benchmark instance")
    plans.add_argument("--out", metavar="FILE", help="the plan, as .csv, .xlsx or .html")
    plans.add_argument("--gantt", metavar="FILE", help="a chart, as .html, .png, .svg or .pdf")
    plans.add_argument("--improve", type=float, metavar="SECONDS", help="search for a better plan")
    about = "search for N steps on each core, which unlike --improve is repeatable"
    plans.add_argument("--steps", type=int, metavar="N", help=about)
    about = "replay the orders as they come, and try each decision on N futures from --history"
    plans.add_argument("--rollouts", type=int, default=0, metavar="N", help=about)
    about = "start from this earlier --out file, and move work only where that pays"
    plans.add_argument("--previous", metavar="PLAN", help=about)
    about = "keep what --previous starts within this time, such as 8h"
    plans.add_argument("--freeze", metavar="TIME", help=about)
    about = "by how much a move from --previous must lower the objective"
    plans.add_argument("--move-cost", type=float, metavar="COST", help=about)
    about = "save the options for reading the shop as JSON, for --mapping"
    plans.add_argument("--save-mapping", metavar="FILE", help=about)
    commands.add_keys(plans, "what is wanted", ["objective"])
    commands.add_rules(plans, "the rules (default: the best named pair)")
    history, *reading = (key for key in ShopFiles.config_keys() if key != "files.reader")
    commands.add_keys(plans, "reading the shop", (history, *reading, "files.columns", *READING))
    for each in commands.on_files:
        commands.add_keys(each, "shops", (history, *reading))
    for role, named in zip(ROLES, ("ET, EA, CT", "SPT, EDD, ..."), strict=True):
        commands.add_role(role, f"{named} or a formula")


def schedule(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Plan an order book or a benchmark instance, with two rules or the best named ones."""
    config = config_of(arguments, overrides, "gp")
    texts = JobShop.one_each(given_rules(arguments, ROLES), ROLES) if has_rules(arguments) else ()
    outputs = arguments.out, arguments.gantt, arguments.save_mapping
    for out, check in zip(
        outputs, (check_schedule_path, check_gantt_path, _check_mapping), strict=True
    ):
        if out:
            check(Path(out))
            inputs = inputs_of(arguments, config)
            check_output(
                out,
                arguments.file,
                arguments.previous,
                *(x for x in inputs if check != _check_mapping or x != config.files.mapping),
            )
    if "files.history" in overrides and not arguments.rollouts:
        raise InputError("--history is for --rollouts=N; to evolve rules on it, use `bertgp run`")
    names = "improve", "steps", "rollouts", "previous", "freeze", "move_cost"
    search = {name: getattr(arguments, name) for name in names}
    plan = planning.schedule(arguments.file, *texts, config=config, **search)
    try:
        plan.save(arguments.out, arguments.gantt)
    except OSError as error:  # openpyxl writes a workbook's sheets to temporary files first
        name, cause = arguments.out or arguments.gantt, f"{tempfile.gettempdir()}: {error.strerror}"
        raise InputError(f"{name}: cannot write ({cause})") from None
    if arguments.save_mapping:
        path = Path(arguments.save_mapping)
        write_atomically(path, mapping_text(path, vars(Options.among(config.files))))
    shop, count = plan.shop, len(plan.placements)
    parts = [aligned([[name, f"{value:,.3f}"] for name, value in plan.objectives.items()])]
    if clock := shop.clock:
        unit = f"working {clock.unit}" if shop.counts_working_time else clock.unit
        parts[0] += f"\nin {unit}, counted from {clock.start}"
    parts.append(_lateness(plan))
    if plan.changes:
        parts += _changes(plan.changes)
    elif plan.named_rules:
        parts.append(_choice(plan))
    if plan.dispatched is not None:
        parts.append(plan.origin)
    if arguments.rules:
        _warn_of_another_shop(plan, split_part(arguments.rules)[0], config)
    saved = ", ".join(filter(None, outputs))
    parts.append(
        f"{counted(count, 'operation')} of {counted(len(shop.jobs), 'job')} on "
        f"{counted(len(shop.machines), 'machine')}; "
        + (f"see {saved}" if saved else "--out=schedule.csv would save them")
    )
    content: dict[str, Any] = {"routing": plan.routing, "sequencing": plan.sequencing}
    content |= {"jobs": len(shop.jobs), "machines": len(shop.machines), "operations": count}
    content |= {
        x: getattr(plan, x)
        for x in ("objective", "named_rules", "dispatched", "steps", "interrupted", "futures")
    }
    content["general_rules"] = plan.general_rules
    content |= {**plan.objectives, "late_jobs": [late._asdict() for late in plan.late_jobs]}
    if plan.changes:
        content |= plan.changes._asdict() | {"moved": [x._asdict() for x in plan.changes.moved]}
    return Outcome(content | {"ignored_columns": shop.ignored_columns}, "\n\n".join(parts))


def _check_mapping(path: Path) -> None:
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: a mapping is written as .json")
    if path.exists():  # it replaces only another mapping
        load_mapping(str(path), vars(Options()))


def _warn_of_another_shop(plan: ShopSchedule, run: Path, config: Any) -> None:
    """Warns if the shop is unlike those that the run was trained on, or a named pair does
    better."""
    if not (run / folder.CONFIG).exists():
        return
    shop, trained = plan.shop, profiles.trained_on(run)
    book = profiles.profile_of(shop.jobs, shop.site, shop.has_due_dates)
    if unlike := "; ".join(profiles.differences(book, trained) if trained else ()):
        warn(f"this book is unlike what {run} was trained on: {unlike}")
    if len(plan.placements) <= _COMPARED and not plan.futures:
        config.objective = aim = plan.objective
        named = planning.schedule_shop(config, shop, None)
        if (theirs := named.objectives[aim]) < (own := plan.objectives[aim]):
            warn(
                f"{named.routing} + {named.sequencing} gives this book a "
                f"{aim.replace('_', ' ')} of {theirs:,.6g}, against {own:,.6g}; "
                "leave --rules out to use it"
            )


def _choice(plan: ShopSchedule) -> str:
    """Says how the best hand-made pair and the general pairs did, and which made the plan."""
    named, aim = plan.named_rules, plan.objective.replace("_", " ")
    used = f"{plan.routing} + {plan.sequencing}"
    best = used if used in named else min(named, key=named.__getitem__)
    text = f"Of {len(named)} hand-made pairs, {best} has the least {aim}, {rounded(named[best])}."
    if general := ", ".join(f"{name} {rounded(x)}" for name, x in plan.general_rules.items()):
        text += f"\nThe evolved general pairs: {general}. {used} is used."
    return text


def _lateness(plan: ShopSchedule) -> str:
    if not plan.late_jobs:
        return "No job is late" if plan.shop.has_due_dates else "No due dates, so no tardiness"
    return _listed(["late job", "due", "end", "late by"], plan.late_jobs)


def _changes(changes: Changes) -> list[str]:
    header = ["moved job", "operation", "from", "at", "to", "at"]
    jobs = {
        "Became late": changes.became_late or ["none"],
        "No longer late": changes.no_longer_late,
        "New": changes.new_jobs,
        "No longer in the book": changes.dropped_jobs,
    }
    lines = [
        f"{what}: {', '.join(names[:_SHOWN])}{', ...' if names[_SHOWN:] else ''}"
        for what, names in jobs.items()
        if names
    ]
    return [*([_listed(header, changes.moved)] if changes.moved else []), "\n".join(lines)]


def _listed(header: list[str], rows: Sequence[Sequence[Any]]) -> str:
    """Formats a table's first rows, and says how many more there are."""

    def shown(cell: str | float | dt.date) -> str:
        if isinstance(cell, dt.datetime):
            return f"{cell:%Y-%m-%d %H:%M}"
        return str(cell) if isinstance(cell, str | dt.date) else f"{cell:,.3f}"

    text = aligned([header, *([*map(shown, row)] for row in rows[:_SHOWN])])
    if len(rows) > _SHOWN:
        text += f"\nand {len(rows) - _SHOWN:,} more; --json or an .xlsx schedule lists all"
    return text
