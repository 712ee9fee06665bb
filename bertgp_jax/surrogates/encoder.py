"""The small BERT that scores an individual, and whose attention scores its nodes.

It follows the paper's Figure 2: token, position and segment embeddings, a bidirectional
encoder, a sum over the real tokens and a feed-forward head. The paper gives no sizes.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.runtime import exact_products
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.surrogates import packing
from bertgp_jax.surrogates.packing import Row
from bertgp_jax.surrogates.sequences import Sequence

# Positions start small: fifty examples cannot average out hundreds of random vectors.
_TABLE_SCALES = {"token": 0.2, "segment": 0.2, "position": 0.02}


class Block(nn.Module):
    """Self-attention, then a feed-forward layer, each followed by a residual layer norm."""

    heads: int
    feed_forward: int

    @nn.compact
    def __call__(self, x: Array, sequence: Sequence | Row) -> tuple[Array, Array]:
        """Maps a sequence's `[S, width]` states to new ones and the attention."""
        length, width = x.shape
        projected = nn.Dense(3 * width, name="query_key_value")(x)
        query, key, value = projected.reshape(length, 3, self.heads, -1).swapaxes(0, 1)
        query *= query.shape[-1] ** -0.5
        if isinstance(sequence, Row):
            mixed, weights = packing.attention(query, key, value, sequence)
        else:
            logits = jnp.einsum("qhd,khd->hqk", query, key)
            weights = nn.softmax(jnp.where(sequence.tokens != PAD, logits, -1e30))
            mixed = jnp.einsum("hqk,khd->qhd", weights, value)
        mixed = mixed.reshape(length, width)
        x = nn.LayerNorm(name="attention_norm")(x + nn.Dense(width, name="output")(mixed))
        hidden = nn.relu(nn.Dense(self.feed_forward, name="expand")(x))
        return nn.LayerNorm(name="norm")(x + nn.Dense(width, name="contract")(hidden)), weights


class Encoder(nn.Module):
    """Maps one sequence to its score (lower is better) and its `[layers, heads, S, S]` attention.

    It also takes a `Row` of packed sequences. Then it gives a score for each of the row's members,
    and the `[layers, W]` attention that each token receives.

    Attributes:
        vocabulary: The number of tokens.
        max_length: The longest sequence, so that none is ever truncated.
        segments: The trees of an individual.
        width: The size of a token's state. The `heads` divide it.
        layers: The number of attention blocks.
        heads: The attention heads in each.
        feed_forward: The width of a block's hidden layer.

    >>> encoder, sequence = Encoder(10, 8), Sequence(jnp.array([4, 2, 3]), jnp.array([0, 0, 0]))
    >>> key = jax.random.key(0)
    >>> (score, attention), _ = jax.eval_shape(encoder.init_with_output, key, sequence)
    >>> score.shape, attention.shape
    ((), (1, 8, 3, 3))
    """

    vocabulary: int
    max_length: int
    segments: int = 2
    width: int = 32
    layers: int = 1
    heads: int = 8
    feed_forward: int = 64

    @nn.compact
    @exact_products()
    def __call__(self, sequence: Sequence | Row, states: bool = False) -> Any:
        """Returns the score and the attention; or, with `states`, the `[S, width]` states."""
        positions: Any = slice(len(sequence.tokens))
        belongs = sequence.tokens != PAD
        if isinstance(sequence, Row):
            positions, belongs = sequence.positions, sequence.members[:, None] == sequence.owners

        def table(name: str, rows: int) -> Array:
            draw = nn.initializers.normal(_TABLE_SCALES[name])
            return self.param(name, draw, (rows, self.width), jnp.float32)

        x = table("position", self.max_length)[positions]
        x += nn.one_hot(sequence.tokens, self.vocabulary) @ table("token", self.vocabulary)
        x += nn.one_hot(sequence.segments, self.segments) @ table("segment", self.segments)
        x = nn.LayerNorm(name="embedding_norm")(x)
        maps = []
        for number in range(self.layers):
            x, weights = Block(self.heads, self.feed_forward, name=f"block_{number}")(x, sequence)
            maps.append(weights)
        if states:
            return x
        # The constant brings the sum of a typical individual to the scale that the head expects.
        pooled = belongs.astype(x.dtype) @ x / 32
        hidden = nn.relu(nn.Dense(self.width, name="head")(pooled))
        return nn.Dense(1, name="score")(hidden)[..., 0], jnp.stack(maps)


@functools.cache
def parameter_shapes(encoder: Encoder) -> Any:
    """Returns the shapes and types of an encoder's parameters, without drawing them."""
    return jax.eval_shape(
        lambda: encoder.init(jax.random.key(0), Sequence(*jnp.ones((2, 1), jnp.int32)))
    )


def initial_parameters(key: Array, encoder: Encoder) -> Any:
    """Draws an encoder's untrained parameters.

    Unlike `encoder.init` it takes them all from one normal draw, because a draw for each array
    compiles slowly.
    """
    named, structure = jax.tree.flatten_with_path(parameter_shapes(encoder))
    sizes = [leaf.size for _, leaf in named]
    draws = lax.optimization_barrier(jax.random.normal(key, (sum(sizes),), jnp.float32))

    def start(name: str, draw: Array) -> Array:
        if name in ("bias", "scale"):
            return jnp.full_like(draw, name == "scale")
        return draw * _TABLE_SCALES.get(name, len(draw) ** -0.5)

    parts = zip(named, lax.split(draws, sizes), strict=True)
    leaves = [start(at[-1].key, draw.reshape(leaf.shape)) for (at, leaf), draw in parts]
    return jax.tree.unflatten(structure, leaves)


def attention_received(weights: Array, real: Array) -> Array:
    """Sums the attention that each token receives from the other tokens, over all heads.

    Args:
        weights: `[heads, S, S]` One layer's attention, by query and key.
        real: `[S]` False at padding.

    Returns:
        `[S]` Each token's total.
    """
    others = real[:, None] & ~jnp.eye(len(real), dtype=bool)
    return jnp.where(others, weights.sum(axis=0), 0).sum(axis=0)
