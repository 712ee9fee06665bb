"""The config that the flags of `bertgp fit`, or an estimator's parameters, stand for.

Most parameters are config keys under a short name, and have that key's default, bounds and help.
The few that set several keys at once, or have defaults of their own, are declared here.
"""

import math
import types
from collections.abc import Collection, Mapping
from typing import Any, Literal

from ml_collections import ConfigDict

from bertgp_jax.domains.tables.data.columns import Frame
from bertgp_jax.domains.tables.data.examples import Target, examples_of
from bertgp_jax.domains.tables.embeddings import task as embeddings
from bertgp_jax.domains.tables.formulas.task import FUNCTIONS
from bertgp_jax.domains.tables.models.model import Front
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.genomes.expression import MAX_DEPTH
from bertgp_jax.genomes.parsing import FUNCTION_ALIASES
from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import search
from bertgp_jax.settings import Field, check, converted, fields, setting

_Control = Literal["nsga2", "spea2", "tarpeian", "lexicographic", "double_tournament", "none"]
_FORMULAS: dict[str, Any] = {
    "scenario": "formula",
    "trees.constants": (-2.0, 2.0),
    "trees.leaf_chance": 0.4,
    "trees.constant_chance": 0.25,
    "trees.mutation_function_chance": 0.5,
}
_FORMULA_RATES = {"crossover": 0.3, "mutation": 0.1, "point": 0.15, "insertion": 0.15}
_FORMULA_RATES |= {"hoist": 0.1, "nudge": 0.05}
_TREES: dict[str, Any] = {
    "scenario": "decision_tree",
    "complexity": "splits",
    "trees.constants": (0.0, 1.0),
    "trees.mutation_function_chance": 0.4,
}
_TREE_RATES = {"crossover": 0.3, "mutation": 0.3, "hoist": 0.1, "nudge": 0.3}
_CONDITION_RATES = _TREE_RATES | {"insertion": 0.2, "point": 0.2}


def _in_group(group: str, *names: str) -> dict[str, str]:
    return {name: f"{group}.{name}" for name in names}


_SHARED = {"seed": "seed", "guidance": "guidance.utilisation", "selection_runs": "features.runs"}
_SHARED |= _in_group("fit", "linear_scaling", "constant_steps", "parsimony")
_OF_FORMULAS = {"genome": "genome", "grammar": "trees.grammar", "units": "table.column_units"}
_OF_FORMULAS |= _in_group("shape", "pole_check", "pole_trial", "monotonic")
_OF_FORMULAS |= _in_group("table", "target_unit", "unit_constant")
_OF_TREES = _in_group("table", "logic", "max_variables", "multiway")
_OF_RULES = _in_group("table", "max_rules", "max_conditions", "strictness")
_OF_MAPS = {"n_components": "table.components", "objective": "table.keeps"}
"""The parameters that are config keys, each with its key, by the models that they apply to."""


class _OfAll:
    population_size: int = setting(150, "the individuals in the population", 2, 5000)
    generations: int = setting(
        300, "the generations after the initial one; 1000 for trees, 200 a rule", 0, 1_000_000
    )
    time_limit: float | None = setting(None, "the most seconds for each search", 0)
    max_nodes: int = setting(40, "the most nodes in a formula", 3, 190)
    max_splits: int = setting(12, "the most splits in a decision tree", 1, 100)
    functions: tuple[str, ...] = setting(FUNCTIONS, "a formula's functions, separated by commas")
    size_control: _Control = setting("nsga2", "the method that keeps models small")
    feature_selection: Literal["none", "permutation"] = setting(
        "none", "how inputs are selected first: none or permutation"
    )


class _OfFormulas:
    complexity: Literal["nodes", "nonlinearity"] = setting(
        "nodes", "the measure of a formula's complexity: nodes or nonlinearity"
    )
    fitness: Literal["error", "srm"] = setting(
        "error", "error, or srm to bound the structural risk"
    )
    unit_control: Literal["culling", "penalty"] = setting(
        "culling", "how units are enforced: culling or penalty"
    )


def _declared(keys: Mapping[str, str]) -> dict[str, Field]:
    known = all_keys()
    return {name: known[key] for name, key in keys.items()}


_SPECIAL = fields(_OfFormulas) | _declared(_OF_FORMULAS | _OF_TREES | _OF_RULES)
"""The parameters that suit only one kind of model."""


