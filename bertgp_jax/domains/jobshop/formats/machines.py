"""The machines that a cell names: one, or several that can each do the operation."""

import re
from collections.abc import Collection
from typing import Any

from bertgp_jax.domains.jobshop.formats.measures import listed
from bertgp_jax.errors import warn
from bertgp_jax.io.cells import first_lines, identifier
from bertgp_jax.io.tables import Table

_EITHER = re.compile(r"(?:\s*(?:[,;/\\\n\r]|\s(?:or|oder)\s))+\s*", re.IGNORECASE)
_BOTH = re.compile(r"[+&]|\sand\s", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)[0-9]+[A-Za-z]?")


def machines_by_cell(table: Table, column: list[tuple[int, Any]]) -> dict[Any, list[Any]]:
    """`|` and brackets always part a cell. Other marks do where the parts are plainly machines."""
    lines = first_lines(column)
    entries = {cell: listed(cell) for cell in lines}
    alone = {identifier(entry) for names in entries.values() for entry in names}
    alone |= {part for name in alone for part in _parts(name, alone) if part != name}
    doubts = []
    for cell, names in entries.items():
        if len(names) == 1 and isinstance(cell, str):
            entries[cell] = _parts(cell, alone) if names == [cell] else names
            if entries[cell] == [cell] and (_EITHER.search(cell) or _BOTH.search(cell)):
                doubts.append(cell)
    if doubts:
        place = f"{table.source}, line {lines[doubts[0]]}"
        named = ", ".join(map(repr, doubts[:3]))
        warn(f"{place}: took {named:.200} as one machine; for a choice of several, write A|B")
    return entries


def _parts(cell: str, alone: Collection[str]) -> list[str]:
    parts = [identifier(part) for part in _EITHER.split(cell[:10_000]) if part.strip()]
    spaced = len(parts) == 1
    parts = parts[0].split() if spaced else parts
    stems = [found[1] if (found := _NUMBERED.fullmatch(part)) else None for part in parts]
    if len(parts) < 2 or all(part in alone for part in parts):
        return parts if len(parts) > 1 else [cell]
    if spaced:  # M1 M2, but neither Mill 1 nor DMU50 V2
        return parts if stems[0] and len(set(stems)) == 1 else [cell]
    if stems[0] and set(stems[1:]) == {""}:  # Mill 1/2 may be one machine's name
        full = [parts[0], *(stems[0] + part for part in parts[1:])]
        return full if all(name in alone for name in full) else [cell]
    plain = all(part in alone or stem is not None for part, stem in zip(parts, stems, strict=True))
    return parts if plain or re.search(r"(?i)\s(or|oder)\s", cell) else [cell]
