"""Reads the tables of a shop's floor: its machines, downtime, changeovers and transport."""

import datetime as dt
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from bertgp_jax.domains.jobshop.floor import Period
from bertgp_jax.domains.jobshop.formats.calendar import DAY, Clock, Shift, read_shifts, shifts_on
from bertgp_jax.domains.jobshop.formats.columns import Columns
from bertgp_jax.domains.jobshop.formats.measures import Measures, listed, warn_of_numbered_days
from bertgp_jax.domains.jobshop.formats.sheets import ROLES, Tables
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import InputError, warn
from bertgp_jax.io import cells
from bertgp_jax.io.cells import identifier, likeness
from bertgp_jax.io.dates import is_date
from bertgp_jax.io.durations import UNITS

T = TypeVar("T")
_EVERY = ("", "*", "all", "any")


class Plant:
    """Names are matched whatever their case.

    Attributes:
        speeds: By machine, for every one that the table of machines lists.
        shifts: By machine; the whole shop's are under None.
    """

    def __init__(self, tables: Tables, options: Options, unit: str | None) -> None:
        self._options, self._unit = options, unit
        self.columns = {k: Columns(tables[k], {}, own) for k, own in ROLES.items() if k in tables}
        self.speeds: dict[str, float] = {}
        self.shifts: dict[str | None, list[Shift]] = {}
        self._centres: dict[str, dict[str, None]] = {}
        self._spellings: dict[str, str] = {}
        if options.shifts is not None:
            try:
                self.shifts[None] = [*read_shifts(options.shifts)]
            except InputError as error:
                raise InputError(f"--shifts: {error}") from None
        if "machines" in self.columns:
            self._read_machines(self.columns["machines"])

    def machines_of(self, name: str) -> list[str]:
        """A work centre's; or the machine itself, as the table of machines spells it."""
        if (key := likeness(name)) in self._spellings:
            return [self._spellings[key]]
        return [*self._centres.get(key, [name])]

    def downtime(self, machines: Sequence[str], clock: Clock | None) -> dict[int, list[Period]]:
        """By machine: in seconds from the start, or in the shop's times if it has no dates."""
        if (columns := self.columns.get("downtime")) is None:
            return {}
        roles = ["from", *["to"] * ("to" in columns)]
        dated = [entry for role in roles for entry in columns.cells(role) if is_date(entry[1])]
        dates = cells.read_dates(columns.table, dated, self._options.dates)
        numbers = Measures(columns, roles * (not dates), self._options, self._unit)
        readers = {role: numbers.reader(role) for role in roles if not dates}

        def moment(line: int, role: str, cell: Any) -> float:
            if not dates:
                return readers.get(role, readers["from"])(line, cell) * (
                    UNITS[clock.unit] if clock else 1
                )
            if clock is None or cell not in dates:
                wrong = (
                    "is a date, but the orders have none; give --start"
                    if cell in dates
                    else "is no date"
                )
                raise columns.table.error(line, f"{role} {str(cell)!r:.40} {wrong}")
            if dates[cell].tzinfo and not clock.start.tzinfo:
                raise columns.table.error(line, f"of {cell} and the orders only one has a zone")
            return clock.seconds(
                dates[cell].replace(tzinfo=dates[cell].tzinfo or clock.start.tzinfo)
            )

        found: dict[int, list[Period]] = {}
        where = self._finder(columns, machines)
        for line, name, first, last in _rows(columns, "machine", "from", "to"):
            is_a_day = first in dates and last in ("", first) and dates[first].time() == dt.time()
            start = moment(line, "from", first)
            if (end := start + DAY if is_a_day else moment(line, "to", last)) < start:
                raise columns.table.error(line, f"it ends at {last}, before it begins at {first}")
            for machine in where(line, name):
                found.setdefault(machine, []).append((start, end))
        if not dates:
            scale = UNITS[clock.unit] if clock else 1
            moments = [x / scale for own in found.values() for period in own for x in period]
            warn_of_numbered_days(columns.table.source, "from and to", moments)
        if any(isinstance(cell, str) and ":" not in cell for cell in dates):
            columns.notes.append("a `to` without a time is the first day that is open again")
        return found

    def changeovers(self, machines: Sequence[str], families: Mapping[str, int]) -> dict[Any, float]:
        """`families` are by their likeness. A machine's own row wins over one for all."""
        found: dict[Any, float] = {}
        for columns in filter(None, [self.columns.get("changeovers")]):
            where = self._finder(columns, machines)
            for line, time, name, *pair in self._timed(columns, "machine", "from", "to"):
                own = [families.get(likeness(identifier(each))) for each in pair]
                places: Any = [None] if identifier(name).lower() in _EVERY else where(line, name)
                for machine in places if None not in own else ():
                    _enter(found, (machine, *own), time, columns, line)
            if not found:
                warn(f"{columns.table.source}: no row fits the orders' families, so none counts")
        return found

    def transport(self, machines: Sequence[str]) -> dict[Any, float]:
        """A row that names machines wins over one that names their work centres."""
        found: dict[int, dict[Any, float]] = {}
        for columns in filter(None, [self.columns.get("transport")]):
            where = self._finder(columns, machines)
            for line, time, *ends in self._timed(columns, "from", "to"):
                groups = [where(line, end) for end in ends]
                own = found.setdefault(width := len(groups[0]) * len(groups[1]), {})
                for pair in itertools.product(*groups):
                    if width == 1 or pair[0] != pair[1]:
                        _enter(own, pair, time, columns, line)
        return {k: x for width in sorted(found, reverse=True) for k, x in found[width].items()}

    def _timed(self, columns: Columns, *roles: str) -> Iterator[tuple[Any, ...]]:
        read = Measures(columns, ["time"], self._options, self._unit).reader("time")
        for role in ("from", "to"):
            columns.place(role)
        return (
            (line, read(line, time), *rest) for line, time, *rest in _rows(columns, "time", *roles)
        )

    def _finder(self, columns: Columns, machines: Sequence[str]) -> Callable[[int, Any], list[int]]:
        """Gives the numbers of the machines in use that a cell names. A blank names all."""
        numbers = {likeness(name): k for k, name in enumerate(machines)}
        known = {*numbers, *self._spellings, *self._centres}

        def find(line: int, cell: Any) -> list[int]:
            names = [*map(identifier, listed(cell))]
            if names[0].lower() in _EVERY and likeness(names[0]) not in known:
                return [*range(len(machines))]
            for name in (name for name in names if likeness(name) not in known):
                warn(f"{columns.table.source}: no order uses a machine named {name!r}")
            keys = (likeness(each) for name in names for each in self.machines_of(name))
            return [numbers[key] for key in keys if key in numbers]

        return find

    def _read_machines(self, columns: Columns) -> None:
        """A machine has a row for each shift. Its work centre and speed need stand on only one."""
        columns.place("machine")
        roles, speeds = ROLES["machines"], dict[str, float]()
        written = [(line, str(x).removesuffix("%").strip()) for line, x in _rows(columns, "speed")]
        number = cells.number_reader(columns.table, written, self._options.decimal)
        for line, cell, centre, *shift, speed in _rows(columns, *roles):
            if not (name := identifier(cell)):
                raise columns.table.error(line, "machine is missing")
            name = self._spellings.setdefault(likeness(name), name)
            if centre != "":
                self._centres.setdefault(likeness(identifier(centre)), {})[name] = None
            if speed != "":
                own = number(str(speed).removesuffix("%").strip()) or 0
                own /= 100 if "%" in f"{speed}{columns.table.header[columns.place('speed')]}" else 1
                if not 1e-3 <= own <= 1e3:
                    raise columns.table.error(
                        line, f"speed must lie in 0.001..1000, not {speed!r:.40}"
                    )
                _enter(speeds, name, own, columns, line)
            try:
                if shift != [""] * 3:
                    self.shifts.setdefault(name, []).extend(shifts_on(*shift))
            except InputError as error:
                raise columns.table.error(line, error) from None
        self.speeds = dict.fromkeys(self._spellings.values(), 1.0) | speeds


def _rows(columns: Columns, *roles: str) -> Iterator[tuple[Any, ...]]:
    """Each row's line and cells. A column that is absent is blank."""
    lines = [line for line, _ in columns.table.rows]
    own = (
        [x for _, x in columns.cells(role)] if role in columns else [""] * len(lines)
        for role in roles
    )
    return zip(lines, *own, strict=True)


def _enter(table: dict[T, float], key: T, value: float, columns: Columns, line: int) -> None:
    if table.setdefault(key, value) != value:
        raise columns.table.error(line, f"it gives {value:g}, but an earlier row {table[key]:g}")
