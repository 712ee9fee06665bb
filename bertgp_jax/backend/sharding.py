"""Spreads a batch of any size over the cores or the accelerators."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, PartitionSpec

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import batch_size, rows
from bertgp_jax.backend.programs import Program, in_background, is_traced


class Sharded:
    """A compiled `function(batch, shared)` that splits the batch's rows over several devices.

    Rows are dealt round-robin, because neighbours in a population cost about the same. The devices
    never wait for each other, and the result comes back on the default device, where the caller's
    other programs run. Cores each run the same one-thread program from a thread of their own; see
    `runtime.compiling_for`.

    Args:
        function: Maps a `[B, ...]` pytree, and one that all devices share, to a `[B, ...]` pytree.
        devices: The devices to use. The default is all the local ones.
        identity: See `Program`.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        devices: Sequence[Any] | None = None,
        identity: str | None = None,
    ) -> None:
        self.__wrapped__, self._devices = function, devices or jax.local_devices()
        count, self._on_cores = len(self._devices), self._devices[0].platform == "cpu"
        identity = identity and f"{identity} on {count}"

        def share(batch: Any, shared: Any, number: Any) -> Any:
            size = batch_size(batch)
            mine = jnp.minimum(number + count * jnp.arange(-(-size // count)), size - 1)
            return function(batch if count == 1 else rows(batch, mine), shared)

        def shares(batch: Any, shared: Any) -> Any:
            return rows(share(batch, shared, lax.axis_index("devices")), None)

        mesh = Mesh(np.array(self._devices), ("devices",), axis_types=(AxisType.Auto,))
        layout: Any = {"in_specs": PartitionSpec(), "out_specs": PartitionSpec("devices")}
        everywhere = jax.shard_map(shares, mesh=mesh, check_vma=False, **layout)
        self._shares = Program(everywhere, identity and f"{identity} mesh", devices=self._devices)
        self._share = Program(share, identity, one_thread=True)

    def __call__(self, batch: Any, shared: Any) -> Any:
        size, first = batch_size(batch), self._devices[0]
        is_here, traced = first == runtime.default_device(), is_traced((batch, shared))
        if (is_here and len(self._devices) == 1) or (traced and (self._on_cores or not is_here)):
            return self.__wrapped__(batch, shared) if traced else self._share(batch, shared, 0)
        if not self._on_cores:
            dealt = self._shares(batch, shared)
            dealt = dealt if traced else jax.device_get(dealt)
        else:
            arguments = (batch, shared) if is_here else jax.device_put((batch, shared), first)
            with jax.default_device(first):
                dealt = self._in_threads(*arguments)
        in_order = jax.tree.map(functools.partial(_interleaved, size), dealt)
        return in_order if traced else jax.device_put(in_order)

    def start(self, batch: Any, shared: Any) -> Any:
        """Starts compiling for these arrays or shapes on another core. Returns the results'
        shapes."""
        if self._on_cores or len(self._devices) == 1:
            with jax.default_device(self._devices[0]):
                part = self._share.start(batch, shared, 0)
        else:
            part = jax.eval_shape(lambda x: rows(x, (0, ...)), self._shares.start(batch, shared))
        return jax.tree.map(lambda x: x.update(shape=(batch_size(batch), *x.shape[1:])), part)

    def _in_threads(self, batch: Any, shared: Any) -> Any:
        program, count = self._share.compiled(batch, shared, 0), len(self._devices)

        def run(number: int) -> Any:
            return jax.device_get(program(batch, shared, number))

        return jax.tree.map(lambda *leaves: np.stack(leaves), *on_each_core(run, count))


def on_each_core(work: Callable[[int], Any], count: int) -> list[Any]:
    """Returns `work(k)` for each `k` below `count`, from as many threads."""
    others = [in_background(functools.partial(work, k), _pool(count)) for k in range(1, count)]
    return [work(0), *(other.result() for other in others)]


@functools.cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count)


def _interleaved(size: int, dealt: Any) -> Any:
    return dealt.swapaxes(0, 1).reshape(dealt.shape[0] * dealt.shape[1], *dealt.shape[2:])[:size]
