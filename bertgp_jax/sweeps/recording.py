"""Adds the result of a user's own loop to a sweep's folder, so that reports show it like a run."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError, first_few, located
from bertgp_jax.io.locks import locked
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.loading import flatten, with_overrides
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.engine import evaluator_for
from bertgp_jax.runs.evaluation import evaluate
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.plugin_code import code_of_test
from bertgp_jax.runs.store.result import Result
from bertgp_jax.sweeps import recorded, store
from bertgp_jax.sweeps.axes import label_of
from bertgp_jax.sweeps.plan import folder_name, problem_axes
from bertgp_jax.sweeps.recorded import Recorded
from bertgp_jax.sweeps.store import Entry
from bertgp_jax.tasks.program_keys import TEST_KEYS
from bertgp_jax.tasks.simulation import Simulation


def record(
    workdir: str | Path,
    method: str,
    scenario: str | ConfigDict,
    seed: int,
    *,
    simulations: int,
    seconds: float,
    rules: Sequence[str] | None = None,
    policy: Callable[[Any], Any] | None = None,
    test_values: Any = None,
    tested_on: Any = None,
    curve: Sequence[Mapping[str, Any]] = (),
    settings: Mapping[str, Any] | None = None,
) -> Result:
    """Records what your own loop found as one run of a sweep, and returns it with its test result.

    Give one of `rules`, `policy` and `test_values`. The first two are tested here.

    Args:
        workdir: The sweep's folder, which need not exist yet.
        method: The method's label in reports.
        scenario: A scenario's name, or a config with its files or plug-ins.
        seed: The run's seed.
        simulations: All that training and selection used.
        seconds: The time of training.
        rules: A name or a text for each role.
        policy: A JAX function of a shop's observation, as `evaluate` takes it.
        test_values: `[instances]` The objective on each test instance, if you ran the test.
        tested_on: The instances of `test_values`, stacked as `jobshop.instances` gives them.
        curve: Points of the training, each a dict with the `simulations` and `seconds` so far. It
            may have its `generation`, any numbers of your own, and `rules`, which are then tested.
        settings: The sweep's settings of the test by config key, such as `{"shop.jobs": 50}`.

    Raises:
        InputError: If the result is from another test set than the sweep's, or the folder has this
            run already. Nothing is written then.
    """
    if sum(x is not None for x in (rules, policy, test_values)) != 1:
        raise InputError("give one of `rules`, `policy` and `test_values`")
    if not isinstance(method, str) or not method.strip() or not method.isprintable():
        raise InputError(f"a method's label is a line of text, not {method!r:.60}")
    seed, simulations = _number("seed", seed, int), _number("simulations", simulations, int)
    seconds, path = _number("seconds", seconds, float), Path(workdir)
    config = with_overrides(None, {"scenario": scenario}) if isinstance(scenario, str) else scenario
    config = with_overrides(config, settings or {})
    config = with_overrides(config, folder.kept_defaults(config, store.begun_runs(path)))
    setup = resolve(config)
    if not isinstance(task := setup.task, Simulation):
        raise InputError("each seed of a table has its own test rows, so none can be recorded")
    problem = problem_axes(config, setup)
    names = (folder_name(axes, ()) for axes in ({"method": method}, problem))
    place = "/".join([recorded.FOLDER, *names, f"seed-{seed}"])
    entry, evaluator = Entry(method, label_of(problem), seed, place), evaluator_for(setup)
    named_rules = dict(evaluator.test_set.baselines.result())
    _check_place(path, entry, named_rules)

    parsed = None if rules is None else task.read(rules)
    if parsed is not None:
        (value,) = evaluator.test([parsed])
    elif policy is not None:
        value = evaluate(config, policy).objectives[setup.config.objective]
    else:
        value = _mean_of(test_values, tested_on, task)
    run = Recorded(
        config=_keys_of_test(setup),
        code=code_of_test(config.plugins, setup) if config.plugins else None,
        rules={} if parsed is None else task.write(parsed),
        test_objective=value,
        named_rules={**named_rules},
        simulations=simulations,
        seconds=seconds,
        curve=_points(curve, setup),
    )
    with locked(path, ".record.lock", wait=True):
        _check_place(path, entry, named_rules)  # again, for another process may have been sooner
        store.add_to_manifest(path, [entry])
        recorded.save(path / place, run)
    return run.result(seed)


def _number(name: str, value: Any, kind: type) -> Any:
    """Converts a Python, NumPy or JAX number that must be finite and not negative."""
    array = np.asarray(value)
    is_number = not array.shape and array.dtype.kind in "iuf"
    if not is_number or not 0 <= array < math.inf or kind(array) != array:
        whole = "whole " if kind is int else ""
        raise InputError(f"{name} must be a {whole}number of 0 or more, not {value!r:.60}")
    return kind(array)


def _check_place(workdir: Path, entry: Entry, named_rules: Mapping[str, float]) -> None:
    """Refuses a run that would replace another, or join a column of another test set."""
    if (workdir / folder.CONFIG).exists():
        raise InputError(f"{workdir} is the folder of a single run; choose a sweep's, or a new one")
    if any((workdir / entry.path).glob("[!.]*")):
        raise InputError(
            f"{workdir} has seed {entry.seed} of {entry.method} on {entry.problem} already"
        )
    known = store.read_manifest(workdir) if (workdir / store.MANIFEST).exists() else []
    swept = [each for each in known if not recorded.is_recorded(each)]
    if any(each[:2] == entry[:2] for each in swept):
        raise InputError(f"{entry.method} is one of the sweep's own methods; choose another label")
    problems = dict.fromkeys(each.problem for each in swept)
    name = entry.problem.split()[0]
    if entry.problem not in problems and (alike := [x for x in problems if x.split()[0] == name]):
        raise InputError(
            f"this result is for {entry.problem}, but the sweep is tested on {first_few(alike)}; "
            "give those `settings`"
        )
    # The named rules' results show a difference that no label does, such as an edited plug-in.
    theirs = _named_rules_in(workdir, [each for each in known if each.problem == entry.problem])
    for label in sorted(theirs.keys() & named_rules.keys()):
        if not math.isclose(theirs[label], named_rules[label], rel_tol=1e-6):
            raise InputError(
                f"this is another test set than that of the folder's {entry.problem}: {label} "
                f"scores {named_rules[label]:.6g} on it, and {theirs[label]:.6g} there"
            )


def _named_rules_in(workdir: Path, entries: Sequence[Entry]) -> Mapping[str, float]:
    """The named rules' results in the first of these runs that has finished."""
    for entry in entries:
        path = workdir / entry.path
        if (path / recorded.FILE).exists():
            return recorded.load(path).result(entry.seed).named_rules
        if (path / folder.RESULT).exists():
            return Result.load(path).named_rules
    return {}


