import functools
import random

import jax
import numpy as np
import pytest

from bertgp_jax.genomes.tree import text
from bertgp_jax.genomes.tree.interpreter import assemble, execute, reads
from tests import reference
from tests.shops import LANGUAGE

PRIMITIVES = LANGUAGE.primitives


@functools.partial(jax.jit, static_argnums=(2, 3))
def run(tree, inputs, depth, branchless):
    return execute(PRIMITIVES, assemble(PRIMITIVES, tree), list(inputs), depth, branchless)


@pytest.mark.parametrize("branchless", [False, True])
def test_values_equal_the_reference(branchless):
    rng = random.Random(1)
    inputs = np.random.default_rng(1).choice([0, 1, -2, 0.3, 7, np.inf, np.nan], (11, 16))
    cases = [dict(zip(reference.TERMINALS, column, strict=True)) for column in inputs.T]
    with jax.enable_x64(True):
        for _ in range(200):
            rule = reference.random_rule(rng, 5)
            found = run(text.parse(PRIMITIVES, rule, 128), inputs, 5, branchless)
            np.testing.assert_array_equal(found, [reference.value(rule, c) for c in cases], rule)


def test_a_program_reads_exactly_the_terminals_of_its_rule():
    rng = random.Random(2)
    read = jax.jit(lambda tree: reads(PRIMITIVES, assemble(PRIMITIVES, tree)))
    for rule in ["PT", "1", *(reference.random_rule(rng, 4) for _ in range(100))]:
        words = rule.replace("(", " ").replace(")", " ").split()
        expected = [name in words for name in PRIMITIVES.terminals]
        assert read(text.parse(PRIMITIVES, rule, 128)).tolist() == expected, rule


def test_the_stack_holds_the_most_demanding_tree_of_its_depth():
    rule = "1"
    for level in range(2, 9):
        rule = f"(if {rule} {level} -{level})"
    assert run(text.parse(PRIMITIVES, rule), np.zeros((11, 1)), 8, False) == 8
