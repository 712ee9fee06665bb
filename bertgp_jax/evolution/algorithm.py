"""The one generation step: breed, draw fresh data, evaluate."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend import batching
from bertgp_jax.backend.batching import batch_size, batched, concatenate, rows, sharded
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import (
    Algorithm,
    Breeder,
    Genomes,
    Info,
    Population,
    Problem,
    Setting,
    State,
)


class _Bred(NamedTuple):
    genomes: Genomes
    breeder: Any
    info: Info
    setting: Any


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
    """

    def score(genomes: Genomes, shared: tuple[Array, Any]) -> _Scored:
        # Every device draws the same data, which is quicker than sending it.
        key, setting = shared
        data = problem.sample(jax.random.split(key, 3)[0], setting)
        improved = problem.improve(genomes, data) if problem.improve else None
        objectives, extras = problem.evaluate(genomes if improved is None else improved, data)
        chex.assert_rank(objectives, 2)
        return _Scored(improved, jnp.where(jnp.isnan(objectives), jnp.inf, objectives), extras)

    @jax.jit
    def first_generation(key: Array) -> tuple[Genomes, Any]:
        genomes = batched(sample)(jax.random.split(jax.random.split(key, 3)[1], size))
        if given is not None:
            genomes = concatenate(given, rows(genomes, slice(batch_size(given), None)))
        return genomes, problem.setting.init(side_key(key, "setting"))

    @jax.jit
    def start_breeder(key: Array, population: Population) -> Any:
        return breeder.init(jax.random.split(key, 3)[2], population)

    @jax.jit
    def propose(key: Array, carried: Any, population: Population) -> tuple[Genomes, Any, Info]:
        return breeder.propose(jax.random.split(key, 3)[1], carried, population, size)

    # Apart from breeding, which then need not compile anew for a setting of another shape.
    @jax.jit
    def next_setting(key: Array, setting: Any, population: Population) -> Any:
        return problem.setting.update(side_key(key, "setting"), setting, population)

    def next_generation(key: Array, state: State) -> _Bred:
        population, carried, setting = state
        if problem.setting != Setting():
            setting = next_setting(key, setting, population)
        genomes, carried, info = propose(key, carried, population)
        return _Bred(genomes, carried, info, setting)

    evaluate = sharded(score, devices)

    def init(key: Array, setting: Any = None) -> State:
        genomes, usual = first_generation(key)
        setting = usual if setting is None else setting
        population = evaluate(genomes, (key, setting)).population(genomes)
        return State(population, start_breeder(key, population), setting)

    def step(key: Array, state: State) -> tuple[State, Info]:
        return step_all([key], [state])[0]

    # Runs that share a batch still breed in turn, each with the program of a lone run. Another
    # program would round the encoder's training differently, and the runs would drift apart.
    def step_all(keys: list[Array], states: list[State]) -> list[tuple[State, Info]]:
        bred = list(map(next_generation, keys, states))
        work = [(each.genomes, (key, each.setting)) for each, key in zip(bred, keys, strict=True)]
        if len(work) == 1:
            scores = [evaluate(*work[0])]
        else:  # through the host, or the results would take the next breeding to all devices
            scores = batching.unstack(jax.device_get(jax.vmap(evaluate)(*batching.stack(work))))
        return [
            (State(measured.population(each.genomes), each.breeder, each.setting), each.info)
            for each, measured in zip(bred, scores, strict=True)
        ]

    def precompile(key: Array, shapes: State) -> None:
        propose.lower(key, shapes.breeder, shapes.population).compile()

    return Algorithm(init, step, precompile, step_all)


@jax.jit
def generation_key(seed: Any, generation: Any) -> Array:
    """A generation's key depends on nothing else, so a resumed run repeats the whole one."""
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), generation)
