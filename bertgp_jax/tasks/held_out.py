"""Runs given rules on a simulation's validation or test set, in float64.

Whatever genome found the rules, they are tested as trees, so the printed rule is the tested one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree.representation import Trees

_GROUP, _DEPTH = 32, 16
"""One program runs this many individuals of up to this depth, and so serves nearly every call."""
_CHUNK_BYTES = 16_000_000
"""How much of a held-out set a device holds at a time."""


def held_out(task: Any) -> Callable[[Sequence[Rules], str, int, tuple[str, ...]], np.ndarray]:
    """Makes a `Simulation`'s `measure`. A set runs in chunks, so its size costs no memory."""

    @functools.cache
    def chunk_size(split: str) -> int:
        shapes = jax.eval_shape(functools.partial(task.numbered, split), np.arange(1))
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
        devices = len(runtime.host_devices())
        share = -(-task.sizes.get(split, task.test_instances) // devices)
        return devices * min(max(_CHUNK_BYTES // max(size, 1), 1), share, 125)

    @functools.cache
    def program(split: str, objectives: Any, primitives: Primitives, depth: int) -> Any:
        trees = Trees.with_room(primitives, len(task.roles), depth)

        def run(numbers: Array, shared: tuple[Any, Array, Array]) -> Array:
            genomes, real, count = shared
            instances = task.numbered(split, numbers, numbers < count)

            def add(i: Array, table: Array) -> Array:
                values = task.held_out_costs(
                    split, trees, rows(genomes, i[None]), instances, objectives
                )
                return table.at[:, i].set(values[0])

            empty = jnp.zeros((len(numbers), _GROUP, len(objectives)))
            return jax.lax.fori_loop(0, real, add, empty)

        facts = task.test_key, split, objectives, primitives.names, depth
        return Sharded(run, runtime.host_devices(), None if task.config.plugins else repr(facts))

    def measure(individuals: Sequence[Rules], split: str, count: int, objectives: Any) -> Any:
        trees = Trees.for_rules(task.primitives_for(individuals), individuals, _DEPTH)
        filler, groups = (Expression(0.0),) * len(task.roles), []
        with runtime.float64():
            run = program(split, objectives, trees.primitives, trees.max_depth)
            chunk = chunk_size(split)
            for group in (individuals[i : i + _GROUP] for i in range(0, len(individuals), _GROUP)):
                genomes = trees.encode([*group, *[filler] * (_GROUP - len(group))])
                shared = genomes, len(group), count
                parts = [run(np.arange(i, i + chunk), shared) for i in range(0, count, chunk)]
                groups.append(np.concatenate(parts)[:count, : len(group)].swapaxes(0, 1))
        return np.concatenate(groups)

    return measure


def miniature_test(task: Any) -> tuple[Callable[..., Array], tuple[Any, ...]]:
    """Gives a function, with its arguments, that tests one individual on one instance.

    Its trace holds all that the task's test depends on.
    """
    trees = Trees.with_room(task.all_primitives, len(task.roles), 2)

    def run(genomes: Any, numbers: Array) -> Array:
        instances = task.numbered("test", numbers)
        return task.held_out_costs("test", trees, genomes, instances, task.own_objectives)

    return run, (trees.encode([(Expression(0.0),) * len(task.roles)]), np.arange(1))
