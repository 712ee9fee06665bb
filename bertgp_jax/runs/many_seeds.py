"""Many seeds and generations as one program, which fills an accelerator as one run cannot."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.types import Info, Population, State

CHUNK = 25
"""The most generations that one call takes."""


class Generation(NamedTuple):
    """The figures of one generation from which its row of metrics is made."""

    fitness: Any  # [P]
    sizes: Any  # [P]
    champion: Population  # one row
    info: Info


def summary(size: Callable[[Any], Any], population: Population, info: Info) -> Generation:
    """Summarises a population of NumPy or JAX arrays. `size(genomes)` counts their nodes."""
    champion = rows(population, population.fitness.argmin())
    return Generation(population.fitness, size(population.genomes), champion, info)


def in_one_program(step: Callable[..., Any], size: Callable[[Any], Any]) -> Callable[..., Any]:
    """Makes a function that takes many seeds through several generations.

    Args:
        step: The search's `step(key, state)`.
        size: `size(genomes)` gives their `[P]` numbers of nodes.

    Returns:
        `run(seeds, states, first, count)`, which takes `count` generations from number `first` on.
        It gives the batch of states, and a `Generation` with leading axes `[seeds, CHUNK]`, of
        which the first `count` are filled. The count is traced, so one program serves any.
    """

    @jax.jit
    def take(seed: Array, state: State, number: Array) -> tuple[State, Generation]:
        state, info = step(generation_key(seed, number), state)
        return state, summary(size, state.population, info)

    def one_seed(seed: Array, state: State, first: Array, count: Array) -> tuple[State, Any]:
        shapes = take.eval_shape(seed, state, first)[1]
        blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

        def turn(state: State, i: Array) -> tuple[State, Generation]:
            return lax.cond(i < count, lambda: take(seed, state, first + i), lambda: (state, blank))

        return lax.scan(turn, state, jnp.arange(CHUNK, dtype=first.dtype))

    return jax.vmap(one_seed, (0, 0, None, None))
