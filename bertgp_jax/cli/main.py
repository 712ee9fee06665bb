"""Parses the command line, and turns a user's mistake into a short message and status 2."""

import argparse
import ast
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
from pathlib import Path
from typing import Any, NoReturn

from bertgp_jax.errors import InputError
from bertgp_jax.version import __version__

_OVERRIDE, _NOTES = "--config.", 8


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def build_parser(whole: bool = True) -> argparse.ArgumentParser:
    """Unless it is `whole`, it knows only the commands' names."""
    about = "Evolves and applies job-shop scheduling rules, and fits readable models to tables."
    parser = _Parser(prog="bertgp", description=about)
    parser.add_argument("--version", action="version", version=f"bertgp {__version__}")
    if whole:
        importlib.import_module("bertgp_jax.cli.flags").add_commands(parser)
        return parser
    names = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, summary in _summaries():
        names.add_parser(name, help=summary)
    return parser


def _summaries() -> Iterator[tuple[str, str]]:
    """Each command's name and docstring, from its source: importing that would import JAX."""
    here = Path(__file__).parent
    general = (here / f"{name}.py" for name in ("experiments", "rules", "doctor"))
    for file in (*general, *sorted(here.parent.glob("domains/*/commands.py"))):
        for node in ast.parse(file.read_bytes()).body:
            match node:
                case ast.FunctionDef(args=ast.arguments(args=[_, ast.arg("overrides")])):
                    if summary := ast.get_docstring(node):
                        yield node.name, summary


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
