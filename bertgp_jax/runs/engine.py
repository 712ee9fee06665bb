"""The compiled programs of a config, kept from one run to the next."""

import json
from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from bertgp_jax.backend import runtime
from bertgp_jax.backend.clock import compiling
from bertgp_jax.backend.programs import Program, recalled
from bertgp_jax.evolution.algorithm import generation_key
from bertgp_jax.evolution.counting import simulations_of
from bertgp_jax.evolution.types import Algorithm, State
from bertgp_jax.runs.compose import algorithm_of
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.many_seeds import in_one_program
from bertgp_jax.tasks.evaluator import Evaluator, TestSet


class Engine:
    """An algorithm. It serves every seed and number of generations. `size` is the genome's."""

    def __init__(self, algorithm: Algorithm, size: Any = None, identity: str | None = None) -> None:
        self.algorithm = algorithm
        self._simulations: tuple[int | None, int | None] | None = None
        self.many = Program(in_one_program(algorithm.step, size), identity and f"{identity} many")

    def shapes(self, key: Array, data: Any = None) -> State:
        """Those of a state. Its programs begin to compile, side by side."""
        if self.algorithm.prepare:
            return self.algorithm.prepare(key, data)
        with compiling():
            return jax.eval_shape(self.begin, key, data)

    def init(self, key: Array, data: Any = None) -> State:
        if self.algorithm.prepare:
            self.algorithm.prepare(key, data)
        return self.begin(key, data)

    def simulations(self, state: State, data: Any) -> tuple[int | None, int | None]:
        """How many its `init` and its `step` run, where their traces tell."""
        if self._simulations is None:
            key = generation_key(0, 0)
            with compiling(), runtime.on_cores():
                first = simulations_of(self.begin, key, data)
                self._simulations = first, simulations_of(self.algorithm.step, key, state)
        return self._simulations

    def begin(self, key: Array, data: Any) -> State:
        """`init` alone, which can be traced."""
        return self.algorithm.init(key) if data is None else self.algorithm.init(key, data)


def program_key(setup: Setup, also_free: Sequence[str] = ()) -> Any:
    """All of a setup that its compiled search depends on, but for the code of its plug-ins."""
    config = setup.config
    # A user's method may have read the budget. Ours take `recipe.horizon()` for that.
    free = ["seed", "checkpoint_seconds", *["generations", "time_limit"] * (not config.plugins)]
    values = config.to_dict() | dict.fromkeys([*free, *also_free])
    values["plugins"] = [*map(plugins.label, config.plugins)]
    return json.dumps(setup.task.program_key(values), sort_keys=True)


def engine_for(setup: Setup) -> Engine:
    """A recent engine if it serves this config too, so that further seeds compile nothing."""
    key, own = program_key(setup), setup.config.plugins
    identity = None if own else key  # only a trace shows all that a plug-in depends on

    def make() -> Engine:
        return Engine(algorithm_of(setup.recipe, identity=identity), setup.genome.size, identity)

    return recalled(setup.task.name, (setup.revision, key, own), make, setup.task.programs_kept)


def evaluator_for(setup: Setup) -> Evaluator:
    """A new count of simulations, on the programs of a recent run with the same test set."""
    test_set = TestSet(setup.task, setup.config.objective, setup.config.test_instances)
    if setup.task.test_key is None:
        return Evaluator(test_set)
    key = setup.revision, setup.task.test_key, setup.config.plugins
    return Evaluator(recalled("", key, lambda: test_set))
