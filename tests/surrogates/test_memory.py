"""The archive, the surrogates that use it, embeddings, and the proposer of subtrees."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.evolution.types import Population
from bertgp_jax.genomes.tree.sampling import TreeSpace
from bertgp_jax.surrogates.archive import empty_archive
from bertgp_jax.surrogates.encoder import Encoder
from bertgp_jax.surrogates.proposer import Proposer
from bertgp_jax.surrogates.ranker import Ranker
from bertgp_jax.surrogates.ranking import pairwise_accuracy
from bertgp_jax.surrogates.screening import Described, remembering_neighbours
from tests import reference
from tests.shops import LANGUAGE, parse

TOKENS = len(LANGUAGE.primitives.names)
KEY = jax.random.key(0)


def test_a_minibatch_holds_different_individuals_of_one_remembered_generation():
    archive = empty_archive(3, jnp.zeros(5), jnp.zeros(5))
    for generation, remembered in enumerate(([0], [0, 1], [0, 1, 2], [1, 2, 3])):
        archive = archive.added(10.0 * generation + jnp.arange(5), jnp.zeros(5))
        batches = np.asarray(archive.flat()[0][archive.minibatches(KEY, 40, 4)])
        assert all(len(set(row // 10)) == 1 and len(set(row)) == 4 for row in batches)
        assert np.unique(batches // 10).tolist() == remembered


def test_remembered_neighbours_count_by_their_rank_in_their_own_generation():
    surrogate = remembering_neighbours(2, 3)
    older, newer = (
        Population(Described((), jnp.array(phenotypes)[:, None]), jnp.array(fitness)[:, None])
        for phenotypes, fitness in (([1, 20, 30], [900.0, 700, 800]), ([3, 21, 50], [2.0, 3, 1]))
    )
    archive = surrogate.init(KEY, older)
    for population in (older, newer):
        archive, _ = surrogate.update(KEY, archive, population)
    found = surrogate.predict(archive, Described((), jnp.array([[0], [19], [45]])))
    assert found.tolist() == [(2 + 1) / 2, (0 + 2) / 2, (0 + 1) / 2]


def test_a_kept_encoder_learns_across_generations_whose_fitnesses_do_not_compare():
    rng = random.Random(0)
    pairs = [[reference.random_rule(rng, 3, ("+", "*")) for _ in range(2)] for _ in range(300)]
    truth = jnp.array([r.count("+") - s.count("+") for r, s in pairs], float)
    genomes = parse(pairs, 7)
    ranker = Ranker(Encoder(TOKENS, 14), steps=10, learning_rate=0.003, memory=4)
    generations = [
        Population(rows(genomes, slice(i, i + 20)), truth[i : i + 20, None] + rng.randint(0, 99))
        for i in range(0, 200, 20)
    ]
    state, update = (
        jax.jit(ranker.model().init)(KEY, generations[0]),
        jax.jit(ranker.model().update),
    )
    for i, population in enumerate(generations):
        state, _ = update(jax.random.key(i), state, population)
    scores = jax.jit(ranker.scores)(state, rows(genomes, slice(200, None)))
    assert pairwise_accuracy(scores, truth[200:]) > 0.9

    alike = [("PT + W * W", "W + W")] * 2 + [("PT + W * PT", "W + W"), ("TIS * 1", "NOR * NIQ * 2")]
    points = jax.jit(ranker.embeddings)(state, parse(alike, 7))
    distances = jnp.linalg.norm(points - points[0], axis=1)
    assert jnp.linalg.norm(points, axis=1).tolist() == pytest.approx([1] * 4)
    assert 0 == distances[1] < distances[2] < distances[3]


def test_the_proposer_gives_valid_trees_and_learns_those_of_the_fittest():
    space = TreeSpace(LANGUAGE.primitives, 4, 15, constants=(1, 2))
    proposer = Proposer(Encoder(TOKENS + 1, 30), space, steps=150, learning_rate=0.005)
    good, bad = ("PT + WIQ * NIQ", "max(W, abs(TIS))"), ("NOR - NOR", "OWT / NPT")
    genomes = parse([bad] * 7 + [good] * 3, 15)
    population = Population(genomes, jnp.arange(10.0, 0, -1)[:, None])
    untrained = jax.jit(proposer.model().init)(KEY, population)
    trained, _ = jax.jit(proposer.model().update)(KEY, untrained, population)

    @jax.jit
    def children(state):
        def child(i):
            role = i % 2
            at = (i // 2) % (5 - role)
            return proposer.regrow(state, jax.random.key(i), rows(genomes, 9), role, at)

        return batched(child)(jnp.arange(100))

    wild, tame = jax.device_get([children(untrained), children(trained)])
    for at in np.ndindex(100, 2):
        reference.assert_valid(space, rows(wild, at))
    repeats = [
        (brood.tokens == genomes.tokens[9]).all(axis=(1, 2)).mean() for brood in (wild, tame)
    ]
    assert repeats[0] < 0.4 and repeats[1] > 0.8
