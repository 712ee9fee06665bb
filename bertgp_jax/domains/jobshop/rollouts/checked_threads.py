"""Runs rollouts as GPU threads only while those work, and give what the host's cores give."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from bertgp_jax.backend import cache, runtime
from bertgp_jax.backend.programs import environment, sources
from bertgp_jax.backend.threads import launch
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.domains.jobshop.rollouts.weighing import Weighed
from bertgp_jax.errors import warn
from bertgp_jax.runs.batching import Trial, remembered_trial

Steps = Callable[..., tuple[Any, ...]]
"""A program that takes some events. Its second result is their `Weighed` decisions."""
_FAULTS = ThreadError, jax.errors.JaxRuntimeError, NotImplementedError


class CheckedThreads:
    """Runs programs as GPU threads, and falls back to the CPU after a fault.

    Each kernel's first decisions are also computed on the CPU, and must agree.
    """

    def __init__(self) -> None:
        self._trusted = set[str]()
        self._trying = threading.Lock()
        self.works = True
        if not launch.has_gpu():
            self._give_up("JAX finds no NVIDIA GPU")

    def run(self, kernel: str, threads: Steps, cores: Steps, *arguments: Any) -> Any:
        """Calls a program on the arguments, in its GPU version if that works.

        Args:
            kernel: A name that tells this program from others.
            threads: The version in GPU threads.
            cores: The version for the CPU.
            *arguments: The program's arguments.
        """
        if self.works and kernel not in self._trusted:
            self._check_survival(kernel, threads, arguments)
        if not self.works:
            return _on_cores(cores, arguments)
        try:
            found = jax.block_until_ready(threads(*arguments))
        except _FAULTS as error:
            self._give_up(str(error).strip().partition("\n")[0][:200])
            return _on_cores(cores, arguments)
        if kernel in self._trusted:
            return found
        expected = _on_cores(cores, arguments)
        if not _agree(jax.device_get(found[1]), expected[1]):
            self._give_up("their costs are not those of the cores")
        elif expected[1].costs.any():  # some candidates were tried
            self._trusted.add(kernel)
        return expected

    def _check_survival(self, kernel: str, threads: Steps, arguments: Any) -> None:
        """Tries a kernel once. If it ends the process, the cache tells the next process."""

        def first_launch() -> Trial:
            began = time.perf_counter()
            with contextlib.suppress(*_FAULTS):  # `run` meets them again, and warns
                jax.block_until_ready(threads(*arguments))
            return Trial(time.perf_counter() - began)

        name = cache.name_for("rollouts", environment(), sources(), kernel)
        with self._trying:
            if fault := remembered_trial(name, first_launch, may_crash=True).fault:
                self._give_up(fault)

    def _give_up(self, fault: str) -> None:
        if self.works:
            self.works = False
            warn(f"the rollouts cannot run as GPU threads, so they run on the cores: {fault}")


def _on_cores(steps: Steps, arguments: Any) -> Any:
    with runtime.float64():
        return jax.device_get(steps(*jax.device_get(arguments)))


def _agree(found: Weighed, expected: Weighed) -> bool:
    """Whether two logs' costs agree up to the first differing choice, which rounding can cause."""
    turned = np.flatnonzero(found.chosen != expected.chosen)
    count = turned[0] + 1 if len(turned) else found.chosen.size
    ours, theirs = (log.costs.reshape(log.chosen.size, -1)[:count] for log in (found, expected))
    return np.allclose(ours, theirs, rtol=1e-6, equal_nan=True)
