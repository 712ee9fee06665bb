"""An encoder that learns to fill gaps in good individuals, and proposes subtrees for mutation.

A subtree is filled level by level: every open place holds a mask token, one pass predicts them
all, and each predicted function opens places for its arguments. So the result is always a tree.
Training cuts a random subtree of a good individual at a random level, and predicts that level.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.backend.indexing import pick
from bertgp_jax.evolution.selection import best
from bertgp_jax.evolution.types import Info, Model, Population
from bertgp_jax.genomes.primitives import CONSTANT, PAD
from bertgp_jax.genomes.tree.sampling import TreeSpace
from bertgp_jax.genomes.tree.tree import Tree, graft, member, size, subtree_end, with_member
from bertgp_jax.surrogates.encoder import Encoder, initial_parameters
from bertgp_jax.surrogates.sequences import Sequence, by_length, to_sequence

MAX_DEPTH = 4
"""Of a proposed subtree."""
GOOD_SHARE = 0.3
"""The fittest part of a generation, which the encoder learns from."""


@dataclasses.dataclass(frozen=True)
class Proposer:
    """It is kept from generation to generation. Its encoder's last token is the mask."""

    encoder: Encoder
    space: TreeSpace
    steps: int = 10
    batch_size: int = 20
    learning_rate: float = 0.01
    chunk: int = 1

    def model(self) -> Model:
        optimiser = optax.adam(self.learning_rate)

        def init(key: Array, population: Population) -> dict[str, Any]:
            params = initial_parameters(key, self.encoder)
            return {**params, "moments": optimiser.init(ravel_pytree(params)[0])}

        def update(key: Array, state: Any, population: Population) -> tuple[Any, Info]:
            start, unravel = ravel_pytree({"params": state["params"]})
            good = best(population, max(round(GOOD_SHARE * len(population.fitness)), 1))

            def step(carry: tuple[Array, Any], draws: Array) -> tuple[tuple[Array, Any], Array]:
                def each(sequence: Sequence) -> tuple[Array, Array]:
                    return jax.value_and_grad(lambda p: self._loss(unravel(p), sequence))(carry[0])

                genomes = rows(population.genomes, good[pick(draws[:, 0], len(good))])
                cases = batched(lambda x: self._exercise(*x))((genomes, draws[:, 1:]))
                losses, gradients = by_length(each, cases, self.chunk)
                change, moments = optimiser.update(gradients.mean(axis=0), carry[1])
                return (optax.apply_updates(carry[0], change), moments), losses.mean()

            draws = jax.random.uniform(key, (self.steps, self.batch_size, 4))
            (flat, moments), losses = lax.scan(step, (start, state["moments"]), draws)
            return {**unravel(flat), "moments": moments}, {"proposer_loss": losses[-1]}

        return Model(init, update)

    def regrow(self, state: Any, key: Array, parent: Tree, role: Array, at: Array) -> Tree:
        """The parent with the subtree at node `at` of tree `role` replaced by a proposed one."""
        space, tree = self.space, member(parent, role)
        levels, ups, places = _full_tree(space.primitives.max_arity, MAX_DEPTH)
        arities = jnp.asarray(space.primitives.arities)
        deepest = jnp.minimum(space.max_depth - tree.depths[at] + 1, MAX_DEPTH)
        first = jnp.where(jnp.arange(len(parent.tokens)) < role, size(parent), 0).sum() + at
        noise_key, value_key = jax.random.split(key)
        noise = jax.random.gumbel(noise_key, (len(levels), len(arities)))
        low, high = space.constants or (0.0, 0.0)
        amounts = jax.random.uniform(value_key, (len(levels),), minval=low, maxval=high)

        def grafted(tokens: Array) -> Tree:
            slots = Tree(tokens, jnp.where(tokens == CONSTANT, amounts, 0), jnp.asarray(levels))
            subtree = _kept(slots, tokens != PAD)
            return with_member(parent, role, graft(tree, at, subtree, 0, space.max_depth)[0])

        def fill(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            level, tokens = carry
            batch = rows(to_sequence(grafted(tokens)), None)
            where = first + (tokens != PAD).cumsum() - 1

            def at_slots(sequence: Sequence) -> Array:
                return self._logits(state, sequence).at[where].get(mode="clip")

            logits = by_length(at_slots, batch, 1)[0] + noise
            drawn = jnp.where((arities == 0) | (level < deepest), logits, -jnp.inf).argmax(axis=1)
            tokens = jnp.where(tokens == self._mask, drawn, tokens).astype(jnp.int32)
            opens = (levels == level + 1) & (places < arities[tokens[ups]])
            return level + 1, jnp.where(opens, self._mask, tokens)

        start = jnp.int32(1), jnp.where(levels == 1, self._mask, PAD).astype(jnp.int32)
        return grafted(lax.while_loop(lambda c: (c[1] == self._mask).any(), fill, start)[1])

    @property
    def _mask(self) -> int:
        return self.encoder.vocabulary - 1

    def _logits(self, state: Any, sequence: Sequence) -> Array:
        """`[S, tokens]` From the token embeddings themselves; -inf where no leaf may be drawn."""
        states: Any = self.encoder.apply({"params": state["params"]}, sequence, states=True)
        first = CONSTANT if self.space.constants else CONSTANT + 1
        logits = jnp.matmul(states, state["params"]["token"][: self._mask].T, precision="highest")
        return jnp.where(jnp.arange(self._mask) >= first, logits, -1e9)

    def _exercise(self, genome: Tree, draws: Array) -> Sequence:
        """A sequence whose tokens to predict are negated."""
        role = pick(draws[0], len(genome.tokens))
        tree = member(genome, role)
        root, position = pick(draws[1], size(tree)), jnp.arange(len(tree.tokens))
        inside = (position >= root) & (position < subtree_end(tree, root))
        height = jnp.where(inside, tree.depths, 0).max() - tree.depths[root] + 1
        cut = tree.depths[root] + pick(draws[2], jnp.minimum(height, MAX_DEPTH))
        marked = tree._replace(tokens=jnp.where(inside & (tree.depths == cut), -1, 1) * tree.tokens)
        return to_sequence(with_member(genome, role, _kept(marked, ~inside | (tree.depths <= cut))))

    def _loss(self, params: Any, exercise: Sequence) -> Array:
        hidden = exercise.tokens < 0
        masked = exercise._replace(tokens=jnp.where(hidden, self._mask, exercise.tokens))
        losses = optax.softmax_cross_entropy_with_integer_labels(
            self._logits(params, masked), jnp.abs(exercise.tokens)
        )
        # A constant that the space cannot draw, as in a given rule, teaches nothing.
        counts = hidden & (bool(self.space.constants) | (exercise.tokens != -CONSTANT))
        return jnp.where(counts, losses, 0).sum() / jnp.maximum(counts.sum(), 1)


def _kept(tree: Tree, keep: Array) -> Tree:
    """These nodes, moved to the front."""
    order = jnp.argsort(~keep, stable=True)
    return jax.tree.map(lambda field: jnp.where(keep, field, 0)[order], tree)


@functools.cache
def _full_tree(arity: int, depth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In prefix order: each node's depth, its parent, and which of its arguments it is."""
    nodes: list[tuple[int, int, int]] = []
    waiting = [(1, 0, 0)]
    while waiting:
        nodes.append(waiting.pop())
        level = nodes[-1][0]
        waiting += [(level + 1, len(nodes) - 1, k) for k in range(arity * (level < depth))][::-1]
    levels, ups, places = np.array(nodes, np.int32).T
    return levels, ups, places
