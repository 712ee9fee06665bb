import random

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.methods.consensus import consensus
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.surrogates.phenotypes import Situations
from tests import reference
from tests.own import packing
from tests.shops import TREES, parse

SHAPE = 7, 3  # situations and candidates


def without(rule, at):
    words, end, waiting = reference.words(rule), at, 1
    while waiting:
        waiting += reference.FUNCTIONS.get(words[end], (0,))[0] - 1
        end += 1
    return " ".join([*words[:at], "1", *words[end:]])


@pytest.mark.parametrize("vectorised", [False, True])
def test_a_score_is_the_agreement_with_the_elites_that_its_subtree_gives(vectorised):
    rng, functions = random.Random(0), ("+", "-", "*", "max", "min")
    pairs = [[reference.random_rule(rng, 4, functions) for _ in "rs"] for _ in range(12)]
    features = np.random.default_rng(0).integers(5, size=(2, 11, *SHAPE)).astype(np.float32)
    rank = np.broadcast_to([2, 0, 1], SHAPE)
    situations = [Situations(x, np.ones(SHAPE, bool), rank) for x in features]
    found = jax.jit(lambda *x: consensus(TREES, *x, vectorised))(
        situations, parse(pairs, 16), parse(pairs[:3], 16)
    )

    def chosen(rule, role):
        cases = features[role].transpose(1, 2, 0).tolist()
        inputs = [[dict(zip(reference.TERMINALS, x, strict=True)) for x in case] for case in cases]
        return np.argmin([[reference.value(rule, x) for x in case] for case in inputs], axis=1)

    def agreement(rule, role):
        return sum((chosen(rule, role) == chosen(x[role], role)).sum() for x in pairs[:3]) / 3

    expected = np.zeros(found.shape)
    for i, role, at in np.ndindex(found.shape):
        if at < len(reference.words(rule := pairs[i][role])):
            expected[i, role, at] = agreement(rule, role) - agreement(without(rule, at), role)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert expected.min() < 0 < expected.max()


def test_it_needs_elites():
    with pytest.raises(bertgp_jax.InputError, match="elites must be 1 or more"):
        resolve(packing(guidance__scores="consensus", guidance__utilisation=0.8, elites=0))


@pytest.mark.slow
def test_it_keeps_the_contract():
    bertgp_jax.check_contract(packing(guidance__scores="consensus", guidance__utilisation=0.8))
