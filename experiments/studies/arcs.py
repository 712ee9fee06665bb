"""Arc routing on the tutorial's eight instances; see docs/arcs.md.

The input is a CARPLIB folder, with gdb1.dat, val9A.dat and the others at any depth. The part
`speed` needs the `bench` extra; it prints its times, and records nothing.
"""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax import Method
from bertgp_jax.backend.programs import Program
from bertgp_jax.reports import comparison
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.evolve import evolve
from bertgp_jax.runs.run import Run
from bertgp_jax.sweeps.config import get_sweep
from experiments.benchmarks.timing import fastest
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import complete, sweep_of

FILE = "arcs.csv"
LARGER = Method("best", {"population_size": 1200, "generations": 100, "instances": 6})
SWEEPS = {
    "best": sweep_of({"best": "best"}, ["arcs"], range(110, 115)),
    "larger": sweep_of({"larger": LARGER}, ["arcs"], range(120, 125)),
    "tutorial": dataclasses.replace(get_sweep("arcs"), curve_every=0),
}
INSTANCES = {
    "best": ("gdb1", "gdb2", "gdb8", "gdb23", "val9A", "val9D", "val10A", "val10D"),
    "larger": ("gdb8",),
    "tutorial": ("gdb1",),
    "speed": ("gdb1", "gdb8", "val10A", "val10D"),
}
PARTS = [*INSTANCES]


def _find(folder: Path, name: str) -> Path:
    if file := next(folder.rglob(f"{name}.dat"), None):
        return file
    raise bertgp_jax.InputError(f"{folder} holds no {name}.dat")


def _beside_numba(file: Path) -> list[str]:
    """Times a fifth generation of 100 rules on 20 days, on one core, here and in Numba."""
    from experiments.benchmarks.baselines.numba_arcs import total_costs

    changes = {"files.train": [file], "population_size": 100, "generations": 5}
    evolve([search := Run(resolve(bertgp_jax.get_config("gp:arcs", changes)))])
    task, genomes = search.setup.task, search.state.population.genomes
    days = jax.jit(task.batch, static_argnums=1)(jax.random.key(0), 20)
    costs = functools.partial(task.costs, search.setup.genome, objectives=task.objectives)
    program, on_host = Program(costs, one_thread=True), jax.device_get((genomes, days.values))
    contenders: dict[str, Any] = {
        "ours": lambda: program(genomes, days),
        "numba": lambda: total_costs(task.trained, *on_host),
    }
    same = np.isclose(contenders["ours"]()[..., 0], contenders["numba"](), rtol=1e-4).mean()
    if same < 0.9:
        raise SystemExit(f"{file}: only {same:.0%} of the costs agree")
    ours, theirs = (1e6 * seconds / 2000 for seconds in fastest(7, **contenders).values())
    return [file.stem, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", f"{same:.1%}"]


def run(part: str, options: Options) -> None:
    """Runs a part's sweep on each of its instances, and records it."""
    names = INSTANCES[part][:1] if options.tiny else INSTANCES[part]
    files = [_find(options.folder(), name) for name in names]
    if part == "speed":
        header = ["instance", "µs a day", "Numba", "ratio", "equal costs"]
        print(joined([[header, *map(_beside_numba, files)]]), end="\n\n")
        return
    for file in files:
        settings = {**SWEEPS[part].settings, "files.train": [file]}
        sweep = dataclasses.replace(SWEEPS[part], settings=settings)
        runs = complete(sweep, f"{part}/{file.stem}", options)
        rows = [each.row(part) | {"problem": file.stem} for each in runs]
        options.results.replace(FILE, rows, part=part, problem=file.stem)


def table(options: Options) -> str:
    """Gives each part's test costs, and what its searches cost."""
    shown = []
    for part, reference in (("best", "best"), ("larger", "larger"), ("tutorial", "GP")):
        summary = comparison.summarise(options.results.runs(FILE, part), reference)
        shown += [comparison.main_table(summary), comparison.costs_table(summary)]
    return joined(shown)
