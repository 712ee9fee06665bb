"""A run's folder: who may write to it, and for which config."""

import contextlib
import importlib.metadata
import json
import platform
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import jax
from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import json_text, read_text, versioned_json, write_atomically
from bertgp_jax.presets import gp
from bertgp_jax.runs import plugins
from bertgp_jax.runs.config import flatten

FORMAT_VERSION = 1
CONFIG, CHECKPOINT, RESULT = "config.json", "checkpoint.npz", "result.json"
METRICS, POPULATION, ENCODER = "metrics.csv", "population.csv", "encoder.npz"
PLOT, FRONT, FRONT_PLOT, STAGES = "convergence.png", "front.csv", "front.png", "stages"
_FILES = (CHECKPOINT, RESULT, METRICS, POPULATION, ENCODER, PLOT, FRONT, FRONT_PLOT)
_PACKAGES = ("bertgp_jax", "jax", "jaxlib", "flax", "optax", "chex", "numpy", "ml_collections")
_AFFECT_RESULTS = ("jax", "device", "float64")


def read_json(path: Path) -> dict[str, Any]:
    """One of a folder's versioned JSON files."""
    return versioned_json(read_text(path, 100_000_000), path, FORMAT_VERSION)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json_text({"format_version": FORMAT_VERSION, **content}))


def plain(config: ConfigDict) -> dict[str, Any]:
    """The config as JSON holds it; a plug-in is its name and a digest of its code."""
    content = config.to_dict() | {"plugins": [plugins.describe(each) for each in config.plugins]}
    return json.loads(json_text(content))


def environment() -> dict[str, Any]:
    """The package versions and the kind of device."""
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = "not installed"
    return versions | {
        "python": platform.python_version(),
        "device": jax.local_devices()[0].device_kind,
        "float64": jax.config.values["jax_enable_x64"],
    }


@contextlib.contextmanager
def locked(folder: Path, name: str = ".lock") -> Iterator[None]:
    """Makes the folder and holds its lock. The system frees it if the process is killed."""
    lock = filelock.FileLock(folder / name, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{folder}: another process is running in this folder") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot use it as a folder ({error.strerror})") from None
    try:
        yield
    finally:
        lock.release()


def refuse_changes(folder: Path, stored: dict[str, Any], config: ConfigDict) -> None:
    """Raises if the config differs from the folder's in more than further generations."""
    # A key that came with a later release had its default when the run was made.
    before, now = flatten(plain(gp.get_config())) | flatten(stored), flatten(plain(config))
    changed = [
        f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in sorted(before | now)
        if before.get(key) != now.get(key) and not (key == "generations" and now[key] > before[key])
    ]
    if changed:
        raise InputError(
            f"{folder} holds a run with another config: {'; '.join(changed)}. "
            "Only the generations may grow; for anything else choose a new folder"
        )


def first_output(folder: Path) -> str | None:
    """The name of a file that a run has written there, if there is one."""
    names = (*_FILES, f"{STAGES}/1/{METRICS}")
    return next((name for name in names if (folder / name).exists()), None)


def check(folder: Path, config: ConfigDict) -> None:
    """Raises unless the folder is new, or holds the same run."""
    path, now = folder / CONFIG, environment()
    if not path.exists():
        if name := first_output(folder):
            raise InputError(f"{folder}: it holds {name} but no {CONFIG}; choose a new folder")
        return

    record = read_record(folder)
    refuse_changes(folder, record["config"], config)
    if (folder / RESULT).exists() and not (folder / CHECKPOINT).exists():
        raise InputError(f"{folder}: its {CHECKPOINT} is missing, so the run cannot go on")
    moved = [key for key in _AFFECT_RESULTS if record["versions"].get(key) != now[key]]
    if moved:
        warnings.warn(
            f"{folder} began with another {' and '.join(moved)}; further generations may differ "
            "from those of an uninterrupted run",
            stacklevel=2,
        )


def record_of(folder: Path, config: ConfigDict) -> dict[str, Any]:
    """The content for config.json. It keeps the versions that the run began with."""
    versions = read_record(folder)["versions"] if (folder / CONFIG).exists() else environment()
    return {"config": plain(config), "versions": versions}


def read_record(folder: Path) -> dict[str, Any]:
    """The content of a run's config.json."""
    record = read_json(folder / CONFIG)
    config = record.get("config")
    whole = isinstance(config, dict) and type(config.get("generations")) is int
    if not whole or not isinstance(record.get("versions"), dict):
        raise InputError(f"{folder / CONFIG}: not the config of a run")
    return record
