"""Phenotypes: what an individual would choose in a fixed set of decision situations.

After Hildebrandt and Branke (Evolutionary Computation 23(3), 2015). An entry of the phenotype is
a reference rule's rank of the candidate that the individual chooses. Where a rule's
value is itself the action, as in control, an entry is that action.
Axes: `S` situations, `F` terminals, `W` candidates.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.backend import lanes
from bertgp_jax.backend.batching import batched
from bertgp_jax.evolution.types import Genomes
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.genomes.values import ValuesFn, evaluator


class Situations(NamedTuple):
    """A sample of one role's decisions, with the candidates in the order that breaks ties."""

    features: Array  # [F, S, W]
    real: Array  # [S, W]; a situation that never arose has no real candidate
    rank: Array  # [S, W] by the reference rule, from 0

    def on_host(self, terminals: Sequence[str]) -> "Decisions":
        """Converts the situations that arose to NumPy. `terminals` names the features."""
        features, real = np.asarray(self.features), np.asarray(self.real)
        arose = real.any(axis=1)
        return Decisions(dict(zip(terminals, features[:, arose], strict=True)), real[arose])


class Decisions(NamedTuple):
    """Situations as NumPy arrays, for analysing rules on the host.

    Attributes:
        inputs: Each terminal's `[S, W]` values, by name.
        real: `[S, W]` False where a candidate is padding.
        action: Maps a rule's values to actions, where they are not candidates' scores.
    """

    inputs: Mapping[str, np.ndarray]
    real: np.ndarray
    action: Callable[[np.ndarray], np.ndarray] | None = None

    def values(self, primitives: Primitives) -> ValuesFn:
        """Makes the function that gives a rule's scores of all real candidates, in one row."""
        return evaluator(primitives, {name: x[self.real] for name, x in self.inputs.items()})

    def choices(self, primitives: Primitives) -> ValuesFn:
        """Makes the function that gives a rule's `[S]` choices, one in each decision."""
        values = self.values(primitives)

        def choose(rule: Expression) -> np.ndarray:
            if self.action:
                return self.action(values(rule))
            scores, own = np.full(self.real.shape, np.inf), values(rule)
            scores[self.real] = np.where(np.isnan(own), np.inf, own)
            return scores.argmin(axis=1)

        return choose


def phenotypes(
    genome: Representation,
    situations: list[Situations],
    genomes: Genomes,
    vectorised: bool = False,
    action: Any = None,
) -> Array:
    """Describes each individual by the choices that its rules make in fixed situations.

    Args:
        genome: The representation that runs the rules.
        situations: For each role, `S` decisions, as a problem's `situations(key)` gives them.
        genomes: `P` individuals.
        vectorised: Whether to batch by `vmap`, which suits an accelerator.
        action: The problem's `action`, if a rule's value is an action and not a candidate's score.

    Returns:
        `[P, roles × S]` The reference rule's rank of each chosen candidate.

    >>> import bertgp_jax as bertgp
    >>> trees = bertgp.Trees.over(bertgp.outside_problem(["a", "b"]).vocabulary, max_nodes=3)
    >>> genomes = trees.encode([(Expression("a"),), (Expression("b"),)])
    >>> features = jnp.array([[[1.0, 2.0]], [[2.0, 1.0]]])  # one decision between two candidates
    >>> decision = Situations(features, jnp.array([[True, True]]), jnp.array([[0, 1]]))
    >>> phenotypes(trees, [decision], genomes).tolist()
    [[0], [1]]
    """

    def phenotype(individual: Any) -> Array:
        roles = enumerate(zip(genome.assemble(individual), situations, strict=True))
        return jnp.concatenate([choices(genome, *x, vectorised, action, k) for k, x in roles])

    return batched(phenotype, vectorised)(genomes)


def choices(
    genome: Representation,
    program: Any,
    cases: Situations,
    vectorised: bool,
    action: Any = None,
    role: int = 0,
) -> Array:
    """Runs one rule on the situations of its role. The other arguments are as for `phenotypes`.

    Args:
        program: The rule, as `genome.assemble` gives it.
        cases: The `S` situations.
        role: The role's number, which is passed to `action`.

    Returns:
        `[S]` The reference rule's rank of each chosen candidate, or else each action.
    """
    inputs = list(cases.features.reshape(len(cases.features), -1))
    scores = genome.execute(program, inputs, vectorised)
    if action:
        return action(role, scores, jnp).astype(cases.rank.dtype)
    choice = sort_keys(scores.reshape(cases.real.shape), cases.real).argmin(axis=1)
    return jnp.take_along_axis(cases.rank, choice[:, None], axis=1)[:, 0]


def sort_keys(scores: Array, real: Array) -> Array:
    """Maps scores to integers of the same order, with NaN after all numbers and padding last."""
    keys = lanes.ordinal(scores)
    return jnp.where(real, keys, jnp.iinfo(keys.dtype).max)
