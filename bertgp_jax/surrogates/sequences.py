"""Individuals as token sequences, and running a model on them at their own lengths.

Attention costs the square of the padded length, and real individuals use a small part of the
longest one allowed. So a program holds the model at a few lengths, and jumps to the shortest
that fits. That serves any module; `packing.py` is faster for the paper's encoder on a CPU.
Axes: `S` = `T` × `L`, the longest sequence.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import batch_size, is_vectorised, largest, rows
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.genomes.tree.tree import Tree, size

LENGTHS = (48, 96, 256, 1024)
"""The lengths that padding is cut to. Each costs about a second of compiling."""


class Sequence(NamedTuple):
    """An individual's trees in prefix order, one after another, then padding."""

    tokens: Array  # [S]
    segments: Array  # [S] the tree that each token belongs to


def to_sequence(genome: Tree) -> Sequence:
    """Concatenates the trees of one `[T, L]` individual."""
    ends = size(genome).cumsum()
    position = jnp.arange(genome.tokens.size)
    real = position < ends[-1]
    segments = jnp.where(real, (position[:, None] >= ends).sum(axis=1), 0)
    node = position - (ends - size(genome))[segments]
    tokens = genome.tokens.at[segments, node].get(mode="clip")
    return Sequence(jnp.where(real, tokens, PAD), segments)


def to_nodes(genome: Tree, values: Array) -> Array:
    """Puts a sequence's `[S]` values back at the individual's `[T, L]` nodes; 0 at padding."""
    starts = size(genome).cumsum() - size(genome)
    position = starts[:, None] + jnp.arange(genome.tokens.shape[1])
    return jnp.where(genome.tokens != PAD, values[position], 0)


def chunk_for(batching: str) -> int:
    """How many sequences should run together under this `batching`: a CPU is fastest with one."""
    return 20 if is_vectorised(batching) else 1


def by_length(
    function: Callable[[Sequence], Any],
    sequences: Sequence,
    chunk: int,
    ladder: tuple[int, ...] = LENGTHS,
) -> Any:
    """Maps `function` over sequences, with as little padding as the `ladder` allows.

    Args:
        function: Takes one sequence of any length; its result's shape must not depend on that.
        sequences: A batch, `[n, S]`.
        chunk: How many sequences run together, at the length of their longest. It bounds the
            memory; 1 is fastest on a CPU.
        ladder: The lengths to choose from.
    """
    count = batch_size(sequences)
    chunk = min(chunk, count)
    longest = sequences.tokens.shape[1]
    lengths = (*(length for length in ladder if 1.4 * length < longest), longest)
    needs = ((sequences.tokens != PAD).sum(axis=1)[:, None] > jnp.array(lengths)).sum(axis=1)

    def cut_to(length: int) -> Callable[[Sequence], Any]:
        apply = function if chunk == 1 else jax.vmap(function)
        return lambda group: apply(jax.tree.map(lambda field: field[..., :length], group))

    branches = [cut_to(length) for length in lengths]

    def run(at: Array) -> Any:
        return lax.switch(largest(needs[at].max()), branches, rows(sequences, at))

    if chunk == 1:
        return lax.map(run, jnp.arange(count))
    order = jnp.argsort(needs)
    results = lax.map(run, jnp.pad(order, (0, -count % chunk), mode="edge").reshape(-1, chunk))
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[jnp.argsort(order)], results)
