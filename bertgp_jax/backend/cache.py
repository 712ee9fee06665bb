"""The folder in which compiled programs and measured choices outlive the process.

Its entries are code that will be run, so only files that no other user could have written count.
Each begins with a checksum, and one that a killed process left half written is made again.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
import warnings
from pathlib import Path

import platformdirs

from bertgp_jax.backend import machine

MAX_BYTES = 1_000_000_000
"""The cache's size limit. The least recently used entries are deleted first."""
_USER = os.getuid() if hasattr(os, "getuid") else None  # Windows keeps a profile private itself


def folder() -> Path | None:
    """Returns the cache folder of this user and CPU model, or None if there is no cache.

    The variable `BERTGP_CACHE` names the folder's parent, or is `off`.
    """
    setting = os.environ.get("BERTGP_CACHE", "")
    if setting.lower() in ("off", "0"):
        return None
    parent = Path(setting or platformdirs.user_cache_path("bertgp_jax", False))
    owner = f"{machine.fingerprint()}-{_USER}"
    path = parent / f"{owner}-v2"
    try:
        if not path.exists():  # the entries of version 1 were named without their constants
            shutil.rmtree(parent / owner, ignore_errors=True)
        path.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(path.lstat()):
            raise OSError(f"other users can use {path}")
    except OSError as error:
        warnings.warn(f"compiled programs will not be kept: {error}", stacklevel=1)
        return None
    return path


def name_for(*facts: object) -> str:
    """Returns an entry's name: a digest of the `repr` of the facts."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:40]


def read(name: str) -> bytes | None:
    """Returns an entry's content, or None if it is missing, damaged or open to other users."""
    if (path := folder()) is None:
        return None
    try:
        with (path / name).open("rb") as file:
            checksum, content = file.read(32), file.read()
            is_private = _is_private(os.fstat(file.fileno()))
        os.utime(path / name)
    except OSError:
        return None
    return content if is_private and hashlib.sha256(content).digest() == checksum else None


def write(name: str, content: bytes) -> None:
    """Stores an entry, and evicts others beyond `MAX_BYTES`. A failure to write is ignored."""
    if (path := folder()) is None:
        return
    with contextlib.suppress(OSError):
        descriptor, partial = tempfile.mkstemp(dir=path)
        with open(descriptor, "wb") as file:
            file.write(hashlib.sha256(content).digest() + content)
        os.replace(partial, path / name)
    room = MAX_BYTES
    for entry, size in entries(path):
        if (room := room - size) < 0:
            with contextlib.suppress(OSError):
                entry.unlink()


def entries(path: Path) -> list[tuple[Path, int]]:
    """Lists the entries with their sizes in bytes, the most recently used first."""
    found = []
    for entry in path.glob("*"):
        with contextlib.suppress(OSError):  # another process has just removed it
            found.append((entry, entry.stat()))
    return [(entry, x.st_size) for entry, x in sorted(found, key=lambda e: -e[1].st_mtime_ns)]


def _is_private(status: os.stat_result) -> bool:
    return _USER is None or (status.st_uid == _USER and not status.st_mode & 0o077)
