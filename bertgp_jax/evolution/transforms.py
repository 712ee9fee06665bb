"""Fitness transforms: they reshape the fitness for size, diversity or a second objective.

Only the choice of parents and elites sees a transformed fitness. Surrogates, the encoder and the
run's metrics go on seeing the objective itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.evolution.types import Info, Population


class FitnessTransform(NamedTuple):
    """Reshapes the fitness by which parents and elites are chosen.

    Attributes:
        apply: `apply(key, memory, population)` gives the `[P]` fitness, the memory, and metrics.
        init: `init()` gives the first memory.
    """

    apply: Callable[..., tuple[Array, Any, Info]]
    init: Callable[[], Any] = tuple


def memoryless(fitness: Callable[..., Array]) -> FitnessTransform:
    """Makes a transform of `fitness(key, population)`, which gives the `[P]` reshaped fitness."""

    def apply(key: Array, memory: Any, population: Population, context: Any = None) -> Any:
        return bound(fitness, context)(key, population), memory, {}

    return FitnessTransform(apply)


def transformed(
    key: Array,
    transforms: Sequence[FitnessTransform],
    memories: Sequence[Any],
    population: Population,
    context: Context | None = None,
) -> tuple[Population, list[Any], Info]:
    """Applies each transform to the result of the one before it."""
    kept, info = [], dict[str, Array]()
    for number, (transform, memory) in enumerate(zip(transforms, memories, strict=True)):
        own_key = side_key(key, f"judge {number}")
        fitness, memory, measured = bound(transform.apply, context)(own_key, memory, population)
        population = population._replace(objectives=fitness[:, None].astype(float))
        kept.append(memory)
        info |= measured
    return population, kept, info


def ranks_by(*keys: Array) -> Array:
    """`[P]` Each individual's rank from 0, by each key in turn, and then by position."""
    return jnp.lexsort(keys[::-1]).argsort()
