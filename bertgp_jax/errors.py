"""The error that marks a user's mistake, and the warning that tells how input was taken."""

import difflib
import logging
import warnings
from collections.abc import Iterable, Mapping
from typing import Any


class InputError(ValueError):
    """A bad setting, rule or file. The command line prints it and exits with status 2."""


class InputWarning(UserWarning):
    """Input was accepted, but in a way that its owner should know of."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def tell(message: str) -> None:
    """Says how a file was read. The commands show it; in Python, set the logger's level to INFO."""
    logging.getLogger("bertgp_jax").info("%s", message)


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
