"""One formula's target, a number or a truth, and how the search's float32 sees the rows."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from bertgp_jax.backend.batching import capacity
from bertgp_jax.domains.tables.formulas.finishing import Finisher
from bertgp_jax.domains.tables.formulas.problem import BLOCK, Rows, line_of, padded_rows, ranges_of
from bertgp_jax.domains.tables.models.model import renamed, values_on
from bertgp_jax.domains.tables.models.scores import Weights, shuffled
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.expression import Expression

MAX_ROWS, MAX_CELLS = 2**17, 2**25
"""The search sees a random sample of a larger table."""
FINISHING_ROWS = 10_000


class FormulaTarget:
    """One formula's target: it prepares the rows for the search, and finishes the formulas.

    Args:
        inputs: `[rows, inputs]` The training rows.
        target: `[rows]` Numbers, or truth values whose log-odds are fitted.
        weights: `[rows]` The rows' weights, if they differ.
        seed: Orders the rows, and samples a large table.
        scaled: Whether each formula gets a factor and an offset.
        verbatim: Whether formulas must stay as they were evolved, with nothing added.
    """

    def __init__(
        self,
        inputs: np.ndarray,
        target: np.ndarray,
        weights: Weights,
        seed: int,
        scaled: bool,
        verbatim: bool,
    ) -> None:
        self.inputs, self.logistic, self.verbatim = inputs, target.dtype == bool, verbatim
        order = shuffled(seed, len(target), target if self.logistic else None)
        self.order = order[: min(MAX_ROWS, MAX_CELLS // capacity(inputs.shape[1], 16))]
        self.weights = None if weights is None else weights[self.order] / weights[self.order].mean()
        self.target, self.scaled = target[self.order], scaled and not verbatim
        if self.logistic:
            self.target = _softened(self.target, 1 if self.weights is None else self.weights)
        centre = float(np.average(self.target, weights=self.weights))
        self.spread = np.average((self.target - centre) ** 2, weights=self.weights) ** 0.5 or 1.0
        self.constant = Expression(
            float(np.log(centre / (1 - centre))) if self.logistic else centre
        )
        standardised = self.scaled and not self.logistic
        self.shift, self.scale = (centre, float(self.spread)) if standardised else (0.0, 1.0)

    @functools.cached_property
    def terminals(self) -> dict[str, Expression]:
        """What each terminal stands for: its input, rescaled if float32 needs that."""
        columns = {f"x{i}": x for i, x in enumerate(self.inputs[self.order].T)}
        return {k: Expression(k) if self.verbatim else in_range(k, x) for k, x in columns.items()}

    @functools.cached_property
    def ranges(self) -> np.ndarray:
        """`[inputs, 2]` Each input's least and greatest value, as the search sees them."""
        return np.stack([*map(values_on(ranges_of(self.inputs).T), self.terminals.values())])

    def rows(self) -> Rows:
        """The padded rows that the search fits."""
        seen = np.stack([*map(values_on(self.inputs[self.order]), self.terminals.values())], axis=1)
        unit = 1.0 if self.logistic else (self.spread / self.scale) ** 2
        target = (self.target - self.shift) / self.scale
        return padded_rows(seen, target, self.ranges, unit, self.weights)

    def draft(self, genome: Any, individual: Population) -> Expression:
        """An individual's formula with its scaling, in the table's own values."""
        tree = renamed(genome.expressions(individual.genomes)[0], self.terminals)
        middle, factor, offset = map(float, line_of(individual.extras))
        line = self.scale * factor, self.scale * (offset - factor * middle) + self.shift
        if not self.scaled or not np.isfinite(line).all():
            return tree
        return Expression("+", (Expression("*", (Expression(line[0]), tree)), Expression(line[1])))

    def finished(
        self,
        drafts: list[Expression],
        refits: bool,
        admits: Callable[[Expression], bool],
        free: Callable[[Expression], np.ndarray] | None,
        is_unfitted: bool = False,
    ) -> list[tuple[Expression, float]]:
        """Shortens the admitted drafts and the constant model, and gives each with its loss.

        Args:
            drafts: Formulas from `draft`.
            refits: Whether their constants may be fitted again, on more rows.
            admits: Whether a formula keeps the user's constraints.
            free: Which of a formula's nodes may be fitted, where a grammar has literals.
            is_unfitted: Whether the drafts need that fit even on a small table.
        """
        whole, some = self._finisher(slice(None)), self._finisher(slice(FINISHING_ROWS))
        some = dataclasses.replace(some, admits=admits, free=free)
        drafts = [*filter(admits, drafts)] if np.ptp(self.target) or self.verbatim else []
        if refits and (len(self.order) > BLOCK or self.verbatim or is_unfitted):
            drafts = [*map(some.refitted, drafts)]
        if self.verbatim:
            drafts = [*map(some.reweighted, drafts)]
        shortened = map(some.shortened, [*filter(admits, [self.constant]), *drafts])
        return [(each, whole.loss(each)) for each in shortened]

    def _finisher(self, rows: slice) -> Finisher:
        weights = 1.0 if self.weights is None else self.weights[rows] / self.weights[rows].mean()
        values = values_on(self.inputs[self.order[rows]])
        return Finisher(values, self.target[rows], self.logistic, weights)


def _softened(truths: np.ndarray, weights: Any) -> np.ndarray:
    """Platt's targets, a little inside 0 and 1, so that separable classes get finite odds."""
    true, false = ((weights * each).sum() for each in (truths, ~truths))
    return np.where(truths, 1 - 1 / (true + 2), 1 / (false + 2))


def in_range(name: str, column: np.ndarray) -> Expression:
    """The input as the search sees it: shifted or scaled, where float32 would lose it."""
    centre, spread, term = float(column.mean()), float(column.std()), Expression(name)
    if np.ptp(column) and abs(centre) > 1e3 * spread:
        centre = round(centre, -int(np.floor(np.log10(spread or abs(centre)))))
        term = Expression("-", (term, Expression(centre)))
    magnitude = spread if np.ptp(column) else abs(centre)
    if magnitude and not 1e-6 < magnitude < 1e6:
        term = Expression("*", (Expression(float(f"1e{-round(np.log10(magnitude))}")), term))
    return term
