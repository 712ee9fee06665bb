"""Attention-guided breeding: the paper's section 3.6.

A guided operator replaces the subtree at the lowest-scoring node of one of the first parent's
trees. Any function can supply the node scores, so random ones can stand in as a control.
Axes: `P` population, `T` trees per individual, `L` padded length.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.backend.indexing import pick
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.types import Genomes, VaryFn
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.genomes.tree.tree import choose


class Scored(NamedTuple):
    """A parent with a score for each of its nodes; higher means more important."""

    genome: Any  # [T, L]
    scores: Array  # [T, L]

    @property
    def weakness(self) -> Array:
        """The scores with padding at +inf, for `argmin`."""
        return jnp.where(self.genome.tokens != PAD, self.scores, jnp.inf)


RoleFn = Callable[[Array, Scored], Array]


def any_role(key: Array, parent: Scored) -> Array:
    """Picks one of the parent's trees at random."""
    return pick(jax.random.uniform(key), len(parent.scores))


def weakest_role(key: Array, parent: Scored) -> Array:
    """Picks the tree that holds the parent's lowest score."""
    return parent.weakness.min(axis=1).argmin()


def random_scores(key: Array, genomes: Genomes) -> Array:
    """Draws `[P, T, L]` node scores at random, as a control for attention."""
    return jax.random.uniform(key, genomes.tokens.shape)


def guided_mutation(regrow: Callable[..., Any], pick_role: RoleFn = any_role) -> VaryFn:
    """Mutation that replaces the subtree at the first parent's lowest-scoring node.

    Args:
        regrow: `regrow(key, parent, role, at)` grows a subtree there, as `Trees.regrow` does.
        pick_role: `pick_role(key, parent)` gives the number of the tree that changes.

    Returns:
        `operator(key, first, second)`, which gives one `[T, L]` child of two `Scored` parents.
    """

    def operator(key: Array, first: Scored, second: Scored) -> Any:
        role_key, tree_key = jax.random.split(key)
        role = pick_role(role_key, first)
        return regrow(tree_key, first.genome, role, first.weakness[role].argmin())

    return operator


def guided_crossover(transplant: Callable[..., Any], pick_role: RoleFn = any_role) -> VaryFn:
    """Crossover that replaces the first parent's lowest-scoring subtree by the second's highest.

    Args:
        transplant: `transplant(parent, role, at, donor, scores)`, as `Trees.transplant` is.
        pick_role: `pick_role(key, parent)` gives the number of the tree that changes.

    Returns:
        `operator(key, first, second)`, which gives one `[T, L]` child of two `Scored` parents.

    >>> import bertgp_jax as bertgp
    >>> trees = bertgp.Trees.over(bertgp.outside_problem(["a", "b"]).vocabulary, max_nodes=3)
    >>> a, b = bertgp.Expression("a"), bertgp.Expression("b")
    >>> both = trees.encode([(bertgp.Expression("+", (a, a)),), (b,)])
    >>> first, second = (jax.tree.map(lambda x: x[i], both) for i in (0, 1))
    >>> scores = jnp.array([[3.0, 2.0, 1.0]])  # the second `a` matters least
    >>> crossover = guided_crossover(trees.transplant)
    >>> child = crossover(jax.random.key(0), Scored(first, scores), Scored(second, scores))
    >>> print(*trees.expressions(child))
    (+ a b)
    """

    def operator(key: Array, first: Scored, second: Scored) -> Any:
        role = pick_role(key, first)
        at = first.weakness[role].argmin()
        return transplant(first.genome, role, at, second.genome, second.scores[role])

    return operator


def unguided(operator: VaryFn) -> VaryFn:
    """Lets an ordinary operator take `Scored` parents."""
    return lambda key, first, second: operator(key, first.genome, second.genome)


def sometimes(chance: ArrayLike, guided_operator: VaryFn, operator: VaryFn) -> VaryFn:
    """Applies the guided operator with this chance. At 0, the result is exactly the other one's."""

    def vary(key: Array, first: Scored, second: Scored) -> Any:
        coin_key, guided_key = jax.random.split(side_key(key, "guidance"))
        child = guided_operator(guided_key, first, second)
        return choose(jax.random.uniform(coin_key) < chance, child, operator(key, first, second))

    return vary


def partly_guided(
    operators: Mapping[str, VaryFn], guided_forms: Mapping[str, VaryFn], chance: ArrayLike
) -> dict[str, VaryFn]:
    """Lets the operators take `Scored` parents, and their guided forms act with this chance."""
    plain = {name: unguided(operator) for name, operator in operators.items()}
    return plain | {
        name: sometimes(chance, form, plain[name]) for name, form in guided_forms.items()
    }
