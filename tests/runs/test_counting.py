"""A run reports the simulations that its algorithm really used."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import bertgp_jax
from bertgp_jax import Algorithm, InputWarning
from bertgp_jax.evolution.counting import simulated, simulations_of
from bertgp_jax.runs.config.setup import resolve
from tests.own import line


def six(x):
    return simulated(x * jnp.ones((2, 3, 4))).sum()


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda x: x, 0),
        (lambda x: six(x) + jax.jit(six)(x), 12),
        (lambda x: jax.vmap(six)(x + jnp.arange(5)), 30),
        (lambda x: lax.map(lambda y: lax.map(six, y), x + jnp.ones((7, 2))), 84),
        (lambda x: lax.cond(x > 0, six, lambda y: -six(y), x), 6),
        (lambda x: lax.cond(x > 0, six, lambda y: y, x), None),
        (lambda x: lax.while_loop(lambda y: y < 9, six, x), None),
        (lambda x: six(x) if x > 0 else x, None),
    ],
)
def test_simulations_are_counted_through_loops_and_batches(function, count):
    assert simulations_of(function, 1.0) == count


def test_an_own_algorithm_is_reported_with_what_it_used():
    config = line(generations=2)
    usual = bertgp_jax.algorithm_of(resolve(config).recipe)

    def used(step):
        result = bertgp_jax.run(config, algorithm=Algorithm(usual.init, step), progress=False)
        return [row["simulations"] for row in result.history]

    def twice(key, state):
        return usual.step(key, usual.step(jax.random.fold_in(key, 1), state)[0])

    def on_the_host(key, state):
        return twice(key, state) if state.population.fitness.min() > -1e9 else None

    assert used(twice) == [16, 48, 80]
    assert used(lambda *x: (on_the_host(*x)[0], {"simulations": jnp.int32(5)})) == [16, 21, 26]
    with pytest.warns(InputWarning, match="cannot be counted"):
        used(on_the_host)
