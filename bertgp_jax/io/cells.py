"""Reads names, numbers and dates from a table's cells.

The cells are read together: one that allows only one format decides the format of the others. If
they are still ambiguous they are refused, and the error names the option that decides.
"""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from bertgp_jax.io import dates
from bertgp_jax.io.tables import Table

DECIMALS = ("point", "comma")
_NUMBERS = {
    decimal: re.compile(
        rf"[-+]?(?:(?:[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for decimal, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))

Cells = Iterable[tuple[int, Any]]
"""(line, cell) pairs."""


def first_lines(cells: Cells) -> dict[Any, int]:
    """Maps each distinct cell to the first line that holds it, in the order of those lines."""
    lines: dict[Any, int] = {}
    for line, cell in sorted(cells, key=lambda entry: entry[0]):
        lines.setdefault(cell, line)
    return lines


def identifier(cell: Any) -> str:
    """Converts a cell to a name. A workbook's 7.0 becomes `7`; accents and spaces are
    normalised."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(unicodedata.normalize("NFC", str(cell).translate(_INVISIBLE)).split())


def whole(name: str) -> str:
    """Strips a zero fraction from a name, so that `7.0` becomes `7`."""
    return re.sub(r"^([0-9]+)\.0+$", r"\1", name)


def name_key(name: str) -> str:
    """Returns a key shared by names that differ only in case, width, or a final `.` or `.0`."""
    return whole(unicodedata.normalize("NFKC", name).casefold()).rstrip(".")


def natural_order(name: str) -> tuple[list[Any], str]:
    """Returns a sort key that puts M2 before M10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[i]), digits[i]) if i % 2 else part for i, part in enumerate(parts)], name


def number_reader(table: Table, cells: Cells, decimal: str | None) -> Callable[[Any], float | None]:
    """Infers the decimal mark of some cells, and returns a function that parses a cell with it.

    The function returns a finite number, or None.

    Args:
        table: The table of the cells, for its delimiter and for errors.
        cells: The cells that must agree on a mark.
        decimal: `point` or `comma`, or None to infer it.
    """
    texts = {cell: line for cell, line in first_lines(cells).items() if isinstance(cell, str)}
    readings = {text: {way: _number(text, way) for way in DECIMALS} for text in texts}
    if decimal is None:
        # A spreadsheet writes semicolons where the decimal mark is a comma; elsewhere 1.250 is
        # what a program would write.
        usual = table.delimiter != ";" and not any("," in text for text in texts)
        decimal = _infer_format(table, texts, readings, "--decimal", "point" if usual else None)
    way = decimal or "point"

    return lambda cell: readings[cell][way] if cell in readings else as_number(cell, way)


def as_number(cell: Any, decimal: str) -> float | None:
    """Parses a cell with the decimal mark `point` or `comma`. Returns None unless it is finite."""
    if isinstance(cell, str):
        return _number(cell, decimal)
    return float(cell) if type(cell) in (int, float) and abs(cell) < 1e308 else None


def is_number(cell: Any) -> bool:
    """Whether the cell reads as a number with either decimal mark."""
    if isinstance(cell, str):
        return any(_number(cell, way) is not None for way in DECIMALS)
    return type(cell) in (int, float)


def read_dates(table: Table, cells: Cells, order: str | None) -> dict[Any, dt.datetime]:
    """Maps each distinct cell to its date and time. A date without a time means midnight.

    Args:
        table: The table of the cells, for errors.
        cells: The cells, which must share one format.
        order: `dmy`, `mdy` or `ymd`, or None to infer it.
    """
    lines = first_lines(cells)
    ways = dates.ORDERS if order is None else (order,)
    readings = {cell: {way: dates.moment(cell, way) for way in ways} for cell in lines}
    way = (
        order or _infer_format(table, lines, readings, "--dates", _usual_order(readings)) or ways[0]
    )
    moments = {}
    for cell, line in lines.items():
        found = readings[cell][way]
        if found is None:
            in_order = f" in {way} order" if order else ""
            raise table.error(line, f"{cell!r} is not a date{in_order}")
        moments[cell] = found
    return moments


def refuse_day_numbers(table: Table, cells: Cells) -> None:
    """Raises if a cell that must be a date is a number, as a spreadsheet's unformatted date is."""
    for line, cell in cells:
        if not dates.is_date(cell) and is_number(cell):
            remedy = "if a spreadsheet wrote it, format the column as dates and save it again"
            raise table.error(line, f"{cell!s:.40} is a number, but a date is needed; {remedy}")


def _usual_order(readings: dict[Any, dict[str, Any]]) -> str | None:
    """Returns `dmy` for dates like `31-Mar-25`, unless `ymd` keeps them closer together."""

    def span(way: str) -> int:
        days = [each[way].toordinal() for each in readings.values() if each.get(way)]
        return max(days, default=0) - min(days, default=0)

    doubtful = [cell for cell, each in readings.items() if len({*each.values()} - {None}) > 1]
    named = doubtful and all(map(dates.names_its_month, doubtful))
    return "dmy" if named and span("dmy") <= max(span("ymd"), 366) else None


def _infer_format(
    table: Table,
    lines: dict[Any, int],
    readings: dict[Any, dict[str, Any]],
    option: str,
    usual: str | None,
) -> str | None:
    """Infers the one format in which all the cells can be read, ignoring those that fit none.

    Args:
        table: The table of the cells, for errors.
        lines: The first line of each cell.
        readings: For each cell, its value in each format, or None.
        option: The flag that chooses a format.
        usual: The format to prefer where several fit.
    """
    cells = [cell for cell in lines if _readable(readings[cell])]
    ways: list[str] = list(readings[cells[0]]) if cells else []
    witness = None
    for cell in cells:
        left = [way for way in ways if way in _readable(readings[cell])]
        if not left:
            other = f"{witness!r} on line {lines[witness]}"
            raise table.error(lines[cell], f"{cell!r} is written in another way than {other}")
        witness, ways = cell if left != ways else witness, left
    if usual in ways:
        return usual
    for cell in cells:
        meanings = {way: readings[cell][way] for way in ways}
        if len(set(meanings.values())) > 1:
            choices = " or ".join(f"{option}={way} for {value}" for way, value in meanings.items())
            raise table.error(lines[cell], f"{cell!r} reads in more than one way; give {choices}")
    return ways[0] if ways else None


def _readable(readings: dict[str, Any]) -> list[str]:
    return [way for way, value in readings.items() if value is not None]


def _number(text: str, decimal: str) -> float | None:
    text = dates.plain(text)
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    mark, group = ".," if decimal == "point" else ",."
    value = float(re.sub(f"[{group} '\u2019]", "", text).replace(mark, "."))
    return value if math.isfinite(value) else None
