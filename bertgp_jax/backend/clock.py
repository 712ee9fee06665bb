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
    """Counts the block's time as compiling: tracing, loading or waiting too. It may be nested."""
    began, before = time.perf_counter(), _spent.seconds
    try:
        yield
    finally:
        _spent.seconds = before + time.perf_counter() - began


@dataclasses.dataclass
class Clock:
    """A stopwatch that starts when it is made, and tells this thread's compiling from its work."""

    _began: float = dataclasses.field(default_factory=lambda: time.perf_counter())
    _before: float = dataclasses.field(default_factory=lambda: _spent.seconds)

    @property
    def total(self) -> float:
        """The seconds since the start."""
        return round(time.perf_counter() - self._began, 4)

    @property
    def compiling(self) -> float:
        """The seconds spent compiling."""
        return round(_spent.seconds - self._before, 4)

    @property
    def working(self) -> float:
        """The seconds not spent compiling."""
        return round(max(self.total - self.compiling, 0), 4)

    def carry(self, working: float, compiling: float) -> "Clock":
        """Returns a clock that also counts the seconds of a resumed run's earlier part."""
        return Clock(self._began - working - compiling, self._before - compiling)
