"""What the experiments share: their results' folder, and running sweeps as parts."""

import csv
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically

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


def record(
    name: str, part: str, sweep: bertgp_jax.Sweep, workdir: Path, problem: str | None = None
) -> None:
    """Completes a sweep, and puts its runs in place of the part's, or of those on this `problem`.

    Their seconds leave compiling out.
    """
    complete(sweep, workdir)
    table = [x for x in recorded(name) if x["part"] != part or problem not in (None, x["problem"])]
    for run in bertgp_jax.report(workdir, figures=False).runs:
        run |= {"part": part, "problem": problem or run["problem"]}
        run["seconds"] = round(run["seconds"] - run["compile_seconds"], 2)
        table.append({key: run[key] for key in ("part", "method", "problem", *_NUMBERS)})
    write_atomically(RESULTS / name, csv_text(table))
