"""Which column of an orders or routings table holds what."""

from collections.abc import Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.mappings import FLOOR_TABLES
from bertgp_jax.errors import InputError, counted, flag, unknown, warn
from bertgp_jax.io import headings
from bertgp_jax.io.tables import Table, heading
from bertgp_jax.io.units import Unit, split_heading, unit_of

NAMES = {
    "job": "jobid jobno jobnumber jobname orderid orderno ordernumber workorder",
    "operation": "op operationid operationno operationnumber opno opid step",
    "machine": "machines machineid machineno machinenumber machinename resource",
    "time": "duration processingtime proctime",
    "release": "releasedate releasetime arrival arrivaltime arrivaldate",
    "due": "duedate duetime deadline",
    "weight": "jobweight",
    "product": "productid productcode",
    "quantity": "qty",
    "rate": "",
    "unit_time": "timeperunit timeperpiece cycletime",
    "start": "starttime startdate starttimestamp begin started",
    "end": "endtime enddate endtimestamp finish finishtime finished complete completetimestamp",
}
"""Each role, with the other headings that stand for it where its own name is absent."""

NAMES |= {
    "setup": "setuptime",
    "family": "setupfamily productfamily setupgroup",
    "move": "movetime",
    "status": "operationstatus opstatus",
    "quantity_done": "qtydone quantitycompleted qtycompleted confirmedqty confirmedquantity",
    "remaining": "remainingtime timeremaining",
    "quantity_left": "remainingqty qtyremaining remainingquantity quantityremaining openqty",
    "running_on": "currentmachine",
    "priority": "prio",
}
_LAST_RESORTS = {
    "job": "order productionorder shoporder wo",
    "machine": "workcenter workcentre",
    "time": "run runtime",
    "product": "material materialno part partno partnumber item itemno sku",
    "quantity": "orderqty orderquantity lotsize",
}
"""Vaguer headings, which count only where no other fits."""

DURATIONS = ("time", "rate", "unit_time")
_FITTING = {"quantity": ("quantity", "mass"), "weight": ()} | {role: (role,) for role in DURATIONS}
_FITTING |= dict.fromkeys(("quantity_done", "quantity_left"), _FITTING["quantity"])
"""The kinds of unit that a role can have; by default a time."""


def mapping(
    given: Sequence[Any], kind: str = "", roles: Mapping[str, str] = NAMES
) -> dict[str, str]:
    """The roles' headings, from entries such as `job=Order no`. `due=` means that there is none.

    Args:
        given: The entries of `--columns`.
        kind: One of the floor's tables, whose entries are such as `downtime:machine=Equipment`.
        roles: Those of that table.
    """
    mapped: dict[str, str] = {}
    for entry in given:
        role, equals, name = (part.strip() for part in str(entry).partition("="))
        if not equals:
            raise InputError(f"--columns takes entries such as job=Order, not {entry!r}")
        table, _, key = role.lower().replace(" ", "_").rpartition(":")
        if table and table not in FLOOR_TABLES:
            raise unknown("table in --columns:", table, FLOOR_TABLES)
        if table == kind:
            if key not in roles:
                raise unknown("role in --columns:", key, roles)
            mapped[key] = name
    return mapped


def mapping_flag(role: str, name: str, kind: str = "") -> str:
    """The flag that gives a role to the column with this heading."""
    entry = f"{role}={' '.join(name.replace(',', ' ').split())}"
    return flag("columns", f"{kind}:{entry}" if kind else entry)


def matches(
    header: list[str], mapped: dict[str, str], roles: Mapping[str, str] = NAMES
) -> dict[str, list[int]]:
    """For each role that the header has, the columns that fit it best."""
    return headings.matches(header, mapped, roles, _LAST_RESORTS if roles is NAMES else None)


