"""Benchmarks of the shop as an environment: its episodes, and a network's decisions."""

import functools
import runpy
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax import jobshop
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.terminals.language import language_of
from experiments.benchmarks.timing import Numbers, fastest

INSTANCES, STEPS = 50, 720
"""An instance of HH has 360 operations, each with two decisions at most."""
PAIR = ("CT", "CR")


def _episode(env: jobshop.ShopEnvironment, instance: jobshop.Instance) -> jobshop.Step:
    """Follows `PAIR` under `scan`, and gives all the steps."""
    rules = language_of().read_pair(PAIR)

    def advance(carry: Any, _: None) -> tuple[Any, jobshop.Step]:
        seen = carry[1].observation
        routing, sequencing = (env.language.score(rule, list(seen.features.T)) for rule in rules)
        scores = jnp.where(seen.is_routing, routing, sequencing)
        action = jnp.where(seen.mask, scores, jnp.inf).argmin()
        return (after := env.step(carry[0], action)), after[1]

    return lax.scan(advance, env.start(instance), length=STEPS)[1]


def episodes() -> Numbers:
    """Times one instance of HH in `jobshop.simulate`, and as an episode at two capacities."""
    shops = jax.device_put(jobshop.instances("HH", "validation", INSTANCES))

    def simulated(shop: jobshop.Instance) -> Array:
        return jobshop.simulate(shop, *PAIR).objectives["total_tardiness"]

    def played(capacity: int | None, shop: jobshop.Instance) -> Array:
        return -_episode(jobshop.environment("HH", capacity=capacity), shop).reward.sum()

    ways: dict[str, Any] = {"simulation": simulated, "usual": functools.partial(played, None)}
    ways["wide"] = functools.partial(played, 32)
    work = {
        name: functools.partial(jax.jit(functools.partial(lax.map, way)), shops)
        for name, way in ways.items()
    }
    for name in ("usual", "wide"):
        np.testing.assert_array_equal(work[name](), work["simulation"]())
    return {name: seconds / INSTANCES for name, seconds in fastest(100, **work).items()}


def decision() -> Numbers:
    """Times the example's transformer on one observation after another. Its weights are random."""
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/transformer_policy.py"))
    env, key = jobshop.environment("HH", capacity=example["CAPACITY"]), jax.random.key(0)
    steps = jax.jit(functools.partial(_episode, env))(env.scenario.sample(key))
    seen, count = rows(steps.observation, ~steps.done), int((~steps.done).sum())
    params = example["Transformer"]().init(key, rows(seen, 0))

    @jax.jit
    def decide(params: Any, seen: jobshop.Observation) -> Array:
        return lax.map(functools.partial(example["network_policy"], params), seen)

    seconds = fastest(50, network=lambda: decide(params, seen))["network"]
    return {"network": seconds / count, "decisions": count}
