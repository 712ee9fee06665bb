"""Finds a sweep by its name or file, and applies the command line's overrides."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.runs.config.loading import as_type, load, split_name
from bertgp_jax.sweeps.plan import OWN_KEYS, Method, Sweep

_OBJECTIVES = {
    f"{form}_{measure}": letter + short
    for measure, letter in (("flowtime", "F"), ("tardiness", "T"))
    for form, short in (("mean", "mean"), ("max", "max"), ("mean_weighted", "wmean"))
}
_RIVALS = "FIFO SPT WSPT EDD SL/RO PT+WINQ 2PT+WINQ+NPT MOD WMOD COVERT WCOVERT ATC WATC"
_ARCHIVE = {"elites": 128, "tournament_size": 2}
_SHALLOW = {"trees.max_depth": 4, "trees.initial_depth": (2, 4)}
_ON_ARCS: dict[str, dict[str, Any]] = {
    "NSGA-II": {"pareto.method": "nsga2", **_ARCHIVE},
    "SPEA2": {"pareto.method": "spea2", **_ARCHIVE},
    "α-dominance": {"pareto.method": "alpha", **_ARCHIVE},
    "niching": {"niching.method": "archive"},
    "GP, depth 4": _SHALLOW,
    "bagging": {"ensemble.method": "bagging", **_SHALLOW},
    "boosting": {"ensemble.method": "boosting", **_SHALLOW},
    "co-evolution": {"ensemble.method": "coevolution", **_SHALLOW},
    "niches": {"ensemble.method": "niches", **_SHALLOW},
    "GP": {},
}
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
    "arcs": Sweep(
        methods={label: Method("standard", own) for label, own in _ON_ARCS.items()},
        scenarios=("arcs",),
        settings={"population_size": 256, "trees.max_nodes": 127},
        seeds=10,
        rules={f"PS{number}": (f"PS{number}",) for number in range(1, 6)},
    ),
}
"""The packaged sweeps: the paper's Table 1, the field's usual grid, and the tutorial's on arcs."""


def get_sweep(
    name: str,
    overrides: Mapping[str, str] | None = None,
    grid: Sequence[str] = (),
    methods: Sequence[str] = (),
) -> Sweep:
    """Loads a packaged sweep or a sweep's file. A run's config gives a sweep of that one method.

    Args:
        name: A name or a path, as for `--config`.
        overrides: The sweep's own keys, and config keys for every run, as text.
        grid: Further axes, each as `key=a,b,c`, or `key=a;b` where the values hold commas.
        methods: Further methods, each as `LABEL=CONFIG`, followed by any `key=value`.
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
    """Parses `--grid` flags into the values of each key, as text."""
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
    """Parses a count, a list such as `3,7`, or a range such as `100..129`."""
    first, dots, last = text.partition("..")
    if dots:
        return range(as_type("seeds", first, int), as_type("seeds", last, int) + 1)
    return as_type("seeds", text, tuple if "," in text else int)


def _subset(methods: Mapping[str, Any], text: str) -> dict[str, Any]:
    labels = [label.strip() for label in text.split(",")]
    return dict(zip(labels, looked_up("method", labels, methods), strict=True))
