"""Decision trees and rules whose conditions come from a grammar, scored on sets of rows as bits.

As in `tree_problem`, a constant in [0, 1) stands for what the table offers. The tokens are:

    above(input, threshold)     both(a, b)     either(a, b)     opposite(a)
    slant(terms, term, threshold), of term(input, weight) and pair(term, term)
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
from bertgp_jax.domains.tables.tree_problem import Tests, class_counts, f1_error, tally
from bertgp_jax.evolution.types import Problem
from bertgp_jax.genomes.primitives import FUNCTIONS, Function, Primitives
from bertgp_jax.genomes.representation import Vocabulary
from bertgp_jax.genomes.tree import bnf
from bertgp_jax.genomes.tree.tape import Tape, record
from bertgp_jax.genomes.tree.tree import Tree, member

_ARITIES = {"above": 2, "both": 2, "either": 2, "opposite": 1, "slant": 3, "term": 2, "pair": 2}
_ARITIES |= {"by": 2, "then": 2}
REACH = 2.0
"""A slanted threshold lies within this many standard deviations of the mean."""


class Conditions(NamedTuple):
    """The problem's setting, padded to a few shapes."""

    tests: Tests
    nominal: Array  # [G, 2] the test of a column's first value, and how many values it has
    numeric: Array  # [F, 32, W] standardised
    widths: Array  # the real G and F


def vocabulary(grammar: str) -> Vocabulary:
    """These functions are never called, for the problem walks the trees itself."""
    functions = [FUNCTIONS["if"], *(Function(*entry, jnp.add) for entry in _ARITIES.items())]
    primitives, tables = bnf.read(grammar, ["leaf"], functions, {"leaf": "leaf"})
    return Vocabulary(primitives, grammar=tables)


def centred(number: Any) -> Any:
    """In [-1, 1), from a constant that mutation moves freely."""
    return 2 * (number % 1) - 1


def inputs_tested(primitives: Primitives, genomes: Tree) -> Array:
    """`[P]` The measure of size: each input in each test, and each nominal split."""
    counts = jnp.asarray(np.isin(primitives.names, ("above", "term", "by")), float)
    return counts[genomes.tokens].sum(axis=(1, 2))


def trees(primitives: Primitives, most: int) -> Problem:
    """Scored by 1 - the macro F1. Its extras are what each node's first constants stand for."""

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
    """A genome is one rule's condition. It concludes its rows' commonest class."""

    def score(tape: Tape, holding: Array, numbers: Array, given: Conditions) -> Array:
        classes = given.tests.classes
        counts, everyone = class_counts(classes, holding[0]), lax.population_count(classes).sum()
        return 1 - merit(counts.max(), counts.sum(), everyone, strictness)

    return _problem(primitives, most, score)


def merit(right: Any, covered: Any, rows: Any, strictness: float) -> Any:
    """Support × a power of the confidence, which Laplace's correction keeps modest on few rows."""
    return right / rows * ((right + 1) / (covered + 2)) ** strictness


def _problem(primitives: Primitives, most: int, score: Callable[..., Array]) -> Problem:
    def evaluate(genomes: Tree, given: Conditions) -> tuple[Array, Array]:
        def one(genome: Tree) -> tuple[Array, Array]:
            tape = record(primitives, Tree(*member(genome, 0)[:3]))
            tape = tape._replace(arguments=tape.arguments[:, np.arange(3) % primitives.max_arity])
            holding, numbers = _holding(primitives, tape, given)
            return score(tape, holding, numbers, given), numbers

        errors, numbers = batched(one)(genomes)
        fits = inputs_tested(primitives, genomes) <= most
        return jnp.where(fits, errors, jnp.inf)[:, None], numbers

    return Problem(lambda key, given: given, evaluate)


def _holding(primitives: Primitives, tape: Tape, given: Conditions) -> tuple[Array, Array]:
    """`[L, W]` The rows for which each condition holds; `[L]` a node's test, input or column."""
    (tokens, values, _), tests = tape.tree, given.tests
    first, second = (jnp.roll(values, -k) for k in (1, 2))
    numbers = jnp.select(
        [_is(primitives, tokens, name) for name in ("above", "by", "term")],
        [tests.number(first, second), *(pick(first % 1, width) for width in given.widths)],
    )

    def argument(sets: Array, i: Array, k: int) -> Array:
        return take(sets, take(tape.arguments, i, k))

    def slant(sets: Array, i: Array) -> Array:
        start, threshold = take(tape.arguments, i, 0), take(tape.arguments, i, 2)

        def add(j: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            # The terms lie side by side before the threshold, three nodes each.
            at = threshold - 3 * (j + 1)
            weight = centred(take(second, at))
            return sums[0] + weight * take(given.numeric, take(numbers, at)), sums[1] + weight**2

        zeros = jnp.zeros_like(given.numeric[0]), jnp.zeros((), values.dtype)
        total, squares = lax.fori_loop(index(0), (threshold - start) // 3, add, zeros)
        above = total > REACH * centred(take(values, threshold)) * jnp.sqrt(squares)
        return sum((index(row) << np.uint32(bit) for bit, row in enumerate(above)), index(0))

    known: Mapping[str, Callable[[Array, Array], Array]] = {
        "above": lambda sets, i: take(tests.passed, take(numbers, i)),
        "both": lambda sets, i: argument(sets, i, 0) & argument(sets, i, 1),
        "either": lambda sets, i: argument(sets, i, 0) | argument(sets, i, 1),
        "opposite": lambda sets, i: ~argument(sets, i, 0),
        "slant": slant,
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

        # A loop of no or one trip: `cond` would copy the sets.
        return lax.fori_loop(index(0), index(take(own, i) >= 0), compute, sets)

    return lax.fori_loop(index(0), tape.sizes[0], step, sets), numbers


def _is(primitives: Primitives, tokens: Array, name: str) -> Array:
    return jnp.asarray(np.array(primitives.names) == name)[tokens]
