"""The commands that take given rules: evaluate, export and explain."""

import math
import textwrap
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.analysis.short_form import short_formulas
from bertgp_jax.cli.commands import Outcome
from bertgp_jax.cli.configs import config_for_rules, run_as_config, run_of
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.export import SUFFIXES
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.io.files import split_part
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import aligned, result_text
from bertgp_jax.runs import evaluation
from bertgp_jax.runs.config.loading import get_config, split_name
from bertgp_jax.runs.config.registry import task_class
from bertgp_jax.runs.explain import explain as explained
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.protection import check_output, files_of
from bertgp_jax.runs.store.rule_files import read_rules
from bertgp_jax.tasks.task import Task


def evaluate(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Measure rules on a scenario's test set, or on files."""
    if arguments.files:
        overrides |= {f"files.{split}": () for split in ("train", "validation")}
        overrides |= {"files.history": None, "files.test": arguments.files}
    # A shop in a file is read as `schedule` reads it, whatever the run was trained on.
    config, texts = _config_and_rules(arguments, overrides, needs_its_test=not arguments.files)
    count, split = arguments.instances, arguments.split
    found = evaluation.evaluate(
        config, *texts, instances=count, split=split, rollouts=arguments.rollouts
    )
    table = [["objective", "mean", "standard error"]]
    for name, mean in found.objectives.items():
        table.append([name, f"{mean:,.3f}", f"{found.standard_errors[name]:,.3f}"])
    table = [row[:2] for row in table] if found.instances == 1 else table
    text = f"{found.instances:,} {found.split} instances of {found.scenario}\n{aligned(table)}"
    if found.shops:
        each = [[name, f"{values[found.objective]:,.3f}"] for name, values in found.shops]
        text = f"{aligned([['shop', found.objective], *each])}\n\n{aligned(table)}"
    rules = dict(zip(task_class(config).roles_of(config), texts, strict=False))
    content = rules | vars(found) | found.objectives
    content["shops"] = [{"shop": name} | values for name, values in found.shops]
    del content["objectives"], content["rollouts"]
    if gain := found.rollouts:
        content["rollouts"], text = vars(gain), f"{text}\n\n{_gain_text(gain)}"
    return Outcome(content, text)


def export(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Write rules, or a fitted model, as Python, SymPy, LaTeX, Graphviz or JSON."""
    config, texts = _config_and_rules(arguments, overrides, needs_its_test=False)
    task = task_class(config)
    if arguments.out:
        check_output(arguments.out, *files_of(config))
    return write_export(arguments, lambda kind: task.export(config, texts, kind))


def write_export(
    arguments: Namespace, text_of: Callable[[str], str], source: str | None = None
) -> Outcome:
    """Writes an export to `--out`, or returns it for printing.

    Args:
        arguments: The flags. `--format`, or else the suffix of `--out`, chooses the format.
        text_of: Maps the name of a format to the exported text.
        source: A further input file, which must not be overwritten.
    """
    out = arguments.out
    kind = arguments.format or (SUFFIXES.get(Path(out).suffix.lower()) if out else "python")
    if kind is None:
        raise InputError(f"{out}: give --format, or end the name in {', '.join(SUFFIXES)}")
    if out:
        check_output(out, source, *inputs_of(arguments))
    text = text_of(kind.lower())
    if out:
        write_atomically(Path(out), text)
    return Outcome({"format": kind, "text": text}, f"written to {out}" if out else text.rstrip())


def explain(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Explain a run's rules, or any others, and offer shorter ones, in one HTML page."""
    if arguments.folder is not None and arguments.rules is not None:
        raise InputError("give either a run's folder or --rules")
    arguments.rules = arguments.rules if arguments.folder is None else arguments.folder
    config, texts = _config_and_rules(arguments, overrides)
    run, point = run_of(arguments.rules), split_part(arguments.rules or "")[1]
    page = f"report-{point}.html" if point else "report.html"
    out = arguments.out or str(Path(run or "", page))
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the page's name must end in .html")
    check_output(out, *inputs_of(arguments, config))
    found = explained(config, *texts, workdir=run, rollouts=arguments.rollouts)
    found.save(out)
    lines = [f"{role:10}  {text}" for role, text in found.formulas.items()]
    lines += _in_short(found.short_forms)
    lines.append(f"\nThe test gives {result_text(found.test_objective)}; see {out}")
    if shorter := found.shorter:
        lines.append(
            f"The page also offers rules of {shorter.nodes} nodes instead of {found.nodes}, "
            f"for which it gives {result_text(shorter.test_objective)}"
        )
    content = {
        key: value for key, value in found.summary().items() if key not in ("html", "rollouts")
    }
    content["shorter"] = shorter and vars(shorter)
    if gain := found.rollouts:
        content["rollouts"] = vars(gain)
        lines.append(_gain_text(gain))
    return Outcome(content | {"page": out}, "\n".join(lines))


def with_short_forms(task: Task, rules: Rules, genome: Representation | None = None) -> str:
    """Formats the rules for a terminal, followed by the short form of each that has one."""
    return "\n".join([task.show(rules, genome), *_in_short(short_formulas(task, rules))])


def _in_short(forms: Mapping[str, str]) -> list[str]:
    lines = [
        textwrap.fill(f"{role} = {text}", 98, initial_indent="  ", subsequent_indent="    ")
        for role, text in forms.items()
    ]
    return ["In short, and the same but for rounding:", *lines] if lines else []


def _gain_text(gain: evaluation.Gain) -> str:
    before, after = map(result_text, (gain.without, gain.with_rollouts))
    text = (
        f"Rollouts on {gain.futures:,} futures take the {gain.objective} from {before} to {after}"
    )
    if math.isfinite(gain.change):
        text += f": {gain.change:+.1%}"
    if math.isfinite(gain.standard_error):
        text += f" ± {100 * gain.standard_error:.1f}"
    return text


def config_of(arguments: Namespace, overrides: dict[str, Any], default: str) -> ConfigDict:
    """Loads the preset, config file or run's folder that `--config` names, or else `default`."""
    if run := run_as_config(arguments):
        return folder.stored_config(run, overrides)
    return get_config(arguments.config or default, overrides)


def inputs_of(arguments: Namespace, config: ConfigDict | None = None) -> list[Any]:
    """Lists the paths that a command may read, which its output must not overwrite."""
    named = [arguments.rules, split_name(arguments.config or "")[0]]
    return named + (files_of(config) if config else [])


def has_rules(arguments: Namespace) -> bool:
    """Whether any flag gives rules."""
    return any(x is not None for name, x in vars(arguments).items() if name.startswith("rule"))


def given_rules(arguments: Namespace, roles: Sequence[str]) -> tuple[str, ...]:
    """Returns the text of each role's rule, from `--rules`, `--rule` or the roles' own flags."""
    given = {name: x for name, x in vars(arguments).items() if x is not None}
    flags = {name.removeprefix("rule."): x for name, x in given.items() if name.startswith("rule.")}
    if [arguments.rules is not None, bool(arguments.rule), bool(flags)].count(True) == 1:
        if arguments.rules is not None:
            return read_rules(arguments.rules, roles)
        if arguments.rule or set(flags) == set(roles):
            return tuple(arguments.rule or map(flags.get, roles))
    both = " and ".join(f"--{role}" for role in roles)
    if len(roles) > 1:
        both = f"both {both}"
    each = both if f"rule.{roles[0]}" in arguments else "a --rule for each role"
    raise InputError(f"give either {each}, or --rules")


def _config_and_rules(
    arguments: Namespace, overrides: dict[str, Any], needs_its_test: bool = True
) -> tuple[ConfigDict, tuple[str, ...]]:
    config = config_for_rules(arguments, overrides, needs_its_test)
    return config, given_rules(arguments, task_class(config).roles_of(config))
