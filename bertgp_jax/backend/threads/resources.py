"""The registers and stack that a kernel needs, as NVIDIA's assembler `ptxas` reports them.

It assembles the very PTX that a program hands to the driver, and needs no GPU.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.extend.core import jaxprs_in_params

from bertgp_jax.backend.threads import launch
from bertgp_jax.backend.threads.code import ThreadError

H100 = "sm_90"


class Resources(NamedTuple):
    """What each thread of a kernel needs.

    Attributes:
        registers: A thread can have 255 at most, and fewer let more threads run at once.
        stack: The bytes of local memory, which holds the thread's arrays.
        spilled: The bytes that it stores to local memory for want of registers.
    """

    registers: int
    stack: int
    spilled: int


def kernels_in(jaxpr: Any) -> Iterator[str]:
    """Yields the PTX of each kernel that a jaxpr launches, in the order of its equations."""
    for equation in jaxpr.eqns:
        if equation.params.get("target_name") == launch.TARGET:
            yield launch.ptx_in(equation.params["legacy_backend_config"])
        for inner in jaxprs_in_params(equation.params):
            yield from kernels_in(inner)


def local_architecture() -> str:
    """Names the architecture of this machine's GPU, or without one that of an H100."""
    if not launch.has_gpu():
        return H100
    capability = getattr(jax.local_devices()[0], "compute_capability", None)
    return f"sm_{capability.replace('.', '')}" if capability else H100


def ptxas() -> str | None:
    """Finds the assembler in NVIDIA's wheels for CUDA 12 or 13, or else on the PATH."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or ()
    folders = [os.path.join(root, name, "bin") for root in roots for name in ("cu13", "cuda_nvcc")]
    return shutil.which("ptxas", path=os.pathsep.join([*folders, *os.get_exec_path()]))


def resources_of(ptx: str, architecture: str = H100, flags: tuple[str, ...] = ()) -> Resources:
    """Assembles a kernel for a GPU's architecture, with any further flags of `ptxas`.

    Raises:
        ThreadError: If `ptxas` is missing, or refuses the kernel.
    """
    if not (assembler := ptxas()):
        raise ThreadError("ptxas is missing; install this package's extra `cuda` or `cuda13`")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [assembler, "--verbose", f"--gpu-name={architecture}", *flags, "kernel.ptx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # The log has a line for the kernel, and one for each function that it calls.
    units = ("registers", "bytes stack frame", "bytes spill stores")
    registers, stacks, spills = (re.findall(rf"(\d+) {unit}", done.stderr) for unit in units)
    if done.returncode or not (registers and stacks and spills):
        raise ThreadError(f"ptxas cannot assemble the kernel: {done.stderr.strip()[:300]}")
    return Resources(max(map(int, registers)), sum(map(int, stacks)), sum(map(int, spills)))
