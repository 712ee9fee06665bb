"""Arc routing on the tutorial's eight instances; docs/arcs.md shows the outcome.

    python -m experiments.arcs CARPLIB --workdir=runs/arcs

CARPLIB is a folder with gdb1.dat, val9A.dat and the others, at any depth. It resumes after any
interruption, replaces each finished part in results/arcs.csv, and prints the page's tables.
"""

import argparse
import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax import Method, Sweep
from bertgp_jax.backend.programs import Program
from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.evolve import evolve
from bertgp_jax.runs.run import Run
from bertgp_jax.sweeps.config import SWEEPS
from experiments.benchmarks.timing import fastest
from experiments.parts import record, recorded

TABLE, SEEDS = "arcs.csv", range(110, 115)
INSTANCES = ("gdb1", "gdb2", "gdb8", "gdb23", "val9A", "val9D", "val10A", "val10D")
LARGER = Method("best", {"population_size": 1200, "generations": 100, "instances": 6})
PARTS = {
    "best": (Sweep(methods={"best": "best"}, scenarios=("arcs",), seeds=SEEDS), INSTANCES),
    "larger": (
        Sweep(methods={"larger": LARGER}, scenarios=("arcs",), seeds=range(120, 125)),
        ("gdb8",),
    ),
    "tutorial": (SWEEPS["arcs"], ("gdb1",)),
}


def beside_numba(file: Path) -> list[str]:
    """A fifth generation of 100 on 20 days, on one core. Nearly all the costs must agree."""
    from experiments.baselines.numba_arcs import total_costs

    changes = {"files.train": [file], "population_size": 100, "generations": 5}
    evolve([run := Run(resolve(bertgp_jax.get_config("gp:arcs", changes)))])
    _, task, *_ = run.setup
    days, genomes = jax.jit(task.batch, static_argnums=1)(jax.random.key(0), 20), run.state[0][0]
    costs = functools.partial(task.costs, run.setup.genome, objectives=task.objectives)
    program, on_host = Program(costs, one_thread=True), jax.device_get((genomes, days.values))
    contenders: dict[str, Any] = {"ours": lambda: program(genomes, days)}
    contenders["numba"] = lambda: total_costs(task.trained, *on_host)
    same = np.isclose(contenders["ours"]()[..., 0], contenders["numba"](), rtol=1e-4).mean()
    if same < 0.9:
        raise SystemExit(f"{file}: only {same:.0%} of the costs agree")
    ours, theirs = (1e6 * seconds / 2000 for seconds in fastest(7, **contenders).values())
    return [file.stem, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", f"{same:.1%}"]


def tables() -> str:
    shown = []
    for part, reference in (("best", "best"), ("larger", "larger"), ("tutorial", "GP")):
        if runs := [run for run in recorded(TABLE) if run["part"] == part]:
            summary = comparison.summarise(runs, reference)
            shown += [comparison.main_table(summary), comparison.costs_table(summary)]
    return "\n\n".join(map(markdown, shown))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("carplib", type=Path)
    parser.add_argument("--workdir", type=Path, default=Path("runs/arcs"))
    parser.add_argument("--only", nargs="*", choices=[*PARTS, "speed"], default=[*PARTS, "speed"])
    arguments = parser.parse_args()
    files = {file.stem: file.resolve() for file in arguments.carplib.rglob("*.dat")}
    for part in (part for part in arguments.only if part in PARTS):
        for name in PARTS[part][1]:
            sweep = PARTS[part][0]
            settings = {**sweep.settings, "files.train": [files[name]]}
            sweep = dataclasses.replace(sweep, settings=settings, curve_every=0)
            record(TABLE, part, sweep, arguments.workdir / part / name, name)
    if "speed" in arguments.only:
        rows = [beside_numba(files[name]) for name in ("gdb1", "gdb8", "val10A", "val10D")]
        print(markdown([["instance", "µs a day", "Numba", "ratio", "equal costs"], *rows]))
    print(tables())


if __name__ == "__main__":
    main()
