"""Checks and identifies what a user puts in `config.plugins`.

Plug-ins travel in the config, and other keys refer to them by name. Nothing is registered
globally, so two configs in one process cannot disturb each other.
"""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import cloudpickle
import jax
import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Algorithm, VaryFn
from bertgp_jax.genomes.primitives import FUNCTIONS, Function
from bertgp_jax.runs import registry
from bertgp_jax.settings import Field, Settings
from bertgp_jax.tasks.task import Task

_received: dict[int, str] = {}
"""The descriptions that came with unpacked plug-ins, by their `id`."""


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


def describe(plugin: Any) -> str:
    """Its kind, its name and a digest of its code, so that an edit counts as a changed config."""
    if id(plugin) in _received:
        return _received[id(plugin)]
    if not hasattr(plugin, "__mro__"):  # not a class
        return f"{type(plugin).__name__} {plugin.name} {_digest(plugin)}"
    code = [
        (name, getattr(value, "fget", getattr(value, "__func__", value)))
        for each in plugin.__mro__
        for name, value in vars(each).items()
        if not _is_library(each)
        and not name.startswith(("__", "_abc"))
        and type(value) is not Field
    ]
    return f"{next(filter(_is_library, plugin.__mro__)).__name__} {plugin.name} {_digest(code)}"


def describe_algorithm(algorithm: Algorithm) -> str:
    """A digest of what an algorithm was composed of, as far as its closures show it."""

    def parts(value: Any, seen: set[int]) -> list[Any]:
        value = inspect.unwrap(value) if callable(value) else value  # through `jit`
        if isinstance(value, tuple | list):
            return [part for item in value for part in parts(item, seen)]
        if not inspect.isfunction(value) or not _is_library(value):
            return [value]
        cells = [] if id(value) in seen else _closed_over(value)
        seen.add(id(value))
        return [value.__qualname__, *parts(cells, seen)]

    return _digest(parts(algorithm, set()))


def pack(plugins: tuple[Any, ...]) -> bytes:
    """For a sweep's workers, which cannot see the source of a notebook to describe it."""
    return cloudpickle.dumps((plugins, [*map(describe, plugins)]))


@functools.cache
def unpack(packed: bytes) -> tuple[Any, ...]:
    """Once, because new copies of the plug-ins would be compiled again."""
    plugins, descriptions = cloudpickle.loads(packed)
    _received.update(zip(map(id, plugins), descriptions, strict=True))
    return plugins


def _closed_over(function: Any) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that only some branch assigns
            values.append(cell.cell_contents)
    return values


def _is_library(code: Any) -> bool:
    return (code.__module__ or "").partition(".")[0] in ("bertgp_jax", "jax", "numpy")


def _digest(value: Any) -> str:
    return hashlib.sha256(_fingerprint(value, set()).encode()).hexdigest()[:12]


def _fingerprint(value: Any, seen: set[int]) -> str:
    """A function's source, with the values and the user's functions that it refers to."""
    if isinstance(value, str | int | float | None):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    if isinstance(value, functools.partial):
        value = (value.func, value.args, value.keywords)
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list):
        return repr([_fingerprint(item, seen) for item in value])
    if not inspect.isfunction(value):
        return getattr(value, "__name__", type(value).__name__)
    if id(value) in seen:
        return value.__name__
    seen.add(id(value))
    cells = _closed_over(value)
    if _is_library(value):
        return value.__name__ + _fingerprint(cells, seen)  # an upgrade is not an edit
    try:
        source = inspect.getsource(value)
    except OSError:
        source = value.__code__.co_code.hex() + _fingerprint(value.__code__.co_consts, seen)
    used = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
    return source + _fingerprint([cells, used, value.__defaults__], seen)


def _names(code: Any) -> list[str]:
    inner = (name for part in code.co_consts if inspect.iscode(part) for name in _names(part))
    return sorted({*code.co_names, *inner})
