"""Parses dates and times of day. A text that is only partly understood is not a date."""

import datetime as dt
import re
import unicodedata
import zoneinfo
from typing import Any

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = "january february march april may june july august september october november december"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?"
_DAY = r"([0-9]{1,4})(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?:{_WEEKDAY},? ?)?{form}(?:,? {_WEEKDAY})?(?:(t|[ ,:]+(?:at |- )?)(.+))?", re.I)
    for form in (
        r"([0-9]{1,4})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{1,4})\.?",
        rf"{_DAY}\.?[-/ ]?(?:of )?({_MONTH})\.?[-/, ]*([0-9]{{1,4}})",
        rf"({_MONTH})\.?[-/ ]?{_DAY}[-/, ]+([0-9]{{2,4}})",
        r"([0-9]{4})([0-9]{2})([0-9]{2})(?=t)",
    )
]
_YEAR_LAST = re.compile(r"(.*[0-9]) ([0-9]{1,2}:[0-9:]+(?: \S+)?) ([0-9]{4})")  # as `ctime` writes
_CLOCK = re.compile(
    r"(?P<h>[0-9]{1,2}?)(?:[:.h]?(?P<m>[0-9]{2})(?:[:.]?(?P<s>[0-9]{2})(?P<part>[.,][0-9]+)?)?)?"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?| ?uhr| ?h(?:rs)?)?(?P<zone> ?(?:[-+]|[a-z]).*)?",
    re.I,
)
_OFFSET = re.compile(
    r"(z|utc|gmt)?(?: ?([-+])([0-9]{1,2})(?::?([0-5][0-9]))?(?: ?\[.+\]| \(.+\)| [a-z]{3,5})?)?",
    re.I,
)


def plain(text: str) -> str:
    """Replaces Unicode variants, such as full-width digits and the minus sign, by plain forms."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")


def is_date(cell: Any) -> bool:
    """Whether the cell is meant as a date, valid or not."""
    if not isinstance(cell, str):
        return isinstance(cell, dt.date)
    if not 6 <= len(cell) <= 100 or cell.isdigit():
        return False
    return names_its_month(cell) or any(form.fullmatch(plain(cell)) for form in _DATES)


def is_day(cell: Any, found: dt.datetime) -> bool:
    """Whether a cell, parsed as `found`, is a date without a time, as a workbook's midnight is."""
    has_time = isinstance(cell, str) and re.search(r"(?i):|midnight|[0-9] ?a\.?m|[0-9]t[0-9]", cell)
    return found.time() == dt.time() and not has_time


def names_its_month(cell: Any) -> bool:
    """Whether the cell spells a month, as `31-Mar-25` does."""
    return isinstance(cell, str) and bool(re.search(f"(?i)(?<![a-z]){_MONTH}", cell))


def moment(cell: Any, order: str) -> dt.datetime | None:
    """Parses a cell as a date and time, or returns None. A two-digit year means 20xx.

    Args:
        cell: Text, or a workbook's date.
        order: `dmy`, `mdy` or `ymd`. A month's name or a four-digit year can override it.
    """
    if isinstance(cell, dt.date):
        return cell if isinstance(cell, dt.datetime) else dt.datetime.combine(cell, dt.time())
    text = " ".join(plain(cell).split())
    if moved := _YEAR_LAST.fullmatch(text):
        text = "{0} {2} {1}".format(*moved.groups())
    found = next(filter(None, (form.fullmatch(text) for form in _DATES)), None)
    try:
        day = found and _day(found.group(1, 2, 3), order)
        return _with_time(day, found[5], found[4] in "Tt") if found and day and found[5] else day
    except (ValueError, OverflowError, OSError, zoneinfo.ZoneInfoNotFoundError):
        return None


def _day(parts: tuple[str, ...], order: str) -> dt.datetime:
    if not parts[0].isdigit():
        order = "mdy"
    elif len(parts[0]) > 2:
        order = "ymd"
    elif not parts[1].isdigit() and (order == "mdy" or len(parts[2]) > 2):
        order = "dmy"
    year, month, day = (parts[order.index(key)] for key in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(year)
    named = [name.startswith(month.lower()) for name in _MONTHS.split()]
    number = int(month) if month.isdigit() else named.index(True) + 1
    return dt.datetime(int(f"20{year}" if len(year) == 2 else year), number, int(day))


def _with_time(day: dt.datetime, text: str, is_iso: bool) -> dt.datetime:
    found = _CLOCK.fullmatch({"noon": "12:00", "midnight": "0:00"}.get(text.lower(), text))
    if not found or re.match(r"[0-9]{1,2}\.[0-9](?![0-9])", text):  # is 8.5 half past?
        raise ValueError(text)
    hour, minute, second = (int(found[key] or 0) for key in "hms")
    if found["half"] and hour <= 12:
        hour = hour % 12 + (12 if found["half"] in "Pp" else 0)
    elif found["half"] and found["half"] in "Aa":
        raise ValueError(text)
    ends_the_day = (hour, minute, second) == (24, 0, 0)
    time = day.replace(hour=0 if ends_the_day else hour, minute=minute, second=second)
    time += dt.timedelta(ends_the_day, float((found["part"] or "0").replace(",", ".")))
    zone = (found["zone"] or "").strip()
    # The end of `08:00-12:00` is no zone, unless a program has written the time.
    if zone.startswith("-") and not (is_iso or found["s"] or re.fullmatch("-[0-9]{4}", zone)):
        raise ValueError(zone)
    return time.replace(tzinfo=_zone(zone)) if zone else time


def _zone(zone: str) -> dt.tzinfo:
    """Parses an offset or an IANA name. An abbreviation such as CST is ambiguous, and refused."""
    if found := _OFFSET.fullmatch(zone):
        _, sign, hours, minutes = found.groups("0")
        if int(hours) <= (12 if sign == "-" else 14):
            offset = dt.timedelta(hours=int(hours), minutes=int(minutes))
            return dt.timezone(-offset if sign == "-" else offset)
    if "/" not in zone:
        raise ValueError(zone)
    return zoneinfo.ZoneInfo(zone)


def universal(moment: dt.datetime) -> dt.datetime:
    """Converts a time with a zone to UTC, since arithmetic within one zone ignores clock
    changes."""
    return moment.astimezone(dt.UTC) if moment.tzinfo else moment
