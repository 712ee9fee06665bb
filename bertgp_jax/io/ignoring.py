"""The option `--without`, by which a user says to go on without a column, some rows or a sheet.

| Entry | Leaves out |
|---|---|
| `operator` | that column of the main table |
| `customer=Total` | its rows that have this cell under this heading |
| `downtime:Hours`, `downtime:machine=Mill 01` | the same, in the table of that option |
| `sheet:Calendar` | a workbook's sheet |

Rows are named by their content, because the next export has other line numbers. Several conditions
are joined by `&`. An entry that matches nothing has no effect, for the same reason.
"""

import re
from collections.abc import Sequence
from typing import Any

from bertgp_jax.errors import flag, tell
from bertgp_jax.io.cells import identifier, name_key
from bertgp_jax.io.headings import key_of
from bertgp_jax.io.tables import Table, listing

_MARKS = re.compile("[,:=&]")
"""The separators of an entry. Within a heading or a cell they count as spaces."""


def column_flag(table: Table, column: int, kind: str = "") -> str:
    """Returns the flag that leaves a column out.

    `kind` is the option that names the table, such as `downtime`, and is empty for the main table.
    """
    return _flag(kind, _column_name(table, column))


def rows_flag(table: Table, line: int, columns: Sequence[int], kind: str = "") -> str:
    """Returns the flag that leaves out this line's row, and all that equal it in `columns`."""
    row = next(cells for number, cells in table.rows if number == line)
    return _flag(kind, "&".join(f"{_column_name(table, i)}={_plain(row[i])}" for i in columns))


def sheet_flag(name: str) -> str:
    """Returns the flag that leaves a workbook's sheet out."""
    return _flag("sheet", _plain(name))


def ignores_sheet(entries: Sequence[str], name: str) -> bool:
    """Whether the entries of `--without` leave out the sheet of this name."""
    return name_key(_plain(name)) in {name_key(_plain(x)) for x in _of_kind(entries, "sheet")}


def without_ignored(table: Table, entries: Sequence[str], kind: str = "") -> Table:
    """Applies the entries of `--without` to a table; see `column_flag` for `kind`.

    Ignored rows are removed. Ignored columns are blanked, so that the others keep their indices.
    """
    own = _of_kind(entries, kind)
    if not own:
        return table
    places: dict[str, list[int]] = {}
    for i in (*range(len(table.header)), *table.beyond):
        places.setdefault(key_of(_column_name(table, i)), []).append(i)

    def fits(row: list[Any], condition: str) -> bool:
        name, _, value = condition.partition("=")
        cells = (row[i] for i in places.get(key_of(name.strip()), ()) if i < len(row))
        return any(name_key(_plain(cell)) == name_key(_plain(value)) for cell in cells)

    conditions = [entry.split("&") for entry in own if "=" in entry]
    lines = {
        line
        for line, row in table.rows
        if any(all(fits(row, condition) for condition in each) for each in conditions)
    }
    blank = {i for entry in own if "=" not in entry for i in places.get(key_of(entry), ())}
    left_out = [repr(_column_name(table, i)) for i in sorted(blank)]
    if lines:
        left_out.append(listing(sorted(lines)))
    if left_out:
        tell(f"{table.source}: --without leaves out {', '.join(left_out)}")

    def kept(cells: list[Any]) -> list[Any]:
        return ["" if i in blank else cell for i, cell in enumerate(cells)]

    rows = [(line, kept(row)) for line, row in table.rows if line not in lines]
    return table._replace(
        header=kept(table.header),
        rows=[(line, row) for line, row in rows if {*row} != {""}],
        beyond={i: line for i, line in table.beyond.items() if i not in blank},
    )


def _of_kind(entries: Sequence[str], kind: str) -> list[str]:
    parts = (entry.partition(":") if ":" in entry else ("", "", entry) for entry in entries)
    return [rest.strip() for prefix, _, rest in parts if prefix.strip().lower() == kind]


def _column_name(table: Table, column: int) -> str:
    name = _plain(table.header[column]) if column < len(table.header) else ""
    return name or f"column {column + 1}"


def _plain(cell: Any) -> str:
    return identifier(_MARKS.sub(" ", identifier(cell)))


def _flag(kind: str, entry: str) -> str:
    return flag("without", f"{kind}:{entry}" if kind else entry)
