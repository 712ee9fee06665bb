"""The held-out evaluator: it measures rules on a task's validation and test sets."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from bertgp_jax.backend.programs import in_background
from bertgp_jax.errors import warn
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.surrogates.phenotypes import Decisions

_FEWEST, _STANDARD_ERRORS = 25, 2
"""`Evaluator.race` judges on no fewer instances, and drops those that are this far behind."""


@dataclasses.dataclass
class TestSet:
    """A task with its objective and the size of its test set. Many runs can share one."""

    task: Any
    objective: str
    count: int

    def means(self, individuals: Sequence[Rules], split: str, count: int) -> np.ndarray:
        """`[individuals]` The objective's mean over a split's first `count` instances."""
        return self.table(individuals, split, count, (self.objective,))[:, 0]

    def table(
        self, individuals: Sequence[Rules], split: str, count: int, objectives: tuple[str, ...]
    ) -> np.ndarray:
        """`[individuals, objectives]` The means over a split's first instances; +inf for NaN."""
        place = {rules: i for i, rules in enumerate(dict.fromkeys(individuals))}
        if not place:
            return np.zeros((0, len(objectives)))
        values = self.task.measure([*place], split, count, objectives)
        means = np.stack([column.mean(axis=1) for column in np.moveaxis(values, 2, 0)], axis=1)
        return np.where(np.isnan(means), np.inf, means)[[place[rules] for rules in individuals]]

    @functools.cached_property
    def baselines(self) -> Future[dict[str, float]]:
        """The test results of the task's named rules, from a thread that the first use starts.

        Used early, it compiles the test on a core that is idle while the algorithm compiles.
        """

        def measure() -> dict[str, float]:
            named = self.task.baselines
            values = self.means([*map(self.task.read, named.values())], "test", self.count)
            if "instances" in self.task.offers and len(values) and values.min() == 0:
                warn(
                    f"{self.objective} is 0 for {[*named][values.argmin()]} on every test "
                    "instance, so it cannot tell good rules apart: make the scenario harder"
                )
            return dict(zip(named, values.tolist(), strict=True))

        return in_background(measure)


class Evaluator:
    """Measures rules for one run, and counts the `simulations` that its choices take.

    Choices among rules are made on the validation set, or on the training files if there is none.
    """

    def __init__(self, test_set: TestSet) -> None:
        self.test_set, self.task, self.simulations = test_set, test_set.task, 0
        self._split = "validation" if self.task.sizes.get("validation", 1) else "train"

    def test(self, individuals: Sequence[Rules]) -> list[float]:
        """Each individual's mean objective on the test set."""
        return self.test_set.means(individuals, "test", self.test_set.count).tolist()

    def validate(self, individuals: Sequence[Rules], count: int) -> np.ndarray:
        """`[individuals]` The mean objective on the first `count` validation instances."""
        return self.validate_on((self.test_set.objective,), individuals, count)[:, 0]

    def validate_on(
        self, objectives: tuple[str, ...], individuals: Sequence[Rules], count: int
    ) -> np.ndarray:
        """`[individuals, objectives]` The means on the first `count` validation instances."""
        count = min(count, self.task.sizes.get(self._split, count))
        self.simulations += count * len(set(individuals))
        return self.test_set.table(individuals, self._split, count, objectives)

    def race(
        self, individuals: Sequence[Rules], count: int, rival: Rules, value: float, limit: float
    ) -> np.ndarray:
        """`[individuals]` Estimates what `validate` gives, from a quarter of the instances at most.

        An estimate is the rival's value plus the mean difference from the rival. Those that will
        clearly pass `limit` drop out after a sixteenth. With few instances, all are used.

        Args:
            individuals: The rules to measure.
            count: The number of validation instances.
            rival: Rules that are much like them, so that their differences vary little.
            value: The rival's mean on all `count` instances.
            limit: The highest mean that is of use.
        """
        count = min(count, self.task.sizes.get(self._split, count))
        if count // 4 < _FEWEST or not np.isfinite(limit):
            return self.validate(individuals, count)
        left, means = list(dict.fromkeys(individuals)), dict[Rules, float]()
        for some in (count // 16, count // 4):
            if some < _FEWEST or not left:
                continue
            self.simulations += some * (len(left) + 1)
            costs = self.task.measure([rival, *left], self._split, some, (self.test_set.objective,))
            with np.errstate(invalid="ignore"):
                differences = costs[1:, :, 0] - costs[0, :, 0]
                estimates = value + differences.mean(axis=1)
                errors = differences.std(axis=1, ddof=1) / some**0.5
                is_out = (estimates - _STANDARD_ERRORS * errors > limit) | (estimates == np.inf)
            means |= zip(left, estimates.tolist(), strict=True)
            left = [*itertools.compress(left, ~is_out)]
        return np.array([means[rules] for rules in individuals])

    def ranks(self, individuals: Sequence[Rules], count: int) -> np.ndarray:
        """`[individuals, count]` How many others beat each individual, by validation instance."""
        count = min(count, self.task.sizes.get(self._split, count))
        values = self.task.measure(individuals, self._split, count, (self.test_set.objective,))
        return (values[:, None, :, 0] > values[..., 0]).sum(axis=1, dtype=float)

    def decisions(self, rules: Rules) -> list[Decisions]:
        """Each role's decisions that the rules meet in validation; none if the task has none."""
        if "decisions" not in self.task.offers:
            return []
        decisions, simulations = self.task.decisions(rules, self._split)
        self.simulations += simulations
        return decisions
