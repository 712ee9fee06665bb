"""The flags of `bertgp fit` and the estimators' parameters, and the config that they stand for."""

import math
from collections.abc import Collection
from typing import Any, Literal

from ml_collections import ConfigDict

from bertgp_jax.domains.tables.data.columns import Frame
from bertgp_jax.domains.tables.data.examples import Target, examples_of
from bertgp_jax.domains.tables.embeddings import task as embeddings
from bertgp_jax.domains.tables.formulas.shape import Shape
from bertgp_jax.domains.tables.formulas.task import FUNCTIONS, Formulas
from bertgp_jax.domains.tables.models.model import Front
from bertgp_jax.domains.tables.search import FrontSearch
from bertgp_jax.domains.tables.trees.general_trees import GeneralTrees
from bertgp_jax.domains.tables.trees.rule_lists import RuleLists
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import MAX_DEPTH
from bertgp_jax.genomes.parsing import FUNCTION_ALIASES
from bertgp_jax.methods.grammar import UsersGrammar
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import search
from bertgp_jax.settings import Settings, Texts, check, converted, fields, setting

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
_FORMULA_KEYS = {"genome": "genome", "complexity": "complexity", "grammar": "trees.grammar"}
_FORMULA_KEYS |= {"pole_check": "shape.pole_check", "monotonic": "shape.monotonic"}
_FORMULA_KEYS |= {"pole_trial": "shape.pole_trial", "unit_constant": "table.unit_constant"}
_FORMULA_KEYS |= {"units": "table.column_units", "target_unit": "table.target_unit"}
_FORMULA_ONLY = (*_FORMULA_KEYS, "fitness", "unit_control")
_TREE_ONLY = ("logic", "max_variables", "multiway")
_RULE_ONLY = ("max_rules", "max_conditions", "strictness")


def _same_as(owner: type, name: str) -> Any:
    return fields(owner)[name]


