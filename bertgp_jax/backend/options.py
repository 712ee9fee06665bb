"""Sets XLA up through the environment, when the package is imported. It does not import JAX."""

import os
import re
import sys

from bertgp_jax.backend import machine

DEVICES = "JAX_NUM_CPU_DEVICES"
_OURS = "BERTGP_CPU_DEVICES"
"""Marks a number of devices as our choice, so that a child process makes its own."""
_EXTRA_OPTIONS = re.compile(r"""--xla_backend_extra_options=("[^"]*"|'[^']*'|\S*)""")
_OPTIONS = (
    # Compile a whole loop nest into one function, however large its arrays are.
    "xla_cpu_small_while_loop_byte_threshold=1000000000",
    # LLVM would unroll the interpreter's short lane loops before it could vectorise them.
    "xla_cpu_disable_loop_unrolling",
)
too_late = False
"""Whether JAX had started without our options."""


def with_cpu_options(flags: str) -> str:
    """Adds this package's options to a value of `XLA_FLAGS`. The user's own flags stay."""
    groups = _EXTRA_OPTIONS.findall(flags)
    given = [option for group in groups for option in group.strip("'\"").split(",") if option]
    names = {option.partition("=")[0] for option in given}
    missing = [option for option in _OPTIONS if option.partition("=")[0] not in names]
    if not missing:
        return flags
    others = _EXTRA_OPTIONS.sub("", flags).strip()
    return f"{others} --xla_backend_extra_options={','.join(given + missing)}".strip()


def asked_cores() -> int | None:
    """Returns the user's own `JAX_NUM_CPU_DEVICES`, or None."""
    value = os.environ.get(DEVICES, "")
    return int(value) if value.isdecimal() and value != os.environ.get(_OURS) else None


def configure() -> None:
    """Sets this package's XLA options, and gives JAX a device for each usable core."""
    global too_late
    flags, jax = os.environ.get("XLA_FLAGS", ""), sys.modules.get("jax")
    names_a_file = flags and not flags.lstrip().startswith("-")
    wanted = flags if names_a_file else with_cpu_options(flags)
    if jax and jax._src.xla_bridge.backends_are_initialized():
        too_late = wanted != flags
        return
    os.environ["XLA_FLAGS"] = wanted
    if asked_cores() or "host_platform_device_count" in flags:
        return
    if not jax:
        os.environ[DEVICES] = os.environ[_OURS] = str(machine.cores())
    elif jax.config.jax_num_cpu_devices in (-1, int(os.environ.get(_OURS, -1))):
        jax.config.update("jax_num_cpu_devices", machine.cores())
