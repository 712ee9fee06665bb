"""Sequences packed end to end into rows, and attention within each sequence of a row.

Real individuals use a small part of the longest sequence allowed. A row has one length, which holds
any individual, so a program needs the encoder at that length only. Loops whose ends are known at
run time then skip the rows, and the pairs of tokens, that would be padding.

Axes: `W` tokens of a row, `H` heads, `D` the size of a head.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from bertgp_jax.backend.indexing import put, take
from bertgp_jax.genomes.primitives import PAD
from bertgp_jax.surrogates.sequences import Sequence

T = TypeVar("T")

ROW_LENGTH = 512
"""The tokens of a row, unless one sequence can be longer."""
ROW_MEMBERS = 64
"""The most sequences in a row."""
TILE = 8
"""How many tokens of a row take their attention together."""


class Row(NamedTuple):
    """Some of a batch's sequences, the longest first, and then padding."""

    tokens: Array  # [W]
    segments: Array  # [W]
    positions: Array  # [W] each token's place in its sequence
    lengths: Array  # [W] the length of that sequence; 0 at padding
    owners: Array  # [W] its index in the batch; the batch's size at padding
    members: Array  # the indices of the row's sequences, filled up with the batch's size
    is_first: Array  # whether this is the batch's first row


def fold_rows(
    step: Callable[[T, Row], T], start: T, sequences: Sequence, skip_first: bool = False
) -> T:
    """Packs a `[n, S]` batch into rows, and gives `step(step(start, row), next_row)` and so on."""
    count, longest = sequences.tokens.shape
    room = min(count, ROW_MEMBERS)
    length = max(longest, min(ROW_LENGTH, room * longest))
    slots = jnp.arange(length + -length % TILE)
    sizes = (sequences.tokens != PAD).sum(axis=1)
    order = jnp.argsort(sizes, descending=True)
    order, sizes = (
        jnp.pad(order, (0, room), constant_values=count),
        jnp.pad(sizes[order], (0, room)),
    )

    def row_after(done: Array) -> Row:
        members, lengths = (lax.dynamic_slice_in_dim(x, done, room) for x in (order, sizes))
        ends = lengths.cumsum()
        members = jnp.where(ends <= len(slots), members, count)
        inside = (ends - lengths <= slots[:, None]) & (slots[:, None] < ends) & (members < count)
        member, real = inside.argmax(axis=1), inside.any(axis=1)
        owners = jnp.where(real, members[member], count)
        positions = jnp.where(real, slots - (ends - lengths)[member], 0)
        tokens, segments = (
            x.at[owners, positions].get(fill_value=0, mode="fill") for x in sequences
        )
        lengths = jnp.where(real, lengths[member], 0)
        return Row(tokens, segments, positions, lengths, owners, members, done == 0)

    def advance(carry: tuple[Array, T]) -> tuple[Array, T]:
        row = row_after(carry[0])
        return carry[0] + (row.members < count).sum(), step(carry[1], row)

    done = (row_after(jnp.array(0)).members < count).sum() if skip_first else jnp.array(0)
    return lax.while_loop(lambda carry: carry[0] < count, advance, (done, start))[1]


def attention(query: Array, key: Array, value: Array, row: Row) -> tuple[Array, Array]:
    """Softmax attention in which each token of a row sees its own sequence.

    Args:
        query: `[W, H, D]`, already scaled.
        key: `[W, H, D]`
        value: `[W, H, D]`
        row: The row that they belong to.

    Returns:
        The `[W, H, D]` mixed values, and the `[W]` attention that each token receives from the
        others, summed over the heads. Only the first has a gradient. Both are 0 at padding.
    """
    # With the heads last, a CPU computes them all as one vector.
    query, key, value = (x.swapaxes(1, 2) for x in (query, key, value))
    spans = jnp.arange(len(query)) - row.positions, row.lengths
    mixed, log_total = _attend(spans, query, key, value)
    return mixed.swapaxes(1, 2), _received(spans, *lax.stop_gradient((query, key, log_total)))


Spans = tuple[Array, Array]
"""Where each token's sequence starts in the row, and its length."""


