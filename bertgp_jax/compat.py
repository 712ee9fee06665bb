"""The first release's import paths and names, for the programs and plug-ins that use them.

An old path gives a module of its old name, for a stored run holds a digest of the names that its
plug-ins refer to. Nothing else in the package imports this file.
"""

import functools
import importlib
import importlib.machinery
import importlib.util
import operator
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from bertgp_jax.evolution import breeding, selection, transforms
from bertgp_jax.evolution.types import Breeder, Model
from bertgp_jax.genomes.tree import variation
from bertgp_jax.methods import guidance
from bertgp_jax.runs import compose
from bertgp_jax.runs.setup import Setup

_PACKAGES = {"trees": "genomes.tree", "jobshop": "domains.jobshop", "tabular": "domains.tables"}
_MODULES = {f"trees.{x}": f"genomes.{x}" for x in ("expression", "parsing", "primitives", "maths")}
_MODULES |= {f"jobshop.{x}": f"backend.{x}" for x in ("lanes", "streams")}
_MODULES |= {"methods.attention": "methods.guidance", "evolution.judging": "evolution.transforms"}
_MODULES |= {"runs.build": "runs.compose"}


def _learning(name: str, model: Model, make: Callable[[Any], Breeder]) -> Breeder:
    """Fits a model to each generation, then breeds with `make(fitted)`."""

    def init(key: Any, population: Any) -> dict[str, Any]:
        fitted = model.init(breeding.side_key(key, name), population)
        return {name: fitted, "inner": make(fitted).init(key, population)}

    def propose(key: Any, state: Any, population: Any, n: int) -> Any:
        fitted, learned = model.update(breeding.side_key(key, name), state[name], population)
        genomes, inner, info = make(fitted).propose(key, state["inner"], population, n)
        return genomes, {name: fitted, "inner": inner}, learned | info

    return Breeder(init, propose)


def _judged(judges: Sequence[Any], make: Callable[[Any], Breeder]) -> Breeder:
    """Breeds with `make(ranked)`, where `ranked` is the population with its transformed fitness."""

    def init(key: Any, population: Any) -> dict[str, Any]:
        return {
            "judges": [x.init() for x in judges],
            "inner": make(population).init(key, population),
        }

    def propose(key: Any, state: Any, population: Any, n: int) -> Any:
        ranked, memories, info = transforms.transformed(key, judges, state["judges"], population)
        genomes, inner, bred = make(ranked).propose(key, state["inner"], population, n)
        return genomes, {"judges": memories, "inner": inner}, info | bred

    return Breeder(init, propose)


def _guided_mutation(
    space: Any, depth: int = 4, pick_role: Any = guidance.any_role, grow: Any = None
) -> Any:
    return guidance.guided_mutation(grow or variation.at_random(space, depth), pick_role)


def _guided_crossover(space: Any, pick_role: Any = guidance.any_role) -> Any:
    return guidance.guided_crossover(functools.partial(variation.transplant, space), pick_role)


_NAMES: dict[str, dict[str, Any]] = {
    "methods.attention": {
        "guided_mutation": _guided_mutation,
        "guided_crossover": _guided_crossover,
    },
    "evolution.judging": {"Judge": transforms.FitnessTransform, "judged": _judged}
    | {"on": selection.on, "places": transforms.ranks_by},
    "runs.build": {
        "build_algorithm": lambda setup, breeder=None: compose.algorithm_of(setup.recipe, breeder),
        "build_problem": lambda setup: compose.problem_of(setup.recipe.replace(around_problem=())),
        "build_breeder": lambda setup: compose.breeder_of(setup.recipe),
    },
}


class _OldPaths:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        new = name.startswith("bertgp_jax.") and _moved(old := name.removeprefix("bertgp_jax."))
        if new and importlib.util.find_spec(f"bertgp_jax.{new}"):
            return importlib.machinery.ModuleSpec(name, self, is_package=old in _PACKAGES)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("bertgp_jax.")
        if old in _PACKAGES:
            vars(module)["__getattr__"] = functools.partial(_submodule, f"{old}.")
        else:
            names = vars(importlib.import_module(f"bertgp_jax.{_moved(old)}"))
            own = {name: x for name, x in names.items() if not name.startswith("__")}
            vars(module).update(own | _NAMES.get(old, {}))


def _moved(old: str) -> str | None:
    package, dot, rest = old.partition(".")
    return _MODULES.get(old) or (_PACKAGES[package] + dot + rest if package in _PACKAGES else None)


def _submodule(parent: str, name: str) -> ModuleType:
    if not _OldPaths().find_spec(f"bertgp_jax.{parent}{name}"):
        raise AttributeError(f"there is no bertgp_jax.{parent}{name}")
    return importlib.import_module(f"bertgp_jax.{parent}{name}")


def install() -> Callable[[str], ModuleType]:
    """Returns the package's `__getattr__`, which gives its old subpackages."""
    sys.meta_path.append(_OldPaths())
    vars(breeding)["learning"] = _learning
    for name, path in {"space": "genome.space", "scenario": "task.scenario"}.items():
        setattr(Setup, name, property(operator.attrgetter(path)))
    return functools.partial(_submodule, "")
