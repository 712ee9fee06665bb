"""The command `doctor`, which checks this machine and prints a summary for a bug report."""

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import sys
from argparse import Namespace
from typing import Any

import jax

from bertgp_jax.backend import cache, fast_path, machine, runtime
from bertgp_jax.backend.threads import resources
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.cli.commands import Outcome
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.runs.batching import Sample, Trial
from bertgp_jax.runs.config.loading import get_config
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.engine import engine_for
from bertgp_jax.version import __version__

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy")
_VARIABLES = ("XLA_", "JAX_", "BERTGP_CACHE", "CUDA_VISIBLE", "PJRT_")
_PATHS = {"host": "on the cores", "vmap": "by vmap", "threads": "in GPU threads"}


def doctor(arguments: Namespace, overrides: dict[str, Any]) -> Outcome:
    """Describe this machine, check and time the ways to simulate, and say what to change."""
    setup = resolve(get_config(arguments.config or "gp", overrides))
    sample = Sample(setup)
    trials = {path: sample.trial(path) for path in _PATHS}
    place, slowness = cache.folder(), fast_path.slowness()
    facts: dict[str, Any] = {
        "versions": {"bertgp_jax": __version__, "python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in _PACKAGES},
        "system": f"{platform.platform()}; {machine.processor()}",
        "devices": [device.device_kind for device in jax.local_devices()],
        "cores": machine.core_limits() | {"in use": len(runtime.host_devices())},
        "memory": machine.memory_limits(),
        "cache": place and {"folder": str(place), "bytes": sum(n for _, n in cache.entries(place))},
        "environment": {k: x for k, x in sorted(os.environ.items()) if k.startswith(_VARIABLES)},
        "fast_path": slowness < fast_path.LIMIT,
        "simulations": sample.simulations,
        "paths": {path: trial._asdict() for path, trial in trials.items()},
        "kernels": kernels_of(setup),
    }
    facts["advice"] = _advice(facts, trials)
    return Outcome(facts, _text(facts, trials))


def kernels_of(setup: Setup) -> dict[str, Any] | None:
    """Returns what the setup's GPU kernels need, or why they cannot be built.

    It returns None if the task is no simulation, or if this machine lacks NVIDIA's assembler.
    """
    if "instances" not in setup.task.offers or not resources.ptxas():
        return None
    architecture, threaded = resources.local_architecture(), setup.changed({"batching": "threads"})
    try:
        trace = jax.make_jaxpr(engine_for(threaded).pure_init)
        texts = resources.kernels_in(trace(generation_key(0, 0), setup.task.data).jaxpr)
        needs = [resources.resources_of(ptx, architecture) for ptx in dict.fromkeys(texts)]
    except (ThreadError, NotImplementedError) as error:
        return {"architecture": architecture, "each": [], "fault": str(error).partition("\n")[0]}
    return {"architecture": architecture, "each": [x._asdict() for x in needs], "fault": None}


def _advice(facts: dict[str, Any], trials: dict[str, Trial]) -> list[str]:
    accelerated, threads = runtime.on_accelerator(), trials["threads"].fault or ""
    faulty = [path for path, x in trials.items() if x.fault and path != "threads"]
    has_nvidia = "GPU" not in threads and "simulation" not in threads
    advice = {
        "An NVIDIA driver is here, but JAX does not use it: install the extra `cuda`.": (
            shutil.which("nvidia-smi") and not accelerated
        ),
        "GPU threads fail here. If the extra `cuda` is installed, please report this output.": (
            threads and has_nvidia
        ),
        "The kernels were not built, for the reason above, so a GPU would not use threads.": (
            facts["kernels"] and facts["kernels"]["fault"]
        ),
        f"Please report this output: {' and '.join(faulty)} should work everywhere.": faulty,
        "Event loops run kernel by kernel: check XLA_FLAGS, or install jax 0.12.2.": (
            not facts["fast_path"]
        ),
        "Python 3.12 or later gets a newer jax, which simulates faster.": sys.version_info
        < (3, 12),
        "Without a cache each command compiles anew: set BERTGP_CACHE to a folder of yours.": (
            not facts["cache"]
        ),
        "Some cores are idle: unset JAX_NUM_CPU_DEVICES.": (
            facts["cores"]["in use"] < machine.cores()
        ),
        "A sweep's worker takes about 1 GB, so more memory would let all cores work.": (
            machine.memory() < 1.2e9 * machine.cores()
        ),
    }
    return [text for text, applies in advice.items() if applies]


def _text(facts: dict[str, Any], trials: dict[str, Trial]) -> str:
    def listed(values: dict[str, Any], form: str = "{} {}") -> str:
        return ", ".join(form.format(*entry) for entry in values.items())

    kept, devices = facts["cache"], facts["devices"]
    rows = {
        "versions": listed(facts["versions"]),
        "system": facts["system"],
        "devices": f"{len(devices)} × {devices[0]}",
        "cores": listed(facts["cores"]),
        "memory": listed({k: x / 1e9 for k, x in facts["memory"].items()}, "{} {:.1f} GB"),
        "cache": f"{kept['folder']}, {kept['bytes'] / 1e6:.0f} MB" if kept else "off",
        "environment": listed(facts["environment"], "{}={}"),
        "event loops": "one function each" if facts["fast_path"] else "kernel by kernel",
    }
    lines = [f"{name:13}{text}" for name, text in rows.items()]
    lines += ["", f"{facts['simulations']:,} simulations of random rules"]
    for path, (seconds, fault) in trials.items():
        agrees = "" if path == "host" else ", and agrees"
        found = f"{1e3 * seconds:,.1f} ms{agrees}" if seconds else f"not used: {fault}"
        lines.append(f"  {_PATHS[path]:16}{found}")
    if kernels := facts["kernels"]:
        lines += ["", f"The threads' kernels, assembled for {kernels['architecture']}"]
        form = "  {registers:3} registers, {stack:6,} bytes of stack, {spilled:,} spilled"
        lines += [form.format(**each) for each in kernels["each"]]
        lines += [f"  not built: {kernels['fault']}"] if kernels["fault"] else []
    return "\n".join([*lines, "", *(facts["advice"] or ["Nothing needs to change."])])
