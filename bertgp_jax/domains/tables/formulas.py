"""Formulas as a task: for a number, or for the log-odds of each class against the rest."""

import functools
import math

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.analysis.choice import nondominated
from bertgp_jax.backend.batching import capacity
from bertgp_jax.domains.tables.examples import Target
from bertgp_jax.domains.tables.finishing import Finisher
from bertgp_jax.domains.tables.fitting import LOGISTIC, SQUARES
from bertgp_jax.domains.tables.formula_problem import BLOCK, EXACT, Rows, formulas, padded_rows
from bertgp_jax.domains.tables.model import Model, renamed, values_on
from bertgp_jax.domains.tables.scores import shuffled
from bertgp_jax.domains.tables.task import TableTask
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression, Rules, nodes
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Representation, Vocabulary
from bertgp_jax.genomes.tree.text import to_expression
from bertgp_jax.genomes.tree.tree import member

MAX_ROWS, MAX_CELLS = 2**17, 2**25
"""The search sees a random sample of a larger table."""
FINISHING_ROWS = 10_000
FUNCTIONS = ("+", "-", "*", "/", "sqrt", "log", "exp", "sin", "cos")


class Formulas(TableTask):
    """With more than two classes, each has a search of its own. The first is the run's."""

    name = "formula"
    roles: tuple[str, ...] = ("formula",)

    def prepare(self, config: ConfigDict) -> None:
        values, classes, _ = self.examples.target
        if len(classes) == 1:
            raise InputError("the target has only one class")
        targets = [values == c for c in range(len(classes) == 2, len(classes))] or [values]
        self._fits = [_Fit(self.seen, each, bool(classes), config) for each in targets]
        self._fit, self.searches = self._fits[self.examples.turn], len(targets)
        if len(targets) > 1:
            self.roles = tuple(f"class_{c + 1}" for c in range(len(targets)))
        self.objectives = ("log_loss" if classes else "squared_error",)
        self.baselines = {"a constant": [str(fit.constant) for fit in self._fits]}
        self.data, self.exact = self._fit.rows(), -np.inf if classes else 10 * EXACT
        config.trees.functions = config.trees.functions or FUNCTIONS
        functions = looked_up("function", config.trees.functions, FORMULA_FUNCTIONS)
        # With four terminals for each input or more, all inputs are drawn about equally often.
        terminals = tuple(f"x{i}" for i in range(4 * capacity(self.seen.shape[1], 16)))
        self.vocabulary = Vocabulary(Primitives(terminals, functions))

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        loss, fit = LOGISTIC if self._fit.logistic else SQUARES, self._fit.settings
        return formulas(genome.primitives, loss, fit.linear_scaling, fit.constant_steps)

    def express(self, genome: Representation, individual: Population) -> Rules:
        """The other classes' formulas are their constants."""
        own = self.original(self._fit.draft(self.vocabulary.primitives, individual))
        return tuple(own if fit is self._fit else fit.constant for fit in self._fits)

    def models(self, found: list[list[Population]]) -> list[tuple[Model, float]]:
        sums: list[tuple[Rules, float]] = [((), 0.0)]
        for fit, individuals in zip(self._fits, found, strict=True):
            front = fit.finished([fit.draft(self.vocabulary.primitives, x) for x in individuals])
            sums = [((*rules, each), total + loss) for rules, total in sums for each, loss in front]
            sums = [sums[i] for i in nondominated([(nodes(rules), loss) for rules, loss in sums])]
        # The misfit is twice the negative log-likelihood of a row, but for a constant.
        return [(self.model(x), loss if self._fit.logistic else math.log(loss)) for x, loss in sums]

    def rules_of(self, model: Model) -> Rules:
        return model.expressions

    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        return Model(self.examples.schema, rules, target.classes).error_on(inputs, target.values)


class _Fit:
    """One formula's target, a number or a truth, and how the search's float32 sees the rows."""

    def __init__(
        self, inputs: np.ndarray, target: np.ndarray, logistic: bool, config: ConfigDict
    ) -> None:
        order = shuffled(config.seed, len(target), target if logistic else None)
        self.order = order[: min(MAX_ROWS, MAX_CELLS // capacity(inputs.shape[1], 16))]
        self.inputs, self.logistic, self.settings = inputs, logistic, config.fit
        self.target = _softened(target[self.order]) if logistic else target[self.order]
        centre, self.spread = float(self.target.mean()), float(self.target.std()) or 1.0
        self.constant = Expression(float(np.log(centre / (1 - centre))) if logistic else centre)
        standardised = config.fit.linear_scaling and not logistic
        self.shift, self.scale = (centre, self.spread) if standardised else (0.0, 1.0)

    @functools.cached_property
    def terminals(self) -> dict[str, Expression]:
        return {f"x{i}": _in_range(f"x{i}", x) for i, x in enumerate(self.inputs[self.order].T)}

    def rows(self) -> Rows:
        seen = np.stack([*map(values_on(self.inputs[self.order]), self.terminals.values())], axis=1)
        unit = 1.0 if self.logistic else (self.spread / self.scale) ** 2
        return padded_rows(seen, (self.target - self.shift) / self.scale, unit)

    def draft(self, primitives: Primitives, individual: Population) -> Expression:
        """Its tree with its scaling, on the table's own values."""
        tree = renamed(to_expression(primitives, member(individual.genomes, 0)), self.terminals)
        middle, factor, offset = map(float, individual.extras)
        line = self.scale * factor, self.scale * (offset - factor * middle) + self.shift
        if not self.settings.linear_scaling or not np.isfinite(line).all():
            return tree
        return Expression("+", (Expression("*", (Expression(line[0]), tree)), Expression(line[1])))

    def finished(self, drafts: list[Expression]) -> list[tuple[Expression, float]]:
        """The front, smallest first, with each formula's mean squared error or deviance."""
        inputs, sample = self.inputs[self.order], slice(FINISHING_ROWS)
        finisher = Finisher(values_on(inputs[sample]), self.target[sample], self.logistic)
        drafts = drafts if np.ptp(self.target) else []
        if len(inputs) > BLOCK and self.settings.constant_steps:
            drafts = [*map(finisher.refitted, drafts)]
        loss = Finisher(values_on(inputs), self.target, self.logistic).loss
        front = [(each, loss(each)) for each in map(finisher.shortened, [self.constant, *drafts])]
        return [front[i] for i in nondominated([(each.size, value) for each, value in front])]


def _softened(truths: np.ndarray) -> np.ndarray:
    """Platt's targets, a little inside 0 and 1, so that separable classes get finite odds."""
    return np.where(truths, 1 - 1 / (truths.sum() + 2), 1 / ((~truths).sum() + 2))


def _in_range(name: str, column: np.ndarray) -> Expression:
    """The input as the search sees it: shifted or scaled, where float32 would lose it."""
    centre, spread, term = float(column.mean()), float(column.std()), Expression(name)
    if np.ptp(column) and abs(centre) > 1e3 * spread:
        centre = round(centre, -int(np.floor(np.log10(spread or abs(centre)))))
        term = Expression("-", (term, Expression(centre)))
    magnitude = spread if np.ptp(column) else abs(centre)
    if magnitude and not 1e-6 < magnitude < 1e6:
        term = Expression("*", (Expression(float(f"1e{-round(np.log10(magnitude))}")), term))
    return term
