"""Decision trees by strongly typed GP, scored by 1 - the macro F1.

    tree ::= if(test, tree, tree) | leaf        test ::= above(number, number)

As in the tutorial by Mei, Chen, Lensen, Xue and Zhang, numbers in [0, 1) stand for what the
table offers: the first for an input, the second for one of its thresholds. A leaf takes the
commonest class of the rows that reach it, so no class is evolved. Sets of rows are bits, and a
split is one `and`. Axes: `W` words of 32 rows, `C` classes, `F` inputs.

`condition_problem` scores richer trees. It would score these alike, but far more slowly: it visits
every node twice, where this walk visits only the splits and leaves.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batched, capacity
from bertgp_jax.backend.indexing import index, pick, put, take
from bertgp_jax.domains.tables.formulas.fitting import total
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.primitives import CONSTANT, FUNCTIONS, Function, Primitives
from bertgp_jax.genomes.representation import Vocabulary
from bertgp_jax.genomes.tree.grammar import Production, grammar_of
from bertgp_jax.genomes.tree.tree import Tree, member, size

PRIMITIVES = Primitives(("leaf",), (FUNCTIONS["if"], Function("above", 2, jnp.subtract)))
LEAF, IF, ABOVE = map(PRIMITIVES.names.index, ("leaf", "if", "above"))
_TREE, _TEST, _NUMBER = range(3)
_PRODUCTIONS = (
    Production(LEAF, _TREE),
    Production(IF, _TREE, (_TEST, _TREE, _TREE)),
    Production(ABOVE, _TEST, (_NUMBER, _NUMBER)),
    Production(CONSTANT, _NUMBER),
)


class Tests(NamedTuple):
    """The rows that pass each test and the rows of each class, as bits, padded to a few shapes."""

    passed: Array  # [tests, W] the rows above each threshold, input after input
    firsts: Array  # [F] each input's first test
    counts: Array  # [F] each input's number of tests
    width: Array  # the number of real inputs
    classes: Array  # [C, W] the rows of each class

    def number(self, input_: Array, threshold: Array) -> Array:
        """The test that two numbers stand for. They wrap around, as mutation moves them freely."""
        chosen = pick(input_ % 1, self.width)
        return take(self.firsts, chosen) + pick(threshold % 1, take(self.counts, chosen))


def in_words(table: np.ndarray) -> np.ndarray:
    """Reshapes `[n, rows]` to `[n, W, 32]`, with zeros as padding."""
    count, height = table.shape
    words = capacity(-(-height // 32), 16)
    return np.pad(table, ((0, 0), (0, 32 * words - height))).reshape(count, words, 32)


def bits(sets: np.ndarray) -> np.ndarray:
    """Packs `[n, rows]` truth values into `[n, W]` words. A word's first row is its lowest bit."""
    return np.packbits(in_words(sets), axis=2, bitorder="little").view("<u4")[..., 0]


def padded(array: np.ndarray, least: int) -> Array:
    """Pads the first axis with zeros to one of a few sizes, so that tables share programs."""
    extra = [(0, capacity(len(array), least) - len(array))] + [(0, 0)] * (array.ndim - 1)
    return jnp.asarray(np.pad(array, extra))


def class_counts(classes: Array, rows: Array) -> Array:
    """`[C]` The number of rows of each class in a `[W]` set of rows."""

    def count(c: Array, counts: Array) -> Array:
        return put(counts, total(lax.population_count(rows & take(classes, c))), c)

    return lax.fori_loop(0, len(classes), count, jnp.zeros(len(classes)))


def tally(counts: Array) -> Array:
    """`[2, C]` The rows of each class that a leaf gets right, and that it predicts to be of it."""
    classes = jnp.arange(len(counts))
    wins = classes == jnp.where(counts == counts.max(), classes, len(classes)).min()
    return jnp.stack([wins * counts, wins * counts.sum()])


def f1_error(classes: Array, tallies: Array) -> Array:
    """1 - the macro F1, from the sum of all leaves' `[2, C]` tallies."""
    (right, called), members = tallies, lax.population_count(classes).sum(axis=1).astype(float)
    missed = (members + called - 2 * right) / jnp.maximum(members + called, 1)
    return missed.sum() / (members > 0).sum()


def tests_of(inputs: np.ndarray, thresholds: Sequence[np.ndarray], labels: np.ndarray) -> Tests:
    """Builds the tests from `[rows, inputs]` values, each input's thresholds and the rows' classes.

    Every input needs at least one threshold.
    """
    passed = [bits(x > own[:, None]) for x, own in zip(inputs.T, thresholds, strict=True)]
    counts = np.array([*map(len, thresholds)], np.int32)
    return Tests(
        padded(np.concatenate(passed), 4096),
        padded(counts.cumsum(dtype=np.int32) - counts, 64),
        padded(counts, 64),
        jnp.int32(len(counts)),
        padded(bits(labels == np.arange(labels.max() + 1)[:, None]), 4),
    )


def vocabulary() -> Vocabulary:
    """The primitives and the grammar of decision trees with one threshold at each split."""
    grammar = grammar_of(PRIMITIVES, _PRODUCTIONS, roots=[True, False, False])
    return Vocabulary(PRIMITIVES, grammar=grammar)


def splits(genomes: Tree) -> Array:
    """`[P]` The number of splits of each decision tree."""
    return (genomes.tokens == IF).sum(axis=(1, 2)).astype(float)


def decision_trees() -> Problem:
    """Makes the problem that scores decision trees by 1 - the macro F1.

    The extras are `[P, L]`: the number of each split's test, at its `if`.
    """

    def evaluate(genomes: Tree, tests: Tests) -> tuple[Array, Array]:
        everyone = lax.reduce(tests.classes, np.uint32(0), lax.bitwise_or, (0,))

        def one(genome: Tree) -> tuple[Array, Array]:
            tree = member(genome, 0)

            def split(carry: tuple[Any, ...]) -> tuple[Any, ...]:
                i, waiting, top, numbers = carry  # a stack of the sets of rows still to place
                number = tests.number(take(tree.values, i + 2), take(tree.values, i + 3))
                rows, passed = take(waiting, top), take(tests.passed, number)
                waiting = put(waiting, jnp.stack([rows & ~passed, rows & passed]), top)
                return i + 4, waiting, top + 1, put(numbers, number, i)

            def leaf(carry: tuple[Any, ...]) -> tuple[Any, ...]:
                walk, tallies = carry
                walk = lax.while_loop(lambda w: take(tree.tokens, w[0]) == IF, split, walk)
                i, waiting, top, numbers = walk
                counts = class_counts(tests.classes, take(waiting, top))
                return (i + 1, waiting, top - 1, numbers), tallies + tally(counts)

            waiting = jnp.broadcast_to(everyone, (len(tree.tokens) // 5 + 2, len(everyone)))
            first = index(0), waiting, index(0), jnp.zeros_like(tree.tokens)
            start: tuple[Any, ...] = first, jnp.zeros((2, len(tests.classes)))
            nodes = index(size(tree))
            walk, tallies = lax.while_loop(lambda c: c[0][0] < nodes, leaf, start)
            return f1_error(tests.classes, tallies), walk[3]

        errors, numbers = batched(one)(genomes)
        return errors[:, None], numbers

    return Problem(lambda key, tests: tests, evaluate)
