"""Checks that XLA still compiles an event loop into one function, and warns if it does not."""

import functools
import timeit
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend import cache, options, runtime
from bertgp_jax.backend.indexing import index, take
from bertgp_jax.backend.programs import Program, environment

_EVENTS, _READS = 4000, 12
LIMIT = 35
"""The bound on `slowness`. A single function gives 2 to 4, or 10 unoptimised; separate kernels give
about 100."""


def slowness() -> float:
    """Times an iteration of a small JAX loop over large arrays, relative to an empty Python one."""

    def loop(tables: list[Array], count: Array) -> list[Array]:
        def event(i: Array, places: list[Array]) -> list[Array]:
            read = [take(table, place) for table, place in zip(tables, places, strict=True)]
            return lax.cond(read[0] > i, lambda: read, lambda: read[::-1])

        return lax.fori_loop(index(0), count, event, [count] * _READS)

    with jax.default_device(runtime.host_devices()[0]):
        tables = jax.device_put([np.arange(100_000, dtype=np.uint32)] * _READS)
        run = functools.partial(Program(loop, one_thread=True), tables, jnp.uint32(_EVENTS))
        seconds = min(timeit.repeat(lambda: jax.block_until_ready(run()), number=1, repeat=4))
    return seconds / min(timeit.repeat("for _ in range(n): pass", number=1, globals={"n": _EVENTS}))


@functools.cache
def holds() -> bool:
    """Whether XLA compiles an event loop into one function.

    A success is cached for each machine, version of jax and set of flags.
    """
    name = cache.name_for("fast path", environment(), options.too_late)
    if not cache.read(name) and slowness() < LIMIT:
        cache.write(name, b"holds")
        return True
    return bool(cache.read(name))


def warn_if_lost() -> None:
    """Issues a `SlowPathWarning` if event loops will not be compiled into one function."""
    if options.too_late:
        cause = "JAX was running before bertgp_jax was imported; import it first"
    elif not runtime.settings.jax_disable_jit and not holds():
        cause = (
            f"jax {jax.__version__} runs an event loop kernel by kernel here; check XLA_FLAGS, or "
            "install jax 0.12.2"
        )
    else:
        return
    message = f"The simulator will be many times slower than it can be: {cause}."
    warnings.warn(message, runtime.SlowPathWarning, stacklevel=3)
