"""Encodes a table's columns as the numeric inputs of a model.

A numeric column is one input. A nominal column is one for each category: 1 in its rows, else 0.
Data frames are recognised by their `columns`, so neither pandas nor polars is imported.
"""

import collections
import dataclasses
import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.cells import identifier, name_key

MAX_CATEGORIES, MAX_NAMED_CATEGORIES = 50, 1000
"""The most categories of a text column, and of a column that the user names as nominal."""
MAX_INPUTS = 16_384
MAX_CELLS = 200_000_000
MAX_MAGNITUDE = 1e150
"""The largest magnitude of a number. Beyond it, squares overflow."""
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})
"""The words for a missing number, in lower case. Among text they are values like any other."""
NO_NUMBER = MISSING | {"-", "--", "\u2013", "\u2014"}
LOST_IN_PANDAS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"})
"""The categories that `pandas.read_csv` turns into NaN by default."""


class Frame(NamedTuple):
    """Columns by name. Numbers are floats, missing ones NaN; text is objects, missing ''."""

    names: list[str]
    values: list[np.ndarray]
    named: bool = True  # otherwise the names are only x0, x1, ...

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.values[0])

    def rows(self, at: Any) -> "Frame":
        """The frame of the rows that an index array or a mask selects."""
        return self._replace(values=[column[at] for column in self.values])


@dataclasses.dataclass(frozen=True)
class Column:
    """How one column of the training table is encoded.

    Attributes:
        name: The column's heading.
        categories: Its values; None for numbers, and empty for a column that is left out.
        fill: What stands in for a missing number.
        missing: The words, in lower case, that count as the empty category.
    """

    name: str
    categories: tuple[str, ...] | None = None
    fill: float = 0.0
    missing: tuple[str, ...] = ()

    @property
    def lost_in_pandas(self) -> str | None:
        """The category that a NaN most likely was, if training had no missing one."""
        lost = sorted(LOST_IN_PANDAS.intersection(self.categories or ()))
        return lost[0] if lost and "" not in (self.categories or ()) else None


class Input(NamedTuple):
    """One input of a model: a numeric column, or one category of a nominal column."""

    column: str
    category: str | None = None

    def __str__(self) -> str:
        name = self.column if self.column.isidentifier() else f"`{printable(self.column)}`"
        return name if self.category is None else f"[{name} = {self.category!r}]"


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted to."""

    columns: tuple[Column, ...]

    @functools.cached_property
    def inputs(self) -> dict[str, Input]:
        """The inputs, by the terminal that stands for each in expressions: x0, x1, ..."""
        found = [
            Input(column.name, category)
            for column in self.columns
            for category in ((None,) if column.categories is None else column.categories)
        ]
        return {f"x{number}": each for number, each in enumerate(found)}

    def encode(self, frame: Frame, terminals: Collection[str] | None = None) -> np.ndarray:
        """`[rows, inputs]` Encodes a frame. With `terminals`, only their columns are needed."""
        inputs = [self.inputs[name] for name in (self.inputs if terminals is None else terminals)]
        if not frame.named and len(frame.names) != len(self.columns):
            raise InputError(f"expected {len(self.columns)} columns, not {len(frame.names)}")
        if len(inputs) * frame.height > MAX_CELLS:
            raise InputError(f"rows × inputs may be {MAX_CELLS:,} at most")
        columns = {column.name: column for column in self.columns}
        given = dict(zip(frame.names if frame.named else columns, frame.values, strict=True))

        @functools.cache
        def read(name: str) -> np.ndarray:
            if name not in given:
                raise InputError(f"the column {name!r} is missing")
            return _as_fitted(columns[name], given[name])

        table = np.empty((frame.height, len(inputs)), order="F")
        for i, (name, category) in enumerate(inputs):
            table[:, i] = read(name) if category is None else read(name) == category
        return table


def refuse_lost_categories(schema: Schema, frame: Frame, names: Collection[str]) -> None:
    """Refuses missing values that pandas likely made of a model's category, such as `NA`."""
    given = dict(zip(frame.names, frame.values, strict=True))
    for column in schema.columns:
        is_read = column.name in given and column.name in names
        if is_read and column.lost_in_pandas and "" in _texts(given[column.name]):
            raise InputError(
                f"{column.name!r} has missing values, and the model has the category "
                f"{column.lost_in_pandas!r}, which pandas reads as missing; use "
                "read_csv(..., keep_default_na=False), or fill them with another word"
            )


