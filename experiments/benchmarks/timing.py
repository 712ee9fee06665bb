"""Measures time and memory for the benchmarks."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import jax

Numbers = dict[str, float]


def fastest(repeats: int, **contenders: Callable[[], Any]) -> Numbers:
    """Returns each contender's shortest time in seconds, after a warm-up call.

    They take turns, so that a slow spell of the machine falls on all of them.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats + 1):
        for name, work in contenders.items():
            began = time.perf_counter()
            jax.block_until_ready(work())
            times[name].append(time.perf_counter() - began)
    return {name: min(values[1:]) for name, values in times.items()}


def peak_gigabytes() -> float:
    """Returns the most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
