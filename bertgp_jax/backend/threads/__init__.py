"""One GPU thread for each simulation.

Under `vmap` an event loop is thousands of rounds of small kernels, and every lane pays for every
branch. `launch.thread_map` instead prints a scalar function's jaxpr as CUDA C++, so that each
thread runs the whole loop on state of its own. The same text builds with a host's C++ compiler,
which is how the tests check it.
"""
