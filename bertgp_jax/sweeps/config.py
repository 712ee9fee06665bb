"""Finds a sweep by its name or file, and applies the command line's overrides."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.runs.config import as_type, load, split_name
from bertgp_jax.sweeps.plan import OWN_KEYS, Method, Sweep

_OBJECTIVES = {
    f"{form}_{measure}": letter + short
    for measure, letter in (("flowtime", "F"), ("tardiness", "T"))
    for form, short in (("mean", "mean"), ("max", "max"), ("mean_weighted", "wmean"))
}
_RIVALS = "FIFO SPT WSPT EDD SL/RO PT+WINQ 2PT+WINQ+NPT MOD WMOD COVERT WCOVERT ATC WATC"
SWEEPS = {
    "table1": Sweep(
        methods={"GP": "gp", "KNN-GP": "knn_gp", "BERT-SSGP": "bert_ssgp"},
        scenarios=("HH", "HL", "LH", "LL"),
        seeds=30,
    ),
    "standard": Sweep(
        methods={"GP": "standard", "KNN-GP": Method("standard", {"screening.surrogate": "knn"})},
        scenarios=("large",),
        settings={"shop.due_factor": (1.5, 1.5)},
        grid={"shop.utilisation": (0.85, 0.95), "objective": [*_OBJECTIVES]},
        seeds=30,
        rules={f"CT + {name}": ("CT", name) for name in _RIVALS.split()},
        names=_OBJECTIVES,
    ),
}
"""The packaged sweeps: the paper's Table 1, and the field's usual grid."""


def get_sweep(
    name: str,
    overrides: Mapping[str, str] | None = None,
    grid: Sequence[str] = (),
    methods: Sequence[str] = (),
) -> Sweep:
    """A packaged sweep or a file's; a run's config gives a sweep of that one method.

    Args:
        name: As for `--config`.
        overrides: The sweep's own keys, and config keys for every run, as text.
        grid: Further axes, each as `key=a,b,c`, or `key=a;b` where the values hold commas.
        methods: Further ones, each as `LABEL=CONFIG`, followed by any `key=value`.
    """
    sweep = SWEEPS[name] if name in SWEEPS else load(name, tuple(SWEEPS))
    if isinstance(sweep, ConfigDict):
        sweep = Sweep(methods={Path(split_name(name)[0]).stem: name})
    if not isinstance(sweep, Sweep):
        raise InputError(f"{name}: it must define get_config(), returning a bertgp_jax.Sweep")

    sweep = dataclasses.replace(sweep, methods={**sweep.methods, **dict(map(_method, methods))})
    changes: dict[str, Any] = {"settings": dict(sweep.settings), "grid": dict(sweep.grid)}
    for key, text in (overrides or {}).items():
        if key in (*OWN_KEYS, "scenarios"):
            changes[key] = as_type(key, text, OWN_KEYS[key].kind if key in OWN_KEYS else tuple)
        elif key == "scenario":
            changes["scenarios"] = (text,)
        elif key == "seeds":
            changes[key] = _seeds(text)
        elif key == "methods":
            changes[key] = _subset(sweep.methods, text)
        else:
            changes["settings"][key] = text
            changes["grid"].pop(key, None)
    changes["grid"] |= read_grid(grid)
    return dataclasses.replace(sweep, **changes)


def read_grid(flags: Sequence[str]) -> dict[str, list[str]]:
    grid = {}
    for axis in flags:
        key, equals, values = axis.partition("=")
        if not equals:
            raise InputError(f"--grid takes key=a,b,c, not {axis!r}")
        grid[key] = [v for v in values.split(";" if ";" in values else ",") if v]
    return grid


def _method(text: str) -> tuple[str, Method]:
    label, _, rest = text.partition("=")
    config, *words = re.split(r"\s+(?=[\w.]+=)", rest.strip())
    if not label.strip() or not config:
        raise InputError(f"--method takes LABEL=CONFIG and then any key=value, not {text!r}")
    return label.strip(), Method(config, dict(word.split("=", 1) for word in words))


def _seeds(text: str) -> int | Sequence[int]:
    """A count, a list such as `3,7`, or a range such as `100..129`."""
    first, dots, last = text.partition("..")
    if dots:
        return range(as_type("seeds", first, int), as_type("seeds", last, int) + 1)
    return as_type("seeds", text, tuple if "," in text else int)


def _subset(methods: Mapping[str, Any], text: str) -> dict[str, Any]:
    labels = [label.strip() for label in text.split(",")]
    for label in labels:
        if label not in methods:
            raise unknown("method", label, methods)
    return {label: methods[label] for label in labels}
