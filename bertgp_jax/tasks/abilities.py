"""What only some tasks can do. A task has an ability if it has that protocol's methods."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from bertgp_jax.genomes.expression import Rules


class RolledOut(NamedTuple):
    """The results of a dispatcher that tries each candidate on sampled futures."""

    values: np.ndarray  # [instances, objectives]
    mistakes: list[dict[str, Any]]  # the kinds of decision in which it does better than its rules


@runtime_checkable
class HasRollouts(Protocol):
    """A task whose rules can be improved by rollouts, as the job shop's can."""

    def check_rollouts(self, futures: int) -> None:
        """Refuses rollouts that cannot be run, before any work is done."""

    def rolled_out(self, rules: Rules, split: str, count: int, futures: int) -> RolledOut:
        """Measures all objectives on a split's first `count` instances, with rollouts."""


@runtime_checkable
class HasPolicies(Protocol):
    """A task in which a function of an observation can decide, in place of rules."""

    def measure_policy(self, policy: Callable[[Any], Any], split: str, count: int) -> np.ndarray:
        """`[count, objectives]` All objectives on a split's first `count` instances."""


@runtime_checkable
class HasHandMadeRules(Protocol):
    """A task that has names for more hand-made rules than its baselines."""

    def is_hand_made(self, texts: Sequence[str]) -> bool:
        """Whether each role's text is the name of a hand-made rule."""


@runtime_checkable
class HasNamedInstances(Protocol):
    """A task whose instances can be files, each with its own row in a result."""

    def instance_names(self, split: str) -> list[str]:
        """The names of a split's instances; none if they are generated."""
