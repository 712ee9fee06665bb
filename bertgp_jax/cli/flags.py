"""The flags of the general commands."""

import importlib.util
from argparse import ArgumentParser
from typing import Any

from bertgp_jax.cli import doctor, experiments, rules
from bertgp_jax.cli.commands import READING, Commands
from bertgp_jax.cli.configs import SPLIT_KEYS
from bertgp_jax.reports.panels import COLUMN
from bertgp_jax.runs.config import registry

_REPEATED: dict[str, Any] = {"action": "append", "default": []}
_PATHS = {"metavar": "PATH", "nargs": "+", "action": "extend"}


def add_commands(parser: ArgumentParser) -> None:
    """Adds the general commands to the parser, and then those of each domain."""
    commands = Commands(parser)

    run = commands.add(experiments.run, "bert_ssgp")
    run.add_argument("--workdir", required=True, metavar="DIR", help="the run's folder")
    commands.add_rules(run, "rules to put in the first population")

    evaluate = commands.add(rules.evaluate, "the run's own, or gp")
    evaluate.add_argument("files", nargs="*", metavar="PATH", help="files or folders to test on")
    evaluate.add_argument("--instances", type=int, metavar="N", help="use the set's first N")
    evaluate.add_argument("--split", default="test", help="test (the default) or validation")
    about = "simulate each decision's candidates on N sampled futures; 128 are enough"
    evaluate.add_argument("--rollouts", type=int, default=0, metavar="N", help=about)
    commands.add_rules(evaluate)

    export = commands.add(rules.export, "gp")
    export.add_argument("--format", help="python, sympy, latex, graphviz, json or program")
    export.add_argument("--out", metavar="FILE", help="its suffix gives the format; default: print")
    commands.without_flag[export] = ("files.format",)
    commands.add_rules(export)

    explain = commands.add(rules.explain, "the run's own, or gp")
    explain.add_argument("folder", nargs="?", metavar="DIR", help="a finished run's folder")
    explain.add_argument("--out", metavar="HTML", help="default: report.html, in DIR or here")
    about = "show what rollouts on N sampled futures would gain, and where"
    explain.add_argument("--rollouts", type=int, default=0, metavar="N", help=about)
    commands.add_rules(explain, "other rules")

    for each in (evaluate, export, explain):
        about = "the config file that defines the run's plug-ins, if it had any"
        each.add_argument("--plugins", metavar="FILE", help=about)

    sweep = commands.add(experiments.sweep, "table1")
    sweep.add_argument("--workdir", required=True, metavar="DIR", help="the sweep's folder")
    sweep.add_argument("--grid", metavar="KEY=A,B", help="add an axis", **_REPEATED)
    about = "add a method: a preset or a config file, followed by any key=value settings"
    sweep.add_argument("--method", metavar="LABEL=CONFIG", help=about, **_REPEATED)
    sweep.add_argument("--dry-run", action="store_true", help="list the work, and do none")
    sweep.add_argument("--workers", type=int, metavar="N", help="default: one a core or device")
    sweep.add_argument("--shard", default="0/1", metavar="I/N", help="run part I of N, from 0")
    sweep.add_argument("--ray-address", metavar="ADDRESS", help="run on this Ray cluster")
    for each in (run, sweep):
        about = "set aside each stored run whose config or code differs, and run it again"
        each.add_argument("--redo", action="store_true", help=about)
        about = "go on with stored runs although their plug-ins' code has changed"
        each.add_argument("--accept-edits", action="store_true", help=about)

    report = commands.add(experiments.report)
    retest = commands.add(experiments.retest)
    for each in (report, retest):
        each.add_argument("folder", metavar="DIR", help="a sweep's folder")
        about = "rename an axis, a value or a method"
        each.add_argument("--rename", metavar="OLD=NEW", help=about, **_REPEATED)
        about = "the config or sweep file that defines the runs' own terminals or task"
        each.add_argument("--plugins", metavar="FILE", help=about, **_REPEATED)
    retest.add_argument("--grid", metavar="KEY=A,B", help="values to test on", **_REPEATED)
    about = "the method that the others are compared with (default: the last)"
    report.add_argument("--reference", metavar="METHOD", help=about)
    report.add_argument("--methods", default="", metavar="KEYS", help="axes to compare as methods")
    report.add_argument("--scenarios", default="", metavar="KEYS", help="axes to show as columns")
    about = "add rules such as 'CT;ATC', or a rule file; LABEL= may come first"
    report.add_argument("--rule", metavar="RULES", help=about, **_REPEATED)
    about = "draw a column of the runs' metrics.csv, such as encoder_loss"
    report.add_argument("--metric", metavar="NAME", help=about, **_REPEATED)
    report.add_argument("--no-figures", action="store_true", help="write the tables alone")
    about = f"the figures' width (default: {COLUMN})"
    report.add_argument("--width", type=float, default=COLUMN, metavar="INCHES", help=about)

    attention = commands.add(experiments.attention)
    attention.add_argument("folder", metavar="DIR", help="a finished run's folder")
    about = "the encoder's layer to draw (default: the one that guided the search)"
    attention.add_argument("--layer", type=int, metavar="N", help=about)

    commands.add(doctor.doctor, "gp")

    commands.on_files += [run, evaluate, explain, export, sweep]
    for each in commands.on_files:
        commands.add_keys(each, "your own files, in place of a scenario", SPLIT_KEYS, **_PATHS)
        commands.add_keys(each, "reading them", ("objective", "files.columns", *READING))
    for domain in registry.modules("domains"):
        if importlib.util.find_spec(f"{domain.__name__}.commands"):
            importlib.import_module(f"{domain.__name__}.commands").add_to(commands)
