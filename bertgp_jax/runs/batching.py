"""Chooses how a run evaluates its population: on the host's cores, by `vmap`, or in GPU threads.

Each of these ways is called a path. On an accelerator none is always the fastest, so
`batching=auto` times them on a sample of the run's own work. A path is used only if its results
agree with the cores'.
"""

import contextlib
import functools
import json
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from bertgp_jax.backend import cache, machine, runtime
from bertgp_jax.backend.batching import batched
from bertgp_jax.backend.programs import Program, environment, sources
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.backend.threads import launch
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.errors import warn
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.io.locks import locked
from bertgp_jax.io.progress import note
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.engine import devices_of, problem_of, program_key
from bertgp_jax.runs.store.plugin_code import code_of

SIMULATIONS, INSTANCE_BYTES = 16_384, 500_000
"""A sample has no more simulations than this, and its instances are cut to about this size."""
AGREEING = 0.9
"""The share of fitnesses that must match the cores'. Rounding can change a close decision."""
FAILURE_SECONDS = 24 * 3600
"""How long a failure is remembered. Its cause may pass, as with a full GPU or an old driver."""
DEATHS = 2
"""After this many processes in a row have died during a trial, the trial is taken as the cause."""
_CRASH = f"it ended the process the last {DEATHS} times; it is tried again after a day"


class Trial(NamedTuple):
    """The seconds that a path took for the sample, or why it cannot be used."""

    seconds: float | None
    fault: str | None = None


def with_batching(
    setup: Setup, stored: str | None = None, seeds: int = 1, show: bool = False
) -> Setup:
    """Returns the setup with a `batching` that works on this machine.

    Args:
        setup: Its `config.batching` may be `auto`, or a path that fails here.
        stored: The path that a resumed run chose before.
        seeds: The number of seeds that will run together.
        show: Whether to print the trials' times.
    """
    asked, accelerated = setup.config.batching, runtime.on_accelerator()
    wanted = stored if asked == "auto" and stored and accelerated else asked
    if wanted == "threads" and (fault := remembered(setup, seeds, [wanted])[wanted].fault):
        warn(f"the simulations cannot run as GPU threads, so they take another path: {fault}")
        wanted = "auto"
    if wanted == "auto" and accelerated:
        trials = remembered(setup, seeds, ["host", "vmap", "threads"])
        wanted = min(trials, key=lambda path: trials[path].seconds or np.inf)
        if show:
            found = (f"{path} {describe(trial)}" for path, trial in trials.items())
            note(f"batching={wanted} is the fastest on a sample: {'; '.join(found)}")
    return setup if wanted == asked else setup.changed({"batching": wanted})


def describe(trial: Trial) -> str:
    """Formats a trial's time or fault for a message."""
    return f"{1e3 * trial.seconds:,.1f} ms" if trial.seconds else f"fails, as {trial.fault}"


def remembered(setup: Setup, seeds: int, paths: Sequence[str]) -> dict[str, Trial]:
    """Returns each path's trial, which is measured once for a machine and a shape of work."""
    hardware = runtime.default_device().device_kind, jax.local_device_count(), machine.cores()
    shape = program_key(setup, also_free=["batching"]), jax.tree.map(np.shape, setup.task.data)
    software = environment(), sources(), code_of(setup), launch.nvrtc_version()
    sample, place = functools.cache(lambda: Sample(setup, seeds)), cache.folder()

    def trial(path: str) -> Trial:
        if fault := _unavailable(setup, path):
            return Trial(None, fault)
        name = cache.name_for(path, software, hardware, shape, seeds)
        return remembered_trial(name, lambda: sample().trial(path), path == "threads")

    # Workers that share a GPU take turns, or they would time each other.
    with locked(place / "lock", wait=True) if place else contextlib.nullcontext():
        return {path: trial(path) for path in paths}


