"""Runs a config to its end, in a folder that it claims or resumes."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Algorithm
from bertgp_jax.runs import folder
from bertgp_jax.runs.conclusion import conclude
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.engine import Engine, bench_for, engine_for
from bertgp_jax.runs.features import with_selected_features
from bertgp_jax.runs.progress import Run, evolve
from bertgp_jax.runs.result import Result
from bertgp_jax.runs.setup import Setup, resolve


def run(
    config: ConfigDict,
    workdir: str | Path | None = None,
    *,
    progress: bool = True,
    algorithm: Algorithm | None = None,
) -> Result:
    """Evolves a pair of rules, and tests it.

    Args:
        config: From `get_config`.
        workdir: The run's folder. Running again resumes from it. None writes nothing.
        progress: Whether to show a progress bar on standard error.
        algorithm: Your own composition, in place of the one that the config describes.

    Raises:
        InputError: For a bad config, or a folder that belongs to another run or process.
    """
    return _run_all([config], [workdir], progress, algorithm)[0]


def run_seeds(
    config: ConfigDict,
    seeds: Sequence[int],
    workdirs: Sequence[str | Path] | None = None,
    *,
    progress: bool = True,
) -> list[Result]:
    """`run` for several seeds whose simulations share one batch, which fills an accelerator.

    Each result is that of the seed alone, but for its seconds, which are the batch's.
    """
    if not seeds or (workdirs is not None and len(workdirs) != len(seeds)):
        raise InputError("give at least one seed, and a folder for each or none at all")
    configs = [with_overrides(config, {"seed": seed}) for seed in seeds]
    return _run_all(configs, workdirs or [None] * len(seeds), progress, None)


def _run_all(
    configs: Sequence[ConfigDict],
    workdirs: Sequence[str | Path | None],
    progress: bool,
    algorithm: Algorithm | None,
) -> list[Result]:
    began, setups = time.perf_counter(), list(map(resolve, configs))
    selects = setups[0].config.features.selection != "none"
    if setups[0].shops and not setups[0].shops["train"]:
        raise InputError("there is nothing to train on: give --train too")
    if selects and algorithm:
        raise InputError("feature selection builds its own algorithms; it cannot take yours")
    runtime.enable_cache()
    runtime.warn_if_late()
    with contextlib.ExitStack() as locks:
        entries: list[Run | Result] = []
        groups: dict[tuple[Engine, int], list[Run]] = {}
        for setup, workdir in zip(setups, workdirs, strict=True):
            path = None if workdir is None else Path(workdir)
            if path and (finished := _claim(locks, path, setup)):
                entries.append(finished)
                continue
            bench_for(setup).named_rules()
            own, earlier = with_selected_features(setup, path, progress) if selects else (setup, 0)
            each = Run(
                own, Engine(algorithm) if algorithm else engine_for(own), path, began, earlier
            )
            each.resume()
            if path:  # only now that the checkpoint has opened may the generations grow
                folder.write_json(path / folder.CONFIG, folder.record_of(path, setup.config))
            entries.append(each)
            groups.setdefault((each.engine, len(each.history)), []).append(each)
        for group in groups.values():
            evolve(group, progress)
        return [
            conclude(each, list(each.setup.config.trees.terminals) if selects else [])
            if isinstance(each, Run)
            else each
            for each in entries
        ]


def _claim(locks: contextlib.ExitStack, path: Path, setup: Setup) -> Result | None:
    """Locks the folder for this config. Returns its result, if it is finished already."""
    locks.enter_context(folder.locked(path))
    folder.check(path, setup.config)
    if not (path / folder.CONFIG).exists():
        folder.write_json(path / folder.CONFIG, folder.record_of(path, setup.config))
    locks.callback(_release_if_empty, path)
    result = Result.load(path) if (path / folder.RESULT).exists() else None
    return result if result and result.completes(setup.config.generations) else None


def _release_if_empty(path: Path) -> None:
    """A run that failed before its first generation must not hold the folder against its mend."""
    if folder.first_output(path) is None:
        (path / folder.CONFIG).unlink()
