"""How a config chooses a task, and how the task reads its settings and files."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.export import exported
from bertgp_jax.settings import Settings
from bertgp_jax.tasks.language import RuleLanguage


class Loader(RuleLanguage, Settings):
    """The part of a `Task` that deals with the config and with files.

    Attributes:
        plugin_kinds: The types of plug-in that the task takes, each with its built-in names.
        reads: The keys of `config.files` that the task takes.
        on_files: The scenario that stands for a user's files, if that is a scenario of its own.
        given: Data that a caller has passed in place of files.
        sizes: The number of instances in each split, where the splits are fixed sets.
        config: The run's completed config. `resolve` sets it after `load`.
    """

    plugin_kinds: ClassVar[Mapping[type, Iterable[str]]] = {}
    reads: ClassVar[tuple[str, ...]] = ()
    on_files: ClassVar[str | None] = None
    given: Any = None
    sizes: Mapping[str, int] = {}
    config: ConfigDict

    @classmethod
    def scenarios(cls, config: ConfigDict) -> Iterable[str]:
        """The values of `config.scenario` that choose this task."""
        return [cls.name]

    @classmethod
    def roles_of(cls, config: ConfigDict) -> tuple[str, ...]:
        """The task's `roles` before it is loaded. Override this where they depend on the config."""
        return cls.roles

    @abc.abstractmethod
    def load(self, config: ConfigDict) -> dict[str, Any]:
        """Reads the task's files, unless its data is `given`, and sets its attributes.

        Returns:
            The config values that the task derives, by dotted key: its defaults, and the digest of
            what it has read. `config` itself stays as it is.
        """

    def check_training(self) -> None:
        """Refuses data that rules can be evaluated on, but not evolved on."""
        if not self.sizes.get("train", 1):
            raise InputError("there is nothing to train on: give --train too")
        if not self.sizes.get("test", 1):
            raise InputError("there is nothing to test on: hold some of the data out")

    @classmethod
    def export(cls, config: ConfigDict, texts: Sequence[str], format: str) -> str:
        """Loads what given rules need, and writes them as a file's text for another program."""
        task = cls.of(config)
        task.load(config)
        rules = dict(zip(task.roles, task.read(texts), strict=True))
        return exported(rules, task.terminals, format, task.all_primitives.functions)
