"""A user's own terminals, functions, objectives, scenarios and operators.

They travel in `config.plugins`, and other keys refer to them by name. Nothing is registered
globally, so two configs in one process cannot disturb each other.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.jobshop.objectives import OBJECTIVES, REDUCTIONS, Objective
from bertgp_jax.jobshop.scenarios import SCENARIOS, Scenario
from bertgp_jax.jobshop.terminals import TERMINALS, UNITS, Terminal
from bertgp_jax.trees.primitives import FUNCTIONS, Function
from bertgp_jax.trees.sampling import TreeSpace
from bertgp_jax.trees.variation import TreeOperator

BUILT_IN_OPERATORS = ("crossover", "mutation", "reproduction")


class Operator(NamedTuple):
    """A variation operator; `make(space)` gives `(key, first, second) -> child`.

    Its rate is `config.rates[name]`.
    """

    name: str
    make: Callable[[TreeSpace], TreeOperator]


class NamedScenario(NamedTuple):
    """A scenario; `make` receives the keys of `config.shop` that are set."""

    name: str
    make: Callable[..., Scenario]


_BUILT_IN: dict[type, Iterable[str]] = {
    Terminal: TERMINALS,
    Function: FUNCTIONS,
    Objective: OBJECTIVES,
    NamedScenario: SCENARIOS,
    Operator: BUILT_IN_OPERATORS,
}


def check(plugins: tuple[Any, ...]) -> None:
    """Refuses anything that is not a plug-in, and names that are taken."""
    taken = {(kind, name) for kind, names in _BUILT_IN.items() for name in names}
    for plugin in plugins:
        if type(plugin) not in _BUILT_IN:
            kinds = ", ".join(kind.__name__ for kind in _BUILT_IN)
            raise InputError(f"config.plugins must be a tuple of {kinds}; it holds {plugin!r:.80}")
        if (type(plugin), plugin.name) in taken:
            raise InputError(f"config.plugins: the name {plugin.name!r} is taken")
        if isinstance(plugin, Objective) and plugin.reduce not in REDUCTIONS:
            raise InputError(f"objective {plugin.name!r}: reduce must be one of {REDUCTIONS}")
        if isinstance(plugin, Terminal):
            _check_terminal(plugin)
        taken.add((type(plugin), plugin.name))


def _check_terminal(terminal: Terminal) -> None:
    name, _, _, dimension, signs = terminal
    if dimension is not None and (type(dimension) is not tuple or len(dimension) != len(UNITS)):
        raise InputError(f"terminal {name!r}: its dimension must be a tuple for {UNITS}")
    if type(signs) is not tuple or [bool(s) and set(s) <= set("-0+") for s in signs] != [True] * 2:
        raise InputError(f"terminal {name!r}: its signs must be two texts such as ('0+', '-0+')")


def of_kind(plugins: tuple[Any, ...], kind: Any) -> dict[str, Any]:
    """The plug-ins of one kind, by name."""
    return {plugin.name: plugin for plugin in plugins if type(plugin) is kind}


def describe(plugin: Any) -> str:
    """Its kind, its name and a digest of its code, so that an edit counts as a changed config."""
    digest = hashlib.sha256(_fingerprint(plugin, set()).encode()).hexdigest()[:12]
    return f"{type(plugin).__name__} {plugin.name} {digest}"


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
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    if (value.__module__ or "").partition(".")[0] in ("bertgp_jax", "jax", "numpy"):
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
