"""What users have stored must open in every later release. Add samples; never edit them."""

import shutil
from pathlib import Path

import pytest

import bertgp_jax
from bertgp_jax import Result
from bertgp_jax.runs.attention import champion_attention
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.store.folder import Record
from bertgp_jax.sweeps.config import get_sweep

SAMPLES = Path(__file__).parents[1] / "samples"
RUN = "runs/quick/HH-test_instances-5-a00d6b47/seed-0"
SETTINGS = {
    "generations": 1,
    "population_size": 4,
    "elites": 1,
    "test_instances": 5,
    "trees.max_nodes": 7,
    "screening.situations": 2,
    **{"encoder.width": 8, "encoder.feed_forward": 8, "encoder.steps": 2},
}


@pytest.fixture
def sweep(tmp_path):
    return shutil.copytree(SAMPLES / "sweep_v1", tmp_path / "sweep")


def test_a_version_1_sweep_reports_and_counts_as_finished(sweep):
    (run,) = bertgp_jax.report(sweep).runs
    assert (run["routing"], run["sequencing"]) == bertgp_jax.read_rules(sweep / RUN)
    plan = bertgp_jax.Sweep(methods={"quick": "quick"}, seeds=1, settings=SETTINGS)
    assert len(bertgp_jax.sweep(plan, sweep, dry_run=True).finished) == 1


@pytest.mark.filterwarnings("ignore:.*began with another")
def test_a_version_1_run_opens_tests_the_same_and_resumes(sweep):
    stored = Result.load(sweep / RUN)
    assert len(champion_attention(sweep / RUN).labels) == stored.history[-1]["champion_nodes"]
    config = bertgp_jax.get_config("quick", SETTINGS | {"generations": 2})
    result = bertgp_jax.run(config, sweep / RUN, progress=False)
    assert result.history[:2] == stored.history
    assert result.generations == 2 and result.named_rules.items() >= stored.named_rules.items()


@pytest.mark.filterwarnings("ignore:.*began with another")
@pytest.mark.parametrize("checkpoint", [2, 3])
def test_a_tables_run_opens_and_resumes(checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / f"table_run_v{checkpoint}", tmp_path / "sample"))
    stored = Result.load("run")
    assert bertgp_jax.load_model("run").predict([[1, 0], [9, 0]]).tolist() == ["small", "large"]
    settings = {"files.train": "data.csv", "table.target": "kind", "generations": 3}
    config = bertgp_jax.get_config("decision_tree", settings | {"population_size": 8, "elites": 2})
    resumed = bertgp_jax.run(config, "run", progress=False)
    assert resumed.history[:3] == stored.history and resumed.generations == 3
    assert resumed.front == bertgp_jax.run(config, progress=False).front


@pytest.mark.filterwarnings("ignore:.*began with another", "ignore::bertgp_jax.InputWarning")
def test_a_version_1_sweep_on_a_shop_keeps_the_meaning_of_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "shop_sweep_v1", tmp_path / "sample"))
    (path,) = Path("sweep").glob("runs/*/*/seed-0")
    stored, plan = Result.load(path), get_sweep("sweep.py")
    assert len(bertgp_jax.sweep(plan, "sweep", dry_run=True).finished) == 1
    (row,) = bertgp_jax.retest("sweep", plugins=[plan], progress=False).runs
    assert row["test_objective"] == pytest.approx(stored.test_objective)

    for generations in (2, 3):  # the second time, its config.json has version 2
        config = bertgp_jax.get_config("gp", plan.settings | {"generations": generations})
        result = bertgp_jax.run(config, path, progress=False)
        assert (result.history[:2], result.objective) == (stored.history, stored.objective)
        assert result.named_rules.items() >= stored.named_rules.items()
    with pytest.raises(bertgp_jax.InputError, match="say how to read the priorities"):
        resolve(config)  # a new run reads the same files by today's rules


def test_a_version_2_config_opens_with_its_code(tmp_path):
    shutil.copy(SAMPLES / "config_v2.json", tmp_path / "config.json")
    record = Record.load(tmp_path)
    assert record.config["plugins"] == [*record.code.written] == ["Simulation packing"]
    assert record.code.traced.keys() == {"search", "test"}
