"""Process-wide XLA settings: fast CPU loops, a device for each core, the compilation cache."""

import contextlib
import hashlib
import os
import platform
import re
import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src import xla_bridge

_EXTRA_OPTIONS = "--xla_backend_extra_options="
_OPTIONS = (
    # Compile a whole loop nest into one function, however large its arrays are.
    "xla_cpu_small_while_loop_byte_threshold=1000000000",
    # LLVM would unroll the interpreter's short lane loops before it could vectorise them.
    "xla_cpu_disable_loop_unrolling",
)
_too_late = False


class SlowPathWarning(RuntimeWarning):
    """The simulator will give the right results, but several times more slowly than it can."""


def with_cpu_options(flags: str) -> str:
    """`XLA_FLAGS` with our options added. The user's own flags and values stay."""
    words = shlex.split(flags)
    given = [word.removeprefix(_EXTRA_OPTIONS) for word in words if word.startswith(_EXTRA_OPTIONS)]
    options = [option for group in given for option in group.split(",") if option]
    names = {option.partition("=")[0] for option in options}
    missing = [option for option in _OPTIONS if option.partition("=")[0] not in names]
    if not missing:
        return flags
    others = re.sub(re.escape(_EXTRA_OPTIONS) + r"\S*", "", flags).strip()
    return f"{others} {_EXTRA_OPTIONS}{','.join(options + missing)}".strip()


def cores() -> list[int]:
    """The CPU cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def configure() -> None:
    """Sets XLA up for the simulator. Importing the package does this; it starts no back end."""
    global _too_late
    flags = os.environ.get("XLA_FLAGS", "")
    if flags and not flags.lstrip().startswith("-"):  # the name of a file of flags
        return
    if xla_bridge.backends_are_initialized():
        _too_late = with_cpu_options(flags) != flags
        return
    os.environ["XLA_FLAGS"] = with_cpu_options(flags)
    chosen = jax.config.values["jax_num_cpu_devices"] >= 0 or "host_platform_device_count" in flags
    if not chosen:
        jax.config.update("jax_num_cpu_devices", len(cores()))


def prepare() -> None:
    """Before compiling: turns the cache on, and warns if `configure` came too late."""
    enable_cache()
    if _too_late:
        warnings.warn(
            "JAX was running before bertgp_jax was imported, so the simulator will be slower and "
            "may use one core. Import bertgp_jax before the first JAX computation.",
            SlowPathWarning,
            stacklevel=3,
        )


def enable_cache() -> None:
    """Keeps compiled programs on disk, in a folder for this machine.

    `BERTGP_CACHE` names another parent folder, or is `off`. A cache that the user gave JAX
    directly is left as it is.
    """
    setting = os.environ.get("BERTGP_CACHE", "")
    if setting.lower() in ("off", "0") or jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = Path(setting or platformdirs.user_cache_path("bertgp_jax", False)) / _machine()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        warnings.warn(f"compiled programs will not be cached: {error}", stacklevel=2)
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


def exact_devices() -> list[Any]:
    """The CPU cores where there are any: a TPU has no float64, and this work is small."""
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError:
        return jax.local_devices()


@contextlib.contextmanager
def float64() -> Iterator[None]:
    """The precision in which rules are tested and plans are made."""
    with jax.enable_x64(True), jax.default_device(exact_devices()[0]):
        yield


def processor() -> str:
    """The CPU's model name."""
    return _cpu_field("model name") or platform.processor() or platform.machine()


def _machine() -> str:
    """Code compiled for one CPU model can crash another, and home folders are often shared."""
    features = _cpu_field("flags") or _cpu_field("Features") or platform.node()
    return hashlib.sha256(f"{processor()} {features}".encode()).hexdigest()[:16]


def _cpu_field(name: str) -> str:
    try:
        text = Path("/proc/cpuinfo").read_text()
    except OSError:
        return ""
    match = re.search(rf"^{name}\s*: (.*)$", text, re.MULTILINE)
    return match.group(1) if match else ""
