"""The commands that take a pair of rules."""

import datetime as dt
from argparse import Namespace
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax.cli.outcome import Outcome
from bertgp_jax.errors import InputError
from bertgp_jax.formats.export import SUFFIXES
from bertgp_jax.formats.files import refuse_overwriting, split_part, write_atomically
from bertgp_jax.formats.rules import read_rules
from bertgp_jax.formats.schedules import check_schedule_path
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.reports.gantt import check_gantt_path
from bertgp_jax.reports.tables import aligned
from bertgp_jax.runs.explain import stored_config
from bertgp_jax.runs.schedule import ShopSchedule
from bertgp_jax.runs.setup import language_of
from bertgp_jax.tabular.store import load_model
from bertgp_jax.trees.expression import infix

_LATE_SHOWN = 20


def evaluate(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Measure two rules on shops in files, or on a scenario's test set."""
    if arguments.files:
        overrides |= {f"files.{split}": () for split in ("train", "validation")}
        overrides |= {"files.history": None, "files.test": arguments.files}
    config = bertgp_jax.get_config(arguments.config, overrides)
    routing, sequencing = given_rules(arguments)
    found = bertgp_jax.evaluate(
        config, routing, sequencing, instances=arguments.instances, split=arguments.split
    )
    table = [["objective", "mean", "standard error"]]
    for name, mean in found.objectives.items():
        table.append([name, f"{mean:,.3f}", f"{found.standard_errors[name]:,.3f}"])
    table = [row[:2] for row in table] if found.instances == 1 else table
    text = f"{found.instances:,} {found.split} instances of {found.scenario}\n{aligned(table)}"
    if found.shops:
        each = [[name, f"{values[found.objective]:,.3f}"] for name, values in found.shops]
        text = f"{aligned([['shop', found.objective], *each])}\n\n{aligned(table)}"
    content = {"routing": routing, "sequencing": sequencing, **vars(found), **found.objectives}
    content["shops"] = [{"shop": name} | values for name, values in found.shops]
    del content["objectives"]
    return Outcome(content, text)


def schedule(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Schedule an orders table or a benchmark instance with two rules."""
    config = bertgp_jax.get_config(arguments.config, overrides)
    routing, sequencing = given_rules(arguments)
    for out, check in ((arguments.out, check_schedule_path), (arguments.gantt, check_gantt_path)):
        if out:
            refuse_overwriting(out, arguments.file, arguments.rules, config.files.routings)
            check(Path(out))
    plan = bertgp_jax.schedule(arguments.file, routing, sequencing, config=config)
    if arguments.out:
        plan.save(arguments.out)
    if arguments.gantt:
        plan.save_gantt(arguments.gantt)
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


def export(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Write two rules, or a fitted model, as Python, SymPy, LaTeX, Graphviz or JSON."""
    config, out = bertgp_jax.get_config(arguments.config, overrides), arguments.out
    kind = arguments.format or (SUFFIXES.get(Path(out).suffix.lower()) if out else "python")
    if kind is None:
        raise InputError(f"{out}: give --format, or end the name in {', '.join(SUFFIXES)}")
    if arguments.model is None:
        text = bertgp_jax.export(*given_rules(arguments), kind.lower(), config=config)
    elif (arguments.rules, arguments.routing, arguments.sequencing) == (None, None, None):
        text = load_model(arguments.model).export(kind.lower())
    else:
        raise InputError("give either rules or --model")
    if not out:
        return Outcome({"format": kind, "text": text}, text.rstrip())
    refuse_overwriting(out, arguments.rules, arguments.model, arguments.config.partition(":")[0])
    write_atomically(Path(out), text)
    return Outcome({"format": kind, "text": text}, f"written to {out}")


def explain(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Simplify a run's rules, or any others, and explain them in one HTML page."""
    if arguments.folder is not None:
        if arguments.rules is not None:
            raise InputError("give either a run's folder or --rules")
        arguments.rules = arguments.folder
    routing, sequencing = given_rules(arguments)
    source, point = split_part(arguments.rules or "")
    run = source if arguments.rules and source.is_dir() else None
    if run and not arguments.config:
        config = stored_config(run, overrides)
    else:
        config = bertgp_jax.get_config(arguments.config or "gp", overrides)
    out = arguments.out or str(Path(run or "", f"report{f'-{point}' * bool(point)}.html"))
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the page's name must end in .html")
    found = bertgp_jax.explain(config, routing, sequencing, workdir=run)
    found.save(out)
    rules = language_of(config).read_pairs([(found.routing, found.sequencing)])
    lines = [f"{role:10}  {infix(rule)}" for role, rule in zip(ROLES, rules, strict=True)]
    lines.append(
        f"\n{found.nodes_before} nodes became {found.nodes}, and the test's "
        f"{found.test_objective_before:,.2f} became {found.test_objective:,.2f}; see {out}"
    )
    content = {key: value for key, value in vars(found).items() if key != "html"}
    return Outcome(content | {"page": out}, "\n".join(lines))


def given_rules(arguments: Namespace) -> tuple[str, str]:
    given = (arguments.routing, arguments.sequencing)
    if arguments.rules is not None and given == (None, None):
        return read_rules(arguments.rules)
    if arguments.rules is not None or None in given:
        raise InputError("give either both --routing and --sequencing, or --rules")
    return given


def _lateness(plan: ShopSchedule) -> str:
    def shown(time: float | dt.datetime) -> str:
        return f"{time:%Y-%m-%d %H:%M}" if isinstance(time, dt.datetime) else f"{time:,.3f}"

    late = plan.late_jobs
    if not late:
        return "No job is late" if plan.shop.has_due_dates else "No due dates, so no tardiness"
    rows = [[job.job, *map(shown, job[1:])] for job in late[:_LATE_SHOWN]]
    more = f"\nand {len(late) - _LATE_SHOWN:,} more; --json or an .xlsx schedule lists all"
    return aligned([["late job", "due", "end", "late by"], *rows]) + more * (len(late) > len(rows))
