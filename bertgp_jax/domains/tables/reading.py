"""A data table from a CSV or xlsx file: which columns are numbers, and which cells are missing."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bertgp_jax.domains.tables.columns import MAX_MAGNITUDE, Frame
from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.cells import DECIMALS, as_number, identifier, is_number, number_reader
from bertgp_jax.io.files import split_part
from bertgp_jax.io.tables import Row, Table, heading, is_total, listing, read_table

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})
"""In lower case. Among numbers, a dash is missing too."""
_DASHES = ("-", "--", "\u2013", "\u2014")
_MONEY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|kr\.?|zł"
_DRESSED = re.compile(rf"([-+\u2212]?)(\(?)\s*({_MONEY})?\s*(.*?)\s*({_MONEY}|%)?\s*(\)?)")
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

    def cells(self, name: str, numeric: bool = False) -> list[tuple[int, Any]]:
        """(line, cell) of those that are not missing."""
        i, dashes = self.table.header.index(name), _DASHES if numeric else ()
        column = ((line, row[i]) for line, row in self.table.rows)
        return [(line, x) for line, x in column if not _is_missing(x) and x not in dashes]

    def looks_numeric(self, name: str) -> bool:
        cells = [cell for _, cell in self.cells(name, numeric=True)]
        numbers = {cell for cell in set(cells) if is_number(_bare(cell)[0])}
        enough = sum(cell in numbers for cell in cells) > _NUMERIC_SHARE * len(cells)
        return enough or not self.cells(name)

    def frame(self, names: Sequence[str], numeric: Collection[str], hint: str = "") -> Frame:
        """The numeric columns settle their decimal mark together."""
        table, cells = self.table, {name: self.cells(name, name in numeric) for name in names}
        for name in names:
            table.refuse_errors(table.header.index(name), allowed=["#N/A"])
        numbers = ((i, _bare(x)[0]) for name in names if name in numeric for i, x in cells[name])
        read, values = number_reader(table, numbers, self.decimal), []
        place = {line: i for i, (line, _) in enumerate(table.rows)}

        def number(name: str, line: int, cell: Any, marks: dict[str, int]) -> float:
            digits, mark = _bare(cell)
            if (value := read(digits)) is None or abs(value) > MAX_MAGNITUDE:
                fault = f"not a number{hint}" if value is None else f"beyond {MAX_MAGNITUDE}"
                raise table.error(line, f"{cell!r:.60} in column {name!r} is {fault}")
            if mark and marks.setdefault(mark, line) and len(marks) > 1:
                raise table.error(line, f"the column {name!r} mixes {' and '.join(marks)}")
            return value / 100 if mark == "%" else value

        for name in names:
            marks: dict[str, int] = {}
            column = np.full(
                len(place), np.nan if name in numeric else "", None if name in numeric else "O"
            )
            for line, cell in cells[name]:
                value = number(name, line, cell, marks) if name in numeric else identifier(cell)
                column[place[line]] = value
            values.append(column)
        return Frame(list(names), values)

    def without_totals(self) -> "Data":
        """A row of totals says so, and is the last, or holds the sum of the rows above it."""
        rows, lines = self.table.rows, list[int]()
        labelled = [i for i, (_, row) in enumerate(rows) if any(map(is_total, row))]
        for before, i in itertools.pairwise([-1, *labelled]):
            groups = [rows[before + 1 : i]]
            if i == len(rows) - 1:
                groups.append([row for row in rows[:i] if row[0] not in lines])
            label = next(filter(is_total, rows[i][1]))
            is_last = labelled == [len(rows) - 1] and len(label) <= len("Grand Total:")
            if is_last or any(_sums_up(rows[i][1], x) for x in groups):
                lines.append(rows[i][0])
        if lines:
            warn(f"{self.table.source}, {listing(lines)}: left out the totals")
        kept = [row for row in rows if row[0] not in lines] if lines else rows
        return self._replace(table=self.table._replace(rows=kept))


def _sums_up(row: list[Any], group: list[Row]) -> bool:
    """In every column that it has a number in, with either decimal mark."""

    def fits(i: int, way: str) -> bool:
        total, *parts = (as_number(_bare(x[i])[0], way) for x in (row, *(x for _, x in group)))
        return total is not None and math.isclose(total, sum(filter(None, parts)), rel_tol=1e-3)

    numeric = [i for i, cell in enumerate(row) if is_number(_bare(cell)[0])]
    agreeing = sum(any(fits(i, way) for way in DECIMALS) for i in numeric)
    return len(group) > ("" not in row) and 2 * agreeing >= len(numeric) > 0


def _bare(cell: Any) -> tuple[Any, str]:
    """A number without its currency or percent sign, and that sign. `($5)` is -5."""
    plain = not isinstance(cell, str) or len(cell) > 60 or cell.replace(".", "").isdigit()
    if plain or not (found := _DRESSED.fullmatch(cell)) or len(found[2]) != len(found[6]):
        return cell, ""
    return ("-" if found[2] else found[1]) + found[4], found[3] or found[5] or ""


def read_data(
    name: str, wanted: Collection[str], files: Mapping[str, Any], every_row: bool = False
) -> Data:
    """The header is the first row with the most of the `wanted` columns, and several cells."""
    (path, sheet), decimal = split_part(name), files["decimal"]
    if decimal not in (None, *DECIMALS):
        raise unknown("decimal mark", decimal, DECIMALS)
    headings = {heading(name) for name in wanted}

    def score(cells: list[str]) -> float:
        several = sum(cell != "" for cell in cells) > 1
        return len(headings & {heading(cell) for cell in cells if cell}) + 0.5 * several

    table = read_table(path, score, files["sheet"] or sheet or None, files["encoding"], every_row)
    header = [name or f"column {i}" for i, name in enumerate(table.header, start=1)]
    if twice := [name for name, count in Counter(header).items() if count > 1]:
        raise table.error(table.header_line, f"several columns are named {twice[0]!r}")
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header")
    return Data(table._replace(header=header), decimal)


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.casefold() in MISSING
