"""Progress on standard error: a bar on a terminal or in a notebook, and a few lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

LINES = 10
"""In a log, beside the first."""


@contextlib.contextmanager
def progress(
    label: str, done: int, total: int, unit: str, show: bool, lines: int = LINES
) -> Iterator[Callable[[int, str], None]]:
    """Gives `advance(steps, remark)`."""
    if show and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        from tqdm.auto import tqdm

        with tqdm(desc=label, initial=done, total=total, unit=unit, smoothing=0) as bar:

            def move(steps: int, remark: str) -> None:
                bar.set_postfix_str(remark, refresh=False)
                bar.update(steps)

            yield move
        return

    began, first = time.perf_counter(), done

    def log(steps: int, remark: str) -> None:
        nonlocal done
        before, done = done, done + steps
        if show and lines and (before == first or before * lines // total < done * lines // total):
            text = f"{label}: {done:,}/{total:,} {unit}s in {time.perf_counter() - began:.0f} s"
            note(f"{text}, {remark}" if remark else text)

    yield log


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
