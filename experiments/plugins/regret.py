"""A surrogate and a task that judge rules by their regret, with no simulation.

A rule's regret is what its choices cost beyond the best ones, on decisions whose candidates
rollouts have tried. Axes: `D` decisions, `W` candidates of a decision.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax import Recipe, SearchMethod, Simulation, Surrogate
from bertgp_jax.backend.batching import rows
from bertgp_jax.evolution.breeding import stateless, unchanged

SURROGATE_DECISIONS = 500
"""How many decisions of each role the surrogate uses."""
INSTANCE_DECISIONS = 64
"""How many decisions of each role make one instance of the task."""


class Examples(NamedTuple):
    """One role's recorded decisions.

    Attributes:
        terminals: `[D, terminals, W]` Each candidate's values.
        regrets: `[D, W]` Each candidate's cost beyond the best one's; +inf at padding.
    """

    terminals: Any
    regrets: Any


def mean_regret(scores: Array, regrets: Array) -> Array:
    """Returns the mean regret of choosing each decision's lowest score. Both are `[D, W]`."""
    finite = jnp.nan_to_num(scores, nan=1e30, posinf=1e30)
    chosen = jnp.where(jnp.isfinite(regrets), finite, jnp.inf).argmin(axis=1)
    return jnp.take_along_axis(regrets, chosen[:, None], axis=1).mean()


def regret_surrogate(examples: list[Examples]) -> type[SearchMethod]:
    """Makes the plug-in `screening.surrogate=regret` from each role's examples."""

    class Regret(SearchMethod):
        name, key, order = "regret", "screening.surrogate", 65

        def apply(self, recipe: Recipe) -> Recipe:
            trees, used = recipe.genome, rows(examples, slice(SURROGATE_DECISIONS))

            def regret_of(genome: Any) -> Any:
                return sum(
                    mean_regret(trees.execute(rule, [*terminals.swapaxes(0, 1)]), regrets)
                    for rule, (terminals, regrets) in zip(trees.assemble(genome), used, strict=True)
                )

            def predict(state: Any, brood: Any) -> Array:
                return jax.lax.map(regret_of, brood.genomes)

            return recipe.replace(surrogate=Surrogate(stateless, unchanged, predict))

    return Regret


def imitation_task(examples: list[Examples], names: Sequence[str]) -> type[Simulation]:
    """Makes the scenario `imitation`, whose cost is the regret on a sample of the examples.

    Args:
        examples: Those of routing, and those of sequencing.
        names: The names of their terminals, in order.
    """

    def by_name(terminals: Any) -> dict[str, Any]:
        return dict(zip(names, terminals.swapaxes(0, 1), strict=True))

    class Imitation(Simulation):
        name, roles, terminals = "imitation", ("routing", "sequencing"), dict.fromkeys(names, "")

        def sample(self, key: Array) -> Any:
            drawn = []
            for own in examples:
                at = jax.random.randint(key, (INSTANCE_DECISIONS,), 0, len(own.regrets))
                drawn.append(rows(jax.tree.map(jnp.array, own), at))
            return drawn

        def cost(self, instance: Any, *rules: Any) -> Any:
            return sum(
                mean_regret(rule(**by_name(terminals)), regrets)
                for rule, (terminals, regrets) in zip(rules, instance, strict=True)
            )

        def situations(self, key: Array) -> Any:
            return [by_name(own.terminals[:20, :, :2]) for own in examples]

    return Imitation
