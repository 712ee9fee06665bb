"""Which ways the rows of a table of streets may be driven, and which rows are one street."""

import math
from collections.abc import Sequence
from typing import Any

from bertgp_jax.domains.arcs.network import Street
from bertgp_jax.errors import flag, tell
from bertgp_jax.io import cells
from bertgp_jax.io.ignoring import column_flag
from bertgp_jax.io.tables import Table, heading

BOTH, FORWARD, BACKWARD = "both", "forward", "backward"
_WORDS = {
    BOTH: "no n false 0 b both twoway 2way bothways bidirectional unknown none nan nein falsch",
    FORWARD: "yes y true 1 x ft forward oneway 1way ja wahr",
    BACKWARD: "tf reverse reversed backward",
}
_WAYS = {word: way for way, words in _WORDS.items() for word in words.split()}
_WAYS |= {"": BOTH, "-1": BACKWARD}


def ways_of(table: Table, column: int) -> dict[int, str]:
    """Each line's allowed direction, from a column such as OpenStreetMap's `oneway`."""
    words = {line: _word(row[column]) for line, row in table.rows}
    present, known = {*words.values()}, dict(_WAYS)
    if "b" in present:  # shapefiles: from the first junction, to it, or both
        known |= {"f": FORWARD, "t": BACKWARD}
    if present & {"ft", "tf"}:  # there N closes a street
        del known["n"]
    if present == {"0", "-1"}:  # some databases write true as -1
        del known["-1"]
    doubtful = ((line, row[column]) for line, row in table.rows if words[line] not in known)
    for cell, line in cells.first_lines(doubtful).items():
        cause = (
            f"which way is a street with {cell!r:.40} under {table.header[column]!r}? Write yes "
            "(one way, as listed), reverse (the other way) or no (both); or give "
            f"{column_flag(table, column)} to drive every street both ways"
        )
        table.ask(line, cause)
    return {line: known.get(word, BOTH) for line, word in words.items()}


def directed(street: Street, way: str) -> Street | None:
    """Turns a one-way street to run with its traffic. Returns None if both ways are closed."""
    forward = math.inf if way == BACKWARD else street.cost
    backward = math.inf if way == FORWARD else street.reverse_cost
    if forward < math.inf:
        return street._replace(reverse_cost=backward)
    cost = street.cost if backward is None else backward
    if cost == math.inf:
        return None
    return Street(street.end, street.start, cost, street.demand, street.line, math.inf)


def streets_of(
    table: Table, listed: Sequence[Street], rows: str | None, has_ways: bool
) -> list[Street]:
    """The streets that the rows stand for.

    Args:
        table: The table, which messages refer to.
        listed: A street for each row.
        rows: What a row is: see the setting `arcs.rows`. With None the table must show it.
        has_ways: Whether a column says which streets are one-way.
    """
    two_way = [street for street in listed if street.reverse_cost is None]
    mirrors = _mirrors(two_way)
    rows = rows or _kind_of_rows(table, listed, mirrors, has_ways)
    if rows == "streets":
        return [*listed]
    if rows == "one-way":
        return [x._replace(reverse_cost=math.inf) if x.reverse_cost is None else x for x in listed]
    streets, seconds = [], {*mirrors.values()}
    for street in (street for street in listed if street not in seconds):
        if street in mirrors:
            street = _joined(table, street, mirrors[street])
        elif street.reverse_cost is None and not has_ways:
            street = street._replace(reverse_cost=math.inf)
        streets.append(street)
    tell(f"{table.source}: {len(mirrors):,} streets are listed in both directions, and served once")
    return streets


def one_demand(first: float, second: float) -> float | None:
    """The demand of a street whose two rows repeat it or give it once; None if they disagree."""
    agree = not first or not second or math.isclose(first, second)
    return (first or second) if agree else None


def _word(cell: Any) -> str:
    text = cells.whole(cells.identifier(cell))
    return "-1" if text in ("-1", "-1.0") else heading(text) or text.strip("-")


def _mirrors(streets: Sequence[Street]) -> dict[Street, Street]:
    """Pairs rows with later ones in the opposite direction. Parallel ones pair by their costs."""
    groups: dict[tuple[int, int], list[Street]] = {}
    for street in sorted(streets, key=lambda street: street.cost):
        groups.setdefault((street.start, street.end), []).append(street)
    pairs = []
    for (start, end), own in groups.items():
        if start == end:
            loops = zip(own[::2], own[1::2], strict=False)
            pairs += [(a, b) for a, b in loops if math.isclose(a.cost, b.cost)]
        elif start < end:
            fewer, more = sorted([own, groups.get((end, start), [])], key=len)
            while fewer and len(more) > len(fewer):
                more.remove(max(more, key=lambda x: min(abs(x.cost - y.cost) for y in fewer)))
            pairs += zip(fewer, more, strict=False)
    return dict((a, b) if a.line < b.line else (b, a) for a, b in pairs)


def _kind_of_rows(
    table: Table, listed: Sequence[Street], mirrors: dict[Street, Street], has_ways: bool
) -> str:
    """Infers `arcs.rows`: pairs if every two-way row has its reverse, and streets if none has."""
    paired = {*mirrors, *mirrors.values()}
    alone = [x for x in listed if x.reverse_cost is None and x not in paired and x.start != x.end]
    are_alike = all(math.isclose(a.cost, b.cost) for a, b in mirrors.items())
    crossings = [(a, b) for a, b in mirrors.items() if a.start != a.end]
    if crossings and not alone and (has_ways or are_alike):
        return "pairs"
    if crossings:
        first, second = min(crossings, key=lambda pair: pair[1].line)
        cause = (
            f"line {first.line} joins the same junctions in the other direction. Give "
            f"{flag('rows', 'pairs')} if two such rows are one street"
            f"{'' if has_ways else ' and a row alone is one-way'}, {flag('rows', 'streets')} if "
            f"they are two streets, or {flag('rows', 'one-way')} if each row is one-way and is "
            "served on its own"
        )
        table.ask(second.line, cause)
    seen: dict[Street, int] = {}
    for street in listed:
        if (line := seen.setdefault(street._replace(line=0), street.line)) != street.line:
            cause = f"it repeats line {line}. Delete it, or give {flag('rows', 'streets')}"
            table.ask(street.line, f"{cause} if they are two streets")
    return "streets"


def _joined(table: Table, first: Street, second: Street) -> Street:
    if (demand := one_demand(first.demand, second.demand)) is None:
        cause = (
            f"its demand is {second.demand:g}, but {first.demand:g} in the other direction, on "
            f"line {first.line}. Make them alike if one crossing serves the street, or give "
            f"{flag('rows', 'one-way')} to serve each direction on its own"
        )
        table.ask(second.line, cause)
    reverse = first.cost if math.isclose(first.cost, second.cost) else second.cost
    return first._replace(
        demand=demand or first.demand, reverse_cost=reverse, reverse_line=second.line
    )
