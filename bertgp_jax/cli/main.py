"""Parses the command line, and turns a user's mistake into a short message and status 2."""

import argparse
import contextlib
import functools
import gc
import io
import itertools
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from bertgp_jax import __version__
from bertgp_jax.cli import experiments, rules, tables
from bertgp_jax.cli.outcome import Command
from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import json_text

_OVERRIDE = "--config."
_OVERRIDES_HELP = "Any config key can be set with a flag such as --config.seed=3."

_READING = {
    "format": ("NAME", "orders, flexible, classic or taillard; by default it is detected"),
    "instance": ("NAME", "one of a file's several instances, by name or by number from 1"),
    "sheet": ("NAME", "of a workbook; by default the one whose header fits best"),
    "encoding": ("NAME", "such as cp1250; by default Unicode, or else Windows-1252"),
    "columns": ("ROLE=NAME,...", "the table's own headings, such as job=Order,time=Minutes"),
    "routings": ("FILE", "each product's operations, to join with the orders"),
    "unit": ("UNIT", "of the durations: seconds, minutes, hours or days"),
    "start": ("DATE", "of time 0; by default the first release date"),
    "dates": ("ORDER", "dmy, mdy or ymd, where dates read in more than one way"),
    "decimal": ("MARK", "point or comma, where numbers read in two ways"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def build_parser() -> argparse.ArgumentParser:
    about = "Evolves and applies job-shop scheduling rules, and fits readable models to tables."
    parser = _Parser(prog="bertgp", description=about)
    parser.add_argument("--version", action="version", version=f"bertgp {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(function: Command, config: str | None) -> argparse.ArgumentParser:
        summary = function.__doc__
        sub = subparsers.add_parser(
            function.__name__,
            help=summary,
            description=summary,
            epilog=_OVERRIDES_HELP if config else None,
            allow_abbrev=False,
        )
        sub.set_defaults(command=function)
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        if config:
            described = (
                f"a preset or a .py file; a scenario may follow, as in gp:LL (default: {config})"
            )
            sub.add_argument("--config", default=config, help=described)
        return sub

    def takes_rules(sub: argparse.ArgumentParser, title: str = "the rules") -> None:
        group = sub.add_argument_group(title)
        group.add_argument("--routing", metavar="RULE", help="ET, EA, CT or a formula")
        group.add_argument("--sequencing", metavar="RULE", help="SPT, EDD, ... or a formula")
        group.add_argument("--rules", metavar="PATH", help="a run's folder or a rule file, instead")

    # A flag whose `dest` starts with "config." is short for that key.
    def reads_shops(sub: argparse.ArgumentParser, splits: bool = True) -> None:
        if splits:
            group = sub.add_argument_group("your own shops, in place of a scenario")
            for split in ("train", "validation", "test"):
                many: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "PATH"}
                described = f"files or folders for the {split} set"
                group.add_argument(
                    f"--{split}", dest=f"config.files.{split}", help=described, **many
                )
            described = "one order history, to split in time and resample"
            group.add_argument(
                "--history", dest="config.files.history", metavar="FILE", help=described
            )
            described = "such as makespan or mean_flowtime"
            group.add_argument(
                "--objective", dest="config.objective", metavar="NAME", help=described
            )
        group = sub.add_argument_group("reading shops")
        for name, (metavar, described) in _READING.items():
            group.add_argument(
                f"--{name}", dest=f"config.files.{name}", metavar=metavar, help=described
            )

    run = command(experiments.run, "bert_ssgp")
    run.add_argument("--workdir", required=True, metavar="DIR", help="the run's folder")
    reads_shops(run)
    takes_rules(run, "rules to put in the first population")

    evaluate = command(rules.evaluate, "gp")
    evaluate.add_argument("files", nargs="*", metavar="PATH", help="files or folders of shops")
    takes_rules(evaluate)
    reads_shops(evaluate)
    evaluate.add_argument("--instances", type=int, metavar="N", help="use the set's first N")
    evaluate.add_argument("--split", default="test", help="test (the default) or validation")

    schedule = command(rules.schedule, "gp")
    schedule.add_argument("file", metavar="FILE", help="an orders table or a benchmark instance")
    takes_rules(schedule)
    reads_shops(schedule, splits=False)
    schedule.add_argument("--out", metavar="FILE", help="the schedule, as .csv or .xlsx")
    schedule.add_argument("--gantt", metavar="FILE", help="a chart, as .html, .png, .svg or .pdf")

    export = command(rules.export, "gp")
    takes_rules(export)
    export.add_argument("--model", metavar="FILE", help="from `bertgp fit`, in place of rules")
    export.add_argument("--format", help="python, sympy, latex, graphviz or json")
    export.add_argument("--out", metavar="FILE", help="its suffix gives the format; default: print")

    explain = command(rules.explain, "the run's own, or gp")
    explain.set_defaults(config=None)
    explain.add_argument("folder", nargs="?", metavar="DIR", help="a finished run's folder")
    takes_rules(explain, "other rules")
    reads_shops(explain)
    explain.add_argument("--out", metavar="HTML", help="default: report.html, in DIR or here")

    sweep = command(experiments.sweep, "table1")
    sweep.add_argument("--workdir", required=True, metavar="DIR", help="the sweep's folder")
    sweep.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help="add an axis")
    sweep.add_argument("--dry-run", action="store_true", help="list the work, and do none")
    sweep.add_argument("--workers", type=int, metavar="N", help="default: one a core or device")
    sweep.add_argument("--shard", default="0/1", metavar="I/N", help="part I of N, from 0")
    sweep.add_argument("--ray-address", metavar="ADDRESS", help="run on this Ray cluster")
    reads_shops(sweep)

    report = command(experiments.report, None)
    report.add_argument("folder", metavar="DIR", help="a sweep's folder")
    report.add_argument("--reference", metavar="METHOD", help="compare with it (default: the last)")

    attention = command(experiments.attention, None)
    attention.add_argument("folder", metavar="DIR", help="a finished run's folder")
    attention.add_argument("--layer", type=int, metavar="N", help="default: the one that guided")

    fit, predict = command(tables.fit, None), command(tables.predict, None)
    tables.add_arguments(fit, predict)
    for sub, name in itertools.product((fit, predict), ("sheet", "encoding", "decimal")):
        sub.add_argument(f"--{name}", metavar=_READING[name][0], help=_READING[name][1])
    return parser


def split_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Takes out the `--config.key=value` and `--config.key value` flags."""
    rest, overrides, words = [], {}, iter(argv)
    for word in words:
        if not word.startswith(_OVERRIDE):
            rest.append(word)
            continue
        key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
        overrides[key] = value if equals else next(words, "--")
        if not equals and overrides[key].startswith("--"):
            raise InputError(f"{word} needs a value, as in {word}=3")
    return rest, overrides


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    gc.set_threshold(100_000)  # tracing makes many objects; the default spends a second on them
    if isinstance(sys.stdout, io.TextIOWrapper):  # a job's name must not trip a narrow terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        words, overrides = split_overrides(sys.argv[1:] if argv is None else argv)
        arguments = build_parser().parse_args(words)
        if overrides and "config" not in arguments:
            raise InputError("this command takes no --config flags")
        for name, value in vars(arguments).items():
            if name.startswith("config.") and value is not None:
                overrides[name.removeprefix("config.")] = value
        # Whatever a user's config prints must not mix with the command's own output.
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_warning, set())
            outcome = arguments.command(arguments, overrides)
    except InputError as error:
        print(f"bertgp: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nbertgp: interrupted; the same command resumes a run or a sweep", file=sys.stderr)
        return 130
    print(json_text(outcome.content).rstrip() if arguments.json else outcome.text)
    return outcome.status


def _show_warning(shown: set[str], message: Any, *_: Any, **__: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        print(f"bertgp: warning: {message}", file=sys.stderr)
