"""JAX's random numbers, in a form that a CPU compiles sooner. The numbers are the same.

For a CPU, JAX writes each use of its Threefry hash as a loop, of which XLA makes about eight
kernels. Here the hash is one kernel, which spares breeding a sixth of its kernels.
The algorithm is Threefry-2x32 with 20 rounds, of Salmon et al. (SC11, 2011).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import threefry2x32_p
from jax.interpreters import mlir

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)


def lowered_for_cpu(traced: Any) -> Any:
    """Lowers a traced function with this form of the hash. Other programs are left alone."""
    rules = ((threefry2x32_p, _LOWERING),)
    return traced.lower(_private_parameters=mlir.LoweringParameters(override_lowering_rules=rules))


def _hash(*key_and_counter: Array) -> tuple[Array, Array]:
    """Maps the two words of a key and the two of a counter to two random words."""
    # The barriers keep XLA from copying the rounds into every kernel that reads their result.
    first, second, x, y = lax.optimization_barrier(jnp.broadcast_arrays(*key_and_counter))
    keys = first, second, first ^ second ^ _PARITY
    x, y = x + first, y + second
    for block in range(1, 6):
        for bits in _ROTATIONS[(block - 1) % 2]:
            x = lax.add(x, y)
            y = lax.bitwise_xor(_rotated(y, bits), x)
        x, y = x + keys[block % 3], y + keys[(block + 1) % 3] + np.uint32(block)
    with jax.enable_x64(True):  # a kernel has one result, so the two words travel as one
        both = lax.optimization_barrier(x.astype(np.uint64) << 32 | y.astype(np.uint64))
        return (both >> 32).astype(np.uint32), both.astype(np.uint32)


def _rotated(word: Array, bits: int) -> Array:
    left = lax.shift_left(word, np.uint32(bits))
    return lax.bitwise_or(left, lax.shift_right_logical(word, np.uint32(32 - bits)))


_LOWERING = mlir.lower_fun(_hash, multiple_results=True)
