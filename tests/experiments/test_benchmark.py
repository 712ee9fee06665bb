"""The comparison of whole commands, on checkouts whose command only takes notes."""

import importlib
import inspect
import json
import re

import pytest

from experiments import benchmark
from experiments.benchmarks import whole_commands
from experiments.benchmarks.whole_commands import COMMANDS, Usage, in_turns, row_of

PROGRAM = """
import json, os, pathlib, sys
root, cache = pathlib.Path(__file__).parents[1], pathlib.Path(os.environ["BERTGP_CACHE"])
seed = int(sys.argv[-2].partition("=")[2])
with open(root.parent / "log", "a") as log:
    print(json.dumps([root.name, seed, cache.exists(), "XLA_FLAGS" in os.environ]), file=log)
cache.mkdir(exist_ok=True)
held = b"x" * {size}
os.mkdir("run")
pathlib.Path("run/result.json").write_text(json.dumps(dict(test_objective=seed + {offset})))
"""


@pytest.fixture
def roots(tmp_path):
    for name, size, offset in (("ours", 0, 400), ("theirs", 50_000_000, 410)):
        (package := tmp_path / name / "bertgp_jax").mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "__main__.py").write_text(PROGRAM.format(size=size, offset=offset))
    return tmp_path / "ours", tmp_path / "theirs"


def log_of(roots):
    return [tuple(json.loads(line)) for line in (roots[0].parent / "log").read_text().splitlines()]


def test_the_sides_take_turns_on_empty_caches_and_have_their_own_memory_and_flags(roots):
    ours, theirs = in_turns(COMMANDS["best"], roots, range(2))
    order = [("ours", 0), ("theirs", 0), ("theirs", 1), ("ours", 1)]
    assert log_of(roots) == [(*turn, False, False) for turn in order]
    assert [usage.result for usage in ours + theirs] == [400, 401, 410, 411]
    assert theirs[0].gigabytes - ours[0].gigabytes == pytest.approx(0.05, abs=0.01)


def test_a_further_seed_finds_the_cache_that_another_seed_filled(roots, monkeypatch, capsys):
    monkeypatch.setattr(whole_commands, "ROOT", roots[0])
    benchmark.main(
        ["--only=further_seed", f"--against={roots[1]}", "--repeats=1", "--first-seed=4"]
    )
    order = [("ours", 5, False), ("theirs", 5, False), ("ours", 4, True), ("theirs", 4, True)]
    assert [entry[:3] for entry in log_of(roots)] == order
    assert "1.1: met" in capsys.readouterr().out.splitlines()[-1]


def test_a_row_has_mean_times_highest_peaks_and_verdicts():
    ours, theirs = [Usage(40, 1.0, 404), Usage(50, 1.2, 406)], [Usage(100, 1.0, 407)] * 2
    assert row_of(COMMANDS["best"], ours, theirs)[1:] == [
        *("2", "45 s", "100 s", "0.450", "0.5: met"),
        *("1.2 GB", "1 GB", "1.200", "1.1: missed"),
        *("405.0 (sd 1.4)", "407.0 (sd 0.0)"),
    ]


def test_a_failed_command_is_not_timed(roots):
    (roots[1] / "bertgp_jax/__main__.py").write_text("raise SystemExit('no such preset')")
    with pytest.raises(SystemExit, match=r"failed in .*theirs:\nno such preset"):
        in_turns(COMMANDS["first_knn"], roots, range(1))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--only=best", "needs --against"),
        ("--only=bets", "takes some of"),
        ("--against=nowhere", "is no checkout"),
        ("--repeats=0", "1 or more"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flag, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        benchmark.main([flag])
    assert message in capsys.readouterr().err


def test_every_measurement_that_the_benchmark_calls_exists():
    called = re.findall(r'measure\("(\w+)\.(\w+)"', inspect.getsource(benchmark))
    assert len(called) > 8
    for module, function in called:
        assert hasattr(importlib.import_module(f"experiments.benchmarks.{module}"), function)
