"""Checkpoints: a state's arrays by name and a JSON header, in one `.npz` file.

Nothing is pickled and nothing names a device, so a checkpoint moves between machines.
"""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import versioned_json, write_atomically

FORMAT_VERSION = 1
_HEADER = "header.json"


def save(path: Path, state: Any, header: dict[str, Any]) -> None:
    """Writes a pytree and its header atomically."""
    text = json.dumps({"format_version": FORMAT_VERSION, **header})
    arrays: dict[str, Any] = {name: np.asarray(leaf) for name, leaf in _named_leaves(state)}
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
    except (
        OSError,
        ValueError,
        KeyError,
        EOFError,
        TypeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path}: the file is damaged ({type(error).__name__})") from None
    return arrays, versioned_json(text, path, FORMAT_VERSION)


def restore(template: Any, arrays: dict[str, np.ndarray], source: Path) -> Any:
    """The pytree with the structure, shapes and types of `template`, filled from `arrays`."""
    leaves = []
    for name, leaf in _named_leaves(template):
        if name not in arrays or arrays[name].shape != leaf.shape:
            raise InputError(f"{source}: it does not fit this config (at {name})")
        leaves.append(jax.numpy.asarray(arrays[name].astype(leaf.dtype)))
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _named_leaves(tree: Any) -> list[tuple[str, Any]]:
    return [
        (jax.tree_util.keystr(path, simple=True, separator="/"), leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]
