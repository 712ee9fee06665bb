"""Finds a sweep by its name or file, and applies the command line's overrides."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.runs.config import as_type, load, split_name
from bertgp_jax.sweeps.plan import OWN_KEYS, Sweep

SWEEPS = {
    "table1": Sweep(
        methods={"GP": "gp", "KNN-GP": "knn_gp", "BERT-SSGP": "bert_ssgp"},
        scenarios=("HH", "HL", "LH", "LL"),
        seeds=30,
    ),
}
"""The packaged sweeps. `table1` is the paper's Table 1."""


def get_sweep(
    name: str, overrides: Mapping[str, str] | None = None, grid: Sequence[str] = ()
) -> Sweep:
    """A packaged sweep or a file's; a run's config gives a sweep of that one method.

    Args:
        name: As for `--config`.
        overrides: The sweep's own keys, and config keys for every run, as text.
        grid: Further axes, each as `key=a,b,c`, or `key=a;b` where the values hold commas.
    """
    sweep = SWEEPS[name] if name in SWEEPS else load(name, tuple(SWEEPS))
    if isinstance(sweep, ConfigDict):
        sweep = Sweep(methods={Path(split_name(name)[0]).stem: name})
    if not isinstance(sweep, Sweep):
        raise InputError(f"{name}: it must define get_config(), returning a bertgp_jax.Sweep")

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
    for axis in grid:
        key, equals, values = axis.partition("=")
        if not equals:
            raise InputError(f"--grid takes key=a,b,c, not {axis!r}")
        changes["grid"][key] = [v for v in values.split(";" if ";" in values else ",") if v]
    return dataclasses.replace(sweep, **changes)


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
