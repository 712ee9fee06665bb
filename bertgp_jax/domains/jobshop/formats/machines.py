"""The machines that a cell names: one, or several that can each do the operation."""

import re
from collections.abc import Collection
from typing import Any

from bertgp_jax.domains.jobshop.formats.measures import listed
from bertgp_jax.domains.jobshop.formats.shop import Options, meanings_of
from bertgp_jax.errors import flag
from bertgp_jax.io.cells import first_lines, identifier, name_key
from bertgp_jax.io.tables import Table

_EITHER = re.compile(r"(?:\s*(?:[,;/\\\n\r]|\s(?:or|oder)\s))+\s*", re.IGNORECASE)
_BOTH = re.compile(r"[+&]|\sand\s", re.IGNORECASE)
_MEANINGS = ("one", "choice")
_NUMBERED = re.compile(r"(.*?)[0-9]+[A-Za-z]?")


def machines_by_cell(
    table: Table, column: list[tuple[int, Any]], known: Collection[Any], options: Options
) -> dict[Any, list[Any]]:
    """Maps each distinct cell of a column to the machines that it names.

    `|` and brackets always separate machines. Other marks do if the parts are clearly machines. If
    they are not, the user is asked, unless the whole cell is among the `known` names.
    """
    given = meanings_of("machine-cells", options.machine_cells, _MEANINGS)
    lines, meanings = first_lines(column), {_key(cell): x for cell, x in given.items()}
    entries = {cell: listed(cell) for cell in lines}
    alone = {identifier(entry) for names in entries.values() for entry in names}
    alone |= {part for name in alone for part in _parts(name, alone) if part != name}
    for cell in [x for x, names in entries.items() if isinstance(x, str) and names == [x]]:
        meaning = meanings.get(_key(cell))
        if meaning == "choice":
            entries[cell] = _pieces(cell)
        elif meaning is None:
            entries[cell] = _parts(cell, alone)
            names = [piece for piece in _pieces(cell) if any(map(str.isalnum, piece))]
            if entries[cell] == [cell] and len(names) > 1 and cell not in known:
                options.doubt(f"{table.source}, line {lines[cell]}: {_question(cell)}")
    return entries


def _pieces(cell: str) -> list[str]:
    """Splits a cell at every mark that might separate machines."""
    return [x for part in _EITHER.split(cell[:10_000]) for x in _BOTH.split(part) if x.strip()]


def _question(cell: str) -> str:
    one, choice = (flag("machine-cells", f"{_plain(cell)}={x}") for x in _MEANINGS)
    both = "; two machines at once are not modelled" if _BOTH.search(cell) else ""
    return f"is {cell!r:.80} one machine or a choice? Give {one} or {choice} (or write A|B){both}"


def _plain(cell: str) -> str:
    """Normalises a cell and drops its commas, which separate the entries of an option."""
    return identifier(cell.replace(",", " "))


def _key(cell: str) -> str:
    return name_key(_plain(cell))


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
