"""Explains a run's rules, or any others, in one HTML page."""

import dataclasses
import functools
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.analysis.choice import offers
from bertgp_jax.analysis.contrast import examples
from bertgp_jax.analysis.findings import Findings, findings
from bertgp_jax.analysis.preferences import MOSTLY, preferences
from bertgp_jax.analysis.short_form import short_formulas
from bertgp_jax.analysis.simplify import METHODS, Simplifier
from bertgp_jax.backend import fast_path
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Rules, infix, nodes, typeset
from bertgp_jax.genomes.tree.dimensions import spelled
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.io.pages import render
from bertgp_jax.reports import attention, plots, trees
from bertgp_jax.reports.tables import result_text
from bertgp_jax.runs.attention import champion_attention
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import evaluator_for
from bertgp_jax.runs.evaluation import (
    Gain,
    read_given,
    ready_for_rollouts,
    resolve_unchanged,
    with_rollouts,
)
from bertgp_jax.runs.store import folder, trail
from bertgp_jax.runs.store.result import Result, WithRules

MAX_NODES = 1024
"""The most nodes that are explained, since simplifying takes time in the square of the size."""
PRICED = 40
"""How many test instances the rules are compared with rollouts on."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shorter:
    """Rules within `simplify.tolerance` of the given ones in validation, and their test result."""

    rules: dict[str, str]
    nodes: int
    test_objective: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Explanation(WithRules):
    """The given rules with their test result, and the page that explains them.

    Attributes:
        formulas: The rules as people read them.
        short_forms: Shorter formulas of the same value, for the roles that have one.
        nodes_before: The size before the run simplified the rules, if it did.
        test_objective_before: The test result before it did.
        shorter: What simplification offers in their place, if anything.
        contributions: By role and terminal, the objective's rise when that is set to 1.
        rollouts: What rollouts would gain over the rules, if that was asked.
    """

    formulas: dict[str, str]
    short_forms: dict[str, str]
    nodes: int
    nodes_before: int
    test_objective: float
    test_objective_before: float
    shorter: Shorter | None
    contributions: dict[str, dict[str, float]]
    dimension_gap: float
    html: str = dataclasses.field(repr=False)
    rollouts: Gain | None = None

    def save(self, path: str | Path) -> None:
        """Writes the page to a file."""
        write_atomically(Path(path), self.html)


def explain(
    config: ConfigDict,
    *rules: str,
    workdir: str | Path | None = None,
    rollouts: int = 0,
    **by_role: str,
) -> Explanation:
    """Measures what the parts of given rules do on the config's instances, and seeks shorter ones.

    Args:
        config: Names the task and any plug-ins; `simplify` has the tolerance.
        rules: A name or a text for each role, in order or by keyword: routing, then sequencing.
        workdir: The run that they come from, for its attention and its front.
        rollouts: Also measure what rollouts on this many futures would gain.
    """
    config, task, *_ = setup = resolve_unchanged(config)
    if nodes(given := read_given(task, rules, by_role)) > MAX_NODES:
        raise InputError(f"explain takes rules of at most {MAX_NODES:,} nodes together")
    if task.sizes and not task.sizes["train"] and not task.sizes["validation"]:
        raise InputError("simplifying needs files other than the test's: give --validation too")
    if rollouts:
        ready_for_rollouts(task, rollouts)
    fast_path.warn_if_lost()
    run, evaluator = None if workdir is None else Result.load(workdir), evaluator_for(setup)
    named_rules, limits = evaluator.test_set.baselines.result(), config.simplify
    simplifier = Simplifier(
        evaluator, METHODS, setup.trial_instances, limits.tolerance, limits.threshold
    )
    original = None
    if run and run.unsimplified and run.rules == task.write(given):
        original = task.read([run.unsimplified[role] for role in task.roles])
    found = findings(simplifier, given, original)
    points = run.front if run and not run.objectives else []  # the page plots against size alone
    front = [task.read([point[role] for role in task.roles]) for point in points]
    gain, count = None, min(config.test_instances, PRICED)
    if rollouts:
        _, gain = with_rollouts(task, config.objective, given, "test", count, rollouts)
    short_forms, (short, value), shorter = short_formulas(task, given), found.simplified, None
    if nodes(short) < nodes(given):
        shorter = Shorter(rules=task.write(short), nodes=nodes(short), test_objective=value)
    extras = _extras(setup, given, run, workdir) | {"gain": gain, "short_forms": short_forms}
    return Explanation(
        rules=task.write(given),
        formulas={role: infix(task.labelled(x)) for role, x in zip(task.roles, given, strict=True)},
        short_forms=short_forms,
        nodes=nodes(given),
        nodes_before=nodes(found.original.rules),
        test_objective=found.given.test_objective,
        test_objective_before=found.original.test_objective,
        shorter=shorter,
        contributions=dict(zip(task.roles, found.contributions, strict=True)),
        dimension_gap=sum(clash.gap for own in found.clashes for clash in own),
        html=_page(setup, found, named_rules, front, workdir, extras),
        rollouts=gain,
    )


def _extras(setup: Setup, rules: Rules, run: Result | None, workdir: Any) -> dict[str, Any]:
    """The page's map of the run, and its functions that describe the rules' decisions."""
    task, evaluator = setup.task, evaluator_for(setup)
    met = [*zip(task.roles, rules, evaluator.decisions(rules), strict=False)]

    def contrasts() -> list[Any]:
        return [examples(task.all_primitives, rule, seen, 2) for _, rule, seen in met]

    def ways() -> list[dict[str, Any]]:
        scoring = (each for each in met if not each[2].action)
        return [{"role": x, "ways": preferences(task.all_primitives, a, b)} for x, a, b in scoring]

    count = min(setup.trial_instances, 2 * (setup.config.instances or 1))
    drawn = run and trail.map_of(Path(workdir), run.generations, evaluator, count)
    return {"contrasts": contrasts, "preferences": ways, "run_map": drawn}


def _flags(rules: Rules, front: list[Rules], workdir: Any) -> str:
    """The flags that give these rules to a command."""
    if rules in front:
        return f"--rules={shlex.quote(f'{workdir}#{front.index(rules) + 1}')}"
    return " ".join(f"--rule={shlex.quote(str(rule))}" for rule in rules)


def _page(
    setup: Setup,
    found: Findings,
    named: dict[str, float],
    front: list[Rules],
    workdir: Any,
    extras: dict[str, Any],
) -> str:
    config, task, pictures = setup.config, setup.task, None
    curves = {"pruned": [(nodes(rules), value) for rules, value in found.steps]}
    test = evaluator_for(setup).test
    if front:
        curves["front"] = list(zip(map(nodes, front), test(front), strict=True))
    if workdir and Path(workdir, folder.ENCODER).exists():
        seen = champion_attention(workdir)
        pictures = {"trees": attention.plot_trees(seen), "heads": attention.plot_heads(seen)}
    rivals = [*dict.fromkeys([*front, *(step.rules for step in found.steps)])]
    offers_by = functools.partial(offers, evaluator_for(setup), setup.trial_instances, rivals)
    offered = [rules for rules, _ in offers_by(nodes)]
    shown = (found.original.rules, found.simplified.rules, *offered)
    others = (name for each in shown for rule in each for name in rule.terminals)
    return render(
        task.page,
        config=config,
        offers=[*zip(offered, test(offered), strict=True)],
        offers_by=offers_by,
        flags=lambda rules: _flags(rules, front, workdir),
        own_test=workdir and f"--config={shlex.quote(str(workdir))}",
        mostly=MOSTLY,
        defined=[*dict.fromkeys([*found.inputs, *others])],
        task=task,
        found=found,
        objective=config.objective.replace("_", " "),
        tolerance=config.simplify.tolerance,
        test_set=task.test_set(config),
        named_rules=named,
        trade_off=plots.trade_off(curves, named, "nodes", config.objective),
        has_front=bool(front),
        attention=pictures,
        formula=lambda rule: typeset(infix(task.labelled(rule))),
        typeset=typeset,
        placed=lambda rule: trees.placed(task.labelled(rule)),
        unit=functools.partial(_unit, task.units),
        result=result_text,
        nodes=nodes,
        listing=lambda rule: setup.genome.listing(task.labelled(rule)),
        **extras,
        **task.page_values(found.given.rules),
    )


def _unit(units: Sequence[str], dimension: Sequence[float]) -> str:
    return "a mixture" if any(power % 1 for power in dimension) else spelled(units, dimension)
