"""Runs a config to its end, in a folder that it claims or resumes."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from bertgp_jax.backend import fast_path
from bertgp_jax.backend.clock import Clock, compiling
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Algorithm
from bertgp_jax.io.locks import locked
from bertgp_jax.runs.batching import with_batching
from bertgp_jax.runs.config.loading import with_overrides
from bertgp_jax.runs.config.recipe import Choice
from bertgp_jax.runs.config.setup import Setup, resolve
from bertgp_jax.runs.engine import Engine
from bertgp_jax.runs.evolve import evolve
from bertgp_jax.runs.finish import finish
from bertgp_jax.runs.memory import check_memory
from bertgp_jax.runs.run import Run
from bertgp_jax.runs.run_state import Callback
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.plugin_code import code_of
from bertgp_jax.runs.store.result import Result
from bertgp_jax.runs.store.resuming import OWN_ALGORITHM, OnChange, admit


def run(
    config: ConfigDict,
    workdir: str | Path | None = None,
    *,
    progress: bool = True,
    algorithm: Algorithm | None = None,
    callback: Callback | None = None,
    redo: bool = False,
    accept_edits: bool = False,
) -> Result:
    """Evolves rules for the config's task, and tests them.

    Args:
        config: From `get_config`.
        workdir: The run's folder. Running again resumes from it. None writes nothing.
        progress: Whether to show a progress bar on standard error.
        algorithm: Your own `init` and `step`, in place of the one that the config describes.
        callback: A function that receives each new row of metrics.csv, as a dict. It is no
            part of the run's identity, and is not called for the generations that a folder holds.
        redo: If the folder holds a run with another config or other code, move that to a
            subfolder `replaced-1` and start again.
        accept_edits: Go on with the folder's run although the plug-ins' code has changed.

    Raises:
        InputError: For a bad config, or a folder that belongs to another run or process.
    """
    setup, on_change = resolve(folder.as_begun(config, [workdir])), OnChange(redo, accept_edits)
    return run_setups([setup], [workdir], progress, algorithm, on_change, callback)[0]


def run_seeds(
    config: ConfigDict,
    seeds: Sequence[int],
    workdirs: Sequence[str | Path] | None = None,
    *,
    progress: bool = True,
    redo: bool = False,
    accept_edits: bool = False,
) -> list[Result]:
    """Runs a config for several seeds. On an accelerator they run as one program, which fills it.

    Each result is that of the seed alone, except that its seconds are the batch's. With an encoder,
    that program rounds its training differently, so the runs are as good but not the same.

    Args:
        config: From `get_config`. Its own seed is ignored.
        seeds: The seed of each run.
        workdirs: A folder for each seed. None writes nothing.
        progress: As for `run`.
        redo: As for `run`.
        accept_edits: As for `run`.
    """
    if not seeds or (workdirs is not None and len(workdirs) != len(seeds)):
        raise InputError("give at least one seed, and a folder for each or none at all")
    paths: Sequence[str | Path | None] = workdirs or [None] * len(seeds)
    setups = setups_of(folder.as_begun(config, paths), seeds)
    return run_setups(setups, paths, progress, on_change=OnChange(redo, accept_edits))


def setups_of(config: ConfigDict, seeds: Sequence[int], revision: object = None) -> list[Setup]:
    """Resolves a config once for each seed. The setups share their data and their programs."""
    first = resolve(with_overrides(config, {"seed": seeds[0]}), None, revision)
    others = (with_overrides(config, {"seed": seed}) for seed in seeds[1:])
    return [first, *(resolve(each, first.task.given, first.revision) for each in others)]


def search(setup: Setup) -> Choice:
    """Evolves rules without a folder, and gives the search's choice untested."""
    fast_path.warn_if_lost()
    alone = Run(with_batching(setup), notes_champions=bool(setup.config.validation_instances))
    alone.start()
    evolve([alone])
    return alone.choice()


def run_setups(
    setups: Sequence[Setup],
    workdirs: Sequence[str | Path | None],
    progress: bool = True,
    algorithm: Algorithm | None = None,
    on_change: OnChange = OnChange(),  # noqa: B008 (it is immutable)
    callback: Callback | None = None,
) -> list[Result]:
    """Runs or resumes setups that differ only in their seeds.

    `workdirs` has a folder, or None, for each setup. `on_change` holds `redo` and `accept_edits`.
    The other arguments are those of `run`.
    """
    clock, call = Clock(), object()
    if algorithm and setups[0].recipe.before:
        raise InputError("feature selection builds its own algorithms; it cannot take yours")
    if on_change.redo or not all(path and Path(path, folder.RESULT).exists() for path in workdirs):
        setups[0].task.check_training()  # a finished run opens, whatever it was trained on
        with compiling():
            check_memory(setups[0])
    with compiling():
        fast_path.warn_if_lost()
    with contextlib.ExitStack() as locks:
        entries: list[Run | Result] = []
        groups: dict[tuple[Engine, int], list[Run]] = {}
        for setup, workdir in zip(setups, workdirs, strict=True):
            path = None if workdir is None else Path(workdir)
            if algorithm:  # like a plug-in, it may have changed since the last call
                recipe = setup.recipe.replace(revision=call)
                setup = setup._replace(recipe=recipe, methods=(OWN_ALGORITHM,))
            if path:
                locks.enter_context(locked(path))
                admit(path, setup, on_change, algorithm)
            code = code_of(setup, algorithm) if path else None
            record = folder.Record.of(setup.config, setup.methods, code)
            if path and (finished := _claim(locks, path, record)):
                entries.append(finished)
                continue
            if not algorithm:
                stored = folder.stored_batching(path) if path else None
                with compiling():
                    chosen = with_batching(setup, stored, len(setups), progress and not groups)
                setup, record.batching = chosen, chosen.config.batching
            each = Run(setup, path, progress, clock, test_to_prepare=True, callback=callback)
            if algorithm:
                each.engine = Engine(algorithm)
            if path and not folder.first_output(path):
                record.save(path)
            each.start()
            if path:  # record further generations only once the checkpoint has loaded
                record.save(path)
            entries.append(each)
            groups.setdefault((each.engine, len(each.history)), []).append(each)
        for group in groups.values():
            evolve(group)
        return [finish(each) if isinstance(each, Run) else each for each in entries]


def _claim(locks: contextlib.ExitStack, path: Path, record: folder.Record) -> Result | None:
    """Marks the locked folder as this run's. Returns its result, if it is finished already."""
    if folder.first_output(path) is None:
        record.save(path)
    locks.callback(_release_if_empty, path)
    result = Result.load(path) if (path / folder.RESULT).exists() else None
    return result if result and result.completes(record.config["generations"]) else None


def _release_if_empty(path: Path) -> None:
    """Frees the folder for a corrected config, if its run failed before the first generation."""
    if folder.first_output(path) is None:
        (path / folder.CONFIG).unlink()
