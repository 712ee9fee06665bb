"""The axes of a sweep's runs, and the headings that tables and figures give them.

A run's method and problem each have a label: a name, then `key=value` for each further axis.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bertgp_jax.errors import InputError, unknown

NAMED = ("method", "scenario")
"""The axes whose value is the name that a label begins with."""
Axes = dict[str, str]
Heading = tuple[str, ...]
"""A line for each axis that varies."""


def shown(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(shown, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def label_of(axes: Mapping[str, str]) -> str:
    names = [value for key, value in axes.items() if key in NAMED]
    return " ".join(names + [f"{key}={value}" for key, value in axes.items() if key not in NAMED])


def axes_of(label: str, first: str, keys: Iterable[str]) -> Axes:
    """The inverse of `label_of`. `first` is the axis of its name, and `keys` are the config's."""
    known = "|".join(re.escape(key) for key in keys if key not in NAMED and f" {key}=" in label)
    name, *parts = re.split(f" (?=(?:{known})=)", label) if known else [label]
    return {first: name} | dict(part.split("=", 1) for part in parts)


def filled(axes: Axes, keys: Iterable[str], config: Mapping[str, Any]) -> Axes:
    """With each of these keys. A label leaves out a setting that has its default."""
    usual = {key: "" if config.get(key) is None else shown(config[key]) for key in keys}
    return {key: value or "default" for key, value in usual.items()} | axes


def common(points: Iterable[Axes]) -> Axes:
    """The axes that never vary."""
    first, *others = points
    return {key: x for key, x in first.items() if all(other.get(key) == x for other in others)}


def in_words(points: Mapping[str, Axes], opening: str) -> str:
    """A sentence for the settings that the headings leave out."""
    fixed = (f"{key}={x}" for key, x in common(points.values()).items() if key != "method")
    return f"{opening}: {settings}." if (settings := "; ".join(fixed)) else ""


def headings(points: Mapping[str, Axes], names: Mapping[str, str]) -> dict[str, Heading]:
    """By label. They leave out what never varies, and take the user's `names`."""
    keys = [*dict.fromkeys(key for axes in points.values() for key in axes)]
    fixed = common(points.values())
    varied = [key for key in keys if key not in fixed or key == "method"] or keys[:1]
    leaves = [key.rpartition(".")[2] for key in varied]
    short = {
        key: leaf if leaves.count(leaf) == 1 and leaf not in NAMED else key
        for key, leaf in zip(varied, leaves, strict=True)
    }

    def line(key: str, value: str, names: Mapping[str, str]) -> str:
        is_plain = key in (*NAMED, "objective", "objectives")
        axis = names.get(key, "" if is_plain else short[key])
        text = value.replace("_", " ") if key.startswith("objective") else value
        return names.get(f"{key}={value}", f"{axis}=" * bool(axis) + names.get(value, text))

    def heading(label: str, names: Mapping[str, str]) -> Heading:
        if label in names and label not in points[label].values():
            return (names[label],)
        lines = (line(key, points[label][key], names) for key in varied if key in points[label])
        return tuple(lines) or ("all runs",)

    usual = [heading(label, {}) for label in points]
    result: dict[str, Heading] = {}
    for label, plain in zip(points, usual, strict=True):
        own = heading(label, names) if usual.count(plain) == 1 else (label,)
        for other in (other for other, taken in result.items() if taken == own):
            raise InputError(f"{other!r} and {label!r} would both be named {', '.join(own)!r}")
        result[label] = own
    return result


def check_names(names: Mapping[str, str], points: Sequence[Mapping[str, Axes]]) -> None:
    """Each must rename a label, an axis, a value, or one axis's `key=value`."""
    known: dict[str, None] = {}
    for label, axes in (entry for each in points for entry in each.items()):
        known |= dict.fromkeys([*axes, *axes.values(), *map("=".join, axes.items()), label])
    for name in (name for name in names if name not in known):
        raise unknown("name to change", name, [x for x in known if "=" not in x][:40])
