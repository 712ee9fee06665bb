"""Tables with a row for each method and a column for each scenario, cut to fit a page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bertgp_jax.reports import tables
from bertgp_jax.reports.comparison import Row, Table, mean_cell

WIDTH, HEIGHT = 100, 40
"""The largest size of a block, in characters and in rows."""
Headings = Mapping[str, Sequence[str]]
"""The lines of each label's heading."""


class Block(NamedTuple):
    """A part of a table that fits a page."""

    rows: Table
    head: int = 1  # how many of them are the header


class Section(NamedTuple):
    """One table, in as many blocks as it takes."""

    title: str
    note: str
    blocks: list[Block]
    in_latex: bool = True

    @property
    def text(self) -> str:
        """The section's blocks as aligned plain text."""
        return "\n\n".join(tables.aligned(*block) for block in self.blocks)


def blocks(
    corner: str,
    rows: Headings,
    columns: Headings,
    cells: Mapping[tuple[str, str], str],
    totals: Mapping[str, Mapping[str, str]] | None = None,
) -> list[Block]:
    """Lays out a table, and cuts it into blocks that fit a page.

    Args:
        corner: The heading of the first column.
        rows: The rows' headings, by label. A row without cells is left out.
        columns: The columns' headings, by label. Those that begin alike are put side by side.
        cells: Each cell's text, by the labels of its row and column.
        totals: Further columns by heading, each with its text by row.
    """
    labels = [row for row in rows if any((row, column) in cells for column in columns)]
    if not labels:
        return []
    parts = [([corner], [", ".join(rows[row]) for row in labels])]
    parts += [
        ([*columns[x]], [cells.get((row, x), "-") for row in labels]) for x in _grouped(columns)
    ]
    parts += [([x], [own.get(row, "") for row in labels]) for x, own in (totals or {}).items()]
    head = max(len(heading) for heading, _ in parts)
    names, *others = [[""] * (head - len(heading)) + heading + body for heading, body in parts]

    def width(column: list[str]) -> int:
        return 2 + max(map(len, column))

    # The scenarios are shared out evenly, so that a grid's blocks line up with its axes.
    count = len(columns)
    most = max((WIDTH - width(names)) // max(map(width, others[:count])), 1)
    each = -(-count // -(-count // most))
    groups = [[names, *others[i : min(i + each, count)]] for i in range(0, count, each)]
    if others[count:] and sum(map(width, groups[-1] + others[count:])) > WIDTH:
        groups.append([names])
    groups[-1] += others[count:]
    result = []
    for group in groups:
        lines = [list(line) for line in zip(*group, strict=True)]
        header = [line for line in lines[:head] if any(line)]
        body = [line for line in lines[head:] if any(line[1:])]  # some rows have no totals
        for i in range(0, len(body), HEIGHT):
            result.append(Block(header + body[i : i + HEIGHT], len(header)))
    return result


def _grouped(columns: Headings) -> list[str]:
    """The labels, ordered by each line of their headings in turn, as those first appear."""
    places: dict[tuple[str, ...], int] = {}
    keys = {
        label: [places.setdefault(tuple(lines[: k + 1]), len(places)) for k in range(len(lines))]
        for label, lines in columns.items()
    }
    return sorted(columns, key=keys.__getitem__)


def means(rows: Mapping[tuple[str, str], Row], sign: int = 1) -> dict[tuple[str, str], str]:
    """Cells of mean (sd) and the mark. A column's lowest is bold; its highest if `sign` is -1."""
    least: dict[str, float] = {}
    for (_, column), row in rows.items():
        least[column] = min(least.get(column, float("inf")), sign * row["mean"])

    def cell(column: str, row: Row) -> str:
        text = mean_cell(row)
        return tables.Best(text) if sign and sign * row["mean"] == least[column] else text

    return {key: cell(key[1], row) for key, row in rows.items()}