def printable(text: str) -> str:
    """Escapes control characters, so that the text stays on its line of a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def frame_of(data: Any) -> Frame:
    """Makes a `Frame` from a data frame, or from anything that NumPy takes as rows."""
    if isinstance(data, Frame):
        return data
    if hasattr(data, "columns"):
        names = [str(name) for name in data.columns]
        check_distinct(names)
        named = all(isinstance(name, str) for name in data.columns)
        columns = [data[name] for name in data.columns]
    else:
        table = np.asarray(data, None if isinstance(data, np.ndarray) else object)
        if table.ndim != 2:
            raise InputError(f"expected rows of columns, not an array of shape {table.shape}")
        named, columns = False, list(table.T)
    if not columns or not len(columns[0]):
        raise InputError("the table has no rows or no columns")
    names = names if named else [f"x{i}" for i in range(len(columns))]
    return Frame(names, list(map(_values, names, columns)), named)


def check_distinct(names: Sequence[str]) -> None:
    """Refuses column names that repeat."""
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}")


def warn_of_spellings(owner: str, labels: Sequence[Any]) -> None:
    """Warns of labels such as `Red` and `red`. They stay apart, as `AA` and `Aa` may need to."""
    first: dict[str, Any] = {}
    for label in labels:
        if (other := first.setdefault(name_key(str(label)), label)) is not label:
            warn(f"{owner} has both {other!r} and {label!r}, which count as different values")
            return


def schema_of(
    frame: Frame, nominal: Collection[str | int] = (), missing: Collection[str] = ()
) -> Schema:
    """Decides how to encode each column of a training frame.

    Args:
        frame: The training rows. Text columns are nominal.
        nominal: Further nominal columns, by name, by number or as a mask.
        missing: The words that the frame's reader took as missing text.
    """
    given = [nominal] if isinstance(nominal, str) else list(nominal)
    if any(isinstance(each, bool | np.bool_) for each in given):
        if [np.asarray(each).dtype for each in given] != [np.dtype(bool)] * len(frame.names):
            raise InputError(f"a mask for `nominal` needs {len(frame.names)} truth values")
        given = [name for name, chosen in zip(frame.names, given, strict=True) if chosen]
    chosen = {name_of(frame, each) for each in given}
    columns = []
    for name, values in zip(frame.names, frame.values, strict=True):
        if name in chosen or values.dtype == object:
            categories = _categories(name, _texts(values), name in chosen)
            columns.append(Column(name, categories, missing=tuple(sorted(missing))))
        elif np.isnan(values).all():
            warn(f"left out the column {name!r}, which is empty")
            columns.append(Column(name, ()))
        else:
            columns.append(Column(name, None, float(np.nanmedian(values))))
    schema = Schema(tuple(columns))
    if not 1 <= len(schema.inputs) <= MAX_INPUTS:
        raise InputError(f"a model needs 1 to {MAX_INPUTS:,} inputs, not {len(schema.inputs):,}")
    return schema


def name_of(frame: Frame, column: str | int) -> str:
    """The name of a column that is given by name or by number."""
    if isinstance(column, int | np.integer) and 0 <= column < len(frame.names):
        return frame.names[column]
    if column not in frame.names:
        raise unknown("column", column, frame.names[:50])
    return str(column)


def _categories(name: str, texts: np.ndarray, asked: bool) -> tuple[str, ...]:
    found = sorted(set(texts))
    if asked and len(found) > MAX_NAMED_CATEGORIES:
        limit = f"the limit is {MAX_NAMED_CATEGORIES:,}"
        raise InputError(f"{name!r} has {len(found):,} categories; {limit}")
    if not asked and (len(found) > MAX_CATEGORIES or len(found) == len(texts) > 10):
        warn(f"left out the text column {name!r}: {len(found):,} values are too many categories")
        return ()
    warn_of_spellings(f"the column {name!r}", found)
    return tuple(found)


def _values(name: str, column: Any) -> np.ndarray:
    values = np.asarray(column)
    if values.dtype.kind in "mMc":
        raise InputError(f"the column {name!r} holds {values.dtype}; give it as real numbers")
    is_nominal = str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))
    if is_nominal or values.dtype.kind not in "biuf":
        cells = [np.nan if _is_missing(cell) else cell for cell in values.tolist()]
        values = np.array(cells, object)
        if is_nominal or any(isinstance(cell, str) for cell in cells):
            return _texts(values)
    try:
        numbers = values.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the column {name!r} holds neither numbers nor text: {error}") from None
    if (np.abs(numbers) > MAX_MAGNITUDE).any():
        raise InputError(f"the column {name!r} holds infinity, or a number beyond {MAX_MAGNITUDE}")
    return numbers


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _texts(values: np.ndarray) -> np.ndarray:
    spelled = functools.cache(lambda cell: identifier(cell) if cell == cell else "")
    return np.array([spelled(cell) for cell in values.tolist()], object)


def _as_fitted(column: Column, values: np.ndarray) -> np.ndarray:
    if column.categories is not None:
        texts = _texts(values)
        if column.missing:
            texts[[text.casefold() in column.missing for text in texts]] = ""
        if new := sorted(set(texts) - set(column.categories)):
            warn(f"{column.name!r} has categories that the model never saw, such as {new[0]!r}")
        return texts
    if values.dtype == object:
        raise InputError(f"the column {column.name!r} holds text, but the model needs numbers")
    if np.isnan(values).any():
        warn(f"took missing values of {column.name!r} as {column.fill:g}, its median in training")
    return np.where(np.isnan(values), column.fill, values)
