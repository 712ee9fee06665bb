"""Keeps the time that a thread spends compiling apart from the time that it works."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator


class _Spent(threading.local):
    seconds = 0.0


_spent = _Spent()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Around tracing, compiling, loading a program, or waiting for one. It may be nested."""
    began, before = time.perf_counter(), _spent.seconds
    try:
        yield
    finally:
        _spent.seconds = before + time.perf_counter() - began


@dataclasses.dataclass
class Clock:
    """It runs from when it is made. `carry` adds the times of a run that is resumed."""

    _began: float = dataclasses.field(default_factory=lambda: time.perf_counter())
    _before: float = dataclasses.field(default_factory=lambda: _spent.seconds)

    @property
    def total(self) -> float:
        return round(time.perf_counter() - self._began, 4)

    @property
    def compiling(self) -> float:
        return round(_spent.seconds - self._before, 4)

    @property
    def working(self) -> float:
        return round(max(self.total - self.compiling, 0), 4)

    def carry(self, working: float, compiling: float) -> "Clock":
        return Clock(self._began - working - compiling, self._before - compiling)
