"""Reads a network, and a day on it, from a benchmark's file or from a table of streets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.arcs.carplib import is_carplib, read_carplib
from bertgp_jax.domains.arcs.directions import one_demand
from bertgp_jax.domains.arcs.network import MAX_NUMBER, Listing, Network, Street
from bertgp_jax.domains.arcs.street_table import NEEDED, ROLES, read_streets
from bertgp_jax.errors import InputError, ask, questions, unknown
from bertgp_jax.io import cells, tables, workbooks
from bertgp_jax.io.files import decode, read_bytes, split_part
from bertgp_jax.io.headings import mapping, matches

MAX_BYTES = 20_000_000
MAX_TRIPS = 100
"""The most loads that one street's demand may be, on a given day."""


def read_network(name: str | Path, config: ConfigDict) -> Network:
    """Reads a network. `config.arcs` completes or replaces what the file says of the fleet."""
    with questions():
        source, (names, streets, *fleet) = _read(name, config)
        if not streets:
            raise InputError(f"{source}: it lists no streets")
        keys = ("depot", "vehicles", "capacity")
        given: dict[str, Any] = {
            key: own if config.arcs[key] is None else config.arcs[key]
            for key, own in zip(keys, fleet, strict=True)
        }
        if missing := [f"--{key}" for key, value in given.items() if value is None]:
            raise InputError(f"{source}: it needs {' and '.join(missing)}")
        places = {cells.name_key(name): i for i, name in enumerate(names)}
        if (depot := places.get(cells.name_key(cells.identifier(given["depot"])))) is None:
            raise InputError(f"{source}: {unknown('depot', given['depot'], names[:50])}")
        return Network(source, names, streets, depot, given["vehicles"], given["capacity"])


def read_day(name: str | Path, network: Network, config: ConfigDict) -> np.ndarray:
    """Reads one day's costs and demands, in the layout of `Network.listed`.

    The file lists every street, in any order and direction; parallel ones in the network's order.
    """
    with questions():
        source, (names, listed, *_) = _read(name, config, is_day=True)
        places = {cells.name_key(name): i for i, name in enumerate(network.names)}
        streets: dict[frozenset[int], list[int]] = {}
        for i, street in enumerate(network.streets):
            streets.setdefault(frozenset(street[:2]), []).append(i)
        rows: dict[frozenset[int], list[Street]] = {ends: [] for ends in streets}
        for row in listed:
            start, end = (places.get(cells.name_key(names[x]), -1) for x in row[:2])
            if (ends := frozenset((start, end))) in rows:
                rows[ends].append(row._replace(start=start, end=end))
            else:
                label = f"the street from {names[row.start]} to {names[row.end]}"
                ask(f"{source}, line {row.line}: {label} is not in {network.source}")
        day = np.zeros((3, len(network.streets)))
        for ends, numbers in streets.items():
            for i, own in _rows_by_street(source, network, numbers, rows[ends]).items():
                day[:, i] = _values(source, network, network.streets[i], own)
    return day[:2] if (day[0] == day[2]).all() else day


def _rows_by_street(
    source: str, network: Network, numbers: Sequence[int], rows: Sequence[Street]
) -> dict[int, list[Street]]:
    """The rows between two junctions, by street: one each, or one for each listed direction."""
    streets, left = {i: network.streets[i] for i in numbers}, [*rows]
    found: dict[int, list[Street]] = {i: [] for i in numbers}

    ways = [(x.line, i, x.start) for i, x in streets.items()]
    backs = [(x.reverse_line, i, x.end) for i, x in streets.items() if x.reverse_line]
    if len(rows) == len(ways) + len(backs):
        ways = sorted(ways + backs)
    # Where each row has its street's direction, that tells the streets apart.
    is_aligned = sorted(row.start for row in rows) == sorted(start for *_, start in ways)
    for _, i, start in ways:
        row = next((row for row in left if row.start == start), None)
        if row and (is_aligned or streets[i].is_one_way):
            found[i].append(row)
            left.remove(row)
    for i in (i for i in numbers if not found[i]):
        if left:
            found[i].append(left.pop(0))
        else:
            ask(f"{source}: it lacks the street {network.label(streets[i])}")
    for row in left:
        ask(f"{source}, line {row.line}: the street {network.label(row)} is listed again")
    return {i: own for i, own in found.items() if own}


def _values(source: str, network: Network, street: Street, rows: list[Street]) -> list[float]:
    """The day's cost, demand and cost of the way back, from the street's one or two rows."""
    first, last = rows[0], rows[-1]
    place = f"{source}, line {last.line}: the street {network.label(last)}"
    costs = [first.cost, first.back if first is last else last.cost]
    if street.is_one_way:
        costs = [first.cost] * 2
    elif first.is_one_way:
        ask(f"{place} is one-way, but not in {network.source}; a day cannot close a direction")
        costs = [first.cost] * 2
    elif first is last and first.reverse_cost is None and street.back != street.cost:
        ask(f"{place} has a cost for each direction in {network.source}; add a reverse_cost")
    if first.start != street.start:
        costs.reverse()
    if (demand := one_demand(first.demand, last.demand)) is None:
        ask(f"{place} has another demand on line {first.line}; make them alike")
    demand = demand or 0.0
    if not all(0 <= x <= MAX_NUMBER for x in costs) or not (
        0 <= demand <= MAX_TRIPS * network.capacity
    ):
        ask(f"{place} needs a cost of 0 or more, and a demand of 0 to {MAX_TRIPS} loads")
    if demand and not street.demand:
        ask(f"{place} has a demand, but none in {network.source}")
    return [costs[0], demand, costs[1]]


def _read(name: str | Path, config: ConfigDict, is_day: bool = False) -> tuple[str, Listing]:
    (path, part), files = split_part(name), config.files
    mapped, data = mapping(files.columns, ROLES), read_bytes(path, MAX_BYTES)

    def score(header: list[str]) -> float:
        return len(matches(header, mapped, NEEDED))

    if workbooks.is_workbook(data):
        table = tables.read_table(path, score, part or (None if is_day else files.sheet))
    elif is_carplib(text := decode(data, path, files.encoding)):
        return str(path), read_carplib(text, str(path))
    else:
        table = tables.text_table(text, str(path), score)
    return table.source, read_streets(table, config, is_day)