def remembered_trial(name: str, measure: Callable[[], Trial], may_crash: bool) -> Trial:
    """Returns a trial from the cache, or else measures it and stores it there.

    A faulty kernel can crash the process, but a cluster's scheduler can also kill it. So the entry
    counts the processes that began the trial and never finished it, and gives up after `DEATHS`.

    Args:
        name: The name of the cache's entry.
        measure: Runs the trial.
        may_crash: Whether an unfinished trial counts against the path.
    """

    def note(trial: Trial | None, deaths: int) -> None:
        cache.write(name, json.dumps([trial, deaths, time.time()]).encode())

    known, deaths, noted = json.loads(cache.read(name) or "[null, 0, 0]")
    is_recent = time.time() - noted < FAILURE_SECONDS
    if known and (Trial(*known).seconds or is_recent):
        return Trial(*known)
    if deaths >= DEATHS and is_recent:
        return Trial(None, _CRASH)
    note(None, deaths + 1 if may_crash else 0)
    trial = None
    try:
        trial = measure()
    finally:
        note(trial, 0)
    return trial


def _unavailable(setup: Setup, path: str) -> str | None:
    """Says why a path cannot even be tried, or returns None."""
    if path != "threads":
        return None
    if "instances" not in setup.task.offers:
        return "the task is no simulation"
    return None if launch.has_gpu() else "JAX finds no NVIDIA GPU"


class Sample:
    """The work on which paths are timed: all seeds' first generation, on shortened instances."""

    def __init__(self, setup: Setup, seeds: int = 1) -> None:
        key, config = generation_key(0, 0), setup.config
        self._whole, self._shapes = setup, jax.eval_shape(functools.partial(_data, setup), key)
        size = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(self._shapes))
        size /= config.instances
        shorter = setup.task.shortened(INSTANCE_BYTES / size) if size > INSTANCE_BYTES else {}
        self._setup = setup = setup.changed(shorter) if shorter else setup
        count = min(config.population_size * seeds, max(SIMULATIONS // config.instances, 8))
        self.simulations = count * config.instances
        self._genomes = Program(batched(setup.recipe.sample))(jax.random.split(key, count))
        self._data = Program(functools.partial(_data, setup))(key)
        self._host = self._timed("host")

    def trial(self, path: str) -> Trial:
        """Times one path, and checks its fitnesses against the cores'."""
        if fault := _unavailable(self._setup, path):
            return Trial(None, fault)
        try:
            if path == "threads" and self._whole is not self._setup:  # it may need too much memory
                whole = problem_of(self._whole.changed({"batching": path}).recipe)
                jax.eval_shape(whole.evaluate, self._genomes, self._shapes)
            seconds, fitness = self._host if path == "host" else self._timed(path)
        except (ThreadError, jax.errors.JaxRuntimeError, NotImplementedError) as error:
            return Trial(None, str(error).strip().partition("\n")[0][:200])
        share = np.isclose(fitness, self._host[1], rtol=1e-3, equal_nan=True).mean()
        if share < AGREEING:
            return Trial(None, f"only {share:.0%} of its results are those of the cores")
        return Trial(seconds)

    def _timed(self, path: str) -> tuple[float, np.ndarray]:
        """Returns a path's best time in seconds, and its fitnesses."""
        recipe = self._setup.changed({"batching": path}).recipe
        problem = problem_of(recipe)

        def score(genomes: Any, data: Any) -> Any:
            improved = problem.improve(genomes, data) if problem.improve else genomes
            return problem.evaluate(improved, data)[0]

        evaluate, times = Sharded(score, devices_of(recipe)), [0.0]
        fitness = jax.device_get(evaluate(self._genomes, self._data))  # this one compiles
        while len(times) <= 5 and sum(times) < 0.5:
            began = time.perf_counter()
            jax.block_until_ready(evaluate(self._genomes, self._data))
            times.append(time.perf_counter() - began)
        return min(times[1:]), fitness


def _data(setup: Setup, key: jax.Array) -> Any:
    problem, own = problem_of(setup.recipe), setup.task.data
    return problem.sample(key, problem.state.init(key) if own is None else own)
