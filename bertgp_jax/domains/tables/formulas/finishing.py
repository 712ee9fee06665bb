"""Makes an evolved formula fit to read: fitted to all rows, simplified, with short constants."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import scipy  # its subpackages load when they are used

from bertgp_jax.analysis import algebra, lossy
from bertgp_jax.domains.tables.formulas.problem import EXACT
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.values import Path, ValuesFn, replaced, subtrees

TOLERANCE = 0.002
"""By what share pruning and rounding together may raise the loss."""


@dataclasses.dataclass(frozen=True)
class Finisher:
    """Refits and shortens formulas for one target, in float64.

    Attributes:
        values: Gives an expression's value on each row.
        target: `[rows]` The values to fit.
        logistic: Whether formulas give the target's log-odds.
        weights: The rows' weights, whose mean is 1.
        admits: Whether a formula keeps the user's constraints. No change breaks them.
        free: Which of a formula's nodes may be fitted, where a grammar has literals.
    """

    values: ValuesFn
    target: np.ndarray
    logistic: bool
    weights: np.ndarray | float = 1.0
    admits: Callable[[Expression], bool] = lambda formula: True
    free: Callable[[Expression], np.ndarray] | None = None

    @functools.cached_property
    def floor(self) -> float:
        """The least loss that counts: anything lower is the search's rounding error."""
        return float(max(EXACT * self.target.var(), (1e-15 * self.target.mean()) ** 2, 1e-300))

    def loss(self, formula: Expression) -> float:
        """The mean squared error or deviance; inf for a formula that is not finite."""
        with np.errstate(all="ignore"):
            loss = float(np.mean(self._residuals(formula) ** 2))
        return max(loss, self.floor) if loss == loss else np.inf

    def refitted(self, formula: Expression) -> Expression:
        """Refits the free constants by a few steps of nonlinear least squares, if that helps."""
        paths = self._constants(formula)
        start, unit = [*paths.values()], self.loss(formula) ** 0.5
        if not start or not np.isfinite(unit):
            return formula

        def residuals(constants: np.ndarray) -> np.ndarray:
            found = self._residuals(_with_constants(formula, paths, constants)) / unit
            return np.nan_to_num(found, nan=1e9).clip(-1e9, 1e9)

        with np.errstate(all="ignore"):
            fit = scipy.optimize.least_squares(
                residuals, start, x_scale="jac", max_nfev=5, ftol=1e-4
            )
        return self._better(formula, _with_constants(formula, paths, fit.x))

    def reweighted(self, formula: Expression) -> Expression:
        """Solves linear least squares for the weights of the terms of the outermost sum."""
        paths = [path for path in self._constants(formula) if _is_weight(formula, path)]
        if self.logistic or not paths:
            return formula
        picks = np.vstack([np.zeros(len(paths)), np.eye(len(paths))])
        rest, *terms = (self._residuals(_with_constants(formula, paths, x)) for x in picks)
        with np.errstate(all="ignore"):
            columns = np.transpose(terms - rest)
            norms = np.linalg.norm(columns, axis=0).clip(1e-300)
        if not np.isfinite(norms).all():
            return formula
        best = np.linalg.lstsq(columns / norms, -rest)[0] / norms
        return self._better(formula, _with_constants(formula, paths, best))

    def shortened(self, formula: Expression) -> Expression:
        """Simplifies, prunes and rounds a formula, raising its loss by `TOLERANCE` at most."""
        limit = self.loss(formula) * (1 + TOLERANCE)
        if not np.isfinite(limit):
            return formula
        formula = self._exactly(formula)
        pruned = [*lossy.numerical(formula, self.values, TOLERANCE)]
        formula = next((each for each in pruned[::-1] if self._within(each, limit)), formula)
        for path, node in list(subtrees(formula)):
            if not isinstance(node.head, str):
                options = (replaced(formula, path, Expression(x)) for x in _roundings(node.head))
                formula = next((each for each in options if self._within(each, limit)), formula)
        shorter = self._exactly(formula)
        shorter = tidy if self.admits(tidy := shorter.fold(_tidied)) else shorter
        # Merged constants are long again.
        if shorter.size < formula.size:
            return self.shortened(shorter)
        return min(shorter, formula, key=_most_digits)

    def _within(self, formula: Expression, limit: float) -> bool:
        return self.loss(formula) <= limit and self.admits(formula)

    def _better(self, formula: Expression, other: Expression) -> Expression:
        return other if self._within(other, self.loss(formula)) else formula

    def _constants(self, formula: Expression) -> dict[Path, float]:
        free = self.free(formula) if self.free else np.ones(formula.size, bool)
        nodes = itertools.compress(subtrees(formula), free)
        return {path: node.head for path, node in nodes if not isinstance(node.head, str)}

    def _exactly(self, formula: Expression) -> Expression:
        """Simplifies by algebra, unless floating-point rounding then raises the loss."""

        def folded(node: Expression, parts: list[Expression]) -> Expression:
            node = Expression(node.head, tuple(parts))
            constant = parts and not node.terminals and np.isfinite(self.values(node)[0])
            return Expression(float(self.values(node)[0])) if constant else node

        simpler = algebra.simplified(formula.fold(folded))
        simpler = min(algebra.expanded(simpler), simpler, key=lambda each: each.size)
        return simpler if self._within(simpler, self.loss(formula) * (1 + 1e-6)) else formula

    def _residuals(self, formula: Expression) -> np.ndarray:
        score, y = self.values(formula), self.target
        if not self.logistic:
            return (score - y) * self.weights**0.5
        xlogy = scipy.special.xlogy
        excess = np.logaddexp(0, score) - y * score + xlogy(y, y) + xlogy(1 - y, 1 - y)
        return np.sign(scipy.special.expit(score) - y) * np.sqrt(2 * np.abs(excess) * self.weights)


def _with_constants(formula: Expression, paths: Iterable[Path], values: np.ndarray) -> Expression:
    for path, value in zip(paths, values.tolist(), strict=True):
        formula = replaced(formula, path, Expression(value))
    return formula


def _is_weight(formula: Expression, path: Path) -> bool:
    while path and formula.head in ("+", "-"):
        formula, path = formula.arguments[path[0]], path[1:]
    return not path or (len(path) == 1 and formula.head == "*" and bool(formula.terminals))


def _most_digits(formula: Expression) -> int:
    numbers = (node for node, _ in formula.nodes() if not isinstance(node.head, str))
    return max((len(node.label.lstrip("-")) for node in numbers), default=0)


def _roundings(value: float) -> Iterator[float]:
    yield 0.0
    yield from dict.fromkeys(float(f"{value:.{digits}g}") for digits in (1, 2, 3, 4, 5, 7, 10))


def _tidied(node: Expression, parts: list[Expression]) -> Expression:
    """Rewrites `a + -2 * b` as `a - 2 * b`, and `b * 2` as `2 * b`."""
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
