"""A fitted model, which predicts in NumPy and float64."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # its subpackages load when they are used

from bertgp_jax.domains.tables.data.columns import Frame, frame_of, refuse_lost_categories
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.models.export import EXPORTS
from bertgp_jax.domains.tables.models.parts import Parts
from bertgp_jax.errors import unknown
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.values import ValuesFn, evaluator

MAX_AXES = 8
_FUNCTIONS = Primitives(("x0",), tuple(FORMULA_FUNCTIONS.values()))


class Model(Parts):
    """A fitted model, one point of a front. `str` gives it with the columns' names."""

    def predict(self, data: Any) -> np.ndarray:
        """Each row's number or class; or its coordinates in an embedding, as `[rows, axes]`."""
        if not self.classes:
            return self.outputs(data)[:, 0 if len(self.expressions) == 1 else slice(None)]
        return np.asarray(self.classes)[self.predict_proba(data).argmax(axis=1)]

    def predict_proba(self, data: Any) -> np.ndarray:
        """`[rows, classes]` Each class's probability."""
        return self.chances(self.outputs(data))

    def outputs(self, data: Any) -> np.ndarray:
        """`[rows, expressions]` The value of each of the model's expressions."""
        terminals, frame = self.terminals, frame_of(data)
        if not isinstance(data, Frame):
            refuse_lost_categories(self.schema, frame, self.columns)
        values = values_on(self.schema.encode(frame, terminals), terminals)
        return np.stack([values(each) for each in self.expressions], axis=1)

    def chances(self, outputs: np.ndarray) -> np.ndarray:
        """`[rows, classes]` Turns `outputs` into probabilities. A NaN gives even odds."""
        if not self.classes:
            raise ValueError("this model predicts a number, not a class")
        if self.leaves:
            return np.array(self.leaves)[outputs[:, 0].astype(int)]
        odds = np.nan_to_num(outputs)
        odds = np.c_[-odds, odds] if len(self.classes) == 2 else odds
        return scipy.special.softmax(scipy.special.log_expit(odds), axis=1)

    def error_on(self, inputs: np.ndarray, truth: np.ndarray, weights: Any = None) -> float:
        """The model's `error` on encoded rows. `truth` has numbers, or indices into `classes`."""
        outputs = np.stack([*map(values_on(inputs), self.expressions)], axis=1)
        if not self.classes:
            return scores.squared_error(truth, outputs[:, 0], weights)
        if self.leaves:
            return 1 - scores.macro_f1(truth, self.chances(outputs).argmax(axis=1), weights)
        return scores.log_loss(truth, self.chances(outputs), weights)

    def export(self, format: str = "python") -> str:
        """The text of a `python`, `sympy`, `latex`, `graphviz` or `program` file."""
        if format not in EXPORTS:
            raise unknown("export format for a model", format, EXPORTS)
        return EXPORTS[format](self)


class Front(NamedTuple):
    """Models from the smallest to the most accurate, and the index of the one to use.

    `importances` has each input's scaled importance, if features were selected.
    """

    models: list[Model]
    chosen: int
    importances: dict[str, float] | None = None


def values_on(inputs: np.ndarray, terminals: Sequence[str] | None = None) -> ValuesFn:
    """Makes the evaluator of expressions on `[rows, inputs]`, by default named x0, x1, ..."""
    names = [f"x{i}" for i in range(inputs.shape[1])] if terminals is None else terminals
    columns = dict(zip(names, inputs.T, strict=True))
    return evaluator(_FUNCTIONS, columns or {"": np.zeros(len(inputs))})


def renamed(expression: Expression, terminals: dict[str, Expression]) -> Expression:
    """The expression with each of these terminals replaced by its entry."""
    return expression.fold(
        lambda e, parts: Expression(e.head, tuple(parts)) if parts else terminals.get(e.label, e)
    )
