"""XLA's own CUDA compiler builds the searches for an H100. This proves compiling, not running.

It needs no GPU, but JAX's CUDA plugin, `ptxas` and NVRTC. `.ci/h100` installs the first two and
runs these tests, which skip elsewhere.
"""

import dataclasses
import functools
import hashlib
import importlib.metadata
import os
import pkgutil
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import topologies

import bertgp_jax
from bertgp_jax import presets
from bertgp_jax.backend.threads import launch, resources
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.cli import doctor
from bertgp_jax.cli.main import main
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import engine_for, problem_of

pytestmark = pytest.mark.skipif("BERTGP_H100" not in os.environ, reason="run it by .ci/h100")

# The H100 SXM, as XLA describes a target.
TARGET = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 12 minor: 9 }
dnn_version_info { major: 9 minor: 8 }
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  clock_rate_ghz: 1.98  core_count: 132  fpus_per_core: 128
  device_memory_size: 84978434048  memory_bandwidth: 3352320000000  l2_cache_size: 52428800
  threads_per_core_limit: 2048  threads_per_block_limit: 1024  threads_per_warp: 32
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_core: 233472
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
}
"""
OF_TABLES = ("formula", "decision_tree")
PRESETS = [module.name for module in pkgutil.iter_modules(presets.__path__)]
# With the same sizes, several presets share a program, which is then compiled once.
SMALL = {"population_size": 16, "elites": 2, "tournament_size": 3}
SMALL_SHOP = {"instances": 2, "trees.max_nodes": 15, "trees.initial_depth": (1, 3)}
KEY = jax.ShapeDtypeStruct((), jax.eval_shape(jax.random.key, 0).dtype)
COMPILED = {}


@functools.cache
def h100s(count):
    assert importlib.metadata.version("jax-cuda12-pjrt") == jax.__version__
    assert jax.devices()[0].platform == "cpu"  # starting JAX loads the plugin
    shape = f"1x1x{count}"
    return topologies.get_topology_desc(
        "h100", "cuda", target_config=TARGET, topology=shape
    ).devices


@pytest.fixture
def gpus(monkeypatch, request):
    """Makes the package see H100s: one, unless the test asks for more."""
    devices, real = h100s(getattr(request, "param", 1)), jax.local_devices
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(
        jax, "local_devices", lambda backend=None: real(backend=backend) if backend else devices
    )
    return devices


def compiled_for(devices, function, *arguments):
    """Compiles a jitted function, and returns the optimised HLO."""
    place = jax.sharding.make_single_device_sharding(devices[0])
    if len(devices) > 1:
        mesh = jax.sharding.Mesh(np.array(devices), ("devices",))
        place = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    placed = jax.tree.map(lambda x: x.update(sharding=place), arguments)
    lowered = function.lower(*placed)
    name = hashlib.sha256(lowered.as_text().encode()).digest()
    if name not in COMPILED:
        # Tuning would time kernels on the device. The other level undoes that of conftest.py.
        options = {"xla_gpu_autotune_level": 0, "xla_backend_optimization_level": 3}
        COMPILED[name] = lowered.compile(options).as_text()
    assert "kind=kLoop" in COMPILED[name] and "callback" not in COMPILED[name]
    return COMPILED[name]


def small(preset, batching, table=None, **changes):
    own = {"files.train": [table], "table.target": "kind"} if preset in OF_TABLES else SMALL_SHOP
    return resolve(bertgp_jax.get_config(preset, SMALL | own | {"batching": batching} | changes))


def search_for(setup):
    """The setup's search, which traces its evaluation only once."""
    search = bertgp_jax.search_of(problem_of(setup.recipe), setup.recipe.stages())
    return dataclasses.replace(
        search, parts=search.parts._replace(score=jax.jit(search.parts.score))
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_each_presets_generation_compiles(preset, gpus, table):
    """A run compiles breeding and evaluation apart, and only evaluation differs by path."""
    first, *others = ["vmap"] if preset in OF_TABLES else ["threads", "vmap"]
    setup = small(preset, first, table)
    searches = {first: search_for(setup)} | {x: search_for(small(preset, x)) for x in others}
    state = jax.eval_shape(searches[first].init, KEY, setup.task.data)
    compiled_for(gpus, jax.jit(searches[first].ask), KEY, state)
    for path, search in searches.items():
        text = compiled_for(
            gpus, search.parts.score, state.population.genomes, (KEY, state.problem)
        )
        assert (launch.TARGET in text) == (path == "threads")


@pytest.mark.parametrize(
    ("preset", "path", "gpus"), [("bert_ssgp", "threads", 1), ("gp", "vmap", 2)], indirect=["gpus"]
)
def test_many_seeds_compile_as_one_program(preset, path, gpus):
    engine = engine_for(small(preset, path))
    state = jax.eval_shape(engine.algorithm.init, KEY)
    states = jax.tree.map(lambda x: x.update(shape=(3, *x.shape)), state)
    seeds, number = jax.ShapeDtypeStruct((3,), jnp.uint32), jax.ShapeDtypeStruct((), jnp.int32)
    text = compiled_for(gpus, jax.jit(engine.many), seeds, states, number, number)
    assert (launch.TARGET in text) == (path == "threads")
    assert ("partition-id" in text) == (len(gpus) == 2)


@pytest.mark.parametrize("gpus", [2], indirect=True)
def test_two_gpus_share_a_generation_in_threads(gpus):
    algorithm = bertgp_jax.algorithm_of(small("gp", "threads").recipe)
    text = compiled_for(gpus, jax.jit(algorithm.step), KEY, jax.eval_shape(algorithm.init, KEY))
    assert launch.TARGET in text and "partition-id" in text


@pytest.mark.parametrize(
    ("scenario", "extended"), [("HH", False), ("large", False), ("HH", True), ("large", True)]
)
def test_the_kernels_spill_no_registers_at_full_size(scenario, extended):
    config = bertgp_jax.get_config(f"gp:{scenario}", {"trees.extended": extended})
    found = doctor.kernels_of(resolve(config))
    print(found)
    assert found["architecture"] == "sm_90" and found["fault"] is None
    assert {each["spilled"] for each in found["each"]} == {0}


def test_a_spill_is_seen_and_a_refusal_is_named():
    def crowded(x):
        def mix(_, values):
            return [a * b for a, b in zip(values, values[1:] + values[:1], strict=True)]

        return sum(jax.lax.fori_loop(0, x[0].astype(int), mix, [*x]))

    traced = jax.make_jaxpr(lambda x: launch.for_each(crowded, x))(jnp.ones((2, 48)))
    (ptx,) = resources.kernels_in(traced.jaxpr)
    roomy, tight = (resources.resources_of(ptx, flags=x) for x in ((), ("--maxrregcount=24",)))
    assert roomy.registers > 48 and not roomy.spilled
    assert tight.registers == 24 and tight.spilled and tight.stack
    with pytest.raises(ThreadError, match="cannot assemble"):
        resources.resources_of("nonsense")


def test_doctor_lists_the_kernels(capsys):
    example = Path(__file__).parents[2] / "examples/own_task.py"
    assert main(["doctor", f"--config={example}", "--config.population_size=16"]) == 0
    text = capsys.readouterr().out
    assert "assembled for sm_90" in text and len(re.findall(r"\d+ registers", text)) == 2
