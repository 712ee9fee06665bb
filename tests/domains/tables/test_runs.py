"""A table in the runner: resumed, swept, reported and explained as a shop is."""

import gc
import json
import shutil
import weakref

import numpy as np
import pandas as pd
import pytest

import bertgp_jax
from bertgp_jax import InputError, Result
from bertgp_jax.cli.main import main
from bertgp_jax.domains.tables.data.columns import frame_of
from bertgp_jax.domains.tables.data.examples import class_target, examples_of
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import search

SMALL = {"population_size": 30, "elites": 10, "generations": 12, "trees.max_nodes": 16}
FORMULA = {"trees.functions": "+,*", "table.target": "energy", "table.ignore": "kind"}
CASES = {
    "formula": ("formula", FORMULA),
    "tree": ("decision_tree", {"table.target": "kind", "table.ignore": "energy"}),
    "classes": ("formula", FORMULA | {"table.target": "kind", "table.ignore": "energy"}),
    "selection": ("formula", FORMULA | {"features.selection": "permutation", "features.runs": 2}),
}


def config_of(case, table, **changes):
    preset, own = CASES[case]
    return bertgp_jax.get_config(preset, SMALL | own | {"files.train": [table]} | changes)


@pytest.mark.parametrize("case", ["formula", "tree"])
@pytest.mark.slow
def test_the_presets_keep_the_contract(case, table):
    bertgp_jax.check_contract(config_of(case, table))


@pytest.mark.parametrize("case", CASES)
def test_a_run_resumes_exactly_and_its_folder_holds_the_tested_model(case, table, tmp_path):
    whole = bertgp_jax.run(config_of(case, table), tmp_path / "whole", progress=False)
    begun = config_of(case, table, generations=2 if case != "selection" else 12)
    bertgp_jax.run(begun, tmp_path / "parts", progress=False)
    (tmp_path / "parts/result.json").unlink()
    resumed = bertgp_jax.run(config_of(case, table), tmp_path / "parts", progress=False)
    assert resumed.summary() | {"seconds": 0, "compile_seconds": 0} == whole.summary() | {
        "seconds": 0,
        "compile_seconds": 0,
    }
    assert Result.load(tmp_path / "whole") == whole
    assert whole.test_objective < 0.2 * min(whole.named_rules.values())

    frame, target = resolve(config_of(case, table)).task.frames["test"]
    for point in whole.front:
        model = bertgp_jax.load_model(f"{tmp_path / 'whole'}#{point['point']}")
        error = model.error_on(model.schema.encode(frame), target.values)
        assert (model.size, error) == (point["complexity"], point["test_objective"])


@pytest.mark.slow
def test_fit_is_the_presets_run(table, tmp_path):
    flags = ["--target=kind", "--ignore=energy"]
    out = f"--out={tmp_path / 'fit.json'}"
    assert main(["fit", str(table), "--trees", "--generations=4", *flags, out]) == 0
    words = ["run", "--config=decision_tree", f"--train={table}", "--config.generations=4"]
    assert main([*words, *flags, f"--workdir={tmp_path}"]) == 0
    assert (tmp_path / "model.json").read_text() == (tmp_path / "fit.json").read_text()
    assert main(["predict", str(tmp_path), str(table), f"--out={tmp_path / 'new.csv'}"]) == 0


@pytest.mark.parametrize("case", ["formula", "tree", "classes"])
def test_a_runs_model_is_explained_in_its_columns_names(case, table, tmp_path, capsys):
    result = bertgp_jax.run(config_of(case, table), tmp_path, progress=False)
    assert main(["explain", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["test_objective_before"] == result.test_objective
    page = (tmp_path / "report.html").read_text()
    assert "mass" in page and "30 held-out rows" in page and "<i>" not in page
    assert ("&lt;i&gt;colour" in page) == (case != "formula")


@pytest.mark.slow
def test_tables_are_swept_and_reported(table, tmp_path):
    methods = {"trees": config_of("tree", table, generations=2)}
    plan = bertgp_jax.Sweep(
        methods=methods, grid={"fit.parsimony": [1, 1e6]}, seeds=2, accelerator="cpu"
    )
    assert not bertgp_jax.sweep(plan, tmp_path, workers=1, progress=False).failed
    usual, stingy = bertgp_jax.report(tmp_path, figures=False).summary
    assert usual["mean"] < stingy["mean"] and stingy["nodes"] == 1
    assert usual["problem"].startswith("decision_tree-") and "table.target=kind" in usual["problem"]


def test_a_changed_table_does_not_resume(table, tmp_path):
    copy = shutil.copy(table, tmp_path)
    bertgp_jax.run(config_of("tree", copy, generations=1), tmp_path / "run", progress=False)
    pd.read_csv(copy).iloc[1:].to_csv(copy, index=False)
    with pytest.raises(InputError, match=r"files\.digest was"):
        bertgp_jax.run(config_of("tree", copy), tmp_path / "run")


def test_a_kept_program_does_not_keep_the_table(table):
    rows = np.random.default_rng(0).normal(size=(40, 2))
    examples = examples_of(frame_of(rows), class_target(rows[:, 0] > 0))
    kept = weakref.ref(examples.inputs)
    search(resolve(config_of("tree", table, elites=9), examples))
    del examples
    gc.collect()
    assert kept() is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table.target": None}, "the column to predict with --target"),
        ({"table.held_out": 0}, "nothing to test on"),
        ({"screening.surrogate": "knn"}, "knn needs recorded decisions.*scenario=formula"),
        ({"simplify.methods": "signs"}, "needs training and validation instances"),
        ({"initial_rules": (("x0",),)}, "made from given rules"),
        ({"files.test": ["other.csv"]}, "config.files.test does not apply"),
        ({"trees.terminals": "x0"}, "--ignore leaves some out"),
        ({"objective": "makespan"}, "known: squared_error"),
    ],
)
def test_what_has_no_meaning_for_a_table_is_refused(changes, message, table):
    with pytest.raises(InputError, match=message):
        bertgp_jax.run(config_of("formula", table, **changes))
