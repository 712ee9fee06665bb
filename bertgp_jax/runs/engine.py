"""The compiled programs of a config, kept from one run to the next."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
from jax import Array

from bertgp_jax.evolution.types import Algorithm, Info, State
from bertgp_jax.problems.held_out import held_out
from bertgp_jax.runs import plugins
from bertgp_jax.runs.build import build_algorithm
from bertgp_jax.runs.setup import Setup

T = TypeVar("T")

NAMED_PAIRS = (("CT", "SPT"), ("CT", "EDD"), ("CT", "CR"), ("ET", "SPT"), ("EA", "FIFO"))
_WITHOUT_DUE_DATES = (("CT", "SPT"), ("CT", "FIFO"), ("CT", "MWKR"), ("ET", "SPT"), ("EA", "FIFO"))


def named_pairs(setup: Setup) -> list[tuple[str, str]]:
    """The pairs of named rules that a result is shown beside."""
    pairs = list(NAMED_PAIRS if setup.scenario.due_dates else _WITHOUT_DUE_DATES)
    pairs += [("CT", "MWKR")] * (setup.objective.name == "makespan")
    pairs += [("CT", "WSPT")] * (setup.scenario.weighted and "weighted" in setup.objective.name)
    return list(dict.fromkeys(pairs))


class Engine:
    """An algorithm and its test. They serve every seed and number of generations."""

    def __init__(self, setup: Setup, algorithm: Algorithm | None = None) -> None:
        self.algorithm = algorithm or build_algorithm(setup)
        config, self._named_pairs = setup.config, named_pairs(setup)
        self._counts = {"test": config.test_instances, "validation": config.validation_instances}
        self._held_out = held_out(setup.scenario, setup.full_language, [setup.objective])
        self._named: Future[dict[str, float]] | None = None
        self._started = False

    def init(self, key: Array) -> State:
        """The first generation. The first time, the step compiles beside it, on another core."""
        if self._started:
            return self.algorithm.init(key)
        shapes = jax.eval_shape(self.algorithm.init, key)
        compiled = _in_background(lambda: self.algorithm.precompile(key, shapes))
        state = self.algorithm.init(key)
        compiled.result()
        self._started = True
        return state

    def step(self, keys: list[Array], states: list[State]) -> list[tuple[State, Info]]:
        """The next generation of each run. Several runs share one batch of simulations."""
        if len(keys) > 1 and self.algorithm.step_all:
            return self.algorithm.step_all(keys, states)
        return list(map(self.algorithm.step, keys, states))

    def test(self, pairs: list[tuple[str, str]], split: str = "test") -> list[float]:
        """Each pair's mean objective on the test set, or on the validation set."""
        distinct = list(dict.fromkeys(pairs))
        count = self._counts[split] or self._counts["test"]
        means = self._held_out(distinct, split, count)[..., 0].mean(axis=1)
        return [float(means[distinct.index(pair)]) for pair in pairs]

    def named_rules(self) -> Future[dict[str, float]]:
        """The test results of the named pairs, from a thread that the first call starts.

        Called early, it compiles the test on a core that is idle while the algorithm compiles.
        """

        def measure() -> dict[str, float]:
            values = self.test(self._named_pairs)
            return dict(zip(map(" + ".join, self._named_pairs), values, strict=True))

        if self._named is None:
            self._named = _in_background(measure)
        return self._named


def _in_background(work: Callable[[], T]) -> Future[T]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


_latest: list[tuple[Any, Engine]] = []


def engine_for(setup: Setup) -> Engine:
    """The latest engine if it serves this config too, so that further seeds compile nothing."""
    config = setup.config
    settings = config.to_dict() | dict.fromkeys(("seed", "generations", "checkpoint_seconds"))
    # Plug-ins are compared as objects, and by digest too: a notebook can change what they read.
    key = (settings, [*map(plugins.describe, config.plugins)], jax.config.values["jax_enable_x64"])
    if not _latest or _latest[0][0] != key:
        _latest[:] = [(key, Engine(setup))]
    return _latest[0][1]
