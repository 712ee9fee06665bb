"""Decision trees as a task. In a rule, a split is `if(input - threshold, above, otherwise)`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables.data.columns import printable
from bertgp_jax.domains.tables.data.examples import Target
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.models.model import Model, values_on
from bertgp_jax.domains.tables.task import Found, TableTask
from bertgp_jax.domains.tables.trees import tree_problem
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.representation import Representation

MAX_ROWS = 2**15
"""The most rows that the search sees. A larger table is sampled at random."""
MAX_THRESHOLDS, MAX_TESTS = 128, 2**16
"""The most thresholds that are tried for one input, and for all inputs together."""


class _Node(NamedTuple):
    counts: np.ndarray  # of each class
    test: Expression | None = None
    branches: tuple["_Node", ...] = ()

    def expression(self, leaf: Callable[[np.ndarray], Any]) -> Expression:
        if not self.test:
            return Expression(float(leaf(self.counts)))
        return Expression("if", (self.test, *(each.expression(leaf) for each in self.branches)))


class DecisionTrees(TableTask):
    """Evolves a decision tree with one threshold in each split.

    A rule's leaf is the number of its class, from 0. A model's leaf has all classes' shares.
    """

    name, roles, objectives, needs_classes = "decision_tree", ("tree",), ("f1_error",), True
    measures, is_list = {"splits": tree_problem.splits}, False

    def prepare(self, config: ConfigDict) -> None:
        target = self.examples.target
        self.sample = _sample(config.seed, target)
        most = min(MAX_THRESHOLDS, MAX_TESTS // self.seen.shape[1])
        gaps = [_gaps(column, most) for column in self.seen[self.sample].T]
        self._tests = [(i, gap) for i, own in enumerate(gaps) for gap in own]
        thresholds, labels = [own[:, 0] for own in gaps], target.values[self.sample]
        self.data = tree_problem.tests_of(self.seen[self.sample], thresholds, labels)
        self.baselines = {"the commonest class": [str(target.totals().argmax())]}
        self.vocabulary, self.values = tree_problem.vocabulary(), values_on(self.seen)
        self.grown = functools.lru_cache(1)(self._grown)  # the champion seldom changes

    def test(self, number: int) -> Expression:
        """The test with this number, as `input - threshold`."""
        i, (low, high) = self._tests[number]
        return Expression("-", (Expression(f"x{i}"), Expression(short_between(low, high))))

    def splits_of(self, individual: Population) -> Expression:
        """An individual's tree, with 0 at every leaf."""
        tokens, split = individual.genomes.tokens[0].tolist(), tree_problem.IF
        nodes = (x for x in enumerate(tokens) if x[1] in (split, tree_problem.LEAF))

        def read() -> Expression:
            at, token = next(nodes)
            if token != split:
                return Expression(0.0)
            return Expression("if", (self.test(individual.extras[at]), read(), read()))

        return read()

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        return tree_problem.decision_trees()

    def express(self, genome: Representation, individual: Population) -> Rules:
        return (self.original(self.grown(self.splits_of(individual)).expression(np.argmax)),)

    def labelled(self, rule: Expression) -> Expression:
        names = {i: printable(repr(name)) for i, name in enumerate(self.examples.target.classes)}
        return _at_leaves(super().labelled(rule), lambda leaf: names.get(leaf, leaf))

    def models(self, genome: Any, found: Found) -> list[tuple[Model, float]]:
        models = map(self.model_of, [Expression(0.0), *map(self.splits_of, found[0])])
        return [(model, model.error) for model in models]

    def model_of(self, splits: Expression) -> Model:
        """Makes a model of a tree of splits, with the training rows' shares at its leaves."""
        counts: list[np.ndarray] = []

        def number(own: np.ndarray) -> int:
            counts.append(own)
            return len(counts) - 1

        tree, whole = self.grown(splits).expression(number), np.sum(counts)
        model = self.model([tree], tuple(tuple((x / x.sum()).tolist()) for x in counts))
        supports = tuple(min(float(x.sum() / whole), 1.0) for x in counts)
        return dataclasses.replace(model, supports=supports) if self.is_list else model

    def rules_of(self, model: Model) -> Rules:
        return (_at_leaves(model.expressions[0], lambda x: float(np.argmax(model.leaves[int(x)]))),)

    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        """One minus the macro F1; +inf for a rule that gives anything but a class."""
        called = values_on(inputs)(rules[0])
        if not np.isin(called, range(len(target.classes))).all():
            return np.inf
        return 1 - scores.macro_f1(target.values, called.astype(int), target.weights)

    def _grown(self, splits: Expression) -> _Node:
        """Counts the rows at each node. Drops splits that part no rows, or whose leaves agree."""

        def read(node: Expression, rows: np.ndarray) -> _Node:
            counts = self.examples.target.totals(rows)
            if not node.arguments:
                return _Node(counts)
            test, *branches = node.arguments
            above = self.values(test)[rows] > 0
            first, second = map(read, branches, (rows[above], rows[~above]))
            if above.all() or not above.any():
                return first if above.any() else second
            if not (first.test or second.test) and first.counts.argmax() == second.counts.argmax():
                return _Node(counts)
            return _Node(counts, test, (first, second))

        return read(splits, np.arange(len(self.seen)))


def _at_leaves(tree: Expression, change: Callable[[Any], Any]) -> Expression:
    if tree.head != "if":
        return Expression(change(tree.head), tree.arguments)
    test, *branches = tree.arguments
    return Expression("if", (test, *(_at_leaves(each, change) for each in branches)))


def _sample(seed: int, target: Target) -> np.ndarray:
    """The rows that the search counts. A row is repeated in proportion to its weight."""
    order = scores.shuffled(seed, len(target.values), target.values)
    if target.weights is None:
        return order[:MAX_ROWS]
    repeats = target.weights * (target.evidence / target.weights.sum())
    is_whole = np.allclose(repeats, repeats.round())
    count = int(min(target.evidence if is_whole else np.inf, max(8 * len(order), 512), MAX_ROWS))
    order = order[target.values[order].argsort(kind="stable")]
    ends = target.weights[order].cumsum()
    return order[np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])]


def _gaps(column: np.ndarray, most: int) -> np.ndarray:
    """`[thresholds, 2]` Neighbouring values to split between; at quantiles, if they are many."""
    values = np.unique(column)
    if len(values) == 1:
        return np.array([[values[0], values[0]]])
    at = np.arange(len(values) - 1)
    if len(at) > most:
        quantiles = np.quantile(column, np.arange(1, most + 1) / (most + 1), method="lower")
        at = np.unique(np.minimum(np.searchsorted(values, quantiles), len(values) - 2))
    return np.stack([values[at], values[at + 1]], axis=1)


def short_between(low: float, high: float) -> float:
    """The shortest decimal in the middle half of a gap."""
    middle, slack = (low + high) / 2, (high - low) / 4
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((x for x in roundings if abs(x - middle) <= slack and x < high), float(low))
