"""Measures the tables of docs/tables.md, and prints them.

    python -m experiments.tables.main --workdir=runs/tables

It needs the `bench` extra, and includes Operon if `pyoperon` is installed. Each measurement has
one core. It resumes after any interruption, and writes results/tables.csv.
"""

import argparse
import csv
import importlib.util
import itertools
import json
import multiprocessing
import os
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax.backend import machine
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import markdown
from experiments.parts import RESULTS
from experiments.tables import explainers, regression, systems
from experiments.tables.problems import PROBLEMS

OUT = RESULTS / "tables.csv"
SOLVED = 1e-8
"""Errors below it count as equal."""
PARTS = {f.__name__: f for f in (regression.speed, regression.regression)}
PARTS |= {f.__name__: f for f in (explainers.globally, explainers.locally)}
PARTS |= {name: getattr(systems, name) for name in systems.JOBS}
Job = tuple[str, str, str, int]
Rows = list[dict[str, Any]]


def jobs() -> list[Job]:
    tools = [t for t in regression.TOOLS if t != "Operon" or importlib.util.find_spec("pyoperon")]

    def boxes(data: tuple[str, ...]) -> list[str]:
        return [", ".join(pair) for pair in itertools.product(data, explainers.BLACK_BOXES)]

    return [
        *itertools.product(["speed"], ["arithmetic", "all nine functions"], [""], range(3)),
        *itertools.product(["regression"], PROBLEMS, tools, range(3)),
        *((part, *job) for part in systems.JOBS for job in systems.JOBS[part]),
        *itertools.product(["globally"], boxes(explainers.GLOBAL), [""], range(10)),
        *itertools.product(["locally"], boxes(explainers.LOCAL), [""], range(10, 20)),
    ]


def measure(task: tuple[Job, Path]) -> Rows:
    (part, problem, method, seed), workdir = task
    path = workdir / f"{part} {problem} {method} {seed}.json"
    if not path.exists():
        write_atomically(path, json.dumps(PARTS[part](problem, method, seed), default=int))
    return [
        {"part": part, "problem": problem, "seed": seed} | row
        for row in json.loads(path.read_text())
    ]


def take_a_core(cores: Any) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [cores.get()])


def report(part: str, rows: Rows) -> str:
    """Means for classes; medians elsewhere, where single runs can be far off."""
    methods, problems = (
        list(dict.fromkeys(row[key] for row in rows)) for key in ("method", "problem")
    )
    middle = np.mean if part in ("globally", "classes") else np.median

    def of(method: str, key: str, among: list[str]) -> float:
        own = [row for row in rows if row["method"] == method and row["problem"] in among]
        return float(middle([row.get(key, np.nan) for row in own] or [np.nan]))

    scores = np.array([[of(method, "score", [p]) for method in methods] for p in problems])
    table = [["", *methods]]
    if part == "regression":
        scores = np.where(scores < SOLVED, 0, scores)
    table += [
        [name, *(f"{x:.3g}" for x in row)] for name, row in zip(problems, scores, strict=True)
    ]
    table += [
        [key, *(f"{of(m, key, problems):.3g}" for m in methods)]
        for key in ("size", "seconds")
        if key in rows[0]
    ]
    if part == "regression":
        table.append(["ours is no worse", *map(str, (scores[:, :1] <= scores).sum(axis=0))])
    return f"{part}\n\n{markdown(table)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/tables"))
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="keeps the others")
    workdir, only = (arguments := parser.parse_args()).workdir, arguments.only
    workdir.mkdir(parents=True, exist_ok=True)
    os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="1", OMP_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in machine.affinity():
        cores.put(core)
    with context.Pool(len(machine.affinity()), take_a_core, [cores]) as pool:
        wanted = [(job, workdir) for job in jobs() if job[0] in only]
        rows = [*itertools.chain(*pool.imap(measure, wanted))]
    kept = [x for x in csv.DictReader(OUT.read_text("utf-8").splitlines()) if x["part"] not in only]
    write_atomically(OUT, csv_text([*kept, *rows]))
    for part in only:
        print(report(part, [row for row in rows if row["part"] == part]))


if __name__ == "__main__":
    main()
