"""A table's rows as examples to learn from: their inputs, and a number or class to predict."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.tables.data.columns import (
    MAX_MAGNITUDE,
    Frame,
    Schema,
    schema_of,
    warn_of_spellings,
)
from bertgp_jax.errors import InputError

MAX_CLASSES = 64


class Target(NamedTuple):
    """What a model is to predict: a number or a class for each row."""

    values: np.ndarray  # numbers, or indices into `classes`
    classes: tuple[Any, ...] = ()
    name: str = ""
    weights: np.ndarray | None = None  # only their ratios count
    observations: float = 1.0  # for each row, on average; more where equal rows were merged

    @property
    def evidence(self) -> float:
        """How many observations the rows stand for."""
        return max(round(self.observations * len(self.values)), 1)

    @property
    def price(self) -> float:
        """The Bayesian information criterion's penalty for one more parameter, for each row."""
        return 0.5 * math.log(self.evidence) / self.evidence

    @property
    def labels(self) -> np.ndarray | None:
        """Each row's class index, or None if the target is a number."""
        return self.values if self.classes else None

    def rows(self, at: np.ndarray) -> "Target":
        """The target of these rows."""
        weights = None if self.weights is None else self.weights[at]
        return self._replace(values=self.values[at], weights=weights)

    def totals(self, at: Any = slice(None)) -> np.ndarray:
        """The weight of each class among these rows."""
        own = self.rows(at)
        return np.bincount(own.values, own.weights, len(self.classes))


def numeric_target(values: np.ndarray) -> Target:
    """Makes the target of a regression, refusing values too large or too close to square."""
    if not (np.abs(values) <= MAX_MAGNITUDE).all():
        raise InputError(f"the target holds NaN, infinity or a number beyond {MAX_MAGNITUDE}")
    if 0 < np.ptp(values) < 1 / MAX_MAGNITUDE:
        raise InputError(f"the target varies by less than {1 / MAX_MAGNITUDE:g}; rescale it")
    return Target(values.astype(float))


def class_target(values: np.ndarray) -> Target:
    """Makes the target of a classification, numbering the classes in sorted order."""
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
    importances: dict[str, float] | None = None  # the scores by which those were selected
    turn: int = 0  # with a formula for each class, the one that this search is for
    left: np.ndarray | None = None  # for a list of rules, the rows that no earlier rule covers

    def rows(self, at: np.ndarray) -> "Examples":
        """The examples of these rows."""
        return self._replace(inputs=self.inputs[at], target=self.target.rows(at))

    def merged(self) -> "Examples":
        """Merges equal rows into one of their total weight, so that repeating is weighting.

        Equal rows are separate observations, unless a column has a fractional value of its own
        for each distinct row: such measurements do not coincide, so those rows are copies.
        """
        weights = np.ones(len(self.inputs)) if self.target.weights is None else self.target.weights
        table = np.ascontiguousarray(np.c_[self.inputs, self.target.values]) + 0.0
        whole_rows = table.view(f"V{table[0].nbytes}").ravel()
        _, firsts, groups = np.unique(whole_rows, return_index=True, return_inverse=True)
        totals = np.bincount(groups, weights)
        are_equal = bool((totals == totals[0]).all())
        distinct = self.rows(np.sort(firsts) if are_equal else firsts)
        are_copies = any((x % 1).any() and len(np.unique(x)) == len(x) for x in table[firsts].T)
        target = distinct.target._replace(
            weights=None if are_equal and (are_copies or len(firsts) == len(table)) else totals,
            observations=1.0 if are_copies else len(table) / len(firsts),
        )
        return distinct._replace(target=target)


def examples_of(
    frame: Frame,
    target: Target,
    nominal: Collection[str | int] = (),
    missing: Collection[str] = (),
) -> Examples:
    """Encodes a frame and its target as examples. `nominal` and `missing` are as in `schema_of`."""
    schema = schema_of(frame, nominal, missing)
    return Examples(schema, schema.encode(frame), target, np.arange(len(schema.inputs)))
