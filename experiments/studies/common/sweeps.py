"""Runs a study's sweeps, and turns their runs into the rows of a CSV file."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import bertgp_jax
from bertgp_jax import Result, Sweep
from bertgp_jax.sweeps.plan import seeds_of
from bertgp_jax.sweeps.store import read_manifest
from experiments.studies.common.options import TINY, Options

SCENARIOS = ("HH", "HL", "LH", "LL")
"""The paper's four shops."""


class Finished(NamedTuple):
    """A finished run of a sweep, with the labels of its method and its problem, and its folder."""

    method: str
    problem: str
    path: Path
    result: Result

    def row(self, part: str) -> dict[str, Any]:
        """Returns the columns that most studies record. The seconds leave compiling out."""
        result = self.result
        return {
            "part": part,
            "method": self.method,
            "problem": self.problem,
            "seed": result.seed,
            "nodes": result.nodes,
            "simulations": result.simulations,
            "test_objective": result.test_objective,
            "seconds": round(result.seconds - result.compile_seconds, 2),
        }


def sweep_of(
    methods: Mapping[str, Any],
    scenarios: Sequence[str],
    seeds: int | Sequence[int],
    settings: Mapping[str, Any] | None = None,
) -> Sweep:
    """Returns a sweep that tests only each run's final rules, and so has no curves.

    Unless `settings` say otherwise it does not race, so its methods meet equally many instances.
    """
    own = {"racing.mode": "off", **(settings or {})}
    return Sweep(methods=methods, scenarios=scenarios, seeds=seeds, settings=own, curve_every=0)


def shrunk(sweep: Sweep) -> Sweep:
    """Returns a sweep's tiny form: its first scenario, and its first two methods and seeds."""
    return dataclasses.replace(
        sweep,
        methods=dict([*sweep.methods.items()][:2]),
        scenarios=sweep.scenarios[:1],
        seeds=seeds_of(sweep)[:2],
        settings={**sweep.settings, **TINY},
    )


def complete(
    sweep: Sweep, name: str, options: Options, workers: int | None = None
) -> list[Finished]:
    """Runs or resumes a sweep, and returns its runs in order. A failed run ends the program.

    Args:
        sweep: The sweep at its full size.
        name: Its folder, within the study's.
        options: The study's options.
        workers: How many runs go side by side; by default one on each core.
    """
    folder = options.workdir / name
    outcome = bertgp_jax.sweep(shrunk(sweep) if options.tiny else sweep, folder, workers=workers)
    if outcome.failed:
        raise SystemExit(f"{name}: these runs failed: {outcome.failed}")
    runs = []
    for entry in read_manifest(folder):
        if entry in outcome.finished:
            # The tables look problems up by their labels, so a tiny test set must not change them.
            words = (x for x in entry.problem.split() if not x.startswith("test_instances="))
            path = folder / entry.path
            runs.append(Finished(entry.method, " ".join(words), path, Result.load(path)))
    return runs


def record(sweep: Sweep, part: str, file: str, options: Options) -> None:
    """Completes a part's sweep, and writes its runs in place of that part's in the CSV file."""
    rows = [run.row(part) for run in complete(sweep, part, options)]
    options.results.replace(file, rows, part=part)
