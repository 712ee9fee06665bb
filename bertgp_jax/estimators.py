"""Readable models as scikit-learn estimators. They need the extra `sklearn`.

docs/tables.md explains the parameters. After `fit`, each estimator but `SymbolicFeatures` has:

- `front_`: models from the smallest to the most accurate, each with `size`, `error`, `predict`
  and `export`;
- `model_`: the one that predicts, for which you may put any other of the front;
- `formula_`: its text;
- `importances_`: each input's scaled importance if features were selected, else None.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("bertgp_jax.estimators needs: pip install 'scikit-learn>=1.6'") from error

from bertgp_jax.domains.tables.data.columns import Frame, frame_of, name_of
from bertgp_jax.domains.tables.data.examples import Target, class_target, numeric_target
from bertgp_jax.domains.tables.embeddings.plot import embedding_figure
from bertgp_jax.domains.tables.fit import EmbeddingSettings, FitSettings, RuleSettings, TreeSettings
from bertgp_jax.domains.tables.formulas.construction import constructed
from bertgp_jax.errors import InputError

__all__ = [
    "EvolvedTreeClassifier",
    "RuleClassifier",
    "SymbolicClassifier",
    "SymbolicEmbedding",
    "SymbolicFeatures",
    "SymbolicRegressor",
]
_DEFAULTS, _EMBEDDING_DEFAULTS = FitSettings(), EmbeddingSettings()


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Evolved(BaseEstimator):
    """The parameters, input checks and search that all the estimators share."""

    _settings = FitSettings
    population_size: int = _DEFAULTS.population_size
    generations: int = _DEFAULTS.generations
    time_limit: float | None = None
    size_control: str = _DEFAULTS.size_control
    guidance: float = _DEFAULTS.guidance
    parsimony: float = _DEFAULTS.parsimony
    nominal: Collection[str | int] = ()
    random_state: Any = None

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        frame = self._frame(X, reset=True)
        settings, weights = self._search(frame), _weights(sample_weight, frame.height)
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(frame.values[0], y)
        weights = self._weighted(y, weights)
        if not (kept := weights > 0).any():
            raise InputError("the weights must not all be zero")
        target = self._target(y[kept])._replace(weights=weights[kept])
        return self._learn(settings, frame.rows(kept), target)

    def _learn(self, settings: FitSettings, frame: Frame, target: Target) -> Self:
        front = settings.fit(frame, target, self.nominal)
        self.front_, self.importances_ = front.models, front.importances
        self.model_ = front.models[front.chosen]
        return self

    def _search(self, frame: Frame) -> FitSettings:
        given = {k: x for k, x in self.get_params().items() if k in self._settings.parameters}
        for name, parameter in (("monotonic", "monotonic_cst"), ("units", "units")):
            if hasattr(self, parameter):
                given[name] = _by_column(parameter, getattr(self, parameter), frame)
        is_seed = isinstance(state := self.random_state, int | np.integer)
        seed = state if is_seed else check_random_state(state).randint(2**31 - 1)
        return self._settings(**given, seed=seed)

    def _weighted(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights

    @property
    def formula_(self) -> str:
        """The fitted model as text."""
        return str(self.model_)

    def _target(self, y: np.ndarray) -> Target:
        return numeric_target(y.astype(float))

    def _frame(self, X: Any, reset: bool = False) -> Frame:
        if not reset:
            check_is_fitted(self)
        is_frame = hasattr(X, "columns")
        frame = frame_of(validate_data(self, X, reset=reset, skip_check_array=is_frame))
        for name, values in zip(frame.names, frame.values, strict=True):
            if values.dtype != object and np.isnan(values).any():
                raise InputError(f"the column {name!r} holds NaN; fill it, as SimpleImputer does")
        return frame if reset else frame._replace(named=False)  # the order has been checked


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Supervised(_Evolved):
    feature_selection: str = _DEFAULTS.feature_selection
    selection_runs: int = _DEFAULTS.selection_runs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolves a model of `y`. `X` is a numeric array, or a data frame whose text is nominal."""
        return self._fit(X, y, sample_weight)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Classifier(ClassifierMixin, _Supervised):
    class_weight: Mapping[Any, float] | str | None = None

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[rows, classes]` Each class's probability, in the order of `classes_`."""
        frame = self._frame(X)
        return self.model_.predict_proba(frame)

    def _weighted(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if self.class_weight == "balanced":
            totals = np.bincount(labels, weights).clip(1e-300)
            return weights / totals[labels] * totals.mean()
        if self.class_weight is not None and not isinstance(self.class_weight, Mapping):
            raise InputError("class_weight is 'balanced', or a dict of weights by class")
        own = compute_class_weight(self.class_weight, classes=classes, y=y)
        return weights * _weights(own, len(classes))[labels]

    def _target(self, y: np.ndarray) -> Target:
        self.classes_ = np.unique(y)
        return class_target(y)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Symbolic(_Supervised):
    max_nodes: int = _DEFAULTS.max_nodes
    functions: Sequence[str] = _DEFAULTS.functions
    linear_scaling: bool = _DEFAULTS.linear_scaling
    constant_steps: int = _DEFAULTS.constant_steps
    genome: str = _DEFAULTS.genome
    grammar: str | None = None
    complexity: str = _DEFAULTS.complexity
    fitness: str = _DEFAULTS.fitness
    pole_check: bool = _DEFAULTS.pole_check
    monotonic_cst: Any = None
    units: Any = None
    unit_control: str = _DEFAULTS.unit_control


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class SymbolicRegressor(RegressorMixin, _Symbolic):
    """Evolves a formula for a number. A model's `error` is the mean squared error."""

    target_unit: str | None = None
    unit_constant: bool = _DEFAULTS.unit_constant
    pole_trial: bool = _DEFAULTS.pole_trial

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row."""
        frame = self._frame(X)
        return self.model_.predict(frame)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class SymbolicClassifier(_Classifier, _Symbolic):
    """Evolves a formula for the log-odds, or one for each of more than two classes.

    A model's `error` is the log loss.
    """


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class EvolvedTreeClassifier(_Classifier):
    """Evolves a decision tree by typed GP. `size` counts splits, and `error` is 1 - macro F1."""

    _settings = TreeSettings
    generations: int = TreeSettings().generations
    max_splits: int = _DEFAULTS.max_splits
    logic: bool = _DEFAULTS.logic
    max_variables: int = _DEFAULTS.max_variables
    multiway: bool = _DEFAULTS.multiway


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class RuleClassifier(_Classifier):
    """Evolves an ordered list of rules. `size` counts rules, and `error` is 1 - macro F1."""

    _settings = RuleSettings
    generations: int = RuleSettings().generations
    max_rules: int = _DEFAULTS.max_rules
    max_conditions: int = _DEFAULTS.max_conditions
    strictness: float = _DEFAULTS.strictness


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class SymbolicEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Evolved):
    """Evolves an embedding of the rows, with a formula for each axis. `error` is its cost."""

    _settings = EmbeddingSettings
    n_components: int = _EMBEDDING_DEFAULTS.n_components
    objective: str = _EMBEDDING_DEFAULTS.objective
    population_size: int = _EMBEDDING_DEFAULTS.population_size
    generations: int = _EMBEDDING_DEFAULTS.generations
    size_control: str = _EMBEDDING_DEFAULTS.size_control
    max_nodes: int = _EMBEDDING_DEFAULTS.max_nodes
    functions: Sequence[str] = _EMBEDDING_DEFAULTS.functions
    parsimony: float = _EMBEDDING_DEFAULTS.parsimony

    def fit(self, X: Any, y: Any = None) -> Self:
        """Evolves the embedding. Distances are Euclidean, so scale columns whose units differ."""
        frame = self._frame(X, reset=True)
        self._learn(self._search(frame), frame, Target(np.zeros(frame.height)))
        self._n_features_out = self.n_components
        return self

    def transform(self, X: Any) -> np.ndarray:
        """`[rows, n_components]` Each row's coordinates."""
        frame = self._frame(X)
        return self.model_.outputs(frame)

    def plot(self, X: Any, y: Any = None) -> Any:
        """A Matplotlib figure: the first two axes, coloured by `y`, and the front."""
        frame = self._frame(X)
        return embedding_figure(self.model_.outputs(frame), y, self.front_, self.model_)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class SymbolicFeatures(TransformerMixin, _Evolved):
    """Evolves new features for another model, each a dimensionally sound formula of any unit.

    Each feature is fitted to the residual of a linear fit to those before it. `features_` has their
    models, and `dimensions_` their dimensions in words.
    """

    n_components: int = 3
    generations: int = 100
    max_nodes: int = 12
    functions: Sequence[str] = _DEFAULTS.functions
    units: Any = None
    unit_control: str = _DEFAULTS.unit_control

    def fit(self, X: Any, y: Any) -> Self:
        """Evolves the features. `y` is numeric if it has over ten numeric values, else classes."""
        return self._fit(X, y, None)

    def transform(self, X: Any) -> np.ndarray:
        """`[rows, n_components]` Each row's value of each feature."""
        frame = self._frame(X)
        return np.stack([each.predict(frame) for each in self.features_], axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The features' names: each one's number and formula."""
        check_is_fitted(self)
        return np.array([f"{k + 1}: {each}" for k, each in enumerate(self.features_)], object)

    @property
    def formula_(self) -> str:
        """The features' formulas, one on each line."""
        return "\n".join(self.get_feature_names_out())

    def _learn(self, settings: FitSettings, frame: Frame, target: Target) -> Self:
        found = constructed(settings, frame, target, self.nominal, self.n_components)
        self.features_, self.dimensions_ = map(list, zip(*found, strict=True))
        return self

    def _target(self, y: np.ndarray) -> Target:
        is_number = y.dtype.kind in "iuf" and len(np.unique(y)) > 10
        return numeric_target(y.astype(float)) if is_number else class_target(y)

    def __sklearn_tags__(self) -> Any:
        (tags := super().__sklearn_tags__()).target_tags.required = True
        return tags


def _weights(given: Any, count: int) -> np.ndarray:
    if given is None or np.isscalar(given):
        given = np.full(count, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,) or (weights < 0).any():
        raise InputError(f"expected {count:,} weights, none of them negative")
    return weights


def _by_column(parameter: str, given: Any, frame: Frame) -> dict[str, Any]:
    """Reads a parameter by column name, from a dict by name or number or from a full list."""
    if given is None:
        return {}
    if not hasattr(given, "items"):
        if np.shape(given) != (len(frame.names),):
            raise InputError(f"{parameter} takes a dict, or a list of {len(frame.names)} entries")
        given = dict(enumerate(given))
    return {name_of(frame, column): x for column, x in given.items() if x is not None}
