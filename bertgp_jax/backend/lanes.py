"""Reductions over a decision's candidates, in blocks whose positions are called lanes.

A CPU takes a few lanes, which fill one vector register, and loops over the true count. An
accelerator takes a whole bounded queue in one block. The result does not depend on the width.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.indexing import index
from bertgp_jax.backend.threads.steps import Slot, flattened

LAST = np.uint32(2**32 - 1)
"""The tie-breaker that loses to every other."""


def ordinal(values: Array) -> Array:
    """Maps floats to integers of the same order, with NaN as +inf. Their minimum vectorises."""
    magnitude = jnp.where(jnp.isnan(values), jnp.inf, jnp.abs(values))
    bits = lax.bitcast_convert_type(magnitude, f"int{8 * values.dtype.itemsize}")
    return jnp.where(values < 0, -bits, bits)


def ranks(values: Array) -> Array:
    """Returns each value's stable rank along a short last axis, faster than a CPU's sort."""
    position = jnp.arange(values.shape[-1])
    rank = jnp.zeros(values.shape, jnp.int32)
    for k in range(values.shape[-1]):
        other = values[..., k, None]
        rank += (other < values) | ((other == values) & (k < position))
    return rank


def first(mask: Array) -> Array:
    """Returns the position of the first true entry, or the length if there is none."""
    return jnp.where(mask, lax.iota(jnp.uint32, len(mask)), len(mask)).min()


def lowest(
    score: Callable[[Array], tuple[Array, Array | None]], count: Array, lanes: int, width: int
) -> Array:
    """Returns the position of the lowest score among `count` candidates.

    Args:
        score: Maps a position to the scores of the `lanes` candidates from there on, and to
            their tie-breakers (the lowest wins; None lets the first win).
        count: The number of candidates.
        lanes: The block's width.
        width: The width of the candidates' arrays. The last block overlaps to stay inside.
    """
    worst = jnp.iinfo(jnp.result_type(int)).max

    def block(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        start, best, best_tie, winner = carry
        start = jnp.minimum(start, width - lanes)
        scores, ties = score(start)
        keys = ordinal(jnp.broadcast_to(scores, (lanes,)).astype(float))
        keys = jnp.where(start + lax.iota(jnp.uint32, lanes) < count, keys, worst)
        low = keys.min()
        leading, tie = keys == low, best_tie
        if ties is not None:
            tie = jnp.where(leading, ties, LAST).min()
            leading &= ties == tie
        better = (low < best) | ((low == best) & (tie < best_tie))
        return (
            start + lanes,
            jnp.where(better, low, best),
            jnp.where(better, tie, best_tie),
            jnp.where(better, start + first(leading), winner),
        )

    nothing: tuple[Array, ...] = (index(0), jnp.asarray(worst, int), index(0), index(0))
    if lanes == width:
        return block(nothing)[3]
    # Under `vmap` a run that has overflowed is still stepped, with a count beyond the width.
    end = jnp.minimum(count, width)
    return lax.while_loop(lambda carry: carry[0] < end, block, nothing)[3]


def total(values: Callable[[Array], Array], count: Array, lanes: int, width: int) -> Array:
    """Sums `count` values from left to right, whatever the `lanes`.

    `values` maps a position to the `[lanes]` values from there on. See `lowest` for the rest.
    """

    def block(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        start, result = carry
        inside = jnp.minimum(start, width - lanes)
        position = inside + lax.iota(jnp.uint32, lanes)
        for value in jnp.where((start <= position) & (position < count), values(inside), 0):
            result += value
        return start + lanes, result

    return lax.while_loop(lambda carry: carry[0] < count, block, (index(0), jnp.zeros(())))[1]


PROBE = 13
"""The width at which `mixes_lanes` traces a function. No other axis is likely to have it."""


def mixes_lanes(function: Callable[[Array], Array]) -> bool:
    """Whether a function of a `[PROBE]` array lets one lane's result depend on another lane.

    Such a function would see only one block of a decision's candidates, padding included.
    """

    def lanes_of(slots: list[Slot]) -> int:
        return max((slot.aval.shape.count(PROBE) for slot in slots), default=0)

    closed = jax.make_jaxpr(function)(jax.ShapeDtypeStruct((PROBE,), jnp.float32))
    for step in flattened(closed, [*map(Slot, closed.in_avals)])[0]:
        reorders = step.name in ("sort", "rev", "iota", "scan") or step.name.startswith("cum")
        axis = step.params.get("dimension", step.params.get("axis", step.params.get("dimensions")))
        axes = np.ravel(0 if axis is None else axis) if reorders else ()
        if any(step.outputs[0].aval.shape[k : k + 1] == (PROBE,) for k in axes):
            return True
        sizes = step.params.get("slice_sizes", ())
        reads_a_lane = step.name == "gather" and lanes_of(step.inputs[:1]) and PROBE not in sizes
        reads_a_lane = reads_a_lane and not step.params["dimension_numbers"].operand_batching_dims
        if reads_a_lane or lanes_of(step.outputs) < lanes_of(step.inputs):
            return True
    return False
