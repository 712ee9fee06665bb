"""Reads the columns of an orders table that hold amounts and dates, on one scale of time."""

import datetime as dt
import re
from collections.abc import Callable
from typing import Any

from bertgp_jax.domains.jobshop.formats.calendar import Clock
from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, Columns
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import MAX_TIME
from bertgp_jax.errors import InputError
from bertgp_jax.io import cells
from bertgp_jax.io.dates import ORDERS, is_date, is_day, moment
from bertgp_jax.io.durations import UNITS, checked_unit, split_unit, unit_for
from bertgp_jax.io.units import Unit

MOMENTS = ("release", "due")
_TIMES = ("time", "unit_time", "setup", "move", "remaining", "from", "to", *MOMENTS)
_SPREADSHEET_DAYS, _DIGIT_DATES = (40_000, 55_000), (20_000_000, 21_000_000)
"""Numbers that may be dates: a spreadsheet's days from 2009 to 2050, and such as 20250331."""


class Measures:
    """A reader of a table's numbers and dates. Its `clock` is None unless the table has dates.

    Args:
        columns: The table.
        roles: The roles whose columns hold numbers or dates.
        options: The user's choices, where the table is ambiguous.
        unit: The unit of the shop's times, if it is known.
    """

    def __init__(
        self, columns: Columns, roles: list[str], options: Options, unit: str | None
    ) -> None:
        self._columns, self._unit, self._options = columns, unit, options
        numbers, dates = [], []
        for role in roles:
            for cell, line in cells.first_lines(columns.cells(role)).items():
                if role in MOMENTS and is_date(cell):
                    dates.append((line, cell))
                else:
                    numbers += [(line, split_unit(part)[0]) for part in listed(cell)]
        self._number = cells.number_reader(columns.table, numbers, options.decimal)
        self._dates = cells.read_dates(columns.table, dates, options.dates)
        self._dates |= numbered_days(columns, [x for x in MOMENTS if x in roles], options)
        self._give_days_a_zone()
        self.clock = self._clock(roles, options)
        dues = {cell for _, cell in columns.cells("due")} if "due" in roles else set()
        days = [cell for cell in dues & self._dates.keys() if is_day(cell, self._dates[cell])]
        self._ends: dict[Any, dt.datetime] = {}
        if self.clock and days and options.due != "start-of-day":
            last = dt.datetime.max - dt.timedelta(1)  # an ERP's "never" is 9999-12-31
            for cell in days:
                if self._dates[cell].date() <= last.date():
                    self._ends[cell] = self._dates[cell] + dt.timedelta(1)
            self.clock = self.clock._replace(due_days=frozenset(self._ends.values()))
            columns.notes.append("a due date without a time lasts its day")

    def reader(self, role: str) -> Callable[[int, Any], float]:
        """Returns the function `read(line, cell)` for the role's column. It refuses a blank."""
        known: dict[tuple[type, Any], float] = {}
        numeric = any(x != "" and x not in self._dates for _, x in self._columns.cells(role))
        stated = self._columns.unit(role, numeric)
        in_minutes = role in _TIMES and self._colon_follows_minutes(role, stated)

        def read(line: int, cell: Any) -> float:
            key = type(cell), cell
            if key not in known:
                try:
                    known[key] = self._value(role, stated, cell, in_minutes)
                except InputError as error:
                    raise self._columns.table.error(line, error) from None
            return known[key]

        return read

    def _give_days_a_zone(self) -> None:
        """Gives each date without a time the zone of the start, or of the table's other dates."""
        moments = filter(None, [*self._dates.values(), start_of(self._options)])
        zone = next((each.tzinfo for each in moments if each.tzinfo), None)
        for cell, found in self._dates.items():
            if zone and not found.tzinfo and is_day(cell, found):
                self._dates[cell] = found.replace(tzinfo=zone)

    def _colon_follows_minutes(self, role: str, stated: Unit) -> bool:
        """Whether `15:30` is minutes and seconds. Under a heading in minutes, the user must say."""
        name = self._columns.table.header[self._columns.place(role)]
        if (stated.seconds or 0) > 60 or "h:mm" in name.lower():
            return False
        if stated.seconds and not self._options.durations:
            for line, cell in self._columns.cells(role):
                if _has_two_parts(cell):
                    cause = (
                        f"say what {cell} under {name!r:.40} means: --durations=m:ss for minutes "
                        "and seconds, or --durations=h:mm for hours and minutes"
                    )
                    self._options.doubt(str(self._columns.table.error(line, cause)))
                    break
        return self._options.durations == "m:ss"

    def _value(self, role: str, stated: Unit, cell: Any, in_minutes: bool) -> float:
        if cell == "":
            raise InputError(f"{role} is missing")
        if self.clock and role in MOMENTS and cell in self._dates:
            time = self.clock.time(self._dates[cell])
            if role == "due" and cell in self._ends:
                day = self.clock.seconds(self._ends[cell]) - self.clock.seconds(self._dates[cell])
                time += day / UNITS[self.clock.unit]
            return max(time, 0) if role == "release" else time
        amount, unit = split_unit(cell) if role in _TIMES else (cell, None)
        value = self._number(amount)
        if value is None:
            wanted = "a number or a date" if role in MOMENTS else "a number"
            raise InputError(f"{role} must be {wanted}, not {str(cell)[:40]!r}")
        if in_minutes and _has_two_parts(cell):
            value /= 60
        if unit and not self._unit:
            raise InputError(f"{role} is {str(cell)[:40]!r}; give --unit, the unit for all times")
        if (seconds := unit or stated.seconds) and self._unit and seconds != UNITS[self._unit]:
            own = UNITS[self._unit]
            value = value * own / seconds if role == "rate" else value * seconds / own
        if stated.lot != 1:
            value = value / stated.lot if role == "unit_time" else value * stated.lot
        if value < 0 and role != "due":
            raise InputError(f"{role} must not be negative, but is {cell}")
        if abs(value) > MAX_TIME:
            raise InputError(f"{role} {str(cell)[:40]} is beyond the limit of {MAX_TIME:g}")
        return value

    def _clock(self, roles: list[str], options: Options) -> Clock | None:
        """Makes the clock of a table with dates. Time 0 is `--start`, or else the first release."""
        table = self._columns.table
        moments = {
            role: cells.first_lines(self._columns.cells(role)) for role in MOMENTS if role in roles
        }
        dated = [(at, x) for own in moments.values() for x, at in own.items() if x in self._dates]
        if not dated:
            return None
        line, example = min(dated, key=lambda entry: entry[0])
        for role, column in moments.items():
            plain = [cell for cell in column if cell != "" and cell not in self._dates]
            if plain and (len(plain) < len(column.keys() - {""}) or not options.start):
                cause = f"{role} is {plain[0]!r}, but line {line} has the date {example}"
                raise table.error(column[plain[0]], cause)
        if not self._unit:
            raise table.error(line, "with dates, durations need a unit, such as --unit=minutes")
        releases = [self._dates[cell] for cell in moments.get("release", ()) if cell in self._dates]
        if not releases and not options.start:
            raise table.error(line, "there is no release date; give --start, such as 2025-03-31")
        zoned = self._dates[example].tzinfo is not None
        for at, cell in dated:
            if (self._dates[cell].tzinfo is not None) != zoned:
                raise table.error(at, f"of {cell} and {example} (line {line}) only one has a zone")
        start = start_of(options) or min(releases)
        if zoned and str(options.start).strip().lower() == "now":
            start = start.astimezone(self._dates[example].tzinfo)
        if (start.tzinfo is not None) != zoned:
            raise table.error(line, f"of {example} and --start only one has a time zone")
        return Clock(start, self._unit)


