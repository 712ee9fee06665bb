"""Finds the packaged genomes, methods and tasks, and the ones that a config chooses.

A module or folder directly in `genomes`, `methods` or `domains` lists its classes in `PLUGINS`,
as a user's config lists its own in `config.plugins`. No other file names them. A folder that is
also a library keeps the list in its `plugins.py`, so that importing it imports no application.
"""

import functools
import importlib.util
import pkgutil
from collections.abc import Iterable
from types import ModuleType
from typing import Any, TypeVar

from ml_collections import ConfigDict

from bertgp_jax.errors import unknown
from bertgp_jax.settings import Settings
from bertgp_jax.tasks.task import Task

S = TypeVar("S", bound=Settings)


def modules(package: str) -> list[ModuleType]:
    """Imports what lies directly in one of our packages."""
    parent = importlib.import_module(f"bertgp_jax.{package}")
    found = pkgutil.iter_modules(parent.__path__, f"{parent.__name__}.")
    return [importlib.import_module(each.name) for each in found]


@functools.cache
def packaged() -> tuple[Any, ...]:
    """The plug-in classes that the package itself has."""
    found = (module for package in ("genomes", "methods", "domains") for module in modules(package))
    return tuple(plugin for module in found for plugin in _plugins_in(module))


def _plugins_in(module: ModuleType) -> tuple[Any, ...]:
    listing = f"{module.__name__}.plugins"
    if hasattr(module, "__path__") and importlib.util.find_spec(listing):
        module = importlib.import_module(listing)
    return getattr(module, "PLUGINS", ())


def classes(kind: type[S], plugins: Iterable[Any] = ()) -> list[type[S]]:
    """The packaged classes of one kind, and then those among a config's plug-ins."""
    return [c for c in (*packaged(), *plugins) if isinstance(c, type) and issubclass(c, kind)]


def task_class(config: ConfigDict) -> type[Task]:
    """The task that has the config's scenario."""
    tasks = classes(Task, config.plugins)
    known = {name: task for task in tasks for name in task.scenarios(config)}
    if config.scenario not in known:
        raise unknown("scenario", config.scenario, known)
    return known[config.scenario]
