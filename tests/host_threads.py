"""Stands in for the GPU: builds a kernel's very text with the host's compiler, and runs that."""

import ctypes
import functools
import shutil
import subprocess
import tempfile

import jax
import numpy as np
import pytest

from bertgp_jax.backend.threads import launch

_FOLDER = tempfile.TemporaryDirectory(prefix="bertgp-kernels-")
COMPILER = shutil.which("c++")


@functools.cache
def built(source):
    library = tempfile.mktemp(".so", dir=_FOLDER.name)
    flags = ["-O1", "-ffp-contract=off", "-shared", "-fPIC", "-w", "-x", "c++", "-", "-o", library]
    subprocess.run([COMPILER, *flags], input=source, text=True, check=True)
    return ctypes.CDLL(library).kernel


def launch_on_host(kernel):
    function = built(kernel.source)

    def run(*operands):
        results = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), kernel.results)
        arrays = [*map(np.ascontiguousarray, operands), *jax.tree.leaves(results)]
        function(*(ctypes.c_void_p(x.ctypes.data) for x in arrays))
        return jax.tree.map(lambda x: x[..., None].view("u1"), results)

    # As bytes, for the callback's thread would round float64 to its own precision.
    def as_bytes(x):
        return jax.lax.bitcast_convert_type(x if x.dtype != bool else x.astype("u1"), "u1")

    def typed(x, like):
        return x[..., 0].astype(like.dtype) if x.shape[-1] == 1 else x.view(like.dtype)[..., 0]

    shapes = jax.tree.map(
        lambda x: x.update(shape=(*x.shape, x.dtype.itemsize), dtype="u1"), kernel.results
    )
    found = jax.pure_callback(run, shapes, *map(as_bytes, kernel.operands))
    return jax.tree.map(typed, found, kernel.results)


def use(monkeypatch):
    """Where there is a GPU, the tests launch the real kernel."""
    if launch.has_gpu():
        return
    if not COMPILER:
        pytest.skip("needs a GPU or a C++ compiler")
    monkeypatch.setattr(launch, "launch", launch_on_host)
    monkeypatch.setattr(launch, "has_gpu", lambda: True)
