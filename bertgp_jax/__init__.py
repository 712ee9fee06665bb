"""Evolves job-shop scheduling rules by attention-guided genetic programming.

    import bertgp_jax

    result = bertgp_jax.run(bertgp_jax.get_config("quick:HH"), "runs/quick")

Import this package before the first JAX computation: it sets XLA up for the simulator.
"""

import lazy_loader

from bertgp_jax.backend import options

# JAX takes seconds to import, and `--help` needs none of it, so each name loads when it is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

options.configure()
