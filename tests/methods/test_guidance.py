import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.algorithms import guidance as attention
from bertgp_jax.algorithms.step import breeder_of
from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.tree import variation
from bertgp_jax.genomes.tree.sampling import TreeSpace, ramped_half_and_half
from bertgp_jax.runs.config.setup import resolve
from tests.reference import FUNCTIONS, assert_valid, words
from tests.shops import LANGUAGE, write

SPACE = TreeSpace(LANGUAGE.primitives, max_depth=12, max_nodes=100)
KEYS = jax.random.split(jax.random.key(0), 100)


def around(rule, scores, extreme):
    """The words before, of and after the subtree at the first extreme score."""
    nodes = words(rule)
    scores = scores[: len(nodes)].tolist()
    start = end = scores.index(extreme(scores))
    waiting = 1
    while waiting:
        waiting += FUNCTIONS.get(nodes[end], (0,))[0] - 1
        end += 1
    return nodes[:start], nodes[start:end], nodes[end:]


@pytest.fixture(scope="module")
def parents():
    genomes = jax.jit(jax.vmap(ramped_half_and_half(SPACE, (1, 4))))(KEYS)
    scores = np.random.default_rng(0).integers(-3, 4, genomes.tokens.shape)  # with many ties
    first = attention.Scored(jax.device_get(genomes), scores.astype(np.float32))
    return first, rows(first, np.arange(100)[::-1])


@pytest.mark.parametrize("choice", ["random", "lowest"])
@pytest.mark.parametrize("make", [attention.guided_crossover, attention.guided_mutation])
def test_guided_operators_hit_the_argmin_and_argmax_nodes(parents, make, choice):
    crosses = make is attention.guided_crossover
    edit = (
        functools.partial(variation.transplant, SPACE) if crosses else variation.at_random(SPACE, 4)
    )
    operator = make(edit, attention.any_role if choice == "random" else attention.weakest_role)
    children = jax.device_get(jax.jit(jax.vmap(operator))(KEYS, *parents))
    roles = []
    for i in range(100):
        first, second = (rows(parent, i) for parent in parents)
        old, mate, new = map(write, (first.genome, second.genome, rows(children, i)))
        if new == old:
            continue
        (role,) = [k for k in (0, 1) if new[k] != old[k]]
        roles.append(role)
        assert_valid(SPACE, rows(children, (i, role)))
        before, _, after = around(old[role], first.scores[role], min)
        graft = words(new[role])[len(before) : len(words(new[role])) - len(after)]
        assert words(new[role]) == before + graft + after
        if crosses:
            assert graft == around(mate[role], second.scores[role], max)[1]
        if choice == "lowest":
            assert role == np.argmin([first.scores[k, : len(words(old[k]))].min() for k in (0, 1)])
    assert min(roles.count(0), roles.count(1)) > 20


@pytest.mark.slow
def test_guidance_that_never_acts_is_exactly_knn_gp():
    """The tiny utilisation keeps the encoder and the guided operators in the program."""

    def children(utilisation):
        overrides = {"guidance.utilisation": utilisation, "encoder.steps": 0, "shop.jobs": 40}
        setup = resolve(bertgp_jax.get_config("quick", overrides))
        breeder = breeder_of(setup.recipe)

        @jax.jit
        def breed(key):
            genomes = jax.lax.map(setup.genome.sample, KEYS[:50])
            population = Population(genomes, jnp.arange(50.0)[:, None])
            return breeder.propose(key, breeder.init(key, population), population, 50)[0].tokens

        return breed(KEYS[0])

    knn_gp = children(0)
    np.testing.assert_array_equal(children(1e-30), knn_gp)
    assert (children(0.8) != knn_gp).any(axis=(1, 2)).sum() > 20
    presets = [
        bertgp_jax.get_config(n, {"guidance.utilisation": 0}) for n in ("bert_ssgp", "knn_gp")
    ]
    assert presets[0].to_dict() == presets[1].to_dict()
