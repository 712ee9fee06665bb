"""A data table from a CSV or xlsx file: which columns are numbers, and which cells are missing."""

import dataclasses
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from bertgp_jax.domains.tables.data.columns import MAX_MAGNITUDE, MISSING, NO_NUMBER, Frame
from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.cells import DECIMALS, as_number, identifier, is_number, number_reader
from bertgp_jax.io.files import split_part
from bertgp_jax.io.tables import Row, Table, heading, is_total, listing, read_table

_MONEY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|kr\.?|zł"
_AMOUNT = re.compile(rf"([-+\u2212]?)(\(?)\s*({_MONEY})?\s*(.*?)\s*({_MONEY}|%)?\s*(\)?)")
_NUMERIC_SHARE = 0.5
"""A column with more numbers than this among its cells is numeric, and its text a mistake."""


@dataclasses.dataclass(frozen=True)
class Data:
    """A table whose every column has a name of its own."""

    table: Table
    decimal: str | None

    @functools.cached_property
    def places(self) -> dict[str, int]:
        """Each column's number, by its name."""
        return {name: i for i, name in enumerate(self.table.header)}

    def named(self, name: str) -> str:
        """Finds a column by its name; failing that, by one that differs in case or spacing."""
        if name in self.places:
            return name
        header = self.table.header
        if len(alike := [each for each in header if heading(each) == heading(name)]) != 1:
            raise self.table.error(self.table.header_line, unknown("column", name, header[:50]))
        return alike[0]

    def cells(self, name: str, missing: Collection[str] = ()) -> list[tuple[int, Any]]:
        """A column's (line, cell) pairs, without empty cells and the lower-case `missing` words."""
        column = ((line, row[self.places[name]]) for line, row in self.table.rows)
        return [
            (line, cell)
            for line, cell in column
            if not isinstance(cell, str) or (cell and cell.casefold() not in missing)
        ]

    def looks_numeric(self, name: str) -> bool:
        """Whether most of a column's cells are numbers, or all of them are missing."""
        cells = [cell for _, cell in self.cells(name, NO_NUMBER)]
        numbers = {cell for cell in set(cells) if is_number(_without_symbol(cell)[0])}
        enough = sum(cell in numbers for cell in cells) > _NUMERIC_SHARE * len(cells)
        return enough or not self.cells(name, MISSING)

    def frame(
        self,
        missing: Mapping[str, Collection[str] | None],
        hint: Callable[[str], str] = lambda name: "",
    ) -> Frame:
        """Reads some of the columns into a frame. The numeric ones share one decimal mark.

        Args:
            missing: By name, None for numbers; for text, the words that count as missing.
            hint: What else a user can do about text in this numeric column.
        """
        table, numeric = self.table, {name for name, words in missing.items() if words is None}
        cells = {
            name: self.cells(name, NO_NUMBER if x is None else x) for name, x in missing.items()
        }
        for name in missing:
            table.refuse_errors(self.places[name], allowed=["#N/A"])
        numbers = (
            (i, _without_symbol(x)[0])
            for name in missing
            if name in numeric
            for i, x in cells[name]
        )
        read = number_reader(table, numbers, self.decimal)
        place = {line: i for i, (line, _) in enumerate(table.rows)}

        def numbers_of(name: str) -> np.ndarray:
            column, marks = np.full(len(place), np.nan), dict[str, int]()
            for line, cell in cells[name]:
                digits, mark = _without_symbol(cell)
                if (value := read(digits)) is None or abs(value) > MAX_MAGNITUDE:
                    fault = (
                        f"not a number{hint(name)}" if value is None else f"beyond {MAX_MAGNITUDE}"
                    )
                    table.ask(line, f"{cell!r:.60} in column {name!r} is {fault}")
                    return np.zeros(len(place))
                if mark and marks.setdefault(mark, line) and len(marks) > 1:
                    table.ask(line, f"the column {name!r} mixes {' and '.join(marks)}")
                    return np.zeros(len(place))
                column[place[line]] = value / 100 if mark == "%" else value
            return column

        def texts_of(name: str) -> np.ndarray:
            column = np.full(len(place), "", object)
            for line, cell in cells[name]:
                column[place[line]] = identifier(cell)
            return column

        values = [numbers_of(name) if name in numeric else texts_of(name) for name in missing]
        return Frame([*missing], values)

    def without_totals(self, asks: bool = True) -> "Data":
        """Drops the rows that are labelled as totals, and are last or sum the rows above.

        With `asks`, a full last row that holds no sums raises a question, since it may be data.
        """
        rows, lines = self.table.rows, list[int]()
        labelled = [i for i, (_, row) in enumerate(rows) if any(map(is_total, row))]
        for before, i in itertools.pairwise([-1, *labelled]):
            (line, row), groups = rows[i], [rows[before + 1 : i]]
            if i == len(rows) - 1:
                groups.append([row for row in rows[:i] if row[0] not in lines])
            label = next(filter(is_total, row))
            if any(_sums_up(row, x) for x in groups):
                lines.append(line)
            elif labelled == [len(rows) - 1] and len(label) <= len("Grand Total:"):
                lines.append(line)
                if asks and "" not in row:
                    cause = f"the last row says {label!r}, but does not hold the sums of the others"
                    remedy = "Delete it if it is no data, and else move it above another row"
                    self.table.ask(line, f"{cause}. {remedy}")
        if lines:
            warn(f"{self.table.source}, {listing(lines)}: left out the totals")
        kept = [row for row in rows if row[0] not in lines] if lines else rows
        return Data(self.table._replace(rows=kept), self.decimal)


