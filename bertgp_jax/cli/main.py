"""Parses the command line, and turns a user's mistake into a short message and status 2."""

import argparse
import contextlib
import gc
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from bertgp_jax import __version__
from bertgp_jax.cli import commands
from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import json_text

_OVERRIDE = "--config."
_OVERRIDES_HELP = "Any config key can be set with a flag such as --config.seed=3."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bertgp", description="Evolves and applies job-shop scheduling rules.")
    parser.add_argument("--version", action="version", version=f"bertgp {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(function: commands.Command, config: str | None) -> argparse.ArgumentParser:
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

    def takes_rules(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--routing", metavar="RULE", help="ET, EA, CT or an s-expression")
        sub.add_argument("--sequencing", metavar="RULE", help="SPT, EDD, ... or an s-expression")
        sub.add_argument("--rules", metavar="PATH", help="a run's folder or a rule file, instead")

    run = command(commands.run, "bert_ssgp")
    run.add_argument("--workdir", required=True, metavar="DIR", help="the run's folder")

    evaluate = command(commands.evaluate, "gp")
    takes_rules(evaluate)
    evaluate.add_argument("--instances", type=int, metavar="N", help="use the set's first N")
    evaluate.add_argument("--split", default="test", help="test (the default) or validation")

    schedule = command(commands.schedule, "gp")
    schedule.add_argument("file", metavar="FILE", help="an orders table")
    takes_rules(schedule)
    schedule.add_argument("--out", metavar="CSV", help="where to write the schedule")

    sweep = command(commands.sweep, "table1")
    sweep.add_argument("--workdir", required=True, metavar="DIR", help="the sweep's folder")
    sweep.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help="add an axis")
    sweep.add_argument("--dry-run", action="store_true", help="list the work, and do none")
    sweep.add_argument("--workers", type=int, metavar="N", help="default: one a core or device")
    sweep.add_argument("--shard", default="0/1", metavar="I/N", help="part I of N, from 0")
    sweep.add_argument("--ray-address", metavar="ADDRESS", help="run on this Ray cluster")

    report = command(commands.report, None)
    report.add_argument("folder", metavar="DIR", help="a sweep's folder")
    report.add_argument("--reference", metavar="METHOD", help="compare with it (default: the last)")

    attention = command(commands.attention, None)
    attention.add_argument("folder", metavar="DIR", help="a finished run's folder")
    attention.add_argument("--layer", type=int, metavar="N", help="default: the one that guided")
    return parser


def split_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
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
    try:
        words, overrides = split_overrides(sys.argv[1:] if argv is None else argv)
        arguments = build_parser().parse_args(words)
        if overrides and "config" not in arguments:
            raise InputError("this command takes no --config flags")
        # Whatever a user's config prints must not mix with the command's own output.
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            outcome = arguments.command(arguments, overrides)
    except InputError as error:
        print(f"bertgp: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nbertgp: interrupted; the same command resumes a run or a sweep", file=sys.stderr)
        return 130
    print(json_text(outcome.content).rstrip() if arguments.json else outcome.text)
    return outcome.status


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"bertgp: warning: {message}", file=sys.stderr)
