"""Compiles a kernel with NVRTC, and embeds it in the XLA program that is being traced.

The launch is a custom call that is internal to XLA, and may change. So a run checks it before it
relies on it; see `runs/batching.py`.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax

from bertgp_jax.backend.batching import batch_size
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.backend.threads.kernel import Kernel, kernel_of

TARGET = "__gpu$xla.gpu.ptx"
"""The name of XLA's custom call that launches a kernel."""
BLOCK = 64
"""Threads in a block. Small blocks spread a small batch over more of the GPU."""
PTX_VERSION = "7.0"
"""NVRTC declares its own newest version, which older drivers refuse. Our kernels need no more."""
# Without fused multiply-adds and subnormal numbers, it rounds as XLA does on a CPU.
_OPTIONS = (b"--gpu-architecture=compute_75", b"--fmad=false", b"--ftz=true", b"-w")


def thread_map(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    """`thread_map(f, n)(*shared)` stacks `f(i, *shared)` for each `i` below `n`, a thread for each.

    It works under `jit`, `scan` and `vmap`, which starts more threads. `f` must take its traced
    arrays as arguments, and pick its own part of them with `row`.

    Raises:
        ThreadError: While tracing, if the function cannot be printed or compiled.
    """

    @jax.custom_batching.custom_vmap
    def mapped(*shared: Any) -> Any:
        return launch(kernel_of(function, count, shared))

    @mapped.def_vmap
    def more_threads(size: int, is_batched: Any, *shared: Any) -> tuple[Any, Any]:
        def one(index: Array, *every: Any) -> Any:
            def own(x: Array, has_axis: bool) -> Array:
                return row(x, index // count) if has_axis else x

            return function(index % count, *jax.tree.map(own, list(every), list(is_batched)))

        results = thread_map(one, size * count)(*shared)
        split = jax.tree.map(lambda x: x.reshape(size, count, *x.shape[1:]), results)
        return split, jax.tree.map(lambda _: True, split)

    return mapped


def for_each(function: Callable[[Any], Any], batch: Any) -> Any:
    """Maps a function over the first axis of a pytree, with a thread for each row."""
    return thread_map(lambda i, every: function(row(every, i)), batch_size(batch))(batch)


def for_all_pairs(function: Callable[..., Any], first: Any, second: Any, *tables: Any) -> Any:
    """Returns the `[m, n]` results of `function(first[i], second[j], *(x[i, j] for x in tables))`.

    Neighbouring threads share `i`. Where `first` holds rules, they thus run the same instructions.
    """
    m, n = batch_size(first), batch_size(second)

    def one(k: Array, first: Any, second: Any, tables: Any) -> Any:
        return function(row(first, k // n), row(second, k % n), *row(row(tables, k // n), k % n))

    results = thread_map(one, m * n)(first, second, tables)
    return jax.tree.map(lambda leaf: leaf.reshape(m, n, *leaf.shape[1:]), results)


def row(batch: Any, index: Array) -> Any:
    """Returns `leaf[index]` for each leaf of a pytree. In a thread it copies nothing."""
    take = functools.partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
    return jax.tree.map(lambda leaf: take(leaf, index), batch)


def launch(kernel: Kernel) -> Any:
    """Compiles a kernel, calls it in the program that is being traced, and returns its results."""
    text = re.sub(r'[^ -~]|["\\]', lambda found: f"\\{ord(found[0]):02X}", ptx(kernel.source))
    config = (
        f'{{name = "kernel", kernel_type = "ptx", kernel_data = "{text}", '
        f"grid_x = {-(-kernel.count // BLOCK)}, grid_y = 1, grid_z = 1, "
        f"block_x = {BLOCK}, block_y = 1, block_z = 1, shared_mem_bytes = 0}}"
    )
    leaves, structure = jax.tree.flatten(kernel.results)
    call = jax.ffi.ffi_call(TARGET, leaves, custom_call_api_version=2, legacy_backend_config=config)
    return jax.tree.unflatten(structure, call(*kernel.operands))


def ptx_in(config: str) -> str:
    """Returns the PTX that `launch` wrote into a custom call's config."""
    text = config.partition('kernel_data = "')[2].partition('"')[0]
    return re.sub(r"\\(..)", lambda found: chr(int(found[1], 16)), text)


def has_gpu() -> bool:
    """Whether JAX's default back end is a CUDA GPU."""
    return "cuda" in jax.local_devices()[0].client.platform_version.lower()


def nvrtc_version() -> tuple[int, ...] | None:
    """Returns NVRTC's version, or None if it is not installed."""
    try:
        from cuda.bindings import nvrtc  # an extra

        return tuple(nvrtc.nvrtcVersion()[1:])
    except (ImportError, RuntimeError, OSError):
        return None


@functools.lru_cache(16)
def ptx(source: str) -> str:
    """Compiles CUDA C++ to PTX with NVRTC, which needs no GPU."""
    if nvrtc_version() is None:
        raise ThreadError("NVRTC is missing; install this package's extra `cuda` or `cuda13`")
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(_OPTIONS), list(_OPTIONS))
    compiled = status == nvrtc.nvrtcResult.NVRTC_SUCCESS
    size = nvrtc.nvrtcGetPTXSize if compiled else nvrtc.nvrtcGetProgramLogSize
    output = b" " * size(program)[1]
    (nvrtc.nvrtcGetPTX if compiled else nvrtc.nvrtcGetProgramLog)(program, output)
    nvrtc.nvrtcDestroyProgram(program)
    if not compiled:
        raise ThreadError(f"NVRTC cannot compile the kernel: {output.decode()[:300]}")
    return for_old_drivers(output.decode().rstrip("\0"))


def for_old_drivers(text: str) -> str:
    """Declares PTX to be of `PTX_VERSION`, and drops the hints that this version does not know.

    A hint, or pragma, changes no result, and that version has only `nounroll`. NVRTC adds later
    ones, such as `used_bytes_mask`, and not the same ones each time that it compiles a source.
    """
    text = re.sub(r'^\s*\.pragma "(?!nounroll")[^"]*";\n', "", text, flags=re.MULTILINE)
    return re.sub(r"^\.version \S+", f".version {PTX_VERSION}", text, count=1, flags=re.MULTILINE)