def start_of(options: Options) -> dt.datetime | None:
    """Parses `--start`, which is a date or `now`. Returns None if it is not given."""
    if options.start is None:
        return None
    if options.start.strip().lower() == "now":
        return dt.datetime.now().replace(second=0, microsecond=0)
    orders = [options.dates] if options.dates else ORDERS
    found = {moment(options.start, order) for order in orders} - {None}
    if len(found) != 1 or not is_date(options.start):
        raise InputError(f"--start must be a date such as 2025-03-31 08:00, not {options.start!r}")
    return found.pop()


def shop_unit(tables: list[Columns], options: Options) -> str | None:
    """Returns the unit of the shop's times: `--unit`, or else that of the durations' heading."""
    stated = filter(None, (columns.unit(role).seconds for role in DURATIONS for columns in tables))
    unit = checked_unit(options.unit) if options.unit else next(map(unit_for, stated), None)
    for columns in tables:
        if not unit and len({columns.unit(role).seconds for role in MOMENTS} - {None}) > 1:
            cause = "release and due have different units; give --unit, that of the durations"
            raise columns.table.error(columns.table.header_line, cause)
    return unit


def numbered_days(columns: Columns, roles: list[str], options: Options) -> dict[Any, dt.datetime]:
    """Maps numbers such as 45747 or 20250331 in these columns to the dates that they stand for.

    The user is asked whether they are dates. The result is empty if they are not.
    """
    unitless = [role for role in roles if not columns.unit(role).seconds]
    entries = [entry for role in unitless for entry in columns.cells(role)]
    lines = {x: line for x, line in cells.first_lines(entries).items() if cells.is_number(x)}
    dates = {cell: _numbered_day(cell) for cell in lines if cells.as_number(cell, "point") != 0}
    found = {cell: date for cell, date in dates.items() if date}
    if not found or len(found) < len(dates):
        return {}
    if options.day_numbers is None:
        cell, date = next(iter(found.items()))
        cause = (
            f"say what {cell} means: --day-numbers=dates for {date:%Y-%m-%d}, or "
            "--day-numbers=times for a time after the start"
        )
        options.doubt(str(columns.table.error(lines[cell], cause)))
    usual = "times" if options.is_first_reader else "dates"
    return found if (options.day_numbers or usual) == "dates" else {}


def _numbered_day(cell: Any) -> dt.datetime | None:
    for number in filter(None, (cells.as_number(cell, way) for way in cells.DECIMALS)):
        if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]:
            return dt.datetime(1899, 12, 30) + dt.timedelta(seconds=round(number * 86_400))
        if _DIGIT_DATES[0] < number < _DIGIT_DATES[1] and number.is_integer():
            return moment(f"{number:.0f}T00:00", "ymd")
    return None


def listed(cell: Any) -> list[Any]:
    """Splits `a|b`, `[a b]` or `[a, b]` into its entries. Any other cell is one entry."""
    if not isinstance(cell, str):
        return [cell]
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        mark = next((mark for mark in "|;," if mark in cell), None)
        return [part.strip().strip("'\"") for part in cell[1:-1].split(mark)] or [""]
    return [part.strip() for part in cell.split("|")]


def _has_two_parts(cell: Any) -> bool:
    """Whether the cell was typed like `15:30`, which a workbook stores as hours and minutes."""
    if isinstance(cell, str):
        return bool(re.fullmatch("[0-9]+:[0-9]{2}", cell))
    seconds, unit = split_unit(cell)
    return unit is not None and seconds > 0 and seconds % 60 == 0
