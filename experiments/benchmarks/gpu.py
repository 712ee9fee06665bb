"""Benchmarks of each batching, at sizes that fill an accelerator. The cores are timed too."""

import functools
import tempfile
import time
from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.backend.threads import launch
from bertgp_jax.runs.batching import Sample
from bertgp_jax.runs.engine import devices_of, problem_of
from bertgp_jax.sweeps.config import get_sweep
from experiments.benchmarks.simulator import KEY, evolved, repeated, setup_for
from experiments.benchmarks.timing import Numbers, fastest

BATCHES = {"HH": (2000, 128), "large": (1000, 32)}
"""The numbers of pairs and instances for `batching=threads`. A warp's threads share one pair."""


def rates(scenario: str) -> dict[str, Any]:
    """Returns each batching's simulations a second with evolved pairs, or why it does not work."""
    sample, found = Sample(setup_for(scenario, {"batching": "auto"})), dict[str, Any]()
    pairs, instances = BATCHES[scenario]
    sizes = {"host": (400, 8 if scenario == "HH" else 1), "threads": (pairs, instances)}
    if scenario == "HH":  # vmap takes minutes on `large`
        sizes["vmap"] = (400, 32)
    for path, (count, shops) in sizes.items():
        if fault := sample.trial(path).fault:
            found[path] = fault
            continue
        recipe = setup_for(scenario, {"batching": path, "instances": shops}).recipe
        problem = problem_of(recipe)
        genomes = rows(repeated(evolved(), -(-count // 50)), np.arange(count))
        evaluate = Sharded(problem.evaluate, devices_of(recipe))
        work = functools.partial(evaluate, genomes, jax.jit(problem.sample)(KEY, ()))
        found[path] = count * shops / fastest(2, work=work)["work"]
    return found


def is_there() -> Numbers:
    """Says whether this process finds a GPU."""
    return {"gpu": launch.has_gpu()}


def table1() -> Numbers:
    """Times the whole sweep of Table 1, with its compiling, checkpoints, tests and plots."""
    with tempfile.TemporaryDirectory() as workdir:
        began = time.perf_counter()
        outcome = bertgp_jax.sweep(get_sweep("configs/sweep_gpu.py"), workdir)
        return {"seconds": time.perf_counter() - began, "runs": len(outcome.finished)}
