"""Takes runs through their generations, and saves them on the way."""

import time
from collections.abc import Sequence

import jax
import numpy as np

from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.io.progress import LINES, progress
from bertgp_jax.runs.many_seeds import CHUNK
from bertgp_jax.runs.run_state import RunState
from bertgp_jax.runs.store.trail import next_stop

_generation_key = Program(generation_key, "a generation's key")


def evolve(runs: Sequence[RunState], stage: str | None = None) -> None:
    """Takes runs to their last generation, or until a time limit or a `stop` hook ends them.

    Args:
        runs: Runs that share an engine, and have reached the same generation.
        stage: The name for the progress bar, if the runs are a stage of another run.
    """
    config, start = runs[0].setup.config, len(runs[0].history)
    label = f"stage {stage}" if stage else "resuming" if start else "evolving"
    total, saved, pace = config.generations + 1, -np.inf, np.inf
    shown = progress(label, start, total, "generation", runs[0].show, 0 if stage else LINES)
    with shown as advance:
        while (runs := _unfinished(runs)) and (done := len(runs[0].history)) < total:
            began, count = time.perf_counter(), 1
            if not done:
                _begin(runs)
            elif _can_step_as_one_program(runs):
                between = min(config.checkpoint_seconds, config.time_limit or np.inf)
                count = int(
                    np.clip(between / pace, 1, min(CHUNK, total - done, next_stop(done) + 1 - done))
                )
                _step_as_one_program(runs, count)
                pace = (time.perf_counter() - began) / count
            else:
                _step(runs)
            for run in runs:
                run.sample_for_map()
            runs[0].while_idle()
            advance(count, f"best {min(run.history[-1]['best'] for run in runs):.4g}")
            due = time.perf_counter() - saved >= config.checkpoint_seconds
            if due or done + count == total or len(_unfinished(runs)) < len(runs):
                for run in runs:
                    run.save()
                saved = time.perf_counter()


def _unfinished(runs: Sequence[RunState]) -> Sequence[RunState]:
    return [run for run in runs if not run.out_of_time and not run.stopped_early]


def _key(run: RunState) -> jax.Array:
    return _generation_key(np.uint32(run.setup.config.seed), len(run.history))


def _begin(runs: Sequence[RunState]) -> None:
    for run in runs:
        run.advance(run.engine.init(_key(run), run.setup.task.data))
        run.record({})


def _step(runs: Sequence[RunState]) -> None:
    for run in runs:
        for step in run.setup.recipe.during:
            step(run)
        state, info = run.engine.algorithm.step(_key(run), run.state)
        run.advance(state)
        run.record(info)


def _can_step_as_one_program(runs: Sequence[RunState]) -> bool:
    """Whether to batch the seeds. Cores gain nothing, and hooks must see every generation."""
    config, _, recipe, _ = runs[0].setup
    on_host = recipe.during or recipe.stop or runs[0].engine.is_users
    return len(runs) > 1 and config.batching in ("vmap", "threads") and not on_host


def _step_as_one_program(runs: Sequence[RunState], count: int) -> None:
    """Takes `count` generations in one call, and shares its seconds evenly among them."""
    seeds = np.array([run.setup.config.seed for run in runs], np.uint32)
    states = jax.tree.map(lambda *x: np.stack(x), *jax.device_get([run.state for run in runs]))
    first = np.int32(len(runs[0].history))
    many = runs[0].engine.many
    assert many is not None
    states, generations = jax.device_get(many(seeds, states, first, np.int32(count)))
    for k, run in enumerate(runs):
        times = np.linspace(run.history[-1]["seconds"], run.seconds, count + 1).round(4).tolist()
        for i in range(count):
            run.add_row(rows(generations, (k, i)), times[i + 1])
        run.advance(jax.device_put(rows(states, k)))
