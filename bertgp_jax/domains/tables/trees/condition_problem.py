"""Decision trees and rules whose conditions come from a grammar, scored on sets of rows as bits.

As in `tree_problem`, a constant in [0, 1) stands for what the table offers. The tokens are:

    above(input, threshold)     both(a, b)     either(a, b)     opposite(a)
    oblique(test, input, weight), which adds a weighted input to the one that is tested
    if(condition, tree, tree)     leaf
    by(column, branches), of then(tree, branches); a `leaf` there is one for each value that is left

Axes: `W` words of 32 rows, `L` padded length, `G` nominal columns, `F` numeric inputs.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.indexing import index, pick, put, take
from bertgp_jax.domains.tables.trees.tree_problem import Tests, class_counts, f1_error, tally
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.primitives import FUNCTIONS, Function, Primitives
from bertgp_jax.genomes.representation import Vocabulary
from bertgp_jax.genomes.tree import bnf
from bertgp_jax.genomes.tree.tape import Tape, record
from bertgp_jax.genomes.tree.tree import Tree, member

_ARITIES = {"above": 2, "both": 2, "either": 2, "opposite": 1, "oblique": 3, "by": 2, "then": 2}


class Conditions(NamedTuple):
    """A table's tests, nominal columns and numeric inputs, padded to a few shapes."""

    tests: Tests
    nominal: Array  # [G, 2] the test of a column's first value, and how many values it has
    numeric: Array  # [F, 32, W] standardised
    bases: Array  # [tests] each test's index in `numeric`; -1 for a category
    levels: Array  # [tests] each test's threshold, standardised
    widths: Array  # the real G and F


def vocabulary(grammar: str) -> Vocabulary:
    """Reads a grammar of conditions. Its functions are never called: the problem walks trees."""
    functions = [FUNCTIONS["if"], *(Function(*entry, jnp.add) for entry in _ARITIES.items())]
    primitives, tables = bnf.read(grammar, ["leaf"], functions, {"leaf": "leaf"})
    return Vocabulary(primitives, grammar=tables)


def weight_of(number: Any) -> Any:
    """Maps a constant to a weight in [-4, 4), mostly small so that it seldom spoils a test."""
    return 4 * (2 * (number % 1) - 1) ** 3


def inputs_tested(primitives: Primitives, genomes: Tree) -> Array:
    """`[P]` The measure of size: each input in each test, and each nominal split."""
    counts = jnp.asarray(np.isin(primitives.names, ("above", "oblique", "by")), float)
    return counts[genomes.tokens].sum(axis=(1, 2))


