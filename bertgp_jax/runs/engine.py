"""The compiled programs of a config, kept from one run to the next."""

from typing import Any

import jax
from jax import Array

from bertgp_jax.backend.programs import in_background, recalled
from bertgp_jax.evolution.types import Algorithm, Info, State
from bertgp_jax.runs import plugins
from bertgp_jax.runs.compose import algorithm_of
from bertgp_jax.runs.setup import Setup
from bertgp_jax.tasks.evaluator import Evaluator, TestSet


class Engine:
    """An algorithm. It serves every seed and number of generations."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm, self._started = algorithm, False

    def shapes(self, key: Array, data: Any = None) -> State:
        return jax.eval_shape(self._init, key, data)

    def init(self, key: Array, data: Any = None) -> State:
        """The first generation. The first time, the step compiles beside it, on another core."""
        if self._started:
            return self._init(key, data)
        shapes = self.shapes(key, data)
        compiled = in_background(lambda: self.algorithm.precompile(key, shapes))
        state = self._init(key, data)
        compiled.result()
        self._started = True
        return state

    def step(self, keys: list[Array], states: list[State]) -> list[tuple[State, Info]]:
        """The next generation of each run. Several runs share one batch of simulations."""
        if len(keys) > 1 and self.algorithm.step_all:
            return self.algorithm.step_all(keys, states)
        return list(map(self.algorithm.step, keys, states))

    def _init(self, key: Array, data: Any) -> State:
        return self.algorithm.init(key) if data is None else self.algorithm.init(key, data)


def engine_for(setup: Setup) -> Engine:
    """A recent engine if it serves this config too, so that further seeds compile nothing."""
    config, task = setup.config, setup.task
    # A user's method may have read the budget. Ours take `recipe.horizon()` for that.
    free = ["seed", "checkpoint_seconds", *["generations", "time_limit"] * (not config.plugins)]
    key = task.program_key(config.to_dict() | dict.fromkeys(free)), _digests(setup)
    return recalled(task.name, key, lambda: Engine(algorithm_of(setup.recipe)), task.programs_kept)


def evaluator_for(setup: Setup) -> Evaluator:
    """A new count of simulations, on the programs of a recent run with the same test set."""
    test_set = TestSet(setup.task, setup.config.objective, setup.config.test_instances)
    if setup.task.test_key is None:
        return Evaluator(test_set)
    return Evaluator(recalled("", (setup.task.test_key, _digests(setup)), lambda: test_set))


def _digests(setup: Setup) -> list[str]:
    """Plug-ins are compared as objects, and by digest too: a notebook can change what they read."""
    return [*map(plugins.describe, setup.config.plugins)]
