"""The two examples of other methods: multitask GP, and a transformer; see docs/learners.md.

The transformer's seconds are recorded, so give that part the machine to itself. Its network and
its training were chosen on another seed, and on validation instances.
"""

import runpy
import tempfile
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax.reports import comparison
from experiments.studies.common.markdown import joined, paired_change
from experiments.studies.common.options import Options

FILE = "learners.csv"
PARTS = ("multitask", "transformer")
EXAMPLES = Path(__file__).parents[2] / "examples"
MULTITASK_SEEDS, TRANSFORMER_SEEDS = 100, 4
ROLLED_OUT = 200
"""Rollouts are measured on this many of the test instances, so the transformer is too."""


def _rows(folder: str, part: str) -> list[dict[str, Any]]:
    columns = ("method", "problem", "seed", "nodes", "simulations", "test_objective")
    return [
        {"part": part}
        | {name: run.get(name, 0) for name in columns}
        | {"seconds": round(run["seconds"], 2)}
        for run in bertgp_jax.report(folder, figures=False).runs
    ]


def _multitask(options: Options) -> None:
    size = {"seeds": 2, "generations": 3, "small": True} if options.tiny else {}
    with tempfile.TemporaryDirectory() as folder:
        main = runpy.run_path(str(EXAMPLES / "multitask.py"))["main"]
        main(folder, **{"seeds": MULTITASK_SEEDS, **size})
        options.results.replace(FILE, _rows(folder, "multitask"), part="multitask")


def _transformer(options: Options) -> None:
    example = runpy.run_path(str(EXAMPLES / "transformer_policy.py"))
    size = {"updates": 40, "jobs": 12, "test_instances": 20} if options.tiny else {}
    for seed in range(1 if options.tiny else TRANSFORMER_SEEDS):
        with tempfile.TemporaryDirectory() as folder:
            values = example["main"](folder, seed, **size)
            (row,) = _rows(folder, "transformer")
        row["first_instances"] = round(values[:ROLLED_OUT].mean(), 3)
        options.results.replace(FILE, [row], part="transformer", seed=str(seed))


def run(part: str, options: Options) -> None:
    """Runs one example, and records its runs."""
    {"multitask": _multitask, "transformer": _transformer}[part](options)


def table(options: Options) -> str:
    """Gives the methods' results, the effect of exchanging subtrees, and the transformer's runs."""
    runs = options.results.runs(FILE)
    summary, cells = comparison.summarise(runs, "multitask GP"), comparison.grouped(runs)
    changes = [["problem", "multitask against separate GP"]]
    for problem in (x for method, x in cells if method == "multitask GP"):
        own, other = (
            [run["test_objective"] for run in cells[method, problem]]
            for method in ("multitask GP", "separate GP")
        )
        changes.append([problem, paired_change(own, other)])
    columns = ["seed", "test_objective", "first_instances", "seconds"]
    networks = [[str(x[name]) for name in columns] for x in runs if x["part"] == "transformer"]
    tables = comparison.main_table(summary), comparison.costs_table(summary)
    return joined([*tables, changes, [columns, *networks]])
