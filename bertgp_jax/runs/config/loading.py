"""Finds a config, completes it, applies overrides, and checks each value."""

import importlib
import inspect
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.keys import all_keys
from bertgp_jax.settings import Field, check, converted

PRESETS = tuple(m.name for m in pkgutil.iter_modules([str(Path(__file__).parents[2] / "presets")]))
"""The names of the packaged configs."""


def get_config(
    name: str | Path = "bert_ssgp", overrides: Mapping[str, Any] | None = None
) -> ConfigDict:
    """Loads the config of a preset or a Python file, such as `gp:HL` or `configs/mine.py:HH`.

    Args:
        name: A preset or a file with a `get_config`; the text after a colon is its argument.
        overrides: New values by dotted key, such as `{"encoder.width": 64}`. A `scenario` among
            them is also the argument of a `get_config(scenario)`, whose budget may depend on it.
            With `files.history`, the preset `short` gets the scenario `history`.
    """
    overrides = overrides or {}
    usual = "history" if name == "short" and overrides.get("files.history") else ""
    config = load(str(name), scenario=as_type("scenario", overrides.get("scenario", usual), str))
    if not isinstance(config, ConfigDict):
        raise InputError(f"{name}: it must define get_config(), returning a ConfigDict")
    return with_overrides(config, overrides)


def split_name(name: str) -> tuple[str, str]:
    """Splits a config's name into its preset or file, and any argument after a colon."""
    source, colon, argument = name.rpartition(":")
    if not colon or argument.endswith(".py"):  # a Windows drive has a colon too
        return name, ""
    return source, argument


def load(name: str, also: tuple[str, ...] = (), scenario: str = "") -> Any:
    """Calls the `get_config` of a preset or a file, and returns its result.

    Args:
        name: As for `get_config`.
        also: Further names to suggest, if the name is unknown.
        scenario: The argument for a `get_config(scenario)`, in place of the one in `name`.
    """
    source, argument = split_name(name)

    def call(make: Callable[..., Any]) -> Any:
        if scenario and [*inspect.signature(make).parameters][:1] == ["scenario"]:
            return make(scenario)
        return make(argument) if argument else make()

    if source in PRESETS:
        return call(importlib.import_module(f"bertgp_jax.presets.{source}").get_config)
    if not source.endswith(".py"):
        error = unknown("preset", source, (*also, *PRESETS))
        raise InputError(f"{error}; a config file ends in .py")
    path = Path(source).resolve()
    if not path.is_file():
        raise InputError(f"{source}: no such config file")
    sys.path.insert(0, str(path.parent))  # so that it can import the files beside it
    known = set(sys.modules)
    try:
        make = runpy.run_path(str(path), run_name="bertgp_config").get("get_config")
        return call(make) if callable(make) else None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        place = source + "".join(lines[-1:])
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
        # A sweep's workers cannot import those files, so their plug-ins must travel as code.
        for module in (sys.modules[name] for name in sys.modules.keys() - known if "." not in name):
            if path.parent in Path(getattr(module, "__file__", None) or "").parents[:2]:
                cloudpickle.register_pickle_by_value(module)


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns a nested config's values by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, ConfigDict | Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def with_overrides(config: ConfigDict | None, overrides: Mapping[str, Any]) -> ConfigDict:
    """Copies a config, with all its keys and these new values. Text from flags is converted.

    Raises:
        InputError: For a key that does not exist, or a value of the wrong type.
    """
    given, result = flatten(config or {}) | dict(overrides), ConfigDict()
    keys = all_keys(as_type("plugins", given.get("plugins", ()), tuple))
    keys |= {key: keys["rates.mutation"] for key in given.keys() - keys if key.startswith("rates.")}
    if strays := [key for key in given if key not in keys]:
        key = strays[0]
        group, _, leaf = key.rpartition(".")
        if close := [name for name in keys if name.rpartition(".")[2] == leaf]:
            raise InputError(f"unknown config key {key!r} (did you mean {close[0]!r}?)")
        raise unknown("config key", key, [k for k in keys if k.rpartition(".")[0] == group] or keys)
    for key, field in keys.items():
        value = converted(f"config.{key}", given.get(key, field.default), field)
        group, _, leaf = key.rpartition(".")
        if group and group not in result:
            result[group] = ConfigDict()
        holder = result[group] if group else result
        holder[leaf] = placeholder(field.kind) if value is None else value
    return result


def checked(config: ConfigDict | None, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Applies `with_overrides`, and refuses faulty plug-ins and values that are out of bounds."""
    config = with_overrides(config, overrides or {})
    plugins.check(config.plugins)
    for key, field in all_keys(config.plugins).items():
        check(f"config.{key}", config[key], field)
    return config


def as_type(key: str, value: Any, kind: type) -> Any:
    """Converts the value of a config key, or a flag's text, to `kind`."""
    return converted(f"config.{key}", value, Field(kind(), "", annotation=kind))
