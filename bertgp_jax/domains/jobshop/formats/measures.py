"""Reads the columns of an orders table that hold amounts and moments, on one scale of time."""

import datetime as dt
from collections.abc import Callable
from typing import Any

from bertgp_jax.domains.jobshop.formats.calendar import Clock
from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, Columns
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.formats.units import Unit
from bertgp_jax.domains.jobshop.instance import MAX_TIME
from bertgp_jax.errors import InputError, warn
from bertgp_jax.io import cells
from bertgp_jax.io.dates import ORDERS, is_date, moment
from bertgp_jax.io.durations import UNITS, checked_unit, split_unit, unit_for

MOMENTS = ("release", "due")
_TIMES = ("time", "unit_time", "setup", "move", "remaining", "from", "to", *MOMENTS)


class Measures:
    """A table's numbers and dates.

    Args:
        columns: The table.
        roles: Those of its columns that hold numbers or dates.
        options: They settle what the table leaves open.
        unit: The unit of the shop's times, if it is known.
    """

    def __init__(
        self, columns: Columns, roles: list[str], options: Options, unit: str | None
    ) -> None:
        self._columns, self._unit = columns, unit
        numbers, dates = [], []
        for role in roles:
            for cell, line in cells.first_lines(columns.cells(role)).items():
                if role in MOMENTS and is_date(cell):
                    dates.append((line, cell))
                else:
                    numbers += [(line, split_unit(part)[0]) for part in listed(cell)]
        self._number = cells.number_reader(columns.table, numbers, options.decimal)
        self._dates = cells.read_dates(columns.table, dates, options.dates)
        self.clock, self._due = self._clock(roles, options), options.due
        dues = {cell for _, cell in columns.cells("due")} if "due" in roles else set()
        self._days = {
            cell for cell in dues & self._dates.keys() if _is_day(cell, self._dates[cell])
        }
        if self._days and not options.due:
            columns.notes.append("a due day without a time begins at 00:00; see --due=end-of-day")

    def reader(self, role: str) -> Callable[[int, Any], float]:
        """Gives `read(line, cell)` for the role's column. It refuses a blank."""
        known: dict[tuple[type, Any], float] = {}
        numeric = any(x != "" and x not in self._dates for _, x in self._columns.cells(role))
        stated = self._columns.unit(role, numeric)

        def read(line: int, cell: Any) -> float:
            key = type(cell), cell
            if key not in known:
                try:
                    known[key] = self._value(role, stated, cell)
                except InputError as error:
                    raise self._columns.table.error(line, error) from None
            return known[key]

        return read

    def _value(self, role: str, stated: Unit, cell: Any) -> float:
        if cell == "":
            raise InputError(f"{role} is missing")
        if self.clock and role in MOMENTS and cell in self._dates:
            whole_day = role == "due" and cell in self._days and self._due == "end-of-day"
            time = self.clock.time(self._dates[cell]) + whole_day * 86_400 / UNITS[self.clock.unit]
            return max(time, 0) if role == "release" else time
        amount, unit = split_unit(cell) if role in _TIMES else (cell, None)
        value = self._number(amount)
        if value is None:
            wanted = "a number or a date" if role in MOMENTS else "a number"
            raise InputError(f"{role} must be {wanted}, not {str(cell)[:40]!r}")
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
        """Time 0 is `--start`, or else the first release."""
        table = self._columns.table
        moments = {
            role: cells.first_lines(self._columns.cells(role)) for role in MOMENTS if role in roles
        }
        dated = [
            (line, cell)
            for c in moments.values()
            for cell, line in c.items()
            if cell in self._dates
        ]
        if not moments or not dated:
            return None
        line, example = min(dated, key=_line)
        for role, column in moments.items():
            plain = [
                (at, cell) for cell, at in column.items() if cell != "" and cell not in self._dates
            ]
            if plain and (len(plain) < len(column) - ("" in column) or not options.start):
                at, cell = min(plain, key=_line)
                raise table.error(at, f"{role} is {cell!r}, but line {line} has the date {example}")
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
        if (start.tzinfo is not None) != zoned:
            raise table.error(line, f"of {example} and --start only one has a time zone")
        return Clock(start, self._unit)


def start_of(options: Options) -> dt.datetime | None:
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
    """`--unit`, or else that of the durations' heading. Other stated units convert to it."""
    stated = filter(None, (columns.unit(role).seconds for role in DURATIONS for columns in tables))
    unit = checked_unit(options.unit) if options.unit else next(map(unit_for, stated), None)
    for columns in tables:
        if not unit and len({columns.unit(role).seconds for role in MOMENTS} - {None}) > 1:
            cause = "release and due have different units; give --unit, that of the durations"
            raise columns.table.error(columns.table.header_line, cause)
    return unit


def warn_of_numbered_days(source: str, columns: str, moments: list[float]) -> None:
    """A spreadsheet's day numbers, and dates such as 20250331, look like times."""
    for low, high in ((40_000, 55_000), (20_000_000, 21_000_000)):
        if moments and low < min(moments) <= max(moments) < high:
            warn(f"{source}: {columns} are read as times; if days, format them as dates")


def listed(cell: Any) -> list[Any]:
    """The entries of `a|b`, `[a b]` or `[a, b]`; any other cell is one entry."""
    if not isinstance(cell, str):
        return [cell]
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        mark = next((mark for mark in "|;," if mark in cell), None)
        return [part.strip().strip("'\"") for part in cell[1:-1].split(mark)] or [""]
    return [part.strip() for part in cell.split("|")]


def _is_day(cell: Any, found: dt.datetime) -> bool:
    """Whether it gives no time. A workbook's date cannot say, so its midnight counts as none."""
    return found.time() == dt.time() and not (isinstance(cell, str) and ":" in cell)


def _line(entry: tuple[int, Any]) -> int:
    return entry[0]
