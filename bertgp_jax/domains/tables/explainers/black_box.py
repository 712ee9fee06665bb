"""Calls any `predict` function, with the kind of table that it expects."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bertgp_jax.domains.tables.data.columns import Column, Frame, frame_of
from bertgp_jax.errors import InputError
from bertgp_jax.io.cells import identifier

PredictFn = Callable[[Any], Any]


def row_of(x: Any, frame: Frame, columns: Sequence[Column]) -> list[Any]:
    """Reads one row: by name from a dict, a series or a frame of one row, or else in order.

    `columns` says which of the frame's columns must have a number.
    """
    if frame.named and hasattr(x, "keys"):
        if absent := [name for name in frame.names if name not in x]:
            raise InputError(f"x lacks the column {absent[0]!r}")
        x = [np.asarray(x[name], object).ravel() for name in frame.names]
    cells = np.array(x, object).ravel().tolist()
    if len(cells) != len(frame.names):
        raise InputError(f"x must be one row of {len(frame.names)} values, not {len(cells)}")
    row = [column.tolist()[0] for column in frame_of([cells]).values]
    for column, value in zip(columns, row, strict=True):
        if column.categories is None and not (isinstance(value, float) and np.isfinite(value)):
            raise InputError(f"x needs a number for {column.name!r}, not {value!r}")
    return row


def like(original: Any, frame: Frame) -> Any:
    """Converts a frame to the kind of table that `original` is, for `predict` to read."""
    if not hasattr(original, "columns"):
        return np.stack(frame.values, axis=1)
    columns = {}
    for name, values in zip(original.columns, frame.values, strict=True):
        own = original[name]
        if values.dtype == object and hasattr(own, "iloc"):  # the cell itself, in its own dtype
            at = np.flatnonzero(frame_of(original[[name]]).values[0] == identifier(values[0]))
            if len(at):
                values = own.iloc[np.full(len(values), at[0])].array
        columns[name] = values
    return type(original)(columns)


def answers_of(predict: PredictFn, rows: Any, count: int) -> np.ndarray:
    """Calls `predict` on `count` rows, and checks that it gives finite answers for each."""
    answers = np.asarray(predict(rows))
    if answers.ndim not in (1, 2) or len(answers) != count or not answers.size:
        raise InputError(f"predict gave the shape {answers.shape} for {count} rows")
    if answers.dtype.kind == "f" and not np.isfinite(answers).all():
        raise InputError("predict gave NaN or infinity")
    return answers[:, 0] if answers.shape[1:] == (1,) else answers
