"""Attention-guided breeding: the paper's section 3.6.

A guided operator replaces the subtree at the lowest-scoring node of one of the first parent's
trees. Any function can supply the node scores, so random ones can stand in as a control.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.indexing import pick
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import Breeder, Genomes, Info, Population, VaryFn
from bertgp_jax.trees.primitives import PAD
from bertgp_jax.trees.sampling import TreeSpace
from bertgp_jax.trees.tree import Tree, choose, graft, member, with_member
from bertgp_jax.trees.variation import RegrowFn, TreeOperator, at_random, donations

NodeScoresFn = Callable[[Array, Tree], Array]
"""`node_scores(key, genomes)` gives `[P, T, L]` scores; higher means more important."""


class Scored(NamedTuple):
    """A parent with its node scores."""

    genome: Tree  # [T, L]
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


ROLE_CHOICES: dict[str, RoleFn] = {"random": any_role, "lowest": weakest_role}


def random_scores(key: Array, genomes: Tree) -> Array:
    """The control: scores that know nothing."""
    return jax.random.uniform(key, genomes.tokens.shape)


def guided_mutation(
    space: TreeSpace, depth: int = 4, pick_role: RoleFn = any_role, grow: RegrowFn | None = None
) -> VaryFn:
    """Replaces the subtree at the lowest-scoring node by a random one, or by `grow`'s."""

    def operator(key: Array, first: Scored, second: Scored) -> Tree:
        role_key, tree_key = jax.random.split(key)
        role = pick_role(role_key, first)
        at = first.weakness[role].argmin()
        return (grow or at_random(space, depth))(tree_key, first.genome, role, at)

    return operator


def guided_crossover(space: TreeSpace, pick_role: RoleFn = any_role) -> VaryFn:
    """Replaces it by the subtree at the highest-scoring node of the second parent's same tree."""

    def operator(key: Array, first: Scored, second: Scored) -> Tree:
        role = pick_role(key, first)
        tree, at = member(first.genome, role), first.weakness[role].argmin()
        donor = member(second.genome, role)
        allowed = donations(space, tree, at, donor)
        root = jnp.where(allowed, second.scores[role], -jnp.inf).argmax()
        child, _ = graft(tree, at, donor, root, space.max_depth)
        return with_member(first.genome, role, choose(allowed.any(), child, tree))

    return operator


def unguided(operator: TreeOperator) -> VaryFn:
    """An ordinary operator, for scored parents."""
    return lambda key, first, second: operator(key, first.genome, second.genome)


def sometimes(chance: float, guided_operator: VaryFn, operator: VaryFn) -> VaryFn:
    """The guided operator with this chance; at 0, exactly the other one."""

    def vary(key: Array, first: Scored, second: Scored) -> Tree:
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

    def propose(
        key: Array, state: Any, population: Population, n: int
    ) -> tuple[Genomes, Any, Info]:
        scores = node_scores(side_key(key, "node scores"), population.genomes)
        chex.assert_shape(scores, population.genomes.tokens.shape)
        scored = population._replace(genomes=Scored(population.genomes, scores))
        return breeder.propose(key, state, scored, n)

    return Breeder(breeder.init, propose)
