"""Batches a function that is written for one individual, on one device or on all of them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, PartitionSpec


def is_vectorised(batching: str) -> bool:
    """Whether a `batching` setting means `vmap`. `auto` does on accelerators, not on a CPU."""
    return jax.default_backend() != "cpu" if batching == "auto" else batching == "vmap"


def batched(function: Callable[[Any], Any], vectorised: bool | None = None) -> Callable[[Any], Any]:
    """`function` over the first axis of its argument, by `vmap` or `lax.map`; None is `auto`."""
    vectorised = is_vectorised("auto") if vectorised is None else vectorised
    return jax.vmap(function) if vectorised else functools.partial(lax.map, function)


def batch_size(batch: Any) -> int:
    """The length of a pytree's first axis."""
    return len(jax.tree.leaves(batch)[0])


def capacity(count: int, least: int) -> int:
    """`least` times the first power of 4 that holds `count`. Few shapes mean little compiling."""
    return least if count <= least else capacity(count, 4 * least)


def rows(batch: Any, at: Any) -> Any:
    """`batch[at]` for a pytree."""
    return jax.tree.map(lambda leaf: leaf[at], batch)


def running_sum(terms: Any) -> Any:
    """Adds along the first axis, in order. The order of `sum` can depend on the batch's size."""
    return lax.scan(lambda total, term: (total + term, None), terms[0], terms[1:])[0]


def concatenate(*batches: Any) -> Any:
    """Joins pytrees along their first axis."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *batches)


@jax.jit
def stack(trees: list[Any]) -> Any:
    """Makes a batch of pytrees."""
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


@jax.jit
def unstack(batch: Any) -> list[Any]:
    """A batch's pytrees."""
    return [rows(batch, i) for i in range(batch_size(batch))]


def sharded(
    function: Callable[[Any, Any], Any], devices: Sequence[Any] | None = None
) -> Callable[[Any, Any], Any]:
    """Compiles `function(batch, shared)` and spreads the batch, of any size, over the devices.

    Rows are dealt out in turn, because neighbours in a population cost about the same. The
    devices never wait for each other, and the result comes back as ordinary arrays, so the
    caller's other programs stay on one device.
    """
    devices = jax.local_devices() if devices is None else devices
    count = len(devices)
    if count == 1:
        return jax.jit(function)
    mesh = Mesh(np.array(devices), ("devices",), axis_types=(AxisType.Auto,))

    def share(batch: Any, shared: Any) -> Any:
        size = batch_size(batch)
        mine = lax.axis_index("devices") + count * jnp.arange(-(-size // count))
        result = function(rows(batch, jnp.minimum(mine, size - 1)), shared)
        return jax.tree.map(lambda leaf: leaf[None], result)

    everywhere, by_device = PartitionSpec(), PartitionSpec("devices")
    shares = jax.jit(
        jax.shard_map(share, mesh=mesh, in_specs=everywhere, out_specs=by_device, check_vma=False)
    )

    def call(batch: Any, shared: Any) -> Any:
        def collect(leaf: Any) -> Any:
            dealt = leaf if isinstance(leaf, jax.core.Tracer) else np.asarray(leaf)
            in_order = dealt.swapaxes(0, 1).reshape(count * dealt.shape[1], *dealt.shape[2:])
            return jnp.asarray(in_order[: batch_size(batch)])

        return jax.tree.map(collect, shares(batch, shared))

    return call
