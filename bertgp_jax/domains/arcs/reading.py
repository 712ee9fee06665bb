"""Reads a network, and a day on it, from CARPLIB or from a dispatcher's table of streets."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.arcs.carplib import Listing, is_carplib, read_carplib
from bertgp_jax.domains.arcs.network import MAX_NUMBER, MAX_STREETS, Network, Street
from bertgp_jax.errors import InputError, tell, unknown, warn
from bertgp_jax.io import cells, tables, workbooks
from bertgp_jax.io.files import decode, read_bytes, split_part
from bertgp_jax.io.tables import Table, heading

MAX_BYTES = 20_000_000
MAX_TRIPS = 100
"""The most loads that one street's demand may be, on a given day."""
NAMES = {
    "from": "fromnode fromjunction start startnode origin source",
    "to": "tonode tojunction end endnode destination target",
    "cost": "length distance traveltime time",
    "demand": "load quantity amount",
}
"""Each role, with the other headings that stand for it where its own name is absent."""
_REMARK = re.compile(r"\s*[(\[][^()\[\]]*[)\]]\s*$")


def read_network(name: str | Path, config: ConfigDict) -> Network:
    """`config.arcs` completes or replaces what the file says of the fleet."""
    source, (names, streets, *fleet) = _read(name, config.files)
    if not streets:
        raise InputError(f"{source}: it lists no streets")
    keys = ("depot", "vehicles", "capacity")
    given: dict[str, Any] = {
        k: x if config.arcs[k] is None else config.arcs[k] for k, x in zip(keys, fleet, strict=True)
    }
    if missing := [f"--{key}" for key, value in given.items() if value is None]:
        raise InputError(f"{source}: a table of streets needs {' and '.join(missing)}")
    places = {cells.likeness(name): i for i, name in enumerate(names)}
    if (depot := places.get(cells.likeness(cells.identifier(given["depot"])))) is None:
        raise InputError(f"{source}: {unknown('depot', given['depot'], names[:50])}")
    return Network(source, names, streets, depot, given["vehicles"], given["capacity"])


def read_day(name: str | Path, network: Network, config: ConfigDict) -> np.ndarray:
    """`[2, E]` That day's costs and demands. It lists every street, in any order and direction."""
    source, (names, streets, *_) = _read(name, config.files, is_day=True)
    waiting: dict[frozenset[str], list[int]] = {}
    for i, street in enumerate(network.streets):
        waiting.setdefault(_ends(street, network.names), []).append(i)
    day = network.listed.copy()
    for street in streets:
        place = f"{source}, line {street.line}: the street from {names[street.start]} to "
        place += names[street.end]
        if not (same := waiting.get(_ends(street, names))):
            cause = f"is not in {network.source}" if same is None else "is listed again"
            raise InputError(f"{place} {cause}")
        day[:, i := same.pop(0)] = street.cost, street.demand
        if (
            not 0 <= street.cost <= MAX_NUMBER
            or not 0 <= street.demand <= MAX_TRIPS * network.capacity
        ):
            raise InputError(
                f"{place} needs a cost of 0 or more, and a demand of 0 to {MAX_TRIPS} loads"
            )
        if street.demand and not network.streets[i].demand:
            raise InputError(f"{place} has a demand, but none in {network.source}")
    for i in (i for left in waiting.values() for i in left):
        raise InputError(f"{source}: it lacks the street {network.label(network.streets[i])}")
    return day


def _ends(street: Street, names: Any) -> frozenset[str]:
    return frozenset(cells.likeness(names[end]) for end in street[:2])


