"""Checkpoints: a state's arrays by name and a JSON header, in one `.npz` file.

Nothing is pickled and nothing names a device, so a checkpoint moves between machines.
"""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any

import jax
import msgspec
import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import typed, versioned_json, write_atomically

FORMAT_VERSION = 2
_HEADER, _MEMORY = "header.json", "memory/"
_DAMAGE = (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error)


class _Progress(msgspec.Struct):
    history: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    untimed: float = 0.0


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


def load_run(path: Path, shapes: Any, data: Any) -> tuple[Any, dict[str, np.ndarray], Any]:
    """A run's state, its memory and its (history, untimed seconds). A task's data is not stored."""
    arrays, header = load(path)
    progress = msgspec.structs.astuple(typed(header, _Progress, path, "a run's checkpoint"))
    memory = {k.removeprefix(_MEMORY): x for k, x in arrays.items() if k.startswith(_MEMORY)}
    if data is None:
        return restore(shapes, arrays, path), memory, progress
    state = restore(shapes._replace(setting=()), arrays, path)
    return state._replace(setting=data), memory, progress


def restore(template: Any, arrays: dict[str, np.ndarray], source: Path) -> Any:
    """The pytree with the structure, shapes and types of `template`, filled from `arrays`."""
    leaves, unnested = [], {_unnested(name): array for name, array in arrays.items()}
    for name, leaf in _named_leaves(template):
        array = arrays.get(name, unnested.get(_unnested(name)))
        if array is None or array.shape != leaf.shape:
            raise InputError(f"{source}: it does not fit this config (at {name})")
        leaves.append(jax.numpy.asarray(array.astype(leaf.dtype)))
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _unnested(name: str) -> str:
    """The migration from version 1, which nested each model and named the transforms otherwise."""
    return name.replace("inner/", "").replace("/judges/", "/transforms/")


def _named_leaves(tree: Any) -> list[tuple[str, Any]]:
    return [
        (jax.tree_util.keystr(path, simple=True, separator="/"), leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]
