import jax
import jax.numpy as jnp
import numpy as np

from bertgp_jax.evolution import breeding
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.evolution.types import Population

KEY = jax.random.key(0)
FOUR = Population(jnp.arange(4.0), jnp.array([[3.0], [0.0], [jnp.inf], [1.0]]))


def test_tournaments_pick_each_rank_at_its_probability():
    shares = np.bincount(tournament(3)(KEY, FOUR, 40_000)) / 40_000
    np.testing.assert_allclose(shares, np.array([7, 37, 1, 19]) / 64, atol=0.01)


def test_a_mixture_follows_its_rates_though_they_are_traced():
    operators = [lambda key, a, b, n=n: jnp.int32(n) for n in range(4)]

    @jax.jit
    def children(rates):
        vary = breeding.mixture(operators, rates)
        return jax.vmap(vary, (0, None, None))(jax.random.split(KEY, 20_000), 0, 0)

    counts = np.bincount(children([0.8, 0.0, 0.15, 0.05]))
    np.testing.assert_allclose(counts / 20_000, [0.8, 0, 0.15, 0.05], atol=0.01)
    assert counts[1] == 0
