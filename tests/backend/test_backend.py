import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.backend import machine, options
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.cli.main import build_parser


@pytest.mark.parametrize("size", [1, 2, 7])
@pytest.mark.parametrize("kind", ["cores", "accelerators", "another device"])
def test_sharding_deals_the_rows_out_in_turn_and_gives_them_in_order(size, kind):
    devices = jax.devices("cpu")[1:2] if kind == "another device" else jax.devices("cpu")
    spread = Sharded(lambda x, y: {"sum": x + y, "first": x * 0 + x[0, 0] // 2}, devices)
    spread._on_cores = kind != "accelerators"
    batch = jnp.arange(size * 2).reshape(size, 2)
    result = spread(batch, 10)
    np.testing.assert_array_equal(result["sum"], batch + 10)
    np.testing.assert_array_equal(result["first"][:, 0], np.arange(size) % len(devices))
    np.testing.assert_array_equal(jax.jit(spread)(batch, 10)["sum"], batch + 10)
    assert spread.start(batch, 10)["sum"].shape == (size, 2)
    assert result["sum"].devices() == batch.devices()


def test_the_users_xla_flags_are_kept():
    own = "xla_cpu_small_while_loop_byte_threshold=5,other"
    flags = options.with_cpu_options(f"--xla_backend_extra_options={own} --xla_dump_to=x")
    assert (
        flags == f"--xla_dump_to=x --xla_backend_extra_options={own},xla_cpu_disable_loop_unrolling"
    )
    assert options.with_cpu_options(flags) == flags


def python(code, **variables):
    ours = ("XLA_FLAGS", "JAX_NUM_CPU_DEVICES", "BERTGP_CPU_DEVICES")
    clean = {name: value for name, value in os.environ.items() if name not in ours}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=clean | variables, capture_output=True, text=True, check=True
    )


def test_help_names_every_command_without_importing_jax():
    code = "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules))\n"
    code += "from bertgp_jax.cli.main import main; main(['--help'])"
    *lines, imported = python(code, XLA_FLAGS="--xla_dump_to=/o'brien").stdout.splitlines()
    whole = build_parser().format_help().splitlines()
    assert imported == "False" and lines == whole


@pytest.mark.parametrize("first", ["bertgp_jax, jax", "jax, bertgp_jax"])
def test_importing_gives_each_core_a_device_and_starts_no_back_end(first):
    """The variables are those that a parent on a larger machine would have left."""
    code = (
        f"import {first}; bertgp_jax.run; started = jax._src.xla_bridge.backends_are_initialized()"
    )
    code += "; print(started, len(jax.devices('cpu')))"
    found = python(code, JAX_NUM_CPU_DEVICES="99", BERTGP_CPU_DEVICES="99")
    assert found.stdout.split() == ["False", str(machine.cores())]


WARN = "from bertgp_jax.backend import fast_path; fast_path.warn_if_lost()"


def test_a_caller_who_imports_too_late_is_told():
    assert "import it first" in python(f"import jax; jax.devices(); {WARN}").stderr


def test_a_lost_fast_path_is_warned_of():
    lost = python(WARN, XLA_FLAGS="--xla_disable_hlo_passes=small-while-loop-hoisting")
    assert "SlowPathWarning" in lost.stderr and "kernel by kernel" in lost.stderr


def test_the_cache_is_the_users_and_leaves_jaxs_settings_alone(tmp_path):
    code = f"import jax; {WARN}; print(jax.config.jax_compilation_cache_dir)"
    found = python(code, BERTGP_CACHE="off", XDG_CACHE_HOME=str(tmp_path))
    assert not list(tmp_path.iterdir()) and "Warning" not in found.stderr
    assert python(code, BERTGP_CACHE="", XDG_CACHE_HOME=str(tmp_path)).stdout == "None\n"
    assert list(tmp_path.glob("bertgp_jax/*/*"))


def test_a_cache_that_the_user_gave_jax_holds_only_their_programs(tmp_path):
    code = f"import bertgp_jax, jax; {WARN}; jax.jit(lambda x: x + 1)(1)"
    own = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "BERTGP_CACHE": "off"}
    python(code, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0", **own)
    assert list(tmp_path.glob("jit__lambda*")) and not list(tmp_path.glob("*bertgp*"))
