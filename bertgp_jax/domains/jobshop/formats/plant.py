"""Holds a shop's floor tables, and reads that of the machines: work centres, shifts and speeds."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.calendar import (
    ALWAYS,
    DAY,
    Shift,
    read_shifts,
    shifts_on,
)
from bertgp_jax.domains.jobshop.formats.floor_tables import EVERY, FloorTable
from bertgp_jax.domains.jobshop.formats.mappings import FLOOR_TABLES
from bertgp_jax.domains.jobshop.formats.measures import listed
from bertgp_jax.domains.jobshop.formats.sheets import Tables
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import InputError, flag, located
from bertgp_jax.io import cells
from bertgp_jax.io.cells import identifier, name_key
from bertgp_jax.io.ignoring import column_flag

Finder = Callable[[int, Any], list[int]]
"""Maps (line, cell) to the numbers of the machines in use that it names. A blank names all."""

_MOST_FACTOR, _LEAST_PERCENT = 5, 10
"""The largest speed without `%` that is a factor, and the least efficiency read as percent."""


class Plant:
    """The floor's tables, with the table of machines parsed. Names match whatever their case.

    Attributes:
        tables: The tables, by the option that names each.
        speeds: The speed of each machine that the table of machines lists.
        shifts: The shifts by machine. The whole shop's are under None.
    """

    def __init__(self, tables: Tables, options: Options, unit: str | None) -> None:
        self.options, self.unit = options, unit
        self.tables = {k: FloorTable(tables[k], k, options) for k in FLOOR_TABLES if k in tables}
        self.speeds: dict[str, float] = {}
        self.shifts: dict[str | None, list[Shift]] = {}
        self._centres: dict[str, dict[str, None]] = {}
        self._spellings: dict[str, str] = {}
        self._lines: dict[str, int] = {}
        if options.shifts is not None:
            with located("--shifts"):
                self.shifts[None] = [*read_shifts(options.shifts)]
        if table := self.tables.get("machines"):
            names = self._read_names(table)
            self._read_speeds(table, names)
            self._read_shifts(table, names)
            _check_capacity(table)

    def machines_of(self, name: str) -> list[str]:
        """Lists a work centre's machines, or one machine as the table of machines spells it."""
        if (key := name_key(name)) in self._spellings:
            return [self._spellings[key]]
        return [*self._centres.get(key, [name])]

    def finder(self, table: FloorTable, machines: Sequence[str]) -> Finder:
        """Returns the `Finder` for a table's cells. It reports unknown names to that table."""
        numbers = {name_key(name): k for k, name in enumerate(machines)}
        known = {*numbers, *self._spellings, *self._centres}

        def find(line: int, cell: Any) -> list[int]:
            names = [*map(identifier, listed(cell))]
            if names[0].lower() in EVERY and name_key(names[0]) not in known:
                return [*range(len(machines))]
            for name in names:
                if name_key(name) not in known:
                    table.unknown(line, "machine", name, machines)
            keys = (name_key(each) for name in names for each in self.machines_of(name))
            return [numbers[key] for key in keys if key in numbers]

        return find

    def shifts_of(self, machines: Sequence[str]) -> list[tuple[Shift, ...]]:
        """Lists each machine's shifts. The list is empty if the shop has no shifts."""
        if not self.shifts:
            return []
        without = [name for name in machines if name not in self.shifts]
        if without and None not in self.shifts:
            self.options.doubt(
                f"{self.tables['machines'].table.source} has no shifts for "
                f"{', '.join(without):.200}; add them, or give them --shifts, such as "
                f"{flag('shifts', 'Mon-Sun 00:00-24:00')}"
            )
        usual = self.shifts.get(None, ALWAYS)
        return [tuple(sorted({*self.shifts.get(machine, usual)})) for machine in machines]

    def settle(self, machines: Sequence[str]) -> None:
        """Asks about unused names and columns. Call it after reading all the tables."""
        # A listed machine may just be idle, but it may also be a misspelling of an unlisted one.
        if strangers := [name for name in machines if name not in self._lines]:
            for name, line in self._lines.items():
                if name not in machines:
                    self.tables["machines"].unknown(line, "machine", name, strangers)
        for table in self.tables.values():
            table.settle()

    def _read_names(self, table: FloorTable) -> dict[int, str]:
        """Reads each line's machine. In a table of work centres alone, each is one machine."""
        is_of_centres = "machine" not in table.columns and "work_centre" in table.columns
        if not is_of_centres:
            table.columns.place("machine")
        names = {}
        for line, machine, centre in table.rows("machine", "work_centre"):
            if not (name := identifier(centre if is_of_centres else machine)):
                raise table.table.error(line, "machine is missing")
            names[line] = name = self._spellings.setdefault(name_key(name), name)
            self._lines.setdefault(name, line)
            if centre != "":
                self._centres.setdefault(name_key(identifier(centre)), {})[name] = None
        return names

    def _read_speeds(self, table: FloorTable, names: dict[int, str]) -> None:
        """Reads the machines' speeds. A speed need stand on only one of a machine's rows."""
        given = {line: str(cell) for line, cell in table.rows("speed") if cell != ""}
        written = [(line, text.removesuffix("%").strip()) for line, text in given.items()]
        number = cells.number_reader(table.table, written, self.options.decimal)
        values = {line: number(text) or 0 for line, text in written}
        bare = {line: x for line, x in values.items() if x and "%" not in given[line]}
        in_percent = bool(bare) and self._are_percentages(table, bare)
        speeds: dict[str, float] = {}
        for line, value in values.items():
            speed = value / 100 if in_percent or line not in bare else value
            if not 1e-3 <= speed <= 1e3:
                table.doubt(line, f"speed must lie in 0.001..1000, not {given[line]!r:.40}")
            elif speeds.setdefault(names[line], speed) != speed:
                table.doubt(line, f"it gives {speed:g}, but an earlier row {speeds[names[line]]:g}")
        self.speeds = dict.fromkeys(self._spellings.values(), 1.0) | speeds

    def _are_percentages(self, table: FloorTable, speeds: dict[int, float]) -> bool:
        """Whether the speeds without a `%` are percentages. A workbook holds 80% as 0.8."""
        name = table.table.header[table.columns.place("speed")]
        if self.options.speed:
            return self.options.speed == "percent"
        if self.options.is_first_reader:
            return "%" in name
        line = max(speeds, key=speeds.__getitem__)
        if speeds[line] <= _MOST_FACTOR:
            return False
        if "%" in name or ("efficiency" in name.lower() and min(speeds.values()) >= _LEAST_PERCENT):
            table.columns.notes.append("speeds are in percent")
            return True
        table.doubt(
            line,
            f"say what the speed {speeds[line]:g} means: --speed=percent for {speeds[line]:g}%, "
            f"or --speed=factor for {speeds[line]:g} times as fast",
        )
        return False

    def _read_shifts(self, table: FloorTable, names: dict[int, str]) -> None:
        """Reads the machines' shifts, of which each row gives one."""
        rows: dict[int, list[Shift]] = {}
        blank = set[int]()
        for line, days, *times in table.rows("days", "shift_start", "shift_end"):
            if [days, *times] == [""] * 3:
                continue
            if not self.options.is_first_reader:
                times = [_with_decimal_hours(table, line, cell) for cell in times]
            try:
                rows[line] = shifts_on(days, *times)
            except InputError as error:
                table.doubt(line, str(error))
                self.shifts.setdefault(names[line], []).extend(ALWAYS)  # to find further faults
                continue
            is_whole_day = all(shift[1:] == (0, DAY) for shift in rows[line])
            if is_whole_day and not _ends_the_day(times[1]):
                blank.add(line)
        with_hours = {names[line] for line in rows.keys() - blank}
        doubtful = [line for line in sorted(blank) if names[line] in with_hours]
        if doubtful and not self.options.blank_shifts:
            table.doubt(
                doubtful[0],
                "say what a day with no times, or with 00:00-00:00, means: "
                "--blank-shifts=closed or --blank-shifts=all-day",
            )
        for line, shifts in rows.items():
            if line not in doubtful or self.options.blank_shifts != "closed":
                self.shifts.setdefault(names[line], []).extend(shifts)


