"""ε-lexicase selection over the training instances (La Cava, Helmuth, Spector and Moore, 2019).

This is their semi-dynamic form: an instance's ε is the median absolute deviation of the whole
population there, and counts from the best of those who are still in the running.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Population
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod


def epsilons(costs: Array) -> Array:
    """Computes each case's ε: the median absolute deviation of the finite `[P, cases]` costs."""
    finite = jnp.where(jnp.isfinite(costs), costs, jnp.nan)
    return jnp.nan_to_num(jnp.nanmedian(abs(finite - jnp.nanmedian(finite, axis=0)), axis=0))


def survivors(costs: Array, epsilon: Array, order: Array) -> Array:
    """Filters the population case by case, keeping those within ε of the best that remain.

    Args:
        costs: `[P, cases]` Lower is better.
        epsilon: `[cases]` The tolerance on each case.
        order: `[cases]` The order in which the cases are taken.

    Returns:
        `[P]` Whether each individual passes all the cases.
    """

    def narrow(pool: Array, case: Array) -> tuple[Array, None]:
        least = jnp.where(pool, costs[:, case], jnp.inf).min()
        return pool & (costs[:, case] <= least + epsilon[case]), None

    return lax.scan(narrow, jnp.ones(len(costs), bool), order)[0]


def lexicase(key: Array, population: Population, n: int) -> Array:
    """Selects the indices of `n` parents. The population's extras are its `[P, cases]` costs."""
    costs = jnp.where(jnp.isfinite(population.fitness)[:, None], population.extras, jnp.inf)
    epsilon = epsilons(costs)

    def one(draws: Array) -> Array:
        pool = survivors(costs, epsilon, draws[1:].argsort())
        return (pool.cumsum() <= draws[0] * pool.sum()).sum().clip(max=len(pool) - 1)

    return lax.map(one, jax.random.uniform(key, (n, 1 + costs.shape[1])), batch_size=64)


class Lexicase(SearchMethod):
    """Selects parents by ε-lexicase, in place of tournaments."""

    name, key, order = "lexicase", "selection", Order.LEXICASE
    needs = ("instances",)
    excludes = ("pareto.method", "archive", "boosting", "coevolution", "roles")

    def apply(self, recipe: Recipe) -> Recipe:
        """Replaces the selection, and has the problem keep each instance's cost."""
        if recipe.config.instances < 2:
            raise InputError("selection=lexicase needs config.instances of 2 or more, such as 20")
        if recipe.transforms:
            raise InputError(
                "selection=lexicase chooses by each instance's cost, so it would ignore a method "
                "that reshapes the fitness: parsimony, clearing, a penalty or a Pareto ranking. "
                "For size, use config.size.control=double_tournament"
            )
        return recipe.replace(select=lexicase, per_case=True)


PLUGINS = (Lexicase,)