class FitSettings(Settings):
    """The settings of a search for formulas. Subclasses adapt them to other kinds of model.

    Attributes:
        counts: What a model's size counts.
        takes: Which of the settings that suit only one kind of model this kind accepts.
    """

    population_size: int = setting(150, "the individuals in the population", 2, 5000)
    generations: int = setting(
        300,
        "the generations after the initial one; 1000 for trees, 200 for each rule",
        0,
        1_000_000,
    )
    time_limit: float | None = setting(None, "the most seconds for each search", 0)
    max_nodes: int = setting(40, "the most nodes in a formula", 3, 190)
    max_splits: int = setting(12, "the most splits in a decision tree", 1, 100)
    functions: tuple[str, ...] = setting(FUNCTIONS, "a formula's functions, separated by commas")
    linear_scaling: bool = _same_as(FrontSearch, "linear_scaling")
    constant_steps: int = _same_as(FrontSearch, "constant_steps")
    size_control: _Control = setting("nsga2", "the method that keeps models small")
    guidance: float = setting(0.0, "the chance that attention guides a crossover or mutation", 0, 1)
    parsimony: float = _same_as(FrontSearch, "parsimony")
    feature_selection: Literal["none", "permutation"] = setting(
        "none", "how inputs are selected first: none or permutation"
    )
    selection_runs: int = setting(10, "the searches that measure importance", 2, 1000)
    seed: int = setting(0, "the seed of all randomness", 0, 2**32 - 1)
    genome: Literal["tree", "linear"] = setting("tree", "tree, or linear for register programs")
    complexity: Literal["nodes", "nonlinearity"] = setting(
        "nodes", "the measure of a formula's complexity: nodes or nonlinearity"
    )
    fitness: Literal["error", "srm"] = setting(
        "error", "error, or srm to bound the structural risk"
    )
    unit_control: Literal["culling", "penalty"] = setting(
        "culling", "how units are enforced: culling or penalty"
    )
    grammar: str | None = _same_as(UsersGrammar, "grammar")
    pole_check: bool = _same_as(Shape, "pole_check")
    pole_trial: bool = _same_as(Shape, "pole_trial")
    monotonic: Texts = _same_as(Shape, "monotonic")
    units: Texts = _same_as(Formulas, "column_units")
    target_unit: str | None = _same_as(Formulas, "target_unit")
    unit_constant: bool = _same_as(Formulas, "unit_constant")
    logic: bool = _same_as(GeneralTrees, "logic")
    max_variables: int = _same_as(GeneralTrees, "max_variables")
    multiway: bool = _same_as(GeneralTrees, "multiway")
    max_rules: int = _same_as(RuleLists, "max_rules")
    max_conditions: int = _same_as(RuleLists, "max_conditions")
    strictness: float = _same_as(RuleLists, "strictness")

    counts = "nodes"
    takes: tuple[str, ...] = _FORMULA_ONLY

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        for name, field in fields(type(self)).items():
            setattr(self, name, converted(name, getattr(self, name), field))
            check(name, getattr(self, name), field)
            is_foreign = (
                name in (*_FORMULA_ONLY, *_TREE_ONLY, *_RULE_ONLY) and name not in self.takes
            )
            if is_foreign and getattr(self, name) != field.default:
                raise InputError(f"{name} does not apply to this kind of model")
        if not self.functions:
            raise InputError("functions must be a list of names")

    def fit(self, frame: Frame, target: Target, nominal: Collection[str | int] = ()) -> Front:
        """Searches for models of the target. `nominal` gives columns that are categories."""
        examples = examples_of(frame, target, nominal).merged()
        return search(resolve(self.config(), examples)).details

    def config(self) -> ConfigDict:
        """The complete config that these settings stand for."""
        count, on_front = self.population_size, self.size_control in ("nsga2", "spea2")
        values = {name: getattr(self, name) for name in ("population_size", "generations", "seed")}
        values |= {f"fit.{name}": getattr(self, name) for name in fields(FrontSearch)}
        values |= {
            "time_limit": self.time_limit and min(self.time_limit, 1e9),
            "elites": max(count // (3 if on_front else 20), 1),
            "tournament_size": 2 if on_front else 5,
            "pareto.method" if on_front else "size.control": self.size_control,
            "size.buckets": max(count // 5, 1),
            "guidance.utilisation": self.guidance,
            "features.selection": self.feature_selection,
            "features.runs": self.selection_runs,
            "trees.function_chance": 0.7,
            "trees.mutation_depth": 3,
        }
        own, rates = self._config_and_rates()
        values |= {"trees.initial_depth": (2, min(4, own["trees.max_depth"]))} | own
        total = math.fsum(rates.values())
        values |= {f"rates.{name}": rate / total for name, rate in rates.items()}
        return with_overrides(None, values | {"rates.reproduction": 0})

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        """The config values for this kind of model, and its operators' rates."""
        names = (name.strip() for name in self.functions)
        functions = tuple(dict.fromkeys(FUNCTION_ALIASES.get(name, name) for name in names))
        rates = dict(_FORMULA_RATES)
        is_free = self.genome == "tree" and self.grammar is None
        if {"+", "*"} <= set(functions) and self.constant_steps and is_free:
            rates["term"] = 0.15
        depth = min(self.max_nodes, 30)
        limits = {"trees.max_nodes": self.max_nodes, "trees.max_depth": depth}
        own = {key: getattr(self, name) for name, key in _FORMULA_KEYS.items()}
        own["fit.bound"] = "srm" if self.fitness == "srm" else "none"
        if self.units or self.target_unit is not None:
            own["dimensions.control"] = self.unit_control
        return _FORMULAS | limits | own | {"trees.functions": functions}, rates


class TreeSettings(FitSettings):
    """The settings of a search for decision trees. A split takes five nodes."""

    generations: int = setting(1000, "the generations after the initial one", 0, 1_000_000)
    counts, takes = "splits", _TREE_ONLY

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        if self.logic or self.multiway or self.max_variables > 1:
            own = {f"table.{name}": getattr(self, name) for name in (*_TREE_ONLY, "max_splits")}
            own |= _size_limits(7 * self.max_splits + 8) | {"scenario": "general_tree"}
            own |= {"trees.initial_depth": (3, 6), "trees.mutation_depth": 5}
            return _TREES | own, _CONDITION_RATES
        nodes, depth = 5 * self.max_splits + 1, self.max_splits + 2
        return _TREES | {"trees.max_nodes": nodes, "trees.max_depth": depth}, _TREE_RATES


class RuleSettings(FitSettings):
    """The settings of a search for a list of rules. Each rule has a search of its own."""

    generations: int = setting(200, "the generations after the initial one", 0, 1_000_000)
    counts, takes = "rules", _RULE_ONLY

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        own = {f"table.{name}": getattr(self, name) for name in _RULE_ONLY}
        own |= _size_limits(5 * self.max_conditions) | {"scenario": "rule_list"}
        return _TREES | own, _CONDITION_RATES


class EmbeddingSettings(FitSettings):
    """The settings of a search for an embedding, whose long formulas grow by small edits."""

    population_size: int = setting(30, "the individuals in the population", 2, 5000)
    generations: int = setting(2000, "the generations after the initial one", 0, 1_000_000)
    size_control: _Control = setting("none", "the method that keeps formulas small")
    max_nodes: int = setting(81, "the most nodes in an axis's formula", 3, 190)
    functions: tuple[str, ...] = setting(embeddings.FUNCTIONS, "the functions of an axis's formula")
    parsimony: float = setting(0.2, "the price of a node in the choice of a map", 0, 1e6)
    n_components: int = _same_as(embeddings.Embeddings, "components")
    objective: Literal["neighbours", "tsne"] = _same_as(embeddings.Embeddings, "keeps")
    takes = ()

    def fit(self, frame: Frame, target: Target, nominal: Collection[str | int] = ()) -> Front:
        """Searches for embeddings of the rows. Equal rows are not merged."""
        return search(resolve(self.config(), examples_of(frame, target, nominal))).details

    def _config_and_rates(self) -> tuple[dict[str, Any], dict[str, float]]:
        own: dict[str, Any] = {"table.components": self.n_components, "table.keeps": self.objective}
        own |= {"scenario": "embedding", "trees.constant_chance": 0.05}
        rates = {"crossover": 0.15, "mutation": 0.1, "point": 0.3, "insertion": 0.35, "hoist": 0.1}
        return super()._config_and_rates()[0] | own, rates


def _size_limits(nodes: int) -> dict[str, Any]:
    return {"trees.max_nodes": nodes, "trees.max_depth": min(nodes, MAX_DEPTH)}