def _ends_the_day(cell: Any) -> bool:
    """Whether a midnight is written as 24:00 or the like, and not as 00:00 or a blank."""
    if isinstance(cell, dt.time | dt.timedelta):
        return cell == dt.timedelta(1)
    return isinstance(cell, dt.datetime) or str(cell).startswith("24")


def _with_decimal_hours(table: FloorTable, line: int, cell: Any) -> Any:
    """Reads decimal hours: the number 7.25 is 07:15. As text it could be 07:25, so it asks."""
    found = re.fullmatch(r"([0-9]{1,2})[.,](25|50?|75)", str(cell))
    if not found or (isinstance(cell, float) and cell < 1):  # a workbook's share of a day
        return cell
    hours = dt.timedelta(hours=float(f"{found[1]}.{found[2]}"))
    if isinstance(cell, str) and found[2] in ("25", "50"):
        either = f"{found[1]}:{found[2]} or {str(hours).removesuffix(':00')}"
        table.doubt(line, f"the time {cell!r} reads in two ways; write {either}")
    return hours


def _check_capacity(table: FloorTable) -> None:
    for line, cell in table.rows("capacity"):
        if cell != "" and 1 not in (cells.as_number(cell, way) for way in cells.DECIMALS):
            remedy = column_flag(table.table, table.columns.place("capacity"), table.kind)
            table.doubt(
                line,
                f"a capacity of {identifier(cell):.40} is not modelled: a machine runs one "
                "operation at a time. List several machines in one work centre; or, to go on "
                f"without it, give {remedy}",
            )
            return
