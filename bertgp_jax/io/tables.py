"""Tables from CSV and xlsx files, as people save them: finds the header, and yields the rows."""

import csv
import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.errors import InputError, ask, first_few, unknown, warn
from bertgp_jax.io import workbooks
from bertgp_jax.io.files import decode, read_bytes

MAX_BYTES = 200_000_000
HEADER_ROWS = 50
"""The header must be among this many first rows that are not blank."""

Row = tuple[int, list[Any]]
"""A line number and cells: text, or a workbook's numbers, dates and durations. Blank is ''."""
ScoreFn = Callable[[list[str]], float]
"""Scores how much a row looks like the header. The first row with the highest score is taken."""

_GAP = 50
"""A heading that stands more than this many columns beyond the others is ignored."""
_ESCAPE = re.compile(r"_x(00[0-9A-F]{2})_")
_ERROR = re.compile(r"#(N/A|NV|[A-Z/0_]{3,12}[!?]|GETTING_DATA|#{3,})|Err:5[0-9]{2}")
_TOTAL = re.compile(
    r"(.*\s)?((sub|sub-|grand |zwischen|gesamt)?(totals?|sum|summe|ergebnis)|gesamt)(\W*|\W.*)",
    re.IGNORECASE,
)


class LineError(InputError):
    """A fault in one line of a table."""

    place: tuple[str, int]


class Table(NamedTuple):
    """A header and the rows under it, each as wide as the header."""

    source: str
    header_line: int
    header: list[str]
    rows: list[Row]
    delimiter: str  # empty for a workbook
    passed_over: Sequence[int] = ()  # the lines of comments, rules and repeated headers
    beyond: Mapping[int, int] = {}  # each filled column beyond the header, with its first line

    def error(self, line: int, cause: object) -> InputError:
        """Returns an error that names this table and the line."""
        error = LineError(f"{self.source}, line {line}: {cause}")
        error.place = self.source, line
        return error

    def ask(self, line: int, question: str) -> None:
        """Asks the user about a line of this table; see `errors.ask`."""
        ask(str(self.error(line, question)))

    def refuse_errors(self, column: int, allowed: Collection[str] = ()) -> None:
        """Raises if a column holds an error such as `#N/A`, or a formula that was never computed.

        Cells that are in `allowed` pass.
        """
        suspects = {row[column] for _, row in self.rows} - {*allowed}
        errors = {x for x in suspects if type(x) is str and _ERROR.fullmatch(x)}
        if not errors:
            return
        from openpyxl.utils import get_column_letter

        line, cell = next((line, row[column]) for line, row in self.rows if row[column] in errors)
        cause = f"the spreadsheet's error {cell}; correct it there"
        if cell == workbooks.UNCOMPUTED:
            cause = "a formula without its value; open the file in a spreadsheet and save it"
        place = f"{get_column_letter(min(column, 18_000) + 1)}{line}"
        raise self.error(line, f"cell {place} ({self.header[column]:.40}) holds {cause}")

    def omissions(self) -> str:
        """Lists the lines that were skipped, as the end of a note on how the table was read."""
        above = f"; the header is on line {self.header_line}" if self.header_line > 1 else ""
        return above + (f"; passed over {listing(self.passed_over)}" if self.passed_over else "")


