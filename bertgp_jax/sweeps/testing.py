"""Tests given rules on the scenarios of a sweep's runs, and remembers the results in its folder."""

import contextlib
import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bertgp_jax.backend import fast_path
from bertgp_jax.backend.programs import sources
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import typed
from bertgp_jax.runs.config import plugins, registry
from bertgp_jax.runs.config.loading import flatten, with_overrides
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.plugin_code import code_of_test
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.finished import Finished
from bertgp_jax.sweeps.plan import Sweep, cells_of
from bertgp_jax.sweeps.store import begun_runs
from bertgp_jax.tasks import relative
from bertgp_jax.tasks.evaluator import TestSet

TESTS = "tests"
"""The subfolder that caches test results, in a file for each test set. It may be deleted."""
_AT_ONCE = 32
_Means = dict[str, dict[str, float | None]]


class Tester:
    """Tests rules on the test sets of a sweep's runs.

    Args:
        workdir: The sweep's folder.
        given: The sweeps or config files that define the runs' plug-ins, since a folder holds no
            code.
    """

    def __init__(self, workdir: Path, given: Sequence[Sweep | str] = ()) -> None:
        sweeps = (x if isinstance(x, Sweep) else get_sweep(str(x)) for x in given)
        configs = (cell.config() for x in sweeps for cell in cells_of(x, begun_runs(workdir)))
        named = [{plugins.label(each): each for each in config.plugins} for config in configs]
        # Two methods may each have a plug-in of one name, so each config's are tried on their own.
        self._given = [*named, {name: each for own in named for name, each in own.items()}]
        self._folder, self._found = workdir / TESTS, dict[Any, tuple[Any, ...]]()

    def plugins_of(self, run: Finished) -> tuple[Any, ...]:
        """Returns the plug-ins that the run's test needs, and checks that they are unchanged."""
        key = run.method, run.problem
        if key not in self._found:
            self._found[key] = self._matching(run)
        return self._found[key]

    def setup(self, run: Finished, changes: Mapping[str, Any], also: tuple[Any, ...] = ()) -> Setup:
        """Returns the setup of a run's test.

        Args:
            run: The run.
            changes: New values by dotted key.
            also: Further plug-ins, which other runs' rules need.
        """
        every = {plugins.label(each): each for each in (*self.plugins_of(run), *also)}
        return self._setup(run, changes, tuple(every.values()))

    def _setup(self, run: Finished, changes: Mapping[str, Any], given: tuple[Any, ...]) -> Setup:
        """Builds a test's setup. On another scenario, the settings of the run's task are
        dropped."""
        own = {"plugins": given, "scenario": run.config["scenario"]}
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
        """Returns each individual's mean test objective. An individual is a text for each role.

        All the task's objectives are cached, since they need no further simulation.
        """
        config, task, *_ = setup
        every = [(json.dumps([*map(str, x)]), x) for x in map(task.read, individuals)]
        rules = dict(every)
        facts = flatten(folder.plain(config)) | {"objective": None, "version": sources()}
        facts["code"] = config.plugins and code_of_test(config.plugins, setup)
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

    def _matching(self, run: Finished) -> tuple[Any, ...]:
        labels, changes = parts_of_task(run), []
        for given in (given for given in self._given if given.keys() >= set(labels)):
            own = tuple(given[label] for label in labels)
            if not (changes := self._changes(run, own)):
                return own
        absent = [label for label in labels if label not in self._given[-1]] or labels
        raise InputError(
            f"{run.method} ran with the plug-in {absent[0]}: give the file that defines it, as it "
            "was then, with --plugins" + (f" (now {'; '.join(changes)})" if changes else "")
        )

    def _changes(self, run: Finished, own: tuple[Any, ...]) -> list[str]:
        if run.code is None or not own:
            return []
        try:
            setup = self._setup(run, {}, own)
        except InputError:  # its files are gone, which need not stop a test on others
            setup = None
        return run.code.changes(code_of_test(own, setup))


def parts_of_task(run: Finished) -> list[str]:
    """Lists the labels of the plug-ins that the run's test depends on, without the search's."""
    return [*filter(plugins.is_of_task, run.config["plugins"])]
