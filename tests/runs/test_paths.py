"""The choice of a path, with the CPU standing in for an accelerator."""

import functools
import json
import sys
import uuid
from types import SimpleNamespace

import jax
import pytest

import bertgp_jax
from bertgp_jax import InputWarning, Result
from bertgp_jax.backend import programs, runtime
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.backend.threads import launch
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.cli import doctor
from bertgp_jax.cli.main import main
from bertgp_jax.runs import batching as paths
from bertgp_jax.runs import evolve
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.run import Run
from tests import host_threads
from tests.golden import cases
from tests.own import EXAMPLES, SMALL, packing

REAL_TIMED = paths.Sample._timed


@pytest.fixture(autouse=True)
def new_machine(monkeypatch):
    """It remembers no choice, but keeps the compiled programs."""
    monkeypatch.setattr(paths, "sources", functools.cache(uuid.uuid4))
    monkeypatch.setattr(programs, "_recent", {})


@pytest.fixture
def accelerator(monkeypatch):
    host_threads.use(monkeypatch)
    monkeypatch.setattr(runtime, "on_accelerator", lambda: not jax.config.jax_default_device)


def timed_as(monkeypatch, **seconds):
    """The paths really run, and must agree, but get these times. Gives those that were tried."""
    tried = []

    def timed(self, path):
        tried.append(path)
        return seconds[path], REAL_TIMED(self, path)[1]

    monkeypatch.setattr(paths.Sample, "_timed", timed)
    return tried


def essence(result):
    return [row | {"seconds": 0} for row in result.history], result.test_objective


@pytest.mark.slow
def test_auto_takes_the_fastest_says_so_remembers_and_resumes(
    accelerator, monkeypatch, tmp_path, capsys
):
    def stored(name):
        record = json.loads((tmp_path / name / "config.json").read_text())
        return record["config"]["batching"], record["batching"]

    tried = timed_as(monkeypatch, host=3, vmap=2, threads=1)
    bertgp_jax.run(packing(generations=1), tmp_path / "first")
    said = [line for line in capsys.readouterr().err.splitlines() if "batching" in line]
    assert said == [
        "batching=threads is the fastest on a sample: "
        "host 3,000.0 ms; vmap 2,000.0 ms; threads 1,000.0 ms"
    ]
    bertgp_jax.run(packing(generations=1, seed=1), tmp_path / "second", progress=False)
    assert tried == ["host", "vmap", "threads"]
    assert stored("first") == stored("second") == ("auto", "threads")

    timed_as(monkeypatch, host=1, vmap=2, threads=3)
    monkeypatch.setattr(paths, "sources", functools.cache(uuid.uuid4))
    resumed = bertgp_jax.run(packing(), tmp_path / "first", progress=False)
    anew = bertgp_jax.run(packing(), tmp_path / "third", progress=False)
    assert (stored("first"), stored("third")) == (("auto", "threads"), ("auto", "host"))
    assert essence(resumed) == essence(anew)


def refuses(kernel):
    raise ThreadError("NVRTC cannot compile the kernel")


def disagrees(kernel):
    return jax.tree.map(lambda x: x + 1, host_threads.launch_on_host(kernel))


def cannot_launch(kernel):
    return jax.ffi.ffi_call("absent", kernel.results)(*kernel.operands)


def lacks_nvrtc(kernel):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cuda.bindings", None)
        launch.ptx("")


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (refuses, "cannot compile"),
        (lacks_nvrtc, "NVRTC is missing; install"),
        (cannot_launch, "absent"),
        (disagrees, "only 0% of its results"),
    ],
)
def test_threads_that_fail_say_why_and_fall_back(stage, message, accelerator, monkeypatch):
    monkeypatch.setattr(launch, "launch", lambda kernel: broken(stage, kernel))
    with pytest.warns(InputWarning, match=f"cannot run as GPU threads.*{message}"):
        assert paths.with_batching(resolve(packing(batching="threads"))).config.batching in (
            "host",
            "vmap",
        )


def broken(stage, kernel):
    """Only the simulations' kernel, which gives one array."""
    is_last = isinstance(kernel.results, jax.ShapeDtypeStruct)
    return stage(kernel) if is_last else host_threads.launch_on_host(kernel)


def test_a_primitive_that_threads_lack_is_named(accelerator):
    odd = bertgp_jax.Function("odd", 1, jax.lax.lgamma)
    with pytest.warns(InputWarning, match="a thread cannot do JAX's 'lgamma'"):
        paths.with_batching(resolve(packing(odd, batching="threads")))


@pytest.mark.slow
def test_a_shop_too_large_for_a_thread_is_told_though_its_sample_fits(accelerator, monkeypatch):
    monkeypatch.setattr(paths, "INSTANCE_BYTES", 10_000)
    setup = resolve(cases.config_of("gp", **{"shop.jobs": 2000}))
    assert "bytes; the limit is" in paths.Sample(setup).trial("threads").fault


def test_a_killed_trial_is_repeated_but_a_kernel_that_keeps_ending_the_process_is_not(monkeypatch):
    def killed(name):
        def dies():
            dying.setattr(paths.cache, "write", lambda *_: None)  # a dead process tidies nothing
            raise SystemExit

        with monkeypatch.context() as dying, pytest.raises(SystemExit):
            paths.remembered_trial(name, dies, True)

    def passing(name):
        return paths.remembered_trial(name, lambda: paths.Trial(1.0), True)

    once, twice = uuid.uuid4().hex, uuid.uuid4().hex
    for name in (once, twice, twice):
        killed(name)
    assert passing(once).seconds and "ended the process" in passing(twice).fault
    monkeypatch.setattr(paths, "FAILURE_SECONDS", 0)
    assert passing(twice).seconds


