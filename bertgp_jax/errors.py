"""Errors, questions, warnings and notes about a user's input."""

import contextlib
import contextvars
import difflib
import logging
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

MAX_QUESTIONS = 40
_ASKED = contextvars.ContextVar[dict[str, None] | None]("questions", default=None)


class InputError(ValueError):
    """A bad setting, rule or file. The command line prints it and exits with status 2."""


class InputWarning(UserWarning):
    """A warning that input was accepted, but read in a way that the user should know of."""


def ask(message: str) -> None:
    """Reports an ambiguity in the input that only the user can resolve.

    Inside `questions()` the message is collected and the call returns, so that the caller can go on
    with a guess and find further ambiguities. Elsewhere it raises `InputError` at once.

    Args:
        message: The place, what is unclear, and the option that resolves it (see `flag`).
    """
    asked = _ASKED.get()
    if asked is None:
        raise InputError(message)
    asked[message] = None


@contextlib.contextmanager
def questions() -> Iterator[None]:
    """Collects the messages of `ask` in its block, and raises them as one `InputError`.

    A nested block joins the outermost. An `InputError` that ends the block early is shown after the
    questions so far.
    """
    if _ASKED.get() is not None:
        yield
        return
    asked: dict[str, None] = {}
    token, failure = _ASKED.set(asked), []
    try:
        yield
    except InputError as error:
        if not asked:
            raise
        failure = [str(error)]
    finally:
        _ASKED.reset(token)
    if asked:
        shown = [*asked][:MAX_QUESTIONS]
        if len(asked) > len(shown):
            shown.append(f"and {len(asked) - len(shown):,} more questions")
        raise InputError("\n  ".join([*shown, *failure]))


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a place, such as a file or an option, before any `InputError` of its block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def flag(name: str, value: object) -> str:
    """Formats a command-line option as it must be typed in a shell.

    >>> print(flag("statuses", "On Hold=hold"))
    --statuses='On Hold=hold'
    """
    return f"--{name}={shlex.quote(str(value))}"


def warn(message: str) -> None:
    """Issues an `InputWarning`. Use `ask` instead if the result might be wrong."""
    if not _ASKED.get():  # what follows a question rests on a guess
        warnings.warn(message, InputWarning, stacklevel=2)


def tell(message: str) -> None:
    """Logs a note on how a file was read.

    The commands show these notes. In Python, set the level of the logger `bertgp_jax` to INFO.
    """
    if not _ASKED.get():
        logging.getLogger("bertgp_jax").info("%s", message)


def counted(count: int, noun: str) -> str:
    """Formats a count with its noun, as in `1 job` or `1,200 jobs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[object], most: int = 8) -> str:
    """Lists items for a message, and only counts those beyond the first `most`.

    >>> first_few([3, 7, 9], 2)
    '3, 7 and 1 more'
    """
    shown = ", ".join(map(str, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Returns the error for a name that is not in `known`, with the likeliest correction."""
    names = {option.lower(): option for option in known}
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {names[close[0]]!r}? " if close else ""
    return InputError(f"unknown {kind} {name!r} ({hint}known: {', '.join(names.values())})")


def looked_up(kind: str, names: Iterable[Any], known: Mapping[str, Any]) -> tuple[Any, ...]:
    """Returns `known[name]` for each name. `kind` says what the names are, for the error."""
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, name, known)
    return tuple(known[name] for name in names)
