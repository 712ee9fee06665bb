"""Tests given rules on the scenarios of a sweep's runs, and remembers the results in its folder."""

import contextlib
import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bertgp_jax.backend import fast_path
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.primitives import Function
from bertgp_jax.io.files import typed
from bertgp_jax.runs import folder, plugins, registry
from bertgp_jax.runs.config import flatten, with_overrides
from bertgp_jax.runs.setup import Setup, resolve
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.finished import Finished
from bertgp_jax.sweeps.plan import Sweep, cells_of
from bertgp_jax.tasks import relative
from bertgp_jax.tasks.evaluator import TestSet
from bertgp_jax.tasks.task import Task
from bertgp_jax.version import __version__

TESTS = "tests"
"""A cache: it has a file for each test set, and may be deleted."""
_AT_ONCE = 32
_Means = dict[str, dict[str, float | None]]


class Tester:
    """`sources` are the sweeps or configs that hold the runs' plug-ins. A folder holds no code."""

    def __init__(self, workdir: Path, sources: Sequence[Sweep | str] = ()) -> None:
        sweeps = (x if isinstance(x, Sweep) else get_sweep(str(x)) for x in sources)
        given = (each for x in sweeps for cell in cells_of(x) for each in cell.config().plugins)
        self._plugins, self._folder = {plugins.describe(x): x for x in given}, workdir / TESTS

    def setup(self, run: Finished, changes: Mapping[str, Any]) -> Setup:
        """The run's test, with new values. On another scenario, its task's settings are dropped."""
        own = {"plugins": self._needed(run), "scenario": run.config["scenario"]}
        kind = registry.task_class(with_overrides(None, own))
        keys = ["objective", "test_instances", *kind.config_keys()]
        keys += [key for key in run.config if key.startswith("files.")]
        has_files = not changes.keys().isdisjoint(("files.test", "files.history"))
        if has_files or changes.get("scenario", own["scenario"]) != own["scenario"]:
            keys = [key for key in keys[:2] if key in run.problem_axes]
        if has_files and kind.on_files:
            del own["scenario"]  # the files choose it
        values = own | {key: run.config[key] for key in keys} | dict(changes)
        if str(values.get("objective")).startswith(relative.PREFIX):
            values = {"reference": run.config["reference"]} | values
        setup = resolve(with_overrides(None, values))
        if "instances" not in setup.task.offers:
            raise InputError(f"each seed of {run.problem} has its own test, so none is shared")
        if not changes and setup.config.files.digest != run.config["files.digest"]:
            raise InputError(f"the files of {run.problem} have changed since its runs")
        return setup

    def means(self, setup: Setup, individuals: Sequence[Sequence[str]]) -> list[float]:
        """Each one's test objective. All objectives are kept, for they cost no further run."""
        config, task, *_ = setup
        every = [(json.dumps([*map(str, x)]), x) for x in map(task.read, individuals)]
        rules = dict(every)
        facts = flatten(folder.plain(config)) | {"objective": None, "version": __version__}
        path = self._folder / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.json"
        known: _Means = {}
        with contextlib.suppress(InputError):
            known = typed(folder.read_json(path).get("means"), _Means, path, "a cache")
        left = [name for name in rules if config.objective not in known.get(name, ())]
        test_set = TestSet(task, config.objective, config.test_instances)
        for names in (left[i : i + _AT_ONCE] for i in range(0, len(left), _AT_ONCE)):
            fast_path.warn_if_lost()
            group = [rules[name] for name in names]
            table = test_set.table(group, "test", test_set.count, task.objectives).tolist()
            for name, row in zip(names, table, strict=True):
                known[name] = known.get(name, {}) | dict(zip(task.objectives, row, strict=True))
            path.parent.mkdir(exist_ok=True)
            folder.write_json(path, {"means": known})
        means = (known[name][config.objective] for name, _ in every)
        return [math.inf if mean is None else mean for mean in means]

    def _needed(self, run: Finished) -> tuple[Any, ...]:
        needed = parts_of_task(run)
        for name in (name for name in needed if name not in self._plugins):
            raise InputError(
                f"{run.method} ran with the plug-in {name.rpartition(' ')[0]}: give the file that "
                "defines it, as it was then, with --plugins"
            )
        return tuple(self._plugins[name] for name in needed)


def parts_of_task(run: Finished) -> list[str]:
    """The descriptions of the plug-ins that its test depends on. Those of the search are not."""
    tasks = registry.classes(Task)
    kinds = {Function, *(kind for task in tasks for kind in task.plugin_kinds)}
    kinds |= {base for task in tasks for base in task.__mro__ if issubclass(base, Task)}
    names = {kind.__name__ for kind in kinds}
    return [each for each in run.config["plugins"] if str(each).partition(" ")[0] in names]
