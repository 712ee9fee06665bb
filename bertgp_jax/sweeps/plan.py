"""A sweep's definition, and the list of runs that it stands for."""

import dataclasses
import hashlib
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.runs.config import converted, flatten, get_config, split_name, with_overrides
from bertgp_jax.runs.setup import resolve
from bertgp_jax.runs.validation import BOUNDS

MAX_RUNS = 100_000
ACCELERATORS = ("auto", "cpu", "gpu", "tpu")
_PROBLEM_KEYS = ("shop.", "objective", "test_instances")
"""Runs that differ in these are not comparable, so they get their own column in a report."""


class Method(NamedTuple):
    """A preset or a config file, with new values by dotted key."""

    config: str
    settings: Mapping[str, Any] = {}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sweep:
    """Every method × scenario × grid point × seed.

    Attributes:
        methods: By label: a preset, a config file or a `Method`. A report compares the others
            with the last.
        scenarios: Empty leaves each method its config's scenario.
        seeds: The seeds, or how many, from 0.
        grid: The values to try, by dotted config key.
        settings: New values for every run, by dotted config key.
        curve_every: The champion of every such generation is tested too, for the report's
            curves; 0 for none.
        accelerator: `cpu`, `gpu` or `tpu`. `auto` takes what this machine has, and CPUs on Ray.
        devices_per_run: The accelerators that a run asks for. A GPU can be shared: 0.5.
        seeds_per_batch: How many seeds share one batch of simulations; see `run_seeds`.
    """

    methods: Mapping[str, str | Method]
    scenarios: Sequence[str] = ()
    seeds: int | Sequence[int] = 30
    grid: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    curve_every: int = 10
    accelerator: str = "auto"
    devices_per_run: float = 1
    seeds_per_batch: int = 1


class Cell(NamedTuple):
    """The runs that differ only in their seed, and so share their compiled programs.

    It names its config instead of holding it, so that it can be sent to another process.
    """

    method: str
    problem: str
    source: str
    overrides: Mapping[str, Any]

    def path(self, seed: int) -> str:
        """The run's folder, within the sweep's."""
        return f"runs/{_slug(self.method)}/{_slug(self.problem)}/seed-{seed}"


def seeds_of(sweep: Sweep) -> list[int]:
    seeds = range(sweep.seeds) if isinstance(sweep.seeds, int) else sweep.seeds
    low, high = BOUNDS["seed"]
    if not isinstance(seeds, Sequence) or not 0 < len(seeds) <= MAX_RUNS:
        raise InputError(f"a sweep needs 1 to {MAX_RUNS:,} seeds, not {sweep.seeds!r:.60}")
    if not all(type(seed) is int and low <= seed <= high for seed in seeds):
        raise InputError(f"seeds must be whole numbers in {low}..{high:,}")
    return list(dict.fromkeys(seeds))


def cells_of(sweep: Sweep) -> list[Cell]:
    """Checks the sweep and every config in it."""
    _check(sweep)
    cells: dict[str, Cell] = {}
    for label, given in sweep.methods.items():
        try:
            own = _cells(sweep, label, given if isinstance(given, Method) else Method(str(given)))
        except InputError as error:
            raise InputError(f"method {label}: {error}") from None
        for cell in own:
            if cells.setdefault(cell.path(0).lower(), cell) is not cell:
                raise InputError(f"the sweep lists {cell.method} on {cell.problem} twice")
    return list(cells.values())


def _cells(sweep: Sweep, label: str, method: Method) -> list[Cell]:
    source, argument = split_name(method.config)
    name = str(Path(source).resolve()) if source.endswith(".py") else source
    name += f":{argument}" * bool(argument)
    settings = {**method.settings, **sweep.settings}
    axes = {"scenario": sweep.scenarios or [get_config(name, settings).scenario], **sweep.grid}
    scenarios = [converted("scenario", each, str) for each in axes["scenario"]]
    bases = {each: get_config(name, settings | {"scenario": each}) for each in scenarios}
    own = [key for key in sweep.grid if not key.startswith(("scenario", "files.", *_PROBLEM_KEYS))]
    cells = []
    for point in itertools.product(*axes.values()):
        varied = dict(zip(axes, point, strict=True))
        config = with_overrides(bases[varied["scenario"]], varied)
        resolved = resolve(config).config
        digest = resolved.files.digest
        scenario = f"{resolved.scenario}-{digest[:6]}" if digest else config.scenario
        values = flatten(config)
        shop = [k for k, v in values.items() if k.startswith(_PROBLEM_KEYS) and v is not None]
        labels = _label(label, own, values), _label(scenario, shop, values)
        cells.append(Cell(*labels, name, settings | varied))
    return cells


def _check(sweep: Sweep) -> None:
    if not isinstance(sweep.methods, Mapping) or not sweep.methods:
        raise InputError("a sweep needs methods, such as {'GP': 'gp'}")
    for key, values in {"scenarios": sweep.scenarios or ["HH"], **sweep.grid}.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"the sweep's {key} must be a list of values, not {values!r:.60}")
    if "seed" in (*sweep.grid, *sweep.settings):
        raise InputError("a sweep takes `seeds`, such as --config.seeds=5, not `seed`")
    if sweep.accelerator not in ACCELERATORS:
        raise unknown("accelerator", sweep.accelerator, ACCELERATORS)
    for key, least in (("curve_every", 0), ("seeds_per_batch", 1)):
        if type(getattr(sweep, key)) is not int or getattr(sweep, key) < least:
            raise InputError(f"the sweep's {key} must be a whole number, at least {least}")
    share = sweep.devices_per_run
    if type(share) not in (int, float) or not (0.01 <= share < 1 or share in range(1, 65)):
        raise InputError("devices_per_run must be a whole number up to 64, or a share below 1")
    sizes = (sweep.methods, sweep.scenarios or ["HH"], seeds_of(sweep), *sweep.grid.values())
    if math.prod(map(len, sizes)) > MAX_RUNS:
        raise InputError(f"a sweep may have at most {MAX_RUNS:,} runs")


def _label(name: str, keys: Sequence[str], values: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, tuple):
            return ",".join(map(shown, value))
        return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return " ".join([str(name), *(f"{key}={shown(values[key])}" for key in keys)])


def _slug(label: str) -> str:
    """A folder name; a digest keeps apart the labels that it cannot spell."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", label).strip("-")[:60]
    digest = hashlib.sha256(label.encode()).hexdigest()[:8]
    return safe if safe == label and safe else f"{safe}-{digest}".lstrip("-")
