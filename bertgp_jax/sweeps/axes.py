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
"""The heading of a row or a column, with a line for each axis that varies."""


def shown(value: Any) -> str:
    """Formats a setting's value for a label."""
    if isinstance(value, tuple | list):
        return ",".join(map(shown, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def label_of(axes: Mapping[str, str]) -> str:
    """Joins the values of the axes into a label, such as `HH shop.utilisation=0.9`."""
    names = [value for key, value in axes.items() if key in NAMED]
    return " ".join(names + [f"{key}={value}" for key, value in axes.items() if key not in NAMED])


def axes_of(label: str, first: str, keys: Iterable[str]) -> Axes:
    """Splits a label into its axes, as the inverse of `label_of`.

    Args:
        label: A method's or a problem's label.
        first: The axis whose value the label begins with: `method` or `scenario`.
        keys: The config's dotted keys.
    """
    known = "|".join(re.escape(key) for key in keys if key not in NAMED and f" {key}=" in label)
    name, *parts = re.split(f" (?=(?:{known})=)", label) if known else [label]
    return {first: name} | dict(part.split("=", 1) for part in parts)


def filled(axes: Axes, keys: Iterable[str], config: Mapping[str, Any]) -> Axes:
    """Adds the `keys` that the axes lack, with the config's values. A label omits defaults."""
    usual = {key: "" if config.get(key) is None else shown(config[key]) for key in keys}
    return {key: value or "default" for key, value in usual.items()} | axes


def common(points: Iterable[Axes]) -> Axes:
    """Returns the axes that have the same value in all the points."""
    first, *others = points
    return {key: x for key, x in first.items() if all(other.get(key) == x for other in others)}


def in_words(points: Mapping[str, Axes], opening: str) -> str:
    """Returns a sentence, begun by `opening`, on the fixed settings that headings leave out."""
    fixed = (f"{key}={x}" for key, x in common(points.values()).items() if key != "method")
    return f"{opening}: {settings}." if (settings := "; ".join(fixed)) else ""


def headings(points: Mapping[str, Axes], names: Mapping[str, str]) -> dict[str, Heading]:
    """Returns the heading of each label, without the axes that never vary.

    Args:
        points: The axes of each label.
        names: The user's new names for labels, axes and values.
    """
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
        prefix = f"{axis}=" if axis else ""
        return names.get(f"{key}={value}", prefix + names.get(value, text))

    def heading(label: str, names: Mapping[str, str]) -> Heading:
        if label in names and label not in points[label].values():
            return (names[label],)
        lines = (line(key, points[label][key], names) for key in varied if key in points[label])
        return tuple(lines) or ("all runs",)

    usual = [heading(label, {}) for label in points]
    result: dict[str, Heading] = {}
    for label, plain in zip(points, usual, strict=True):
        own = heading(label, names) if usual.count(plain) == 1 else (label,)
        for other, taken in result.items():
            if taken == own:
                raise InputError(f"{other!r} and {label!r} would both be named {', '.join(own)!r}")
        result[label] = own
    return result


def check_names(names: Mapping[str, str], points: Sequence[Mapping[str, Axes]]) -> None:
    """Checks that each of `names` renames a label, an axis, a value, or a `key=value`."""
    known: dict[str, None] = {}
    for label, axes in (entry for each in points for entry in each.items()):
        known |= dict.fromkeys([*axes, *axes.values(), *map("=".join, axes.items()), label])
    for name in names:
        if name not in known:
            raise unknown("name to change", name, [x for x in known if "=" not in x][:40])
