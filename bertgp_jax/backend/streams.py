"""Random numbers that no jax version or float width changes.

`jax.random` is free to change its streams between releases, and draws other numbers in
float64. The built-in scenarios use the Threefry hash directly, so the test set stays put.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.random import threefry_2x32

from bertgp_jax.backend.indexing import pick

_HELD_OUT = {"validation": 0x76616C69, "test": 0x74657374}
SPLITS = tuple(_HELD_OUT)


def held_out_keys(split: str, numbers: Array) -> Array:
    """Returns the `[N]` keys of the `[N]` numbered instances of the `validation` or `test` split.

    Training keys are hashes of the run's seed, which meet one of these with a chance of 2^-64.
    """
    return _keys(_HELD_OUT[split], numbers)


def future_keys(count: int) -> Array:
    """Returns the `[count]` keys of the instances from which rollouts sample their futures."""
    return _keys(0x66757475, jnp.arange(count))


def _keys(stream: int, numbers: Array) -> Array:
    numbers = jnp.asarray(numbers, jnp.uint32)
    data = jnp.stack([jnp.full_like(numbers, stream), numbers], axis=1)
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def beside(key: Array) -> Array:
    """Derives a second key, so that further draws leave those of `key` unchanged."""
    return jax.random.wrap_key_data(~jax.random.key_data(key), impl="threefry2x32")


def uniforms(key: Array, *shapes: tuple[int, ...]) -> list[Array]:
    """Draws an array of each shape, uniform in (0, 1) on a grid that float32 holds exactly."""
    sizes = [math.prod(shape) for shape in shapes]
    words = jax.random.key_data(key)
    bits = threefry_2x32((words[0], words[1]), jnp.arange(sum(sizes), dtype=jnp.uint32))
    flat = ((bits >> 9).astype(float) + 0.5) / 2**23
    parts = jax.lax.split(flat, sizes)
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def integers(uniform: Array, low: int, high: int) -> Array:
    """Maps uniform draws to integers from `low` to `high`, both included."""
    return low + pick(uniform, high - low + 1)
