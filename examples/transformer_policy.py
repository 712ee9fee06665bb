"""Trains a small transformer to dispatch by imitating rollouts, and records it for a report.

    python examples/transformer_policy.py runs/learners [SEED]
    bertgp report runs/learners

The network attends over a decision's candidates, and sees the paper's ten terminals. In training it
plays whole episodes. At each decision, every candidate is also tried in a copy of the shop, which a
hand-made rule then runs. The network learns to predict how much more each candidate costs than the
average one. A copy meets the episode's true future, but the network never sees that, so it learns
the mean over futures. It then takes the candidate of the least predicted cost.
"""

import sys
import time
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import bertgp_jax as bertgp

HORIZON, DISCOUNT = 150, 0.98
"""The decisions in a rollout, and the weight of each one's cost against that of the one before."""
CAPACITY = 6
"""The candidates that the network sees at once. A longer queue takes several steps."""
TIME = 20.0
"""A typical time, by which terminals and costs are divided."""


class Transformer(nn.Module):
    """Gives each candidate of an observation its predicted cost."""

    width: int = 32
    layers: int = 2

    @nn.compact
    def __call__(self, observation):
        real, features = observation.mask[:, None], observation.features.astype(jnp.float32)
        apart = features - features.mean(axis=0, where=real)  # small beside the values themselves
        inputs = jnp.arcsinh(jnp.concatenate([features / TIME, 4 * apart / TIME], axis=1))
        role = nn.Embed(2, self.width)(observation.is_routing.astype(int))
        x = nn.Dense(self.width)(inputs) + role
        for _ in range(self.layers):
            x += nn.MultiHeadDotProductAttention(num_heads=2)(nn.LayerNorm()(x), mask=real.T)
            x += nn.Dense(self.width)(nn.relu(nn.Dense(2 * self.width)(nn.LayerNorm()(x))))
        return nn.Dense(1, kernel_init=nn.initializers.zeros)(x)[:, 0]


def lowest(scores, observation):
    return jnp.where(observation.mask, scores, jnp.inf).argmin()


def network_policy(params, observation):
    return lowest(Transformer().apply(params, observation), observation)


def hand_made_policy(env, observation):
    """The earliest completion in routing; in sequencing, the time and a share of the slack."""
    x = dict(zip(env.terminals, observation.features.T, strict=True))
    routing = x["PT"] + x["WIQ"] + jnp.maximum(-x["MWT"], 0)
    sequencing = x["PT"] + jnp.maximum(x["SLACK"], 0) / (x["NOR"] + 1)
    return lowest(jnp.where(observation.is_routing, routing, sequencing), observation)


def rollout(env, state, action):
    """The discounted cost of taking this action, and then following the hand-made rule."""

    def advance(carry, weight):
        state, step = env.step(*carry)
        return (state, hand_made_policy(env, step.observation)), -weight * step.reward

    return jax.lax.scan(advance, (state, action), DISCOUNT ** jnp.arange(HORIZON))[1].sum()


def play(env, params, key, decisions):
    """An episode's observations and each candidate's rollout cost; and its count of rollouts."""

    def decide(carry, _):
        state, step = carry
        seen = step.observation

        def add(action, costs):
            return costs.at[action].set(rollout(env, state, action))

        count = jnp.where(step.done, 0, seen.mask.sum())
        costs = jax.lax.fori_loop(0, count, add, jnp.zeros(len(seen.mask)))
        action = jax.lax.cond(step.done, lambda: 0, lambda: network_policy(params, seen))
        return env.step(state, action), (seen, costs, count)

    _, (observations, costs, counts) = jax.lax.scan(decide, env.reset(key), length=decisions)
    return observations, costs, counts.sum()


def loss(params, observations, costs):
    """The squared error of the predicted differences among each decision's candidates."""
    errors = jax.vmap(partial(Transformer().apply, params))(observations) - costs / TIME
    errors -= errors.mean(axis=1, where=observations.mask, keepdims=True)
    return jnp.mean(errors**2, where=observations.mask)


def train(env, key, updates, decisions):
    """Each core plays one episode for each update. Returns the parameters and the simulations."""
    schedule = optax.warmup_cosine_decay_schedule(0, 3e-3, updates // 20, updates)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))

    @partial(jax.pmap, axis_name="cores")
    def update(params, moments, key):
        observations, costs, rollouts = play(env, params, key, decisions)
        gradient = jax.lax.pmean(jax.grad(loss)(params, observations, costs), "cores")
        changes, moments = optimiser.update(gradient, moments)
        return optax.apply_updates(params, changes), moments, 1 + rollouts

    @jax.pmap
    def start(key):
        params = Transformer().init(key, env.reset(key)[1].observation)
        return params, optimiser.init(params)

    cores, (first_key, key) = jax.local_device_count(), jax.random.split(key)
    (params, moments), simulations = start(jnp.stack([first_key] * cores)), 0
    for number in range(updates):
        keys = jax.random.split(jax.random.fold_in(key, number), cores)
        params, moments, used = update(params, moments, keys)
        simulations += int(jax.device_get(used).sum())
    return jax.tree.map(lambda copies: copies[0], jax.device_get(params)), simulations


def main(workdir="runs/learners", seed=0, updates=2000, jobs=None, test_instances=None):
    env = bertgp.jobshop.environment("HH", capacity=CAPACITY, **({"jobs": jobs} if jobs else {}))
    began = time.perf_counter()
    # A job has three routing decisions, and on average fewer than two in sequencing.
    params, simulations = train(env, jax.random.key(int(seed)), updates, 5 * (jobs or 120))
    seconds = time.perf_counter() - began

    values = bertgp.jobshop.evaluate(partial(network_policy, params), env, instances=test_instances)
    result = bertgp.record(
        workdir,
        "transformer",
        "HH",
        int(seed),
        test_values=values,
        tested_on=bertgp.jobshop.instances(env.scenario, "test", test_instances),
        simulations=simulations,
        seconds=seconds,
        settings={"shop.jobs": jobs, "test_instances": test_instances},
    )
    print(f"{result.test_objective:.1f} mean total tardiness, after {seconds:.0f} s of training")
    return values


if __name__ == "__main__":
    main(*sys.argv[1:])
