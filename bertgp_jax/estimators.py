"""Readable models as scikit-learn estimators. They need the extra `sklearn`.

docs/tables.md explains the parameters. After `fit`, each estimator has:

- `front_`: models from the smallest to the most accurate, each with `size`, `error`, `predict`
  and `export`;
- `model_`: the one that predicts, for which you may put any other of the front;
- `formula_`: its text;
- `importances_`: each input's scaled importance if features were selected, else None.
"""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("bertgp_jax.estimators needs: pip install 'scikit-learn>=1.6'") from error

from bertgp_jax.domains.tables.columns import Frame, frame_of
from bertgp_jax.domains.tables.examples import Target, class_target, numeric_target
from bertgp_jax.domains.tables.fit import FitSettings, TreeSettings
from bertgp_jax.errors import InputError

__all__ = ["EvolvedTreeClassifier", "SymbolicClassifier", "SymbolicRegressor"]
_USUAL = FitSettings()


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Evolved(BaseEstimator):
    _settings = FitSettings
    population_size: int = _USUAL.population_size
    generations: int = _USUAL.generations
    time_limit: float | None = None
    size_control: str = _USUAL.size_control
    guidance: float = _USUAL.guidance
    parsimony: float = _USUAL.parsimony
    feature_selection: str = _USUAL.feature_selection
    selection_runs: int = _USUAL.selection_runs
    nominal: Collection[str | int] = ()
    random_state: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is an array of numbers, or a data frame, whose text columns are nominal."""
        given = self.get_params()
        nominal, random_state = given.pop("nominal"), given.pop("random_state")
        is_seed = isinstance(random_state, int | np.integer)
        seed = random_state if is_seed else check_random_state(random_state).randint(2**31 - 1)
        settings, frame = self._settings(**given, seed=seed), self._frame(X, reset=True)
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(frame.values[0], y)
        front = settings.fit(frame, self._target(y), nominal)
        self.front_, self.importances_ = front.models, front.importances
        self.model_ = front.models[front.chosen]
        return self

    @property
    def formula_(self) -> str:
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


class _Classifier(ClassifierMixin, _Evolved):
    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[rows, classes]`, in the order of `classes_`."""
        frame = self._frame(X)
        return self.model_.predict_proba(frame)

    def _target(self, y: np.ndarray) -> Target:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return class_target(y)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class _Symbolic(_Evolved):
    max_nodes: int = _USUAL.max_nodes
    functions: Sequence[str] = _USUAL.functions
    linear_scaling: bool = _USUAL.linear_scaling
    constant_steps: int = _USUAL.constant_steps


class SymbolicRegressor(RegressorMixin, _Symbolic):
    """A formula for a number. A model's `error` is the mean squared error."""

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row."""
        frame = self._frame(X)
        return self.model_.predict(frame)


class SymbolicClassifier(_Classifier, _Symbolic):
    """A formula for the log-odds; with more classes, one for each. `error` is the log loss."""


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class EvolvedTreeClassifier(_Classifier):
    """A decision tree by typed GP. A model's `size` is its splits, its `error` 1 - macro F1."""

    _settings = TreeSettings
    generations: int = TreeSettings().generations
    max_splits: int = _USUAL.max_splits
