"""Checks and names what a user puts in `config.plugins`.

Plug-ins travel in the config, and other keys refer to them by name. Nothing is registered
globally, so two configs in one process cannot disturb each other.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import cloudpickle

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import VaryFn
from bertgp_jax.genomes.primitives import FUNCTIONS, Function
from bertgp_jax.runs.config import registry
from bertgp_jax.settings import Settings
from bertgp_jax.tasks.task import Task


class Operator(NamedTuple):
    """A variation operator; `make(space)` gives `(key, first, second) -> child`.

    Its rate is `config.rates[name]`. For another genome than trees, `space` is the representation.
    """

    name: str
    make: Callable[[Any], VaryFn]


def check(plugins: tuple[Any, ...]) -> None:
    """Refuses anything that is not a plug-in, and names that are taken."""
    kinds: dict[type, Iterable[str]] = {Function: FUNCTIONS}
    kinds[Operator] = ("crossover", "mutation", "reproduction")
    for task in registry.classes(Task, plugins):
        kinds |= task.plugin_kinds
    taken: set[Any] = {(kind, name) for kind, names in kinds.items() for name in names}
    taken |= {(each.key, each.name) for each in registry.packaged()}
    for plugin in plugins:
        is_class = isinstance(plugin, type) and issubclass(plugin, Settings)
        if not is_class and type(plugin) not in kinds:
            raise InputError(
                "config.plugins must be a tuple of SearchMethod, Representation and Task classes, "
                f"and of {', '.join(kind.__name__ for kind in kinds)}; it holds {plugin!r:.80}"
            )
        if is_class and not plugin.name.isidentifier():
            raise InputError(f"config.plugins: give {plugin.__name__} a `name` of one word")
        if is_class and (missing := sorted(plugin.__abstractmethods__)):
            raise InputError(f"config.plugins: {plugin.__name__} lacks {', '.join(missing)}")
        identity = (plugin.key if is_class else type(plugin), plugin.name)
        if identity in taken:
            raise InputError(f"config.plugins: the name {plugin.name!r} is taken")
        taken.add(identity)


def of_kind(plugins: tuple[Any, ...], kind: type) -> dict[str, Any]:
    """The plug-ins of one kind, by name."""
    found: list[Any] = [plugin for plugin in plugins if type(plugin) is kind]
    return {plugin.name: plugin for plugin in found}


def of_task(plugins: tuple[Any, ...]) -> tuple[Any, ...]:
    """The plug-ins that a run's test depends on. The others take part only in the search."""
    return tuple(plugin for plugin in plugins if is_of_task(label(plugin)))


def is_of_task(label: str) -> bool:
    """Whether a run's test depends on the plug-in with this label, as a folder stores it."""
    tasks = registry.classes(Task)
    kinds = {Function, *(kind for task in tasks for kind in task.plugin_kinds)}
    kinds |= {base for task in tasks for base in task.__mro__ if issubclass(base, Task)}
    return label.partition(" ")[0] in {kind.__name__ for kind in kinds}


def label(plugin: Any) -> str:
    """A plug-in's kind and name, such as `Terminal RDD`."""
    bases = plugin.__mro__ if isinstance(plugin, type) else [type(plugin)]
    kind = next(base for base in bases if base.__module__.partition(".")[0] == "bertgp_jax")
    return f"{kind.__name__} {plugin.name}"


def pack(plugins: tuple[Any, ...]) -> bytes:
    """Pickles plug-ins for a sweep's workers, which cannot import what a notebook defines."""
    return cloudpickle.dumps(plugins)


@functools.cache
def unpack(packed: bytes) -> tuple[Any, ...]:
    """Unpickles plug-ins once in a process, because new copies would be compiled again."""
    return cloudpickle.loads(packed)
