"""The commands that evolve rules, and report on that."""

import re
import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax.cli.outcome import Outcome
from bertgp_jax.cli.rules import given_rules
from bertgp_jax.errors import InputError
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.reports.attention import shares
from bertgp_jax.reports.tables import aligned
from bertgp_jax.runs.attention import champion_attention, write_attention
from bertgp_jax.runs.setup import language_of
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.store import Entry
from bertgp_jax.trees.expression import infix


def run(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Evolve a routing and a sequencing rule, or resume that run."""
    config = bertgp_jax.get_config(arguments.config, overrides)
    if (arguments.routing, arguments.sequencing, arguments.rules) != (None, None, None):
        config.initial_rules += (given_rules(arguments),)
    result = bertgp_jax.run(config, arguments.workdir)
    rules = language_of(config).read_pairs([(result.routing, result.sequencing)])
    lines = []
    for role, rule in zip(ROLES, rules, strict=True):
        lines += [
            f"{role.capitalize()} rule ({rule.size} nodes; the lowest score wins)",
            textwrap.fill(infix(rule), 98, initial_indent="  ", subsequent_indent="  "),
        ]
    if result.selected_terminals:
        lines.append(f"Selected terminals: {', '.join(result.selected_terminals)}")
    if result.members:
        lines.append(f"The rules come from an ensemble of {len(result.members)}")
    if result.front:
        front = [
            [
                f"{arguments.workdir}#{p['point']}",
                f"{p['complexity']:g}",
                f"{p['test_objective']:,.2f}",
            ]
            for p in result.front
        ]
        lines.append(f"\nThe front, with hypervolume {result.hypervolume:.3f}")
        lines.append(aligned([["--rules", config.complexity, result.objective], *front]))
    scores = {"evolved": result.test_objective, **result.named_rules}
    table = [[name, f"{value:,.2f}"] for name, value in sorted(scores.items(), key=lambda s: s[1])]
    lines += [
        f"\nMean over {result.test_instances:,} test instances of {result.scenario}",
        aligned([["rules", result.objective], *table]),
        f"\n{result.simulations:,} simulations in {result.seconds:.1f} s; see {arguments.workdir}",
    ]
    return Outcome(result.summary(), "\n".join(lines))


def sweep(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Run a grid of methods, scenarios, settings and seeds, or resume it."""
    shard = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", arguments.shard)
    if shard is None:
        raise InputError(f"--shard takes i/n, such as 0/4, not {arguments.shard!r}")
    outcome = bertgp_jax.sweep(
        get_sweep(arguments.config, overrides, arguments.grid),
        arguments.workdir,
        workers=arguments.workers,
        shard=(int(shard[1]), int(shard[2])),
        ray_address=arguments.ray_address,
        dry_run=arguments.dry_run,
    )
    lines = [f"to do   {_named(entry)}" for entry in outcome.pending]
    lines += [f"failed  {_named(entry)}: {cause}" for entry, cause in outcome.failed.items()]
    counts = f"{len(outcome.finished):,} runs finished, "
    if arguments.dry_run:
        lines.append(f"{counts}{len(outcome.pending):,} to do")
    else:
        lines.append(
            f"{counts}{len(outcome.failed):,} failed; next: bertgp report {arguments.workdir}"
        )
    content = {
        "finished": len(outcome.finished),
        "pending": [entry._asdict() for entry in outcome.pending],
        "failed": [entry._asdict() | {"cause": cause} for entry, cause in outcome.failed.items()],
    }
    return Outcome(content, "\n".join(lines), 1 if outcome.failed else 0)


def report(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Write a sweep's tables, statistics and curves."""
    made = bertgp_jax.report(arguments.folder, reference=arguments.reference)
    content = {
        "reference": made.reference,
        "summary": made.summary,
        "friedman": {name: ranking._asdict() for name, ranking in made.rankings.items()},
        "missing": [entry._asdict() for entry in made.missing],
    }
    parts = (aligned(made.table), made.legend, made.caveat, f"See {made.folder / 'report.md'}")
    return Outcome(content, "\n\n".join(filter(None, parts)))


def attention(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Draw what a run's encoder attends to in its champion."""
    found, out = (
        champion_attention(arguments.folder, arguments.layer),
        Path(arguments.folder, "attention"),
    )
    write_attention(found, out)
    heads = shares(found)
    table = [[str(row["head"]), f"{row['within']:.0%}", f"{row['between']:.0%}"] for row in heads]
    return Outcome(
        {"heads": heads},
        aligned([["head", "within a tree", "between the trees"], *table])
        + f"\n\nEven attention would keep {heads[0]['within_if_even']:.0%} within. See {out}",
    )


def _named(entry: Entry) -> str:
    return f"{entry.method} on {entry.problem}, seed {entry.seed}"
