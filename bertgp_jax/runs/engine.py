"""The compiled programs of a config, kept from one run to the next."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
from jax import Array

from bertgp_jax.analysis.simplify import Simplifier
from bertgp_jax.analysis.trials import Trials
from bertgp_jax.evolution.types import Algorithm, Info, State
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
    """An algorithm. It serves every seed and number of generations."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm, self._started = algorithm, False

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


class Bench(Trials):
    """A config's held-out shops. It serves every method on them."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.scenario, setup.full_language, setup.objective)
        self._count, self._named_pairs = setup.config.test_instances, named_pairs(setup)
        self._named: Future[dict[str, float]] | None = None

    def tested(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Each pair's mean objective on the whole test set."""
        return self.test(list(map(self.read, pairs)), self._count).tolist()

    def named_rules(self) -> Future[dict[str, float]]:
        """The test results of the named pairs, from a thread that the first call starts.

        Called early, it compiles the test on a core that is idle while the algorithm compiles.
        """

        def measure() -> dict[str, float]:
            names = map(" + ".join, self._named_pairs)
            return dict(zip(names, self.tested(self._named_pairs), strict=True))

        if self._named is None:
            self._named = _in_background(measure)
        return self._named


def engine_for(setup: Setup) -> Engine:
    """A recent engine if it serves this config too, so that further seeds compile nothing."""
    free = ("seed", "generations", "time_limit", "checkpoint_seconds")
    settings = setup.config.to_dict() | dict.fromkeys(free)
    return _recalled(_engines, setup, settings, lambda: Engine(build_algorithm(setup)))


def bench_for(setup: Setup) -> Bench:
    keys = ("scenario", "shop", "files", "objective", "test_instances", "plugins")
    settings = {key: value for key, value in setup.config.to_dict().items() if key in keys}
    return _recalled(_benches, setup, settings, lambda: Bench(setup))


def simplifier_for(setup: Setup, methods: tuple[str, ...] | None = None) -> Simplifier:
    settings = setup.config.simplify
    methods = settings.methods if methods is None else methods
    return Simplifier(
        bench_for(setup), methods, setup.trial_instances, settings.tolerance, settings.threshold
    )


_engines: list[tuple[Any, Engine]] = []
_benches: list[tuple[Any, Bench]] = []


def _recalled(recent: list[tuple[Any, T]], setup: Setup, settings: Any, make: Callable[[], T]) -> T:
    """Keeps the two that were used last: a run with feature selection alternates between two."""
    # Plug-ins are compared as objects, and by digest too: a notebook can change what they read.
    digests = [*map(plugins.describe, setup.config.plugins)]
    key = (settings, digests, jax.config.values["jax_enable_x64"])
    found = next((made for known, made in recent if known == key), None) or make()
    recent[:] = [*(entry for entry in recent if entry[1] is not found), (key, found)][-2:]
    return found


def _in_background(work: Callable[[], T]) -> Future[T]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future
