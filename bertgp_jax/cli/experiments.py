"""The commands that evolve rules and report on runs: run, sweep, report, retest and attention."""

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from bertgp_jax.backend import runtime
from bertgp_jax.cli.commands import Outcome
from bertgp_jax.cli.rules import config_of, given_rules, has_rules, with_short_forms
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import split_part
from bertgp_jax.reports.attention import shares
from bertgp_jax.reports.tables import aligned, result_text
from bertgp_jax.runs import front
from bertgp_jax.runs.attention import champion_attention, write_attention
from bertgp_jax.runs.config.registry import task_class
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import run_setups
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.result import Result
from bertgp_jax.runs.store.resuming import OnChange
from bertgp_jax.sweeps import driver
from bertgp_jax.sweeps.config import get_sweep, read_grid
from bertgp_jax.sweeps.report import report as reported
from bertgp_jax.sweeps.retest import retest as retested
from bertgp_jax.sweeps.store import Entry


def run(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Evolve rules for a shop, a fleet, a controller or any other task, or resume that run."""
    config = config_of(arguments, overrides, "bert_ssgp")
    if has_rules(arguments):
        config.initial_rules += (given_rules(arguments, task_class(config).roles_of(config)),)
    config, task, *_ = setup = resolve(folder.as_begun(config, [arguments.workdir]))
    on_change = OnChange(arguments.redo, arguments.accept_edits)
    (result,) = run_setups([setup], [arguments.workdir], not arguments.quiet, on_change=on_change)
    lines = [with_short_forms(task, rules := task.read([*result.rules.values()]), setup.genome)]
    if result.selected_terminals:
        lines.append(f"Selected terminals: {', '.join(result.selected_terminals)}")
    if result.members:
        lines.append(f"The rules come from an ensemble of {len(result.members)}")
    if result.front:
        lines.append(_front_text(result, arguments.workdir, config.complexity))
    scores = {"evolved": result.test_objective, **result.named_rules}
    table = [[name, result_text(scores[name])] for name in sorted(scores, key=scores.__getitem__)]
    remarks = task.remarks(rules)
    if result.verdict:
        remarks.append(str(result.verdict.get("text", "")))
    lines += [
        f"\nMean over {task.test_set(config)}",
        aligned([["rules", result.objective], *table]),
        *remarks,
        f"\n{result.simulations:,} simulations in {result.seconds:.1f} s, of which "
        f"{result.compile_seconds:.1f} s compiling; see {arguments.workdir}",
    ]
    return Outcome(result.summary() | ({"remarks": remarks} if remarks else {}), "\n".join(lines))


def sweep(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Run a grid of methods, scenarios, settings and seeds, or resume it."""
    shard = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", arguments.shard)
    if shard is None:
        raise InputError(f"--shard takes i/n, such as 0/4, not {arguments.shard!r}")
    with runtime.accelerators_left_alone():  # a config file may make arrays
        plan = get_sweep(arguments.config or "table1", overrides, arguments.grid, arguments.method)
    outcome = driver.sweep(
        plan,
        arguments.workdir,
        workers=arguments.workers,
        shard=(int(shard[1]), int(shard[2])),
        ray_address=arguments.ray_address,
        dry_run=arguments.dry_run,
        redo=arguments.redo,
        accept_edits=arguments.accept_edits,
        progress=not arguments.quiet,
    )
    lines = [f"to do   {_entry_text(entry)}" for entry in outcome.pending]
    lines += [f"failed  {_entry_text(entry)}: {cause}" for entry, cause in outcome.failed.items()]
    failures = f"{len(outcome.failed):,} failed; next: bertgp report {arguments.workdir}"
    rest = f"{len(outcome.pending):,} to do" if arguments.dry_run else failures
    lines.append(f"{len(outcome.finished):,} runs finished, {rest}")
    content = {
        "finished": len(outcome.finished),
        "pending": [entry._asdict() for entry in outcome.pending],
        "failed": [entry._asdict() | {"cause": cause} for entry, cause in outcome.failed.items()],
    }
    return Outcome(content, "\n".join(lines), 1 if outcome.failed else 0)


def report(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Write a sweep's tables, statistics and figures."""
    made = reported(
        arguments.folder,
        reference=arguments.reference,
        methods=[*filter(None, arguments.methods.split(","))],
        scenarios=[*filter(None, arguments.scenarios.split(","))],
        names=_names(arguments.rename),
        rules=dict(map(_rule, arguments.rule)),
        metrics=arguments.metric,
        plugins=arguments.plugins,
        figures=not arguments.no_figures,
        width=arguments.width,
    )
    content = {
        "reference": made.reference,
        "summary": made.summary,
        "friedman": {name: ranking._asdict() for name, ranking in made.rankings.items()},
        "missing": [entry._asdict() for entry in made.missing],
    }
    return Outcome(content, f"{made.text}\n\nSee {made.folder / 'report.md'}")


def retest(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Test a sweep's rules on its other scenarios, or on new ones."""
    made = retested(
        arguments.folder,
        read_grid(arguments.grid),
        names=_names(arguments.rename),
        plugins=arguments.plugins,
        progress=not arguments.quiet,
    )
    return Outcome({"summary": made.summary}, f"{made.text}\n\nSee {made.folder / 'retest.md'}")


def attention(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Draw what a run's encoder attends to in its champion."""
    found = champion_attention(arguments.folder, arguments.layer)
    write_attention(found, out := Path(arguments.folder, "attention"))
    heads = shares(found)
    table = [[str(row["head"]), f"{row['within']:.0%}", f"{row['between']:.0%}"] for row in heads]
    return Outcome(
        {"heads": heads},
        aligned([["head", "within a tree", "between the trees"], *table])
        + f"\n\nEven attention would keep {heads[0]['within_if_even']:.0%} within. See {out}",
    )


def _front_text(result: Result, workdir: str, complexity: str) -> str:
    volume = "" if result.hypervolume is None else f", with hypervolume {result.hypervolume:.3f}"
    values = front.points(result.front, result.objectives).tolist()
    header = result.objectives or (complexity, result.objective)
    points = [
        [f"{workdir}#{number}", *(f"{x:g}" if x % 1 == 0 else result_text(x) for x in point)]
        for number, point in enumerate(values, start=1)
    ]
    return f"\nThe front{volume}\n" + aligned([["--rules", *header], *points])


def _names(flags: list[str]) -> dict[str, str]:
    for flag in flags:
        if "=" not in flag:
            raise InputError(f"--rename takes OLD=NEW, not {flag!r}")
    return dict(flag.rsplit("=", 1) for flag in flags)


def _rule(flag: str) -> tuple[str, Any]:
    """Parses a report's `--rule` into the row's label, and a rule file or the rules' texts."""
    label, _, text = ("", "", flag) if os.path.exists(split_part(flag)[0]) else flag.rpartition("=")
    if os.path.exists(split_part(text)[0]) and text:
        return label or text, text
    texts = [part.strip() for part in text.split(";")]
    return label or " + ".join(texts), texts


def _entry_text(entry: Entry) -> str:
    return f"{entry.method} on {entry.problem}, seed {entry.seed}"
