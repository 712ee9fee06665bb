"""The least change to one column that gives a row another class (Wachter et al., 2018)."""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from bertgp_jax.analysis.contrast import Change, Contrast, Span, by_effort, least_change
from bertgp_jax.domains.tables.data.columns import frame_of, schema_of
from bertgp_jax.domains.tables.explainers.black_box import PredictFn, answers_of, like, row_of
from bertgp_jax.errors import InputError


def explain_contrast(
    predict: PredictFn, x: Any, X: Any, *, instead: Any = None, nominal: Collection[str | int] = ()
) -> Contrast:
    """Finds the changes of one column that make `predict` give the row `x` another class.

    Args:
        predict: Takes rows of the kind of `X`, and gives classes, or a score for each class.
        x: One row.
        X: The data. A number may move within its column's range, and a category become any other.
        instead: The class that you expected, or its place among the scores; by default any other.
        nominal: Columns of numbers that are categories, by name or number.
    """
    frame = frame_of(X)
    row = row_of(x, frame, columns := schema_of(frame, nominal).columns)

    def classes(k: int, values: np.ndarray) -> np.ndarray:
        cells = [np.full(len(values), a, b.dtype) for a, b in zip(row, frame.values, strict=True)]
        cells[k] = values.astype(cells[k].dtype)
        answers = answers_of(predict, like(X, frame._replace(values=cells)), len(values))
        return answers.argmax(axis=1) if answers.ndim == 2 else answers

    def turns(k: int, values: np.ndarray) -> np.ndarray:
        return classes(k, values) != given if instead is None else classes(k, values) == instead

    if (given := classes(0, np.array(row[:1], object))[0]) == instead:
        raise InputError(f"the row is given {instead!r} already")
    changes = []
    for k, (column, now, known) in enumerate(zip(columns, row, frame.values, strict=True)):
        if column.categories is None:
            changes += least_change(
                column.name, "", now, Span.of(known), functools.partial(turns, k)
            )
        elif column.categories:  # another category counts as half of a range
            others = (each for each in np.unique(known).tolist() if turns(k, np.array([each]))[0])
            changes += [Change(column.name, "", now, each, 0.5) for each in others]
    return Contrast(by_effort(changes))
