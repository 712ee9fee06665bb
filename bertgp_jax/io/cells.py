"""Numbers and dates as people write them.

A table's cells are read together: one that can be read in only one way settles the way for the
others. What still reads two ways is refused, with the option that settles it.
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
    """Each distinct cell with the first line that holds it, in the order of those lines."""
    lines: dict[Any, int] = {}
    for line, cell in sorted(cells, key=lambda entry: entry[0]):
        lines.setdefault(cell, line)
    return lines


def identifier(cell: Any) -> str:
    """A cell as a name. A workbook's 7.0 is 7, and accents and spaces have one form."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(unicodedata.normalize("NFC", str(cell).translate(_INVISIBLE)).split())


def whole(name: str) -> str:
    """`7.0` as `7`; any other name as it is."""
    return re.sub(r"^([0-9]+)\.0+$", r"\1", name)


def likeness(name: str) -> str:
    """The same for names that differ only in case, width, or a final `.` or `.0`."""
    return whole(unicodedata.normalize("NFKC", name).casefold()).rstrip(".")


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts M2 before M10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[i]), digits[i]) if i % 2 else part for i, part in enumerate(parts)], name


def number_reader(table: Table, cells: Cells, decimal: str | None) -> Callable[[Any], float | None]:
    """Settles the decimal mark. The function gives a cell's finite number, or None."""
    texts = {cell: line for cell, line in first_lines(cells).items() if isinstance(cell, str)}
    readings = {text: {way: _number(text, way) for way in DECIMALS} for text in texts}
    if decimal is None:
        # A spreadsheet writes semicolons where the decimal mark is a comma; elsewhere 1.250 is
        # what a program would write.
        usual = table.delimiter != ";" and not any("," in text for text in texts)
        decimal = _settle(table, texts, readings, "--decimal", "point" if usual else None)
    way = decimal or "point"

    def read(cell: Any) -> float | None:
        if isinstance(cell, str):
            return readings[cell][way] if cell in readings else _number(cell, way)
        return as_number(cell, way)

    return read


def as_number(cell: Any, decimal: str) -> float | None:
    if isinstance(cell, str):
        return _number(cell, decimal)
    return float(cell) if type(cell) in (int, float) and abs(cell) < 1e308 else None


def is_number(cell: Any) -> bool:
    """Whether the cell reads as a number with either decimal mark."""
    if isinstance(cell, str):
        return any(_number(cell, way) is not None for way in DECIMALS)
    return type(cell) in (int, float)


def read_dates(table: Table, cells: Cells, order: str | None) -> dict[Any, dt.datetime]:
    """The moment of each cell. A day without a time is its first instant."""
    lines = first_lines(cells)
    ways = dates.ORDERS if order is None else (order,)
    readings = {cell: {way: dates.moment(cell, way) for way in ways} for cell in lines}
    way = order or _settle(table, lines, readings, "--dates", _usual_order(readings)) or ways[0]
    moments = {}
    for cell, line in lines.items():
        found = readings[cell][way]
        if found is None:
            raise table.error(line, f"{cell!r} is not a date{f' in {way} order' * bool(order)}")
        moments[cell] = found
    return moments


def _usual_order(readings: dict[Any, dict[str, Any]]) -> str | None:
    """`31-Mar-25` has its day first, unless the other way keeps the dates closer together."""

    def span(way: str) -> int:
        days = [each[way].toordinal() for each in readings.values() if each.get(way)]
        return max(days, default=0) - min(days, default=0)

    doubtful = [cell for cell, each in readings.items() if len({*each.values()} - {None}) > 1]
    named = doubtful and all(map(dates.names_its_month, doubtful))
    return "dmy" if named and span("dmy") <= max(span("ymd"), 366) else None


def _settle(
    table: Table,
    lines: dict[Any, int],
    readings: dict[Any, dict[str, Any]],
    option: str,
    usual: str | None,
) -> str | None:
    """The one way in which all the cells can be read. Those that no way reads have no say."""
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
