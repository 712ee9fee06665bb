"""A sweep's definition, and the list of runs that it stands for."""

import dataclasses
import hashlib
import itertools
import math
import re
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, located
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.runs.config.loading import as_type, flatten, get_config, split_name, with_overrides
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.store.folder import kept_defaults
from bertgp_jax.settings import Field, check
from bertgp_jax.sweeps.axes import NAMED, Axes, label_of, shown
from bertgp_jax.tasks.program_keys import TEST_KEYS

MAX_RUNS = 100_000
OWN_KEYS = {
    "curve_every": Field(10, "", 0, annotation=int),
    "accelerator": Field("auto", "", annotation=Literal["auto", "cpu", "gpu", "tpu"]),
    "devices_per_run": Field(1, "", 0.01, 64, float),
    "seeds_per_batch": Field(None, "", 1, annotation=int),
}


class Method(NamedTuple):
    """A sweep's method: a preset, a config file or a config, with new values by dotted key."""

    config: str | ConfigDict
    settings: Mapping[str, Any] = {}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sweep:
    """An experiment with a run for every method × scenario × grid point × seed.

    Attributes:
        methods: The methods by label, each a preset, a config file, a config or a `Method`. A
            report compares the others with the last.
        scenarios: The scenarios' names. If there are none, each method keeps its config's.
        seeds: The seeds, or their number, which counts from 0.
        grid: The values to try, by dotted config key.
        settings: New values for every run, by dotted config key.
        curve_every: How many generations apart the champions are tested for the report's curves;
            0 for no curves.
        accelerator: `cpu`, `gpu` or `tpu`. `auto` takes what this machine has, and CPUs on Ray.
        devices_per_run: The accelerators that a run asks for. A GPU can be shared: 0.5.
        seeds_per_batch: How many seeds run as one program; see `run_seeds`. By default 32 on an
            accelerator, and otherwise 1.
        rules: Given rules that its reports show as rows, by label: a text for each role.
        names: What its reports call axes, values and methods; see `report`.
    """

    methods: Mapping[str, str | ConfigDict | Method]
    scenarios: Sequence[str] = ()
    seeds: int | Sequence[int] = 30
    grid: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    curve_every: int = 10
    accelerator: str = "auto"
    devices_per_run: float = 1
    seeds_per_batch: int | None = None
    rules: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)


class Cell(NamedTuple):
    """A group of runs that differ only in their seed, and so share their compiled programs.

    A cell can be sent to another process, since it holds its config's name and pickled plug-ins.

    Attributes:
        method: The method's label.
        problem: The problem's label.
        source: The preset or config file.
        overrides: New values by dotted key.
        folder: The folder of the runs, within the sweep's.
    """

    method: str
    problem: str
    source: str
    overrides: Mapping[str, Any]
    folder: str

    def config(self, load: Callable[[str, Any], ConfigDict] = get_config) -> ConfigDict:
        """Builds the cell's config by calling `load(source, overrides)`."""
        overrides = dict(self.overrides)
        if isinstance(overrides.get("plugins"), bytes):
            overrides["plugins"] = plugins.unpack(overrides["plugins"])
        return load(self.source, overrides)

    def path(self, seed: int) -> str:
        """Returns the folder of this seed's run, within the sweep's."""
        return f"{self.folder}/seed-{seed}"


def seeds_of(sweep: Sweep) -> list[int]:
    """Checks the sweep's seeds, and lists them without repeats."""
    seeds = range(sweep.seeds) if isinstance(sweep.seeds, int) else sweep.seeds
    if not isinstance(seeds, Sequence) or not 0 < len(seeds[: MAX_RUNS + 1]) <= MAX_RUNS:
        raise InputError(f"a sweep needs 1 to {MAX_RUNS:,} seeds, not {sweep.seeds!r:.60}")
    if not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise InputError(f"seeds must be whole numbers in 0..{2**32 - 1:,}")
    return list(dict.fromkeys(seeds))


def cells_of(sweep: Sweep, begun: Sequence[Path] = ()) -> list[Cell]:
    """Checks the sweep and every config in it, and lists its cells.

    Args:
        sweep: The sweep.
        begun: The folders of its stored runs, whose defaults for reading files are kept.
    """
    _check(sweep)
    methods = {label: _resolved(sweep, label, x) for label, x in sweep.methods.items()}
    known = {key for _, _, base in methods.values() for key in flatten(base)}
    cells: dict[str, Cell] = {}
    for label, (name, settings, base) in methods.items():
        # An axis that belongs to another method's plug-in does not multiply this one.
        grid = {key: x for key, x in sweep.grid.items() if key in flatten(base) or key not in known}
        axes = {"scenario": sweep.scenarios or [base.scenario], **grid}
        with located(f"method {label}"):
            own = _cells(label, name, settings, axes, begun)
        for cell in own:
            if cells.setdefault(cell.path(0).lower(), cell) is not cell:
                raise InputError(f"the sweep lists {cell.method} on {cell.problem} twice")
    return list(cells.values())


