"""Reads the table of a shop's holidays and repairs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.calendar import DAY, Clock, Downtime
from bertgp_jax.domains.jobshop.formats.floor_tables import FloorTable
from bertgp_jax.domains.jobshop.formats.measures import Measures, numbered_days
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.io import cells
from bertgp_jax.io.cells import identifier
from bertgp_jax.io.dates import is_date, is_day
from bertgp_jax.io.durations import UNITS
from bertgp_jax.io.ignoring import rows_flag


def read_downtime(
    plant: Plant, machines: Sequence[str], clock: Clock | None
) -> dict[int, list[Downtime]]:
    """Reads each machine's downtime, in seconds from the start, or in an undated shop's times."""
    if (table := plant.tables.get("downtime")) is None:
        return {}
    periods, where = _Periods(table, plant, clock), plant.finder(table, machines)
    note = "note" if table.columns.is_single("note") else ""
    found: dict[int, list[Downtime]] = {}
    for line, name, centre, first, last, reason in table.rows(
        "machine", "work_centre", "from", "to", note
    ):
        start, end = periods.of(line, first, last)
        if end < start:
            raise table.table.error(line, f"it ends at {last}, before it begins at {first}")
        if end == start:
            ends = [table.columns.place(role) for role in ("from", "to")]
            remedy = rows_flag(table.table, line, ends, table.kind)
            table.doubt(line, f"it ends as it begins; correct that, or leave it out with {remedy}")
        for machine in where(line, centre if name == "" else name):
            found.setdefault(machine, []).append(Downtime(start, end, identifier(reason)))
    return found


class _Periods:
    """Reads the table's `from` and `to`, which are all dates or all numbers."""

    def __init__(self, table: FloorTable, plant: Plant, clock: Clock | None) -> None:
        self._table, self._options, self._clock = table, plant.options, clock
        columns, options = table.columns, plant.options
        roles = ["from", "to"] if "to" in columns else ["from"]
        dated = [entry for role in roles for entry in columns.cells(role) if is_date(entry[1])]
        self._dates = cells.read_dates(table.table, dated, options.dates)
        self._dates |= numbered_days(columns, roles, options)
        if not self._dates:
            numbers = Measures(columns, roles, options, plant.unit)
            self._readers = {role: numbers.reader(role) for role in roles}

    def of(self, line: int, first: Any, last: Any) -> tuple[float, float]:
        if not self._dates:
            return self._number(line, "from", first), self._number(line, "to", last)
        start = self._date(line, "from", first)
        assert self._clock is not None
        if last in ("", first) and start.time() == dt.time():
            if self._options.is_first_reader:
                return self._clock.seconds(start), self._clock.seconds(start) + DAY
            end = start + dt.timedelta(1)
        else:
            end = self._date(line, "to", last)
            if is_day(last, end) and self._lasts_its_day(line, start, last):
                end += dt.timedelta(1)
        return self._clock.seconds(start), self._clock.seconds(end)

    def _lasts_its_day(self, line: int, start: dt.datetime, last: Any) -> bool:
        """Whether an end without a time includes its day. Asks if a workbook leaves that open."""
        choice = self._options.downtime_to
        if choice is None and start.time() != dt.time() and isinstance(last, dt.datetime):
            self._table.doubt(
                line,
                f"say whether {last:%Y-%m-%d} is still closed: --downtime-to=end-of-day if it is, "
                "or --downtime-to=start-of-day",
            )
        return choice != "start-of-day"

    def _number(self, line: int, role: str, cell: Any) -> float:
        if self._clock and (isinstance(cell, dt.time) or ":" in str(cell)):
            example = f"{self._clock.start:%Y-%m-%d} {cell}"
            self._table.doubt(line, f"{role} {cell} lacks its day; write it as in {example}")
        time = self._readers.get(role, self._readers["from"])(line, cell)
        return time * UNITS[self._clock.unit] if self._clock else time

    def _date(self, line: int, role: str, cell: Any) -> dt.datetime:
        """Returns a cell's date, in the shop's time zone unless the cell names one."""
        table = self._table.table
        if cell not in self._dates:
            raise table.error(line, f"{role} {str(cell)!r:.40} is no date")
        if self._clock is None:
            cause = f"{role} {str(cell)!r:.40} is a date, but the orders have none; give --start"
            raise table.error(line, cause)
        moment, zone = self._dates[cell], self._clock.start.tzinfo
        if moment.tzinfo and not zone:
            raise table.error(line, f"of {cell} and the orders only one has a zone")
        return moment.replace(tzinfo=moment.tzinfo or zone)
