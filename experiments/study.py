"""The paper's study, with the controls that it lacks; docs/results.md shows the outcome.

    python -m experiments.study --workdir=runs/study

It resumes after any interruption. When every run has finished it writes results/runs.csv and
the curves, and prints the page's tables. `--tables` prints them from the CSV alone.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax import Method, Sweep
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown
from bertgp_jax.sweeps.config import SWEEPS
from experiments.parts import RESULTS, complete, recorded

LARGER = {"encoder.width": 64, "encoder.layers": 2, "encoder.feed_forward": 128}
LARGER |= {"encoder.steps": 100, "encoder.learning_rate": 0.003}  # type: ignore[dict-item]


def with_references(routing: str, sequencing: str) -> Method:
    keys = ("screening.reference_routing", "screening.reference_sequencing")
    return Method("knn_gp", dict(zip(keys, (routing, sequencing), strict=True)))


PARTS = {
    "table1": SWEEPS["table1"],
    "controls": Sweep(
        methods={
            "untrained encoder": Method("bert_ssgp", {"encoder.steps": 0}),
            "random scores": Method("bert_ssgp", {"guidance.scores": "random"}),
        },
        scenarios=("HH", "HL"),
        curve_every=0,
    ),
    "larger": Sweep(
        methods={"larger encoder": Method("bert_ssgp", LARGER)}, seeds=10, curve_every=0
    ),
    "screening": Sweep(
        methods={
            **{f"δ = {d}": Method("knn_gp", {"screening.radius": d}) for d in range(1, 6)},
            "references ET, EDD": with_references("ET", "EDD"),
            "references EA, FIFO": with_references("EA", "FIFO"),
        },
        curve_every=0,
    ),
    "times": Sweep(
        methods={"KNN-GP": "knn_gp"},
        scenarios=("HH", "HL"),
        settings={"shop.times": (5, 15)},
        curve_every=0,
    ),
}


def collect(workdir: Path) -> None:
    table = []
    for part in PARTS:
        made = bertgp_jax.report(workdir / part)
        if made.missing:
            raise SystemExit(f"{part}: {made.caveat}")
        for run in made.runs:
            row = {"part": part} | {k: run[k] for k in ("method", "problem", "seed", "nodes")}
            row |= {"simulations": run["simulations"], "test_objective": run["test_objective"]}
            # Only Table 1 is meant to have the machine to itself.
            table.append(row | {"seconds": round(run["seconds"], 2) if part == "table1" else "nan"})
    write_atomically(RESULTS / "runs.csv", csv_text(table))
    for name in ("curves_generations.png", "curves_seconds.png"):
        shutil.copy(workdir / "table1" / "report" / name, RESULTS / name)


def tables() -> str:
    runs = recorded("runs.csv")

    def of(*parts: str) -> list[dict[str, Any]]:
        return [run for run in runs if run["part"] in parts]

    def beside(method: str, problems: tuple[str, ...]) -> list[dict[str, Any]]:
        return [r for r in of("table1") if r["method"] == method and r["problem"] in problems]

    paper = comparison.summarise(of("table1"), "BERT-SSGP")
    ranks = comparison.rankings(of("table1"), paper)
    shown = [comparison.main_table(paper, ranks["problems"]), comparison.costs_table(paper)]
    shown.append(comparison.significance_table(paper))
    claimed = ("HH", "HL")
    for reference, rows in (
        ("BERT-SSGP", [*beside("BERT-SSGP", claimed), *of("controls", "larger")]),
        ("KNN-GP", [*beside("KNN-GP", claimed), *of("controls", "larger")]),
        ("KNN-GP", [*beside("KNN-GP", ("HH",)), *of("screening")]),
        ("KNN-GP", of("times")),
    ):
        summary = comparison.summarise(rows, reference)
        shown += [comparison.main_table(summary), comparison.significance_table(summary)]
    return "\n\n".join([*(markdown(table) for table in shown if len(table) > 1), str(ranks)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/study"))
    parser.add_argument("--only", nargs="+", choices=PARTS, help="run just these parts")
    parser.add_argument("--tables", action="store_true", help="only print the tables")
    arguments = parser.parse_args()
    if not arguments.tables:
        for part in arguments.only or PARTS:
            complete(PARTS[part], arguments.workdir / part)
        if arguments.only:
            return
        collect(arguments.workdir)
    print(tables())


if __name__ == "__main__":
    main()
