"""Tables from CSV and xlsx files, as people save them: finds the header, and yields the rows."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.errors import InputError, unknown, warn
from bertgp_jax.io.files import decode, read_bytes

MAX_BYTES = 200_000_000
"""The limit on a file, and on an xlsx file's unpacked content."""
MAX_COLUMNS = 16_384
HEADER_ROWS = 50
"""The header must be among this many first rows that are not blank."""

Row = tuple[int, list[Any]]
"""A line number and cells: text, or a workbook's numbers, dates and durations. Blank is ''."""
ScoreFn = Callable[[list[str]], float]
"""How much a row looks like the header. The first row with the highest score is taken."""

_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):\1([0-9]{1,7})"')


class Table(NamedTuple):
    """A header and the rows under it, each as wide as the header."""

    source: str
    header_line: int
    header: list[str]
    rows: list[Row]
    delimiter: str  # empty for a workbook

    def error(self, line: int, cause: object) -> InputError:
        return InputError(f"{self.source}, line {line}: {cause}")


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def heading(name: str) -> str:
    """A column's name without what people vary: case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_table(
    path: Path, score: ScoreFn, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """The table of a CSV file, or of the sheet whose header fits best, unless one is named."""
    data = read_bytes(path, MAX_BYTES)
    if not is_workbook(data):
        return text_table(decode(data, path, encoding), str(path), score)
    with _workbook(data, path) as book:
        names = [page.title for page in book.worksheets if page.sheet_state == "visible"]
        if sheet is not None and sheet not in book.sheetnames:
            raise InputError(f"{path}: {unknown('sheet', sheet, book.sheetnames)}")
        fits = {
            name: _header(_sheet_rows(book[name]), score)[0]
            for name in (names if sheet is None else [sheet])
        }
        best = max(fits, key=fits.__getitem__)
        rivals = [name for name, fit in fits.items() if fit == fits[best] > 0]
        if len(rivals) > 1:
            raise InputError(f"{path}: the sheets {rivals} fit alike; choose one with --sheet")
        source = f"{path}, sheet {best!r}" if len(book.sheetnames) > 1 else str(path)
        return _table(source, list(_unmerged(book[best])), score, "")


def text_table(text: str, source: str, score: ScoreFn) -> Table:
    delimiter = best_delimiter(text, score)[1]
    return _table(source, list(_text_rows(text, source, delimiter)), score, delimiter)


def best_delimiter(text: str, score: ScoreFn) -> tuple[float, str]:
    """The best score of a header in this text, and the delimiter that gives it."""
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
    first = itertools.islice(rows, HEADER_ROWS)
    scored = [(score([str(cell) for cell in row[1]]), row) for row in first]
    return max(scored, key=lambda entry: entry[0], default=(0, (0, [])))


def _table(source: str, rows: list[Row], score: ScoreFn, delimiter: str) -> Table:
    _, (line, header) = _header(rows, score)
    if not header:
        raise InputError(f"{source}: the file is empty")
    width = max(i for i, cell in enumerate(header) if cell != "") + 1
    table = Table(source, line, [str(cell) for cell in header[:width]], [], delimiter)
    beside = []
    for number, cells in rows:
        if number <= line or cells == header:  # printed reports repeat their header
            continue
        if cells[0] != "" and str(cells[0]).startswith("#") and not any(cells[1:]):
            continue
        if any(cell != "" for cell in cells[width:]):
            # In text that means that a cell has split, and the later ones are out of place.
            if delimiter and len(cells) > len(header):
                raise table.error(number, f"the row has {len(cells)} cells, the header {width}")
            beside.append(number)
        if any(cell != "" for cell in cells[:width]):
            table.rows.append((number, cells[:width] + [""] * (width - len(cells))))
    if beside:
        warn(f"{source}, line {beside[0]}: ignored the cells beyond the header's last column")
    return table


def _text_rows(text: str, source: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            # An unclosed quote swallows the rest of the file without a complaint.
            spans = strict and reader.line_num > line
            if spans and lines.tell() == len(text) and text.count('"') % 2:
                raise csv.Error("a quote is never closed")
            if any(cell.strip("-=") for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}") from None


@contextlib.contextmanager
def _workbook(data: bytes, path: Path) -> Iterator[Any]:
    import openpyxl  # slow to import, and most commands read no workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: it unpacks to more than {MAX_BYTES:,} bytes")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            yield openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"{path}: not a readable xlsx workbook ({type(error).__name__}); "
            "save it as .xlsx or CSV, without a password"
        ) from error


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        if number > 1_048_576 or len(row) > MAX_COLUMNS:
            raise ValueError("beyond a sheet's limits")
        last = max((i for i, cell in enumerate(row) if cell is not None), default=-1)
        cells = ["" if c is None else c.strip() if type(c) is str else c for c in row[: last + 1]]
        if any(cell != "" for cell in cells):
            yield number, cells


def _unmerged(sheet: Any) -> Iterator[Row]:
    """The rows, with a cell that is merged downwards repeated in each of its rows."""
    from openpyxl.utils import column_index_from_string

    spans: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as xml:  # a streamed sheet does not report its merged cells
        for letters, top, bottom in _MERGED_DOWN.findall(xml.read()):
            column = column_index_from_string(letters.decode()) - 1
            spans.setdefault(int(top), []).append((column, int(bottom)))
    carried: dict[int, tuple[int, Any]] = {}
    for number, cells in _sheet_rows(sheet):
        for column, (bottom, value) in carried.items():
            if number <= bottom:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
        for column, bottom in spans.get(number, ()):
            carried[column] = bottom, cells[column] if column < len(cells) else ""
        yield number, cells