def trees(primitives: Primitives, most: int) -> Problem:
    """Makes the problem that scores decision trees by 1 - the macro F1.

    A tree that tests more than `most` inputs scores +inf. The extras are `[P, L]`: the number of
    each node's test, input or column.
    """

    def score(tape: Tape, holding: Array, numbers: Array, given: Conditions) -> Array:
        classes, passed = given.tests.classes, given.tests.passed
        is_if, is_by, is_then, is_leaf = (
            _is(primitives, tape.tree.tokens, name) for name in ("if", "by", "then", "leaf")
        )

        def descend(i: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            reached, values, tallies = carry  # each node's rows; a branch's value, and those left
            rows, (value, left), (first, second, third) = (
                take(x, i) for x in (reached, values, tape.arguments)
            )

            def leaf(k: Array, tallies: Array) -> Array:
                own = jnp.where(left > 0, rows & take(passed, value + k), rows)
                return tallies + tally(class_counts(classes, own))

            tallies = lax.fori_loop(0, take(is_leaf, i) * jnp.maximum(left, 1), leaf, tallies)
            splits, arm, spare = take(is_if, i), take(is_then, i), len(is_if)
            own = jnp.where(splits, take(holding, first), (left > 0) * take(passed, value))
            yes = jnp.where(splits, second, jnp.where(arm, first, spare))
            no = jnp.where(splits, third, jnp.where(arm | take(is_by, i), second, spare))
            rest = jnp.where(take(is_by, i), rows, rows & ~own)
            following = arm * jnp.stack([value + 1, left - 1])
            following += take(is_by, i) * take(given.nominal, take(numbers, i))
            reached = put(put(reached, rows & own, yes), rest, no)
            return reached, put(values, following, no), tallies

        everyone = lax.reduce(classes, np.uint32(0), lax.bitwise_or, (0,))
        reached = jnp.broadcast_to(everyone, (len(is_if) + 1, len(everyone)))
        start = reached, jnp.zeros((len(reached), 2), jnp.int32), jnp.zeros((2, len(classes)))
        return f1_error(classes, lax.fori_loop(index(0), tape.sizes[0], descend, start)[2])

    return _problem(primitives, most, score)


def rules(primitives: Primitives, most: int, strictness: float) -> Problem:
    """Makes the problem that scores one rule's condition by `merit`, for its commonest class."""

    def score(tape: Tape, holding: Array, numbers: Array, given: Conditions) -> Array:
        classes = given.tests.classes
        counts, everyone = class_counts(classes, holding[0]), lax.population_count(classes).sum()
        return 1 - merit(counts.max(), counts.sum(), everyone, strictness)

    return _problem(primitives, most, score)


def merit(right: Any, covered: Any, rows: Any, strictness: float) -> Any:
    """A rule's support times a power of its confidence, with Laplace's correction.

    Args:
        right: The covered rows that have the rule's class.
        covered: The rows for which its condition holds.
        rows: All the rows.
        strictness: The power of the confidence.
    """
    return right / rows * ((right + 1) / (covered + 2)) ** strictness


def _problem(primitives: Primitives, most: int, score: Callable[..., Array]) -> Problem:
    def evaluate(genomes: Tree, given: Conditions) -> tuple[Array, Array]:
        def one(genome: Tree) -> tuple[Array, Array]:
            tape = record(primitives, Tree(*member(genome, 0)[:3]))
            tape = tape._replace(arguments=tape.arguments[:, np.arange(3) % primitives.max_arity])
            holding, numbers = _evaluate_conditions(primitives, tape, given)
            return score(tape, holding, numbers, given), numbers

        errors, numbers = batched(one)(genomes)
        fits = inputs_tested(primitives, genomes) <= most
        return jnp.where(fits, errors, jnp.inf)[:, None], numbers

    return Problem(lambda key, given: given, evaluate)


def _evaluate_conditions(
    primitives: Primitives, tape: Tape, given: Conditions
) -> tuple[Array, Array]:
    """`[L, W]` The rows for which each condition holds; `[L]` a node's test, input or column."""
    (tokens, values, _), tests = tape.tree, given.tests
    first, second, third = take(values, tape.arguments).T
    numbers = jnp.select(
        [_is(primitives, tokens, name) for name in ("above", "by", "oblique")],
        [tests.number(first, second), *map(pick, (first % 1, second % 1), given.widths)],
    )

    def argument(sets: Array, i: Array, k: int) -> Array:
        return take(sets, take(tape.arguments, i, k))

    def oblique(sets: Array, i: Array) -> Array:
        plain = i + take(tape.sizes, i) // 3 - 1  # each added input takes three nodes
        base, level = (take(x, take(numbers, plain)) for x in (given.bases, given.levels))

        def add(at: Array, total: Array) -> Array:
            return total + weight_of(take(third, at)) * take(given.numeric, take(numbers, at))

        above = lax.fori_loop(i, plain, add, take(given.numeric, base)) > level
        own = sum((index(row) << np.uint32(bit) for bit, row in enumerate(above)), index(0))
        return jnp.where(base < 0, take(sets, plain), own)

    known: Mapping[str, Callable[[Array, Array], Array]] = {
        "above": lambda sets, i: take(tests.passed, take(numbers, i)),
        "both": lambda sets, i: argument(sets, i, 0) & argument(sets, i, 1),
        "either": lambda sets, i: argument(sets, i, 0) | argument(sets, i, 1),
        "opposite": lambda sets, i: ~argument(sets, i, 0),
        "oblique": oblique,
    }
    used = [name for name in known if name in primitives.names]
    sets = jnp.zeros((len(tokens), tests.passed.shape[1]), jnp.uint32)
    if not used:
        return sets, numbers
    opcodes = np.array([used.index(x) if x in used else -1 for x in primitives.names], np.int32)
    own = jnp.asarray(opcodes)[tokens]

    def step(done: Array, sets: Array) -> Array:
        i = tape.sizes[0] - 1 - done

        def compute(_: Array, sets: Array) -> Array:
            return put(sets, lax.switch(take(own, i), [known[x] for x in used], sets, i), i)

        # A loop of zero or one iteration: `cond` would copy the sets.
        return lax.fori_loop(index(0), index(take(own, i) >= 0), compute, sets)

    return lax.fori_loop(index(0), tape.sizes[0], step, sets), numbers


def _is(primitives: Primitives, tokens: Array, name: str) -> Array:
    return jnp.asarray(np.array(primitives.names) == name)[tokens]
