"""Cases worked by hand. A genome here is a number, which is its own size or phenotype."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.algorithms.step import breeder_of
from bertgp_jax.evolution import dominance
from bertgp_jax.evolution.breeding import reproduction, stateless
from bertgp_jax.evolution.selection import among_best, tournament
from bertgp_jax.evolution.types import Breeder, Population
from bertgp_jax.methods import niching, pareto, size
from bertgp_jax.methods.dimensions import adaptive_penalty, culled
from tests.toy import stages

KEY = jax.random.key(0)
INF = float("inf")


def itself(genomes):
    return genomes


def population(fitness, genomes):
    return Population(jnp.array(genomes, float), jnp.array(fitness, float)[:, None])


def reshaped(transform, fitness, genomes):
    return jax.jit(transform.apply)(KEY, transform.init(), population(fitness, genomes))[0].tolist()


def breeding(*children):
    return Breeder(stateless, lambda key, state, _, n: (jnp.array(children[:n], float), state, {}))


def test_tarpeian_hits_its_share_of_those_above_the_mean():
    found = np.array(reshaped(size.tarpeian(itself, 0.3), [7] * 3000, [1, 2, 3] * 1000))
    assert set(found[0::3]) == set(found[1::3]) == {7}
    assert np.isinf(found[2::3]).mean() == pytest.approx(0.3, abs=0.05)


def test_parsimony():
    assert reshaped(size.linear_parsimony(itself, 0.5), [1, 2, INF], [8, 2, 1]) == [5, 3, INF]
    # The buckets are {1, 2}, {3, 3, 3} and {9}: the third 3 joins its equals.
    lexicographic = size.lexicographic_parsimony(itself, 3)
    assert reshaped(lexicographic, [1, 2, 3, 3, 3, 9], [9, 5, 4, 6, 2, 1]) == [1, 0, 3, 4, 2, 5]


def test_a_double_tournament_takes_the_smaller_at_its_rate():
    def pairs(key, population, n):
        return jnp.repeat(jnp.array([0, 1]), n // 2)

    for sizes, share in (([3, 9], 0.3), ([9, 3], 0.7)):
        chosen = size.double_tournament(pairs, itself, 0.7)(KEY, population([1, 1], sizes), 4000)
        assert chosen.mean() == pytest.approx(share, abs=0.03)


def test_large_children_wait_their_turn():
    room, known = (
        size.waiting_room(breeding(4, 10, 5), itself, 1.5, 0.5),
        population([0] * 2, [1] * 2),
    )
    state, admitted = room.init(KEY, known), []
    for _ in range(3):
        children, state, _ = room.propose(KEY, state, known, 2)
        admitted.append(children.tolist())
    # The first 10 waits 5 in the second generation, and being earlier wins that tie.
    assert admitted == [[4, 5], [4, 10], [5, 4]]


def test_equalisation_takes_from_each_bin_in_turn():
    brood = breeding(1, 2, 5, 30, 6, 3, 20, 7, 4, 1, 1, 1)
    assert size.equalised(brood, itself, 5, 2, 2).propose(KEY, (), None, 5)[0].tolist() == [
        1,
        6,
        2,
        7,
        5,
    ]
    assert size.equalised(breeding(30, 1, 20, 25), itself, 5, 2, 2).propose(KEY, (), None, 2)[
        0
    ].tolist() == [1, 20]


def test_fronts_equal_those_of_plain_peeling():
    rng = random.Random(0)
    points = [(rng.randint(0, 9), rng.randint(0, 9)) for _ in range(60)]
    left, expected = set(points), {}
    while left:
        front = {p for p in left if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in left)}
        expected |= dict.fromkeys(front, max(expected.values(), default=-1) + 1)
        left -= front
    assert dominance.fronts(jnp.array(points, float)).tolist() == [expected[p] for p in points]


# Four on the front, one that the second dominates, a copy of the first, and an invalid one.
FITNESS, SIZES = [1, 2, 3, 9, 2.5, 1, INF], [9, 5, 4, 1, 6, 9, 1]


def test_nsga2():
    points = jnp.array([FITNESS[:4], SIZES[:4]], float).T
    expected = [INF, 2 / 8 + 5 / 8, 7 / 8 + 4 / 8, INF]
    assert dominance.crowding(points, jnp.zeros(4)).tolist() == expected
    assert reshaped(pareto.nsga2(itself), FITNESS, SIZES) == [0, 3, 2, 1, 4, 5, 6]


def test_spea2():
    # Scaled, the second and third are nearest each other, and the second is nearer to the first.
    found = reshaped(pareto.spea2(itself, archive=3), FITNESS, SIZES)
    assert (found[3], found[1], found[4]) == (0, 3, 4) and min(found[5:]) == 5
    # Strengths are 3, 2, 1, 0 along a chain, so the raw fitnesses are 0, 3, 5, 6.
    assert reshaped(pareto.spea2(itself, 2), [3, 1, 4, 2], [3, 1, 4, 2]) == [2, 0, 3, 1]


def test_alpha_runs_from_the_objective_alone_to_plain_dominance():
    transform, known = pareto.alpha_dominance(itself, 100, "linear", 3), population(FITNESS, SIZES)
    memory, alphas, orders = transform.init(), [], []
    for _ in range(4):
        order, memory, info = jax.jit(transform.apply)(KEY, memory, known)
        alphas.append(info["alpha"].item())
        orders.append(order.tolist())
    assert alphas == [100, 50, 0, 0]
    assert (orders[0], orders[2]) == ([0, 1, 3, 4, 2, 5, 6], [0, 3, 2, 1, 4, 5, 6])
    done = jnp.array([0, 0.2, 0.4, 0.5, 1])
    assert pareto.SCHEDULES["cosine"](done).tolist() == pytest.approx([1, 0, 1, 0.5, 0], abs=1e-5)
    assert pareto.SCHEDULES["sigmoid"](done)[jnp.array([0, 3, 4])].tolist() == pytest.approx(
        [1, 0.5, 0], abs=1e-4
    )


@pytest.mark.parametrize(
    ("front", "alpha"), [([[1, 9], [2, 7]], 8), ([[8, 3], [9, 1]], 12), ([[1, 3], [2, 1]], 10)]
)
def test_a_self_adaptive_alpha_leans_against_the_fronts_bias(front, alpha):
    memory = {"alpha": jnp.array(10.0), "low": jnp.zeros(2), "high": jnp.full(2, 10.0)}
    assert pareto.adapted(memory, jnp.array([*front, [10, 10]], float), 2)["alpha"] == alpha


def test_the_adaptive_penalty_follows_the_covariance():
    transform = adaptive_penalty(itself, 0.5)
    first, memory, _ = transform.apply(
        KEY, transform.init(), population([6, 4, 2, 900, INF], [0, 1, 2, 0, 0])
    )
    assert first.tolist() == [6, 6, 6, 900, INF]  # α = 2
    _, memory, _ = transform.apply(KEY, memory, population([0, 1, 2, 9, 9], [0, 1, 2, 0, 0]))
    assert memory["alpha"] == 1  # half way to 0, for -1 would reward a gap


def test_culling_keeps_the_least_gap_of_a_brood():
    def vary(key, first, second):
        return first + jax.random.uniform(key)

    expected = min(vary(key, 3, 0) for key in jax.random.split(KEY, 5))
    assert culled(vary, itself, 5)(KEY, 3, 0) == expected


def test_clearing_leaves_each_niche_to_its_fittest():
    fitness, phenotypes = [1, 2, 3, 4, 5], [[0], [1], [2], [2], [9]]
    assert reshaped(niching.cleared(itself, 1, 1), fitness, phenotypes) == [0, 3, 1, 4, 2]
    assert reshaped(niching.cleared(itself, 1, 2), fitness, phenotypes) == [0, 1, 2, 4, 3]


def test_the_archive_holds_each_niches_smallest_with_its_best_fitness():
    known = population([1, 4, 2, 3], [[0, 9], [0, 3], [1, 5], [1, 7]])
    archive = niching.archive_of(known, lambda g: g[:, :1], lambda g: g[:, 1])
    assert archive.fitness.tolist() == [INF, 1, 2, INF]
    parents = niching.two_sources(lambda k, p, n: jnp.full(n, 3), archive, 2)(KEY, known, 4000)
    assert (np.bincount(parents) / 4000).tolist() == pytest.approx([0, 3 / 8, 1 / 8, 0.5], abs=0.03)


def test_a_transform_chooses_parents_and_elites_but_wrappers_see_the_objective():
    def watched(breeder):
        def propose(key, state, seen, n):
            return *breeder.propose(key, state, seen, n)[:2], {"seen": seen.fitness.sum()}

        return Breeder(breeder.init, propose)

    plain = stages(3, reproduction, elites=1, select=among_best(tournament(1), 2))
    breeder = breeder_of(
        plain.add(transforms=size.linear_parsimony(itself, 1), around_breeder=watched)
    )
    known = population([1, 2, 3], [9, 5, 1])
    genomes, _, info = breeder.propose(KEY, breeder.init(KEY, known), known, 40)
    assert (genomes[0], set(genomes.tolist()), info["seen"]) == (1, {1, 5}, 6)
