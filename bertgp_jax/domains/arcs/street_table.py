"""Reads a dispatcher's table of streets, or an edge list as OSMnx and pgRouting write them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from bertgp_jax.domains.arcs import directions
from bertgp_jax.domains.arcs.network import MAX_STREETS, Listing, Street
from bertgp_jax.errors import InputError, ask, flag, tell, warn
from bertgp_jax.io import cells, tables
from bertgp_jax.io.headings import key_of, mapping, matches
from bertgp_jax.io.ignoring import column_flag, without_ignored
from bertgp_jax.io.tables import Table

NEEDED = {
    "from": "fromnode fromjunction start startnode origin source u",
    "to": "tonode tojunction end endnode destination target v",
    "cost": "length distance traveltime time",
    "demand": "load quantity amount",
}
"""Each role, with the other headings that stand for it where its own name is absent."""
ROLES = NEEDED | {
    "oneway": "isoneway onewaystreet direction dir directed einbahn einbahnstrasse",
    "reverse_cost": "costreverse backcost returncost rcost reverselength reversetime",
}
_NOT_MODELLED = {
    "a cost of serving that differs from that of driving": (
        "servicecost servecost servicetime servingtime scost deadheadcost deadheadtime"
    ),
    "a mark for the streets to serve, beside their demand": "required isrequired mandatory",
    "closed streets": "closed isclosed blocked",
    "times or an order of service": "timewindow earliest latest deadline due priority",
    "repeated service": "passes frequency visits",
    "a street's own vehicles": "vehicle vehicletype capacity",
    "marks for two-way streets, in place of a column oneway": "twoway bidirectional bothways",
}


def read_streets(table: Table, config: ConfigDict, is_day: bool) -> Listing:
    """Reads the junctions and the streets of a table.

    With `is_day`, rows are not paired up, since the network says which of them are one street.
    """
    files, table = config.files, without_ignored(table, config.files.without)
    if len(table.rows) > 2 * MAX_STREETS + 10:
        raise InputError(f"{table.source}: it may have {MAX_STREETS:,} streets at most")
    knows_ways = files.reader != "1"
    at = _columns(table, mapping(files.columns, ROLES), ROLES if knows_ways else NEEDED)
    if knows_ways:
        _ask_about_unread_columns(table, at)
    table = _without_totals(table, at)
    names, listed = _rows(table, at, files.decimal)
    streets = _directed(table, at, listed)
    if not is_day:
        streets = directions.streets_of(table, streets, config.arcs.rows, "oneway" in at)
    one_way = sum(street.is_one_way for street in streets)
    count = f"{len(streets):,} {'rows' if is_day else 'streets'}"
    if one_way:
        count += f", {one_way:,} of them one-way"
    used = ", ".join(f"{role} = {table.header[i]!r}" for role, i in at.items())
    others = [name for i, name in enumerate(table.header) if name and i not in at.values()]
    unread = f"; not read: {', '.join(others):.300}" if others else ""
    tell(f"{table.source}: {count}, with {used}{unread}{table.omissions()}")
    return Listing(names, streets)


def _columns(table: Table, mapped: Mapping[str, str], roles: Mapping[str, str]) -> dict[str, int]:
    """The column of each role that the table has."""
    header, at, doubts = table.header, dict[str, int](), list[str]()
    found = matches(header, mapped, roles)
    if "reverse_cost" in roles and "reverse_cost" not in mapped and len(found.get("cost", ())) == 1:
        own = "reverse" + key_of(header[found["cost"][0]])  # cost_s has reverse_cost_s
        if twins := [i for i, name in enumerate(header) if key_of(name) == own]:
            found["reverse_cost"] = twins
        elif "reverse_cost" in found and matches(header, {}, NEEDED).get("cost") != found["cost"]:
            name, column = header[found["reverse_cost"][0]], found["reverse_cost"][0]
            doubts.append(
                f"is {name!r} in the unit of {header[found['cost'][0]]!r}? Give "
                f"{flag('columns', f'reverse_cost={name}')} if so, or {column_flag(table, column)}"
            )
    for role in roles:
        fitting = [header[i] for i in found.get(role, ())]
        if len(fitting) == 1:
            table.refuse_errors(at.setdefault(role, found[role][0]))
        elif fitting:
            choices = " or ".join(flag("columns", f"{role}={name}") for name in fitting)
            doubts.append(f"{' and '.join(fitting)} both fit {role}; give {choices}")
        elif role in NEEDED or mapped.get(role):
            present = ", ".join(filter(None, header[:20]))[:300]
            doubts.append(
                f"the header {present!r} lacks {role}; name one with --columns={role}=NAME"
            )
    messages = [str(table.error(table.header_line, doubt)) for doubt in doubts]
    if not at.keys() >= NEEDED.keys():
        raise InputError("\n  ".join(messages))
    for message in messages:
        ask(message)
    return at


def _ask_about_unread_columns(table: Table, at: Mapping[str, int]) -> None:
    """Asks about the columns that are not read, if they would change the routes."""
    for column, line in table.beyond.items():
        remedy = f"give it one, or give {column_flag(table, column)}"
        table.ask(line, f"column {column + 1} has no heading; {remedy}")
    for what, columns in matches(table.header, {}, _NOT_MODELLED).items():
        for i in (i for i in columns if i not in at.values()):
            if any(row[i] not in ("", row[at["cost"]]) for _, row in table.rows):
                cause = f"{table.header[i]!r} is not modelled ({what})"
                remedy = f"give {column_flag(table, i)} to go on without it"
                table.ask(table.header_line, f"the column {cause}; {remedy}")


def _without_totals(table: Table, at: Mapping[str, int]) -> Table:
    """Drops the rows that are labelled as totals and lack a junction."""
    rows = []
    for line, row in table.rows:
        blank = [role for role in ("from", "to", "cost") if row[at[role]] == ""]
        if {"from", "to"} & {*blank} and any(map(tables.is_total, row)):
            warn(f"{table.source}, line {line}: ignored the totals")
        elif blank:
            table.ask(line, f"a street needs its {blank[0]!r}")
        else:
            rows.append((line, row))
    return table._replace(rows=rows)


def _rows(
    table: Table, at: Mapping[str, int], decimal: str | None
) -> tuple[list[str], list[Street]]:
    """The junctions' names, and each row as it stands."""

    def junction(row: list[Any], role: str) -> str:
        return cells.whole(cells.identifier(row[at[role]]))

    named = [(line, junction(row, role)) for line, row in table.rows for role in ("from", "to")]
    names = _junctions(table, named)
    amounts = [at[role] for role in ("cost", "demand", "reverse_cost") if role in at]
    every = [(line, row[i]) for line, row in table.rows for i in amounts]
    read = cells.number_reader(table, every, decimal)

    def number(line: int, row: list[Any], role: str) -> float | None:
        if role not in at or (role != "cost" and row[at[role]] in ("", "-")):
            return None
        if (value := read(row[at[role]])) is None:
            table.ask(line, f"{row[at[role]]!r:.60} is not a number")
        return 1.0 if value is None else value

    streets, places = [], {name: i for i, name in enumerate(names)}
    for line, row in table.rows:
        cost, demand, reverse = (number(line, row, x) for x in ("cost", "demand", "reverse_cost"))
        ends = places[junction(row, "from")], places[junction(row, "to")]
        streets.append(Street(*ends, cost or 0.0, demand or 0.0, line, reverse))
    return names, streets