def _over_pairs(
    step: Callable[..., tuple[Any, Any]], totals: tuple[Any, Any], spans: Spans, *sides: Any
) -> tuple[Any, Any]:
    """Visits each pair of a query and a key that belong to one sequence.

    A tile of queries meets one key at a time, through all the sequences that the tile touches.

    Args:
        step: `step(total, real, queries, key)` gives the tile's new totals, and `[TILE, ...]` terms
            whose sum is added to the key's totals. `real` is false for another sequence's queries.
        totals: The first totals of the queries, and of the keys. All arrays have the tokens first.
        spans: Those of the row.
        sides: What `step` reads of the queries, and of the keys.
    """

    def do_tile(number: Array, totals: tuple[Any, Any]) -> tuple[Any, Any]:
        def cut(x: Array) -> Array:
            return lax.dynamic_slice_in_dim(x, number * TILE, TILE)

        (firsts, lengths), queries, begun = jax.tree.map(cut, (spans, sides[0], totals[0]))
        ends = jnp.where(lengths > 0, firsts + lengths, 0)

        def visit(j: Array, both: tuple[Any, Any]) -> tuple[Any, Any]:
            def add(whole: Array, terms: Array) -> Array:
                return put(whole, functools.reduce(jnp.add, terms, take(whole, j)), j)

            key = jax.tree.map(lambda x: take(x, j)[None], sides[1])
            total, terms = step(both[0], ((firsts <= j) & (j < ends))[:, None, None], queries, key)
            return total, jax.tree.map(add, both[1], terms)

        done, of_keys = lax.fori_loop(firsts[0], ends.max(), visit, (begun, totals[1]))
        return jax.tree.map(lambda x, part: put(x, part, number * TILE), totals[0], done), of_keys

    return lax.fori_loop(0, (spans[1][::TILE] > 0).sum(), do_tile, totals)


def _dot(first: Array, second: Array) -> Array:
    """Maps two `[W, D, H]` arrays to `[W, 1, H]`. XLA fuses these sums, but not a reduction."""
    terms = (first[:, d : d + 1] * second[:, d : d + 1] for d in range(first.shape[1]))
    return functools.reduce(jnp.add, terms)


def _weight(real: Array, query: Array, key: Array, shift: Array) -> Array:
    return jnp.where(real, jnp.exp(_dot(query, key) - shift), 0)


@sequential_vmap
def _forward(spans: Spans, query: Array, key: Array, value: Array) -> tuple[Array, Array]:
    """The mixed values, and the logarithm of each softmax's denominator."""

    def highest(top: Array, real: Array, query: Array, key: Array) -> tuple[Array, None]:
        return jnp.where(real, jnp.maximum(top, _dot(query, key)), top), None

    def add(sums: Any, real: Array, asking: Any, asked: Any) -> tuple[Any, None]:
        (query, top), (key, value) = asking, asked
        weight = _weight(real, query, key, top)
        return (sums[0] + weight, sums[1] + weight * value), None

    top, _ = _over_pairs(highest, (_dot(query, key), None), spans, query, key)
    zeros = jnp.zeros_like(top), jnp.zeros_like(value)
    (total, mixed), _ = _over_pairs(add, (zeros, None), spans, (query, top), (key, value))
    total = jnp.where(total == 0, 1, total)  # at padding
    return mixed / total, top + jnp.log(total)


@sequential_vmap
def _backward(kept: Any, cotangent: Array) -> tuple[Array, Array, Array]:
    """The cotangents of the query, the key and the value. It computes the weights again."""
    spans, query, key, value, mixed, log_total = kept

    def add(total: Array, real: Array, asking: Any, asked: Any) -> tuple[Array, Any]:
        (query, cotangent, log_total, mean), (key, value) = asking, asked
        # Without the barriers, XLA would compute these again for each of the three results.
        weight = lax.optimization_barrier(_weight(real, query, key, log_total))
        of_logit = lax.optimization_barrier(weight * (_dot(cotangent, value) - mean))
        return total + of_logit * key, (of_logit * query, weight * cotangent)

    sides = (query, cotangent, log_total, _dot(cotangent, mixed)), (key, value)
    zeros = jnp.zeros_like(query)
    of_query, (of_key, of_value) = _over_pairs(add, (zeros, (zeros, zeros)), spans, *sides)
    return of_query, of_key, of_value


@sequential_vmap
def _received(spans: Spans, query: Array, key: Array, log_total: Array) -> Array:
    def add(nothing: None, real: Array, asking: Any, asked: Any) -> tuple[None, Array]:
        (slot, query, log_total), (other, key) = asking, asked
        return None, _weight(real & (slot != other), query, key, log_total)

    slots, zeros = jnp.arange(len(key))[:, None, None], jnp.zeros_like(log_total)
    sides = (slots, query, log_total), (slots, key)
    return _over_pairs(add, (None, zeros), spans, *sides)[1].sum(axis=(1, 2))


@jax.custom_vjp
def _attend(spans: Spans, query: Array, key: Array, value: Array) -> tuple[Array, Array]:
    """`_forward` with its gradient, which JAX cannot derive from loops of unknown length."""
    return _forward(spans, query, key, value)


def _attend_and_keep(*arguments: Any) -> tuple[tuple[Array, Array], Any]:
    results = _forward(*arguments)
    return results, (*arguments, *results)


_attend.defvjp(_attend_and_keep, lambda kept, cotangents: (None, *_backward(kept, cotangents[0])))
