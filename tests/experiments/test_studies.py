"""Every study runs at a tiny size, and gives its tables from the published results."""

import importlib
import math
import pkgutil
from pathlib import Path

import jax
import pytest

import bertgp_jax
import experiments
from bertgp_jax.domains.jobshop.terminals.named_rules import GENERAL_RULES
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import problem_of
from bertgp_jax.sweeps import driver, jobs
from bertgp_jax.sweeps.plan import cells_of, seeds_of
from experiments.studies.__main__ import STUDIES, main
from experiments.studies.common.markdown import paired_change
from experiments.studies.common.options import TINY
from experiments.studies.common.results import PUBLISHED, Results
from experiments.studies.common.sweeps import shrunk

OPTIONAL = {"deap", "gplearn", "gymnasium", "numba", "pandas", "simpy", "sklearn"}
ROOT = Path(experiments.__file__).parents[1]
MODULES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(ROOT.glob("experiments/**/*.py"))
]


def imported(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name.partition(".")[0] not in OPTIONAL:
            raise
        pytest.skip(f"{error.name} is absent")


def study(name):
    return imported(f"experiments.studies.{name}")


class InThisProcess:
    """A sweep's worker that starts no process, so that the studies share compiled programs."""

    on_cpu = True
    perform = staticmethod(jobs.perform)

    def close(self):
        pass


@pytest.fixture
def tiny(tmp_path, monkeypatch, capsys):
    """Runs a tiny study, and gives the rows of one of its files, and what it printed."""
    monkeypatch.setattr(driver, "local_workers", lambda sweep, count: [InThisProcess()])

    def run(name, file, *words):
        study(name)
        main([name, *map(str, words), "--tiny", f"--workdir={tmp_path}"])
        rows = Results(tmp_path / "results").rows(file)
        if published := Results(PUBLISHED).rows(file):
            assert {*rows[0]} <= {*published[0]}
        return rows, capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", MODULES)
def test_a_module_imports_and_says_what_it_is(name):
    assert imported(name).__doc__


def test_the_command_lists_every_study():
    found = {each.name for each in pkgutil.iter_modules(experiments.studies.__path__)}
    assert found - {"common", "__main__"} == {*STUDIES}


@pytest.mark.parametrize("name", sorted({*STUDIES} - {"brandimarte"}))  # it publishes no file
def test_the_published_results_give_tables(name, capsys):
    study(name)
    main([name, "--table"])
    assert capsys.readouterr().out.count("\n| ") >= 4


@pytest.mark.parametrize("name", ["paper", "gain", "beyond", "guidance", "foresight"])
def test_the_sweeps_are_those_of_the_published_runs(name):
    for part, sweep in study(name).SWEEPS.items():
        runs = Results(PUBLISHED).runs(study(name).FILE, part)
        planned = {(x.method, x.problem, seed) for x in cells_of(sweep) for seed in seeds_of(sweep)}
        assert planned == {(run["method"], run["problem"], run["seed"]) for run in runs}


@pytest.mark.parametrize("name", ["ablation", "control", "explainable"])
def test_the_sweeps_have_as_many_runs_as_are_published(name):
    planned = sum(len(cells_of(x)) * len(seeds_of(x)) for x in study(name).SWEEPS.values())
    assert planned == len(Results(PUBLISHED).rows(study(name).FILE))


@pytest.mark.parametrize(
    "name", ["paper", "gain", "beyond", "guidance", "foresight", "explainable"]
)
def test_every_tiny_sweep_resolves(name):
    assert all(1 <= len(cells_of(shrunk(x))) <= 2 for x in study(name).SWEEPS.values())


def test_a_part_replaces_its_own_rows_where_they_stood(tmp_path):
    results = Results(tmp_path)
    for part, values in (("a", "12"), ("b", "3"), ("a", "4")):
        results.replace("x.csv", [{"part": part, "value": x} for x in values], part=part)
    assert (tmp_path / "x.csv").read_text() == "part,value\na,4\nb,3\n"


@pytest.mark.parametrize(
    "words, message",
    [
        (["arcs"], "needs the folder"),
        (["brandimarte"], "needs the folder"),
        (["improve"], "needs the files"),
        (["beyond", "--only", "large-gp"], "run the part `large` first"),
    ],
)
def test_a_study_says_what_it_lacks(words, message, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*words, "--tiny", f"--workdir={tmp_path}"])
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_signed_encoder_traces():
    config, settings = study("guidance").SWEEPS["encoder"].methods["encoder, 5 steps"]
    recipe = resolve(bertgp_jax.get_config(config, settings | TINY)).recipe
    search, key = bertgp_jax.search_of(problem_of(recipe), recipe.stages()), jax.random.key(0)
    _, info = jax.eval_shape(search.step, key, jax.eval_shape(search.init, key))
    assert info["explained"].shape == ()


