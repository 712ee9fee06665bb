"""How the package speaks of a user's input: errors, questions, warnings and notes."""

import contextlib
import contextvars
import difflib
import logging
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MAX_QUESTIONS = 40
_ASKED = contextvars.ContextVar[dict[str, None] | None]("questions", default=None)


class InputError(ValueError):
    """A bad setting, rule or file. The command line prints it and exits with status 2."""


class InputWarning(UserWarning):
    """Input was accepted, but in a way that its owner should know of."""


def ask(message: str) -> None:
    """Records what only the user can settle: the place, the doubt, and a remedy made by `flag`.

    Within `questions()` it returns, so that the caller can go on by a guess and find further
    questions. Elsewhere it raises at once.
    """
    asked = _ASKED.get()
    if asked is None:
        raise InputError(message)
    asked[message] = None


@contextlib.contextmanager
def questions() -> Iterator[None]:
    """Raises all that its block asks as one `InputError`. A nested block joins the outermost.

    An `InputError` that ends the block early is shown after the questions so far.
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


def flag(name: str, value: object) -> str:
    """An option as it must be typed in a shell.

    >>> print(flag("statuses", "On Hold=hold"))
    --statuses='On Hold=hold'
    """
    return f"--{name}={shlex.quote(str(value))}"


def warn(message: str) -> None:
    """For what leaves the result right. What may make it wrong is for `ask`."""
    if not _ASKED.get():  # what follows a question rests on a guess
        warnings.warn(message, InputWarning, stacklevel=2)


def tell(message: str) -> None:
    """Says how a file was read. The commands show it; in Python, set the logger's level to INFO."""
    if not _ASKED.get():
        logging.getLogger("bertgp_jax").info("%s", message)


def counted(count: int, noun: str) -> str:
    """`1 job`, or `1,200 jobs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    names = {option.lower(): option for option in known}
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {names[close[0]]!r}? " if close else ""
    return InputError(f"unknown {kind} {name!r} ({hint}known: {', '.join(names.values())})")


def looked_up(kind: str, names: Iterable[Any], known: Mapping[str, Any]) -> tuple[Any, ...]:
    """What the names stand for."""
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, name, known)
    return tuple(known[name] for name in names)
