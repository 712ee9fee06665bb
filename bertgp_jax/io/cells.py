"""Numbers and dates as people write them.

A table's cells are read together: one that can be read in only one way settles the way for the
others. What still reads two ways is refused, with the option that settles it.
"""

import contextlib
import datetime as dt
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import dateutil.parser

from bertgp_jax.errors import InputError
from bertgp_jax.io.tables import Table

DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy", "ymd")
UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
"""Each unit of time, in seconds."""

_UNIT_NAMES = {
    spelling: unit
    for unit, short in zip(UNITS, ("s sec secs", "min mins", "h hr hrs", "d"), strict=True)
    for spelling in (unit, unit[:-1], *short.split())
}
_NUMBERS = {
    decimal: re.compile(
        rf"[-+]?(?:(?:[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for decimal, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_WITH_UNIT = re.compile(r"(.*[0-9]) ?([A-Za-z]+)\.?")
_CLOCK = re.compile(r"([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9]))?")
_NUMERIC_DATE = re.compile(r"([0-9]{1,4})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{1,4})\.?(?:[T ,]+(.+))?")
_MONTH_NAME = re.compile(r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")

Cells = Iterable[tuple[int, Any]]
"""(line, cell) pairs."""


def first_lines(cells: Cells) -> dict[Any, int]:
    """Each distinct cell with the first line that holds it, in the order of those lines."""
    lines: dict[Any, int] = {}
    for line, cell in sorted(cells, key=lambda entry: entry[0]):
        lines.setdefault(cell, line)
    return lines


def unit_named(text: str) -> str | None:
    """The key of `UNITS` for a spelling such as `min`, or None."""
    return _UNIT_NAMES.get(text.strip().casefold())


def identifier(cell: Any) -> str:
    """A cell as a name. A workbook's 7.0 is 7, and accents and spaces have one form."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def whole(name: str) -> str:
    """`7.0` as `7`; any other name as it is."""
    return re.sub(r"^([0-9]+)\.0+$", r"\1", name)


def likeness(name: str) -> str:
    """The same for names that differ only in case, width, or a final `.` or `.0`."""
    return whole(unicodedata.normalize("NFKC", name).casefold()).rstrip(".")


def split_unit(cell: Any) -> tuple[Any, str | None]:
    """`5 min` as ("5", "minutes"); a duration or `1:30` in seconds; anything else as it is."""
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds(), "seconds"
    if isinstance(cell, str) and not cell.isdigit():
        text = _plain(cell)
        if match := _CLOCK.fullmatch(text):
            return 3600 * int(match[1]) + 60 * int(match[2]) + int(match[3] or 0), "seconds"
        if (match := _WITH_UNIT.fullmatch(text)) and unit_named(match[2]):
            return match[1], unit_named(match[2])
    return cell, None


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
        return float(cell) if type(cell) in (int, float) and abs(cell) < 1e308 else None

    return read


def is_number(cell: Any) -> bool:
    """Whether the cell reads as a number with either decimal mark."""
    if isinstance(cell, str):
        return any(_number(cell, way) is not None for way in DECIMALS)
    return type(cell) in (int, float)


def is_date(cell: Any) -> bool:
    """Whether the cell is meant as a date, valid or not."""
    if not isinstance(cell, str):
        return isinstance(cell, dt.date)
    if len(cell) < 6 or len(cell) > 60 or cell.isdigit():
        return False
    text = _plain(cell)
    return bool(_NUMERIC_DATE.fullmatch(text) or _MONTH_NAME.search(text))


def read_dates(table: Table, cells: Cells, order: str | None) -> dict[Any, dt.datetime]:
    """The moment of each cell. A day without a time is its first instant."""
    lines = first_lines(cells)
    ways = DATE_ORDERS if order is None else (order,)
    readings = {cell: {way: moment(cell, way) for way in ways} for cell in lines}
    way = order or _settle(table, lines, readings, "--dates", None) or ways[0]
    moments = {}
    for cell, line in lines.items():
        found = readings[cell][way]
        if found is None:
            raise table.error(line, f"{cell!r} is not a date{f' in {way} order' * bool(order)}")
        moments[cell] = found
    return moments


def moment(cell: Any, order: str) -> dt.datetime | None:
    """One date, with its numbers in this order unless a long year comes first; or None."""
    if isinstance(cell, dt.date):
        return cell if isinstance(cell, dt.datetime) else dt.datetime.combine(cell, dt.time())
    text = _plain(cell)
    if match := _NUMERIC_DATE.fullmatch(text):
        fields = dict(zip("ymd" if len(match[1]) > 2 else order, match.group(1, 3, 4), strict=True))
        if len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
            return None
        year = int(fields["y"]) + 2000 * (len(fields["y"]) == 2)
        try:
            day = dt.date(year, int(fields["m"]), int(fields["d"]))
        except ValueError:
            return None
        text = f"{day} {match[5] or ''}".strip()
    with contextlib.suppress(ValueError):
        return dt.datetime.fromisoformat(text)
    try:
        # Two defaults show whether the text itself gives the year, the month and the day.
        first, second = (
            dateutil.parser.parse(text, default=dt.datetime(1999 + n, n, n), tzinfos=_zone)
            for n in (1, 3)
        )
    except (ValueError, OverflowError):
        return None
    return first if first == second else None


def _zone(name: str | None, offset: int | None) -> dt.tzinfo | None:
    """Refuses a zone's abbreviation, which can mean several offsets."""
    if name not in (None, "UTC", "Z", "GMT") and offset is None:
        raise ValueError(name)
    return None if offset is None else dt.timezone(dt.timedelta(seconds=offset))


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


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")


def _number(text: str, decimal: str) -> float | None:
    text = _plain(text)
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    mark, group = ".," if decimal == "point" else ",."
    value = float(re.sub(f"[{group} '\u2019]", "", text).replace(mark, "."))
    return value if math.isfinite(value) else None


def checked_unit(text: str) -> str:
    unit = unit_named(text)
    if unit is None:
        raise InputError(f"unknown unit {text!r} (known: {', '.join(UNITS)})")
    return unit
