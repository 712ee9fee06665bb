"""Richer decision trees, lists of rules and maps."""

import runpy
import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import entr, rel_entr

import bertgp_jax
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.tables.data.columns import frame_of
from bertgp_jax.domains.tables.data.examples import Target, class_target, examples_of
from bertgp_jax.domains.tables.embeddings import problem as embedding_problem
from bertgp_jax.domains.tables.fit import EmbeddingSettings, TreeSettings
from bertgp_jax.domains.tables.models.model import Front
from bertgp_jax.domains.tables.models.store import save_front
from bertgp_jax.estimators import EvolvedTreeClassifier, RuleClassifier, SymbolicEmbedding
from bertgp_jax.evolution.types import Population
from bertgp_jax.runs.config.setup import resolve

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0, 10, (200, 3)).round(1), columns=[*"abc"])
X = X.assign(kind=RNG.choice([*"pqrs"], 200), flag=RNG.choice(["no", "yes"], 200))
RICH = {"logic": True, "max_variables": 3, "multiway": True}


def round_trip(model, folder):
    """Its file and its exported code predict as it does."""
    save_front(folder / "m.json", Front([model], 0), "y")
    assert bertgp_jax.load_model(folder / "m.json") == model
    (folder / "m.py").write_text(model.export("python"))
    predict = runpy.run_path(str(folder / "m.py"))["predict"]
    np.testing.assert_array_equal([*map(predict, X.to_dict("records"))], model.predict(X))


def test_random_rich_trees_score_as_their_printed_forms_do(tmp_path):
    labels = class_target(np.digitize(X.a + X.b, [7, 12]) + (X.kind == "p"))
    config = TreeSettings(**RICH, max_splits=40).config()
    _, task, recipe, _ = resolve(config, examples_of(frame_of(X), labels))
    genomes = jax.lax.map(recipe.sample, jax.random.split(jax.random.key(0), 150))
    errors, numbers = jax.jit(task.problem(recipe.genome).evaluate)(genomes, task.data)
    population = jax.device_get(Population(genomes, errors, numbers))
    models = [task.model_of(task.splits_of(rows(population, i))) for i in range(150)]
    assert errors[:, 0] == pytest.approx([model.error for model in models], abs=1e-6)
    texts = "".join(map(str, models))
    assert not [x for x in (" and ", " or ", " < ", "elif kind = ", " * ") if x not in texts]
    round_trip(max(models, key=lambda model: model.size), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "size"), [(X.kind, 1), (X.a + 2 * X.b > 15, 2), ((X.a > 7) | (X.c < 2), 2)]
)
def test_each_kind_of_split_is_found_where_it_is_the_answer(labels, size):
    fitted = EvolvedTreeClassifier(**RICH, generations=300, random_state=0).fit(X, labels)
    assert fitted.model_.size == size and fitted.score(X, labels) >= 0.99


def test_a_known_list_of_rules_is_found(tmp_path):
    labels = np.select([(X.a > 6) & (X.kind != "p"), X.b < 3], ["first", "second"], "rest")
    fitted = RuleClassifier(generations=150, random_state=0).fit(X, labels)
    assert fitted.model_.size <= 3 and fitted.score(X, labels) == 1
    assert f"first (confidence 100%, support {np.mean(labels == 'first'):.0%})" in fitted.formula_
    assert "kind != 'p'" in fitted.formula_ and "\nelif " in fitted.formula_
    round_trip(fitted.model_, tmp_path)


def test_class_weights_move_the_boundary():
    rare = RNG.uniform(size=200) < 0.4 * (X.a > 5)
    plain, balanced = (
        EvolvedTreeClassifier(generations=20, max_splits=1, random_state=0, class_weight=weights)
        .fit(X[["a"]], rare)
        .predict(X[["a"]])
        for weights in (None, "balanced")
    )
    assert plain[rare].mean() < 0.5 and balanced[rare].mean() > 0.9


@pytest.mark.parametrize("objective", ["neighbours", "tsne"])
def test_a_maps_cost_equals_a_plain_one(objective):
    inputs, places = RNG.normal(size=(40, 5)), RNG.normal(size=(40, 2))
    given, squares = embedding_problem.neighbourhoods(inputs, inputs), cdist(places, places) ** 2
    if objective == "tsne":
        p, q = np.zeros((40, 40)), (1 - np.eye(40)) / (1 + squares)
        p[np.arange(40), given.near[:, :40]] = given.affinities[:, :40]
        assert np.exp(entr(40 * p).sum(axis=1)) == pytest.approx(8, 1e-3)
        expected = pytest.approx(rel_entr(p, q / q.sum()).sum(), 1e-4)
    else:
        ranks = (cdist(inputs, inputs).argsort().argsort() - 1) / 40
        closeness = (1 - np.eye(40)) / (0.64 * 40 / 36 + squares) ** 3
        expected = pytest.approx(np.average(ranks, 1, closeness).mean(), 1e-4)
    padded = places[np.arange(64) % 40].T
    assert embedding_problem.cost(objective, padded, given, np) == expected
    on_device = jax.tree.map(jax.numpy.asarray, (padded, given))
    assert embedding_problem.cost(objective, *on_device, jax.numpy) == expected


def test_a_map_finds_the_plane_that_holds_the_rows(tmp_path):
    table = X.assign(c=X.c / 100)[[*"abc"]]
    fitted = SymbolicEmbedding(population_size=30, generations=10, random_state=0).fit(table)
    assert sorted(fitted.model_.columns) == ["a", "b"] and fitted.model_.error < 0.1
    assert fitted.transform(table[:3]).shape == (3, 2)
    assert len(fitted.plot(table, X.kind).legends[0].texts) == 4
    round_trip(fitted.model_, tmp_path)


def test_a_maps_memory_does_not_grow_with_the_square_of_the_rows():
    examples = examples_of(frame_of(RNG.normal(size=(100_000, 3))), Target(np.zeros(100_000)))
    tracemalloc.start()
    resolve(EmbeddingSettings().config(), examples)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6
