"""A data table from a CSV or xlsx file: which columns are numbers, and which cells are missing."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.tables.columns import MAX_MAGNITUDE, Frame
from bertgp_jax.errors import InputError, unknown
from bertgp_jax.io.cells import DECIMALS, identifier, is_number, number_reader
from bertgp_jax.io.files import split_part
from bertgp_jax.io.tables import Table, heading, read_table

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})
"""In lower case."""
_NUMERIC_SHARE = 0.5
"""A column with more numbers than this among its cells is numeric, and its text a mistake."""


class Data(NamedTuple):
    """A table whose every column has a name of its own."""

    table: Table
    decimal: str | None

    def named(self, name: str) -> str:
        """The column of this name; failing that, the one that differs only in case or spacing."""
        header = self.table.header
        alike = [each for each in header if heading(each) == heading(name)]
        if name not in header and len(alike) != 1:
            raise self.table.error(self.table.header_line, unknown("column", name, header[:50]))
        return name if name in header else alike[0]

    def cells(self, name: str) -> list[tuple[int, Any]]:
        """(line, cell) of those that are not missing."""
        i = self.table.header.index(name)
        return [(line, row[i]) for line, row in self.table.rows if not _is_missing(row[i])]

    def looks_numeric(self, name: str) -> bool:
        cells = [cell for _, cell in self.cells(name)]
        numbers = {cell for cell in set(cells) if is_number(cell)}
        return sum(cell in numbers for cell in cells) > _NUMERIC_SHARE * len(cells) or not cells

    def frame(self, names: Sequence[str], numeric: Collection[str], hint: str = "") -> Frame:
        """The numeric columns settle their decimal mark together."""
        table, cells = self.table, {name: self.cells(name) for name in names}
        numbers = (cell for name in names if name in numeric for cell in cells[name])
        read, values = number_reader(table, numbers, self.decimal), []
        place = {line: i for i, (line, _) in enumerate(table.rows)}
        for name in names:
            column = (
                np.full(len(place), np.nan) if name in numeric else np.full(len(place), "", "O")
            )
            for line, cell in cells[name]:
                value = read(cell) if name in numeric else identifier(cell)
                if value is None:
                    raise table.error(line, f"{cell!r} in column {name!r} is not a number{hint}")
                if isinstance(value, float) and abs(value) > MAX_MAGNITUDE:
                    raise table.error(
                        line, f"{cell!r} in column {name!r} is beyond {MAX_MAGNITUDE}"
                    )
                column[place[line]] = value
            values.append(column)
        return Frame(list(names), values)


def read_data(name: str, wanted: Collection[str], files: Mapping[str, Any]) -> Data:
    """The header is the first row with the most of the `wanted` columns, and several cells."""
    (path, sheet), decimal = split_part(name), files["decimal"]
    if decimal not in (None, *DECIMALS):
        raise unknown("decimal mark", decimal, DECIMALS)
    headings = {heading(name) for name in wanted}

    def score(cells: list[str]) -> float:
        several = sum(cell != "" for cell in cells) > 1
        return len(headings & {heading(cell) for cell in cells if cell}) + 0.5 * several

    table = read_table(path, score, files["sheet"] or sheet or None, files["encoding"])
    header = [name or f"column {i}" for i, name in enumerate(table.header, start=1)]
    if twice := [name for name, count in Counter(header).items() if count > 1]:
        raise table.error(table.header_line, f"several columns are named {twice[0]!r}")
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header")
    return Data(table._replace(header=header), decimal)


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.casefold() in MISSING
