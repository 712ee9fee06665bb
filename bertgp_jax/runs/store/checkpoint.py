"""Checkpoints: a state's arrays by name and a JSON header, in one `.npz` file.

Nothing is pickled and nothing names a device, so a checkpoint moves between machines.
"""

import collections
import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import jax
import msgspec
import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import typed, versioned_json
from bertgp_jax.io.outputs import write_atomically

FORMAT_VERSION = 3
_HEADER, _MEMORY = "header.json", "memory/"
_DAMAGE = (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error)


class Progress(msgspec.Struct):
    """What a checkpoint's header holds of a run: its rows of metrics, and its clocks."""

    history: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    untimed: float = 0.0
    compile_seconds: float = 0.0


class _Row(msgspec.Struct):
    generation: int
    seconds: float
    simulations: int
    best: float
    median: float
    mean_nodes: float
    champion_nodes: int


def check_rows(rows: list[Any], roles: Sequence[str], source: Path) -> None:
    """Refuses a damaged history, from a checkpoint or from metrics.csv."""
    for number, row in enumerate(rows):
        what = f"a run's history, at generation {number}"
        typed(row, dict[str, int | float | str], source, what)
        typed([row.get(role) for role in roles], list[str], source, what)
        if typed(row, _Row, source, what).generation != number:
            raise InputError(f"{source}: not {what}")


def save(path: Path, state: Any, header: dict[str, Any], memory: Any = ()) -> None:
    """Writes a pytree, its header and further arrays by name, atomically."""
    text = json.dumps({"format_version": FORMAT_VERSION, **header})
    arrays: dict[str, Any] = {name: np.asarray(leaf) for name, leaf in _named_leaves(state)}
    arrays |= {_MEMORY + name: array for name, array in dict(memory).items()}
    arrays[_HEADER] = np.frombuffer(text.encode(), np.uint8)
    out = io.BytesIO()
    np.savez(out, **arrays)
    write_atomically(path, out.getvalue())


def load(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays by name, and the header."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        text = arrays.pop(_HEADER).tobytes().decode()
    except _DAMAGE as error:
        raise InputError(f"{path}: the file is damaged ({type(error).__name__})") from None
    return arrays, versioned_json(text, path, FORMAT_VERSION)


def progress_of(header: dict[str, Any], roles: Sequence[str], path: Path) -> Progress:
    """Reads and checks the history and the clocks in a checkpoint's header."""
    progress = typed(header, Progress, path, "a run's checkpoint")
    check_rows(progress.history, roles, path)
    return progress


def load_run(path: Path, shapes: Any, task: Any) -> tuple[Any, dict[str, np.ndarray], Progress]:
    """A run's state, its memory and its progress. A task's data is not stored."""
    arrays, header = load(path)
    progress = progress_of(header, task.roles, path)
    memory = {k.removeprefix(_MEMORY): x for k, x in arrays.items() if k.startswith(_MEMORY)}
    stored = shapes if task.data is None else shapes._replace(problem=())
    if header["format_version"] < 3:
        arrays = _renamed(arrays, [name for name, _ in _named_leaves(stored)])
    state = restore(stored, arrays, path)
    return state if task.data is None else state._replace(problem=task.data), memory, progress


def restore(template: Any, arrays: dict[str, np.ndarray], source: Path) -> Any:
    """The pytree with the structure, shapes and types of `template`, filled from `arrays`."""
    leaves = []
    for name, leaf in _named_leaves(template):
        array = arrays.get(name)
        if array is None or array.shape != leaf.shape or array.dtype.kind not in "biuf":
            raise InputError(f"{source}: it does not fit this config (at {name})")
        leaves.append(jax.numpy.asarray(array.astype(leaf.dtype)))
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _renamed(arrays: dict[str, np.ndarray], names: list[str]) -> dict[str, np.ndarray]:
    """The migration from versions 1 and 2, whose states were nested dicts: today's names.

    A name without its levels of nesting says which array is meant. Two wrappers may share one,
    and then stand in the same order in both states.
    """
    by_meaning = collections.defaultdict(list)
    for name, array in arrays.items():
        by_meaning[_meaning(name)].append(array)
    return {name: same.pop(0) for name in names if (same := by_meaning[_meaning(name)])}


def _meaning(name: str) -> tuple[str, ...]:
    newer = {"judges": "transforms", "setting": "problem"}
    parts = (part for part in name.split("/") if part not in ("inner", "models", "wrappers"))
    return tuple(newer.get(part, part) for part in parts)


def _named_leaves(tree: Any) -> list[tuple[str, Any]]:
    return [
        (jax.tree_util.keystr(path, simple=True, separator="/"), leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]
