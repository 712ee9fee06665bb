"""Locks that the system frees when their process dies, however it dies."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

import filelock

from bertgp_jax.errors import InputError, warn

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def locked(folder: Path, name: str = ".lock", wait: bool = False) -> Iterator[None]:
    """Makes the folder, and holds the lock file `name` in it for the length of the block.

    If another process holds the lock, this raises `InputError`, or waits if `wait` is set.

    Some cluster file systems have no locks. A marker file in place of one would outlive a killed
    job and shut its successor out, so there the block runs unlocked, with a warning.
    """
    lock = filelock.FileLock(folder / name, timeout=-1 if wait else 0, fallback_to_soft=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{folder}: another process is running in this folder") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise InputError(f"{folder}: cannot use it as a folder ({error.strerror})") from None
        warn("this file system has no locks, so take care that no folder is run twice at once")
    try:
        yield
    finally:
        lock.release()
