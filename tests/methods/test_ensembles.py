import itertools
import math

import jax
import jax.numpy as jnp
import pytest

from bertgp_jax import search_of
from bertgp_jax.evolution.breeding import generation_key, stateless
from bertgp_jax.evolution.types import Breeder, Population, Problem
from bertgp_jax.genomes.tree.sampling import TreeSpace
from bertgp_jax.genomes.tree.tree import member
from bertgp_jax.methods import coevolution, ensembles
from tests.shops import LANGUAGE, parse, write
from tests.toy import stages

KEY = jax.random.key(0)
KEEPS = Breeder(stateless, lambda key, state, population, n: (population.genomes, state, {}))


def test_boosting_shifts_weight_to_the_champions_regrets():
    values = jnp.array([[1.0, 5, 4], [3, 3, 9], [9, 9, 3]])
    found = ensembles.reweighted(jnp.ones(3), Population((), values.sum(1, keepdims=True), values))
    raw = [1, math.e, math.e**0.5]  # the regrets are 0, 2 and 1
    assert found.tolist() == pytest.approx([weight / sum(raw) for weight in raw])


@pytest.mark.parametrize("boosting", [False, True])
def test_cases_weights_and_individuals_change_only_between_cycles(boosting):
    def evaluate(genomes, cases):
        return None, jnp.abs(genomes[:, None] - cases)

    plain = Problem(lambda key, setting: jax.random.uniform(key, (3,)), evaluate)
    problem = ensembles.in_cycles(plain, 3, 2, boosting)
    breeder = ensembles.restarting(KEEPS, jax.random.uniform, 2)
    algorithm = search_of(problem, stages(9, around_generation=lambda make: breeder))
    states = [algorithm.init(generation_key(0, 0))]
    for generation in range(1, 5):
        states.append(algorithm.step(generation_key(0, generation), states[-1])[0])

    def changes(values):
        return [bool((a != b).any()) for a, b in itertools.pairwise(values)]

    between, never = [False, True, False, True], [False] * 4
    cases, weights = zip(*(problem.sample(KEY, state.problem) for state in states), strict=True)
    assert changes([state.population.genomes for state in states]) == between
    assert (changes(cases), changes(weights)) == (
        (never, between) if boosting else (between, never)
    )
    last = states[-1].population
    assert last.fitness == pytest.approx(last.extras @ weights[-1])


def test_each_slice_evolves_its_part_inside_the_best_whole():
    adds = Breeder(stateless, lambda key, state, own, n: (own.genomes + 100, state, {}))
    breeder = coevolution.cooperative(
        lambda part: adds, 2, lambda whole, k: whole[k], lambda whole, k, new: whole.at[k].set(new)
    )
    known = Population(jnp.array([[1, 2], [3, 4], [5, 6], [7, 8]]), jnp.array([[4], [3], [1], [2]]))
    found, _, _ = breeder.propose(KEY, breeder.init(KEY, known), known, 4)
    assert found.tolist() == [[101, 6], [103, 6], [5, 106], [5, 108]]


def test_members_go_in_and_out_of_a_sum():
    sums = coevolution.Sums(TreeSpace(LANGUAGE.primitives, 3, 7), 3)
    whole = member(parse([("(PT + W) + NIQ * W + 1", "W + W + W")], 23), 0)
    found = [write(sums.extract(whole, k)) for k in range(3)]
    assert found == [("(+ PT W)", "W"), ("(* NIQ W)", "W"), ("1", "W")]
    changed = sums.insert(whole, 1, member(parse([("TIS", "PT + 2")], 7), 0))
    assert write(changed) == ("(+ (+ (+ PT W) TIS) 1)", "(+ (+ W (+ PT 2)) W)")
