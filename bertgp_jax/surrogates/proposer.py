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
"""The greatest depth of a proposed subtree."""
GOOD_SHARE = 0.3
"""The fittest part of a generation, which the encoder learns from."""


@dataclasses.dataclass(frozen=True)
class Proposer:
    """Trains an encoder to fill masked subtrees, and keeps it from generation to generation.

    Attributes:
        encoder: Its vocabulary has one more token than the trees do. That last one is the mask.
        space: The trees' primitives and limits.
        steps: Adam's steps in each generation.
        batch_size: The masked examples in one of those steps.
        learning_rate: Adam's learning rate.
        chunk: How many sequences run together; see `by_length`.
    """

    encoder: Encoder
    space: TreeSpace
    steps: int = 10
    batch_size: int = 20
    learning_rate: float = 0.01
    chunk: int = 1

    def model(self) -> Model:
        """Makes the model that trains the encoder further on each generation's fittest."""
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
                cases = batched(lambda x: self._masked_example(*x))((genomes, draws[:, 1:]))
                losses, gradients = by_length(each, cases, self.chunk)
                change, moments = optimiser.update(gradients.mean(axis=0), carry[1])
                return (optax.apply_updates(carry[0], change), moments), losses.mean()

            draws = jax.random.uniform(key, (self.steps, self.batch_size, 4))
            (flat, moments), losses = lax.scan(step, (start, state["moments"]), draws)
            return {**unravel(flat), "moments": moments}, {"proposer_loss": losses[-1]}

        return Model(init, update)

    def regrow(self, state: Any, key: Array, parent: Tree, role: Array, at: Array) -> Tree:
        """Replaces a subtree of the parent by one that the encoder proposes.

        Args:
            state: The fitted state of `model()`.
            key: A random key.
            parent: One `[T, L]` individual.
            role: The number of the tree that changes.
            at: The position of the subtree's root in that tree.
        """
        space, tree = self.space, member(parent, role)
        levels, parents, places = _full_tree(space.primitives.max_arity, MAX_DEPTH)
        arities = jnp.asarray(space.primitives.arities)
        deepest = jnp.minimum(space.max_depth - tree.depths[at] + 1, MAX_DEPTH)
        first = jnp.where(jnp.arange(len(parent.tokens)) < role, size(parent), 0).sum() + at
        noise_key, value_key = jax.random.split(key)
        noise = jax.random.gumbel(noise_key, (len(levels), len(arities)))
        low, high = space.constants or (0.0, 0.0)
        amounts = jax.random.uniform(value_key, (len(levels),), minval=low, maxval=high)

        def grafted(tokens: Array) -> Tree:
            slots = Tree(tokens, jnp.where(tokens == CONSTANT, amounts, 0), jnp.asarray(levels))
            subtree = _compacted(slots, tokens != PAD)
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
            opens = (levels == level + 1) & (places < arities[tokens[parents]])
            return level + 1, jnp.where(opens, self._mask, tokens)

        start = jnp.int32(1), jnp.where(levels == 1, self._mask, PAD).astype(jnp.int32)
        return grafted(lax.while_loop(lambda c: (c[1] == self._mask).any(), fill, start)[1])

    @property
    def _mask(self) -> int:
        return self.encoder.vocabulary - 1

    def _logits(self, state: Any, sequence: Sequence) -> Array:
        """Predicts `[S, tokens]` logits. Tokens that may not be drawn get a very low one."""
        states: Any = self.encoder.apply({"params": state["params"]}, sequence, states=True)
        first = CONSTANT if self.space.constants else CONSTANT + 1
        logits = jnp.matmul(states, state["params"]["token"][: self._mask].T, precision="highest")
        return jnp.where(jnp.arange(self._mask) >= first, logits, -1e9)

    def _masked_example(self, genome: Tree, draws: Array) -> Sequence:
        """Cuts a random subtree at a random level, and negates that level's tokens as targets."""
        role = pick(draws[0], len(genome.tokens))
        tree = member(genome, role)
        root, position = pick(draws[1], size(tree)), jnp.arange(len(tree.tokens))
        inside = (position >= root) & (position < subtree_end(tree, root))
        height = jnp.where(inside, tree.depths, 0).max() - tree.depths[root] + 1
        cut = tree.depths[root] + pick(draws[2], jnp.minimum(height, MAX_DEPTH))
        marked = tree._replace(tokens=jnp.where(inside & (tree.depths == cut), -1, 1) * tree.tokens)
        return to_sequence(
            with_member(genome, role, _compacted(marked, ~inside | (tree.depths <= cut)))
        )

    def _loss(self, params: Any, example: Sequence) -> Array:
        hidden = example.tokens < 0
        masked = example._replace(tokens=jnp.where(hidden, self._mask, example.tokens))
        losses = optax.softmax_cross_entropy_with_integer_labels(
            self._logits(params, masked), jnp.abs(example.tokens)
        )
        # A constant that the space cannot draw, as in a given rule, teaches nothing.
        counts = hidden & (bool(self.space.constants) | (example.tokens != -CONSTANT))
        return jnp.where(counts, losses, 0).sum() / jnp.maximum(counts.sum(), 1)


def _compacted(tree: Tree, keep: Array) -> Tree:
    """Drops the nodes that `keep` does not mark, and moves the others to the front."""
    order = jnp.argsort(~keep, stable=True)
    return jax.tree.map(lambda field: jnp.where(keep, field, 0)[order], tree)


@functools.cache
def _full_tree(arity: int, depth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lists a full tree's nodes in prefix order: their depths, parents and argument numbers."""
    nodes: list[tuple[int, int, int]] = []
    waiting = [(1, 0, 0)]
    while waiting:
        nodes.append(waiting.pop())
        level = nodes[-1][0]
        waiting += [(level + 1, len(nodes) - 1, k) for k in range(arity * (level < depth))][::-1]
    levels, parents, places = np.array(nodes, np.int32).T
    return levels, parents, places
