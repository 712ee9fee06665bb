"""Which column of an orders or routings table holds what."""

import re
from collections.abc import Sequence
from typing import Any

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.io.cells import unit_named
from bertgp_jax.io.tables import Table, heading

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
    "unit_time": "timeperunit",
}
"""Each role, with the other headings that stand for it where its own name is absent."""

_REMARK = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")


def mapping(given: Sequence[Any]) -> dict[str, str]:
    """The roles' headings, from entries such as `job=Order no`. `due=` means that there is none."""
    mapped: dict[str, str] = {}
    for entry in given:
        role, equals, name = (part.strip() for part in str(entry).partition("="))
        if not equals:
            raise InputError(f"--columns takes entries such as job=Order, not {entry!r}")
        if role.lower() not in NAMES:
            raise unknown("role in --columns:", role, NAMES)
        mapped[role.lower()] = name
    return mapped


def matches(header: list[str], mapped: dict[str, str]) -> dict[str, list[int]]:
    """For each role that the header has, the columns that fit it best."""
    whole = [heading(name) or name for name in header]
    bare = [heading(found[1]) if (found := _REMARK.fullmatch(name)) else "" for name in header]
    taken = {heading(name) or name for name in mapped.values() if name}
    fits = {}
    for role, others in NAMES.items():
        if role in mapped:
            tries = [
                ({heading(mapped[role]) or mapped[role]} - {""}, keys) for keys in (whole, bare)
            ]
        else:
            free = ({heading(role)} - taken, set(others.split()) - taken)
            tries = [(names, keys) for names in free for keys in (whole, bare)]
        for names, keys in tries:
            at = [i for i, key in enumerate(keys) if key in names]
            if at := [i for i in at if role in mapped or whole[i] not in taken]:
                fits[role] = at
                break
    return fits


class Columns:
    """A table's columns by their roles. It remembers which were used."""

    def __init__(self, table: Table, mapped: dict[str, str]) -> None:
        self.table, self._fits = table, matches(table.header, mapped)
        self._used: set[int] = set()

    def __contains__(self, role: str) -> bool:
        return role in self._fits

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
        self._used.add(at)
        return [(line, row[at]) for line, row in self.table.rows]

    def unit(self, role: str) -> str | None:
        """The unit that a heading such as `time (min)` states."""
        found = role in self and _REMARK.fullmatch(self.table.header[self._fits[role][0]])
        return unit_named(found[2]) if found else None

    def lacks(self, *roles: str) -> InputError:
        present = ", ".join(filter(None, self.table.header[:20]))[:300]
        return self.table.error(
            self.table.header_line,
            f"the header lacks {', '.join(roles)}; it has {present!r}. Other names can be mapped, "
            f"as in --columns={roles[0]}=NAME",
        )

    def unused(self) -> list[str]:
        return [
            name or f"column {i + 1}"
            for i, name in enumerate(self.table.header)
            if i not in self._used and (name or any(row[i] != "" for _, row in self.table.rows))
        ]
