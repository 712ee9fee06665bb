"""Indexing that XLA can keep inside one compiled loop.

On a CPU a scatter splits a loop nest into separately launched kernels, which is ten to a
hundred times slower. These helpers lower to slices and gathers only, and skip the handling
of negative indices.
"""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


def index(value: ArrayLike) -> Array:
    """Casts a value to `uint32`, the type of indices."""
    return jnp.asarray(value, jnp.uint32)


def take(array: Array, *at: ArrayLike) -> Array:
    """Returns `array[at]`, for scalar indices or one array of indices into the first axis."""
    if jnp.ndim(at[0]):
        return jnp.asarray(array).at[index(at[0])].get(mode="clip")
    rest = array.shape[len(at) :]
    start = [index(i) for i in (*at, *[0] * len(rest))]
    return lax.dynamic_slice(array, start, (1,) * len(at) + rest).reshape(rest)


def take_run(array: Array, row: ArrayLike, start: ArrayLike, size: int) -> Array:
    """Returns `array[row, start : start + size]`."""
    return lax.dynamic_slice(array, (index(row), index(start)), (1, size))[0]


def put(array: Array, value: ArrayLike, *at: ArrayLike) -> Array:
    """Returns a copy of `array` with `value` written from position `at` on."""
    update = jnp.asarray(value, array.dtype)
    update = update.reshape((1,) * (array.ndim - update.ndim) + update.shape)
    start = [index(i) for i in (*at, *[0] * (array.ndim - len(at)))]
    return lax.dynamic_update_slice(array, update, start)


def pick(uniform: Array, count: ArrayLike) -> Array:
    """Maps a uniform draw to an index below `count`. Unlike with `randint`, draws can be shared."""
    return jnp.minimum((uniform * count).astype(jnp.int32), jnp.asarray(count, jnp.int32) - 1)
