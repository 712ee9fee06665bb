import itertools
import math
from statistics import median

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.evolution.types import Population
from bertgp_jax.methods.lexicase import lexicase
from bertgp_jax.runs.config.setup import resolve
from tests.own import packing

DRAWS = 20_000
select = jax.jit(lambda costs: lexicase(jax.random.key(0), as_population(costs), DRAWS))


def as_population(costs):
    return Population((), costs.mean(axis=1, keepdims=True), costs)


def chances(costs):
    """Of each individual, over every order of the cases."""
    valid = [i for i, row in enumerate(costs) if all(map(math.isfinite, row))]
    columns = [[costs[i][case] for i in valid] for case in range(len(costs[0]))]
    epsilon = [median(abs(x - median(column)) for x in column) for column in columns]
    orders, result = [*itertools.permutations(range(len(columns)))], [0] * len(costs)
    for order in orders:
        pool = valid
        for case in order:
            least = min(costs[i][case] for i in pool)
            pool = [i for i in pool if costs[i][case] <= least + epsilon[case]]
        for i in pool:
            result[i] += 1 / len(pool) / len(orders)
    return result


@pytest.mark.parametrize("seed", range(5))
def test_parents_are_drawn_at_their_exact_chances(seed):
    costs = np.random.default_rng(seed).integers(20, size=(9, 4)).astype(float)
    costs[seed] = [0, 0, 0, math.inf]
    shares, expected = np.bincount(select(costs), minlength=9) / DRAWS, chances(costs.tolist())
    assert shares == pytest.approx(expected, abs=0.012)
    assert [*(shares > 0)] == [chance > 0 for chance in expected]


def test_if_all_are_invalid_any_may_breed():
    assert np.unique(select(jnp.full((9, 4), jnp.inf))).tolist() == [*range(9)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size.control": "tarpeian"}, "would ignore a method that reshapes the fitness"),
        ({"niching.method": "clearing"}, "would ignore"),
        ({"objectives": "makespan,mean_flowtime"}, "do not combine"),
        ({"ensemble.method": "boosting"}, "do not combine"),
        ({"instances": 1}, "2 or more"),
    ],
)
def test_what_it_would_ignore_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        resolve(bertgp_jax.get_config("gp", {"selection": "lexicase"} | changes))


@pytest.mark.slow
def test_it_keeps_the_contract_beside_a_double_tournament():
    bertgp_jax.check_contract(packing(selection="lexicase", size__control="double_tournament"))
