"""The preset `best`, and options for the paper's open problems; see docs/beyond.md.

    python -m experiments.beyond --workdir=runs/beyond

It resumes after any interruption, writes results/beyond.csv, and prints the page's tables.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax import Method, Sweep
from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown

RESULTS = Path(__file__).parent / "results"
COLUMNS = ("method", "problem", "seed", "nodes", "simulations", "test_objective", "seconds")
_ARCHIVE = {"screening.memory": 10, "screening.neighbours": 3}
PARTS = {
    "best": Sweep(
        methods={"best": "best"},
        scenarios=("HH", "HL", "LH", "LL"),
        seeds=range(100, 110),  # the preset was tuned on lower seeds, and on validation instances
        curve_every=0,
    ),
    "options": Sweep(
        methods={
            "proposed subtrees": Method("bert_ssgp", {"proposer.steps": 3}),
            "embedding likeness": Method(
                "bert_ssgp", {"screening.likeness": "embedding", "screening.radius": 0.05}
            ),
            "kept encoder": Method("bert_ssgp", {"encoder.memory": 20, "encoder.steps": 5}),
            "KNN-GP, archive": Method("knn_gp", _ARCHIVE),
            "KNN-GP, archive, brood 10": Method("knn_gp", _ARCHIVE | {"screening.oversample": 10}),
        },
        curve_every=0,
    ),
}


def table1_on_hh() -> list[dict[str, Any]]:
    """The study's runs, whose seeds the options share."""
    rows = csv.DictReader((RESULTS / "runs.csv").read_text("utf-8").splitlines())
    return [
        row | {key: float(row[key]) for key in COLUMNS[2:]}
        for row in rows
        if (row["part"], row["problem"]) == ("table1", "HH")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/beyond"))
    workdir, table = parser.parse_args().workdir, []
    for part, sweep in PARTS.items():
        if failed := bertgp_jax.sweep(sweep, workdir / part).failed:
            raise SystemExit(f"{part}: these runs failed: {failed}")
        runs = bertgp_jax.report(workdir / part).runs
        table += [{"part": part} | {key: run[key] for key in COLUMNS} for run in runs]
        others, reference = (table1_on_hh(), "BERT-SSGP") if part == "options" else ([], "best")
        summary = comparison.summarise([*others, *runs], reference)
        for make in (comparison.main_table, comparison.costs_table, comparison.significance_table):
            print(markdown(make(summary)), end="\n\n", flush=True)
    write_atomically(RESULTS / "beyond.csv", csv_text(table))


if __name__ == "__main__":
    main()
