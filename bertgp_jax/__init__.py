"""Evolves job-shop scheduling rules by attention-guided genetic programming.

As a library of pure functions::

    import jax
    import bertgp_jax as bertgp

    search = bertgp.bert_ssgp(bertgp.jobshop.problem("HH"))
    first, *keys = jax.random.split(jax.random.key(0), 51)
    state, step = jax.jit(search.init)(first), jax.jit(search.step)
    for key in keys:
        state, info = step(key, state)
    print(search.rules(state))

Or as an application, with a folder that resumes and a test at the end::

    result = bertgp.run(bertgp.get_config("bert_ssgp:HH"), "runs/hh")

Import this package before the first JAX computation: it sets XLA up for the simulator.
"""

import lazy_loader

from bertgp_jax.backend import options

# JAX takes seconds to import, and `--help` needs none of it, so each name loads when it is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

options.configure()
