"""Programs written against 2dc8ca9 keep working. Its plug-ins are among the golden tests."""

import dataclasses
import importlib
import pickle

import jax
import jax.numpy as jnp
import pytest

import bertgp_jax
from tests.golden import cases

NAMES = {
    "": "Function InputError InputWarning Method NamedScenario Objective Operator Result Scenario "
    "Sweep Terminal evaluate explain explain_globally explain_locally export from_arrays "
    "get_config load_model read_rules report run run_seeds schedule sweep __version__",
    ".evolution.algorithm": "evolution",
    ".evolution.breeding": "breed mixture with_elites learning",
    ".evolution.judging": "Judge judged memoryless on places",
    ".evolution.types": "Algorithm Breeder Model Problem Setting Surrogate",
    ".jobshop.instance": "Instance",
    ".jobshop.streams": "uniforms",
    ".jobshop.terminals": "Candidates",
    ".methods.attention": "guided guided_crossover guided_mutation",
    ".runs.build": "build_algorithm build_problem",
    ".surrogates.screening": "nearest_neighbours scored_by screened",
    ".sweeps.config": "SWEEPS",
    ".trees.sampling": "TreeSpace",
    ".trees.tree": "Tree member with_member",
    ".trees.variation": "TreeOperator",
}


@pytest.mark.parametrize("path", NAMES)
def test_its_names_can_be_imported(path):
    assert set(NAMES[path].split()) <= set(dir(importlib.import_module(f"bertgp_jax{path}")))


def test_its_modules_are_attributes_and_no_others_are():
    assert bertgp_jax.jobshop.streams.uniforms is bertgp_jax.backend.streams.uniforms
    assert not hasattr(bertgp_jax, "absent") and not hasattr(bertgp_jax.trees, "absent")


@pytest.mark.slow
def test_the_method_of_its_manual_runs(capsys):
    exec((cases.SAMPLES / "method_v1.py").read_text(), {})
    assert float(capsys.readouterr().out) == pytest.approx(1724.4765)  # as it printed then


def test_its_wrappers_hand_on_what_they_fit():
    from bertgp_jax.evolution.judging import judged, memoryless

    from bertgp_jax.evolution.breeding import learning, stateless
    from bertgp_jax.evolution.types import Breeder, Model, Population

    def make(total):
        def inner(ranked):
            return Breeder(stateless, lambda key, state, *_: (ranked.fitness + total, state, {}))

        return judged([memoryless(lambda key, known: -known.fitness)], inner)

    model = Model(lambda key, known: 0, lambda key, _, known: (known.fitness.sum(), {}))
    breeder, key = learning("total", model, make), jax.random.key(0)
    known = Population(jnp.zeros(2), jnp.array([[1.0], [2.0]]))
    assert breeder.propose(key, breeder.init(key, known), known, 2)[0].tolist() == [2, 1]


def test_a_result_has_its_two_rules_as_fields():
    (path,) = (cases.SAMPLES / "sweep_v1").glob("runs/*/*/seed-0")
    changed = dataclasses.replace(bertgp_jax.Result.load(path), routing="PT")
    assert changed.rules["routing"] == dataclasses.asdict(changed)["routing"] == "PT"


def test_a_model_that_a_user_pickled_finds_its_classes():
    model = bertgp_jax.load_model(cases.SAMPLES / "tree_v1.model.json")
    text = (
        pickle.dumps(model, 0).replace(b"domains.tables", b"tabular").replace(b"genomes", b"trees")
    )
    assert b"bertgp_jax.tabular.model" in text and pickle.loads(text) == model
