"""Keeps what has been compiled in this process, so that a further seed compiles nothing."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax

T = TypeVar("T")

_shelves: dict[str, list[tuple[Any, Any]]] = {}


def recalled(shelf: str, key: Any, make: Callable[[], T], room: int = 2) -> T:
    """What `make` gave for an equal key, if it is among the last `room` that were used."""
    recent, key = _shelves.setdefault(shelf, []), (key, jax.config.values["jax_enable_x64"])
    found = next((made for known, made in recent if known == key), None) or make()
    recent[:] = [*(entry for entry in recent if entry[1] is not found), (key, found)][-room:]
    return found


def in_background(work: Callable[[], T]) -> Future[T]:
    """Starts work, such as compiling, on another core."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future
