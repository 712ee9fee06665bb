import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

import bertgp_jax
from bertgp_jax import InputError, Result
from bertgp_jax.cli.main import main
from bertgp_jax.io.locks import locked
from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.store import checkpoint
from bertgp_jax.sweeps import store
from tests.reference import words
from tests.runs import test_stored_formats

ROOT = Path(__file__).parents[2]
# Those of the stored run, so that the two share their programs.
SETTINGS = test_stored_formats.SETTINGS | {"generations": 4, "checkpoint_seconds": 0}
FLAGS = ["--config=quick", *(f"--config.{key}={value}" for key, value in SETTINGS.items())]

DIES_IN_ITS_THIRD_CHECKPOINT = """
import os, signal, sys
from bertgp_jax.cli.main import main

partial, real, seen = os.path.join(sys.argv[1], ".checkpoint.npz.partial"), os.fsync, []

def fsync(descriptor):
    seen.extend([1] * os.path.exists(partial))
    if len(seen) == 3:
        os.truncate(partial, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
    real(descriptor)

os.fsync = fsync
main(["run", "--workdir", *sys.argv[1:]])
"""


def config(**changes):
    return bertgp_jax.get_config("quick", SETTINGS | changes)


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.name != ".lock"}


def essence(path):
    """All that a run leaves, but for its times."""
    result = Result.load(path)
    arrays, _ = checkpoint.load(path / "checkpoint.npz")
    return (
        result.summary() | {"seconds": 0, "compile_seconds": 0},
        [row | {"seconds": 0} for row in result.history],
        {name: array.tobytes() for name, array in arrays.items()},
        (path / "population.csv").read_text(),
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("finished")
    bertgp_jax.run(config(), path, progress=False)
    return path


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_folder_holds_the_whole_run(finished):
    files = contents(finished)
    result, record = json.loads(files["result.json"]), json.loads(files["config.json"])
    assert (result["format_version"], result["simulations"]) == (1, 5 * 4 * 2)
    assert (record["config"]["objective"], record["versions"]["numpy"]) == (
        "total_tardiness",
        np.__version__,
    )
    metrics = list(csv.DictReader(files["metrics.csv"].decode().splitlines()))
    population = list(csv.DictReader(files["population.csv"].decode().splitlines()))
    assert (len(metrics), len(population)) == (5, 4)
    for row in (metrics[-1], population[0]):
        assert (row["routing"], row["sequencing"]) == bertgp_jax.read_rules(finished)
    assert files["convergence.png"].startswith(b"\x89PNG")
    weights, header = checkpoint.load(finished / "encoder.npz")
    assert weights["params/token"].shape == (len(header["tokens"]), header["width"])
    assert weights["params/token"].any()


def test_the_test_result_is_what_evaluate_gives(finished):
    found = bertgp_jax.evaluate(config(seed=9), *bertgp_jax.read_rules(finished))
    assert found.objectives["total_tardiness"] == Result.load(finished).test_objective


def test_attention_shows_the_scores_that_guided_the_run(copy, capsys):
    assert main(["attention", str(copy), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["heads"]) == 8
    made = contents(copy / "attention")
    assert {made[name][:4] for name in ("heads.png", "shares.png", "trees.png")} == {b"\x89PNG"}

    setup, rules = resolve(config()), bertgp_jax.read_rules(copy)
    genomes = setup.genome.encode([setup.task.read(rules)])
    params = unflatten_dict(checkpoint.load(copy / "encoder.npz")[0], sep="/")
    scores = jax.jit(ranker_of(setup.recipe).node_scores)(params, genomes)[genomes.tokens > 0]
    nodes = list(csv.DictReader(made["nodes.csv"].decode().splitlines()))
    assert [node["node"].lstrip("'") for node in nodes] == words(" ".join(rules))
    np.testing.assert_allclose([float(node["score"]) for node in nodes], scores, rtol=1e-3)


def test_a_run_without_a_folder_is_the_same_run(finished):
    result = bertgp_jax.run(config(), progress=False)
    assert result.summary() | {"seconds": 0, "compile_seconds": 0} == essence(finished)[0]


def test_a_finished_run_is_shown_again_and_left_alone(copy, capsys):
    before = contents(copy)
    assert main(["run", *FLAGS, f"--workdir={copy}"]) == 0
    shown = capsys.readouterr().out
    assert f"{Result.load(copy).test_objective:,.2f}" in shown
    assert "Routing rule" in shown and "CT + SPT" in shown
    assert contents(copy) == before


def test_more_generations_continue_exactly(finished, tmp_path):
    for generations in (0, 2, 4):
        bertgp_jax.run(config(generations=generations), tmp_path, progress=False)
    assert essence(tmp_path) == essence(finished)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.slow
def test_a_run_killed_in_mid_write_resumes_exactly_on_other_devices(finished, tmp_path):
    command = [sys.executable, "-c", DIES_IN_ITS_THIRD_CHECKPOINT, str(tmp_path), *FLAGS]
    killed = subprocess.run(command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"}, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert len(checkpoint.load(tmp_path / "checkpoint.npz")[1]["history"]) == 2

    command = [sys.executable, "-m", "experiments.main", *FLAGS, f"--workdir={tmp_path}", "--json"]
    resumed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "resuming" in resumed.stderr
    assert json.loads(resumed.stdout) == Result.load(tmp_path).summary()
    assert essence(tmp_path) == essence(finished)


@pytest.mark.parametrize("change", [{"seed": 1}, {"generations": 3}, {"encoder.margin": 0.25}])
def test_a_changed_config_is_refused_and_nothing_is_overwritten(copy, change):
    before = contents(copy)
    with pytest.raises(InputError, match=f"another config: {next(iter(change))} was"):
        bertgp_jax.run(config(**change), copy)
    assert contents(copy) == before


def test_a_run_that_fails_at_once_leaves_the_folder_free(tmp_path):
    faulty = config(plugins=(bertgp_jax.Terminal("ALL", lambda c: c.queue_work),))
    with pytest.raises(InputError, match="'ALL' must give a scalar or one value for each"):
        bertgp_jax.run(faulty, tmp_path, progress=False)
    assert not contents(tmp_path)


def test_seeds_that_share_a_batch_give_their_own_runs(finished, tmp_path):
    bertgp_jax.run_seeds(config(), [5, 0], [tmp_path / "5", tmp_path / "0"], progress=False)
    assert essence(tmp_path / "0") == essence(finished)
    alone = bertgp_jax.run(config(seed=5), progress=False)
    assert essence(tmp_path / "5")[0] == alone.summary() | {"seconds": 0, "compile_seconds": 0}


def test_a_second_process_is_refused(copy):
    command = [sys.executable, "-m", "bertgp_jax", "run", *FLAGS, f"--workdir={copy}"]
    with locked(copy):
        second = subprocess.run(command, capture_output=True, text=True, check=False)
    assert second.returncode == 2
    assert second.stderr == f"bertgp: error: {copy}: another process is running in this folder\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "but no config.json"),
        ("config.json", b'{"format_version": 3}', "needs a newer"),
        ("config.json", b'{"format_version": 1}', "not the config of a run"),
        ("checkpoint.npz", b"PK\x03\x04 and no more", "checkpoint.npz: the file is damaged"),
        ("checkpoint.npz", None, "checkpoint.npz is missing"),
    ],
)
def test_a_damaged_folder_is_refused_and_left_alone(copy, name, content, message):
    (copy / name).write_bytes(content) if content else (copy / name).unlink()
    before = contents(copy)
    with pytest.raises(InputError, match=message):
        bertgp_jax.run(config(generations=6), copy)
    assert contents(copy) == before


def test_a_time_limit_ends_a_run_for_good(tmp_path):
    result = bertgp_jax.run(config(time_limit=0), tmp_path, progress=False)
    assert (result.out_of_time, result.generations, result.simulations) == (True, 0, 8)
    assert bertgp_jax.run(config(time_limit=0), tmp_path, progress=False) == result


def test_a_folder_that_lost_its_metrics_is_whole_again(copy):
    before = contents(copy)
    (copy / "metrics.csv").unlink()
    bertgp_jax.run(config(), copy, progress=False)
    assert contents(copy) == before


def test_a_log_gets_a_few_whole_lines_and_quiet_none(tmp_path, capsys):
    assert main(["run", *FLAGS, f"--workdir={tmp_path}", "--config.generations=29"]) == 0
    log = capsys.readouterr().err
    assert "\r" not in log and len(log.splitlines()) == 11 and "30/30 generations" in log
    assert main(["run", *FLAGS, f"--workdir={tmp_path}", "--config.generations=30", "--quiet"]) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_a_killed_job_goes_on_elsewhere(code, copy, monkeypatch):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    for name in (".lock", ".manifest.lock"):
        (copy / name).write_text("4242\nanother-host\n")
    with pytest.warns(bertgp_jax.InputWarning, match="has no locks"):
        assert bertgp_jax.run(config(generations=5), copy, progress=False).generations == 5
        store.add_to_manifest(copy, entries := [store.Entry("GP", "HH", 0, "runs/0")])
    assert store.read_manifest(copy) == entries
