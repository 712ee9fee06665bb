"""A run's folder: who may write to it, and for which config."""

import dataclasses
import functools
import importlib.metadata
import json
import platform
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import json_text, read_text, typed, versioned_json
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.runs import plugins
from bertgp_jax.runs.config import flatten, with_overrides
from bertgp_jax.version import __version__

FORMAT_VERSION = 1
CONFIG, CHECKPOINT, RESULT = "config.json", "checkpoint.npz", "result.json"
METRICS, POPULATION, ENCODER = "metrics.csv", "population.csv", "encoder.npz"
PLOT, FRONT, FRONT_PLOT, STAGES = "convergence.png", "front.csv", "front.png", "stages"
TRAIL = "trail.csv"
FILES = (CHECKPOINT, RESULT, METRICS, POPULATION, ENCODER, PLOT, FRONT, FRONT_PLOT, TRAIL)
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "chex", "numpy", "ml_collections")
_AFFECT_RESULTS = ("jax", "device", "float64")


@dataclasses.dataclass
class Record:
    """The content of config.json.

    Attributes:
        config: As JSON holds it; a plug-in is its name and a digest of its code.
        versions: Of the packages, and the kind of device, with which the run began.
        methods: Those that make the search. The first release did not record them.
        algorithm: The digest of one that was passed to `run`.
        batching: The path that evaluated it, where the config left that open.
    """

    config: dict[str, Any]
    versions: dict[str, Any]
    methods: list[str] | None = None
    algorithm: str | None = None
    batching: str | None = None

    @classmethod
    def of(cls, config: ConfigDict, methods: Sequence[str], algorithm: str | None) -> "Record":
        return cls(plain(config), _environment(), list(methods), algorithm)

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path, what = folder / CONFIG, "the config of a run"
        record = typed(read_json(path), cls, path, what)
        typed(record.config.get("generations"), int, path, what)
        return record

    def save(self, folder: Path) -> None:
        versions = (self.load(folder) if first_output(folder) else self).versions
        write_json(folder / CONFIG, vars(self) | {"versions": versions})


def read_json(path: Path) -> dict[str, Any]:
    """One of a folder's versioned JSON files."""
    return versioned_json(read_text(path, 100_000_000), path, FORMAT_VERSION)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json_text({"format_version": FORMAT_VERSION, **content}))


def plain(config: ConfigDict) -> dict[str, Any]:
    content = config.to_dict() | {"plugins": [plugins.describe(each) for each in config.plugins]}
    return json.loads(json_text(content))


def _environment() -> dict[str, Any]:
    return _versions() | {
        "python": platform.python_version(),
        "device": jax.local_devices()[0].device_kind,
        "float64": jax.config.values["jax_enable_x64"],
    }


@functools.cache
def _versions() -> dict[str, str]:
    others = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"bertgp_jax": __version__} | others


def settings_of(stored: dict[str, Any]) -> dict[str, Any]:
    """By dotted key. One that came with a later release had its default when the run was made."""
    return _defaults() | flatten(stored)


@functools.cache
def _defaults() -> dict[str, Any]:
    return flatten(plain(with_overrides(None, {})))


def refuse_changes(folder: Path, stored: dict[str, Any], config: dict[str, Any]) -> None:
    """Raises if the config differs from the folder's in more than further generations."""
    before, now = settings_of(stored), flatten(config)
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
    names = (*FILES, f"{STAGES}/1/{METRICS}")
    return next((name for name in names if (folder / name).exists()), None)


def check(folder: Path, now: Record) -> None:
    """Raises unless the folder is new, or holds the same run."""
    if not (folder / CONFIG).exists():
        if name := first_output(folder):
            raise InputError(f"{folder}: it holds {name} but no {CONFIG}; choose a new folder")
        return
    stored = Record.load(folder)  # another program's config.json is refused here
    if first_output(folder) is None:
        return
    refuse_changes(folder, stored.config, now.config)
    if stored.methods is not None and bool(stored.algorithm) != bool(now.algorithm):
        how = "with" if stored.algorithm else "without"
        raise InputError(
            f"{folder}: its run began {how} an `algorithm` of your own, and must go on so"
        )
    if (folder / RESULT).exists() and not (folder / CHECKPOINT).exists():
        raise InputError(f"{folder}: its {CHECKPOINT} is missing, so the run cannot go on")
    moved = [key for key in _AFFECT_RESULTS if stored.versions.get(key) != now.versions[key]]
    # Only a warning, for the digest of a composition can also change with an upgrade.
    moved += ["algorithm"] * (stored.algorithm not in (None, now.algorithm))
    if moved:
        warnings.warn(
            f"{folder} began with another {' and '.join(moved)}; further generations may differ "
            "from those of an uninterrupted run",
            stacklevel=2,
        )


def stored_batching(folder: Path) -> str | None:
    """The path that a begun run took. In the first release an accelerator always took `vmap`."""
    record = Record.load(folder)
    if first_output(folder) is None or record.versions.get("device") != _environment()["device"]:
        return None
    return record.batching or ("vmap" if record.methods is None else None)


def stored_config(folder: Path, overrides: dict[str, Any]) -> ConfigDict:
    """The config of a run. A folder holds no code, so the run must have had no plug-ins."""
    stored = flatten(Record.load(folder).config)
    if stored.get("plugins"):
        raise InputError(f"{folder}: the run had plug-ins, so give its --config too")
    return with_overrides(None, stored | overrides)
