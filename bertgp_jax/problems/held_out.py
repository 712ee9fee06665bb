"""Measures given rules in float64: on a scenario's test or validation set, or on one shop."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend.batching import rows, sharded
from bertgp_jax.errors import InputError
from bertgp_jax.jobshop import objectives as measures
from bertgp_jax.jobshop import streams
from bertgp_jax.jobshop.instance import MAX_CELLS, Instance, Job, from_jobs
from bertgp_jax.jobshop.objectives import Objective
from bertgp_jax.jobshop.scenarios import Scenario
from bertgp_jax.jobshop.schedule import RECORD_SCHEDULE, Schedule, together
from bertgp_jax.jobshop.simulator import Layout
from bertgp_jax.problems.scheduling import Language, Pairs, assemble_pair, measure, run_pair
from bertgp_jax.trees.tree import Tree

_PAIRS, _DEPTH = 32, 16
"""One program runs this many pairs of up to this depth, and so serves nearly every call."""
_CHUNK_BYTES = 16_000_000
"""How much of a held-out set a device holds at a time."""


def exact_devices() -> list[Any]:
    """The CPU cores where there are any: a TPU has no float64, and this work is small."""
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError:
        return jax.local_devices()


def draw(scenario: Scenario, split: str, numbers: Array) -> Instance:
    """These shops of the validation or test set."""
    if scenario.held_out:
        return scenario.held_out(split, numbers)
    return jax.vmap(scenario.sample)(streams.held_out_keys(split, numbers))


def held_out(
    scenario: Scenario, language: Language, objectives: Sequence[Objective]
) -> Callable[[Pairs, str, int], np.ndarray]:
    """Gives `evaluate(pairs, split, count)`: `[P, count, M]` objectives, with no queue limit.

    The set is drawn and run in chunks, so its size costs no memory. Keep the function to
    reuse its compiled programs, which serve any number of pairs.
    """
    devices = exact_devices()

    @functools.cache
    def chunk_size(split: str) -> int:
        shapes = jax.eval_shape(functools.partial(draw, scenario, split), np.arange(1))
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))
        share = -(-scenario.sizes.get(split, scenario.test_instances) // len(devices))
        return len(devices) * min(max(_CHUNK_BYTES // size, 1), share, 125)

    @functools.cache
    def program(split: str, spoken: Language, max_depth: int) -> Callable[[Any, Any], Array]:
        def run(numbers: Array, shared: tuple[Tree, Array, Array]) -> Array:
            genomes, real, count = shared
            instances = draw(scenario, split, numbers)
            wanted = (numbers < count)[:, None]  # a shop in which no job counts ends at once
            instances = dataclasses.replace(instances, counted=instances.counted & wanted)

            def add(i: Array, table: Array) -> Array:
                pair = rows(genomes, i[None])
                values = measure(spoken, objectives, pair, instances, max_depth=max_depth)
                return table.at[:, i].set(values[0])

            table = jnp.zeros((len(numbers), len(genomes.tokens), len(objectives)))
            return jax.lax.fori_loop(0, real, add, table)

        return sharded(run, devices)

    def evaluate(pairs: Pairs, split: str, count: int) -> np.ndarray:
        with jax.enable_x64(True), jax.default_device(devices[0]):
            spoken = language.for_pairs(pairs)
            run, chunk = program(split, spoken, max(spoken.depth(pairs), _DEPTH)), chunk_size(split)
            groups = []
            for group in (pairs[i : i + _PAIRS] for i in range(0, len(pairs), _PAIRS)):
                genomes = spoken.parse([*group, *[("PT", "PT")] * (_PAIRS - len(group))])
                parts = [
                    np.asarray(run(np.arange(start, start + chunk), (genomes, len(group), count)))
                    for start in range(0, count, chunk)
                ]
                groups.append(np.concatenate(parts)[:count, : len(group)].swapaxes(0, 1))
        return np.concatenate(groups)

    return evaluate


def schedule_jobs(
    language: Language, objectives: Sequence[Objective], pair: tuple[str, str], jobs: Sequence[Job]
) -> tuple[Schedule, np.ndarray]:
    """One shop's schedule, with the operations in the jobs' order, and its `[M]` objectives.

    Queues start with little room, and get more only if the run needs it.
    """
    language, depth = language.for_pairs([pair]), language.depth([pair])

    @functools.partial(jax.jit, static_argnums=2)
    def run(genomes: Tree, instance: Instance, capacity: int) -> tuple[Schedule, Array, Array]:
        observer = together(RECORD_SCHEDULE, measures.tally(objectives))
        programs = assemble_pair(language, rows(genomes, 0))
        record, overflow = run_pair(language, depth, programs, instance, observer, Layout(capacity))
        return (
            rows(record[0], slice(-1)),
            measures.values(objectives, record[1], instance),
            overflow,
        )

    with jax.enable_x64(True), jax.default_device(exact_devices()[0]):
        genomes, instance = language.parse([pair]), from_jobs(jobs)
        most = max(MAX_CELLS // instance.machine_count, 1)
        for capacity in (max(most // 50, 1), most):
            schedule, values, overflow = jax.device_get(run(genomes, instance, capacity))
            if not overflow:
                return schedule, values
    raise InputError(f"machines × the longest queue may be at most {MAX_CELLS:,}")
