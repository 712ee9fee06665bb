"""Schedules as CSV or xlsx tables, in the names and dates of their shop."""

import datetime as dt
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.domains.jobshop.feasibility import Placement
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import csv_text, xml_safe

Time = float | dt.datetime
_SHEET_ROWS = 1_048_576


class ScheduledOperation(NamedTuple):
    """Its times are dates where the shop's are."""

    job: str
    operation: str
    machine: str
    start: Time
    end: Time


class LateJob(NamedTuple):
    job: str
    due: Time
    end: Time
    tardiness: float


def shown(shop: Shop, time: float) -> Time:
    return shop.clock.date(time) if shop.clock else time


def named(shop: Shop, placements: Sequence[Placement]) -> list[ScheduledOperation]:
    """A row for each operation, job by job in order of release."""
    pairs = zip(shop.job_names, shop.operation_names, strict=True)
    names = ((job, step) for job, steps in pairs for step in steps)
    return [
        ScheduledOperation(job, step, shop.machines[machine], shown(shop, start), shown(shop, end))
        for (job, step), (machine, start, end) in zip(names, placements, strict=True)
    ]


def late_jobs(shop: Shop, placements: Sequence[Placement]) -> list[LateJob]:
    """The latest first."""
    counts = itertools.accumulate(len(job.operations) for job in shop.jobs)
    ends = (placements[count - 1][2] for count in counts)
    late = [
        LateJob(name, shown(shop, job.due), shown(shop, end), end - job.due)
        for name, job, end in zip(shop.job_names, shop.jobs, ends, strict=True)
        if shop.has_due_dates and end > job.due
    ]
    return sorted(late, key=lambda job: -job.tardiness)


def check_schedule_path(path: Path) -> None:
    if path.suffix.lower() in (".xls", ".xlsm", ".ods", ".json", ".png", ".svg", ".pdf", ".html"):
        raise InputError(f"{path}: a schedule is written as .csv or .xlsx")


def schedule_file(
    path: Path,
    operations: Sequence[ScheduledOperation],
    late: Sequence[LateJob],
    objectives: Mapping[str, float],
) -> bytes | str:
    """A table of `job,operation,machine,start,end`. A workbook has the rest on further sheets."""
    check_schedule_path(path)
    if path.suffix.lower() != ".xlsx":
        return csv_text(row._asdict() for row in operations)
    if len(operations) >= _SHEET_ROWS:
        raise InputError(f"{path}: a sheet holds {_SHEET_ROWS:,} rows at most; write a .csv file")
    sheets: dict[str, list[Any]] = {
        "schedule": [ScheduledOperation._fields, *operations],
        "late jobs": [LateJob._fields, *late],
        "objectives": [("objective", "value"), *objectives.items()],
    }
    return _workbook(sheets)


def _workbook(sheets: Mapping[str, Iterable[Sequence[Any]]]) -> bytes:
    import openpyxl  # slow to import, and most commands write no workbook
    from openpyxl.cell.cell import WriteOnlyCell

    def cell(sheet: Any, value: Any) -> Any:
        if isinstance(value, dt.datetime):
            return value.replace(tzinfo=None)  # a workbook knows no time zones
        if not isinstance(value, str) or value.isalnum():
            return value
        text = WriteOnlyCell(sheet, xml_safe(value))
        text.data_type = "s"  # never a formula or an error code
        return text

    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for column in "ABCDE":
            sheet.column_dimensions[column].width = 24
        for row in rows:
            sheet.append([cell(sheet, value) for value in row])
    book.save(out)
    return out.getvalue()
