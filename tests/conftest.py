import gc
import importlib.metadata
import os
import random
import tempfile
from pathlib import Path

import pytest

# Three devices show sharding with a remainder. The commands that tests start inherit both.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "3")
# The tests spend most of their time compiling. So, unless XLA's flags are given, XLA optimises less
# and JAX notes no source lines in the programs.
_FLAGS = "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
if importlib.metadata.version("jax").startswith("0.10."):  # later releases refuse this one
    _FLAGS += " --xla_cpu_use_fusion_emitters=false"
if "XLA_FLAGS" not in os.environ:
    os.environ.update(XLA_FLAGS=_FLAGS, JAX_TRACEBACK_IN_LOCATIONS_LIMIT="0")
if "BERTGP_TEST_CACHE" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="bertgp-tests-")
    os.environ["BERTGP_TEST_CACHE"] = _cache.name
os.environ["BERTGP_CACHE"] = os.environ["BERTGP_TEST_CACHE"]

import bertgp_jax  # noqa: E402, F401 (it sets XLA up from those variables)

gc.set_threshold(100_000)  # as the command does: tracing makes many objects


def pytest_make_parametrize_id(val, argname):
    """A workbook's bytes hold the time of day, but all workers must name a test alike."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def shared():
    """Outside reference values, which are not part of the repository."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("../shared/data is absent")
    return path


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A CSV file in which `energy` follows a law, and `kind` a small tree."""
    rng, lines = random.Random(0), ["mass,speed (m/s),<i>colour,energy,kind"]
    for _ in range(120):
        mass, speed, colour = rng.uniform(1, 5), rng.uniform(1, 5), rng.choice(["red", "blue"])
        kind = "r" if colour == "red" else "heavy" if mass > 3 else "light"
        lines.append(f"{mass},{speed},{colour},{mass * speed + 2},{kind}")
    path = tmp_path_factory.mktemp("table") / "data.csv"
    path.write_text("\n".join(lines))
    return path
