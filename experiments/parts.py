"""What the experiments share: their results' folder, and running sweeps as parts."""

import csv
from pathlib import Path
from typing import Any

import bertgp_jax

RESULTS = Path(__file__).parent / "results"
_NUMBERS = {
    "seed": int,
    "nodes": int,
    "simulations": int,
    "test_objective": float,
    "seconds": float,
}


def complete(sweep: bertgp_jax.Sweep, workdir: Path) -> None:
    """Runs or resumes a sweep, and ends the program if any run fails."""
    if failed := bertgp_jax.sweep(sweep, workdir).failed:
        raise SystemExit(f"{workdir.name}: these runs failed: {failed}")


def recorded(name: str) -> list[dict[str, Any]]:
    """The runs in one of the results' tables."""
    return [
        row | {key: kind(row[key]) for key, kind in _NUMBERS.items()}
        for row in csv.DictReader((RESULTS / name).read_text("utf-8").splitlines())
    ]
