"""Checks that a folder holds the run that is asked for, and handles a run that differs."""

import itertools
import warnings
from pathlib import Path
from typing import NamedTuple

from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Algorithm
from bertgp_jax.runs.config.loading import flatten
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.folder import Record
from bertgp_jax.runs.store.plugin_code import code_of

OWN_ALGORITHM = "own algorithm"
"""The name that a folder records as the method of a run that was given its algorithm."""
_AFFECT_RESULTS = ("jax", "device", "float64")


class OnChange(NamedTuple):
    """What to do with a stored run that differs from the one asked for. By default, refuse.

    Attributes:
        redo: Set its files aside, and start again.
        accept_edits: Go on, if only the code of the plug-ins differs.
    """

    redo: bool = False
    accept_edits: bool = False


def admit(
    path: Path, setup: Setup, on_change: OnChange, algorithm: Algorithm | None = None
) -> None:
    """Checks that the folder is new or holds this run. The caller holds the folder's lock.

    Raises:
        InputError: If it holds another run, and `on_change` does not allow the difference.
    """
    if not (path / folder.CONFIG).exists():
        if name := folder.first_output(path):
            raise InputError(f"{path}: it holds {name} but no {folder.CONFIG}; choose a new folder")
        return
    stored = Record.load(path)  # another program's config.json is refused here
    if folder.first_output(path) is None:
        return
    found = differences(stored, setup, algorithm)
    settle(path, found, on_change, setup, algorithm)
    if (path / folder.RESULT).exists() and not (path / folder.CHECKPOINT).exists():
        raise InputError(f"{path}: its {folder.CHECKPOINT} is missing, so the run cannot go on")
    now = folder.environment()
    moved = [key for key in _AFFECT_RESULTS if stored.versions.get(key) != now[key]]
    if moved and folder.first_output(path):
        warnings.warn(
            f"{path} began with another {' and '.join(moved)}; further generations may differ "
            "from those of an uninterrupted run",
            stacklevel=2,
        )


class Differences(NamedTuple):
    """The differences between a stored run and the one asked for, each as a phrase."""

    settings: list[str]
    code: list[str]


def differences(stored: Record, setup: Setup, algorithm: Algorithm | None = None) -> Differences:
    """Compares a stored run with the one asked for.

    Asking for more generations is no difference. The code is compared only if the settings agree.
    """
    before, now = folder.settings_of(stored.config), flatten(folder.plain(setup.config))
    if now["generations"] > before["generations"]:
        now["generations"] = before["generations"]
    settings = [
        f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in sorted(before | now)
        if before.get(key) != now.get(key)
    ]
    had_own = stored.methods == [OWN_ALGORITHM]
    if stored.methods is not None and had_own != (algorithm is not None):
        settings.append(f"it began {'with' if had_own else 'without'} an `algorithm` of your own")
    if settings or stored.code is None:
        return Differences(settings, [])
    edits = stored.code.changes(code_of(setup, algorithm))
    if edits and setup.config.generations != before["generations"]:  # a method may read them
        shorter = setup.changed({"generations": before["generations"]})
        edits = stored.code.changes(code_of(shorter, algorithm))
    return Differences([], edits)


def settle(
    path: Path,
    found: Differences,
    on_change: OnChange,
    setup: Setup,
    algorithm: Algorithm | None = None,
) -> None:
    """Records accepted edits, sets the run aside, or refuses. The caller holds its lock."""
    refuse(path, found, on_change)
    if found.code and on_change.accept_edits:
        stored = Record.load(path)
        as_then = setup.changed({"generations": stored.config["generations"]})
        stored.code = code_of(as_then, algorithm)
        stored.save(path)
    elif any(found):
        set_aside(path)


def refuse(path: Path, found: Differences, on_change: OnChange) -> None:
    """Raises `InputError` for the differences that `on_change` does not allow."""
    redo = "--redo (in Python, redo=True) sets the stored run aside and starts again"
    if found.settings and not on_change.redo:
        raise InputError(
            f"{path} holds a run with another config: {'; '.join(found.settings)}. Only the "
            f"generations may grow. For anything else choose a new folder; or {redo}"
        )
    if found.code and not any(on_change):
        raise InputError(
            f"{path} holds a run whose own code has changed since: {'; '.join(found.code)}. "
            f"If you mean the change, {redo}. If it changes no result, --accept-edits "
            "(accept_edits=True) goes on"
        )


def set_aside(path: Path) -> None:
    """Moves the run's files to a new subfolder, which then opens like any run's folder."""
    names = (f"{folder.REPLACED}-{number}" for number in itertools.count(1))
    aside = next(path / name for name in names if not (path / name).exists())
    aside.mkdir()
    # The config goes last. Until then, a move that was cut short leaves a run that differs.
    for name in (*folder.ADDED_LATER, folder.STAGES, *folder.FILES, folder.CONFIG):
        if (path / name).exists():
            (path / name).rename(aside / name)
