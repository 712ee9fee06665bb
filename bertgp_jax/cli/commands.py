"""The interface for adding commands and flags. A command's docstring is its help."""

import functools
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.settings import Field, Texts, converted

READING = ("files.sheet", "files.encoding", "files.decimal")
"""The keys that say how to read any table."""


class Outcome(NamedTuple):
    """What a command returns: `content` for `--json`, `text` otherwise, and the exit status."""

    content: dict[str, Any]
    text: str
    status: int = 0


Command = Callable[[Namespace, dict[str, Any]], Outcome]
"""A function of the parsed flags, and of the config's overrides by dotted key."""


class Commands(dict[str, ArgumentParser]):
    """The commands' parsers by name. A domain's `commands.add_to` receives them and adds its own.

    Attributes:
        on_files: The parsers of commands that take a user's files in place of a scenario.
        rule_groups: The groups of flags that give rules. A flag's `dest` is `rule.<role>`.
        without_flag: By parser, the config keys whose short flag means something else there.
    """

    def __init__(self, parser: ArgumentParser) -> None:
        self._subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
        self._roles: dict[str, str] = {}
        self.without_flag: dict[ArgumentParser, tuple[str, ...]] = {}
        self._keys, self.on_files, self.rule_groups = all_keys(), list[Any](), list[Any]()

    def add(self, function: Command, config: str | None = None) -> ArgumentParser:
        """Adds a command, and returns its parser.

        Args:
            function: The command, named after the function. List it in `main.COMMANDS` too, so that
                `bertgp --help` shows it.
            config: A description of the default of `--config`, if the command takes that flag.
        """
        name, summary = function.__name__, function.__doc__
        epilog = config and "Any config key can be set with a flag such as --config.seed=3."
        self[name] = parser = self._subparsers.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )
        parser.set_defaults(command=function)
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        parser.add_argument("--quiet", action="store_true", help="show no progress and no notes")
        if config:
            about = "a preset or a .py file; a scenario may follow, as in gp:LL"
            parser.add_argument("--config", help=f"{about} (default: {config})")
        return parser

    def add_keys(
        self, parser: ArgumentParser, title: str, keys: Iterable[str], **options: Any
    ) -> None:
        """Adds a group of short flags for config keys, such as `--train` for `files.train`."""
        taken = self.without_flag.get(parser, ())
        settings = {f"config.{key}": self._keys[key] for key in keys if key not in taken}
        add_flags(parser.add_argument_group(title), settings, **options)

    def add_role(self, role: str, about: str) -> None:
        """Adds the flag `--<role>`, with the help `about`, to every command that takes rules."""
        if role not in self._roles:  # two domains may have the same one
            self._roles[role] = about
            for group in self.rule_groups:
                _add_role(group, role, about)

    def add_rules(self, parser: ArgumentParser, title: str = "the rules") -> None:
        """Adds the flags that give rules to a command: `--rules`, `--rule` and one for each
        role."""
        self.rule_groups.append(group := parser.add_argument_group(title))
        group.add_argument("--rules", metavar="PATH", help="a run's folder or a rule file")
        group.add_argument("--rule", action="append", help="a formula; one for each role, in order")
        for role, about in self._roles.items():
            _add_role(group, role, about)


def _add_role(group: Any, role: str, about: str) -> None:
    group.add_argument(f"--{role}", dest=f"rule.{role}", metavar="RULE", help=about)


def add_flags(group: Any, settings: Mapping[str, Field], **options: Any) -> None:
    """Adds a flag for each setting, named by the last part of its key.

    Args:
        group: An argparse parser or group.
        settings: The settings by their `dest`.
        **options: Arguments of `add_argument`, in place of those that a setting's type implies.
    """
    for dest, field in settings.items():
        flag = dest.rpartition(".")[2].replace("_", "-")
        usual = ",".join(field.default) if field.kind is tuple else field.default
        about = field.help if usual in (None, "") else f"{field.help} (default: {usual})"
        how: dict[str, Any] = {"metavar": "N" if field.kind in (int, float) else "TEXT"}
        if field.default is True:
            flag, about = f"no-{flag}", f"turn {flag.replace('-', ' ')} off"
            how = {"action": "store_const", "const": False}
        elif field.default is False:
            about, how = field.help, {"action": "store_const", "const": True}
        elif field.required == Texts:  # a repeated flag adds its entries
            how |= {"action": "extend", "type": functools.partial(converted, flag, field=field)}
        group.add_argument(f"--{flag}", dest=dest, help=about, **(options or how))
