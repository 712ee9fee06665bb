"""The estimators, the explainers and the commands. One file, so that they share their programs."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bertgp_jax
from bertgp_jax import InputError, InputWarning
from bertgp_jax.cli.main import main
from bertgp_jax.estimators import (
    EvolvedTreeClassifier,
    RuleClassifier,
    SymbolicClassifier,
    SymbolicEmbedding,
    SymbolicFeatures,
    SymbolicRegressor,
)

SMALL = {"population_size": 60, "functions": ("+", "-", "*", "/", "sin"), "max_nodes": 15}
FLAGS = ["--population-size=60", "--functions=+,-,*,/,sin", "--max-nodes=15", "--generations=40"]
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "mass": RNG.uniform(1, 5, 120),
        "speed (m/s)": RNG.uniform(1, 5, 120),
        "noise": RNG.normal(size=120),
        "colour": RNG.choice(["red", "green", "blue"], 120),
    }
)
ENERGY = 0.5 * TABLE["mass"] * TABLE["speed (m/s)"] ** 2
KIND = np.where(TABLE["colour"] == "red", "r", np.where(TABLE["mass"] > 3, "heavy", "light"))


def regressor(**settings):
    return SymbolicRegressor(**SMALL | {"generations": 60, "random_state": 0} | settings)


@pytest.mark.parametrize(
    "estimator",
    [
        SymbolicRegressor(**SMALL, generations=3),
        SymbolicClassifier(**SMALL, generations=3),
        EvolvedTreeClassifier(generations=5),
        RuleClassifier(generations=5, max_rules=3),
        SymbolicEmbedding(population_size=12, generations=1, max_nodes=7),
        SymbolicFeatures(**SMALL, generations=1, n_components=2),
    ],
    ids=lambda each: type(each).__name__,
)
@pytest.mark.slow
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_law_is_recovered_with_its_columns_names():
    fitted = regressor().fit(TABLE, ENERGY)
    assert sorted(fitted.formula_.translate({40: None, 41: None}).split(" * ")) == [
        "0.5",
        "`speed m/s`",
        "`speed m/s`",
        "mass",
    ]
    sizes, errors = ([getattr(m, key) for m in fitted.front_] for key in ("size", "error"))
    assert sizes == sorted(set(sizes)) and errors == sorted(errors, reverse=True)
    assert (sizes[0], errors[0]) == (1, pytest.approx(ENERGY.var(ddof=0), rel=0.01))
    fitted.model_ = fitted.front_[1]
    assert np.mean((fitted.predict(TABLE) - ENERGY) ** 2) == pytest.approx(errors[1])


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1.7e9)])
def test_columns_and_targets_beyond_float32_are_fitted(factor, offset):
    x = RNG.uniform(0, 1, (100, 2))
    X, y = x * factor + offset, (3 * x[:, 0] + np.sin(2 * x[:, 1])) * factor + offset
    assert regressor().fit(X, y).score(X, y) > 0.99


def test_many_rows_refine_the_constants():
    X = RNG.normal(size=(2000, 2))
    y = X @ [2.0, -3.0] + RNG.normal(size=2000)
    least = np.linalg.lstsq(np.c_[X, np.ones(2000)], y)[1][0] / 2000
    assert regressor(generations=20).fit(X, y).model_.error <= least * 1.003


def test_pipelines_and_grid_searches_work():
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"), regressor(generations=5)
    )
    grid = {"symbolicregressor__parsimony": [1e5, 1.0]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(TABLE.iloc[:, :3], ENERGY)
    assert search.best_params_ == {"symbolicregressor__parsimony": 1.0}
    assert "mass" in search.best_estimator_[-1].formula_


def test_a_time_limit_ends_a_search():
    assert regressor(generations=10**6, time_limit=0).fit(TABLE, TABLE["noise"] ** 3).model_.size


@pytest.mark.slow
def test_permutation_selects_the_features_that_matter():
    X = RNG.normal(size=(120, 15))
    y = X[:, 4] * X[:, 11] + 0.05 * RNG.normal(size=120)
    fitted = regressor(feature_selection="permutation", selection_runs=4).fit(X, y)
    ranked = sorted(fitted.importances_, key=fitted.importances_.get)
    assert set(ranked[-2:]) == set(fitted.model_.columns) == {"x4", "x11"}
    selected = {name for name, value in fitted.importances_.items() if value > 0}
    assert {name for model in fitted.front_ for name in model.columns} <= selected != set(ranked)
    assert fitted.score(X, y) > 0.99


@pytest.mark.parametrize(
    "settings",
    [{"size_control": "double_tournament", "guidance": 0.8}, {"size_control": "spea2"}],
    ids=str,
)
@pytest.mark.slow
def test_other_searches_find_a_small_tree(settings):
    fitted = EvolvedTreeClassifier(max_splits=3, generations=15, random_state=0, **settings)
    assert fitted.fit(TABLE, KIND).score(TABLE, KIND) > 0.95


@pytest.mark.slow
def test_classifiers_read_nominal_columns():
    tree = EvolvedTreeClassifier(random_state=0).fit(TABLE, KIND)
    assert tree.formula_.splitlines()[:2] == ["if colour = 'red':", "    r (100%)"]
    assert (tree.model_.size, tree.score(TABLE, KIND)) == (2, 1)
    formulas = SymbolicClassifier(**SMALL, generations=30, random_state=0).fit(TABLE, KIND)
    assert formulas.score(TABLE, KIND) > 0.95
    assert "[colour = 'red']" in formulas.formula_.splitlines()[2]
    with pytest.warns(InputWarning, match="never saw, such as 'pink'"):
        assert "r" not in tree.predict(TABLE.assign(colour="pink"))
    codes = np.arange(90)[:, None] % 5
    coded = EvolvedTreeClassifier(nominal=[0], random_state=0).fit(codes, codes[:, 0] == 2)
    assert coded.formula_.startswith("if x0 = '2':")


@pytest.mark.parametrize(
    ("settings", "table", "cause"),
    [
        ({"functions": ["sine"]}, TABLE, "did you mean 'sin'"),
        ({"population_size": 10**9}, TABLE, "population_size must lie in 2..5,000"),
        ({"guidance": "much"}, TABLE, "guidance must be a number"),
        ({"nominal": ["mas"]}, TABLE, "did you mean 'mass'"),
        ({}, TABLE.assign(mass=np.nan), "'mass' holds NaN"),
        ({}, TABLE.assign(mass=np.inf), "'mass' holds infinity"),
        ({}, TABLE.assign(day=pd.Timestamp(0)), "'day' holds datetime64"),
    ],
)
def test_mistakes_are_named(settings, table, cause):
    with pytest.raises(InputError, match=cause):
        regressor(**settings).fit(table, ENERGY)


@pytest.mark.slow
def test_the_global_explainer_recovers_a_black_box():
    found = bertgp_jax.explain_globally(lambda rows: KIND, TABLE)
    assert [each.model.size for each in found.front] == [0, 1, 2]
    assert found.front[0].fidelity < found.front[1].fidelity < 0.9 < found.fidelity
    ranges = bertgp_jax.explain_globally(lambda rows: rows["mass"], TABLE, bins=2).model
    assert (ranges.columns, ranges.classes[0][:7]) == (
        ["mass"],
        f"up to {TABLE['mass'].median()}"[:7],
    )
    lots = np.random.default_rng(1).integers(0, 2, 120)
    unfaithful = bertgp_jax.explain_globally(lambda rows: np.eye(2)[lots], TABLE).front[-1]
    assert unfaithful.fidelity < 0.7 < 1 - unfaithful.model.error


def test_the_local_explainer_finds_the_formula_that_holds_nearby():
    table = TABLE.astype({"colour": "category"})

    def box(rows):
        assert rows["colour"].dtype == table["colour"].dtype
        return np.where(rows["colour"] == "red", rows["mass"] ** 2, 3 * rows["noise"])

    settings = SMALL | {"samples": 100, "generations": 30}
    for colour, formula in (("red", "mass * mass"), ("blue", "3 * noise")):
        row = table[table["colour"] == colour].iloc[0]
        found = bertgp_jax.explain_locally(box, row, table, **settings)
        assert (str(found.model), found.fidelity) == (formula, pytest.approx(1))
    X = TABLE.iloc[:, :3].to_numpy()
    noise = bertgp_jax.explain_locally(
        lambda x: np.random.default_rng(0).normal(size=len(x)), X[0], X, parsimony=0, **settings
    )
    assert noise.front[-1].fidelity < 0.05
    assert noise.model.size < noise.front[-1].model.size  # the check refuses the closest fit
    for predict, x, cause in ((np.sum, X[0], r"shape \(\)"), (np.sin, X[0, :2], "row of 3 values")):
        with pytest.raises(InputError, match=cause):
            bertgp_jax.explain_locally(predict, x, X)


def test_fit_saves_what_predict_and_export_load(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = TABLE.assign(id=[f"=row{i}" for i in range(120)], y=ENERGY, kind=KIND)
    table.loc[3, "noise"], table.loc[5, "y"] = np.nan, np.nan
    table.to_csv("data.csv", sep=";", decimal=",", index=False)
    assert main(["fit", "data.csv", "--target=Y", "--ignore=kind", *FLAGS, "--json"]) == 0
    out, err = capsys.readouterr()
    found = json.loads(out)
    assert (found["training_rows"], found["held_out_rows"]) == (89, 30)
    assert found["front"][found["chosen"] - 1]["held_out"]["r2"] == pytest.approx(1)
    assert "1 rows without 'y', the first on line 7" in err and "text column 'id'" in err

    table[["speed (m/s)", "id", "mass"]].to_excel("new.xlsx", index=False)
    assert main(["predict", "data.model.json", "new.xlsx", "--out=out.csv"]) == 0
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [float(row["prediction"]) for row in rows] == pytest.approx(list(ENERGY))
    assert main(["export", "--model=data.model.json#1", "--out=constant.py"]) == 0
    assert f"output_0 = {float(found['front'][0]['formula'])}" in Path("constant.py").read_text()

    assert main(["fit", "data.csv", "--target=kind", "--trees", "--out=tree.json"]) == 0
    out = capsys.readouterr().out
    assert "held-out f1" in out and "if colour = 'red':" in out
    assert main(["predict", "tree.json", "data.csv"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert np.mean([row["prediction"] == row["kind"] for row in rows]) > 0.95
    assert rows[0]["id"] == "'=row0" and rows[0][f"probability of {KIND[0]}"] == "1"


def test_the_package_and_its_commands_need_no_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None\n"
    code += "import bertgp_jax.cli.main, bertgp_jax.estimators"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith("needs: pip install 'scikit-learn>=1.6'\n")
