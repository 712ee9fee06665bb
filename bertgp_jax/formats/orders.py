"""Orders tables: a row for each candidate machine of each operation."""

import csv
import dataclasses
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import read_text
from bertgp_jax.jobshop.instance import MAX_TIME, Job

COLUMNS = ("job", "operation", "machine", "time", "release", "due", "weight")
MAX_BYTES = 200_000_000
_JOB_FACTS = ("release", "due", "weight")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Orders(NamedTuple):
    """A shop with the names that its file uses.

    Attributes:
        jobs: By release time; equal times stay in the file's order.
        operations: The (job, operation) names of all operations, in the order of `jobs`.
        machines: The names in natural order, which numbers them.
    """

    jobs: list[Job]
    operations: list[tuple[str, str]]
    machines: list[str]


@dataclasses.dataclass
class _Draft:
    line: int
    facts: tuple[float, ...]
    steps: dict[float, tuple[str, dict[str, float]]]  # number: its spelling, time by machine


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts M2 before M10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[i]), digits[i]) if i % 2 else part for i, part in enumerate(parts)], name


def read_orders(path: str | Path) -> Orders:
    """Reads a CSV file with the columns `COLUMNS`, in any order; others are ignored.

    Raises:
        InputError: With the file, the line and the cause.
    """
    drafts: dict[str, _Draft] = {}
    for line, cells in _records(Path(path)):
        try:
            _add(drafts, line, cells)
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not drafts:
        raise InputError(f"{path}: the table has no rows")

    names = {m for draft in drafts.values() for _, times in draft.steps.values() for m in times}
    machines = sorted(names, key=natural_order)
    number = {name: i for i, name in enumerate(machines)}
    orders = Orders([], [], machines)
    for name, draft in sorted(drafts.items(), key=lambda item: item[1].facts[0]):
        steps = [draft.steps[key] for key in sorted(draft.steps)]
        operations = [[(number[m], time) for m, time in times.items()] for _, times in steps]
        orders.jobs.append(Job(operations, *draft.facts))
        orders.operations.extend((name, spelling) for spelling, _ in steps)
    return orders


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not blank, with its line number."""
    text = read_text(path, MAX_BYTES)
    heading = re.search(r"[^\r\n]*\w[^\r\n]*", text[:100_000])
    delimiter = max(",;\t", key=heading.group().count) if heading else ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells):
                continue
            if not header:
                header = [cell.lower() for cell in cells]
                _check_header(header)
            elif any(cells[len(header) :]):
                raise InputError(f"the row has {len(cells)} cells, the header {len(header)}")
            else:
                yield reader.line_num, dict(zip(header, cells, strict=False))
    except (csv.Error, InputError) as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None


def _check_header(header: list[str]) -> None:
    missing = [name for name in COLUMNS if name not in header]
    if missing:
        raise InputError(
            f"the header lacks {', '.join(missing)}; an orders table has {','.join(COLUMNS)}"
        )
    for name in COLUMNS:
        if header.count(name) > 1:
            raise InputError(f"two columns are named {name}")


def _add(drafts: dict[str, _Draft], line: int, cells: dict[str, str]) -> None:
    for column in COLUMNS:
        if not cells.get(column):
            raise InputError(f"{column} is missing")
    job, operation, machine = cells["job"], cells["operation"], cells["machine"]
    facts = tuple(_number(cells, column) for column in _JOB_FACTS)
    draft = drafts.setdefault(job, _Draft(line, facts, {}))
    for column, here, before in zip(_JOB_FACTS, facts, draft.facts, strict=True):
        if here != before:
            raise InputError(
                f"job {job!r} has {column} {here:.15g} here and {before:.15g} on line {draft.line}"
            )
    _, times = draft.steps.setdefault(_number(cells, "operation"), (operation, {}))
    if machine in times:
        raise InputError(f"job {job!r} lists machine {machine!r} twice for operation {operation}")
    times[machine] = _number(cells, "time")


def _number(cells: dict[str, str], column: str) -> float:
    text = cells[column]
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{column} must be a number such as 12 or 1.5, not {text!r:.40}")
    value = float(text)
    if value < 0 and column != "due":
        raise InputError(f"{column} must not be negative, but is {text}")
    if abs(value) > MAX_TIME:
        raise InputError(f"{column} {text:.40} is beyond the limit of {MAX_TIME:g}")
    return value
