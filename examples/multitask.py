"""Multitask GP: two scenarios whose populations exchange subtrees, against separate searches.

    python examples/multitask.py runs/multitask [SEEDS]

Each scenario has its own population and its own instances. In each generation a share of the
children is replaced by crossovers of a parent from home with a parent from the other scenario.
Without that share the searches are separate, and use exactly as many simulations. Both are recorded
in a sweep's folder, whose report compares them.
"""

import sys
import time

import jax
import jax.numpy as jnp

import bertgp_jax as bertgp

SHARES = {"separate GP": 0.0, "multitask GP": 0.3}
"""Each method's chance that a child has a parent from the other scenario."""
INSTANCES = 2


def with_foreign_subtrees(search, key, children, home, abroad, share):
    """Replaces a share of the children. The elites stand first, and stay."""
    size, crossover = search.stages.population_size, search.stages.operators["crossover"]
    coin_key, home_key, abroad_key, vary_key = jax.random.split(key, 4)

    def parents(key, population):
        chosen = search.stages.select(key, population, size)
        return jax.tree.map(lambda field: field[chosen], population.genomes)

    mixed = jax.vmap(crossover)(
        jax.random.split(vary_key, size), parents(home_key, home), parents(abroad_key, abroad)
    )
    replaced = jax.random.uniform(coin_key, (size,)) < share
    replaced &= jnp.arange(size) >= search.stages.elites
    return jax.tree.map(lambda a, b: jnp.where(replaced[:, None, None], a, b), mixed, children)


def multitask_step(searches, key, states, share):
    """One generation of both searches: `ask`, the exchange, the simulations, and `tell`."""
    stepped = []
    for number, search in enumerate(searches):
        ask_key, mix_key, shop_key = jax.random.split(jax.random.fold_in(key, number), 3)
        home, abroad = states[number].population, states[1 - number].population
        children, state, _ = search.ask(ask_key, states[number])
        children = with_foreign_subtrees(search, mix_key, children, home, abroad, share)
        fitness, _ = search.problem.evaluate(children, search.problem.sample(shop_key, ()))
        stepped.append(search.tell(state, children, fitness))
    return stepped


def curve_of(history):
    """Yields one scenario's metrics for each generation. It is charged half of the seconds."""
    for generation, (state, seconds) in enumerate(history):
        population = jax.device_get(state.population)
        yield {
            "simulations": (generation + 1) * len(population.fitness) * INSTANCES,
            "seconds": seconds / 2,
            "best": population.fitness.min(),
            "mean_nodes": (population.genomes.tokens > 0).sum(axis=(1, 2)).mean(),
        }


def main(workdir="runs/multitask", seeds=30, scenarios=("HH", "LL"), generations=50, small=False):
    shop = {"jobs": 12} if small else {}
    problems = [bertgp.jobshop.problem(name, instances=INSTANCES, **shop) for name in scenarios]
    searches = [bertgp.gp(problem, max_nodes=7 if small else 255) for problem in problems]
    settings = {"shop.jobs": 12, "test_instances": 4} if small else {}

    @jax.jit
    def start(key):
        return [search.init(jax.random.fold_in(key, k)) for k, search in enumerate(searches)]

    @jax.jit
    def step(key, states, share):
        return multitask_step(searches, key, states, share)

    def evolve(seed, share):
        """Yields the two states after each generation, with the seconds so far."""
        began, (first, *keys) = (
            time.perf_counter(),
            jax.random.split(jax.random.key(seed), generations + 1),
        )
        states = jax.block_until_ready(start(first))
        yield states, time.perf_counter() - began
        for key in keys:
            states = jax.block_until_ready(step(key, states, share))
            yield states, time.perf_counter() - began

    list(evolve(0, 0.0))  # it compiles, which should not count as the first run's time
    for method, share in SHARES.items():
        for seed in range(int(seeds)):
            history = list(evolve(seed, share))
            for number, (name, search) in enumerate(zip(scenarios, searches, strict=True)):
                curve = [*curve_of([(states[number], seconds) for states, seconds in history])]
                bertgp.record(
                    workdir,
                    method,
                    name,
                    seed,
                    rules=search.rules(history[-1][0][number]),
                    simulations=curve[-1]["simulations"],
                    seconds=curve[-1]["seconds"],
                    curve=curve,
                    settings=settings,
                )
    print(bertgp.report(workdir, metrics=["best"], figures=not small).text)


if __name__ == "__main__":
    main(*sys.argv[1:])
