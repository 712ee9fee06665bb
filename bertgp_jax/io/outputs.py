"""Writes files atomically, following symbolic links and keeping permissions."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from bertgp_jax.errors import InputError


def check_writable(path: Path) -> None:
    """Raises `InputError` if a file cannot be written at this path."""
    with _reporting_errors(path):
        if is_stream(path):
            return
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise InputError(f"{path}: cannot write, for it is a folder")
        if not target.parent.is_dir():
            raise InputError(f"{path}: cannot write, for there is no folder {target.parent}")
        for each in (target.parent, target) if target.exists() else (target.parent,):
            if not (each.stat().st_mode & 0o222 and os.access(each, os.W_OK)):
                raise InputError(f"{path}: cannot write, for {each} is read-only")


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device. /dev/stdout counts even if it leads to a file."""
    names = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
    return os.path.abspath(path).startswith(names) or (
        path.exists() and not path.is_file() and not path.is_dir()
    )


def write_atomically(path: Path, content: bytes | str) -> None:
    """Writes a file that, if the process dies, holds either its old content or all of the new."""
    write_together({path: content})


def write_together(files: Mapping[Path, bytes | str]) -> None:
    """Writes several files, and replaces none of the old ones until all are on the disk."""
    moves: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            check_writable(path)
            data = content.encode(errors="replace") if isinstance(content, str) else content
            target, streams = Path(os.path.realpath(path)), is_stream(path)
            partial = path if streams else target.with_name(f".{target.name[-60:]}.partial")
            if not streams:
                moves[partial] = target
            with _reporting_errors(path), partial.open("ab" if streams else "wb") as file:
                if not streams and target.exists():
                    shutil.copymode(target, partial)
                file.write(data)
                file.flush()
                if not streams:
                    os.fsync(file.fileno())
        for partial, target in moves.items():
            with _reporting_errors(target):
                partial.replace(target)
    except BaseException:
        for partial in moves:
            with contextlib.suppress(OSError):
                partial.unlink()
        raise


@contextlib.contextmanager
def _reporting_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error.strerror})") from None
