"""Finds a config, applies overrides, and turns it into plain data."""

import ast
import copy
import importlib
import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.presets import gp

PRESETS = ("gp", "knn_gp", "bert_ssgp", "quick", "short", "pareto", "best")
_TEXTS = ("files.", "initial_rules")
_KINDS = {int: "a whole number", float: "a number", str: "text", tuple: "a tuple"}
_KINDS |= {bool: "true or false"}


def get_config(
    name: str | Path = "bert_ssgp", overrides: Mapping[str, Any] | None = None
) -> ConfigDict:
    """The config of a preset or a Python file, such as `gp:HL` or `configs/mine.py:HH`.

    Args:
        name: A preset or a file with a `get_config`; the text after a colon is its argument.
        overrides: New values by dotted key, such as `{"encoder.width": 64}`. A `scenario` among
            them is also the argument of a `get_config(scenario)`, whose budget may depend on it.
    """
    overrides = overrides or {}
    config = load(str(name), scenario=converted("scenario", overrides.get("scenario", ""), str))
    if not isinstance(config, ConfigDict):
        raise InputError(f"{name}: it must define get_config(), returning a ConfigDict")
    return with_overrides(config, overrides)


def split_name(name: str) -> tuple[str, str]:
    """The preset or file, and the argument after its colon, which may be empty."""
    source, colon, argument = name.rpartition(":")
    if not colon or argument.endswith(".py"):  # a Windows drive has a colon too
        return name, ""
    return source, argument


def load(name: str, also: tuple[str, ...] = (), scenario: str = "") -> Any:
    """What the `get_config` of a preset or a file returns. `also` are further names to suggest."""
    source, argument = split_name(name)

    def call(make: Callable[..., Any]) -> Any:
        if scenario and [*inspect.signature(make).parameters][:1] == ["scenario"]:
            return make(scenario)
        return make(argument) if argument else make()

    if source in PRESETS:
        return call(importlib.import_module(f"bertgp_jax.presets.{source}").get_config)
    if not source.endswith(".py"):
        raise InputError(
            f"{unknown('preset', source, (*also, *PRESETS))}; a config file ends in .py"
        )
    path = Path(source).resolve()
    if not path.is_file():
        raise InputError(f"{source}: no such config file")
    sys.path.insert(0, str(path.parent))  # so that it can import the files beside it
    try:
        make = runpy.run_path(str(path), run_name="bertgp_config").get("get_config")
        return call(make) if callable(make) else None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(
            f"{source}{''.join(lines[-1:])}: {type(error).__name__}: {error}"
        ) from error
    finally:
        sys.path.remove(str(path.parent))


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The values by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, ConfigDict | Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def with_overrides(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """A complete copy of `config` with new values. Text, as flags give it, is converted.

    Raises:
        InputError: For a key that does not exist, or a value of the wrong type.
    """
    result = gp.get_config()
    defaults = flatten(result)
    for key, value in (flatten(config) | dict(overrides)).items():
        *parents, leaf = key.split(".")
        if key not in defaults and parents != ["rates"]:  # plug-in operators have rates too
            close = [name for name in defaults if name.split(".")[-1] == leaf]
            if close:
                raise InputError(f"unknown config key {key!r} (did you mean {close[0]!r}?)")
            siblings = [name for name in defaults if name.split(".")[:-1] == parents]
            raise unknown("config key", key, siblings or defaults)
        group = result[parents[0]] if parents else result
        kind = group.get_type(leaf) if key in defaults else float
        if value is not None or defaults.get(key, 0) is not None:
            value = converted(key, value, kind)
        group[leaf] = copy.copy(value)
    return result


def converted(key: str, value: Any, kind: type) -> Any:
    """`value` as a `kind`; text is read as a flag gives it."""
    given = value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if key.startswith(_TEXTS) and kind is tuple:
        value = _texts(value)
    elif isinstance(value, str) and kind is bool:
        value = {"true": True, "false": False}.get(value.lower(), value)
    elif isinstance(value, str) and kind is tuple:
        parts = value.strip().removeprefix("(").removesuffix(")").strip("[]").split(",")
        value = tuple(_literal(part.strip()) for part in parts if part.strip())
    elif isinstance(value, str) and kind is not str:
        value = _literal(value)
    elif kind is tuple and isinstance(value, list):
        value = tuple(value)
    elif hasattr(value, "item") and getattr(value, "ndim", None) == 0:  # a NumPy scalar
        value = value.item()
    if kind is float and type(value) is int and abs(value) < 1e300:
        value = float(value)
    if type(value) is not kind:
        raise InputError(f"config.{key} must be {_KINDS[kind]}, not {given!r:.80}")
    return value


def _texts(value: Any) -> Any:
    """Paths or `name=value` entries, from a list, a dict, or text with commas between them."""
    if isinstance(value, Mapping):
        return tuple(f"{name}={entry}" for name, entry in value.items())
    if isinstance(value, str):
        return (value,) if os.path.exists(value) else tuple(filter(None, value.split(",")))
    if isinstance(value, list | tuple):
        return tuple(os.fspath(v) if isinstance(v, os.PathLike) else v for v in value)
    return value


def _literal(text: str) -> Any:
    """A number or a quoted string; any other text as it is."""
    try:
        return ast.literal_eval(text) if len(text) < 100 else text
    except (ValueError, SyntaxError):
        return text
