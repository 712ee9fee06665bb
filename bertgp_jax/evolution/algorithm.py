"""The one generation step: breed, draw fresh data, evaluate."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import batch_size, batched, concatenate, rows
from bertgp_jax.backend.programs import Program, shapes_of
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import (
    Algorithm,
    Breeder,
    Genomes,
    Info,
    Population,
    Problem,
    Proposal,
    Setting,
    State,
)


class _Scored(NamedTuple):
    improved: Genomes | None
    objectives: Array
    extras: Any

    def population(self, genomes: Genomes) -> Population:
        kept = genomes if self.improved is None else self.improved
        return Population(kept, self.objectives, self.extras)


def evolution(
    problem: Problem,
    sample: Callable[[Array], Any],
    breeder: Breeder,
    size: int,
    devices: Sequence[Any] | None = None,
    given: Genomes | None = None,
    identity: str | None = None,
) -> Algorithm:
    """Generational evolution. Every individual, elites too, meets each generation's new data.

    Breeding and evaluation are compiled apart: the first runs on one device and the second
    on all. `init` and `step` are pure, so `jit` applies to them too.

    Args:
        problem: Draws the data and evaluates genomes on it.
        sample: Draws one genome from a key.
        breeder: Proposes the next generation.
        size: The number of individuals.
        devices: Where to evaluate; every local device by default.
        given: Genomes that take the first places of the first generation.
        identity: Text that determines all of the above, so that later processes need not trace it.
    """

    def score(genomes: Genomes, shared: tuple[Array, Any]) -> _Scored:
        # Every device draws the same data, which is quicker than sending it.
        key, setting = shared
        data = problem.sample(jax.random.split(key, 3)[0], setting)
        improved = problem.improve(genomes, data) if problem.improve else None
        objectives, extras = problem.evaluate(genomes if improved is None else improved, data)
        chex.assert_rank(objectives, 2)
        return _Scored(improved, jnp.where(jnp.isnan(objectives), jnp.inf, objectives), extras)

    def program(function: Callable[..., Any]) -> Program:
        return Program(function, identity and f"{identity} {function.__name__}")

    @program
    def first_generation(key: Array) -> tuple[Genomes, Any]:
        genomes = batched(sample)(jax.random.split(jax.random.split(key, 3)[1], size))
        if given is not None:
            genomes = concatenate(given, rows(genomes, slice(batch_size(given), None)))
        return genomes, problem.setting.init(side_key(key, "setting"))

    @program
    def start_breeder(key: Array, population: Population) -> Any:
        return breeder.init(jax.random.split(key, 3)[2], population)

    @program
    def propose(key: Array, carried: Any, population: Population) -> Proposal:
        return breeder.propose(jax.random.split(key, 3)[1], carried, population, size)

    # Apart from breeding, which then need not compile anew for a setting of another shape.
    @program
    def next_setting(key: Array, setting: Any, population: Population) -> Any:
        return problem.setting.update(side_key(key, "setting"), setting, population)

    evaluate = Sharded(score, devices, identity)

    def init(key: Array, setting: Any = None) -> State:
        genomes, usual = first_generation(key)
        setting = usual if setting is None else setting
        population = evaluate(genomes, (key, setting)).population(genomes)
        return State(population, start_breeder(key, population), setting)

    def step(key: Array, state: State) -> tuple[State, Info]:
        population, carried, setting = state
        if problem.setting != Setting():
            setting = next_setting(key, setting, population)
        genomes, carried, info = propose(key, carried, population)
        return State(evaluate(genomes, (key, setting)).population(genomes), carried, setting), info

    def prepare(key: Array, setting: Any = None) -> State:
        genomes, usual = first_generation.start(key)
        setting = usual if setting is None else shapes_of(setting)
        population = evaluate.start(genomes, (key, setting)).population(genomes)
        carried = start_breeder.start(key, population)
        propose.start(key, carried, population)
        return State(population, carried, setting)

    return Algorithm(init, step, step_all=lambda *runs: [*map(step, *runs)], prepare=prepare)


@jax.jit
def generation_key(seed: Any, generation: Any) -> Array:
    """A generation's key depends on nothing else, so a resumed run repeats the whole one."""
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), generation)
