import csv
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import pytest

import bertgp_jax
from bertgp_jax import InputError, Method, Result, Sweep
from bertgp_jax.cli.main import main
from bertgp_jax.sweeps import driver, jobs, store
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.jobs import Job, WorkerDiedError
from bertgp_jax.sweeps.local import device_variables
from bertgp_jax.sweeps.plan import cells_of
from tests.sweeps import loopback_ray

ROOT = Path(__file__).parents[2]
METHOD = """
import os
import bertgp_jax

def get_config(variant=""):
    with open(__file__ + ".pids", "a") as file:
        print(os.getpid(), file=file)
    config = bertgp_jax.get_config("gp", {"generations": 3, "test_instances": 20})
    if variant:
        config.plugins = (bertgp_jax.Terminal("BAD", lambda c: 1 / 0),)
    return config
"""
SWEEP = """
import pathlib
import bertgp_jax

def get_config():
    method = str(pathlib.Path(__file__).with_name("method.py"))
    methods = {"broken": method + ":broken", "a/b": method}
    return bertgp_jax.Sweep(methods=methods, seeds=3, curve_every=2, accelerator="cpu")
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    path = tmp_path_factory.mktemp("configs")
    (path / "method.py").write_text(METHOD)
    (path / "sweep.py").write_text(SWEEP)
    return path


def command(files, workdir, *flags):
    config = f"--config={files / 'sweep.py'}"
    return ["sweep", config, f"--workdir={workdir}", "--json", *flags]


def start(words):
    words = [sys.executable, "-m", "bertgp_jax", *words]
    return subprocess.Popen(words, stdout=subprocess.PIPE)


def busy_worker(files, sweep):
    """Waits until another process than the driver has loaded the method, and gives its number."""
    pids = files / "method.py.pids"
    pids.write_text("")
    while sweep.poll() is None:
        workers = set(map(int, pids.read_text().split())) - {sweep.pid}
        if workers:
            return workers.pop()
        time.sleep(0.05)
    pytest.fail("the sweep ended before any worker began")


def outcomes(workdir):
    paths = [workdir / e.path for e in store.read_manifest(workdir) if e.method != "broken"]
    return [
        (Result.load(p).summary() | {"seconds": 0, "compile_seconds": 0}, store.read_curve(p))
        for p in paths
    ]


@pytest.fixture(scope="module")
def local(files, tmp_path_factory):
    """A sweep in which one method cannot run and one worker is killed."""
    workdir = tmp_path_factory.mktemp("local")
    sweep = start(command(files, workdir, "--workers=2"))
    os.kill(busy_worker(files, sweep), signal.SIGKILL)
    return workdir, json.loads(sweep.communicate()[0]), sweep.returncode


@pytest.mark.slow
def test_failed_runs_fail_alone_and_are_listed_with_their_cause(local):
    _, printed, status = local
    assert (status, printed["finished"]) == (1, 3)
    assert sorted(run["seed"] for run in printed["failed"]) == [0, 1, 2]
    assert {(run["method"], run["cause"]) for run in printed["failed"]} == {
        ("broken", "ZeroDivisionError: division by zero (method.py, line 10)")
    }


@pytest.mark.slow
def test_a_sweeps_run_is_the_run_alone(files, local):
    config = bertgp_jax.get_config(files / "method.py", {"seed": 2})
    summary, curve = outcomes(local[0])[2]
    assert summary == bertgp_jax.run(config, progress=False).summary() | {
        "seconds": 0,
        "compile_seconds": 0,
    }
    assert (list(curve), curve[3]) == ([0, 2, 3], summary["test_objective"])


@pytest.mark.slow
def test_shards_resume_after_a_killed_driver_and_repeat_nothing(files, local, tmp_path):
    def words(shard):
        return command(files, tmp_path, "--config.methods=a/b", "--workers=1", f"--shard={shard}")

    sweep = start(words("1/2"))
    busy_worker(files, sweep)
    sweep.kill()
    sweep.communicate()
    assert main(words("1/2")) == 0
    (result,) = tmp_path.glob("runs/*/*/*/result.json")
    written = result.stat().st_mtime_ns
    assert main([*words("0/2"), "--config.seeds_per_batch=2"]) == main(words("0/1")) == 0
    assert result.stat().st_mtime_ns == written
    assert outcomes(tmp_path) == outcomes(local[0])


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the `ray` extra")
@pytest.mark.slow
def test_ray_gives_the_same_results_though_a_worker_is_killed(files, local, tmp_path, monkeypatch):
    for name, value in loopback_ray.VARIABLES.items():
        monkeypatch.setenv(name, value)
    holder = [sys.executable, loopback_ray.__file__]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ray:
        address = ray.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        words = command(files, tmp_path, "--config.methods=a/b", f"--ray-address={address}")
        sweep = start(words)
        os.kill(busy_worker(files, sweep), signal.SIGKILL)
        assert json.loads(sweep.communicate()[0]) == {"finished": 3, "pending": [], "failed": []}
        assert outcomes(tmp_path) == outcomes(local[0])

        from bertgp_jax.sweeps import cluster

        with pytest.raises(InputError, match="does not see /gone"):
            cluster.ray_workers(Sweep(methods={}), None, address, tmp_path, ["/gone"]).__enter__()

        # No node has a GPU, as on a cluster that has yet to scale up.
        monkeypatch.setattr(cluster, "WAITING_SECONDS", 0.1)
        monkeypatch.setattr(cluster, "note", sys.exit)
        plan = Sweep(methods={}, accelerator="gpu")
        with cluster.ray_workers(plan, None, address, tmp_path, []) as team:
            assert len(team) == cluster.SCALING_WORKERS
            with pytest.raises(SystemExit, match=r"waiting for .*'GPU': 1.* no such node yet"):
                team[0].perform(None)


@pytest.mark.slow
def test_a_changed_config_stops_the_sweep_before_it_starts(files, local, capsys):
    assert main(command(files, local[0], "--config.elites=3")) == 2
    assert "elites was 10 and is now 3" in capsys.readouterr().err


@pytest.mark.slow
def test_the_report_says_what_is_missing(local, tmp_path, capsys):
    workdir = shutil.copytree(local[0], tmp_path / "sweep")
    assert main(["report", str(workdir)]) == 0
    assert "3 of 6 runs are missing" in capsys.readouterr().out
    made = {path.name: path.read_bytes() for path in (workdir / "report").iterdir()}
    values = [summary["test_objective"] for summary, _ in outcomes(workdir)]
    assert b"3 of 6 runs are missing" in made["report.md"]
    for name in ("report.md", "tables.tex"):
        assert f"{sum(values) / 3:.2f} (".encode() in made[name]
    rows = csv.DictReader(made["runs.csv"].decode().splitlines())
    assert [float(row["test_objective"]) for row in rows] == values
    assert made["curves_generations.pdf"][:4] == made["curves_seconds.pdf"][:4] == b"%PDF"


def test_a_dry_run_lists_the_work_and_the_shards_divide_it(tmp_path):
    def pending(*shard):
        return bertgp_jax.sweep("table1", tmp_path / "new", shard=shard, dry_run=True).pending

    shards = [pending(i, 7) for i in range(7)]
    assert sorted(run for shard in shards for run in shard) == sorted(set(pending(0, 1)))
    assert sorted(map(len, shards)) == [51] * 4 + [52] * 3
    assert not list(tmp_path.iterdir())


def test_grid_keys_label_the_method_unless_they_change_the_problem():
    sweep = get_sweep(
        "knn_gp:LL", {"seeds": "5..6"}, ["screening.radius=0,1.5", "shop.times=5,15;"]
    )
    assert [(cell.method, cell.problem) for cell in cells_of(sweep)] == [
        ("knn_gp screening.radius=0", "LL shop.times=5,15"),
        ("knn_gp screening.radius=1.5", "LL shop.times=5,15"),
    ]
    assert list(sweep.seeds) == [5, 6]


@pytest.mark.parametrize("kind", ["gpu", "tpu"])
def test_the_example_sweeps_are_valid(kind):
    sweep = get_sweep(str(ROOT / f"configs/sweep_{kind}.py"))
    assert (sweep.accelerator, len(cells_of(sweep))) == (kind, 4 * len(sweep.methods))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": {}}, "needs methods"),
        ({"methods": {"x": Method("gp", {"elites": 99})}}, "method x: config.elites"),
        ({"grid": {"elits": [1]}}, "did you mean 'elites'"),
        ({"grid": {"elites": 3}}, "must be a list"),
        ({"grid": {"elites": [3, 3]}}, "twice"),
        ({"scenarios": "HH"}, "must be a list"),
        ({"settings": {"seed": 1}}, "takes `seeds`"),
        ({"seeds": 0}, "1 to 100,000 seeds"),
        ({"seeds": 99_999, "scenarios": ["HH", "LL"]}, "at most 100,000 runs"),
        ({"accelerator": "cuda"}, "unknown .* accelerator"),
        ({"devices_per_run": 1.5}, "devices_per_run"),
    ],
)
def test_a_bad_sweep_is_refused_and_writes_nothing(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        bertgp_jax.sweep(Sweep(**{"methods": {"GP": "gp"}} | changes), tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_each_worker_sees_its_own_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")

    def shown(per_run):
        return [each["CUDA_VISIBLE_DEVICES"] for each in device_variables("gpu", 3, per_run)]

    assert (shown(1), shown(2), shown(0.5)) == (["4", "5", "7"], ["4,5"], ["4", "5", "7"] * 2)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    assert device_variables("gpu", 3, 1)[0]["XLA_PYTHON_CLIENT_PREALLOCATE"] == "true"


def test_a_seed_that_always_kills_its_worker_fails_without_its_batch():
    class Worker:
        def perform(self, job):
            if 1 in job.seeds:
                raise WorkerDiedError("died")

        def close(self):
            pass

    ended = {}
    jobs = deque([Job(Path(), None, (0, 1, 2), 0)])
    with pytest.warns(bertgp_jax.InputWarning, match="3 seeds failed as one program"):
        driver.dispatch(
            [jobs], [Worker(), Worker()], lambda job, cause: ended.update({job.seeds: cause})
        )
    assert ended == {(0,): None, (1,): "died, in each of 3 attempts", (2,): None}


def test_a_worker_gives_each_scenario_its_own_budget(tmp_path, monkeypatch):
    ran = []
    monkeypatch.setattr(jobs, "run_setups", lambda setups, *_, **__: ran.append(setups[0].config))
    for cell in cells_of(Sweep(methods={"best": "best"}, scenarios=("HH", "large"))):
        jobs.perform(Job(cell=cell, seeds=(0,), workdir=tmp_path, curve_every=0))
    assert [(config.scenario, config.instances) for config in ran] == [("HH", 16), ("large", 1)]
