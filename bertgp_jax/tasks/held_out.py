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
from bertgp_jax.backend.batching import batch_size
from bertgp_jax.backend.indexing import put, take
from bertgp_jax.backend.programs import Program
from bertgp_jax.backend.sharding import on_each_core
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree.representation import Trees

_GROUP, _DEPTH = 32, 16
"""One program runs this many individuals of up to this depth, and so serves nearly every call."""
_CHUNK_BYTES = 16_000_000
"""How much of a held-out set a core holds at a time."""


def held_out(task: Any) -> Callable[[Sequence[Rules], str, int, tuple[str, ...]], np.ndarray]:
    """Makes a `Simulation`'s `measure`. A set runs in chunks, so its size costs no memory.

    One program draws a chunk, and another runs the rules on it. So the two compile side by side,
    and the cache finds the test's second program again for the validation set.
    """

    def program(function: Callable[..., Any], *facts: Any) -> Program:
        identity = repr((task.test_key, function.__name__, *facts))
        return Program(function, None if task.config.plugins else identity, one_thread=True)

    @functools.cache
    def chunk_size(split: str, cores: int) -> int:
        shapes = jax.eval_shape(functools.partial(task.numbered, split), np.arange(1))
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
        share = -(-task.sizes.get(split, task.test_instances) // cores)
        return min(max(_CHUNK_BYTES // max(size, 1), 1), share, 125)

    @functools.cache
    def drawing(split: str) -> Program:
        def draw(numbers: Array, count: Array) -> Any:
            return task.numbered(split, numbers, numbers < count)

        return program(draw, split)

    @functools.cache
    def running(split: str, objectives: Any, primitives: Primitives, depth: int) -> Program:
        trees = Trees.with_room(primitives, len(task.roles), depth)

        def run(instances: Any, genomes: Any, real: Array) -> Array:
            def add(i: Array, table: Array) -> Array:
                one = jax.tree.map(lambda field: take(field, i)[None], genomes)
                return put(table, task.held_out_costs(split, trees, one, instances, objectives), i)

            empty = jnp.zeros((_GROUP, batch_size(instances), len(objectives)))
            return jax.lax.fori_loop(0, real, add, empty)

        return program(run, split, objectives, primitives.names, depth)

    def of_group(
        trees: Trees, group: Sequence[Rules], split: str, count: int, objectives: Any
    ) -> np.ndarray:
        """`[group, count, objectives]` The costs. The cores take the instances in turn."""
        filler, cores = (Expression(0.0),) * len(task.roles), len(runtime.host_devices())
        genomes = trees.encode([*group, *[filler] * (_GROUP - len(group))])
        numbers = cores * np.arange(chunk_size(split, cores))
        shapes = drawing(split).start(numbers, count)
        runner = running(split, objectives, trees.primitives, trees.max_depth)
        run = runner.compiled(shapes, genomes, len(group))
        draw = drawing(split).compiled(numbers, count)
        values = np.zeros((len(group), count, len(objectives)))

        def share(core: int) -> None:
            for first in range(core, count, cores * len(numbers)):
                own = first + numbers
                instances = jax.block_until_ready(draw(own, count))
                table = np.asarray(run(instances, genomes, len(group)))
                values[:, own[own < count]] = table[: len(group), own < count]

        on_each_core(share, cores)
        return values

    def measure(individuals: Sequence[Rules], split: str, count: int, objectives: Any) -> Any:
        trees = Trees.for_rules(task.primitives_for(individuals), individuals, _DEPTH)
        groups = (individuals[i : i + _GROUP] for i in range(0, len(individuals), _GROUP))
        with runtime.float64():
            return np.concatenate([of_group(trees, x, split, count, objectives) for x in groups])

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
