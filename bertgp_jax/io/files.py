"""Reads files with clear errors, and formats JSON and CSV."""

import codecs
import csv
import datetime as dt
import gzip
import io
import json
import math
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bertgp_jax.errors import InputError, warn

T = TypeVar("T")

_ENCODINGS = ("utf-8", "windows-1252")
_PLAIN_NUMBER = re.compile(r"[-+][$€£¥]?[.,]?[0-9][0-9., ']*([eE][-+]?[0-9]+)? ?[%$€£¥]?")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def split_part(name: str | Path) -> tuple[Path, str]:
    """Splits `FILE#PART` into the path and the part: a sheet, an instance or a point of a front.

    The part is empty if there is none, or if the `#` belongs to the file's name.
    """
    head, mark, part = str(name).rpartition("#")
    whole = not mark or os.path.exists(name) or not os.path.exists(head)
    return (Path(name), "") if whole else (Path(head), part)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Reads a file of at most `max_bytes`, and unpacks it if its name ends in `.gz`."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: the file is larger than the limit of {max_bytes:,} bytes")
    return data


def decode(data: bytes, source: object, encoding: str | None = None) -> str:
    """Decodes bytes by their byte-order mark, or else as `encoding`.

    Args:
        data: A file's content.
        source: The file's name, for messages.
        encoding: A codec's name. By default UTF-8 is tried, and then Windows-1252.
    """
    from bs4.dammit import UnicodeDammit  # slow to import

    try:
        allowed = [codecs.lookup(name).name for name in ([encoding] if encoding else _ENCODINGS)]
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {encoding!r}; try cp1250 or cp932") from None
    read = UnicodeDammit(data, user_encodings=allowed)
    text, used = read.unicode_markup or "", read.original_encoding
    # Failing those, the library guesses, by whichever detector happens to be installed.
    is_guess = used not in (*allowed, read.detector.sniffed_encoding)
    if data and (is_guess or read.contains_replacement_characters):
        wanted = encoding or "Unicode or Windows-1252"
        raise InputError(f"{source}: not {wanted} text; name its --encoding, such as cp1250")
    if used == "cp1252" and not encoding:
        warn(f"{source}: not UTF-8, so read as Windows-1252")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line}: not text, for it holds a NUL character")
    return text.removeprefix("\ufeff")


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a text file of at most `max_bytes`; see `decode` for its encoding."""
    return decode(read_bytes(path, max_bytes), path)


def typed(content: Any, kind: type[T], source: object, what: str) -> T:
    """Converts parsed JSON to a dataclass or another type, or raises `InputError`.

    Args:
        content: The parsed JSON.
        kind: The type to convert it to.
        source: The file's name, for the error.
        what: What the file should have been, such as `a rule file`.
    """
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: not {what} ({error})") from None


def versioned_json(text: str, source: object, newest: int) -> dict[str, Any]:
    """Parses a JSON object, and checks that its `format_version` is at most `newest`."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid JSON ({error})") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{source}: expected a JSON object with a format_version")
    if version > newest:
        raise InputError(f"{source}: format version {version} needs a newer bertgp_jax")
    return content


def json_text(content: Any) -> str:
    """Formats strict JSON, in which a number that is not finite becomes null."""

    def finite(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        if isinstance(value, dt.date):
            return value.isoformat()
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(content), indent=2) + "\n"


def xml_safe(text: str) -> str:
    """Replaces the characters that XML forbids, which keep an SVG or a workbook from opening."""
    return _NOT_XML.sub("\ufffd", text)


def csv_text(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> str:
    """Formats rows as CSV. By default the columns are the rows' keys.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    rows = list(rows)
    out = io.StringIO()
    names = columns or list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name, "")) for name in names] for row in rows)
    return out.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, dt.datetime):
        return value.isoformat(" ", "milliseconds" if value.microsecond else "seconds")
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value if _PLAIN_NUMBER.fullmatch(value) else f"'{value}"
    return value