def _sums_up(row: list[Any], group: list[Row]) -> bool:
    """Whether a row holds the group's sums in at least half of its numeric columns."""

    def fits(i: int, way: str) -> bool:
        total, *parts = (
            as_number(_without_symbol(x[i])[0], way) for x in (row, *(x for _, x in group))
        )
        return total is not None and math.isclose(total, sum(filter(None, parts)), rel_tol=1e-3)

    numeric = [i for i, cell in enumerate(row) if is_number(_without_symbol(cell)[0])]
    agreeing = sum(any(fits(i, way) for way in DECIMALS) for i in numeric)
    return len(group) >= (1 if "" in row else 2) and 2 * agreeing >= len(numeric) > 0


def _without_symbol(cell: Any) -> tuple[Any, str]:
    """A number without its currency or percent sign, and that sign. `($5)` is -5."""
    plain = not isinstance(cell, str) or len(cell) > 60 or cell.replace(".", "").isdigit()
    if plain or not (found := _AMOUNT.fullmatch(cell)) or len(found[2]) != len(found[6]):
        return cell, ""
    return ("-" if found[2] else found[1]) + found[4], found[3] or found[5] or ""


def read_data(
    name: str, wanted: Collection[str], files: Mapping[str, Any], every_row: bool = False
) -> Data:
    """Reads a file's table. Its header is the first row with the most of the `wanted` columns."""
    (path, sheet), decimal = split_part(name), files["decimal"]
    if decimal not in (None, *DECIMALS):
        raise unknown("decimal mark", decimal, DECIMALS)
    headings = {heading(name) for name in wanted}

    def score(cells: list[str]) -> float:
        several = sum(cell != "" for cell in cells) > 1
        return len(headings & {heading(cell) for cell in cells if cell}) + (0.5 if several else 0)

    table = read_table(path, score, files["sheet"] or sheet or None, files["encoding"], every_row)
    table = _split_at_spaces(table, headings)
    header = [name or f"column {i}" for i, name in enumerate(table.header, start=1)]
    if twice := [name for name, count in Counter(header).items() if count > 1]:
        raise table.error(table.header_line, f"several columns are named {twice[0]!r}")
    if not table.rows:
        raise InputError(f"{table.source}: there are no rows under the header")
    return Data(table._replace(header=header), decimal)


def _split_at_spaces(table: Table, headings: Collection[str]) -> Table:
    """A text file's one column as several, if its heading has a wanted one among its words.

    NumPy's `savetxt` puts a `#` before the header, and R's `write.table` quotes the words.
    """
    if len(table.header) != 1 or not table.delimiter or heading(table.header[0]) in headings:
        return table

    def words(text: str) -> list[str]:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', text)]

    header = words(table.header[0].removeprefix("#"))
    if not any(heading(name) in headings for name in header):
        return table
    rows = [(line, words(row[0]) or [""] * len(header)) for line, row in table.rows]
    for line, row in rows:
        if len(row) != len(header):
            cause = f"the row has {len(row)} cells between spaces, the header {len(header)}"
            raise table.error(line, cause)
    return table._replace(header=header, rows=rows, delimiter=" ")
