"""Compiled programs, kept within the process and from one process to the next.

JAX's own cache is a setting of the whole process, and spares neither tracing nor lowering. Ours
holds only this package's programs. It names each by its operations and its constants, and finds
one with an `identity` without tracing it.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from bertgp_jax.backend import cache, clock, runtime

T = TypeVar("T")

SMALL = 2_000_000
"""The bytes of arguments below which a CPU program is faster on one thread."""
_JAX_SETTINGS = (
    "enable_x64",
    "default_matmul_precision",
    "default_prng_impl",
    "threefry_partitionable",
    "embedded_constants_max_bytes",
)
_recent: dict[str, list[tuple[Any, Any]]] = {}


class Program:
    """A function compiled as by `jax.jit`, whose executables are also cached on disk.

    Args:
        function: The function, which takes pytrees of arrays, and only by position.
        identity: Text that, with this package's code, determines all that the function computes.
            With it, a cached executable is found without tracing.
        one_thread: Whether to compile for one thread, because the callers keep the other cores
            busy.
        devices: The devices that the function is sharded over. The default is JAX's default device.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        identity: str | None = None,
        one_thread: bool = False,
        devices: Sequence[Any] = (),
    ) -> None:
        functools.update_wrapper(self, function)

        def bertgp(*arguments: Any) -> Any:
            return function(*arguments)

        bertgp.__name__ += f"_{getattr(function, '__name__', 'program')}"  # see `_stored`
        # Were unused arguments dropped, two different functions could lower to the same text.
        self._jitted = jax.jit(bertgp, keep_unused=True)
        self._identity, self._one_thread, self._devices = identity, one_thread, tuple(devices)
        self._begun: dict[Any, tuple[Any, Future[Any]]] = {}
        self._beginning = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)(*arguments)

    def compiled(self, *arguments: Any) -> Callable[..., Any]:
        """Returns the executable for arguments of these shapes and types."""
        if is_traced(arguments):
            return self._jitted
        with clock.compiling():
            return self._begin(arguments)[1].result()

    def start(self, *arguments: Any) -> Any:
        """Starts compiling for these arrays or shapes on another core. Returns the results'
        shapes."""
        with clock.compiling():
            return self._begin(arguments)[0]

    def _begin(self, arguments: Any) -> tuple[Any, Future[Any]]:
        leaves, structure = jax.tree.flatten(arguments)
        devices = self._devices or (runtime.default_device(),)
        key = structure, tuple(map(_kind, leaves)), devices, runtime.settings.jax_enable_x64
        with self._beginning:
            if key not in self._begun:
                self._begun[key] = self._find(shapes_of(arguments), devices)
            return self._begun[key]

    def _find(self, arguments: Any, devices: Sequence[Any]) -> tuple[Any, Future[Any]]:
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(arguments))
        one_thread = len(devices) == 1 and (self._one_thread or size < SMALL)
        hardware = [(each.device_kind, each.id) for each in devices], jax.local_device_count()
        facts = environment(), repr(arguments), one_thread, hardware
        alias = self._identity and cache.name_for(self._identity, sources(), facts)

        def load(stored: bytes, results: Any) -> Any:
            structures = jax.tree.structure((arguments, {})), jax.tree.structure(results)
            (used, executable), client = pickle.loads(stored), devices[0].client
            by_id = {device.id: device for device in client.local_devices()}
            return deserialize_and_load(executable, *structures, client, [by_id[i] for i in used])

        if alias and (entry := cache.read(alias)):
            name, results = pickle.loads(entry)  # the cache gives only what this user wrote
            if stored := cache.read(name):
                return results, in_background(lambda: load(stored, results))

        traced = self._jitted.trace(*arguments)
        results = shapes_of(traced.out_info)

        def make() -> Any:
            with runtime.compiling_for(devices[0], one_thread):
                lowered = traced.lower()
                content = content_of(lowered)
                if content.calls_python:
                    return lowered.compile()
                name = cache.name_for(content.digest, jax.tree.leaves(results), facts)
                stored = cache.read(name) or _stored(lowered, name)
            if stored and alias:
                cache.write(alias, pickle.dumps((name, results)))
            return load(stored, results) if stored else self._jitted

        return results, in_background(make)


