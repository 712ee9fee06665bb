"""What `check_contract` catches. The golden tests and the tables' run it on every preset."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.runs.config.loading import PRESETS
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import algorithm_of
from tests.golden import cases
from tests.own import line, packing

pytestmark = pytest.mark.slow


def with_fault(change):
    class Faulty(bertgp_jax.SearchMethod):
        name = "faulty"

        def apply(self, recipe):
            return change(recipe)

    return (packing if change is damaging else line)(Faulty)


def damaging(recipe):
    return recipe.add(around_vary=lambda vary: lambda key, x, y: x._replace(depths=2 * x.depths))


def growing(recipe):
    shift = bertgp_jax.FitnessTransform(
        lambda key, x, p: (p.fitness, jnp.append(x, 0), {}), lambda: jnp.zeros(1)
    )
    return recipe.add(transforms=shift)


def unseeded(recipe):
    return recipe.replace(
        select=lambda key, population, n: jnp.asarray(np.random.randint(8, size=n))
    )


def forgetful(recipe):
    def count(run):  # in an attribute, which no checkpoint holds
        run.count = getattr(run, "count", 0) + 1
        run.memory["count"] = np.array(run.count)

    return recipe.add(during=count)


def retraced(recipe):
    def algorithm(rest):
        usual = algorithm_of(rest)
        return usual._replace(step=lambda key, state: usual.step(jax.jit(lambda k: k)(key), state))

    return recipe.replace(algorithm=algorithm)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (damaging, "is not valid"),
        (growing, "changes its shapes"),
        (unseeded, "two different runs"),
        (forgetful, "resumed run differs"),
        (retraced, "traced again"),
    ],
)
def test_each_kind_of_fault_is_named(fault, complaint):
    with pytest.raises(AssertionError, match=complaint):
        bertgp_jax.check_contract(with_fault(fault), lowering=False)


def test_every_preset_has_its_contract_checked():
    assert set(PRESETS) == {*cases.PRESETS, "formula", "decision_tree", "standard"}


def test_the_standard_preset_keeps_it():
    bertgp_jax.check_contract(bertgp_jax.get_config("standard", cases.SMALL), lowering=False)


@pytest.mark.parametrize("preset", ["bert_ssgp", "formula", "decision_tree"])
def test_an_accelerators_path_lowers_without_float64(preset, monkeypatch, table):
    """This proves lowering, not that it runs there."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    files = {} if preset == "bert_ssgp" else {"files.train": [table], "table.target": "kind"}
    _, task, recipe, _ = resolve(bertgp_jax.get_config(preset, files))
    algorithm, key = algorithm_of(recipe), generation_key(0, 0)
    traced = jax.jit(algorithm.step).trace(key, jax.eval_shape(algorithm.init, key, task.data))
    program = traced.lower(lowering_platforms=("cuda", "tpu")).as_text()
    assert "stablehlo.while" in program
    assert "f64" not in program
