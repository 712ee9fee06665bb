"""Which device computes, in which precision, and with how many threads."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

import jax
import jax.extend.backend

settings: Any = jax.config  # whose attributes have no types
_making_a_client = threading.Lock()


class SlowPathWarning(RuntimeWarning):
    """A warning that the simulator will be right, but several times slower than it can be."""


def default_device() -> Any:
    """Returns the device on which JAX places new computations."""
    chosen = settings.jax_default_device
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_accelerator() -> bool:
    """Whether a function that is traced now will run on an accelerator."""
    if settings.jax_default_device is None:
        return has_accelerator()
    return default_device().platform != "cpu"


def has_accelerator() -> bool:
    """Whether JAX's default back end is a GPU or a TPU."""
    return jax.default_backend() != "cpu"


def on_cores() -> contextlib.AbstractContextManager[Any]:
    """Returns a context in which functions are traced as on a machine without an accelerator."""
    return jax.default_device(host_devices()[0]) if on_accelerator() else contextlib.nullcontext()


def host_devices() -> list[Any]:
    """Lists the CPU devices, or the default ones if the user has hidden the CPU from JAX."""
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError:
        return jax.local_devices()


@contextlib.contextmanager
def accelerators_left_alone() -> Iterator[None]:
    """Keeps JAX on the CPU within the block, if it has not started yet.

    A process that starts an accelerator holds on to it, and a TPU admits no second one.
    """
    if jax._src.xla_bridge.backends_are_initialized():
        yield
        return
    before = settings.jax_platforms
    settings.update("jax_platforms", "cpu")
    try:
        yield
    finally:
        settings.update("jax_platforms", before)
        if jax._src.xla_bridge.backends_are_initialized():
            jax.extend.backend.clear_backends()  # so that later work finds the accelerator


@contextlib.contextmanager
def float64() -> Iterator[None]:
    """Runs the block in float64, as tests and plans need, and on the CPU, since a TPU lacks it."""
    with jax.enable_x64(True), jax.default_device(host_devices()[0]):
        yield


@contextlib.contextmanager
def exact_products() -> Iterator[None]:
    """Gives matrix products their full precision, which a GPU or a TPU would cut to three
    digits."""
    with jax.default_matmul_precision("highest"):
        yield


def constant(array: Any) -> jax.Array:
    """Converts a NumPy array to the precision of the current trace.

    JAX 0.12 remembers each array's first conversion, so one array cannot serve both precisions.
    """
    return jax.numpy.asarray(array.copy())


def compiling_for(device: Any, one_thread: bool) -> contextlib.AbstractContextManager[Any]:
    """Returns the context in which to compile a program that will be loaded on this device.

    Since jax 0.12.2, a CPU client with several threads splits a loop that reads large arrays into
    kernels that run side by side, which is thirty times slower for an event loop. A client with one
    thread makes one function of it, and any other client can load that.
    """
    if one_thread and device.platform == "cpu" and device.id == 0:
        with _making_a_client:
            device = _lone_device() or device
    return jax.default_device(device)


@functools.cache
def _lone_device() -> Any:
    before, os.environ["PJRT_NPROC"] = os.environ.get("PJRT_NPROC"), "1"
    try:
        from jaxlib.xla_client import make_cpu_client

        client: Any = make_cpu_client(num_devices=1)
        return client.devices()[0]
    except (ImportError, TypeError):  # a later jaxlib; `fast_path` tells if that costs speed
        return None
    finally:
        del os.environ["PJRT_NPROC"]
        if before is not None:
            os.environ["PJRT_NPROC"] = before
