"""The checks that every packaged method passes, for your own methods, genomes and tasks."""

import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.engine import Engine, algorithm_of
from bertgp_jax.runs.evolve import evolve
from bertgp_jax.runs.run import Run


def check_contract(config: ConfigDict, generations: int = 3, lowering: bool = True) -> None:
    """Checks a config's methods, genome and task, by running a few generations.

    It checks that the state keeps its shapes, so that nothing is traced again; that the genomes are
    valid and no fitness is NaN; that a seed repeats its run; and that a resumed run equals a whole
    one.

    Args:
        config: A small config, because it is run several times.
        generations: The generations of each of those runs.
        lowering: Whether to check too that the search lowers for CUDA and TPU. That needs no such
            device, and does not prove that it runs on one.

    Raises:
        AssertionError: If a check fails.
    """
    setup = resolve(config).changed({"generations": generations, "time_limit": None})
    whole, first = _evolved(setup), _evolved(setup.changed({"generations": 0}))
    _require(_shapes(first.state) == _shapes(whole.state), "the state changes its shapes or types")
    _require(not np.isnan(whole.population.objectives).any(), "a fitness is NaN; use +inf")
    genome = whole.setup.recipe.evaluated or whole.setup.genome
    for i in range(len(whole.population.fitness)):
        _require(genome.is_valid(rows(whole.population.genomes, i)), f"genome {i} is not valid")

    key, algorithm = generation_key(0, 1), whole.engine.algorithm
    with tempfile.TemporaryDirectory() as name:
        _evolved(setup.changed({"generations": generations // 2}), Path(name))
        resumed = _evolved(setup, Path(name))
    with jax.no_tracing(True):
        try:
            algorithm.step(key, whole.state)
        except RuntimeError as error:
            raise AssertionError(f"a generation is traced again: {error}") from None
    again = Run(whole.setup)
    again.engine = Engine(algorithm_of(whole.setup.recipe))
    evolve([again])
    _require(_same(again, whole), "one seed gives two different runs")
    _require(_same(resumed, whole), "a resumed run differs from a whole one")
    if lowering:
        vectorised = algorithm_of(whole.setup.changed({"batching": "vmap"}).recipe)
        jax.jit(vectorised.step).trace(key, whole.state).lower(lowering_platforms=("cuda", "tpu"))


def _evolved(setup: Setup, path: Path | None = None) -> Run:
    run = Run(setup, path)
    run.start()
    evolve([run])
    return run


def _shapes(state: Any) -> Any:
    return jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), state)


def _same(first: Run, second: Run) -> bool:
    leaves = (jax.tree.leaves((run.state, run.memory)) for run in (first, second))
    return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*leaves, strict=True))


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)