class Content(NamedTuple):
    """The identity of a lowered program.

    Attributes:
        digest: A digest of the program's operations and of every constant that it holds.
        calls_python: Whether the program has a callback, whose code the digest cannot see.
    """

    digest: str
    calls_python: bool


def content_of(lowered: Any) -> Content:
    """Identifies a lowered program. JAX keeps large constants beside the text, not in it."""
    text = lowered.as_text()
    digest = hashlib.sha256(text.encode())
    for constant in lowered._lowering.const_args:
        is_key = jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return Content(digest.hexdigest(), "callback" in text)


def _stored(lowered: Any, name: str) -> bytes | None:
    """Compiles and caches a program. It bypasses JAX's cache, whose programs cannot be stored."""
    with contextlib.ExitStack() as settings:
        if runtime.settings.jax_compilation_cache_dir:
            settings.enter_context(jax._src.config.persistent_cache_min_compile_time_secs(1e9))
        compiled = lowered.compile()
    with contextlib.suppress(ValueError, NotImplementedError, jax.errors.JaxRuntimeError):
        # It may use more devices than its arguments, by calling a program that spreads itself.
        used = [device.id for device in compiled.runtime_executable().local_devices()]
        cache.write(name, stored := pickle.dumps((used, serialize(compiled)[0])))
        return stored
    return None  # the back end cannot store programs


def is_traced(arguments: Any) -> bool:
    """Whether JAX itself must take the call: inside a trace, or when it is set up for debugging."""
    if runtime.settings.jax_disable_jit or runtime.settings.jax_debug_nans:
        return True
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments))


def shapes_of(tree: Any) -> Any:
    """Replaces each leaf of a pytree by its `jax.ShapeDtypeStruct`."""

    def shape(leaf: Any) -> jax.ShapeDtypeStruct:
        like = leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf)
        return jax.ShapeDtypeStruct(like.shape, like.dtype, weak_type=like.weak_type)

    return jax.tree.map(shape, tree)


def _kind(leaf: Any) -> Any:
    if hasattr(leaf, "dtype"):
        return leaf.shape, leaf.dtype, getattr(leaf, "weak_type", False)
    return type(leaf)


def tracing_facts() -> list[Any]:
    """Lists the versions and JAX settings that decide, with the code, what a function traces to."""
    settings = [getattr(jax.config, f"jax_{name}", None) for name in _JAX_SETTINGS]
    return [jax.__version__, _versions(), settings]


def environment() -> list[Any]:
    """Lists the versions, platform and flags that decide how a program is compiled."""
    platform = jax.default_backend(), jax.local_devices()[0].client.platform_version
    return [tracing_facts(), platform, os.environ.get("XLA_FLAGS")]


@functools.cache
def _versions() -> list[str]:
    return [*map(importlib.metadata.version, ("jaxlib", "flax", "optax", "chex", "numpy"))]


@functools.cache
def sources() -> str:
    """Returns a digest of this package's code."""
    package = Path(__file__).parents[1]
    files = sorted(file for kind in ("py", "h", "bnf") for file in package.rglob(f"*.{kind}"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def cached_recently(shelf: str, key: Any, make: Callable[[], T], room: int = 2) -> T:
    """Returns `make()`, through a least-recently-used cache in memory.

    Args:
        shelf: The cache's name.
        key: What identifies the value. It is compared by equality, so it need not be hashable.
        make: Computes the value if the cache lacks it.
        room: How many values the cache holds.
    """
    recent, key = _recent.setdefault(shelf, []), (key, runtime.settings.jax_enable_x64)
    found = next((made for known, made in recent if known == key), None) or make()
    recent[:] = [*(entry for entry in recent if entry[1] is not found), (key, found)][-room:]
    return found


def in_background(work: Callable[[], T], pool: ThreadPoolExecutor | None = None) -> Future[T]:
    """Starts work on another core, with this thread's precision and default device."""
    wide, device = runtime.settings.jax_enable_x64, runtime.settings.jax_default_device

    def alike() -> T:
        with jax.enable_x64(wide), jax.default_device(device):
            return work()

    future = (own := pool or ThreadPoolExecutor(1)).submit(alike)
    if not pool:
        own.shutdown(wait=False)
    return future


sources()  # now, so that a file which is edited later cannot pass for the code that was imported
