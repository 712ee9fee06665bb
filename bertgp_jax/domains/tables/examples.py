"""A table's rows as examples to learn from: their inputs, and a number or class to predict."""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables.columns import (
    MAX_MAGNITUDE,
    Frame,
    Schema,
    schema_of,
    warn_of_spellings,
)
from bertgp_jax.domains.tables.reading import read_data
from bertgp_jax.errors import InputError, tell, warn

MAX_CLASSES = 64


class Target(NamedTuple):
    values: np.ndarray  # numbers, or places in `classes`
    classes: tuple[Any, ...] = ()
    name: str = ""
    weights: np.ndarray | None = None

    @property
    def evidence(self) -> float:
        """How many rows it counts as. Whole weights repeat their rows; others are relative."""
        if self.weights is None or (self.weights % 1).any():
            return len(self.values)
        return float(self.weights.sum())

    @property
    def price(self) -> float:
        """Of one more part of a model, in the Bayesian information criterion of a row."""
        return 0.5 * math.log(self.evidence) / self.evidence

    @property
    def labels(self) -> np.ndarray | None:
        return self.values if self.classes else None

    def rows(self, at: np.ndarray) -> "Target":
        weights = None if self.weights is None else self.weights[at]
        return self._replace(values=self.values[at], weights=weights)

    def totals(self, at: Any = slice(None)) -> np.ndarray:
        """The weight of each class among these rows."""
        own = self.rows(at)
        return np.bincount(own.values, own.weights, len(self.classes))


def numeric_target(values: np.ndarray) -> Target:
    if not (np.abs(values) <= MAX_MAGNITUDE).all():
        raise InputError(f"the target holds NaN, infinity or a number beyond {MAX_MAGNITUDE}")
    if 0 < np.ptp(values) < 1 / MAX_MAGNITUDE:
        raise InputError(f"the target varies by less than {1 / MAX_MAGNITUDE:g}; rescale it")
    return Target(values.astype(float))


def class_target(values: np.ndarray) -> Target:
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"the target has {len(classes):,} classes; the limit is {MAX_CLASSES}")
    warn_of_spellings("the target", classes.tolist())
    return Target(labels, tuple(classes.tolist()))


class Examples(NamedTuple):
    """The training rows, and which part of the problem one search takes on."""

    schema: Schema
    inputs: np.ndarray  # [rows, inputs]
    target: Target
    kept: np.ndarray  # the numbers of the inputs that the search sees
    importances: dict[str, float] | None = None  # by which those were selected
    turn: int = 0  # of several formulas, each for one class, the one to search for
    left: np.ndarray | None = None  # of a list of rules, the rows that those before do not cover

    def rows(self, at: np.ndarray) -> "Examples":
        return self._replace(inputs=self.inputs[at], target=self.target.rows(at))

    def merged(self) -> "Examples":
        """With equal rows as one of their total weight, so that repeating a row is weighting it."""
        weights = np.ones(len(self.inputs)) if self.target.weights is None else self.target.weights
        table = np.ascontiguousarray(np.c_[self.inputs, self.target.values]) + 0.0
        whole_rows = table.view(f"V{table[0].nbytes}").ravel()
        _, firsts, groups = np.unique(whole_rows, return_index=True, return_inverse=True)
        if ((totals := np.bincount(groups, weights)) == 1).all():
            return self._replace(target=self.target._replace(weights=None))
        distinct = self.rows(firsts)
        return distinct._replace(target=distinct.target._replace(weights=totals))


def examples_of(frame: Frame, target: Target, nominal: Collection[str | int] = ()) -> Examples:
    schema = schema_of(frame, nominal)
    return Examples(schema, schema.encode(frame), target, np.arange(len(schema.inputs)))


def read_examples(config: ConfigDict, classes: bool) -> tuple[Frame, Target, list[str]]:
    """The features and the target of the rows that have one, and the columns taken as nominal."""
    files, table = config.files, config.table
    if len(files.train) != 1 or table.target is None:
        raise InputError("give one table with --train, and the column to predict with --target")
    data = read_data(files.train[0], [table.target], files).without_totals()

    def listed(entries: Iterable[str]) -> list[str]:
        words = ([entry] if entry in data.table.header else entry.split(",") for entry in entries)
        return [data.named(word.strip()) for group in words for word in group]

    name = data.named(table.target)
    left_out = {name, *listed(table.ignore)}
    names, nominal = [n for n in data.table.header if n not in left_out], listed(table.nominal)
    if not names:
        raise InputError(f"{data.table.source}: there is no column but the target")
    if classes and table.task == "regression":
        raise InputError("decision trees predict classes; they cannot do --task=regression")
    classifies = table.task == "classification" or classes or name in nominal
    numeric = {n for n in names if n not in nominal and data.looks_numeric(n)}
    if table.task == "regression" or (not classifies and data.looks_numeric(name)):
        numeric.add(name)
    frame = data.frame(
        [*names, name], numeric, "; correct it, or name the column in --nominal or --ignore"
    )
    values = frame.values.pop()
    known = ~np.isnan(values) if name in numeric else values != ""
    if not known.any():
        raise InputError(f"{data.table.source}: the column {name!r} is empty")
    if not known.all():
        line = data.table.rows[int(known.argmin())][0]
        warn(f"left out {(~known).sum():,} rows without {name!r}, the first on line {line}")
    values, frame = values[known], frame._replace(names=names).rows(known)
    if name in numeric and (table.task or set(values) != {0, 1}):
        target = numeric_target(values)
    else:
        target = class_target(values.astype(int) if name in numeric else values)
    kinds = {"numbers": [n for n in names if n in numeric]}
    kinds["categories"] = [n for n in names if n not in numeric]
    inputs = "; ".join(f"{kind}: {', '.join(own):.300}" for kind, own in kinds.items() if own)
    what = f"{len(target.classes)} classes" if target.classes else "a number"
    read = f"{frame.height:,} rows; the target {name!r} is {what}; {inputs}"
    tell(f"{data.table.source}: {read}{data.table.omissions()}")
    return frame, target._replace(name=name), [n for n in nominal if n in names]