def _resolved(sweep: Sweep, label: str, given: Any) -> tuple[str, dict[str, Any], ConfigDict]:
    """Returns a method's preset or file, its new values, and its config."""
    config, own = given if isinstance(given, Method) else Method(given)
    if isinstance(config, ConfigDict):
        config, own = "gp", flatten(config) | dict(own)
    source, argument = split_name(str(config))
    name = str(Path(source).resolve()) if source.endswith(".py") else source
    if argument:
        name += f":{argument}"
    settings = {**own, **sweep.settings}
    with located(f"method {label}"):
        return name, settings, get_config(name, settings)


def _cells(
    label: str, name: str, settings: dict[str, Any], axes: dict[str, Any], begun: Sequence[Path]
) -> list[Cell]:
    sent = {"plugins": plugins.pack(tuple(settings["plugins"]))} if settings.get("plugins") else {}
    scenarios = [as_type("scenario", each, str) for each in axes["scenario"]]
    bases = {each: get_config(name, settings | {"scenario": each}) for each in scenarios}
    cells = []
    for point in itertools.product(*axes.values()):
        varied = dict(zip(axes, point, strict=True))
        config = with_overrides(bases[varied["scenario"]], varied)
        kept = kept_defaults(config, begun)
        setup = resolve(with_overrides(config, kept))
        problem, values = problem_axes(config, setup), flatten(config)
        taken = (*TEST_KEYS, *setup.task.config_keys())
        own = [k for k in axes if k not in taken and not k.startswith(("scenario", "files."))]
        method = {"method": str(label)} | {key: shown(values[key]) for key in own}
        folder = f"runs/{folder_name(method, axes)}/{folder_name(problem, axes)}"
        overrides = settings | varied | kept | sent
        cells.append(Cell(label_of(method), label_of(problem), name, overrides, folder))
    return cells


def problem_axes(config: ConfigDict, setup: Setup) -> Axes:
    """Returns a problem's axes: the scenario, and the task's settings that are not at default.

    Runs that differ in these cannot be compared, so each value gets its own column in a report.
    """
    digest, values, keys = setup.config.files.digest, flatten(config), all_keys(config.plugins)
    scenario = f"{setup.config.scenario}-{digest[:6]}" if digest else config.scenario
    of_task = {*TEST_KEYS, *setup.task.config_keys()}
    changed = (key for key in values if key in of_task and values[key] != keys[key].default)
    return {"scenario": setup.task.title or scenario} | {key: shown(values[key]) for key in changed}


def _check(sweep: Sweep) -> None:
    if not isinstance(sweep.methods, Mapping) or not sweep.methods:
        raise InputError("a sweep needs methods, such as {'GP': 'gp'}")
    for key, values in {"scenarios": sweep.scenarios or ["HH"], **sweep.grid}.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"the sweep's {key} must be a list of values, not {values!r:.60}")
    if "seed" in (*sweep.grid, *sweep.settings):
        raise InputError("a sweep takes `seeds`, such as --config.seeds=5, not `seed`")
    for key, field in OWN_KEYS.items():
        check(f"the sweep's {key}", getattr(sweep, key), field)
    if sweep.devices_per_run > 1 and sweep.devices_per_run % 1:
        raise InputError("devices_per_run must be a whole number, or a share below 1")
    try:
        msgspec.convert(
            [{**sweep.rules}, {**sweep.names}], tuple[dict[str, list[str]], dict[str, str]]
        )
    except (TypeError, msgspec.ValidationError):
        raise InputError(
            "a sweep's rules map labels to lists of texts, and its names texts to texts"
        ) from None
    sizes = (sweep.methods, sweep.scenarios or ["HH"], seeds_of(sweep), *sweep.grid.values())
    if math.prod(map(len, sizes)) > MAX_RUNS:
        raise InputError(f"a sweep may have at most {MAX_RUNS:,} runs")


def folder_name(own: Axes, varied: Container[str]) -> str:
    """Names a folder by the varied values, and adds a digest if that does not spell the label."""
    label = label_of(own)
    parts = (
        x if k in NAMED else f"{k.rpartition('.')[2]}-{x}"
        for k, x in own.items()
        if k in NAMED or k in varied
    )
    safe = re.sub(r"[^A-Za-z0-9_.-]+|(?<![0-9])\.", "-", "-".join(parts)).strip("-.")[:150]
    digest = hashlib.sha256(label.encode()).hexdigest()[:8]
    return safe if safe == label and safe else f"{safe}-{digest}".lstrip("-")
