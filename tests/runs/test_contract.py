"""What every preset promises."""

import functools

import chex
import jax
import numpy as np
import pytest

from bertgp_jax import get_config
from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.algorithm import generation_key
from bertgp_jax.runs import checkpoint
from bertgp_jax.runs.build import build_algorithm
from bertgp_jax.runs.config import PRESETS
from bertgp_jax.runs.setup import resolve
from tests.reference import assert_valid

SMALL = {"population_size": 10, "elites": 2, "encoder.steps": 2, "trees.max_nodes": 31}
CASES = {
    "gp": (
        "gp:large",
        {"shop.jobs": 90, "trees.constants": (-1, 1), "trees.functions": "+,neg,if"},
    ),
    "knn_gp": ("knn_gp", {}),
    "bert_ssgp": ("bert_ssgp", {}),
    "encoder as surrogate": ("quick", {"screening.surrogate": "encoder", "batching": "vmap"}),
    "open problems": (
        "quick",
        {"encoder.memory": 2, "screening.likeness": "embedding", "proposer.steps": 1},
    ),
    "parts with state": (
        "gp",
        {"ensemble.method": "boosting", "horizon": 3, "ensemble.members": 2}
        | {"size.control": "waiting_room", "dimensions.control": "penalty"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_steps_are_repeatable_resumable_valid_and_compiled_once(case, tmp_path):
    setup = resolve(get_config(CASES[case][0], SMALL | CASES[case][1]))
    algorithm = build_algorithm(setup)

    def advance(state, seed, generations):
        for generation in generations:
            state, _ = algorithm.step(generation_key(seed, generation), state)
        return state

    start = algorithm.init(generation_key(0, 0))
    middle = advance(start, 0, [1])
    checkpoint.save(tmp_path / "state.npz", middle, {})
    restored = checkpoint.restore(start, checkpoint.load(tmp_path / "state.npz")[0], tmp_path)
    with jax.no_tracing(True):
        end = advance(restored, 0, [2, 3])
        again = advance(algorithm.init(generation_key(0, 0)), 0, [1, 2, 3])
        other = advance(start, 1, [1, 2, 3])
    chex.assert_trees_all_equal(end, again)
    chex.assert_trees_all_equal_shapes_and_dtypes(start, end)
    genomes = jax.device_get(end.population.genomes)
    assert (genomes.tokens != other.population.genomes.tokens).any()
    for at in np.ndindex(10, 2):
        assert_valid(setup.space, rows(genomes, at))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_step_lowers_for_cuda_and_tpu(preset, monkeypatch):
    """This proves lowering of the accelerators' path, not that it runs there."""
    monkeypatch.setattr(jax, "default_backend", functools.partial(str, "gpu"))
    algorithm = build_algorithm(resolve(get_config(preset)))
    key = generation_key(0, 0)
    traced = jax.jit(algorithm.step).trace(key, jax.eval_shape(algorithm.init, key))
    for platform in ("cuda", "tpu"):
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.while" in program
        assert "f64" not in program
