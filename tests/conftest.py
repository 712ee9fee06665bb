import os
import tempfile
from pathlib import Path

import pytest

# Three devices show sharding with a remainder. The commands that tests start inherit both.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "3")
if "BERTGP_TEST_CACHE" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="bertgp-tests-")
    os.environ["BERTGP_TEST_CACHE"] = _cache.name
os.environ["BERTGP_CACHE"] = os.environ["BERTGP_TEST_CACHE"]

from bertgp_jax.backend import runtime

runtime.enable_cache()


@pytest.fixture(scope="session")
def shared():
    """Outside reference values, which are not part of the repository."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("../shared/data is absent")
    return path
