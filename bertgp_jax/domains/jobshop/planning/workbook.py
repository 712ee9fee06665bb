"""A plan as a workbook: the schedule, the late orders, the load, and a sheet for each machine."""

import datetime as dt
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.schedules import ScheduledOperation
from bertgp_jax.domains.jobshop.planning.changes import Changes, MovedOperation
from bertgp_jax.domains.jobshop.planning.work_lists import (
    MAX_LISTED,
    MAX_MACHINES,
    Entry,
    LateOrder,
    Load,
    WorkLists,
)
from bertgp_jax.errors import InputError
from bertgp_jax.io.files import xml_safe
from bertgp_jax.reports.wording import shortened

SHEET_ROWS = 1_048_576
_TITLE = 26
"""The length of a sheet's title. Excel allows 31 characters, which leaves room for a number."""


def workbook(
    operations: Sequence[ScheduledOperation],
    lists: WorkLists,
    objectives: Mapping[str, float],
    changes: Changes | None = None,
) -> bytes:
    """Returns a plan's xlsx file. A very large plan has no load and no machine sheets."""
    if len(operations) >= SHEET_ROWS:
        raise InputError(f"a sheet holds {SHEET_ROWS:,} rows at most; write a .csv file")
    sheets: dict[str, list[Any]] = {
        "schedule": [ScheduledOperation._fields, *operations],
        "late jobs": [[name.replace("_", " ") for name in LateOrder._fields], *lists.late],
        "objectives": [("objective", "value"), *objectives.items()],
    }
    if changes:
        sheets["moved"] = [[x.replace("_", " ") for x in MovedOperation._fields], *changes.moved]
    machines, headers = lists.shop.machines, {}
    if len(machines) <= MAX_MACHINES and len(operations) <= MAX_LISTED:
        loads = (each for machine in range(len(machines)) for each in lists.loads(machine))
        sheets["load"] = [(*Load._fields, "load (%)")]
        sheets["load"] += [(*x, round(100 * x.work / x.open) if x.open else None) for x in loads]
        for machine, short in enumerate(shortened(machines, _TITLE)):
            entries = lists.entries(machine)
            table = [Entry._fields, *(x._replace(quantity=_number(x.quantity)) for x in entries)]
            headers[title := _title(short, sheets)] = machines[machine]
            # Without dates, the columns of the day and the shift are dropped.
            sheets[title] = [row if lists.shop.clock else row[2:] for row in table]
    return _saved(sheets, headers)


def _number(text: str) -> Any:
    return float(text) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,2})?", text) else text


def _title(name: str, taken: Iterable[str]) -> str:
    """Turns a name into a sheet's title that Excel allows, and that is not `taken`."""
    title = stem = re.sub(r"[][\\/*?:']", "_", xml_safe(name))[:_TITLE]
    known = {"history", *(each.lower() for each in taken)}
    for number in range(2, len(known) + 2):
        if title.lower() not in known:
            break
        title = f"{stem} {number}"
    return title


def _saved(sheets: Mapping[str, Sequence[Sequence[Any]]], machines: Mapping[str, str]) -> bytes:
    """Writes the sheets as xlsx. `machines` has the full name for each machine sheet's title."""
    import openpyxl  # slow to import, and most commands write no workbook
    from openpyxl.cell.cell import WriteOnlyCell
    from openpyxl.styles import Font

    def cell(sheet: Any, value: Any, is_bold: bool) -> Any:
        if isinstance(value, dt.datetime):
            return value.replace(tzinfo=None)  # a workbook knows no time zones
        if isinstance(value, float) and not value.is_integer() and abs(value) >= 0.01:
            number = WriteOnlyCell(sheet, value)
            number.number_format = "#,##0.0#"  # it keeps its digits
            return number
        if not isinstance(value, str) or (value.isalnum() and not is_bold):
            return value
        text = WriteOnlyCell(sheet, xml_safe(value))
        text.data_type = "s"  # never a formula or an error code
        if is_bold:
            text.font = bold
        return text

    book, out, bold = openpyxl.Workbook(write_only=True), io.BytesIO(), Font(bold=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
        sheet.sheet_properties.pageSetUpPr.fitToPage = True
        sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
        sheet.oddHeader.left.text = xml_safe(machines.get(title, title))[:120].replace("&", "&&")
        for letter, column in zip("ABCDEFGHI", zip(*rows[:200], strict=True), strict=False):
            sheet.column_dimensions[letter].width = min(max(len(str(x)) for x in column), 70) + 3
        for number, row in enumerate(rows):
            is_closure = title in machines and not row[rows[0].index("order")]
            sheet.append([cell(sheet, value, not number or is_closure) for value in row])
    book.save(out)
    return out.getvalue()
