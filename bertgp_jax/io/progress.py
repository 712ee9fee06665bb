"""Progress on standard error: a bar on a terminal or in a notebook, and a few lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

LINES = 10
"""How many lines of progress a log gets after the first."""


@contextlib.contextmanager
def progress(
    label: str, done: int, total: int, unit: str, show: bool, lines: int = LINES
) -> Iterator[Callable[[int, str], None]]:
    """Shows the progress of a task, and yields the function `advance(steps, remark)`.

    Args:
        label: The task's name.
        done: The steps that are already done.
        total: The steps in all.
        unit: What a step is called, in the singular.
        show: Whether to show anything.
        lines: How many lines to print after the first, where no bar can be drawn.
    """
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
    """Prints a line on standard error."""
    print(text, file=sys.stderr, flush=True)
