"""Reads a sweep's finished runs, and gives each its method and its problem."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.plugin_code import Code
from bertgp_jax.runs.store.result import Result
from bertgp_jax.sweeps import recorded, store
from bertgp_jax.sweeps.axes import Axes, axes_of, filled, label_of, shown
from bertgp_jax.sweeps.store import Entry


class Finished(NamedTuple):
    """A finished run of a sweep. `config` is by dotted key; `curve` has tests by generation."""

    seed: int
    result: Result
    curve: dict[int, float]
    config: dict[str, Any]
    method_axes: Axes
    problem_axes: Axes
    code: Code | None = None
    is_recorded: bool = False  # whether a user's own loop made it

    @property
    def method(self) -> str:
        """The label of the run's method."""
        return label_of(self.method_axes)

    @property
    def problem(self) -> str:
        """The label of the run's problem."""
        return label_of(self.problem_axes)


def read_sweep(workdir: Path) -> tuple[list[Finished], list[Entry]]:
    """Returns a sweep's finished runs, of which there must be one, and the unfinished ones."""
    runs, missing = [], []
    for entry in store.read_manifest(workdir):
        path, is_recorded = workdir / entry.path, recorded.is_recorded(entry)
        try:
            run = _read_recorded(entry, path) if is_recorded else _read_run(entry, path)
        except InputError as error:
            run = None
            if (path / (recorded.FILE if is_recorded else folder.RESULT)).exists():
                warn(str(error))
        if run:
            runs.append(run)
        else:
            missing.append(entry)
    if not runs:
        raise InputError(f"{workdir}: none of its {len(missing)} runs has finished yet")
    return _kept_apart(_with_versions(runs)), missing


def _read_run(entry: Entry, path: Path) -> Finished | None:
    result, curve, record = Result.load(path), store.read_curve(path), folder.Record.load(path)
    config: dict[str, Any] = folder.settings_of(record.config) | {"seed": None}
    if not result.completes(config["generations"]):
        return None
    return Finished(entry.seed, result, curve, config, *_axes(entry, config), record.code)


def _read_recorded(entry: Entry, path: Path) -> Finished:
    run = recorded.load(path)
    result, config = run.result(entry.seed), folder.settings_of(run.config)
    curve = {x["generation"]: x["test_objective"] for x in result.history if "test_objective" in x}
    return Finished(entry.seed, result, curve, config, *_axes(entry, config), run.code, True)


def _axes(entry: Entry, config: dict[str, Any]) -> tuple[Axes, Axes]:
    return axes_of(entry.method, "method", config), axes_of(entry.problem, "scenario", config)


def regrouped(
    runs: list[Finished], methods: Sequence[str], scenarios: Sequence[str]
) -> list[Finished]:
    """Moves the axes in `methods` to each run's method, and those in `scenarios` to its problem."""
    of_problems = {key for run in runs for key in run.problem_axes}
    known = dict.fromkeys(key for run in runs for key in run.method_axes | run.problem_axes)
    for key in (*methods, *scenarios):
        if key not in known:
            raise unknown("axis of this sweep", key, known)
    if both := set(methods) & set(scenarios):
        raise InputError(f"the axis {min(both)} cannot be both a method and a scenario")
    if moved := sorted(of_problems & set(methods)):
        warn(f"methods that differ in {', '.join(moved)} were not tested alike")

    def regroup(run: Finished) -> Finished:
        every = filled(run.method_axes | run.problem_axes, (*methods, *scenarios), run.config)
        ours = [key for key in (*run.method_axes, *methods) if key not in scenarios]
        theirs = [key for key in (*run.problem_axes, *scenarios) if key not in methods]
        return run._replace(
            method_axes={key: every[key] for key in ours},
            problem_axes={key: every[key] for key in theirs},
        )

    return [*map(regroup, runs)]


def problems_of(runs: Sequence[Finished]) -> dict[str, Axes]:
    """Returns the axes of each problem by label, filled in with every axis that any problem has."""
    keys = [*dict.fromkeys(key for run in runs for key in run.problem_axes)]
    return {run.problem: filled(run.problem_axes, keys, run.config) for run in runs}


def _with_versions(runs: list[Finished]) -> list[Finished]:
    """Numbers the versions of each cell's own code, as if they were the values of a key `code`."""
    versions: dict[tuple[str, str], list[Code]] = {}

    def number(run: Finished) -> int:
        if run.code is None:
            return 1
        known = versions.setdefault((run.method, run.problem), [])
        if all(each.changes(run.code) for each in known):
            known.append(run.code)
        return next(k for k, each in enumerate(known, start=1) if not each.changes(run.code))

    return [run._replace(config=run.config | {"code": number(run)}) for run in runs]


def _kept_apart(runs: list[Finished]) -> list[Finished]:
    """Makes an axis of each key in which one cell's runs differ, so that no mean mixes them."""
    cells: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in runs:
        cells.setdefault((run.method, run.problem), []).append(run.config)
    unlike = {}
    for (method, problem), (first, *others) in cells.items():
        keys = [key for key in first if any(other.get(key) != first[key] for other in others)]
        if keys:
            warn(f"the runs of {method} on {problem} differ in {', '.join(keys)}: they stand apart")
        unlike[method, problem] = keys

    def with_own(run: Finished) -> Finished:
        own = {key: shown(run.config.get(key)) for key in unlike[run.method, run.problem]}
        return run._replace(method_axes=run.method_axes | own)

    return [*map(with_own, runs)]
