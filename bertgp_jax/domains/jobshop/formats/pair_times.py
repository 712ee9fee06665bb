"""Reads the times between pairs: changeovers between families, and transport between machines."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.floor_tables import EVERY, FloorTable
from bertgp_jax.domains.jobshop.formats.measures import Measures
from bertgp_jax.domains.jobshop.formats.plant import Plant
from bertgp_jax.io.cells import identifier, name_key

MAX_PAIRS = 2_000_000
"""The most pairs that one row with wildcards may stand for."""

Entry = tuple[Any, float, int]
"""A key of the result, its time, and the line that gives it."""


def read_changeovers(
    plant: Plant, machines: Sequence[str], families: Sequence[str]
) -> dict[Any, float]:
    """Reads the changeover times by (machine or None, from family, to family), all as numbers.

    A wildcard stands for every other family. A row that names both families wins over a wildcard.

    Args:
        plant: The floor's tables.
        machines: The machines' names by number.
        families: The families' names by number. Family 0 is none.
    """
    if (table := plant.tables.get("changeovers")) is None:
        return {}
    numbers = {name_key(name): k for k, name in enumerate(families) if k}
    where, rows = plant.finder(table, machines), _timed(table, plant, "machine", "work_centre")
    wildcards = () if plant.options.is_first_reader else {*EVERY} - {*numbers}
    ranked: dict[int, list[Entry]] = {}
    for line, time, first, second, machine, centre in rows:
        name = centre if machine == "" else machine
        places: Any = [None] if identifier(name).lower() in EVERY else where(line, name)
        keys = [name_key(identifier(cell)) for cell in (first, second)]
        sides = [
            [*numbers.values()] if key in wildcards else [numbers[key]] if key in numbers else []
            for key in keys
        ]
        if len(places) * len(sides[0]) * len(sides[1]) > MAX_PAIRS:
            raise table.table.error(line, f"it stands for over {MAX_PAIRS:,} pairs of families")
        breadth = sum(key in wildcards for key in keys)
        ranked.setdefault(breadth, []).extend(
            ((place, a, b), time, line)
            for place, a, b in itertools.product(places, *sides)
            if a != b or not breadth
        )
    _report_unknown_families(table, families[1:])
    return _narrowest(table, ranked)


def read_transport(plant: Plant, machines: Sequence[str]) -> dict[Any, float]:
    """Reads the transport times by (from, to), as the machines' numbers.

    A row that names machines wins over one that names their work centres.
    """
    if (table := plant.tables.get("transport")) is None:
        return {}
    where = plant.finder(table, machines)
    ranked: dict[int, list[Entry]] = {}
    for line, time, *ends in _timed(table, plant):
        origins, targets = (where(line, end) for end in ends)
        breadth = len(origins) * len(targets)
        ranked.setdefault(breadth, []).extend(
            ((a, b), time, line) for a in origins for b in targets if a != b or breadth == 1
        )
    return _narrowest(table, ranked)


def _timed(table: FloorTable, plant: Plant, *others: str) -> Iterable[tuple[Any, ...]]:
    """Yields each row's line, time, `from`, `to` and other cells."""
    read = Measures(table.columns, ["time"], plant.options, plant.unit).reader("time")
    for role in ("from", "to"):
        table.columns.place(role)
    rows = table.rows("time", "from", "to", *others)
    return ((line, read(line, time), *rest) for line, time, *rest in rows)


def _narrowest(table: FloorTable, ranked: Mapping[int, list[Entry]]) -> dict[Any, float]:
    """Takes each key's time from its most specific rows, which must agree."""
    breadths = sorted(ranked, reverse=True)
    least = {key: breadth for breadth in breadths for key, _, _ in ranked[breadth]}
    times: dict[Any, float] = {}
    for breadth in breadths:
        for key, time, line in ranked[breadth]:
            if least[key] == breadth and times.setdefault(key, time) != time:
                cause = f"it gives {time:g}, but an earlier row {times[key]:g} for the same pair"
                raise table.table.error(line, cause)
    return {key: times[key] for key in least}


def _report_unknown_families(table: FloorTable, families: Sequence[str]) -> None:
    """Reports the families that no order has, unless the table clearly covers more than the orders.

    Such a table names all the orders' families, and each further one as both a `from` and a `to`,
    which is unlikely of a misspelling.
    """
    sides = [
        {name_key(identifier(cell)): (line, identifier(cell)) for line, cell in [*rows][::-1]}
        for rows in (table.rows("from"), table.rows("to"))
    ]
    named, ours = sides[1] | sides[0], {*map(name_key, families)}
    harmless = {*EVERY, *ours}
    is_wider = bool(ours) and ours <= named.keys()
    for key, (line, name) in sorted(named.items(), key=lambda entry: entry[1]):
        if key not in harmless and not (is_wider and all(key in side for side in sides)):
            table.unknown(line, "family", name, families)
