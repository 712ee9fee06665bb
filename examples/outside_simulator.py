"""Evolves a dispatching rule for a simulator in plain Python, through `ask` and `tell`.

    python examples/outside_simulator.py

The simulator is one machine at which jobs arrive over time, and the cost is their weighted
tardiness. JAX never sees it, so it could as well be SimPy, or another program.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

import bertgp_jax as bertgp

PROBLEM = bertgp.outside_problem(["time", "slack", "weight"])


class Job(NamedTuple):
    release: float
    time: float
    due: float
    weight: float


def draw_jobs(rng: random.Random, count: int = 40) -> list[Job]:
    """Jobs in the order of their release, which keep the machine busy about 90% of the time."""
    jobs, release = [], 0.0
    for _ in range(count):
        release += rng.expovariate(0.9 / 5)
        time = rng.uniform(1, 9)
        jobs.append(Job(release, time, release + time * rng.uniform(1, 4), rng.choice([1, 2, 4])))
    return jobs


def simulate(jobs: list[Job], rule: Callable[..., np.ndarray]) -> float:
    """The total weighted tardiness, if the waiting job with the lowest score always runs next."""
    left, now, cost = list(jobs), 0.0, 0.0
    while left:
        now = max(now, left[0].release)
        queue = [job for job in left if job.release <= now]
        _, time, due, weight = np.array(queue).T
        job = queue[np.argmin(rule(time=time, slack=due - now - time, weight=weight))]
        left.remove(job)
        now += job.time
        cost += job.weight * max(now - job.due, 0)
    return cost


def mean_cost(instances: list[list[Job]], rule: Callable[..., np.ndarray]) -> float:
    return sum(simulate(jobs, rule) for jobs in instances) / len(instances)


def main(generations: int = 20, population_size: int = 50) -> None:
    search = bertgp.gp(PROBLEM, population_size=population_size, max_nodes=15)
    rng = random.Random(0)

    def fitness(genomes):
        """All the individuals of a generation meet the same new instances."""
        instances = [draw_jobs(rng) for _ in range(8)]
        rules = [bertgp.as_function(rule, PROBLEM) for (rule,) in search.expressions(genomes)]
        return [mean_cost(instances, rule) for rule in rules]

    first, *keys = jax.random.split(jax.random.key(0), generations + 1)
    state, ask = jax.jit(search.init)(first), jax.jit(search.ask)
    state = search.tell(state, state.population.genomes, fitness(state.population.genomes))
    for key in keys:
        genomes, state, _ = ask(key, state)
        state = search.tell(state, genomes, fitness(genomes))

    (best,) = search.expressions(state.population.genomes)[state.population.fitness.argmin()]
    held_out = [draw_jobs(rng) for _ in range(100)]
    rivals = {
        "first come, first served": lambda time, slack, weight: np.zeros_like(time),
        "weighted shortest time": lambda time, slack, weight: time / weight,
        str(best): bertgp.as_function(best, PROBLEM),
    }
    for name, rule in rivals.items():
        print(f"{mean_cost(held_out, rule):8.1f}  {name}")


if __name__ == "__main__":
    main()
