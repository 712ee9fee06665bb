"""A selection of one's own, swept at two settings against KNN-GP.

    bertgp sweep --config=examples/own_method.py --workdir=runs/ranking
    bertgp report runs/ranking

Exponential ranking draws each parent by its rank, so that the fitness's scale does not matter.
"""

import jax
import jax.numpy as jnp

import bertgp_jax as bertgp


class ExponentialRanking(bertgp.SearchMethod):
    """`config.selection = "ranking"` turns it on, and its setting is `config.ranking.base`."""

    name, key = "ranking", "selection"
    base: float = bertgp.setting(0.9, "how much less often the next worse rank is drawn", 0.01, 1)

    def apply(self, recipe):
        def select(key, population, n):
            ranks = population.fitness.argsort().argsort()
            return jax.random.categorical(key, ranks * jnp.log(self.base), shape=(n,))

        return recipe.replace(select=select)


def get_config():
    own = bertgp.Method("knn_gp", {"plugins": (ExponentialRanking,), "selection": "ranking"})
    return bertgp.Sweep(
        methods={"ranking": own, "KNN-GP": "knn_gp"},
        grid={"ranking.base": [0.8, 0.95]},  # KNN-GP has no such key, so it runs once
        seeds=10,
    )
