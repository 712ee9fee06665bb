import functools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.algorithms.guidance import Scored, guided_crossover, guided_mutation, unguided
from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.genomes.tree.complexity import MEASURES
from bertgp_jax.genomes.tree.dimensions import clashes, consistent, dimension_gap
from bertgp_jax.genomes.tree.sampling import TreeSpace, ramped_half_and_half
from bertgp_jax.genomes.tree.text import to_expression
from bertgp_jax.genomes.tree.variation import at_random, crossover, mutation, transplant
from tests import reference
from tests.shops import DIMENSIONS, LANGUAGE, parse

PRIMITIVES = LANGUAGE.primitives


def gap(rule):
    return sum(clash.gap for clash in clashes(PRIMITIVES, DIMENSIONS, rule))


def test_complexity_by_hand():
    genomes = parse([("(+ PT (/ PT 2))", "(if W (max PT W) NOR)")])
    found = {name: measure(PRIMITIVES, genomes).item() for name, measure in MEASURES.items()}
    assert found == {
        "nodes": 11,
        "depth": 3,
        "terminals": 3,
        "operator_weights": (3 + 1 + 2) + (4 + 5 + 4),
        "expressional": (5 + 1 + 3 + 1 + 1) + (6 + 1 + 3 + 1 + 1 + 1),
    }


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("PT + WIQ * NIQ / NOR", 0),
        ("max(0, -MWT) + 2 * PT + 3", 0),
        ("PT + NIQ", 2),
        ("(PT + NIQ) - W", 2 + 2),  # (0.5, 0.5, 0) against (0, 0, 1)
        ("min(PT * PT, 1 / PT)", 3),
        ("if(NOR, abs(PT), W)", 2),
    ],
)
def test_dimension_gaps_by_hand(rule, expected):
    assert gap(LANGUAGE.read("routing", rule)) == expected


def test_the_compiled_gap_equals_the_plain_one():
    rng = random.Random(0)
    pairs = [(reference.random_rule(rng, 5), reference.random_rule(rng, 3)) for _ in range(200)]
    found = jax.jit(functools.partial(dimension_gap, PRIMITIVES, DIMENSIONS))(parse(pairs))
    assert found.tolist() == [sum(map(gap, LANGUAGE.read_pair(pair))) for pair in pairs]


@pytest.mark.parametrize(("max_nodes", "constants"), [(40, (1, 2)), (6, None)])
def test_typed_sampling_and_variation_yield_only_consistent_trees(max_nodes, constants):
    grammar = consistent(PRIMITIVES, DIMENSIONS, constants is not None)
    space = TreeSpace(PRIMITIVES, 5, max_nodes, constants, grammar)
    keys = jax.random.split(jax.random.key(0), 150)
    parents = jax.jit(batched(ramped_half_and_half(space, (1, 5))))(keys)
    scored = Scored(parents, jax.random.uniform(keys[0], parents.tokens.shape))
    operators = [unguided(crossover(space)), unguided(mutation(space))]
    if constants:
        operators.append(guided_crossover(functools.partial(transplant, space)))
        operators.append(guided_mutation(at_random(space, 4)))
    broods = [
        jax.jit(batched(lambda x, vary=vary: vary(*x)))(
            (keys, scored, rows(scored, jnp.arange(150) - 1))
        )
        for vary in operators
    ]
    for brood in jax.device_get([parents, *broods]):
        assert len(np.unique(brood.tokens)) == len(PRIMITIVES.names) - (constants is None)
        for at in np.ndindex(150, 2):
            reference.assert_valid(space, rows(brood, at))
            assert gap(to_expression(PRIMITIVES, rows(brood, at))) == 0
    for brood in broods:
        assert (brood.tokens != parents.tokens).any(axis=(1, 2)).mean() > 0.25