def _read(name: str | Path, files: ConfigDict, is_day: bool = False) -> tuple[str, Listing]:
    path, part = split_part(name)
    mapped, data = _mapping(files.columns), read_bytes(path, MAX_BYTES)

    def score(header: list[str]) -> float:
        return len(_columns(header, mapped))

    if workbooks.is_workbook(data):
        table = tables.read_table(path, score, part or (None if is_day else files.sheet))
    elif is_carplib(text := decode(data, path, files.encoding)):
        return str(path), read_carplib(text, str(path))
    else:
        table = tables.text_table(text, str(path), score)
    listing = _listing(table, mapped, files.decimal)
    seen: dict[frozenset[int], int] = {}
    for street in () if is_day else listing.streets:
        if (first := seen.setdefault(frozenset(street[:2]), street.line)) != street.line:
            raise table.error(
                street.line,
                f"line {first} has a street between the same junctions. List each once, for it is "
                "driven both ways; if they are two, put a junction along one",
            )
    return table.source, listing


def _mapping(entries: tuple[str, ...]) -> dict[str, str]:
    mapped = {}
    for role, equals, name in (entry.partition("=") for entry in entries):
        if not equals or role.strip().lower() not in NAMES:
            raise InputError(f"--columns takes {', '.join(NAMES)}, as in cost=Metres, not {role!r}")
        mapped[role.strip().lower()] = heading(name)
    return mapped


def _columns(header: list[str], mapped: dict[str, str]) -> dict[str, list[int]]:
    """For each role that the header has, the columns that fit it best."""
    keys = [{heading(name), heading(_REMARK.sub("", name))} for name in header]
    found = {}
    for role, others in NAMES.items():
        usual = ({role}, set(others.split()))
        for names in (
            [{mapped[role]}] if role in mapped else (x - {*mapped.values()} for x in usual)
        ):
            if at := [i for i, own in enumerate(keys) if own & names]:
                found[role] = at
                break
    return found


def _listing(table: Table, mapped: dict[str, str], decimal: str | None) -> Listing:
    found = _columns(table.header, mapped)
    for role in NAMES:
        if len(fitting := [table.header[i] for i in found.get(role, ())]) != 1:
            present = ", ".join(filter(None, table.header[:20]))[:300]
            cause = (
                f"{' and '.join(fitting)} both fit" if fitting else f"the header {present!r} lacks"
            )
            raise table.error(
                table.header_line, f"{cause} {role}; name one with --columns={role}=NAME"
            )
        table.refuse_errors(found[role][0])
    if len(table.rows) > MAX_STREETS + 10:
        raise InputError(f"{table.source}: it may have {MAX_STREETS:,} streets at most")
    rows: list[Any] = []
    for line, row in table.rows:
        start, end, cost, demand = (row[found[role][0]] for role in NAMES)
        if "" in (start, end) and any(map(tables.is_total, row)):
            warn(f"{table.source}, line {line}: ignored the totals")
        elif "" in (start, end, cost):
            raise table.error(
                line, f"a street needs its {[*NAMES][(start, end, cost).index('')]!r}"
            )
        else:
            ends = (cells.whole(cells.identifier(x)) for x in (start, end))
            rows.append((line, *ends, cost, 0 if demand in ("", "-") else demand))
    names = _junctions(table, [(row[0], name) for row in rows for name in row[1:3]])
    number = cells.number_reader(table, [(row[0], x) for row in rows for x in row[3:]], decimal)
    streets, places = [], {name: i for i, name in enumerate(names)}
    for line, start, end, *amounts in rows:
        cost, demand = map(number, amounts)
        if cost is None or demand is None:
            raise table.error(line, f"{amounts[cost is not None]!r:.60} is not a number")
        streets.append(Street(places[start], places[end], cost, demand, line))
    used = ", ".join(f"{role} = {table.header[found[role][0]]!r}" for role in NAMES)
    tell(f"{table.source}: {len(streets):,} streets, with {used}{table.omissions()}")
    return Listing(names, streets)


def _junctions(table: Table, named: list[tuple[int, str]]) -> list[str]:
    """In natural order. Two spellings of one name would cut the network in silence."""
    lines, alike = cells.first_lines(named), dict[str, str]()
    for name, line in lines.items():
        if (other := alike.setdefault(cells.likeness(name), name)) != name:
            cause = f"{name!r} is nearly the {other!r} of line {lines[other]}"
            raise table.error(line, f"the junction {cause}; spell them alike, or apart")
    return sorted(lines, key=cells.natural_order)
