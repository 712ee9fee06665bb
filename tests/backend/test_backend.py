import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import sharded


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_sharding_gives_the_rows_of_one_device_in_order(size):
    devices = jax.devices("cpu")
    assert len(devices) > 1
    spread = sharded(
        lambda x, y: {"sum": x + y, "device": x * 0 + jax.lax.axis_index("devices")}, devices
    )
    batch = jnp.arange(size * 2).reshape(size, 2)
    for function in (spread, jax.jit(spread)):
        result = function(batch, 10)
        np.testing.assert_array_equal(result["sum"], batch + 10)
        np.testing.assert_array_equal(result["device"][:, 0], np.arange(size) % len(devices))


def test_the_users_xla_flags_are_kept():
    own = "xla_cpu_small_while_loop_byte_threshold=5,other"
    flags = runtime.with_cpu_options(f"--xla_backend_extra_options={own} --xla_dump_to=x")
    assert (
        flags == f"--xla_dump_to=x --xla_backend_extra_options={own},xla_cpu_disable_loop_unrolling"
    )
    assert runtime.with_cpu_options(flags) == flags


def python(code, **variables):
    clean = {k: v for k, v in os.environ.items() if k not in ("XLA_FLAGS", "JAX_NUM_CPU_DEVICES")}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=clean | variables, capture_output=True, text=True, check=True
    )


def test_importing_gives_each_core_a_device_and_starts_no_back_end():
    code = (
        "import bertgp_jax.cli.main, jax; from jax._src import xla_bridge;"
        "print(xla_bridge.backends_are_initialized(), len(jax.devices('cpu')))"
    )
    assert python(code).stdout.split() == ["False", str(len(runtime.cores()))]


def test_a_caller_who_imports_too_late_is_told():
    code = "import jax; jax.devices(); import bertgp_jax; bertgp_jax.runtime.prepare()"
    assert "SlowPathWarning" in python(code).stderr


def test_the_cache_fills_unless_it_is_off(tmp_path):
    code = "import bertgp_jax as b, jax; b.runtime.enable_cache(); jax.jit(lambda x: x + 1)(1)"
    python(code, BERTGP_CACHE="off", XDG_CACHE_HOME=str(tmp_path))
    assert not list(tmp_path.iterdir())
    python(code, BERTGP_CACHE="", XDG_CACHE_HOME=str(tmp_path))
    assert list(tmp_path.glob("bertgp_jax/*/jit*"))
