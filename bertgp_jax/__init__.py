"""Evolves job-shop scheduling rules by attention-guided genetic programming.

    import bertgp_jax

    result = bertgp_jax.run(bertgp_jax.get_config("quick:HH"), "runs/quick")

Import this package before the first JAX computation: it sets XLA up for the simulator.
"""

import importlib.util
from typing import Any

import lazy_loader

from bertgp_jax import compat
from bertgp_jax.backend import options

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """A public name or a subpackage. JAX takes seconds to import, and `--help` needs none of it."""
    if name in __all__:
        return _public(name)
    if name.startswith("_") or not importlib.util.find_spec(f"{__name__}.{name}"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for each in __all__:  # so that the subpackage has its modules as attributes
        _public(each)
    return importlib.import_module(f"{__name__}.{name}")


options.configure()
compat.install()
