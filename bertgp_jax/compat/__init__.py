"""The first release's import paths and names, for the programs and plug-ins that use them.

An old path gives a module of its old name, for a stored run holds a digest of the names that its
plug-ins refer to. Nothing else in the package imports this folder.
"""

import functools
import importlib
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

_PACKAGES = {"trees": "genomes.tree", "jobshop": "domains.jobshop", "tabular": "domains.tables"}
_MODULES = {f"trees.{x}": f"genomes.{x}" for x in ("expression", "parsing", "primitives", "maths")}
_MODULES |= {f"jobshop.{x}": f"backend.{x}" for x in ("lanes", "streams")}
_MODULES |= {"methods.attention": "methods.guidance", "evolution.judging": "evolution.transforms"}
_MODULES |= {"runs.build": "runs.compose"}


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
            renamed = importlib.import_module(f"{__name__}.names").NAMES
            vars(module).update(own | renamed.get(old, {}))


def _moved(old: str) -> str | None:
    package, dot, rest = old.partition(".")
    return _MODULES.get(old) or (_PACKAGES[package] + dot + rest if package in _PACKAGES else None)


def _submodule(parent: str, name: str) -> ModuleType:
    if not _OldPaths().find_spec(f"bertgp_jax.{parent}{name}"):
        raise AttributeError(f"there is no bertgp_jax.{parent}{name}")
    return importlib.import_module(f"bertgp_jax.{parent}{name}")


def install() -> None:
    sys.meta_path.append(_OldPaths())
