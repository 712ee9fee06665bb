"""Saves and loads a mapping: the options for reading a shop's export, kept for later exports."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.io.files import json_text, read_text, split_part, typed, versioned_json

FORMAT_VERSION = 2
FLOOR_TABLES = ("machines", "downtime", "changeovers", "transport")
TABLES = ("routings", *FLOOR_TABLES)
"""The options that name a file. Its path is stored relative to the mapping."""
LISTS = ("columns", "statuses", "machine_cells", "without", "unused")
"""The options with several entries. Given ones are added to a mapping's."""
NONE = "none"
"""The value, in place of a file, that keeps a workbook's own sheet from being used."""


def mapping_text(path: Path, options: Mapping[str, Any]) -> str:
    """Formats the options as a mapping to be saved at `path`. Only `now` is kept as a start."""
    own = {key: value for key, value in options.items() if value and key != "reader"}
    if str(own.get("start")).lower() != "now":
        own.pop("start", None)
    for key in (key for key in TABLES if own.get(key, NONE) != NONE):
        file, sheet = split_part(own[key])
        relative = os.path.relpath(file, path.parent)
        own[key] = f"{relative}#{sheet}" if sheet else relative
    return json_text({"format_version": FORMAT_VERSION, "mapping": own})


def load_mapping(name: str, known: Collection[str]) -> dict[str, Any]:
    """Reads the options in a mapping file, which must be among the `known` ones."""
    path, what = Path(name), "a mapping from --save-mapping"
    content = versioned_json(read_text(path, 1_000_000), path, FORMAT_VERSION)
    own = typed(content.get("mapping"), dict[str, Any], path, what)
    for key, value in own.items():
        if key not in known or key == "reader":
            raise InputError(f"{path}: {unknown('option', key, known)}")
        own[key] = typed(value, tuple[str, ...] if key in LISTS else str, path, what)
    if content["format_version"] == 1:
        own = _from_version_1(own)
    return own | {key: str(path.parent / own[key]) for key in TABLES if own.get(key, NONE) != NONE}


def _from_version_1(options: dict[str, Any]) -> dict[str, Any]:
    """Adds the defaults of format 1, in which only priorities made the tardiness weighted."""
    has_priorities = options.get("priority") not in (None, "ignore")
    usual = {"due": "start-of-day", "zero_time": "queue"}
    usual |= {"elapsed": "working-time", "downtime_to": "start-of-day"}
    return usual | {"weigh": "tardiness" if has_priorities else "never"} | options
