"""Digests of a run's plug-ins, by which a folder detects edits that can change its results.

The search and the test are identified by the programs that they trace to, constants included.
That sees every module, object and array that they depend on, and nothing else. A trace changes
with an upgrade of this package or of JAX, so across one the plug-ins' bytecode is compared.
"""

import dataclasses
import json
import sys
from collections.abc import Callable
from typing import Any

import jax

from bertgp_jax.backend import cache, programs, runtime
from bertgp_jax.backend.clock import compiling
from bertgp_jax.evolution.types import Algorithm
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import Engine, engine_for
from bertgp_jax.runs.store.bytecode import code_digest, is_users
from bertgp_jax.tasks.held_out import miniature_test
from bertgp_jax.tasks.simulation import Simulation

ALGORITHM = "the algorithm"


@dataclasses.dataclass(frozen=True)
class Code:
    """The digests that a folder records in place of a user's code.

    Attributes:
        traced: The digests of the programs that the `search` and the `test` trace to.
        written: The digest of each plug-in's bytecode, and of an algorithm passed to `run`.
        on_host: The digests of the bytecode that runs in Python: `search` for a recipe's steps, and
            `test` for a task's own `measure`. They also cover any part that cannot be traced.
        tracer: A digest of all else that decides a trace, such as this package's code and JAX's
            version.
        python: The version of Python that compiled the bytecode.
    """

    traced: dict[str, str]
    written: dict[str, str]
    on_host: dict[str, str]
    tracer: str
    python: str

    def changes(self, now: "Code | None") -> list[str]:
        """Describes how `now` differs from this code, as far as the two can be compared."""
        if now is None:
            return []
        found = []
        if self.tracer == now.tracer:
            found += [
                f"the {part} computes something else" for part in _changed(self.traced, now.traced)
            ]
        if self.python == now.python:
            edited = [f"{name} was edited" for name in _changed(self.written, now.written)]
            if self.tracer == now.tracer:
                parts = _changed(self.on_host, now.on_host)
                found += [f"the {part} runs other Python code" for part in parts]
            if found or self.tracer != now.tracer:
                found = edited + found
        return found


def code_of(setup: Setup, algorithm: Algorithm | None = None) -> Code | None:
    """Returns the digests of a run's code, or None if the run has no code of the user's.

    They are the same for every seed and device.
    """
    if algorithm is None and not setup.config.plugins:
        return None
    values = json.dumps(setup.config.to_dict() | {"seed": None, "plugins": None})
    key = setup.revision, values, setup.config.plugins, algorithm
    return programs.cached_recently("code", key, lambda: _code(setup, algorithm))


def code_of_test(own: tuple[Any, ...], setup: Setup | None) -> Code:
    """Returns the digests of a task's plug-ins, `own`. Without a setup, only bytecode counts."""
    named = {plugins.label(each): each for each in own}
    if setup is None:
        return dataclasses.replace(_recorded({}, named), tracer="")
    with compiling():
        return _recorded({"test": _test(setup)}, named)


def _code(setup: Setup, algorithm: Algorithm | None) -> Code:
    own = {plugins.label(each): each for each in setup.config.plugins}
    if algorithm is not None:
        own[ALGORITHM] = algorithm.init, algorithm.step
    with compiling(), runtime.on_cores():
        if setup.config.seed or setup.config.batching != "auto" or runtime.has_accelerator():
            setup = setup.changed({"seed": 0, "batching": "auto"})
        parts = {"search": _search(setup, algorithm, tuple(own.values()))}
        if plugins.of_task(setup.config.plugins):
            parts["test"] = _test(setup)
    return _recorded(parts, own)


_Part = tuple[str | None, tuple[Any, ...]]
"""The digest of a trace, if there is one, and the code that the trace does not show."""


def _search(setup: Setup, algorithm: Algorithm | None, own: tuple[Any, ...]) -> _Part:
    engine, recipe = Engine(algorithm) if algorithm else engine_for(setup), setup.recipe

    def first_step(key: jax.Array, data: Any) -> Any:
        return engine.algorithm.step(key, engine.pure_init(key, data))

    steps = recipe.before, recipe.during, recipe.stop, recipe.time_up, recipe.choose, recipe.after
    key = jax.eval_shape(lambda: jax.random.key(0, impl="threefry2x32"))
    digest, hidden = _traced(first_step, (key, setup.task.data), own)
    on_host = *steps, setup.task.express, setup.genome.expressions
    return digest, (*_users_among(on_host), *hidden)


def _test(setup: Setup) -> _Part:
    task, own = setup.task, plugins.of_task(setup.config.plugins)
    if type(task).measure is not Simulation.measure:
        return None, _users_among((task.measure,))
    with runtime.float64():
        return _traced(*miniature_test(task), own)


def _users_among(steps: tuple[Any, ...]) -> tuple[Any, ...]:
    """Drops empty steps and this package's methods, even if a user's class inherits them."""
    every = (each for step in steps for each in (step if isinstance(step, tuple) else (step,)))
    return tuple(x for x in every if x and (not hasattr(x, "__func__") or is_users(x.__func__)))


def _traced(function: Callable[..., Any], arguments: Any, own: tuple[Any, ...]) -> _Part:
    try:
        traced = jax.jit(function, keep_unused=True).trace(*programs.shapes_of(arguments))
        content = programs.content_of(traced.lower(lowering_platforms=("cpu",)))
    except Exception:  # it needs real values; or it is faulty, which the run will show
        return None, own
    return content.digest[:16], own if content.calls_python else ()


def _recorded(parts: dict[str, _Part], own: dict[str, Any]) -> Code:
    return Code(
        traced={name: digest for name, (digest, _) in parts.items() if digest},
        written={name: code_digest(each) for name, each in own.items()},
        on_host={name: code_digest(hidden) for name, (_, hidden) in parts.items()},
        tracer=cache.name_for(programs.sources(), programs.tracing_facts())[:16],
        python=".".join(map(str, sys.version_info[:2])),
    )


def _changed(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [name for name in before if name in now and before[name] != now[name]]
