"""What would go wrong only on a GPU or a TPU, shown without one."""

import subprocess
import sys
from pathlib import Path

import jax
import pytest
from jax.extend.core import jaxprs_in_params

import bertgp_jax
from bertgp_jax.runs.config.setup import resolve
from tests.own import packing

SWEEP_BESIDE_A_TPU = """
import sys
import bertgp_jax, jax
from jax.extend.backend import register_backend_factory
from bertgp_jax.cli.main import main
from bertgp_jax.sweeps import driver

started = []
register_backend_factory("mock", lambda: started.append(True), priority=-1)  # it finds no device

def no_workers(*_):
    print("before the workers:", started)
    jax.devices()
    print("for later work:", started)
    raise KeyboardInterrupt

driver.local_workers = no_workers
main(["sweep", f"--config={sys.argv[1]}", f"--workdir={sys.argv[2]}", "--config.scenarios=HH"])
"""


def test_a_sweeps_driver_leaves_the_accelerator_to_its_workers(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    config = Path(__file__).parents[2] / "configs/sweep_tpu.py"
    command = [sys.executable, "-c", SWEEP_BESIDE_A_TPU, config, tmp_path]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "before the workers: []" in said and "for later work: [True]" in said, said


def products(jaxpr):
    for equation in jaxpr.eqns:
        if equation.primitive.name in ("dot_general", "conv_general_dilated"):
            yield equation.params["precision"]
        for inner in jaxprs_in_params(equation.params):
            yield from products(inner)


def with_an_encoder(table):
    settings = {"guidance.utilisation": 0.8, "screening.surrogate": "encoder", "encoder.steps": 1}
    return packing(**settings, proposer__steps=1)


def by_nonlinearity(table):
    settings = {"files.train": table, "table.target": "energy", "complexity": "nonlinearity"}
    return bertgp_jax.get_config("formula", settings | {"population_size": 8, "elites": 2})


@pytest.mark.parametrize("config", [with_an_encoder, by_nonlinearity])
def test_every_matrix_product_keeps_float32s_precision(config, table):
    setup = resolve(config(table))
    algorithm = bertgp_jax.algorithm_of(setup.recipe)
    traced = jax.make_jaxpr(lambda key, data: algorithm.step(key, algorithm.init(key, data)))
    found = set(products(traced(jax.random.key(0), setup.task.data).jaxpr))
    assert found == {(jax.lax.Precision.HIGHEST,) * 2}
