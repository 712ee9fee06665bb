"""Attention-guided breeding: the paper's section 3.6.

A guided operator replaces the subtree at the lowest-scoring node of one of the first parent's
trees. Any function can supply the node scores, so random ones can stand in as a control.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import pick
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.context import Context, bound
from bertgp_jax.evolution.types import Breeder, Genomes, Population, Proposal, VaryFn
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.genomes.tree.tree import choose
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.settings import setting

NodeScoresFn = Callable[[Array, Genomes], Array]
"""`node_scores(key, genomes)` gives `[P, T, L]` scores; higher means more important."""


class Scored(NamedTuple):
    """A parent with its node scores."""

    genome: Any  # [T, L]
    scores: Array  # [T, L]

    @property
    def weakness(self) -> Array:
        """The scores with padding at +inf, for `argmin`."""
        return jnp.where(self.genome.tokens != PAD, self.scores, jnp.inf)


RoleFn = Callable[[Array, Scored], Array]


def any_role(key: Array, parent: Scored) -> Array:
    """One of the trees, at random."""
    return pick(jax.random.uniform(key), len(parent.scores))


def weakest_role(key: Array, parent: Scored) -> Array:
    """The tree that holds the parent's lowest score."""
    return parent.weakness.min(axis=1).argmin()


def random_scores(key: Array, genomes: Genomes) -> Array:
    """The control: scores that know nothing."""
    return jax.random.uniform(key, genomes.tokens.shape)


def guided_mutation(regrow: Callable[..., Any], pick_role: RoleFn = any_role) -> VaryFn:
    """Has `regrow(key, parent, role, at)` replace the part at the lowest-scoring node."""

    def operator(key: Array, first: Scored, second: Scored) -> Any:
        role_key, tree_key = jax.random.split(key)
        role = pick_role(role_key, first)
        return regrow(tree_key, first.genome, role, first.weakness[role].argmin())

    return operator


def guided_crossover(transplant: Callable[..., Any], pick_role: RoleFn = any_role) -> VaryFn:
    """Has `transplant` replace it by the second parent's highest-scoring part of the same role."""

    def operator(key: Array, first: Scored, second: Scored) -> Any:
        role = pick_role(key, first)
        at = first.weakness[role].argmin()
        return transplant(first.genome, role, at, second.genome, second.scores[role])

    return operator


def unguided(operator: VaryFn) -> VaryFn:
    """An ordinary operator, for scored parents."""
    return lambda key, first, second: operator(key, first.genome, second.genome)


def sometimes(chance: float, guided_operator: VaryFn, operator: VaryFn) -> VaryFn:
    """The guided operator with this chance; at 0, exactly the other one."""

    def vary(key: Array, first: Scored, second: Scored) -> Any:
        coin_key, guided_key = jax.random.split(side_key(key, "guidance"))
        child = guided_operator(guided_key, first, second)
        return choose(jax.random.uniform(coin_key) < chance, child, operator(key, first, second))

    return vary


def partly_guided(
    operators: Mapping[str, VaryFn], guided_forms: Mapping[str, VaryFn], chance: float
) -> dict[str, VaryFn]:
    """The operators for scored parents. One that has a guided form takes it with this chance."""
    plain = {name: unguided(operator) for name, operator in operators.items()}
    return plain | {
        name: sometimes(chance, form, plain[name]) for name, form in guided_forms.items()
    }


def guided(breeder: Breeder, node_scores: NodeScoresFn) -> Breeder:
    """Scores the population's nodes once, and hands the breeder `Scored` parents."""

    def propose(key: Array, state: Any, population: Population, n: int) -> Proposal:
        scores = node_scores(side_key(key, "node scores"), population.genomes)
        chex.assert_shape(scores, population.genomes.tokens.shape)
        scored = population._replace(genomes=Scored(population.genomes, scores))
        return breeder.propose(key, state, scored, n)

    return Breeder(breeder.init, propose)


class Guidance(SearchMethod):
    name, order = "guidance", 25
    needs = ("tokens", "edits", "node_scores")
    utilisation: float = setting(0.0, "the chance that a crossover or mutation is guided", 0, 1)
    tree: Literal["random", "lowest"] = setting("random", "which of the parent's trees changes")

    def is_on(self, recipe: Recipe) -> bool:
        return self.utilisation > 0

    def apply(self, recipe: Recipe) -> Recipe:
        genome, regrow, scores = recipe.genome, recipe.regrow, recipe.node_scores
        pick_role = any_role if self.tree == "random" else weakest_role

        def with_guided_forms(operators: Mapping[str, VaryFn], context: Context) -> Any:
            forms = {"crossover": guided_crossover(genome.transplant, pick_role)}
            forms["mutation"] = guided_mutation(bound(regrow, context), pick_role)
            return partly_guided(operators, forms, self.utilisation)

        return recipe.add(
            around_operators=with_guided_forms,
            around_breeder=lambda breeder, context: guided(breeder, bound(scores, context)),
        )


class RandomScores(SearchMethod):
    name, key, provides = "random", "guidance.scores", "node_scores"

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.replace(node_scores=random_scores)


PLUGINS = (Guidance, RandomScores)