def _directed(table: Table, at: Mapping[str, int], listed: Sequence[Street]) -> list[Street]:
    """Applies one-way marks and reverse costs. As in pgRouting, a negative cost closes a way."""
    ways = directions.ways_of(table, at["oneway"]) if "oneway" in at else {}
    streets, blanks = [], []
    for street in listed:
        if "reverse_cost" in at:
            if street.reverse_cost is None:
                blanks.append(street.line)
            cost, back = (math.inf if x < 0 else x for x in (street.cost, street.back))
            street = street._replace(cost=cost, reverse_cost=back)
        if own := directions.directed(street, ways.get(street.line, directions.BOTH)):
            streets.append(own)
        elif street.demand:
            table.ask(street.line, "the street has a demand, but is closed both ways")
    if blanks and not ways:
        column = at["reverse_cost"]
        ask(
            f"{table.source}, {tables.listing(blanks)}: {table.header[column]!r} is blank. Write "
            f"the cost of the way back, or -1 for a one-way street; or give "
            f"{column_flag(table, column)} to drive every street both ways at one cost"
        )
    return streets


def _junctions(table: Table, named: list[tuple[int, str]]) -> list[str]:
    """The junctions in natural order. Asks about near spellings, which would cut the network."""
    lines, alike = cells.first_lines(named), dict[str, str]()
    for name, line in lines.items():
        if (other := alike.setdefault(cells.name_key(name), name)) != name:
            cause = f"{name!r} is nearly the {other!r} of line {lines[other]}"
            table.ask(line, f"the junction {cause}; spell them alike, or apart")
    return sorted(lines, key=cells.natural_order)