def test_a_failure_is_not_tried_again_for_every_seed(accelerator, monkeypatch):
    tried = []

    def fails(path):
        tried.append(path)
        return paths.Trial(None, "it disagrees")

    monkeypatch.setattr(paths, "Sample", lambda *_: SimpleNamespace(trial=fails))
    for seed in (0, 1):
        found = paths.remembered(resolve(packing(seed=seed)), 1, ["threads"])
    assert (tried, found["threads"].fault) == (["threads"], "it disagrees")
    monkeypatch.setattr(launch, "nvrtc_version", lambda: (99, 0))
    paths.remembered(resolve(packing()), 1, ["threads"])
    assert len(tried) == 2


@pytest.mark.slow
def test_seeds_in_one_program_run_on_several_accelerators(monkeypatch):
    config = packing(batching="vmap", generations=2)
    alone = [bertgp_jax.run(packing(batching="vmap", generations=2, seed=1), progress=False)]
    on_cores = Sharded.__init__

    def as_accelerators(self, function, devices=None, identity=None):
        on_cores(self, function, devices, identity)
        self._on_cores = devices is not None

    monkeypatch.setattr(Sharded, "__init__", as_accelerators)
    assert jax.local_device_count() > 1
    together = bertgp_jax.run_seeds(config, [0, 1], progress=False)
    assert essence(together[1]) == essence(alone[0])


def test_without_a_gpu_threads_give_the_usual_run(monkeypatch):
    monkeypatch.setattr(launch, "has_gpu", lambda: False)
    with pytest.warns(InputWarning, match="JAX finds no NVIDIA GPU"):
        result = bertgp_jax.run(packing(batching="threads"), progress=False)
    assert essence(result) == essence(bertgp_jax.run(packing(), progress=False))


@pytest.mark.parametrize("batching", ["threads", "vmap"])
@pytest.mark.slow
def test_seeds_in_one_program_give_their_own_resumable_runs(batching, monkeypatch, tmp_path):
    host_threads.use(monkeypatch)
    leap, chunks = evolve._step_as_one_program, []
    monkeypatch.setattr(
        evolve, "_step_as_one_program", lambda runs, n: chunks.append(n) or leap(runs, n)
    )

    def config(**changes):
        return packing(
            batching=batching, checkpoint_seconds=1e6, screening__surrogate="knn", **changes
        )

    folders = [tmp_path / "4", tmp_path / "7"]
    bertgp_jax.run_seeds(config(generations=30), [4, 7], folders, progress=False)
    assert chunks == [1, 2, 7, 20]  # they end where the trail is sampled
    for seed, folder in zip((4, 7), folders, strict=True):
        alone = bertgp_jax.run(config(generations=32, seed=seed), progress=False)
        assert essence(Result.load(folder))[0] == essence(alone)[0][:31]
        resumed = bertgp_jax.run(config(generations=32, seed=seed), folder, progress=False)
        assert essence(resumed) == essence(alone)


@pytest.mark.slow
def test_shops_in_one_program_of_threads_give_the_released_result(monkeypatch):
    host_threads.use(monkeypatch)
    config = cases.config_of("knn_gp", batching="threads")
    _, result = bertgp_jax.run_seeds(config, [3, 0], progress=False)
    assert cases.pinned(result) == cases.RECORDED["knn_gp"]


@pytest.mark.slow
def test_seeds_with_an_encoder_lower_as_one_program_that_still_branches_on_length():
    settings = {"batching": "vmap", "encoder.steps": 1, "trees.max_nodes": 99}
    config = packing(guidance__utilisation=0.8, **settings)
    run = Run(resolve(config))
    shapes = jax.eval_shape(run.engine.algorithm.init, jax.random.key(0))
    states = jax.tree.map(lambda x: x.update(shape=(3, *x.shape)), shapes)
    traced = jax.jit(run.engine.many).trace(jax.numpy.zeros(3, "u4"), states, 1, 2)
    assert traced.lower(lowering_platforms=("cuda", "tpu")).as_text().count("stablehlo.case") > 1


def test_doctor_describes_checks_and_times(capsys, monkeypatch):
    monkeypatch.setattr(launch, "has_gpu", lambda: False)
    flags = [
        f"--config={EXAMPLES / 'own_task.py'}",
        *(f"--config.{k}={x}" for k, x in SMALL.items()),
    ]
    assert main(["doctor", *flags, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["versions"]["jax"], found["simulations"]) == (jax.__version__, 16)
    assert [bool(x["seconds"]) for x in found["paths"].values()] == [True, True, False]
    monkeypatch.setenv("BERTGP_CACHE", "off")
    refused = {"architecture": "sm_90", "each": [], "fault": "ptxas refuses"}
    monkeypatch.setattr(doctor, "kernels_of", lambda _: refused)
    assert main(["doctor", *flags]) == 0
    text = capsys.readouterr().out
    assert "and agrees" in text and "set BERTGP_CACHE" in text
    assert "not built: ptxas refuses" in text and "would not use threads" in text
