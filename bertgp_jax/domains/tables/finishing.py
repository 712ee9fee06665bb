"""Makes an evolved formula fit to read: fitted to all rows, simplified, with short constants."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import scipy  # its subpackages load when they are used

from bertgp_jax.analysis import algebra, lossy
from bertgp_jax.domains.tables.formula_problem import EXACT
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.values import ValuesFn, replaced, subtrees

TOLERANCE = 0.002
"""By what share pruning and rounding together may raise the loss."""


@dataclasses.dataclass(frozen=True)
class Finisher:
    """For one target, in float64. `logistic` says that formulas give its log-odds."""

    values: ValuesFn
    target: np.ndarray
    logistic: bool

    @functools.cached_property
    def floor(self) -> float:
        """A lower loss is the search's rounding."""
        return float(max(EXACT * self.target.var(), (1e-15 * self.target.mean()) ** 2, 1e-300))

    def loss(self, formula: Expression) -> float:
        """The mean squared error or deviance; inf for a formula that is not finite."""
        with np.errstate(all="ignore"):
            loss = float(np.mean(self._residuals(formula) ** 2))
        return max(loss, self.floor) if loss == loss else np.inf

    def refitted(self, formula: Expression) -> Expression:
        start = [node.head for node, _ in formula.nodes() if not isinstance(node.head, str)]
        unit = self.loss(formula) ** 0.5
        if not start or not np.isfinite(unit):
            return formula

        def residuals(constants: np.ndarray) -> np.ndarray:
            found = self._residuals(_with_constants(formula, constants)) / unit
            return np.nan_to_num(found, nan=1e9).clip(-1e9, 1e9)

        with np.errstate(all="ignore"):
            fit = scipy.optimize.least_squares(
                residuals, start, x_scale="jac", max_nfev=5, ftol=1e-4
            )
        return min(formula, _with_constants(formula, fit.x), key=self.loss)

    def shortened(self, formula: Expression) -> Expression:
        limit = self.loss(formula) * (1 + TOLERANCE)
        if not np.isfinite(limit):
            return formula
        formula = self._exactly(formula)
        pruned = [*lossy.numerical(formula, self.values, TOLERANCE)]
        formula = next((each for each in pruned[::-1] if self.loss(each) <= limit), formula)
        for path, node in list(subtrees(formula)):
            if not isinstance(node.head, str):
                options = (replaced(formula, path, Expression(x)) for x in _roundings(node.head))
                formula = next((each for each in options if self.loss(each) <= limit), formula)
        shorter = self._exactly(formula).fold(_tidied)
        # Merged constants are long again.
        return self.shortened(shorter) if shorter.size < formula.size else shorter

    def _exactly(self, formula: Expression) -> Expression:
        """Algebra is exact over the reals, so its rounding is checked."""

        def folded(node: Expression, parts: list[Expression]) -> Expression:
            node = Expression(node.head, tuple(parts))
            constant = parts and not node.terminals and np.isfinite(self.values(node)[0])
            return Expression(float(self.values(node)[0])) if constant else node

        simpler = algebra.simplified(formula.fold(folded))
        simpler = min(algebra.expanded(simpler), simpler, key=lambda each: each.size)
        return simpler if self.loss(simpler) <= self.loss(formula) * (1 + 1e-6) else formula

    def _residuals(self, formula: Expression) -> np.ndarray:
        score, y = self.values(formula), self.target
        if not self.logistic:
            return score - y
        xlogy = scipy.special.xlogy
        excess = np.logaddexp(0, score) - y * score + xlogy(y, y) + xlogy(1 - y, 1 - y)
        return np.sign(scipy.special.expit(score) - y) * np.sqrt(2 * np.abs(excess))


def _with_constants(formula: Expression, constants: np.ndarray) -> Expression:
    left = constants.tolist()  # `fold` meets them last first
    return formula.fold(
        lambda e, parts: Expression(e.head if isinstance(e.head, str) else left.pop(), tuple(parts))
    )


def _roundings(value: float) -> Iterator[float]:
    yield 0.0
    yield from dict.fromkeys(float(f"{value:.{digits}g}") for digits in (1, 2, 3, 4, 5, 7, 10))


def _tidied(node: Expression, parts: list[Expression]) -> Expression:
    """`a + -2 * b` as `a - 2 * b`, and `b * 2` as `2 * b`."""
    if node.head == "*" and not isinstance(parts[1].head, str):
        parts.reverse()
    if node.head in ("+", "-") and (opposite := _positive(parts[1])):
        return Expression("-" if node.head == "+" else "+", (parts[0], opposite))
    return Expression(node.head, tuple(parts))


def _positive(term: Expression) -> Expression | None:
    """The term without its leading minus sign, if it has one."""
    if not isinstance(term.head, str):
        return Expression(-term.head) if term.head < 0 else None
    first = _positive(term.arguments[0]) if term.head in ("*", "/") else None
    return Expression(term.head, (first, term.arguments[1])) if first else None
