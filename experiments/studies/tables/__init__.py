"""Models of tables beside their peers; see docs/tables.md and docs/models.md.

It needs the `bench` extra, and includes Operon if `pyoperon` is installed. Each measurement has
one core. A tiny study takes only the first job of each part, in this process.
"""

import functools
import importlib.util
import itertools
import json
import multiprocessing
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.backend import machine
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import markdown
from experiments.studies.common.options import Options
from experiments.studies.tables import explainers, regression, systems
from experiments.studies.tables.problems import PROBLEMS

Job = tuple[str, str, int]
"""A problem, a method and a seed. A function that measures several methods is given none."""
Rows = list[dict[str, Any]]
FILE = "tables.csv"
SOLVED = 1e-8
"""The error below which all regressions count as equal."""
PARTS: dict[str, Callable[[str, str, int], Rows]] = {
    "speed": regression.speed,
    "regression": regression.regression,
    "globally": explainers.globally,
    "locally": explainers.locally,
    "formulas": systems.formulas,
    "classes": systems.classes,
    "maps": systems.maps,
    "explanations": systems.explanations,
}
"""The function that measures one job of each part."""


def _jobs(part: str) -> list[Job]:
    tools = [t for t in regression.TOOLS if t != "Operon" or importlib.util.find_spec("pyoperon")]

    def boxes(data: tuple[str, ...]) -> list[str]:
        return [", ".join(pair) for pair in itertools.product(data, explainers.BLACK_BOXES)]

    jobs = systems.JOBS | {
        "speed": itertools.product(["arithmetic", "all nine functions"], [""], range(3)),
        "regression": itertools.product(PROBLEMS, tools, range(3)),
        "globally": itertools.product(boxes(explainers.GLOBAL), [""], range(10)),
        "locally": itertools.product(boxes(explainers.LOCAL), [""], range(10, 20)),
    }
    return [*jobs[part]]


def _measure(part: str, workdir: Path, job: Job) -> Rows:
    """Returns a job's rows. They are kept in the workdir, so that the study resumes."""
    problem, method, seed = job
    path = workdir / f"{part} {problem} {method} {seed}.json"
    if not path.exists():
        write_atomically(path, json.dumps(PARTS[part](*job), default=int))
    return [
        {"part": part, "problem": problem, "seed": seed} | row
        for row in json.loads(path.read_text())
    ]


def _take_a_core(cores: Any) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [cores.get()])


def _on_a_core_each(measure: Callable[[Job], Rows], jobs: list[Job]) -> list[Rows]:
    os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="1", OMP_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in machine.affinity():
        cores.put(core)
    with context.Pool(len(machine.affinity()), _take_a_core, [cores]) as pool:
        return [*pool.imap(measure, jobs)]


def run(part: str, options: Options) -> None:
    """Measures a part's jobs, and records their rows."""
    options.workdir.mkdir(parents=True, exist_ok=True)
    measure, jobs = functools.partial(_measure, part, options.workdir), _jobs(part)
    found = [measure(jobs[0])] if options.tiny else _on_a_core_each(measure, jobs)
    options.results.replace(FILE, itertools.chain(*found), part=part)


def _table_of(part: str, rows: Rows) -> str:
    """Gives means for classifiers, and medians elsewhere, where single runs can be far off."""
    methods, problems = (
        list(dict.fromkeys(row[key] for row in rows)) for key in ("method", "problem")
    )
    middle = np.mean if part in ("globally", "classes") else np.median

    def of(method: str, key: str, among: list[str]) -> float:
        own = [row for row in rows if row["method"] == method and row["problem"] in among]
        return float(middle([float(row.get(key) or np.nan) for row in own] or [np.nan]))

    scores = np.array([[of(method, "score", [p]) for method in methods] for p in problems])
    lines = [["", *methods]]
    if part == "regression":
        scores = np.where(scores < SOLVED, 0, scores)
    lines += [
        [name, *(f"{x:.3g}" for x in row)] for name, row in zip(problems, scores, strict=True)
    ]
    lines += [
        [key, *(f"{of(m, key, problems):.3g}" for m in methods)]
        for key in ("size", "seconds")
        if rows[0].get(key)
    ]
    if part == "regression":
        lines.append(["ours is no worse", *map(str, (scores[:, :1] <= scores).sum(axis=0))])
    return f"{part}\n\n{markdown(lines)}"


def table(options: Options) -> str:
    """Gives a table for each recorded part, with a row for each problem."""
    rows = options.results.rows(FILE)
    by_part = {part: [row for row in rows if row["part"] == part] for part in PARTS}
    return "\n\n".join(_table_of(part, own) for part, own in by_part.items() if own)