class Columns:
    """A table's columns by their roles. It remembers which were used.

    `kind` is the option that names one of the floor's tables; the orders and routings have none.
    """

    def __init__(
        self, table: Table, mapped: dict[str, str], roles: Mapping[str, str] = NAMES, kind: str = ""
    ) -> None:
        self.kind = kind
        self.table, self._fits = table, matches(table.header, mapped, roles)
        self.notes, self.mapped, self._used = list[str](), {*mapped}, dict[int, str]()
        self.found = {*self._fits}
        for role in [role for role in ("weight", *DURATIONS) if role in self]:
            name = table.header[self.place(role)]
            stated = unit_of(split_heading(name)[1]).kind
            if role == "weight" and stated == "mass" and role not in mapped:
                warn(f"{table.source}: {name!r} is a mass, so it is not taken as the priority")
                del self._fits[role]
            elif stated in DURATIONS[1:] and stated not in self:  # time (min/pc)
                self._fits[stated] = self._fits.pop(role)
                self.mapped |= {stated} if role in mapped else set()

    def place(self, role: str) -> int:
        if role not in self:
            raise self.lacks(role)
        return self._fits[role][0]

    def add(self, role: str, name: str, cells: list[Any]) -> None:
        """A column that follows from others."""
        rows = [(line, [*row, x]) for (line, row), x in zip(self.table.rows, cells, strict=True)]
        self._fits[role] = [len(self.table.header)]
        self.table = self.table._replace(header=[*self.table.header, name], rows=rows)

    def __contains__(self, role: str) -> bool:
        return role in self._fits

    def is_single(self, role: str) -> bool:
        return len(self._fits.get(role, ())) == 1

    def filled(self, role: str) -> bool:
        """Whether the role has a column with anything in it."""
        return role in self and any(row[self._fits[role][0]] != "" for _, row in self.table.rows)

    def cells(self, role: str) -> list[tuple[int, Any]]:
        """The (line, cell) pairs of a role's column."""
        if role not in self:
            raise self.lacks(role)
        at, *others = self._fits[role]
        if others:
            raise self.table.error(self.table.header_line, f"two columns are named {role}")
        if at not in self._used:
            self.table.refuse_errors(at)
        self._used[at] = role
        return [(line, row[at]) for line, row in self.table.rows]

    def unit(self, role: str, numeric: bool = False) -> Unit:
        """What its heading states. A column of `numeric` cells must have a unit that suits it."""
        name = self.table.header[self.place(role)] if role in self else ""
        unit = unit_of(remark := split_heading(name)[1])
        if role == "quantity" and remark.strip() == "m":
            unit = Unit("quantity", goods="m")
        fitting = _FITTING.get(role, ("time",)) + ("time",) * (role == "unit_time")
        if unit.kind in ("none", *fitting):
            return unit
        if numeric and not (role == "weight" and role in self.mapped):
            cause = f"{remark!r} in the heading {name!r} is no known unit for {role}"
            raise self.table.error(self.table.header_line, f"{cause}; convert or rename the column")
        return Unit("none")

    def described(self) -> str:
        """Which column became what."""
        header, used = self.table.header, sorted(self._used.items())
        roles = (
            role if heading(header[i]) == role else f"{role} = {header[i]!r}" for i, role in used
        )
        count = counted(len(self.table.rows), "row")
        notes = "".join(f"; {note}" for note in self.notes)
        return f"{count} of {', '.join(roles)}{self.table.omissions()}{notes}"

    def lacks(self, *roles: str) -> InputError:
        present = ", ".join(filter(None, self.table.header[:20]))[:300]
        return self.table.error(
            self.table.header_line,
            f"the header lacks {', '.join(roles)}; it has {present!r}. Other names can be mapped, "
            f"as in {mapping_flag(roles[0], 'NAME', self.kind)}",
        )

    def roles_at(self, place: int) -> set[str]:
        """The roles that a column's heading fits best."""
        return {role for role, places in self._fits.items() if place in places}

    def used_roles(self) -> set[str]:
        return {*self._used.values()}

    def unused_places(self) -> list[int]:
        """The columns that have a heading or a cell, and that nothing has read."""
        return [
            i
            for i, name in enumerate(self.table.header)
            if i not in self._used and (name or any(row[i] != "" for _, row in self.table.rows))
        ]

    def unused(self) -> list[str]:
        return [self.table.header[i] or f"column {i + 1}" for i in self.unused_places()]
