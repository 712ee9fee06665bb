"""Decision trees as a task. In a rule, a split is `if(input - threshold, above, otherwise)`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables import scores, tree_problem
from bertgp_jax.domains.tables.columns import printable
from bertgp_jax.domains.tables.examples import Target
from bertgp_jax.domains.tables.model import Model, values_on
from bertgp_jax.domains.tables.task import TableTask
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.representation import Representation

MAX_ROWS = 2**15
"""The search sees a random sample of a larger table."""
MAX_THRESHOLDS, MAX_TESTS = 128, 2**16
"""Of one input, and of all."""


class _Node(NamedTuple):
    counts: np.ndarray  # of each class
    test: Expression | None = None
    branches: tuple["_Node", ...] = ()

    def expression(self, leaf: Callable[[np.ndarray], Any]) -> Expression:
        if not self.test:
            return Expression(float(leaf(self.counts)))
        return Expression("if", (self.test, *(each.expression(leaf) for each in self.branches)))


class DecisionTrees(TableTask):
    """A rule's leaf is the place of its class, from 0. A model's leaf has all classes' shares."""

    name, roles, objectives, needs_classes = "decision_tree", ("tree",), ("f1_error",), True
    measures = {"splits": tree_problem.splits}

    def prepare(self, config: ConfigDict) -> None:
        labels = self.examples.target.values
        sample = scores.shuffled(config.seed, len(labels), labels)[:MAX_ROWS]
        most = min(MAX_THRESHOLDS, MAX_TESTS // self.seen.shape[1])
        gaps = [_gaps(column, most) for column in self.seen[sample].T]
        self._tests = [(i, gap) for i, own in enumerate(gaps) for gap in own]
        thresholds = [own[:, 0] for own in gaps]
        self.data = tree_problem.tests_of(self.seen[sample], thresholds, labels[sample])
        self.baselines = {"the commonest class": [str(np.bincount(labels).argmax())]}
        self.vocabulary = tree_problem.vocabulary()
        self._root = functools.lru_cache(1)(self._read_root)  # the champion seldom changes

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        return tree_problem.decision_trees()

    def express(self, genome: Representation, individual: Population) -> Rules:
        return (self.original(self._root(_splits(individual)).expression(np.argmax)),)

    def labelled(self, rule: Expression) -> Expression:
        names = {i: printable(repr(name)) for i, name in enumerate(self.examples.target.classes)}
        return _at_leaves(super().labelled(rule), lambda leaf: names.get(leaf, leaf))

    def models(self, found: list[list[Population]]) -> list[tuple[Model, float]]:
        lone_leaf, models = _Node(np.bincount(self.examples.target.values)), []
        for root in (lone_leaf, *(self._root(_splits(each)) for each in found[0])):
            tree, leaves = _numbered(root)
            models.append(self.model([tree], leaves))
        return [(model, model.error) for model in models]

    def rules_of(self, model: Model) -> Rules:
        return (_at_leaves(model.expressions[0], lambda x: float(np.argmax(model.leaves[int(x)]))),)

    def error(self, rules: Rules, inputs: np.ndarray, target: Target) -> float:
        """A rule that gives anything but a class is invalid."""
        called = values_on(inputs)(rules[0])
        is_valid = np.isin(called, range(len(target.classes))).all()
        return 1 - scores.macro_f1(target.values, called.astype(int)) if is_valid else np.inf

    def _read_root(self, splits: tuple[int | None, ...]) -> _Node:
        """Without the splits that separate no rows, or whose two leaves agree."""
        labels, waiting = self.examples.target.values, iter(splits)

        def read(rows: np.ndarray) -> _Node:
            counts = np.bincount(labels[rows], minlength=labels.max() + 1)
            if (number := next(waiting)) is None:
                return _Node(counts)
            i, (low, high) = self._tests[number]
            above = self.seen[rows, i] > (threshold := _short(low, high))
            first, second = read(rows[above]), read(rows[~above])
            if above.all() or not above.any():
                return first if above.any() else second
            if not (first.test or second.test) and first.counts.argmax() == second.counts.argmax():
                return _Node(counts)
            test = Expression("-", (Expression(f"x{i}"), Expression(threshold)))
            return _Node(counts, test, (first, second))

        return read(np.arange(len(labels)))


def _at_leaves(tree: Expression, change: Callable[[Any], Any]) -> Expression:
    if tree.head != "if":
        return Expression(change(tree.head), tree.arguments)
    test, *branches = tree.arguments
    return Expression("if", (test, *(_at_leaves(each, change) for each in branches)))


def _splits(individual: Population) -> tuple[int | None, ...]:
    """In prefix order: the number of each split's test, and None for each leaf."""
    nodes = zip(individual.genomes.tokens[0].tolist(), individual.extras.tolist(), strict=True)
    split, leaf = tree_problem.IF, tree_problem.LEAF
    return tuple(n if token == split else None for token, n in nodes if token in (split, leaf))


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


def _short(low: float, high: float) -> float:
    """The shortest decimal in the middle half of a gap."""
    middle, slack = (low + high) / 2, (high - low) / 4
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((x for x in roundings if abs(x - middle) <= slack and x < high), float(low))


def _numbered(root: _Node) -> tuple[Expression, tuple[tuple[float, ...], ...]]:
    """The tree with its leaves numbered, and each leaf's shares of the classes."""
    leaves: list[tuple[float, ...]] = []

    def number(counts: np.ndarray) -> int:
        leaves.append(tuple((counts / counts.sum()).tolist()))
        return len(leaves) - 1

    return root.expression(number), tuple(leaves)
