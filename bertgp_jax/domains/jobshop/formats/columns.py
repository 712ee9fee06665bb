"""Finds the role of each column of an orders, routings or floor table."""

from collections.abc import Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.mappings import FLOOR_TABLES
from bertgp_jax.errors import InputError, counted, flag, warn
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
    """Parses `--columns` for the orders, or for the floor's table `kind` with these roles."""
    return headings.mapping(given, roles, kind, FLOOR_TABLES)


def mapping_flag(role: str, name: str, kind: str = "") -> str:
    """Returns the flag that gives a role to the column with this heading."""
    entry = f"{role}={' '.join(name.replace(',', ' ').split())}"
    return flag("columns", f"{kind}:{entry}" if kind else entry)


def matches(
    header: list[str], mapped: dict[str, str], roles: Mapping[str, str] = NAMES
) -> dict[str, list[int]]:
    """Maps each role that the header has to the indices of the columns that fit it best."""
    return headings.matches(header, mapped, roles, _LAST_RESORTS if roles is NAMES else None)


class Columns:
    """A table's columns by their roles, with a record of which were read.

    Args:
        table: The table.
        mapped: The headings that the user gave, by role.
        roles: Each role, with the other headings that stand for it.
        kind: The option that names one of the floor's tables. It is empty for orders and routings.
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
                if role in mapped:
                    self.mapped.add(stated)

    def place(self, role: str) -> int:
        """Returns the index of the role's column, or raises `InputError` if there is none."""
        if role not in self:
            raise self.lacks(role)
        return self._fits[role][0]

    def add(self, role: str, name: str, cells: list[Any]) -> None:
        """Appends a column that was computed from others."""
        rows = [(line, [*row, x]) for (line, row), x in zip(self.table.rows, cells, strict=True)]
        self._fits[role] = [len(self.table.header)]
        self.table = self.table._replace(header=[*self.table.header, name], rows=rows)

    def __contains__(self, role: str) -> bool:
        return role in self._fits

    def is_single(self, role: str) -> bool:
        """Whether exactly one column fits the role."""
        return len(self._fits.get(role, ())) == 1

    def filled(self, role: str) -> bool:
        """Whether the role has a column with anything in it."""
        return role in self and any(row[self._fits[role][0]] != "" for _, row in self.table.rows)

    def cells(self, role: str) -> list[tuple[int, Any]]:
        """Returns the (line, cell) pairs of the role's column, and marks it as read."""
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
        """Returns the unit in the role's heading. If `numeric`, an unsuitable one is an error."""
        name = self.table.header[self.place(role)] if role in self else ""
        unit = unit_of(remark := split_heading(name)[1])
        if role == "quantity" and remark.strip() == "m":
            unit = Unit("quantity", goods="m")
        fitting = _FITTING.get(role, ("time",))
        if role == "unit_time":
            fitting += ("time",)
        if unit.kind in ("none", *fitting):
            return unit
        if numeric and not (role == "weight" and role in self.mapped):
            cause = f"{remark!r} in the heading {name!r} is no known unit for {role}"
            raise self.table.error(self.table.header_line, f"{cause}; convert or rename the column")
        return Unit("none")

    def described(self) -> str:
        """Describes which column was read as what, for a note to the user."""
        header, used = self.table.header, sorted(self._used.items())
        roles = (
            role if heading(header[i]) == role else f"{role} = {header[i]!r}" for i, role in used
        )
        count = counted(len(self.table.rows), "row")
        notes = "".join(f"; {note}" for note in self.notes)
        return f"{count} of {', '.join(roles)}{self.table.omissions()}{notes}"

    def lacks(self, *roles: str) -> InputError:
        """Returns the error for a header that lacks these roles."""
        present = ", ".join(filter(None, self.table.header[:20]))[:300]
        return self.table.error(
            self.table.header_line,
            f"the header lacks {', '.join(roles)}; it has {present!r}. Other names can be mapped, "
            f"as in {mapping_flag(roles[0], 'NAME', self.kind)}",
        )

    def roles_at(self, place: int) -> set[str]:
        """Returns the roles that the heading of the column at this index fits best."""
        return {role for role, places in self._fits.items() if place in places}

    def used_roles(self) -> set[str]:
        """Returns the roles whose columns have been read."""
        return {*self._used.values()}

    def unused_places(self) -> list[int]:
        """Lists the indices of the unread columns that have a heading or a cell."""
        return [
            i
            for i, name in enumerate(self.table.header)
            if i not in self._used and (name or any(row[i] != "" for _, row in self.table.rows))
        ]

    def unused(self) -> list[str]:
        """Lists the names of the unread columns."""
        return [self.table.header[i] or f"column {i + 1}" for i in self.unused_places()]
