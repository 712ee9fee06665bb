"""A sweep's folder: the list of its runs, and each run's test curve."""

import csv
import io
import uuid
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from bertgp_jax.errors import InputError
from bertgp_jax.io.files import csv_text, read_text, typed
from bertgp_jax.io.locks import locked
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.runs.store import folder

MANIFEST, CURVE = "sweep.json", "curve.csv"


class Entry(NamedTuple):
    """One run of a sweep."""

    method: str
    problem: str
    seed: int
    path: str


_Stored: Any = msgspec.defstruct("Entry", list(Entry.__annotations__.items()))


class Extras(msgspec.Struct):
    """The given rules and the new names that a sweep's definition asks its reports to show."""

    rules: dict[str, list[str]] = {}
    names: dict[str, str] = {}


def read_extras(workdir: Path) -> Extras:
    """Reads the given rules and the new names from sweep.json."""
    path = workdir / MANIFEST
    return typed(folder.read_json(path), Extras, path, "a sweep's list of runs")


def read_manifest(workdir: Path) -> list[Entry]:
    """Reads the list of runs from sweep.json, and refuses paths that lead out of the folder."""
    path = workdir / MANIFEST
    if not path.exists():
        raise InputError(f"{workdir}: no {MANIFEST} here; is it the folder of a sweep?")
    stored = typed(
        folder.read_json(path).get("runs"), list[_Stored], path, "a sweep's list of runs"
    )
    entries = [Entry(*msgspec.structs.astuple(each)) for each in stored]
    parts = [PurePosixPath(entry.path).parts for entry in entries]
    if any(part[:1] != ("runs",) or ".." in part or "\0" in "".join(part) for part in parts):
        raise InputError(f"{path}: a run's path leads out of the folder")
    return entries


def begun_runs(workdir: Path) -> list[Path]:
    """Returns the folder of one begun run for each problem."""
    entries = read_manifest(workdir) if (workdir / MANIFEST).exists() else []
    paths = ((entry.problem, workdir / entry.path) for entry in entries)
    return [*{problem: path for problem, path in paths if (path / folder.CONFIG).exists()}.values()]


def add_to_manifest(workdir: Path, entries: Iterable[Entry], extras: Extras | None = None) -> None:
    """Adds runs to sweep.json. Shards may do so at once, and a later sweep can add more."""
    with locked(workdir, ".manifest.lock", wait=True):
        exists, new = (workdir / MANIFEST).exists(), extras or Extras()
        known, old = (read_manifest(workdir), read_extras(workdir)) if exists else ([], Extras())
        both = Extras(old.rules | new.rules, old.names | new.names)
        merged = list(dict.fromkeys([*known, *entries]))
        if (merged, both) != (known, old):
            own = workdir / f".{uuid.uuid4().hex}.json"  # without locks, shards write at once
            runs = {"runs": [entry._asdict() for entry in merged]}
            folder.write_json(own, runs | msgspec.structs.asdict(both))
            own.replace(workdir / MANIFEST)


def curve_generations(generations: int, every: int) -> list[int]:
    """Lists the generations whose champions are tested: each `every`-th, and the last."""
    return sorted({*range(0, generations, every), generations}) if every else []


def read_curve(path: Path) -> dict[int, float]:
    """Reads a run's test objectives by generation. A run without curve.csv has none."""
    if not (path / CURVE).exists():
        return {}
    table = csv.DictReader(io.StringIO(read_text(path / CURVE, 100_000_000)))
    try:
        return {int(row["generation"]): float(row["test_objective"]) for row in table}
    except (KeyError, TypeError, ValueError, csv.Error):
        raise InputError(f"{path / CURVE}: the file is damaged; delete it to redo it") from None


def write_curve(path: Path, curve: dict[int, float]) -> None:
    """Writes the test objectives by generation to curve.csv in the run's folder."""
    table = [{"generation": g, "test_objective": curve[g]} for g in sorted(curve)]
    write_atomically(path / CURVE, csv_text(table))
