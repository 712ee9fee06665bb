"""Tests a sweep's rules on other scenarios than they were trained on."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError, warn
from bertgp_jax.io import progress as shown_as
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.locks import locked
from bertgp_jax.io.outputs import write_together
from bertgp_jax.reports import documents, grids, statistics
from bertgp_jax.reports.grids import Section
from bertgp_jax.runs.config.loading import flatten
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.sweeps import axes, store
from bertgp_jax.sweeps.finished import Finished, problems_of, read_sweep
from bertgp_jax.sweeps.plan import Sweep, problem_axes
from bertgp_jax.sweeps.testing import Tester

MAX_SCENARIOS = 1000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Retest:
    """The tables that `retest` wrote to `folder`. `runs` and `summary` are its CSV files' rows."""

    folder: Path
    runs: list[dict[str, Any]] = dataclasses.field(repr=False)
    summary: list[dict[str, Any]] = dataclasses.field(repr=False)
    text: str = dataclasses.field(repr=False)


def retest(
    workdir: str | Path,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    names: Mapping[str, str] | None = None,
    plugins: Sequence[Sweep | str] = (),
    progress: bool = True,
) -> Retest:
    """Writes each method's table of training by test scenario to the sweep's folder `retest`.

    Args:
        workdir: The sweep's folder. An interrupted call goes on from where it was.
        grid: The values to test on, by config key, such as `{"shop.utilisation": [0.8, 0.9]}`.
            They change each of the sweep's scenarios. By default it tests on those themselves.
        names: New names for axes, values and methods, as in `report`.
        plugins: The sweeps or config files that hold the runs' own terminals or task, if any.
        progress: Whether to show a progress bar on standard error.
    """
    path, grid, names = Path(workdir), grid or {}, names or {}
    (runs, missing), tester = read_sweep(path), Tester(path, plugins)
    if policies := dict.fromkeys(run.method for run in runs if not run.result.rules):
        warn(f"a folder holds no policy's code, so these are left out: {', '.join(policies)}")
    if not (runs := [run for run in runs if run.result.rules]):
        raise InputError(f"{path}: none of its runs has rules to test")
    tests = _tests(runs, grid, tester)
    trained, methods = problems_of(runs), {run.method: run.method_axes for run in runs}
    keys = [*dict.fromkeys(key for own, *_ in tests.values() for key in own)]
    tested = {x: axes.filled(own, keys, flatten(it.config)) for x, (own, _, _, it) in tests.items()}
    axes.check_names(names, [methods, trained, tested])
    names = {**store.read_extras(path).names, **names}
    headings = [axes.headings(each, names) for each in (methods, trained, tested)]

    groups: dict[tuple[int, ...], list[Finished]] = {}
    for run in runs:
        groups.setdefault(tuple(map(id, tester.plugins_of(run))), []).append(run)
    rows = []
    with (
        locked(path / "retest"),
        shown_as.progress("retest", 0, len(tests), "scenario", progress) as advance,
    ):
        for name, (_, source, changes, _) in tests.items():
            for group in groups.values():
                setup = tester.setup(source, changes, also=tester.plugins_of(group[0]))
                values = tester.means(setup, [[*run.result.rules.values()] for run in group])
                rows += [
                    {"method": run.method, "trained_on": run.problem, "tested_on": name}
                    | {"seed": run.seed, "objective": setup.config.objective, "test_objective": x}
                    for run, x in zip(group, values, strict=True)
                ]
            advance(1, "")
        summary = _summarised(rows)
        sections = _sections(summary, *headings)
        caveat = f"{len(missing)} runs are missing or unfinished, and are left out."
        notes = [
            caveat if missing else "",
            axes.in_words(trained, "In training"),
            axes.in_words(tested, "In the tests"),
        ]
        files = documents.files("retest", "Rules on other scenarios", notes, sections, [])
        files |= {"runs.csv": csv_text(rows), "summary.csv": csv_text(summary)}
        write_together({path / "retest" / name: content for name, content in files.items()})
    text = "\n\n".join(filter(None, [*(f"{x.title}\n{x.text}" for x in sections), *notes]))
    return Retest(folder=path / "retest", runs=rows, summary=summary, text=text)


def _tests(
    runs: list[Finished], grid: Mapping[str, Sequence[Any]], tester: Tester
) -> dict[str, tuple[axes.Axes, Finished, dict[str, Any], Setup]]:
    """Returns each test by label: its axes, the run and changes that make it, and its setup."""
    for key, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"the grid's {key} must be a list of values, not {values!r:.60}")
    points = [*itertools.islice(itertools.product(*grid.values()), MAX_SCENARIOS + 1)]
    sources = {run.problem: run for run in runs}.values()
    if len(points) * len(sources) > MAX_SCENARIOS:
        raise InputError(f"a retest takes {MAX_SCENARIOS:,} scenarios at most")
    tests = {}
    for run, point in itertools.product(sources, points):
        setup = tester.setup(run, changes := dict(zip(grid, point, strict=True)))
        tested = {"scenario", "objective", "reference", "test_instances", *setup.task.config_keys()}
        for key in grid:
            if key not in tested and not key.startswith("files."):
                raise InputError(f"{key} is a setting of the search, and changes no test")
        # Of the general keys, which `setup` has filled in, a label names only those that were set.
        given = {*run.problem_axes, *changes, *setup.task.config_keys()}
        own = problem_axes(setup.config, setup)
        own = {key: x for key, x in own.items() if key in given} if grid else run.problem_axes
        tests[axes.label_of(own)] = own, run, changes, setup
    return tests


def _summarised(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    keys, cells = ("method", "trained_on", "tested_on", "objective"), dict[Any, list[float]]()
    for row in rows:
        cells.setdefault(tuple(row[key] for key in keys), []).append(row["test_objective"])
    return [
        dict(zip((*keys, "mean", "sd"), (*cell, *statistics.mean_and_sd(values)), strict=True))
        | {"runs": len(values)}
        for cell, values in cells.items()
    ]


def _sections(
    summary: list[dict[str, Any]],
    methods: grids.Headings,
    trained: grids.Headings,
    tested: grids.Headings,
) -> list[Section]:
    sections = []
    for method, heading in methods.items():
        own = [row for row in summary if row["method"] == method]
        cells = grids.means({(row["trained_on"], row["tested_on"]): row for row in own})
        note = "Mean (sd) of the test objective. A row is where the rules were trained, and a "
        note += "column where they were tested."
        blocks = grids.blocks("trained on", trained, tested, cells)
        sections.append(Section(", ".join(heading), note, blocks))
    return sections
