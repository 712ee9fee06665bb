"""The rows of an xlsx workbook's sheets.

openpyxl streams the values. It does not stream merged cells or say which values a formula lacks,
so those come from the sheet's XML.
"""

import contextlib
import io
import posixpath
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from bertgp_jax.errors import InputError

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 200_000_000, 1_048_576, 16_384
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})"')
_FORMULA = re.compile(
    rb'<(\w+:|)c r="([A-Z]{1,3})([0-9]{1,7})"([^>]*)>\s*<\1f(?:[^>]*/>|[^>]*>[^<]*</\1f>)\s*'
    rb"(?:<\1v>([^<]*))?"
)
UNCOMPUTED = "#FORMULA!"
"""The placeholder for a cell whose formula was saved without its value."""


def is_workbook(data: bytes) -> bool:
    """Whether the bytes begin like an xlsx or xls file."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


class Workbook:
    """An xlsx file opened for reading. `names` lists its sheets, and `visible` those not hidden."""

    def __init__(self, data: bytes, source: object) -> None:
        import openpyxl  # slow to import, and most commands read no workbook

        self._archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in self._archive.infolist()) > MAX_BYTES:
            raise InputError(f"{source}: it unpacks to more than {MAX_BYTES:,} bytes")
        self._book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        self.names = self._book.sheetnames
        self.visible = [x.title for x in self._book.worksheets if x.sheet_state == "visible"]

    def rows(self, name: str, width: int | None = None) -> Iterator[tuple[int, list[Any]]]:
        """Yields each row's number and its first `width` cells, up to the last that is filled."""
        (sheet := self._book[name]).reset_dimensions()  # some programs state them wrongly
        for number, row in enumerate(sheet.iter_rows(max_col=width, values_only=True), start=1):
            if number > MAX_ROWS or len(row) > MAX_COLUMNS:
                raise ValueError("beyond a sheet's limits")
            cells = ["" if cell is None else cell for cell in row]
            while cells and cells[-1] == "":
                cells.pop()
            yield number, cells

    def whole_rows(self, name: str, width: int) -> Iterator[tuple[int, list[Any]]]:
        """Yields rows like `rows`, but repeats merged cells downwards and marks `UNCOMPUTED`
        ones."""
        from openpyxl.utils import column_index_from_string as place

        xml, recalculates = self._xml(name)
        formulas = _FORMULA.findall(xml)
        # Some writers put 0 for every value, and ask the next program to compute them.
        blank = (b"", b"0") if recalculates and all(f[4] == b"0" for f in formulas) else (b"",)
        missing: dict[int, list[int]] = {}
        for _, letters, line, attributes, value in formulas:
            if value in blank and (value or b't="str"' not in attributes):
                missing.setdefault(int(line), []).append(place(letters.decode()) - 1)
        blocks: dict[int, list[tuple[int, int]]] = {}
        for letters, top, bottom in _MERGED.findall(xml):
            blocks.setdefault(int(top), []).append((place(letters.decode()) - 1, int(bottom)))
        carried: dict[int, tuple[int, Any]] = {}
        for number, cells in self.rows(name, width):
            given = {k: x for k, (bottom, x) in carried.items() if number <= bottom and cells}
            for column, value in (
                given | dict.fromkeys(missing.get(number, ()), UNCOMPUTED)
            ).items():
                if column < width:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = value
            for column, bottom in blocks.get(number, ()):
                carried[column] = bottom, cells[column] if column < len(cells) else ""
            yield number, cells

    def _xml(self, name: str) -> tuple[bytes, bool]:
        """Returns the sheet's XML, and whether the workbook asks to be recalculated on opening."""

        def targets(folder: str, file: str) -> dict[str, str]:
            root = ElementTree.fromstring(
                self._archive.read(f"{folder}/_rels/{file}.rels".lstrip("/"))
            )
            return {
                key: posixpath.normpath(posixpath.join(folder, x.attrib["Target"])).lstrip("/")
                for x in root
                for key in (x.attrib["Id"], x.attrib["Type"].rpartition("/")[2])
            }

        main = targets("", "")["officeDocument"]
        book = ElementTree.fromstring(self._archive.read(main))
        sheet = next(x for x in book.iterfind(".//{*}sheet") if x.get("name") == name)
        number = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
        anew = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        return self._archive.read(targets(*posixpath.split(main))[number]), anew


@contextlib.contextmanager
def opened(data: bytes, source: object) -> Iterator[Workbook]:
    """Opens a workbook's bytes, and turns any failure to parse them into an `InputError`."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            yield Workbook(data, source)
    except (InputError, Warning):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"{source}: not a readable xlsx workbook ({type(error).__name__}); "
            "save it as .xlsx or CSV, without a password"
        ) from error
