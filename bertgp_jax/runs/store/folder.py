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
"""That of a folder's JSON files, and that of its config.json."""
CONFIG, CHECKPOINT, RESULT = "config.json", "checkpoint.npz", "result.json"
METRICS, POPULATION, ENCODER = "metrics.csv", "population.csv", "encoder.npz"
PLOT, FRONT, FRONT_PLOT, STAGES = "convergence.png", "front.csv", "front.png", "stages"
TRAIL = "trail.csv"
FILES = (CHECKPOINT, RESULT, METRICS, POPULATION, ENCODER, PLOT, FRONT, FRONT_PLOT, TRAIL)
ADDED_LATER = ("model.json", "shop.json", "curve.csv", "attention")
"""What tasks, sweeps and commands add to a run's folder."""
REPLACED = "replaced"
"""The subfolders `replaced-1` and so on hold the runs that were redone."""
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "chex", "numpy", "ml_collections")


@dataclasses.dataclass
class Record:
    """The content of config.json.

    Attributes:
        config: As JSON holds it; a plug-in is its kind and its name.
        versions: Of the packages, and the kind of device, with which the run began.
        methods: Those that make the search. The first release did not record them.
        batching: The path that evaluated it, where the config left that open.
        code: What its plug-ins and its own algorithm compute. Version 1 did not record that.
    """

    config: dict[str, Any]
    versions: dict[str, Any]
    methods: list[str] | None = None
    batching: str | None = None
    code: Code | None = None

    @classmethod
    def of(cls, config: ConfigDict, methods: Sequence[str], code: Code | None) -> "Record":
        return cls(plain(config), environment(), list(methods), code=code)

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path, what = folder / CONFIG, "the config of a run"
        content = read_json(path, CONFIG_VERSION)
        record = typed(content, cls, path, what)
        typed(record.config.get("generations"), int, path, what)
        typed(record.config.get("plugins", []), list[str], path, what)
        if content["format_version"] == 1:
            record.config = version_1.migrated(record.config)
        return record

    def save(self, folder: Path) -> None:
        versions = (self.load(folder) if first_output(folder) else self).versions
        write_json(
            folder / CONFIG, dataclasses.asdict(self) | {"versions": versions}, CONFIG_VERSION
        )


def read_json(path: Path, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    """One of a folder's versioned JSON files."""
    return versioned_json(read_text(path, 100_000_000), path, newest)


def write_json(path: Path, content: dict[str, Any], version: int = FORMAT_VERSION) -> None:
    write_atomically(path, json_text({"format_version": version, **content}))


def plain(config: ConfigDict) -> dict[str, Any]:
    content = config.to_dict() | {"plugins": [plugins.label(each) for each in config.plugins]}
    return json.loads(json_text(content))


def environment() -> dict[str, Any]:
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


def first_output(folder: Path) -> str | None:
    """The name of a file that a run has written there, if there is one."""
    names = (*FILES, f"{STAGES}/1/{METRICS}")
    return next((name for name in names if (folder / name).exists()), None)


def kept_defaults(config: ConfigDict, folders: Iterable[str | Path | None]) -> dict[str, Any]:
    """The earlier defaults under which a run in these folders read the config's files, if any."""
    values = flatten(config)
    for path in (Path(each) for each in folders if each is not None):
        with contextlib.suppress(InputError):  # not begun; or damaged, which resuming reports
            if kept := version_1.kept_defaults(settings_of(Record.load(path).config), values):
                return kept
    return {}


def as_begun(config: ConfigDict, folders: Iterable[str | Path | None]) -> ConfigDict:
    """The config with those defaults, so that the command which began a run resumes it."""
    config = with_overrides(config, {})
    return with_overrides(config, kept_defaults(config, folders))


def stored_batching(folder: Path) -> str | None:
    """The path that a begun run took. In the first release an accelerator always took `vmap`."""
    record = Record.load(folder)
    if first_output(folder) is None or record.versions.get("device") != environment()["device"]:
        return None
    return record.batching or ("vmap" if record.methods is None else None)


def stored_config(folder: Path, overrides: dict[str, Any]) -> ConfigDict:
    """The config of a run. A folder holds no code, so the run must have had no plug-ins."""
    stored = flatten(Record.load(folder).config)
    if stored.get("plugins") and "plugins" not in overrides:
        raise InputError(f"{folder}: the run had plug-ins, so give its --config too")
    return with_overrides(None, stored | overrides)
