"""Selection by merit: a fitness that is reshaped for size, diversity or a second objective.

Only the choice of parents and elites sees merit. Surrogates, the encoder and the run's metrics go
on seeing the objective itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import Breeder, Genomes, Info, Population, SelectFn


class Judge(NamedTuple):
    """`apply(key, memory, population) -> (merit [P], memory, info)`; `init()` starts the memory."""

    apply: Callable[[Array, Any, Population], tuple[Array, Any, Info]]
    init: Callable[[], Any] = tuple


def memoryless(merit: Callable[[Array, Population], Array]) -> Judge:
    return Judge(lambda key, memory, population: (merit(key, population), memory, {}))


def judged(judges: Sequence[Judge], make: Callable[[Population], Breeder]) -> Breeder:
    """Breeds with `make(standing)`, where `standing` is the population with its merit as fitness.

    Each judge takes the merit of the one before it as the fitness.
    """

    def init(key: Array, population: Population) -> dict[str, Any]:
        memories = [judge.init() for judge in judges]
        return {"judges": memories, "inner": make(population).init(key, population)}

    def propose(
        key: Array, state: Any, population: Population, n: int
    ) -> tuple[Genomes, Any, Info]:
        standing, memories, info = population, [], dict[str, Array]()
        for number, (judge, memory) in enumerate(zip(judges, state["judges"], strict=True)):
            merit, memory, said = judge.apply(side_key(key, f"judge {number}"), memory, standing)
            standing = standing._replace(objectives=merit[:, None].astype(float))
            memories.append(memory)
            info |= said
        genomes, inner, bred = make(standing).propose(key, state["inner"], population, n)
        return genomes, {"judges": memories, "inner": inner}, info | bred

    return Breeder(init, propose)


def on(standing: Population, select: SelectFn) -> SelectFn:
    """`select` on this view of the population, whatever view it is called with."""
    return lambda key, population, n: select(key, standing, n)


def places(*keys: Array) -> Array:
    """Each individual's place from 0, by the first key, then the second, ..., then position."""
    return jnp.lexsort(keys[::-1]).argsort()
