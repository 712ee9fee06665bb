"""What a search on a table can be told, and its limits."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.methods.pareto import MAX_POPULATION
from bertgp_jax.trees.maths import FORMULA_FUNCTIONS
from bertgp_jax.trees.parsing import FUNCTION_ALIASES

FUNCTIONS = ("+", "-", "*", "/", "sqrt", "log", "exp", "sin", "cos")
SIZE_CONTROLS = ("nsga2", "spea2", "tarpeian", "lexicographic", "double_tournament", "none")
FEATURE_SELECTIONS = ("none", "permutation")
TREE_GENERATIONS = 1000
"""The default for decision trees, whose generations are quicker."""
_BOUNDS: dict[str, tuple[float, float]] = {
    "population_size": (2, MAX_POPULATION),
    "generations": (0, 1_000_000),
    "time_limit": (0.0, float("inf")),
    "max_nodes": (3, 190),
    "max_splits": (1, 100),
    "constant_steps": (0, 100),
    "guidance": (0.0, 1.0),
    "parsimony": (0.0, 1e6),
    "selection_runs": (2, 1000),
    "seed": (0, 2**32 - 1),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/tables.md explains them."""

    population_size: int = 150
    generations: int = 300
    time_limit: float | None = None
    max_nodes: int = 40
    max_splits: int = 12
    functions: Sequence[str] = FUNCTIONS
    linear_scaling: bool = True
    constant_steps: int = 3
    size_control: str = "nsga2"
    guidance: float = 0.0
    parsimony: float = 1.0
    feature_selection: str = "none"
    selection_runs: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _BOUNDS.items():
            value, whole = getattr(self, name), isinstance(low, int)
            fits = isinstance(value, numbers.Integral if whole else numbers.Real)
            if not (fits and low <= value <= high) and (name, value) != ("time_limit", None):
                kind = "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} in {low:,}..{high:,}, not {value!r}")
            self._set(name, None if value is None else type(low)(value))
        if self.linear_scaling not in (True, False):
            raise InputError(f"linear_scaling must be True or False, not {self.linear_scaling!r}")
        if self.size_control not in SIZE_CONTROLS:
            raise unknown("size_control", self.size_control, SIZE_CONTROLS)
        if self.feature_selection not in FEATURE_SELECTIONS:
            raise unknown("feature_selection", self.feature_selection, FEATURE_SELECTIONS)
        self._set("functions", _functions(self.functions))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


def settings_from(given: dict[str, Any], trees: bool = False) -> Settings:
    names = [field.name for field in dataclasses.fields(Settings)]
    for name in given.keys() - names:
        raise unknown("setting", name, names)
    usual: dict[str, Any] = {"generations": TREE_GENERATIONS} if trees else {}
    return Settings(**usual | given)


def _functions(given: Any) -> tuple[str, ...]:
    """Their names, from a list or from text with commas. gplearn's spellings serve too."""
    words = given.split(",") if isinstance(given, str) else given
    if not isinstance(words, list | tuple) or not words:
        raise InputError(f"functions must be a list of names, not {given!r}")
    names = [FUNCTION_ALIASES.get(word, word) for word in (str(word).strip() for word in words)]
    for name in names:
        if name not in FORMULA_FUNCTIONS:
            raise unknown("function", name, FORMULA_FUNCTIONS)
    return tuple(dict.fromkeys(names))
