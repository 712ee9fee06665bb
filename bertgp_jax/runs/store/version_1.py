"""Runs whose config.json has format version 1 keep the meaning that they were made with.

Version 2 came with other defaults for reading users' files. A stored run gets the earlier ones as
settings, and so does the unchanged command that resumes it.
"""

from collections.abc import Mapping
from typing import Any

_PATHS = ("train", "validation", "test", "history")
_READER = {"reader": "1"}
_OF_SHOPS = {"weigh": "never", "elapsed": "working-time", "downtime_to": "start-of-day"}
_UNLESS_MAPPED = {"due": "start-of-day", "zero_time": "queue"}
"""The defaults that apply only without a mapping file, which then had its own values for them."""
_SHORT_ON_A_HISTORY = 13, 21
"""The `trees.max_nodes` of the preset `short` on a history, then and now."""


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    """Converts a stored config of format 1 to one of format 2 with the same meaning."""
    labels = [label.rpartition(" ")[0] for label in config.get("plugins", ())]  # less the digest
    config, files = config | {"plugins": labels}, config.get("files")
    if not isinstance(files, dict) or not any(map(files.get, _PATHS)):
        return config
    earlier = dict(_READER)
    if config.get("scenario") in ("files", "history"):
        earlier |= _OF_SHOPS | ({} if files.get("mapping") else _UNLESS_MAPPED)
    return config | {"files": files | {key: files.get(key) or x for key, x in earlier.items()}}


def kept_defaults(stored: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the earlier defaults that a stored run on the same files had and `config` leaves
    unset.

    Both configs, and the result, are by dotted key.
    """

    def paths(settings: Mapping[str, Any]) -> list[Any]:
        named = (settings[f"files.{key}"] for key in _PATHS)
        return [list(each) if isinstance(each, tuple) else each for each in named]

    if stored["files.reader"] != "1" or paths(stored) != paths(config):
        return {}
    earlier = {f"files.{key}": x for key, x in (_READER | _OF_SHOPS | _UNLESS_MAPPED).items()}
    kept = {key: x for key, x in earlier.items() if config[key] is None and stored[key] == x}
    sizes = stored["trees.max_nodes"], config["trees.max_nodes"]
    if config["scenario"] == "history" and sizes == _SHORT_ON_A_HISTORY:
        return {**kept, "trees.max_nodes": sizes[0]}
    return kept
