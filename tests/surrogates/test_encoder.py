import dataclasses
import itertools
import random
import statistics

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.surrogates.encoder import Encoder
from bertgp_jax.surrogates.ranker import Ranker
from bertgp_jax.surrogates.ranking import pairwise_accuracy, pairwise_loss
from bertgp_jax.surrogates.sequences import Sequence, to_sequence
from tests import reference
from tests.shops import LANGUAGE, parse

NAMES = LANGUAGE.primitives.names
RANKER = Ranker(Encoder(len(NAMES), 510, width=16, layers=2, feed_forward=16))
KEY = jax.random.key(0)


def full(depth, leaf):
    return leaf if depth == 1 else f"(+ {full(depth - 1, leaf)} {full(depth - 1, 'NIQ')})"


PAIRS = [("PT", "W"), (full(8, "PT"), full(8, "W")), (full(5, "W"), full(5, "TIS")), ("CT", "CR")]
PARSED = jax.device_get(parse(PAIRS, 255))


def bare(pair):
    """The pair as a sequence with no padding at all."""
    trees = [row[row > 0].tolist() for row in np.asarray(PARSED.tokens[PAIRS.index(pair)])]
    segments = [number for number, tree in enumerate(trees) for _ in tree]
    return Sequence(jnp.array(trees[0] + trees[1]), jnp.array(segments))


@pytest.fixture(scope="module")
def unpadded():
    params = jax.jit(RANKER.init)(KEY)
    fitness = jnp.array([2.0, 1.0, 2.0, 0.0])

    def loss(params):
        scores, maps = zip(
            *(RANKER.encoder.apply(params, bare(pair)) for pair in PAIRS), strict=True
        )
        return pairwise_loss(jnp.stack(scores), fitness, 1.0, 1.0), (scores, maps)

    return params, fitness, *jax.jit(jax.value_and_grad(loss, has_aux=True))(params)


@pytest.mark.parametrize("chunk", [1, 3])
@pytest.mark.slow
def test_padding_changes_no_score_attention_loss_or_gradient(unpadded, chunk):
    params, fitness, (loss, (scores, maps)), gradient = unpadded
    ranker, genomes = dataclasses.replace(RANKER, chunk=chunk), parse(PAIRS, 255)
    assert len(bare(PAIRS[1]).tokens) == 510

    np.testing.assert_allclose(
        jax.jit(ranker.scores)(params, genomes), scores, rtol=1e-4, atol=1e-5
    )
    nodes = np.asarray(jax.jit(ranker.node_scores)(params, genomes))
    for found, real, weights in zip(nodes, np.asarray(genomes.tokens) > 0, maps, strict=True):
        summed = np.asarray(weights[-1], float).sum(axis=0)
        np.testing.assert_allclose(summed.sum(axis=1), 8, rtol=1e-5)
        np.testing.assert_allclose(found[real], summed.sum(axis=0) - summed.diagonal(), rtol=1e-4)
        assert not found[~real].any()
    found = jax.jit(ranker.loss_and_gradient)(params, jax.vmap(to_sequence)(genomes), fitness)
    assert found[0] == pytest.approx(float(loss), rel=1e-4)
    wanted = ravel_pytree(gradient)[0]
    np.testing.assert_allclose(found[1], wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize("margin", [0.0, 0.7])
def test_the_loss_equals_the_reference(margin):
    rng = random.Random(0)
    for _ in range(20):
        cases = [(rng.gauss(0, 1), rng.choice([1, 2, 3, np.inf])) for _ in range(7)]
        total = 0.0
        for (s, f), (t, g) in itertools.combinations(cases, 2):
            total += abs(s - t) if f == g else max(0, margin + (s - t if f < g else t - s))
        for group in {f for _, f in cases}:
            total += 0.3 * statistics.pvariance([s for s, f in cases if f == group])
        assert pairwise_loss(*jnp.array(cases).T, margin, 0.3) == pytest.approx(total / 21, 1e-5)


def test_accuracy_by_hand():
    # Of five ordered pairs, three are right, one is tied and one is wrong.
    assert pairwise_accuracy(jnp.array([0, 2, 1, 1]), jnp.array([1, 2, 2, 3])) == pytest.approx(0.7)


def test_training_learns_a_ranking_that_holds_for_unseen_individuals():
    rng = random.Random(0)
    pairs = [[reference.random_rule(rng, 3, ("+", "*")) for _ in range(2)] for _ in range(300)]
    fitness = jnp.array([r.count("+") - s.count("+") for r, s in pairs], float)  # needs segments
    genomes = parse(pairs, 7)
    ranker = Ranker(Encoder(len(NAMES), 14), steps=60, learning_rate=0.003)
    population = Population(rows(genomes, slice(100)), fitness[:100, None])
    params, _ = jax.jit(ranker.fit)(KEY, population)
    scores = jax.jit(ranker.scores)(params, rows(genomes, slice(100, None)))
    assert pairwise_accuracy(scores, fitness[100:]) > 0.9


def test_an_own_module_may_have_positions_for_short_sequences_only():
    class Own(Encoder):
        pass

    ranker, key = Ranker(Own(vocabulary=5, max_length=14)), jax.random.key(0)
    genomes = Tree(*(jnp.ones((3, 2, 7), kind) for kind in (jnp.int32, float, jnp.int32)))
    assert jax.eval_shape(lambda: ranker.scores(ranker.init(key, 14), genomes)).shape == (3,)
