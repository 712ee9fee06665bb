"""Parses the command line, and turns a user's mistake into a short message and status 2."""

import argparse
import ast
import contextlib
import functools
import gc
import importlib
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from bertgp_jax.errors import InputError
from bertgp_jax.version import __version__

_OVERRIDE = "--config."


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
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_warning, set())
            outcome = arguments.command(arguments, overrides)
    except InputError as error:
        print(f"bertgp: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nbertgp: interrupted; the same command resumes a run or a sweep", file=sys.stderr)
        return 130
    from bertgp_jax.io.files import json_text  # late, for the sake of `--help`

    print(json_text(outcome.content).rstrip() if arguments.json else outcome.text)
    return outcome.status


def _show_warning(shown: set[str], message: Any, *_: Any, **__: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        print(f"bertgp: warning: {message}", file=sys.stderr)
