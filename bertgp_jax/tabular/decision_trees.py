"""Evolves the front of decision trees for a table's classes."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bertgp_jax.evolution.types import Algorithm, Population
from bertgp_jax.problems.decision_trees import IF, decision_trees, splits, tests_of, tree_space
from bertgp_jax.tabular import search
from bertgp_jax.tabular.scores import shuffled
from bertgp_jax.tabular.settings import Settings
from bertgp_jax.trees import edits, variation
from bertgp_jax.trees.expression import Expression
from bertgp_jax.trees.primitives import PAD

MAX_ROWS = 2**15
"""The search sees a random sample of a larger table."""
MAX_THRESHOLDS, MAX_TESTS = 128, 2**16
"""Of one input, and of all."""
RATES = {"crossover": 0.3, "mutation": 0.3, "hoist": 0.1, "nudge": 0.3}


class DecisionTree(NamedTuple):
    """A split is `if(input - threshold, above, otherwise)`, and a leaf is its number."""

    expression: Expression
    leaves: tuple[tuple[float, ...], ...]


class _Node(NamedTuple):
    counts: np.ndarray  # of each class
    test: Expression | None = None
    branches: tuple["_Node", ...] = ()


def evolve_trees(inputs: np.ndarray, labels: np.ndarray, settings: Settings) -> list[DecisionTree]:
    """The lone leaf, and the best that the search met of each size. Labels count from 0."""
    sample = shuffled(settings.seed, len(labels), labels)[:MAX_ROWS]
    most = min(MAX_THRESHOLDS, MAX_TESTS // inputs.shape[1])
    gaps = [_gaps(column, most) for column in inputs[sample].T]
    tests = [(i, gap) for i, own in enumerate(gaps) for gap in own]
    data = tests_of(inputs[sample], [own[:, 0] for own in gaps], labels[sample])
    found = search.search(_program(search.compiled_part(settings)), data, settings, 0.0)

    def counted(rows: np.ndarray) -> np.ndarray:
        return np.bincount(labels[rows], minlength=labels.max() + 1)

    def read(nodes: Iterator[tuple[int, int]], rows: np.ndarray) -> _Node:
        """Without the splits that separate no rows, or whose two leaves agree."""
        token, number = next(nodes)
        if token != IF:
            return _Node(counted(rows))
        next(nodes), next(nodes), next(nodes)  # the test, which `number` stands for
        i, (low, high) = tests[number]
        threshold = _short(low, high)
        above = inputs[rows, i] > threshold
        first, second = read(nodes, rows[above]), read(nodes, rows[~above])
        if above.all() or not above.any():
            return first if above.any() else second
        if not first.test and not second.test and first.counts.argmax() == second.counts.argmax():
            return _Node(counted(rows))
        test = Expression("-", (Expression(f"x{i}"), Expression(threshold)))
        return _Node(counted(rows), test, (first, second))

    def root(each: Population) -> _Node:
        tokens = each.genomes.tokens[0]
        return read(zip(tokens[tokens != PAD], each.extras, strict=False), np.arange(len(labels)))

    return [_numbered(node) for node in (_Node(np.bincount(labels)), *map(root, found))]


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


def _numbered(root: _Node) -> DecisionTree:
    leaves = []

    def visit(node: _Node) -> Expression:
        if node.test:
            return Expression("if", (node.test, *map(visit, node.branches)))
        leaves.append(tuple((node.counts / node.counts.sum()).tolist()))
        return Expression(float(len(leaves) - 1))

    return DecisionTree(visit(root), tuple(leaves))


@functools.lru_cache(maxsize=8)
def _program(settings: Settings) -> Algorithm:
    space = tree_space(settings.max_splits)
    vary = {
        "crossover": variation.crossover(space, 0.7),
        "mutation": variation.mutation(space, search.MUTATION_DEPTH, 0.4),
        "hoist": edits.hoist(space),
        "nudge": edits.nudge(space),
    }
    return search.build(settings, decision_trees(), space, search.Operators(vary, RATES), splits)
