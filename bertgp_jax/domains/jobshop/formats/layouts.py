"""Turns the layouts of reports and logs into a plain table with a whole operation in each row."""

import datetime as dt
import itertools
import re
from typing import Any

from bertgp_jax.domains.jobshop.formats.columns import DURATIONS, Columns
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import warn
from bertgp_jax.io import cells
from bertgp_jax.io.dates import is_date, universal
from bertgp_jax.io.durations import split_unit
from bertgp_jax.io.ignoring import rows_flag
from bertgp_jax.io.tables import Row, is_total, listing


def drop_totals(columns: Columns, options: Options) -> None:
    """Removes the rows of totals: those labelled so that lack a machine or a product.

    If such a row names an order and has the label elsewhere, as under `customer`, the user is
    asked.
    """
    table = columns.table
    needed = [columns.place(role) for role in ("machine", "product") if role in columns][:1]
    names = [columns.place(role) for role in ("job", "operation") if role in columns]
    lines = set()
    for line, row in table.rows:
        if "" not in row or not all(row[i] == "" or is_total(row[i]) for i in needed):
            continue
        if not (totals := [i for i, cell in enumerate(row) if is_total(cell)]):
            continue
        if names and all(row[i] != "" for i in names) and {*totals}.isdisjoint([*names, *needed]):
            if not needed and not options.is_first_reader:
                continue  # the order lacks nothing
            options.doubt(
                f"{table.source}, line {line}: is it an order or a total? It has "
                f"{row[totals[0]]!r:.40} under {table.header[totals[0]]!r:.40}, and a blank; fill "
                f"that in, or give {rows_flag(table, line, [totals[0], *needed])} to leave it out"
            )
        lines.add(line)
    if lines:
        warn(f"{table.source}, {listing(sorted(lines))}: ignored the totals")
        columns.table = table._replace(rows=[row for row in table.rows if row[0] not in lines])


def fill_groups(columns: Columns, role: str) -> None:
    """Fills the role's column downwards, if it names each job or product on its first row only."""
    table, at = columns.table, columns.place(role)
    names = [row[at] for _, row in table.rows if row[at] != ""]
    if len(names) == len(table.rows) or len(names) != len(set(names)) or table.rows[0][1][at] == "":
        return
    steps = [columns.place(each) for each in ("operation", "machine") if each in columns]
    rows: list[Row] = [table.rows[0]]
    for line, row in table.rows[1:]:
        above = rows[-1][1]
        if row[at] != "":
            rows.append((line, row))
        elif all(above[i] == "" for i in steps):  # a heading with the order's facts alone
            rows[-1] = line, [x if x != "" else y for x, y in zip(row, above, strict=True)]
        elif "operation" in columns and _number(row[steps[0]]) < _number(above[steps[0]]):
            raise table.error(line, f"{role} is missing, for its operations begin again")
        else:
            rows.append((line, [*row[:at], above[at], *row[at + 1 :]]))
    columns.notes.append(f"a row without a {role} belongs to the one above")
    columns.table = table._replace(rows=rows)


def _number(operation: Any) -> float:
    found = re.search(r"[0-9]{1,15}", str(operation))
    return int(found[0]) if found else float("inf")


def add_durations(columns: Columns, options: Options) -> None:
    """Adds the column `time` to a log that has only a start and an end."""
    if any(role in columns for role in DURATIONS) or not ("start" in columns and "end" in columns):
        return
    table, starts, ends = columns.table, columns.cells("start"), columns.cells("end")
    both = [*itertools.chain(starts, ends)]
    dates = cells.read_dates(table, [entry for entry in both if is_date(entry[1])], options.dates)
    amounts = [(line, split_unit(cell)[0]) for line, cell in both if cell not in dates]
    number = cells.number_reader(table, amounts, options.decimal)

    def read(role: str, cell: Any) -> Any:
        if cell in dates:
            return universal(dates[cell])
        amount, seconds = split_unit(cell)
        value, seconds = number(amount), seconds or columns.unit(role, numeric=True).seconds
        return dt.timedelta(seconds=value * seconds) if value is not None and seconds else value

    def duration(line: int, start: Any, end: Any) -> Any:
        try:
            first, last = read("start", start), read("end", end)
            if type(first) is type(last) and last >= first:
                return last - first
        except (TypeError, OverflowError):
            pass
        raise table.error(line, f"the start {start!s:.40} and the end {end!s:.40} give no duration")

    pairs = zip(starts, ends, strict=True)
    columns.add("time", "end − start", [duration(line, a, b) for (line, a), (_, b) in pairs])
