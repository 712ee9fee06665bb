"""Problems that compile at once, for tests of searches as pure functions."""

import jax
import jax.numpy as jnp

import bertgp_jax
from bertgp_jax import Situations, Stages
from bertgp_jax.evolution.breeding import reproduction
from bertgp_jax.tasks.rule_problem import mean_cost


def stages(size, vary=reproduction, **others):
    """For genomes that are one number."""
    own = {"elites": 0, "sample": jax.random.uniform, "rates": {"vary": 1.0}} | others
    return Stages(population_size=size, operators={"vary": vary}, **own)


def _situations(key):
    rank = jnp.broadcast_to(jnp.arange(3), (4, 3))
    return [Situations(jax.random.uniform(key, (2, 4, 3)), rank >= 0, rank)]


def _for_genome(trees):
    def costs(genomes, points):
        def error(genome):
            (program,) = trees.assemble(genome)
            a, b = points
            return abs(trees.execute(program, [a, b]) - (a * b + a))[:, None]

        return jax.lax.map(error, genomes)

    return mean_cost(lambda key: jax.random.uniform(key, (2, 8), minval=1, maxval=3), costs)


OUTSIDE = bertgp_jax.outside_problem(["a", "b"], situations=_situations)
REGRESSION = OUTSIDE._replace(for_genome=_for_genome)
"""The rule `a * b + a` has the error 0."""
SMALL = {"population_size": 20, "max_nodes": 7, "initial_depth": (1, 2)}
