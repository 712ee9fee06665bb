"""Explains any `predict` function by readable models that mimic it.

Globally after Evans, Xue and Zhang (GECCO 2019); locally after Ferreira, Guimarães and Silva's
GPX (CEC 2020). Their fidelity is measured on rows that the search has not seen.
"""

import dataclasses
import itertools
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.tables.data.columns import Frame, frame_of, schema_of
from bertgp_jax.domains.tables.data.examples import (
    MAX_CLASSES,
    Target,
    class_target,
    numeric_target,
)
from bertgp_jax.domains.tables.explainers.black_box import PredictFn, answers_of, like, row_of
from bertgp_jax.domains.tables.fit import FitSettings, TreeSettings
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.models.model import Model
from bertgp_jax.errors import InputError

MAX_SAMPLES = 1_000_000


class Mimic(NamedTuple):
    """A model, and its fidelity on unseen rows: a tree's macro F1, or a formula's R²."""

    model: Model
    fidelity: float


@dataclasses.dataclass(frozen=True)
class Mimicry:
    """The chosen model with its fidelity, and the front from the smallest to the most faithful.

    The choice does not look at the fidelity, which is thus a fair estimate.
    """

    model: Model
    fidelity: float
    front: list[Mimic]

    def __str__(self) -> str:
        measure = "F1" if self.model.leaves else "R²"
        return f"{self.model}\nfidelity on unseen rows: {measure} = {self.fidelity:.3f}"


def explain_globally(
    predict: PredictFn,
    X: Any,
    *,
    held_out: float = 0.25,
    bins: int = 3,
    nominal: Collection[str | int] = (),
    **settings: Any,
) -> Mimicry:
    """Evolves small decision trees that mimic `predict` on the rows of `X`.

    Args:
        predict: Takes `X`. It may give classes; a score for each class, of which the highest
            counts; or numbers, which are cut at their quantiles into `bins` ranges.
        X: An array or a data frame.
        held_out: The share of the rows that only measure fidelity.
        nominal: Columns of numbers that are categories, by name or number.
        settings: The search's settings, such as `max_splits` and `seed`.
    """
    search, frame = TreeSettings(**settings), frame_of(X)
    if not 0 < held_out < 1 or bins not in range(2, MAX_CLASSES + 1):
        raise InputError(f"held_out must lie between 0 and 1, and bins in 2..{MAX_CLASSES}")
    target = _classes(answers_of(predict, X, frame.height), bins)
    train, test = scores.held_out_split(search.seed, frame.height, held_out, target.labels)
    if not len(test):
        raise InputError(f"{frame.height} rows are too few to hold any out")
    models, chosen, _ = search.fit(frame.rows(train), target.rows(train), nominal)
    labels = [model.predict_proba(frame.rows(test)).argmax(axis=1) for model in models]
    return _mimicry(models, [scores.macro_f1(target.values[test], x) for x in labels], chosen)


def explain_locally(
    predict: PredictFn,
    x: Any,
    X: Any,
    *,
    scale: float = 0.5,
    samples: int = 500,
    output: int | None = None,
    nominal: Collection[str | int] = (),
    **settings: Any,
) -> Mimicry:
    """Evolves formulas that mimic `predict` around the row `x`.

    Args:
        predict: Takes rows of the kind of `X`. It may give numbers; several outputs, such as
            probabilities; or classes, and then the formula is for the chance of the class at `x`.
        x: One row.
        X: The data, whose spread sets the size of the neighbourhood.
        scale: The samples are normal around `x`, with this many of each column's standard
            deviations. Nominal columns stay as they are.
        samples: How many to fit to. As many again check the choice, and as many the fidelity.
        output: Which of several outputs to explain; by default the highest at `x`.
        nominal: Columns of numbers that are categories, by name or number.
        settings: The search's settings, such as `max_nodes` and `seed`.
    """
    search, frame = FitSettings(**settings), frame_of(X)
    if not 0 < scale < np.inf or samples not in range(2, MAX_SAMPLES + 1):
        raise InputError(f"scale must be positive, and samples must lie in 2..{MAX_SAMPLES:,}")
    around = neighbourhood(x, frame, nominal, scale, 1 + 3 * samples, search.seed)
    values = _numbers(answers_of(predict, like(X, around), around.height), output)
    train, check, test = np.arange(1, 1 + 3 * samples).reshape(3, samples)
    target = numeric_target(values)
    models, chosen, _ = search.fit(around.rows(train), target.rows(train), nominal)

    def fidelities(rows: np.ndarray) -> list[float]:
        return [scores.r_squared(values[rows], each.predict(around.rows(rows))) for each in models]

    # A formula can soar between its samples, so a smaller one that holds up better replaces it.
    return _mimicry(models, fidelities(test), int(np.argmax(fidelities(check)[: chosen + 1])))


def neighbourhood(
    x: Any, frame: Frame, nominal: Collection[str | int], scale: float, count: int, seed: int
) -> Frame:
    """A frame of `count` rows: the row `x` itself, and then normal samples around it."""
    rng, columns, values = np.random.default_rng(seed), schema_of(frame, nominal).columns, []
    for column, value, known in zip(columns, row_of(x, frame, columns), frame.values, strict=True):
        if column.categories is None:
            noise = np.append(0, rng.normal(size=count - 1))
            values.append(value + scale * np.nanstd(known) * noise)
        else:
            values.append(np.full(count, value, known.dtype))
    return frame._replace(values=values)


def _mimicry(models: list[Model], fidelities: list[float], chosen: int) -> Mimicry:
    front = list(map(Mimic, models, fidelities))
    return Mimicry(*front[chosen], front)


def _classes(answers: np.ndarray, bins: int) -> Target:
    if answers.ndim == 2:
        return class_target(answers.argmax(axis=1))
    distinct = np.unique(answers)
    whole = answers.dtype.kind != "f" or (distinct % 1 == 0).all()
    if answers.dtype.kind not in "fiu" or len(distinct) <= (MAX_CLASSES if whole else bins):
        return class_target(answers)
    cuts = np.quantile(answers, np.arange(1, bins) / bins, method="lower")
    cuts = np.unique(np.minimum(cuts, distinct[-2]))
    digits = next(n for n in range(4, 18) if len({f"{x:.{n}g}" for x in cuts}) == len(cuts))
    ends = [f"{cut:.{digits}g}" for cut in cuts]
    middle = (f"{low} to {high}" for low, high in itertools.pairwise(ends))
    return Target(
        np.searchsorted(cuts, answers), (f"up to {ends[0]}", *middle, f"above {ends[-1]}")
    )


def _numbers(answers: np.ndarray, output: int | None) -> np.ndarray:
    """The values to fit, from answers whose first row is the one to explain."""
    if output is not None and (answers.ndim == 1 or output not in range(answers.shape[1])):
        raise InputError(f"predict has no output {output!r}")
    if answers.ndim == 2:
        return answers[:, answers[0].argmax() if output is None else output].astype(float)
    return (answers if answers.dtype.kind == "f" else answers == answers[0]).astype(float)
