"""What a command returns. A command's docstring is its help."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """The outcome as data, for `--json`, and as text."""

    content: dict[str, Any]
    text: str
    status: int = 0


Command = Callable[[Namespace, dict[str, Any]], Outcome]
"""It takes the parsed flags, and the config's overrides by dotted key."""
