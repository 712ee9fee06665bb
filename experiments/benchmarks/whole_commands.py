"""Benchmarks of whole commands, in turns with those of another checkout."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parents[2]
FIRST_SEED = 9000
"""No study uses the seeds from here on, so nothing was tuned on them."""
MEMORY_TARGET = 1.1
HEADER = ["command", "turns", "time", "theirs", "ratio", "target"]
HEADER += ["memory", "theirs", "ratio", "target", "test result", "theirs"]

_NOT_INHERITED = ("XLA_FLAGS", "JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")
"""Importing this checkout has added its own options to `XLA_FLAGS`. Each side must set its own."""
# A process's peak memory starts at its parent's, so the command's parent must be a small one.
_STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Command(NamedTuple):
    """One row of the table.

    Attributes:
        words: The arguments of `bertgp`. A `run` also gets a folder, and a new seed in each turn.
        turns: How often each side runs it, by default.
        target: The most that our time should be, as a share of that of commit 79795f2.
        is_warm: Whether an untimed command fills the cache first. Otherwise each starts empty.
        is_long: Whether it takes minutes. Such a row gives its test results, and runs on request.
    """

    title: str
    words: tuple[str, ...]
    turns: int
    target: float | None = None
    is_warm: bool = False
    is_long: bool = False


class Usage(NamedTuple):
    """What one command took, and for a run the mean objective of its rules on the test set."""

    seconds: float
    gigabytes: float
    result: float | None


_BERT, _EXTENDED = ("run", "--config=bert_ssgp:HH"), "--config.trees.extended=True"
_TIGHT = ("--config.shop.due_factor=(1.5,1.5)", "--config.objective=mean_weighted_tardiness")
_SCHEDULE = ("schedule", str(ROOT / "examples/orders.csv"), "--routing=CT", "--sequencing=SPT")
COMMANDS = {
    "help": Command("bertgp --help", ("--help",), 3, is_warm=True),
    "schedule": Command("schedule, warm cache", _SCHEDULE, 3, is_warm=True),
    "first_run": Command("bert_ssgp:HH, empty cache", _BERT, 3, 0.55),
    "further_seed": Command("a further seed, warm cache", _BERT, 3, 0.7, is_warm=True),
    "first_knn": Command("knn_gp:HH, empty cache", ("run", "--config=knn_gp:HH"), 3, 0.65),
    "best": Command(
        "best:HH, extended", ("run", "--config=best:HH", _EXTENDED), 10, 0.5, is_long=True
    ),
    "best_large": Command(
        "best:large, extended, tight",
        ("run", "--config=best:large", _EXTENDED, *_TIGHT),
        3,
        0.65,
        is_long=True,
    ),
}


def usage_of(root: Path, words: Sequence[str], seed: int, cache: Path) -> Usage:
    """Runs a command of the checkout in `root`, in an empty folder. A failure ends the program."""
    variables = {name: x for name, x in os.environ.items() if name not in _NOT_INHERITED}
    variables |= {"PYTHONPATH": str(root), "BERTGP_CACHE": str(cache)}
    is_run = words[0] == "run"
    if is_run:
        words = [*words, f"--config.seed={seed}", "--workdir=run"]
    command = [sys.executable, "-c", _STOPWATCH, sys.executable, "-m", "bertgp_jax", *words]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"bertgp {' '.join(words)} failed in {root}:\n{done.stderr[-2000:]}")
        result = None
        if is_run:
            stored = json.loads(Path(folder, "run/result.json").read_text())["test_objective"]
            result = float("inf") if stored is None else stored
    seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024), result)


def in_turns(command: Command, roots: Sequence[Path], seeds: range) -> list[list[Usage]]:
    """Runs a command once for each seed in each checkout, and returns each checkout's usages.

    The checkouts take turns at going first, so that a slow spell of the machine falls on both.
    """
    usages: list[list[Usage]] = [[] for _ in roots]
    sides = [*enumerate(root.resolve() for root in roots)]
    with tempfile.TemporaryDirectory() as scratch:
        for side, root in sides:
            compileall.compile_dir(root / "bertgp_jax", quiet=2)
            if command.is_warm:
                usage_of(root, command.words, seeds.stop, Path(scratch, str(side)))
        for seed in seeds:
            for side, root in reversed(sides) if seed % 2 else sides:
                cache = Path(scratch, str(side) if command.is_warm else f"{side}-{seed}")
                usages[side].append(usage := usage_of(root, command.words, seed, cache))
                print(command.title, root, f"seed {seed}", usage, sep=" | ", file=sys.stderr)
    return usages


def row_of(command: Command, ours: Sequence[Usage], theirs: Sequence[Usage]) -> list[str]:
    """Returns the cells below `HEADER`: mean times, the highest peaks, and mean test results."""

    def compared(both: list[float], unit: str, target: float | None) -> list[str]:
        own, other = both
        verdict = f"{target}: {'met' if own <= target * other else 'missed'}" if target else ""
        return [f"{own:.3g} {unit}", f"{other:.3g} {unit}", f"{own / other:.3f}", verdict]

    times = [statistics.fmean(usage.seconds for usage in side) for side in (ours, theirs)]
    peaks = [max(usage.gigabytes for usage in side) for side in (ours, theirs)]
    return [
        command.title,
        str(len(ours)),
        *compared(times, "s", command.target),
        *compared(peaks, "GB", command.target and MEMORY_TARGET),
        *(_mean_result(side) if command.is_long else "" for side in (ours, theirs)),
    ]


def _mean_result(usages: Sequence[Usage]) -> str:
    results = np.array([usage.result for usage in usages], float)
    spread = f" (sd {results.std(ddof=1):.1f})" if len(results) > 1 else ""
    return f"{results.mean():.1f}{spread}"
