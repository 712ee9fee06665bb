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
    """The simulator will give the right results, but several times more slowly than it can."""


def default_device() -> Any:
    chosen = settings.jax_default_device
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_accelerator() -> bool:
    """Whether what is traced now will run on one."""
    if settings.jax_default_device is None:
        return has_accelerator()
    return default_device().platform != "cpu"


def has_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def on_cores() -> contextlib.AbstractContextManager[Any]:
    """Within it, functions are traced as on a machine without an accelerator."""
    return jax.default_device(host_devices()[0]) if on_accelerator() else contextlib.nullcontext()


def host_devices() -> list[Any]:
    """The CPU's cores, unless the user has hidden them from JAX."""
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError:
        return jax.local_devices()


@contextlib.contextmanager
def accelerators_left_alone() -> Iterator[None]:
    """Within it, JAX starts on the cores alone, if it has not started yet.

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
    """The precision in which rules are tested and plans are made. A TPU lacks it."""
    with jax.enable_x64(True), jax.default_device(host_devices()[0]):
        yield


@contextlib.contextmanager
def exact_products() -> Iterator[None]:
    """For matrix products, whose factors a GPU or a TPU would round to three digits or fewer."""
    with jax.default_matmul_precision("highest"):
        yield


def constant(array: Any) -> jax.Array:
    """A NumPy array in the precision of the current trace.

    JAX 0.12 remembers each array's first conversion, so one array cannot serve both precisions.
    """
    return jax.numpy.asarray(array.copy())


def compiling_for(device: Any, one_thread: bool) -> contextlib.AbstractContextManager[Any]:
    """Where to compile a program that will then be loaded on this device.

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
        os.environ.update({} if before is None else {"PJRT_NPROC": before})
