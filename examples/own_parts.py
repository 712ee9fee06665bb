"""A config with its own terminal, function, objective, scenario and operator.

bertgp run --config=examples/own_parts.py --workdir=runs/own
"""

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

import bertgp_jax as bertgp
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.genomes.tree.sampling import TreeSpace
from bertgp_jax.genomes.tree.tree import Tree, member, with_member
from bertgp_jax.genomes.tree.variation import TreeOperator


def two_stages(jobs: int = 60) -> bertgp.Scenario:
    """A flow shop: machine 0 or 1, then machine 2 or 3."""

    def sample(key: jax.Array) -> Instance:
        gap_key, time_key = jax.random.split(key)
        release = (4 * jax.random.exponential(gap_key, (jobs,))).cumsum()
        return bertgp.from_arrays(
            release=release,
            due=release + 30,
            machines=jnp.broadcast_to(jnp.array([[0, 1], [2, 3]]), (jobs, 2, 2)),
            times=jax.random.uniform(time_key, (jobs, 2, 2), minval=2, maxval=16),
            machine_count=4,
        )

    return bertgp.Scenario(sample, test_instances=500)


def adopt(space: TreeSpace) -> TreeOperator:
    """The first parent's routing rule with the second's sequencing rule."""

    def operator(key: jax.Array, first: Tree, second: Tree) -> Tree:
        return with_member(first, 1, member(second, 1))

    return operator


def get_config() -> ConfigDict:
    config = bertgp.get_config("knn_gp")
    config.plugins = (
        bertgp.Terminal("RDD", lambda c: c.of_job(c.instance.due) - c.now, "time to the due date"),
        bertgp.Function("mean", 2, lambda a, b: (a + b) / 2),
        bertgp.Objective("squared_tardiness", lambda job: job.tardiness**2, "mean"),
        bertgp.NamedScenario("two_stages", two_stages),
        bertgp.Operator("adopt", adopt),
    )
    config.scenario = "two_stages"
    config.objective = "squared_tardiness"
    config.rates.crossover = 0.7
    config.rates.adopt = 0.1
    return config
