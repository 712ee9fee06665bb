"""Fits a front of models to a table, and chooses one of them."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.analysis.choice import nondominated
from bertgp_jax.errors import InputError, warn
from bertgp_jax.tabular import scores
from bertgp_jax.tabular.columns import MAX_MAGNITUDE, Frame, Schema, schema_of, warn_of_spellings
from bertgp_jax.tabular.decision_trees import evolve_trees
from bertgp_jax.tabular.formulas import Formula, evolve_formulas
from bertgp_jax.tabular.model import Model, renamed, values_on
from bertgp_jax.tabular.permutation import scaled_importance
from bertgp_jax.tabular.settings import Settings
from bertgp_jax.trees.expression import Expression

MAX_CLASSES = 64
STEP = 0.01
"""A model is on the front if its error is lower than the one before by this share."""


class Front(NamedTuple):
    """Models from the smallest to the most accurate, and the place of the one to use.

    `importances` has each input's scaled importance, if features were selected.
    """

    models: list[Model]
    chosen: int
    importances: dict[str, float] | None = None


class Target(NamedTuple):
    values: np.ndarray  # numbers, or places in `classes`
    classes: tuple[Any, ...] = ()

    @property
    def labels(self) -> np.ndarray | None:
        return self.values if self.classes else None

    def rows(self, at: np.ndarray) -> "Target":
        return self._replace(values=self.values[at])


def numeric_target(values: np.ndarray) -> Target:
    if not (np.abs(values) <= MAX_MAGNITUDE).all():
        raise InputError(f"the target holds NaN, infinity or a number beyond {MAX_MAGNITUDE}")
    return Target(values.astype(float))


def class_target(values: np.ndarray) -> Target:
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"the target has {len(classes):,} classes; the limit is {MAX_CLASSES}")
    warn_of_spellings("the target", classes.tolist())
    return Target(labels, tuple(classes.tolist()))


def fit_front(
    frame: Frame,
    target: Target,
    settings: Settings,
    trees: bool = False,
    nominal: Collection[str | int] = (),
) -> Front:
    """Formulas, or decision trees. Each search has the settings' whole budget."""
    if len(target.classes) == 1 and not trees:
        raise InputError("the target has only one class")
    schema = schema_of(frame, nominal)
    inputs, fit = schema.encode(frame), _trees if trees else _formulas
    kept, importances = np.arange(inputs.shape[1]), None
    if settings.feature_selection == "permutation":
        found = _importances(fit, schema, inputs, target, settings)
        importances = dict(zip(map(str, schema.inputs.values()), found.tolist(), strict=True))
        if (found > 0).any():
            kept = kept[found > 0]
        else:
            warn("no feature proved important, so the last search has them all")
    terminals = {f"x{i}": Expression(f"x{original}") for i, original in enumerate(kept)}
    front = fit(schema, inputs[:, kept], target, settings)
    models = [
        dataclasses.replace(
            model, expressions=tuple(renamed(e, terminals) for e in model.expressions)
        )
        for model in front.models
    ]
    return Front(models, front.chosen, importances)


def error_of(model: Model, inputs: np.ndarray, target: Target) -> float:
    """The model's kind of error, on encoded rows."""
    outputs = np.stack([*map(values_on(inputs), model.expressions)], axis=1)
    if not model.classes:
        return scores.squared_error(target.values, outputs[:, 0])
    chances = model.chances(outputs)
    if model.leaves:
        return 1 - scores.macro_f1(target.values, chances.argmax(axis=1))
    return scores.log_loss(target.values, chances)


_FitFn = Callable[[Schema, np.ndarray, Target, Settings], Front]


def _importances(
    fit: _FitFn, schema: Schema, inputs: np.ndarray, target: Target, settings: Settings
) -> np.ndarray:
    def learn(seed: int, train: np.ndarray, rest: np.ndarray) -> tuple[list[int], Any]:
        own = dataclasses.replace(settings, seed=seed)
        models, chosen, _ = fit(schema, inputs[train], target.rows(train), own)
        used = [int(name[1:]) for name in models[chosen].terminals]
        return used, lambda rows: error_of(models[chosen], rows, target.rows(rest))

    return scaled_importance(learn, inputs, target.labels, settings.selection_runs, settings.seed)


def _formulas(schema: Schema, inputs: np.ndarray, target: Target, settings: Settings) -> Front:
    """With more than two classes, each has a search of its own, against the rest."""
    count = len(target.classes)
    wanted = [target.values == c for c in range(count == 2, count)] or [target.values]
    sums: list[tuple[Formula, ...]] = [()]
    for values in wanted:
        front = evolve_formulas(inputs, values, bool(count), settings)
        sums = [(*parts, each) for parts in sums for each in front]
        points = [(sum(e.size for e, _ in s), sum(loss for _, loss in s)) for s in sums]
        sums = [sums[i] for i in nondominated(points)]
    models = [Model(schema, tuple(e for e, _ in parts), target.classes) for parts in sums]
    losses = [sum(loss for _, loss in parts) for parts in sums]
    # Twice the negative log-likelihood of a row, but for a constant.
    misfits = losses if count else [math.log(loss) for loss in losses]
    return _front(_scored(models, inputs, target), misfits, len(inputs), 0.5 * settings.parsimony)


def _trees(schema: Schema, inputs: np.ndarray, target: Target, settings: Settings) -> Front:
    found = evolve_trees(inputs, target.values, settings)
    models = [Model(schema, (tree,), target.classes, leaves) for tree, leaves in found]
    models = _scored(models, inputs, target)
    return _front(models, [each.error for each in models], len(inputs), 0.5 * settings.parsimony)


def _scored(models: list[Model], inputs: np.ndarray, target: Target) -> list[Model]:
    return [dataclasses.replace(each, error=error_of(each, inputs, target)) for each in models]


def _front(models: list[Model], misfits: Sequence[float], rows: int, parsimony: float) -> Front:
    """Chooses as the Bayesian information criterion does, with a price on each node or split."""
    kept: list[int] = []
    for i in sorted(range(len(models)), key=lambda i: (models[i].size, models[i].error)):
        if not kept or models[i].error < (1 - STEP) * models[kept[-1]].error:
            kept.append(i)
    price = parsimony * math.log(rows) / rows
    costs = [misfits[i] + price * models[i].size for i in kept]
    return Front([models[i] for i in kept], costs.index(min(costs)))
