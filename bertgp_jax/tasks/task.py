"""The seam between a domain and the application that runs, sweeps, reports and explains it."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.representation import MeasureFn, Representation
from bertgp_jax.tasks.loader import Loader
from bertgp_jax.tasks.presentation import Presentation
from bertgp_jax.tasks.program_keys import ProgramKeys

SIZE = "size"
"""The entry of `config.objectives` that stands for `config.complexity`."""


class Task(Presentation, ProgramKeys, Loader):
    """A problem that a config can choose. Most tasks are quicker to write as a `Simulation`.

    A subclass writes `load`, `problem` and `measure`. This class has what a search needs, and each
    base class has one other job: `RuleLanguage` reads and writes rules, `Loader` reads the config
    and files, `Presentation` shows results, and `ProgramKeys` spares compiling.

    Attributes:
        objectives: The names of all that can be measured. The first is minimised by default.
        minimised: The objectives that `problem` gives, in order, where a search can have several.
        baselines: Named rules that a result is shown beside, each with a text for every role.
        test_instances: The size of the test set, unless `sizes` gives it.
        offers: What search methods can ask of the task; see `runs.config.recipe.NEEDS`.
        measures: The task's own measures of complexity, by name.
        action: As `RuleProblem.action`, for rules whose value is the action itself.
    """

    objectives: tuple[str, ...] = ("cost",)
    minimised: tuple[str, ...] = ()
    baselines: Mapping[str, Sequence[str]] = {}
    test_instances: int = 200
    offers: tuple[str, ...] = ()
    measures: Mapping[str, MeasureFn] = {}
    action: Any = None

    @abc.abstractmethod
    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        """The training problem. With `per_case`, its extras are the `[P, cases]` costs."""

    @abc.abstractmethod
    def measure(
        self, individuals: Sequence[Rules], split: str, count: int, objectives: tuple[str, ...]
    ) -> np.ndarray:
        """`[individuals, count, objectives]` The costs on a split's first instances, in float64."""

    def express(self, genome: Representation, individual: Population) -> Rules:
        """The rules of one evaluated individual."""
        return genome.expressions(individual.genomes)

    def shortened(self, share: float) -> dict[str, Any]:
        """Config values that cut each simulation to this share of its length, if there are any."""
        return {}
