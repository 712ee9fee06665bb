"""Parses the command line, and turns a user's mistake into a short message and status 2."""

import argparse
import atexit
import contextlib
import functools
import gc
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from bertgp_jax.errors import InputError
from bertgp_jax.version import __version__

COMMANDS = {
    "run": "Evolve rules for a shop, a fleet, a controller or any other task, or resume that run.",
    "evaluate": "Measure rules on a scenario's test set, or on files.",
    "export": "Write rules, or a fitted model, as Python, SymPy, LaTeX, Graphviz or JSON.",
    "explain": "Explain a run's rules, or any others, and offer shorter ones, in one HTML page.",
    "sweep": "Run a grid of methods, scenarios, settings and seeds, or resume it.",
    "report": "Write a sweep's tables, statistics and figures.",
    "retest": "Test a sweep's rules on its other scenarios, or on new ones.",
    "attention": "Draw what a run's encoder attends to in its champion.",
    "doctor": "Describe this machine, check and time the ways to simulate, and say what to change.",
    "route": "Route a fleet over a network of streets for one day, with a policy.",
    "schedule": "Plan an order book or a benchmark instance, with two rules or the best named "
    "ones.",
    "fit": "Fit formulas, decision trees or rules to a table, from the smallest to the most "
    "accurate.",
    "predict": "Apply a model from `fit` to a table.",
}
"""What `bertgp --help` lists. The commands' own docstrings cannot be read without importing JAX."""
_OVERRIDE, _NOTES = "--config.", 8


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def build_parser(whole: bool = True) -> argparse.ArgumentParser:
    """Builds the parser. Unless it is `whole`, it has only `COMMANDS`, and imports no JAX."""
    about = "Evolves and applies job-shop scheduling rules, and fits readable models to tables."
    parser = _Parser(prog="bertgp", description=about)
    parser.add_argument("--version", action="version", version=f"bertgp {__version__}")
    if whole:
        importlib.import_module("bertgp_jax.cli.flags").add_commands(parser)
        return parser
    names = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        names.add_parser(name, help=summary)
    return parser


def split_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Separates `--config.key=value` and `--config.key value` from the other arguments."""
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
    atexit.register(gc.freeze)  # and a last collection would only delay the exit
    if isinstance(sys.stdout, io.TextIOWrapper):  # a job's name must not trip a narrow terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        words, overrides = split_overrides(sys.argv[1:] if argv is None else argv)
        arguments = build_parser(any(not word.startswith("-") for word in words)).parse_args(words)
        if overrides and "config" not in arguments:
            raise InputError("this command takes no --config flags")
        for name, value in vars(arguments).items():
            if name.startswith("config.") and value is not None:
                overrides[name.removeprefix("config.")] = value
        # Whatever a user's config prints must not mix with the command's own output.
        with contextlib.redirect_stdout(sys.stderr), _messages(arguments.quiet):
            outcome = arguments.command(arguments, overrides)
        _show(outcome, arguments)
    except (InputError, OSError, MemoryError) as error:
        print(f"bertgp: error: {_cause(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nbertgp: interrupted; the same command resumes a run or a sweep", file=sys.stderr)
        return 130
    return outcome.status


def _show(outcome: Any, arguments: argparse.Namespace) -> None:
    from bertgp_jax.io.files import json_text  # late, for the sake of `--help`

    is_taken = getattr(arguments, "out", None) in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
    text = json_text(outcome.content).rstrip() if arguments.json else outcome.text
    try:
        print(text, file=sys.stderr if is_taken else sys.stdout, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries again as it exits
        raise InputError(f"cannot write to standard output ({error.strerror})") from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename!s:.400}: {error.strerror}"
    return str(error) or "out of memory"


@contextlib.contextmanager
def _messages(quiet: bool) -> Iterator[None]:
    """Shows each warning once, and the first notes on how files were read."""
    shown: dict[str, set[str]] = {"warning": set(), "note": set()}

    def show(kind: str, message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown[kind] and (kind == "warning" or len(shown[kind]) < _NOTES):
            shown[kind].add(str(message))
            print(f"bertgp: {kind}: {message}", file=sys.stderr)

    def note(record: logging.LogRecord) -> bool:
        show("note", record.getMessage())
        return False

    logger = logging.getLogger("bertgp_jax")
    level = logger.level
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addFilter(note)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = functools.partial(show, "warning")
            yield
    finally:
        logger.removeFilter(note)
        logger.setLevel(level)
