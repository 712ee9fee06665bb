"""Keeps a command's output from overwriting its inputs, or the files of any run or sweep."""

import os
from pathlib import Path

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import split_part
from bertgp_jax.io.outputs import check_writable
from bertgp_jax.runs.store import folder

_OWN = (folder.CONFIG, *folder.FILES, "model.json", "curve.csv", "shop.json", "sweep.json")


def check_output(out: str | Path, *inputs: str | Path | None) -> None:
    """Raises `InputError` if `out` is unwritable, an input, or one of a run's own files.

    Call it before the work. An input is a file, a `FILE#PART`, a folder of files, or None.
    """
    check_writable(path := Path(out))
    target = Path(os.path.realpath(path))
    marks = (folder.CHECKPOINT, folder.METRICS, folder.RESULT, "sweep.json")
    if target.name.lower() in _OWN and any((target.parent / name).exists() for name in marks):
        raise InputError(f"writing {out} would overwrite a run's own file; choose another name")
    for source in (split_part(name)[0] for name in inputs if name and path.exists()):
        has_shops = source.is_dir() and not (source / folder.CONFIG).exists()
        for file in source.iterdir() if has_shops and path.suffix != ".html" else [source]:
            if file.is_file() and path.samefile(file):
                raise InputError(f"writing {out} would overwrite the input {file}")


def files_of(config: ConfigDict) -> list[str]:
    """Lists the paths that a config may read."""
    files = config.files
    named = (value for value in files.values() if isinstance(value, str))
    return [*files.train, *files.validation, *files.test, *named]
