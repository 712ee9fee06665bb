import jax
import jax.numpy as jnp
import numpy as np

from bertgp_jax.evolution import breeding
from bertgp_jax.evolution.algorithm import evolution, generation_key
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.evolution.types import Model, Population, Problem

KEY = jax.random.key(0)
FOUR = Population(jnp.arange(4.0), jnp.array([[3.0], [0.0], [jnp.inf], [1.0]]))


def test_tournaments_pick_each_rank_at_its_probability():
    shares = np.bincount(tournament(3)(KEY, FOUR, 40_000)) / 40_000
    np.testing.assert_allclose(shares, np.array([7, 37, 1, 19]) / 64, atol=0.01)


def test_a_mixture_follows_its_rates():
    operators = [lambda key, a, b, n=n: jnp.int32(n) for n in range(4)]
    breeder = breeding.breed(tournament(1), breeding.mixture(operators, [0.8, 0, 0.15, 0.05]))
    counts = np.bincount(breeder.propose(KEY, (), FOUR, 20_000)[0])
    np.testing.assert_allclose(counts / 20_000, [0.8, 0, 0.15, 0.05], atol=0.01)
    assert counts[1] == 0


def test_elites_come_first_and_unchanged():
    breeder = breeding.with_elites(breeding.breed(tournament(1), lambda key, a, b: a * 0 - 1), 2)
    assert breeder.propose(KEY, (), FOUR, 4)[0].tolist() == [1, 3, -1, -1]


def test_a_learning_breeder_uses_the_model_fitted_to_this_generation():
    model = Model(lambda key, _: 0.0, lambda key, old, pop: (old + pop.genomes.sum(), {"seen": 4}))
    breeder = breeding.learning(
        "total", model, lambda total: breeding.breed(tournament(1), lambda key, a, b: total)
    )
    children, state, info = breeder.propose(KEY, breeder.init(KEY, FOUR), FOUR, 2)
    assert (children.tolist(), breeding.learned(state, "total"), info) == ([6, 6], 6, {"seen": 4})


def test_any_pytree_evolves_and_nan_scores_infinity():
    def evaluate(genomes, target):
        distance = jnp.abs(genomes["x"] - target)
        return jnp.where(genomes["x"] < 0, jnp.nan, distance)[:, None], genomes["x"] * 2

    def nudge(key, first, second):
        return {"x": first["x"] + jax.random.normal(key) / 2}

    algorithm = evolution(
        Problem(lambda key, setting: 5.0, evaluate),
        lambda key: {"x": jax.random.normal(key)},
        breeding.with_elites(breeding.breed(tournament(3), nudge), 1),
        size=20,
    )
    state = algorithm.init(generation_key(0, 0))
    assert (jnp.isinf(state.population.fitness) == (state.population.genomes["x"] < 0)).all()
    for generation in range(1, 20):
        state, _ = algorithm.step(generation_key(0, generation), state)
    assert state.population.fitness.min() < 0.05
    assert (state.population.extras == state.population.genomes["x"] * 2).all()


def test_improved_genomes_are_scored_and_kept_and_a_given_setting_lasts():
    problem = Problem(
        lambda key, target: target,
        lambda genomes, target: (jnp.abs(genomes - target)[:, None], ()),
        improve=lambda genomes, target: (genomes + target) / 2,
    )
    copies = breeding.breed(tournament(1), breeding.reproduction)
    algorithm = evolution(problem, lambda key: jnp.float32(0), copies, size=4)
    for target in (8, -16):
        state, _ = algorithm.step(KEY, algorithm.init(KEY, jnp.float32(target)))
        assert state.population.genomes.tolist() == [0.75 * target] * 4
        assert state.population.fitness.tolist() == [0.25 * abs(target)] * 4