def _mean_of(test_values: Any, tested_on: Any, task: Simulation) -> float:
    """The mean of a user's test values, after checking that they are the test set's."""
    values, count = np.asarray(test_values), task.config.test_instances
    if values.shape != (count,) or values.dtype.kind not in "iuf" or np.isnan(values).any():
        raise InputError(
            f"`test_values` must have a number for each of the {count:,} test instances; they are "
            f"{values.dtype} of shape {values.shape}"
        )
    if tested_on is None:
        raise InputError("with `test_values`, give the instances that they are of, as `tested_on`")
    with runtime.float64():
        ours = jax.device_get(jax.jit(lambda x: task.numbered("test", x))(np.arange(count)))

    def agree(own: np.ndarray, given: Any) -> bool:
        return own.shape == np.shape(given) and np.allclose(own, given, rtol=1e-6, atol=0)

    is_alike = len({jax.tree.structure(each) for each in (ours, tested_on)}) == 1
    if not is_alike or not jax.tree.all(jax.tree.map(agree, ours, tested_on)):
        raise InputError("`tested_on` is another set of instances than this scenario's test set")
    return float(values.mean(dtype=float))


def _points(curve: Sequence[Mapping[str, Any]], setup: Setup) -> list[dict[str, float | None]]:
    """Checks a curve's points, and tests the rules of those that have any."""
    points: list[dict[str, Any]] = []
    tested = {}
    for number, given in enumerate(curve):
        with located(f"point {number} of the curve"):
            own = {"generation": number, **given}
            if "rules" in own:
                tested[number] = setup.task.read(own.pop("rules"))
            point = {
                name: _number(name, own.pop(name, None), kind)
                for name, kind in (("generation", int), ("simulations", int), ("seconds", float))
            }
            if points and point["generation"] <= points[-1]["generation"]:
                raise InputError("its generation must be later than that of the point before")
            for name, value in own.items():
                if np.shape(value) or np.asarray(value).dtype.kind not in "biuf":
                    raise InputError(f"{name} must be one number, not {value!r:.60}")
                point[str(name)] = float(value)
        points.append(point)
    values = evaluator_for(setup).test([*tested.values()])
    for (number, rules), value in zip(tested.items(), values, strict=True):
        points[number] |= {"test_objective": value, "champion_nodes": sum(x.size for x in rules)}
    return points


def _keys_of_test(setup: Setup) -> dict[str, Any]:
    """The part of a config that its test depends on, by dotted key."""
    values, own = flatten(folder.plain(setup.config)), setup.task.config_keys()
    values["plugins"] = [*filter(plugins.is_of_task, values["plugins"])]
    usual = ("scenario", "plugins", *TEST_KEYS)
    return {k: x for k, x in values.items() if k in usual or k in own or k.startswith("files.")}
