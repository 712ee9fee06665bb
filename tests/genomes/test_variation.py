import dataclasses

import jax
import numpy as np
import pytest

from bertgp_jax.backend.batching import rows
from bertgp_jax.genomes.primitives import ARITHMETIC, CONSTANT
from bertgp_jax.genomes.tree import text
from bertgp_jax.genomes.tree.sampling import TreeSpace, ramped_half_and_half, random_tree
from bertgp_jax.genomes.tree.tree import graft, size
from bertgp_jax.genomes.tree.variation import crossover, mutation, random_point
from tests.reference import assert_valid
from tests.shops import LANGUAGE, parse, write

PRIMITIVES = LANGUAGE.primitives
BINARY = TreeSpace(dataclasses.replace(PRIMITIVES, functions=ARITHMETIC))
TIGHT = TreeSpace(PRIMITIVES, max_depth=6, max_nodes=20, constants=(-2, 3))


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def assert_all_valid(space, genomes):
    genomes = jax.device_get(genomes)
    for at in np.ndindex(genomes.tokens.shape[:-1]):
        assert_valid(space, rows(genomes, at))


@pytest.mark.parametrize("space", [BINARY, TIGHT], ids=["binary", "tight"])
def test_sampling_and_repeated_variation_yield_valid_trees(space):
    genomes = jax.jit(jax.vmap(ramped_half_and_half(space, (1, 6))))(keys(60))
    assert_all_valid(space, genomes)
    operators = [jax.jit(jax.vmap(make(space))) for make in (crossover, mutation)]
    for step in range(12):
        mates = rows(genomes, np.random.default_rng(step).permutation(60))
        children = operators[step % 2](keys(60, step + 1), genomes, mates)
        assert_all_valid(space, children)
        assert (children.tokens != genomes.tokens).any(axis=(1, 2)).mean() > 0.4
        genomes = children
    constants = np.asarray(genomes.values)[genomes.tokens == CONSTANT]
    assert bool(len(constants)) == (space is TIGHT)
    assert ((constants >= -2) & (constants <= 3)).all()


def test_full_trees_ramp_evenly_over_the_depths():
    trees = jax.jit(jax.vmap(lambda key: random_tree(key, BINARY, (1, 6), 1.0)))(keys(1200))
    sizes, counts = np.unique(size(trees), return_counts=True)
    assert sizes.tolist() == [1, 3, 7, 15, 31, 63]
    assert counts.min() > 160


def test_a_point_is_a_function_nine_times_in_ten():
    tree = text.parse(PRIMITIVES, "(+ PT (neg W))", 8)
    draws = jax.random.uniform(jax.random.key(0), (20_000, 2))
    points = jax.vmap(lambda draw: random_point(draw, tree, 0.9))(draws)
    np.testing.assert_allclose(np.bincount(points) / 20_000, [0.45, 0.05, 0.45, 0.05], atol=0.01)


@pytest.mark.parametrize(
    ("at", "root", "max_depth", "length", "expected"),
    [
        (1, 2, 8, 16, "(+ (max 2 NIQ) WIQ)"),
        (4, 0, 8, 16, "(+ (* PT W) (- TIS (max 2 NIQ)))"),
        (0, 3, 8, 16, "2"),
        (2, 0, 4, 16, None),
        (4, 0, 8, 8, None),
    ],
)
def test_grafts_by_hand(at, root, max_depth, length, expected):
    parent = "(+ (* PT W) WIQ)"
    tree, donor = (text.parse(PRIMITIVES, r, length) for r in (parent, "(- TIS (max 2 NIQ))"))
    child, fits = graft(tree, at, donor, root, max_depth)
    assert fits == (expected is not None)
    np.testing.assert_array_equal(child, text.parse(PRIMITIVES, expected or parent, length))


def test_crossover_swaps_the_other_tree_whole_or_falls_back_to_the_first_parent():
    pair = [("(neg PT)", "(neg W)"), ("(abs NIQ)", "(abs TIS)")]
    first, second = (rows(parse(pair, 8), k) for k in (0, 1))
    operator = crossover(TreeSpace(PRIMITIVES, 2), function_chance=0.5)
    children = jax.device_get(jax.vmap(lambda key: operator(key, first, second))(keys(200)))
    assert {write(rows(children, i)) for i in range(200)} == {
        *((routing, "(abs TIS)") for routing in ("(abs NIQ)", "NIQ", "(neg NIQ)")),
        *(("(abs NIQ)", sequencing) for sequencing in ("TIS", "(neg TIS)")),
        pair[0],
    }