@functools.lru_cache(4096)
def heading(name: str) -> str:
    """Normalises a column's name, dropping its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_total(cell: Any) -> bool:
    """Whether the cell labels a row of totals, as `Subtotal` or `Summe` does."""
    return isinstance(cell, str) and len(cell) < 200 and bool(_TOTAL.fullmatch(cell))


def listing(lines: Sequence[int]) -> str:
    """Formats line numbers for a message, as in `lines 3, 7`. It shows at most eight."""
    return f"{'lines' if len(lines) > 1 else 'line'} {first_few(lines)}"


def read_table(
    path: Path,
    score: ScoreFn,
    sheet: str | None = None,
    encoding: str | None = None,
    every_row: bool = False,
) -> Table:
    """Reads the table of a CSV file or of a workbook's sheet.

    Args:
        path: The file.
        score: Finds the header among the first rows.
        sheet: The sheet to read. The default is the visible one whose header scores highest.
        encoding: A CSV file's encoding; see `files.decode`.
        every_row: Whether blank rows, rules such as `---` and comments count as rows too.
    """
    data = read_bytes(path, MAX_BYTES)
    if not workbooks.is_workbook(data):
        return text_table(decode(data, path, encoding), str(path), score, every_row)
    with workbooks.opened(data, path) as book:
        if sheet is not None and sheet not in book.names:
            raise InputError(f"{path}: {unknown('sheet', sheet, book.names)}")
        names = book.visible if sheet is None else [sheet]
        found = {name: _header(map(_unescaped, book.rows(name)), score) for name in names}
        best = max(found, key=lambda name: found[name][0])
        rivals = [name for name, (fit, _) in found.items() if fit == found[best][0] > 0]
        if len(rivals) > 1:
            raise InputError(f"{path}: the sheets {rivals} fit alike; choose one with --sheet")
        source = f"{path}, sheet {best!r}" if len(book.names) > 1 else str(path)
        rows = [*map(_unescaped, book.whole_rows(best, _width(found[best][1][1]) + _GAP // 5))]
    return _table(source, rows, score, "", every_row)


def headers(path: Path, scores: Mapping[str, ScoreFn]) -> dict[str, dict[str, list[str]]]:
    """Finds the headers in a workbook that has several visible sheets.

    The result has, by sheet and then by each key of `scores`, the row that scores highest.
    """
    with workbooks.opened(read_bytes(path, MAX_BYTES), path) as book:
        found = {}
        for name in book.visible if len(book.visible) > 1 else ():
            rows = [*map(_unescaped, itertools.islice(book.rows(name), 2 * HEADER_ROWS))]
            found[name] = {k: [*map(str, _header(rows, x)[1][1])] for k, x in scores.items()}
        return found


def text_table(text: str, source: str, score: ScoreFn, every_row: bool = False) -> Table:
    """Parses CSV text and infers its delimiter. `source` names it; see `read_table` for the
    rest."""
    delimiter = best_delimiter(text, score)[1]
    return _table(source, list(_text_rows(text, source, delimiter)), score, delimiter, every_row)


def best_delimiter(text: str, score: ScoreFn) -> tuple[float, str]:
    """Returns the best score of a header in this text, and the delimiter that gives it."""
    start = text[:2_000_000]

    def fit(delimiter: str) -> tuple[float, int]:
        try:
            value, (_, cells) = _header(_text_rows(start, "", delimiter, False), score)
        except InputError:
            return 0, 0
        return value, len(cells)

    fits = {delimiter: fit(delimiter) for delimiter in ",;\t|"}
    best = max(fits, key=fits.__getitem__)
    return fits[best][0], best


def _header(rows: Iterable[Row], score: ScoreFn) -> tuple[float, Row]:
    first = itertools.islice((row for row in rows if not _is_blank(row[1])), HEADER_ROWS)
    scored = [(score([str(cell) for cell in row[1][: _width(row[1])]]), row) for row in first]
    return max(scored, key=lambda entry: entry[0], default=(0, (0, [])))


def _width(header: list[Any]) -> int:
    filled = [i for i, cell in enumerate(header) if cell != ""]
    strays = (i for i, later in itertools.pairwise(filled) if later - i > _GAP)
    return next(strays, filled[-1] if filled else -1) + 1


def _is_blank(cells: list[Any]) -> bool:
    """Whether a row is empty, or a horizontal rule such as `---`."""
    return all(isinstance(cell, str) and not cell.strip("-=") for cell in cells)


def _unescaped(row: Row) -> Row:
    """Removes the escapes that spreadsheets leave in text: `_x000D_` and `="007"`."""

    def tidy(text: str) -> str:
        text = _ESCAPE.sub(lambda x: chr(int(x[1], 16)), text) if "_x" in text else text
        return (text[2:-1] if text.startswith('="') and text.endswith('"') else text).strip()

    return row[0], [tidy(cell) if type(cell) is str else cell for cell in row[1]]


def _table(source: str, rows: list[Row], score: ScoreFn, delimiter: str, every_row: bool) -> Table:
    _, (line, header) = _header(rows, score)
    if not header:
        raise InputError(f"{source}: the file is empty")
    width, beyond, passed = _width(header), dict[int, int](), list[int]()
    table = Table(
        source, line, [str(cell) for cell in header[:width]], [], delimiter, passed, beyond
    )
    last = max(number for number, cells in rows if cells)
    for number, cells in rows:
        if not line < number <= last or not (cells or width == 1 or not delimiter):
            continue
        is_comment = cells and str(cells[0]).startswith("#") and not any(cells[1:])
        is_comment = is_comment and not _ERROR.fullmatch(cells[0])
        # Printed reports repeat their header.
        if cells == header or (not every_row and (is_comment or _is_blank(cells))):
            if any(cells):
                passed.append(number)
            continue
        if any(cell != "" for cell in cells[width:]):
            # In text that means that a cell has split, and the later ones are out of place.
            if delimiter and len(cells) > len(header):
                raise table.error(number, f"the row has {len(cells)} cells, the header {width}")
            for column in (i for i in range(width, len(cells)) if cells[i] != ""):
                beyond.setdefault(column, number)
        if every_row or any(cell != "" for cell in cells[:width]):
            table.rows.append((number, cells[:width] + [""] * (width - len(cells))))
    if beyond:
        first = min(beyond.values())
        warn(f"{source}, line {first}: ignored the cells beyond the header's last column")
    return table


def _text_rows(text: str, source: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line, start = 1, 0
    try:
        for row in reader:
            if strict and reader.line_num > line:
                _check_quotes(text[start : lines.tell()], len(row), delimiter)
            yield _unescaped((line, row))
            line, start = reader.line_num + 1, lines.tell()
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}") from None


def _check_quotes(record: str, width: int, delimiter: str) -> None:
    """Tells a cell that spans lines from a stray quote that swallows rows, and refuses the
    latter."""
    lines = record.splitlines()
    rows = sum(line.count(delimiter) >= width - 1 > 1 for line in lines)
    try:
        list(
            csv.reader(
                io.StringIO(record, ""), delimiter=delimiter, skipinitialspace=True, strict=True
            )
        )
    except csv.Error:
        rows = 2
    if rows > 1:
        raise csv.Error(f"a quote is never closed, and swallows {len(lines) - 1:,} further lines")
