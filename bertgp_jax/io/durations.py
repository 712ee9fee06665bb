"""Units of time, and durations as spreadsheets, pandas, Python, Django and ISO 8601 write them."""

import datetime as dt
import re
from typing import Any

from bertgp_jax.errors import InputError
from bertgp_jax.io.dates import plain

UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
"""The units that a shop's times can be in, each with its length in seconds."""
_SPELLINGS = {
    0.001: "ms msec millisecond milliseconds",
    1: "s sec secs sek second seconds",
    60: "m min mins minute minutes minuten",
    3600: "h hr hrs hour hours stunden",
    86_400: "d day days tage",
    604_800: "w wk wks week weeks",
}
_SECONDS = {name: float(size) for size, names in _SPELLINGS.items() for name in names.split()}
_AMOUNT = r"[0-9]{1,12}(?:[.,][0-9]+)?"
_WITH_UNIT = re.compile(r"([^A-Za-z]*[0-9]) ?([A-Za-z]+)\.?")
_CLOCK = re.compile(
    r"(?:([0-9]{1,6})(?: ?d(?:ays?)?,? | |\.(?=.*:.*:)))?([0-9]{1,9}):([0-5][0-9])"
    r"(?::([0-5][0-9](?:[.,][0-9]+)?))?(?: ?h(?:rs?)?)?"
)
_ISO = re.compile(
    "P(?=.*[0-9])(?:0Y)?(?:0M)?(?:(N)W)?(?:(N)D)?(?:T(?:(N)H)?(?:(N)M)?(?:(N)S)?)?".replace(
        "N", _AMOUNT
    )
)
_TERM = re.compile(rf"({_AMOUNT}) ?([a-z]+)\.?(?:,? (?:and )?)?")


def seconds_in(unit: str) -> float | None:
    """Returns the seconds in a unit such as `min` or `Hours`, or None if it is unknown."""
    return _SECONDS.get(unit.strip().removesuffix(".").casefold())


def unit_for(seconds: float) -> str:
    """Returns the largest of `UNITS` that is at most this long, and otherwise `seconds`."""
    return max(
        (name for name, size in UNITS.items() if size <= max(seconds, 1)), key=UNITS.__getitem__
    )


def checked_unit(text: str) -> str:
    """Returns the key of `UNITS` that the text spells, or raises `InputError`."""
    if (seconds := seconds_in(text)) not in UNITS.values():
        raise InputError(f"unknown unit {text!r} (known: {', '.join(UNITS)})")
    return unit_for(seconds or 1)


def split_unit(cell: Any) -> tuple[Any, float | None]:
    """Splits a duration into an amount and the length of its unit in seconds.

    `5 min` gives ("5", 60), and `1:30` gives (5400, 1). Any other cell gives (cell, None).
    """
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    elif isinstance(cell, dt.datetime) and cell.year in (1900, 1904):
        # A workbook's `h:mm` of a day or more is a date, counted from the workbook's epoch.
        march = cell >= dt.datetime(1900, 3, 1)
        cell -= dt.datetime(1904, 1, 1) if cell.year == 1904 else dt.datetime(1899, 12, 31 - march)
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds(), 1
    if not isinstance(cell, str) or cell.isdigit() or len(cell) > 100:
        return cell, None
    text = plain(cell)
    if found := _CLOCK.fullmatch(text):
        return _total(found.groups("0"), (86_400, 3600, 60, 1)), 1
    if found := _ISO.fullmatch(text):
        return _total(found.groups("0"), (604_800, 86_400, 3600, 60, 1)), 1
    if (found := _WITH_UNIT.fullmatch(text)) and seconds_in(found[2]):
        return found[1], seconds_in(found[2])
    text = re.sub(r"(?<=[0-9]h)([0-5][0-9])$", r"\1m", text.casefold())  # 1h30
    terms = [(amount, seconds_in(unit) or 0.0) for amount, unit in _TERM.findall(text)]
    sizes = [size for _, size in terms]
    if terms and not _TERM.sub("", text) and all(sizes) and sizes == sorted({*sizes}, reverse=True):
        return _total([amount for amount, _ in terms], sizes), 1
    return cell, None


def _total(amounts: Any, sizes: Any) -> float:
    return sum(float(x.replace(",", ".")) * size for x, size in zip(amounts, sizes, strict=True))
