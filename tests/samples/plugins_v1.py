"""A config with a plug-in of each kind. tests/golden/runs.zip holds a version 1 run of it."""

import jax.numpy as jnp

import bertgp_jax as bertgp
from bertgp_jax.backend import streams
from bertgp_jax.genomes.tree import variation
from bertgp_jax.genomes.tree.tree import member, with_member


def two_stages(jobs=60):
    def sample(key):
        gaps, times = streams.uniforms(key, (jobs,), (jobs, 2, 2))
        release = jnp.round(8 * gaps).cumsum()
        return bertgp.from_arrays(
            release=release,
            due=release + 20,
            machines=jnp.broadcast_to(jnp.array([[0, 1], [2, 3]]), (jobs, 2, 2)),
            times=streams.integers(times, 2, 16),
            machine_count=4,
        )

    return bertgp.Scenario(sample, test_instances=500)


def adopt(space):
    return lambda key, first, second: with_member(first, 1, member(second, 1))


def get_config():
    config = bertgp.get_config("gp")
    config.plugins = (
        bertgp.Terminal("RDD", lambda c: c.of_job(c.instance.due) - c.now, "time to the due date"),
        bertgp.Function("mean", 2, lambda a, b: (a + b) / 2),
        bertgp.Objective("squared_tardiness", lambda job: job.tardiness**2, "mean"),
        bertgp.NamedScenario("two_stages", two_stages),
        bertgp.Operator("adopt", adopt),
        bertgp.Operator("hoist", lambda space: variation.mutation(space, 1)),
    )
    config.scenario, config.objective = "two_stages", "squared_tardiness"
    config.rates.crossover, config.rates.adopt, config.rates.hoist = 0.6, 0.1, 0.1
    return config
