"""Converts between working time and the clock, as `Pauses` does, for scalars or arrays."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bertgp_jax.backend.indexing import index, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.pauses import PauseArrays

_WORKED, _START, _END, _WITH_GRACE = range(4)
"""The columns of the table of pauses."""


def pauses_of(instance: Instance) -> PauseArrays | None:
    """Returns the instance's pauses, or None if its working time is its clock time."""
    return instance.floor.pauses if instance.floor else None


def on_clock(pauses: PauseArrays, worked: Array, is_end: ArrayLike) -> Array:
    """Converts working time to clock time. An end lies before a pause, and a start after it."""
    passed = _count(pauses, jnp.where(is_end, _WITH_GRACE, _WORKED), worked, is_end)
    end, at = (_of_last(pauses, passed, column) for column in (_END, _WORKED))
    return end + (worked - at)


def arrival(pauses: PauseArrays, end: Array, left: Array, delay: Array) -> Array:
    """Returns the working time at which a job arrives at its next machine.

    Args:
        pauses: The shop's pauses.
        end: The working time at which its operation ended.
        left: The clock time at which it ended.
        delay: The move and the transport, in clock time.
    """
    begun = _count(pauses, _START, left + delay, False)
    opens, at = (_of_last(pauses, begun, column) for column in (_END, _WORKED))
    worked = at + jnp.maximum(left + delay - opens, 0)
    return jnp.where(delay > 0, jnp.maximum(worked, end), end)


def release_and_due(instance: Instance, job: Array) -> tuple[Array, Array]:
    """Returns a job's release and due date in clock time."""
    release, due = take(instance.release, job), take(instance.due, job)
    if (pauses := pauses_of(instance)) is None:
        return release, due

    def placed(worked: Array, into: Array) -> Array:
        # A resampled or imagined job may no longer fall on a pause, or on a shorter one.
        first, last = on_clock(pauses, worked, True), on_clock(pauses, worked, False)
        return jnp.minimum(first + take(into, job), last)

    return placed(release, pauses.release_into), placed(due, pauses.due_into)


def _count(pauses: PauseArrays, column: ArrayLike, time: Array, strictly: ArrayLike) -> Array:
    """How many pauses have an entry up to `time` in this column, or `strictly` below it."""
    size = len(pauses.table) - 1

    def halve(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        count, step = carry
        entry = _entry(pauses, jnp.minimum(count + step - 1, size), column)
        is_passed = (count + step <= size) & jnp.where(strictly, entry < time, entry <= time)
        return jnp.where(is_passed, count + step, count), step >> 1

    first = jnp.zeros(jnp.shape(time), jnp.uint32), index(2 ** size.bit_length() // 2)
    return lax.while_loop(lambda carry: carry[1] > 0, halve, first)[0]


def _of_last(pauses: PauseArrays, count: Array, column: int) -> Array:
    """The entry of the last of the first `count` pauses, or 0 if there is none."""
    return jnp.where(count > 0, _entry(pauses, jnp.maximum(count, 1) - 1, column), 0)


def _entry(pauses: PauseArrays, row: Array, column: ArrayLike) -> Array:
    return take(pauses.table.ravel(), row * pauses.table.shape[1] + index(column))
