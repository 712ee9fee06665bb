"""What a search needs to know of a problem whose solutions are rules. It needs no config."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import batch_size, running_sum
from bertgp_jax.evolution.counting import simulated
from bertgp_jax.evolution.types import Genomes, Problem
from bertgp_jax.genomes.representation import Representation, Vocabulary
from bertgp_jax.surrogates.phenotypes import Situations


class RuleProblem(NamedTuple):
    """A problem for `gp`, `knn_gp` or `bert_ssgp`, such as `jobshop.problem` gives.

    Attributes:
        vocabulary: The terminals and functions of the rules, and how many rules an individual has.
        for_genome: Gives the training problem for a kind of genome: the mean cost over each
            generation's new instances. None if an outside simulator scores the rules, through
            `ask` and `tell`.
        situations: `situations(key)` draws each role's decisions that phenotypes are taken on.
        action: For rules whose value is the action itself, and not a candidate's score:
            `action(role, values, numpy)` gives numbers that are close where the actions are.
    """

    vocabulary: Vocabulary
    for_genome: Callable[[Representation], Problem] | None = None
    situations: Callable[[Array], list[Situations]] | None = None
    action: Any = None


def mean_cost(
    draw: Callable[[Array], Any],
    costs: Callable[[Genomes, Any], Array],
    per_case: bool = False,
    divisors: Callable[[Any], Array] | None = None,
) -> Problem:
    """Makes the problem of minimising the mean cost over each generation's new instances.

    Args:
        draw: `draw(key)` gives a generation's `N` instances.
        costs: `costs(genomes, instances)` gives the `[P, N, M]` costs, one simulation for each
            genome and instance.
        per_case: Whether the problem's extras are the first objective's `[P, N]` costs.
        divisors: `divisors(instances)` gives `[M]` numbers that the costs are divided by. Each
            instance is then paired with them, so that any part of the instances has the same scale.
    """

    def sample(key: Array, state: Any = ()) -> Any:
        instances = draw(key)
        if divisors is None:
            return instances
        return instances, jnp.tile(divisors(instances), (batch_size(instances), 1))

    def evaluate(genomes: Genomes, drawn: Any) -> tuple[Array, Any]:
        instances, scales = drawn if divisors else (drawn, 1)
        values = simulated(costs(genomes, instances)) / scales
        total = running_sum(values.swapaxes(0, 1))
        return total / values.shape[1], values[..., 0] if per_case else ()

    return Problem(sample, evaluate)
