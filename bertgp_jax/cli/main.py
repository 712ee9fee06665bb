"""Parses the command line, and turns a user's mistake into a short message and status 2."""

import argparse
import contextlib
import functools
import gc
import importlib.util
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from bertgp_jax.cli import experiments, rules
from bertgp_jax.cli.commands import READING, Commands
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import json_text
from bertgp_jax.runs import registry
from bertgp_jax.version import __version__

_OVERRIDE = "--config."
_SPLITS = ("files.train", "files.validation", "files.test")
_PATHS = {"metavar": "PATH", "nargs": "+", "action": "extend"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def build_parser() -> argparse.ArgumentParser:
    about = "Evolves and applies job-shop scheduling rules, and fits readable models to tables."
    parser = _Parser(prog="bertgp", description=about)
    parser.add_argument("--version", action="version", version=f"bertgp {__version__}")
    commands = Commands(parser)

    run = commands.add(experiments.run, "bert_ssgp")
    run.add_argument("--workdir", required=True, metavar="DIR", help="the run's folder")
    commands.add_rules(run, "rules to put in the first population")

    evaluate = commands.add(rules.evaluate, "gp")
    evaluate.add_argument("files", nargs="*", metavar="PATH", help="files or folders to test on")
    evaluate.add_argument("--instances", type=int, metavar="N", help="use the set's first N")
    evaluate.add_argument("--split", default="test", help="test (the default) or validation")
    commands.add_rules(evaluate)

    export = commands.add(rules.export, "gp")
    export.add_argument("--format", help="python, sympy, latex, graphviz or json")
    export.add_argument("--out", metavar="FILE", help="its suffix gives the format; default: print")
    commands.add_rules(export)

    explain = commands.add(rules.explain, "the run's own, or gp")
    explain.add_argument("folder", nargs="?", metavar="DIR", help="a finished run's folder")
    explain.add_argument("--out", metavar="HTML", help="default: report.html, in DIR or here")
    commands.add_rules(explain, "other rules")

    sweep = commands.add(experiments.sweep, "table1")
    sweep.add_argument("--workdir", required=True, metavar="DIR", help="the sweep's folder")
    sweep.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help="add an axis")
    sweep.add_argument("--dry-run", action="store_true", help="list the work, and do none")
    sweep.add_argument("--workers", type=int, metavar="N", help="default: one a core or device")
    sweep.add_argument("--shard", default="0/1", metavar="I/N", help="part I of N, from 0")
    sweep.add_argument("--ray-address", metavar="ADDRESS", help="run on this Ray cluster")

    report = commands.add(experiments.report)
    report.add_argument("folder", metavar="DIR", help="a sweep's folder")
    report.add_argument("--reference", metavar="METHOD", help="compare with it (default: the last)")

    attention = commands.add(experiments.attention)
    attention.add_argument("folder", metavar="DIR", help="a finished run's folder")
    attention.add_argument("--layer", type=int, metavar="N", help="default: the one that guided")

    commands.on_files += [run, evaluate, explain, sweep]
    for each in commands.on_files:
        commands.add_keys(each, "your own files, in place of a scenario", _SPLITS, **_PATHS)
        commands.add_keys(each, "reading them", ("objective", *READING))
    for domain in registry.modules("domains"):
        if importlib.util.find_spec(f"{domain.__name__}.commands"):
            importlib.import_module(f"{domain.__name__}.commands").add_to(commands)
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