class FitSettings(types.SimpleNamespace):
    """A search for formulas, with each parameter as an attribute. Subclasses find other models.

    Attributes:
        parameters: The declaration of each parameter.
        defaults: The defaults that this kind of model has in place of the declared ones.
        keys: The config key of each parameter that is one, and suits only this kind of model.
        takes: The other parameters that suit only this kind.
        counts: What a model's size counts.
    """

    parameters = fields(_OfAll) | _declared(_SHARED) | _SPECIAL
    defaults: Mapping[str, Any] = {}
    takes: Collection[str] = fields(_OfFormulas)
    counts, keys = "nodes", _OF_FORMULAS

    def __init__(self, **values: Any) -> None:
        looked_up("setting", values, self.parameters)
        values = {**self.defaults, **values}
        for name, field in self.parameters.items():
            setattr(self, name, value := converted(name, values.get(name, field.default), field))
            check(name, value, field)
            if (
                name in _SPECIAL
                and name not in (*self.keys, *self.takes)
                and value != field.default
            ):
                raise InputError(f"{name} does not apply to this kind of model")
        if not self.functions:
            raise InputError("functions must be a list of names")

    def fit(self, frame: Frame, target: Target, nominal: Collection[str | int] = ()) -> Front:
        """Searches for models of the target. `nominal` gives columns that are categories."""
        examples = examples_of(frame, target, nominal).merged()
        return search(resolve(self.config(), examples)).details

    def config(self) -> ConfigDict:
        """Returns the config. Crossover's rate is unset, so it takes what the others leave."""
        count, on_front = self.population_size, self.size_control in ("nsga2", "spea2")
        values = {key: getattr(self, name) for name, key in (_SHARED | self.keys).items()}
        values |= {
            "population_size": count,
            "generations": self.generations,
            "time_limit": self.time_limit and min(self.time_limit, 1e9),
            "elites": max(count // (3 if on_front else 20), 1),
            "tournament_size": 2 if on_front else 5,
            "pareto.method" if on_front else "size.control": self.size_control,
            "size.buckets": max(count // 5, 1),
            "features.selection": self.feature_selection,
            "trees.function_chance": 0.7,
            "trees.mutation_depth": 3,
        }
        own, rates = self._config_and_rates()
        values |= {"trees.initial_depth": (2, min(4, own["trees.max_depth"]))} | own
        total = math.fsum(rates.values())
        values |= {f"rates.{name}": rate / total for name, rate in rates.items()}
        return with_overrides(None, values | {"rates.crossover": None, "rates.reproduction": 0})

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        """The config values for this kind of model, and its operators' rates."""
        names = (name.strip() for name in self.functions)
        functions = tuple(dict.fromkeys(FUNCTION_ALIASES.get(name, name) for name in names))
        rates = dict(_FORMULA_RATES)
        is_free = self.genome == "tree" and self.grammar is None
        if {"+", "*"} <= set(functions) and self.constant_steps and is_free:
            rates["term"] = 0.15
        own = _size_limits(self.max_nodes, 30) | {"complexity": self.complexity}
        own["fit.bound"] = "srm" if self.fitness == "srm" else "none"
        if self.units or self.target_unit is not None:
            own["dimensions.control"] = self.unit_control
        return _FORMULAS | own | {"trees.functions": functions}, rates


class TreeSettings(FitSettings):
    """A search for decision trees. A split takes five nodes."""

    counts, keys, takes, defaults = "splits", _OF_TREES, (), {"generations": 1000}

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        if self.logic or self.multiway or self.max_variables > 1:
            own = {"scenario": "general_tree", "table.max_splits": self.max_splits}
            own |= {"trees.initial_depth": (3, 6), "trees.mutation_depth": 5}
            return _TREES | own | _size_limits(7 * self.max_splits + 8), _CONDITION_RATES
        return _TREES | _size_limits(5 * self.max_splits + 1, self.max_splits + 2), _TREE_RATES


class RuleSettings(FitSettings):
    """A search for a list of rules. Each rule has a search of its own."""

    counts, keys, takes, defaults = "rules", _OF_RULES, (), {"generations": 200}

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        own = _size_limits(5 * self.max_conditions) | {"scenario": "rule_list"}
        return _TREES | own, _CONDITION_RATES


class EmbeddingSettings(FitSettings):
    """A search for an embedding, whose long formulas grow by small edits."""

    parameters, keys, takes = FitSettings.parameters | _declared(_OF_MAPS), _OF_MAPS, ()
    defaults = {"population_size": 30, "generations": 2000, "size_control": "none"}
    defaults |= {"max_nodes": 81, "functions": embeddings.FUNCTIONS, "parsimony": 0.2}

    def fit(self, frame: Frame, target: Target, nominal: Collection[str | int] = ()) -> Front:
        """Searches for embeddings of the rows. Equal rows are not merged."""
        return search(resolve(self.config(), examples_of(frame, target, nominal))).details

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        own = {"scenario": "embedding", "trees.constant_chance": 0.05}
        rates = {"crossover": 0.15, "mutation": 0.1, "point": 0.3, "insertion": 0.35, "hoist": 0.1}
        return super()._config_and_rates()[0] | own, rates


def _size_limits(nodes: int, depth: int = MAX_DEPTH) -> dict[str, Any]:
    return {"trees.max_nodes": nodes, "trees.max_depth": min(nodes, depth)}
