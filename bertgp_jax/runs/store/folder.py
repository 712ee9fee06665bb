"""A run's folder: its files, and the record of what was run there."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import json
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import json_text, read_text, typed, versioned_json
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.loading import flatten, with_overrides
from bertgp_jax.runs.store import version_1
from bertgp_jax.runs.store.plugin_code import Code
from bertgp_jax.version import __version__

FORMAT_VERSION, CONFIG_VERSION = 1, 2
"""The format versions of a folder's other JSON files, and of its config.json."""
CONFIG, CHECKPOINT, RESULT = "config.json", "checkpoint.npz", "result.json"
METRICS, POPULATION, ENCODER = "metrics.csv", "population.csv", "encoder.npz"
PLOT, FRONT, FRONT_PLOT, STAGES = "convergence.png", "front.csv", "front.png", "stages"
TRAIL = "trail.csv"
FILES = (CHECKPOINT, RESULT, METRICS, POPULATION, ENCODER, PLOT, FRONT, FRONT_PLOT, TRAIL)
ADDED_LATER = ("model.json", "shop.json", "curve.csv", "attention")
"""The files that tasks, sweeps and commands add to a run's folder."""
REPLACED = "replaced"
"""The subfolders `replaced-1` and so on hold the runs that were redone."""
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "chex", "numpy", "ml_collections")


@dataclasses.dataclass
class Record:
    """The content of config.json.

    Attributes:
        config: The config as JSON holds it. A plug-in is stored as its kind and its name.
        versions: The packages' versions, and the kind of device, with which the run began.
        methods: The names of the search's methods. The oldest folders lack them.
        batching: How the population was evaluated, where the config left that open.
        code: The digests of the plug-ins and of a user's algorithm. Format 1 lacks them.
    """

    config: dict[str, Any]
    versions: dict[str, Any]
    methods: list[str] | None = None
    batching: str | None = None
    code: Code | None = None

    @classmethod
    def of(cls, config: ConfigDict, methods: Sequence[str], code: Code | None) -> "Record":
        """Makes the record of a run that begins on this machine."""
        return cls(plain(config), environment(), list(methods), code=code)

    @classmethod
    def load(cls, folder: Path) -> "Record":
        """Reads a folder's config.json, and migrates it if it has an earlier format."""
        path, what = folder / CONFIG, "the config of a run"
        content = read_json(path, CONFIG_VERSION)
        record = typed(content, cls, path, what)
        typed(record.config.get("generations"), int, path, what)
        typed(record.config.get("plugins", []), list[str], path, what)
        if content["format_version"] == 1:
            record.config = version_1.migrated(record.config)
        return record

    def save(self, folder: Path) -> None:
        """Writes config.json. A run that has begun keeps the versions that it began with."""
        versions = (self.load(folder) if first_output(folder) else self).versions
        write_json(
            folder / CONFIG, dataclasses.asdict(self) | {"versions": versions}, CONFIG_VERSION
        )


def read_json(path: Path, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    """Reads one of a folder's JSON files, whose format version must be at most `newest`."""
    return versioned_json(read_text(path, 100_000_000), path, newest)


def write_json(path: Path, content: dict[str, Any], version: int = FORMAT_VERSION) -> None:
    """Writes a JSON object atomically, with its `format_version`."""
    write_atomically(path, json_text({"format_version": version, **content}))


def plain(config: ConfigDict) -> dict[str, Any]:
    """Converts a config to the nested dicts that JSON holds, with a label for each plug-in."""
    content = config.to_dict() | {"plugins": [plugins.label(each) for each in config.plugins]}
    return json.loads(json_text(content))


def environment() -> dict[str, Any]:
    """Returns this process's package versions, kind of device and precision."""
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
    """Flattens a stored config to dotted keys. Keys that it lacks get their defaults."""
    return _defaults() | flatten(stored)


@functools.cache
def _defaults() -> dict[str, Any]:
    return flatten(plain(with_overrides(None, {})))


def first_output(folder: Path) -> str | None:
    """Returns the name of a file that a run has written in the folder, or None."""
    names = (*FILES, f"{STAGES}/1/{METRICS}")
    return next((name for name in names if (folder / name).exists()), None)


def kept_defaults(config: ConfigDict, folders: Iterable[str | Path | None]) -> dict[str, Any]:
    """Returns the earlier defaults, if any, with which a run in these folders read its files."""
    values = flatten(config)
    for path in (Path(each) for each in folders if each is not None):
        with contextlib.suppress(InputError):  # not begun; or damaged, which resuming reports
            if kept := version_1.kept_defaults(settings_of(Record.load(path).config), values):
                return kept
    return {}


def kept_racing(config: ConfigDict, folders: Iterable[str | Path | None]) -> dict[str, Any]:
    """Returns the `racing` keys of a run here that began without it, if the config says `auto`."""
    if config.racing.mode != "auto":
        return {}
    for path in (Path(each) for each in folders if each is not None):
        with contextlib.suppress(InputError):  # not begun; or damaged, which resuming reports
            stored = settings_of(Record.load(path).config)
            if stored["racing.mode"] == "off":
                return {key: x for key, x in stored.items() if key.startswith("racing.")}
    return {}


def as_begun(config: ConfigDict, folders: Sequence[str | Path | None]) -> ConfigDict:
    """Applies `kept_defaults` and `kept_racing`, so that a run's own command resumes it."""
    config = with_overrides(config, {})
    return with_overrides(config, kept_defaults(config, folders) | kept_racing(config, folders))


def stored_batching(folder: Path) -> str | None:
    """Returns the batching that a begun run used on this kind of device, or None.

    The oldest folders record neither methods nor batching, and used `vmap` on an accelerator.
    """
    record = Record.load(folder)
    if first_output(folder) is None or record.versions.get("device") != environment()["device"]:
        return None
    return record.batching or ("vmap" if record.methods is None else None)


def stored_config(folder: Path, overrides: dict[str, Any]) -> ConfigDict:
    """Loads a run's config. A folder holds no code, so `overrides` must give any plug-ins."""
    stored = flatten(Record.load(folder).config)
    if stored.get("plugins") and "plugins" not in overrides:
        raise InputError(f"{folder}: the run had plug-ins, so give its --config too")
    return with_overrides(None, stored | overrides)