@pytest.mark.slow
def test_the_studies_of_the_usual_shop(tiny, monkeypatch):
    """They are one test, and all use KNN-GP on the usual terminals, so that it compiles once."""
    usual = {"trees.terminals": None, "trees.extended": False}
    for key, value in (usual | {"guidance.utilisation": 0, "guidance.scores": "attention"}).items():
        monkeypatch.setitem(TINY, key, value)

    rows, text = tiny("paper", "runs.csv", "--only", "screening")
    assert [(x["method"], x["problem"], x["seed"]) for x in rows] == [
        (method, "HH", seed) for method in ("δ = 1", "δ = 2") for seed in "01"
    ]
    assert "| δ = 2 " in text

    rows, text = tiny("beyond", "beyond.csv", "--only", "best")
    assert [x["simulations"] for x in rows] == ["72", "72"] and "| best " in text

    rows, text = tiny("explainable", "explainable.csv", "--only", "presets")
    assert all(1 <= int(x["terminals"]) <= int(x["nodes"]) for x in rows)
    assert "| the preset short " in text

    rows, text = tiny("guidance", "guidance.csv", "--only", "HH")
    assert [x["seed"] for x in rows] == ["1000", "1001"] * 2 and "Against KNN-GP" in text

    rows, text = tiny("gain", "gain.csv", "--only", "HL")  # here both methods are KNN-GP
    assert [x["seed"] for x in rows] == ["5000", "5001"] * 2 and "+0.0% (+0.0% to +0.0%)" in text

    rows, text = tiny("foresight", "foresight.csv", "--only", "short")
    assert [x["seed"] for x in rows] == ["100", "101"] and "| short, extended " in text

    rows, text = tiny("ablation", "ablation.csv", "--only", "HH")
    assert rows[0]["offered"] == Results(PUBLISHED).rows("ablation.csv")[0]["offered"]
    assert f" {rows[0]['validation']} " in text

    rows, text = tiny("encoder", "encoder.csv", "--only", "fresh")
    assert all(0 <= float(x["accuracy"]) <= 1 for x in rows) and "encoder: default" in text

    rows, text = tiny("attention", "attention.csv")
    published = Results(PUBLISHED).rows("attention.csv")
    assert [x["measure"] for x in rows] == [x["measure"] for x in published]
    assert all(0 <= float(x["mean"]) <= 1 for x in rows if "correlation" not in x["measure"])

    rows, text = tiny("teaching", "foresight.csv")
    methods = ["short, extended", "regret as the surrogate", "regret as the fitness"]
    assert [x["method"] for x in rows[::2]] == methods
    assert all(x["problem"] == "HH" and math.isfinite(float(x["test_objective"])) for x in rows)
    assert all(f"| {method} " in text for method in methods)


@pytest.mark.slow
def test_the_transformer_learns(tiny):
    (row,), text = tiny("learners", "learners.csv", "--only", "transformer")
    untrained = bertgp_jax.jobshop.evaluate(("0 * PT", "0 * PT"), "HH", instances=20, jobs=12)
    assert float(row["test_objective"]) < untrained.mean() / 2 and "| transformer " in text


def test_a_paired_change_by_hand():
    assert paired_change([9, 90, 900], [10, 100, 1000]) == "-10.0% (-10.0% to -10.0%)"
    assert paired_change([1, 3], [2, 2]) == "+0.0% (-50.0% to +50.0%)"


@pytest.mark.slow
def test_general(tiny):
    (row,), text = tiny("general", "general_pairs.csv", "--only", "GENERAL_FLOW")
    assert int(row["nodes"]) <= 30 and float(row["validation_loss"]) < 1.1
    (row,), text = tiny("general", "general.csv", "--only", "test")
    assert float(row["ratio"]) < 1 and "| HH " in text


def test_the_general_pairs_are_those_that_the_study_evolved():
    shipped = {
        name: [GENERAL_RULES[role][name] for role in ("routing", "sequencing")]
        for name in GENERAL_RULES["routing"]
    }
    rows = Results(PUBLISHED).rows("general_pairs.csv")
    assert {row["pair"]: [row["routing"], row["sequencing"]] for row in rows} == shipped


@pytest.mark.slow
def test_history(tiny, monkeypatch):
    monkeypatch.setitem(TINY, "screening.surrogate", "none")  # it compiles sooner
    monkeypatch.setitem(TINY, "validation_instances", 4)
    (row,), text = tiny("history", "history.csv", "--only", "shared-oven")
    assert 0 < float(row["ratio"]) < 2 and "| geometric mean " in text


@pytest.mark.slow
def test_arcs(tiny, shared, monkeypatch):
    monkeypatch.setitem(TINY, "screening.surrogate", "none")  # it compiles sooner
    rows, text = tiny("arcs", "arcs.csv", shared / "arcs", "--only", "best")
    assert [(x["problem"], x["seed"]) for x in rows] == [("gdb1", "110"), ("gdb1", "111")]
    assert "gdb1" in text


@pytest.mark.slow
def test_brandimarte(tiny, shared, monkeypatch):
    monkeypatch.setitem(TINY, "screening.surrogate", "none")  # it compiles sooner
    words = shared / "benchmarks", "--only", "2-fold", "named"
    rows, text = tiny("brandimarte", "brandimarte.csv", *words)
    found = {x["rules"]: float(x["makespan"]) for x in rows if x["instance"] == "Mk01"}
    assert found["CT + MWKR"] == 42 and found["evolved on 5 others"] >= 40
    assert "| CT + MWKR " in text


@pytest.mark.slow
def test_control(tiny):
    (row,), text = tiny("control", "control.csv", "--only", "cartpole")
    assert 1 <= float(row["in_gymnasium"]) <= 500 and "| CartPole-v1 " in text


@pytest.mark.slow
def test_improve(tiny, shared):
    pytest.importorskip("pyjobshop")
    words = shared / "benchmarks/Mk01.fjs", f"--learned={shared / 'learned/fjsp-makespans.csv'}"
    (row,), text = tiny("improve", "improve.csv", *words)
    assert 40 <= float(row["improved"]) <= float(row["named pair"]) and "DANIEL" in text


@pytest.mark.slow
def test_tables(tiny):
    rows, text = tiny("tables", "tables.csv", "--only", "speed", "classes")
    assert [x["method"] for x in rows] == ["bertgp_jax", "gplearn", "CART"]
    assert 0.8 < float(rows[2]["score"]) <= 1 and "| iris " in text
