"""Readable models as scikit-learn estimators. They need the extra `sklearn`.

docs/tables.md explains the parameters. After `fit`, each estimator has:

- `front_`: models from the smallest to the most accurate, each with `size`, `error`, `predict`
  and `export`;
- `model_`: the one that predicts, for which you may put any other of the front;
- `formula_`: its text;
- `importances_`: each input's scaled importance if features were selected, else None.
"""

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

from bertgp_jax.errors import InputError
from bertgp_jax.tabular.columns import Frame, frame_of
from bertgp_jax.tabular.fronts import Target, class_target, fit_front, numeric_target
from bertgp_jax.tabular.settings import TREE_GENERATIONS, Settings

__all__ = ["EvolvedTreeClassifier", "SymbolicClassifier", "SymbolicRegressor"]


class _Evolved(BaseEstimator):
    _trees = False

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is an array of numbers, or a data frame, whose text columns are nominal."""
        given = self.get_params()
        nominal, random_state = given.pop("nominal"), given.pop("random_state")
        is_seed = isinstance(random_state, int | np.integer)
        seed = random_state if is_seed else check_random_state(random_state).randint(2**31 - 1)
        settings, frame = Settings(**given, seed=seed), self._frame(X, reset=True)
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(frame.values[0], y)
        front = fit_front(frame, self._target(y), settings, self._trees, nominal)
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


class _Symbolic(_Evolved):
    def __init__(
        self,
        *,
        population_size: int = Settings.population_size,
        generations: int = Settings.generations,
        time_limit: float | None = None,
        max_nodes: int = Settings.max_nodes,
        functions: Sequence[str] = Settings.functions,
        linear_scaling: bool = True,
        constant_steps: int = Settings.constant_steps,
        size_control: str = Settings.size_control,
        guidance: float = Settings.guidance,
        parsimony: float = Settings.parsimony,
        feature_selection: str = Settings.feature_selection,
        selection_runs: int = Settings.selection_runs,
        nominal: Collection[str | int] = (),
        random_state: Any = None,
    ) -> None:
        self.population_size, self.generations = population_size, generations
        self.time_limit, self.max_nodes, self.functions = time_limit, max_nodes, functions
        self.linear_scaling, self.constant_steps = linear_scaling, constant_steps
        self.size_control, self.guidance, self.parsimony = size_control, guidance, parsimony
        self.feature_selection, self.selection_runs = feature_selection, selection_runs
        self.nominal, self.random_state = nominal, random_state


class SymbolicRegressor(RegressorMixin, _Symbolic):
    """A formula for a number. A model's `error` is the mean squared error."""

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row."""
        frame = self._frame(X)
        return self.model_.predict(frame)


class SymbolicClassifier(_Classifier, _Symbolic):
    """A formula for the log-odds; with more classes, one for each. `error` is the log loss."""


class EvolvedTreeClassifier(_Classifier):
    """A decision tree by typed GP. A model's `size` is its splits, its `error` 1 - macro F1."""

    _trees = True

    def __init__(
        self,
        *,
        population_size: int = Settings.population_size,
        generations: int = TREE_GENERATIONS,
        time_limit: float | None = None,
        max_splits: int = Settings.max_splits,
        size_control: str = Settings.size_control,
        guidance: float = Settings.guidance,
        parsimony: float = Settings.parsimony,
        feature_selection: str = Settings.feature_selection,
        selection_runs: int = Settings.selection_runs,
        nominal: Collection[str | int] = (),
        random_state: Any = None,
    ) -> None:
        self.population_size, self.generations = population_size, generations
        self.time_limit, self.max_splits = time_limit, max_splits
        self.size_control, self.guidance, self.parsimony = size_control, guidance, parsimony
        self.feature_selection, self.selection_runs = feature_selection, selection_runs
        self.nominal, self.random_state = nominal, random_state
