"""Reads and updates the CSV files in which the studies record their results."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically

PUBLISHED = Path(__file__).parents[2] / "results"
"""The folder of the results that the manual shows."""
_WHOLE = ("seed", "nodes", "simulations")
_REAL = ("test_objective", "seconds")


class Results(NamedTuple):
    """A folder of CSV files."""

    folder: Path

    def rows(self, name: str) -> list[dict[str, str]]:
        """Returns a file's rows as text. A file that is not there yet has none."""
        path = self.folder / name
        return [*csv.DictReader(path.read_text("utf-8").splitlines())] if path.exists() else []

    def runs(self, name: str, *parts: str) -> list[dict[str, Any]]:
        """Returns the runs of these parts, or of all, with their usual columns as numbers."""
        runs: list[dict[str, Any]] = []
        for row in self.rows(name):
            if not parts or row["part"] in parts:
                whole = {key: int(row[key]) for key in _WHOLE if key in row}
                runs.append(
                    {**row, **whole} | {key: float(row[key]) for key in _REAL if key in row}
                )
        return runs

    def replace(self, name: str, new: Iterable[Mapping[str, Any]], **old: str) -> None:
        """Writes the `new` rows in place of those whose columns have the values in `old`.

        With no such rows they go at the end. With no `old` values they replace the whole file.
        """
        rows = self.rows(name)
        is_old = [old.items() <= row.items() for row in rows]
        at = is_old.index(True) if any(is_old) else len(rows)
        kept = [row for row, goes in zip(rows, is_old, strict=True) if not goes]
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / name, csv_text([*kept[:at], *new, *kept[at:]]))
