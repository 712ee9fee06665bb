import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax import Scenario
from bertgp_jax.algorithms.stages import Preselection
from bertgp_jax.algorithms.step import breeder_of
from bertgp_jax.domains.jobshop.instance import from_jobs
from bertgp_jax.evolution.breeding import stateless
from bertgp_jax.evolution.types import Breeder, Population
from bertgp_jax.surrogates import screening
from bertgp_jax.surrogates.phenotypes import phenotypes
from tests import reference
from tests.shops import LANGUAGE, TREES, parse, task_of
from tests.toy import stages

KEY = jax.random.key(0)


def chosen_by_reference(parents, fitness, children, k, radius, capacity, elites, n):
    def distance(a, b):
        return np.linalg.norm(a - b)

    def estimate(child):
        nearest = sorted(range(len(parents)), key=lambda i: distance(parents[i], child))[:k]
        return sum(fitness[i] for i in nearest)

    kept = [parents[i] for i in sorted(range(len(parents)), key=fitness.__getitem__)[:elites]]
    stay, cleared = [], []
    for i in sorted(range(len(children)), key=lambda i: estimate(children[i])):
        if sum(distance(other, children[i]) <= radius for other in kept) < capacity:
            kept.append(children[i])
            stay.append(i)
        else:
            cleared.append(i)
    return (stay + cleared)[:n]


@pytest.mark.parametrize(
    ("k", "radius", "capacity", "elites"), [(1, 0, 1, 3), (2, 1, 2, 0), (1, 5, 1, 2)]
)
def test_preselection_equals_the_reference(k, radius, capacity, elites):
    @jax.jit
    def choose(parents, fitness, children):
        brood = Breeder(stateless, lambda key, state, _, n: ((children[:n], jnp.arange(n)), (), {}))
        knn = Preselection(screening.nearest_neighbours(k), lambda g: g[0], 3, radius, capacity)
        own = stages(8, elites=elites, preselection=knn, around_breeder=(lambda usual: brood,))
        breeder = breeder_of(own)
        population = Population((parents, jnp.arange(8)), fitness[:, None])
        return breeder.propose(KEY, breeder.init(KEY, population), population, 8)[0][1][elites:]

    rng = np.random.default_rng(0)
    for _ in range(40):
        parents, children = rng.integers(0, 3, (8, 3)), rng.integers(0, 3, (24, 3))
        fitness = rng.choice([1.0, 2.0, 3.0, 5.0, np.inf], 8)
        settings = (k, radius, capacity, elites, 8 - elites)
        expected = chosen_by_reference(parents, fitness, children, *settings)
        assert choose(parents, fitness, children).tolist() == expected


def situations_in(jobs, rules, count):
    scenario = Scenario(lambda key: from_jobs(jobs))
    settings = dict(
        zip(
            ("reference_routing", "reference_sequencing", "situations"),
            (*rules, count),
            strict=True,
        )
    )
    settings = {f"screening.{key}": value for key, value in settings.items()}
    task = task_of(scenario, **settings, **{"trees.terminals": LANGUAGE.primitives.terminals})
    return jax.jit(task.draw_situations)(KEY)


def test_situations_are_real_decisions_and_phenotypes_are_reference_ranks():
    rng = random.Random(0)
    jobs, rules, decisions = reference.random_jobs(rng, 40, 90, 3, True), ("WIQ", "PT"), []
    reference.simulate(jobs, 3, *rules, decisions)
    decisions = [
        (role, [{name: option[name] for name in reference.TERMINALS} for option in options])
        for role, options in decisions
    ]
    pairs = [rules, *([reference.random_rule(rng, 3) for _ in range(2)] for _ in range(30))]
    with jax.enable_x64(True):
        situations = situations_in(jobs, rules, 20)
        found = np.asarray(phenotypes(TREES, situations, parse(pairs)))
    assert not found[0].any()
    for role, (features, real, _) in enumerate(jax.device_get(situations)):
        assert len(np.unique(features, axis=1)[0]) > 10
        for s in range(20):
            options = [
                dict(zip(reference.TERMINALS, c, strict=True)) for c in features[:, s, real[s]].T
            ]
            assert (role, options) in decisions
            assert len(options) >= 2 + role
            order = sorted(
                range(len(options)), key=lambda i: reference.value(rules[role], options[i])
            )
            for pair, phenotype in zip(pairs, found, strict=True):
                scores = [reference.value(pair[role], option) for option in options]
                assert phenotype[20 * role + s] == order.index(scores.index(min(scores)))


def test_a_small_shop_gives_what_situations_it_has():
    jobs = reference.random_jobs(random.Random(0), 2, 2, 2, True)
    routing, sequencing = situations = situations_in(jobs, ("CT", "SPT"), 20)
    assert 0 < routing.real.any(axis=1).sum() <= 8
    assert not sequencing.real.any()
    assert not phenotypes(TREES, situations, parse([("W", "W")]))[0, 8:].any()
