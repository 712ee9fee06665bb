"""Packed rows against the plain computation, in which every sequence is padded."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.surrogates import packing
from bertgp_jax.surrogates.encoder import Encoder, attention_received
from bertgp_jax.surrogates.ranker import Ranker
from bertgp_jax.surrogates.ranking import pairwise_loss
from bertgp_jax.surrogates.sequences import Sequence, to_sequence


def tokens_of(lengths, longest):
    drawn = np.random.default_rng(0).integers(1, 9, (len(lengths), longest), np.int32)
    return np.where(np.arange(longest) < np.array(lengths)[:, None], drawn, 0)


@pytest.mark.parametrize(
    ("lengths", "longest", "rows"),
    [
        ([3, 510, 2, 300, 212, 510], 510, 4),  # one row is filled exactly
        ([700, 1, 700], 700, 2),  # a sequence is longer than the usual row
        ([1] * 130, 14, 3),  # a row has room for more tokens than members
    ],
)
def test_every_token_lies_in_one_row(lengths, longest, rows):
    tokens = tokens_of(lengths, longest)

    def unpack(carry, row):
        return carry[0].at[row.owners, row.positions].add(row.tokens, mode="drop"), carry[1] + 1

    fold = jax.jit(lambda batch: packing.fold_rows(unpack, (jnp.zeros_like(tokens), 0), batch))
    found, count = fold(Sequence(tokens, tokens // 5))
    np.testing.assert_array_equal(found, tokens)
    assert count == rows


def test_packing_changes_no_score_attention_loss_or_gradient():
    ranker = Ranker(Encoder(9, 120, 1, width=8, heads=2, feed_forward=8), chunk=1)
    params = jax.jit(ranker.init)(jax.random.key(0))
    fitness = jnp.array([2.0, 1, 2, 0, 5, 3, np.inf, 4, 1, 7, 6, 8])

    @jax.jit
    def both(tokens):
        genomes = Tree(tokens[:, None], *jnp.zeros((2, len(tokens), 1, 120), jnp.int32))
        batch = jax.vmap(to_sequence)(genomes)

        def padded(params):
            scores, weights = jax.vmap(ranker.encoder.apply, (None, 0))(params, batch)
            return pairwise_loss(scores, fitness), (scores, weights[:, -1])

        (loss, (scores, weights)), gradient = jax.value_and_grad(padded, has_aux=True)(params)
        received = jax.vmap(attention_received)(weights, tokens > 0)[:, None]
        packed = ranker.scores(params, genomes), ranker.node_scores(params, genomes)
        packed += ranker.loss_and_gradient(params, batch, fitness)
        return packed, (scores, received, loss, ravel_pytree(gradient)[0])

    one_row, three_rows = [1, 32, 33, 7, 64, 2, 5, 9, 31, 3, 20, 11], [120] * 9 + [1, 77, 40]
    for lengths in (one_row, three_rows):
        for found, wanted in zip(*both(tokens_of(lengths, 120)), strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


def test_attention_under_vmap_keeps_each_rows_own_lengths_and_survives_huge_logits():
    tokens = np.stack([tokens_of(lengths, 16) for lengths in ([16, 3], [1, 9])])
    query, key, value = np.random.default_rng(0).normal(0, 10, (3, 32, 2, 4)).astype(np.float32)

    def mixed(tokens):
        def attend(_, row):
            return packing.attention(query, key, value, row)[0]

        return packing.fold_rows(attend, jnp.zeros_like(value), Sequence(tokens, tokens))

    for found, ends in zip(jax.jit(jax.vmap(mixed))(tokens), ([16, 19], [9, 10]), strict=True):
        wanted = np.zeros_like(value)
        for at in map(slice, [0, ends[0]], ends):
            logits = np.einsum("qhd,khd->hqk", query[at], key[at], dtype=float)
            weights = np.exp(logits - logits.max(axis=2, keepdims=True))
            weights /= weights.sum(axis=2, keepdims=True)
            wanted[at] = np.einsum("hqk,khd->qhd", weights, value[at])
        np.testing.assert_allclose(found, wanted, atol=5e-3)
