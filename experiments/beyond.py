"""The preset `best`, and what a transformer adds to a tuned search; see docs/beyond.md.

    python -m experiments.beyond --workdir=runs/beyond

It resumes after any interruption, replaces each finished part in results/beyond.csv, and prints
the page's tables. Every setting was chosen on other seeds, and on validation instances.
"""

import argparse
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bertgp_jax
from bertgp_jax import Method, Sweep
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown
from experiments.parts import RESULTS, complete, recorded

TABLE = "beyond.csv"
COLUMNS = ("method", "problem", "seed", "nodes", "simulations", "test_objective", "seconds")
SCENARIOS = ("HH", "HL", "LH", "LL")
TUNED = {
    "generations": 101,
    "instances": 1,
    "elites": 2,
    "trees.max_nodes": 31,
    "trees.initial_depth": (2, 5),
    "rates.crossover": 0.6,
    "rates.mutation": 0.4,
    "rates.reproduction": 0.0,
    "screening.memory": 10,
    "screening.neighbours": 3,
    "screening.oversample": 10,
    "screening.situations": 60,
}
"""KNN-GP's best use of 5,100 simulations."""
KEPT_ENCODER = {"encoder.memory": 10, "encoder.steps": 5, "encoder.learning_rate": 0.003}


def _sweep(methods: dict[str, Any], scenarios: tuple[str, ...], seeds: range) -> Sweep:
    return Sweep(methods=methods, scenarios=scenarios, seeds=seeds, curve_every=0)


def _plain_gp_on_large() -> Sweep:
    """Its search alone may take as long as a whole run of `best` did."""
    seconds = statistics.median(run["seconds"] for run in recorded(TABLE) if run["part"] == "large")
    settings = {"population_size": 200, "generations": 1000, "time_limit": float(round(seconds))}
    return _sweep({"plain GP": Method("gp", settings)}, ("large",), range(100, 105))


PARTS = {
    "best": lambda: _sweep({"best": "best"}, SCENARIOS, range(100, 110)),
    "look-ahead": lambda: _sweep(
        {"with look-ahead": Method("best", {"trees.look_ahead": True})}, SCENARIOS, range(100, 105)
    ),
    "large": lambda: _sweep({"best": "best"}, ("large",), range(100, 105)),
    "large-gp": _plain_gp_on_large,
    "options": lambda: _sweep(
        {
            "BERT-SSGP": "bert_ssgp",  # not the study's runs: those may be another processor's
            "proposed subtrees": Method("bert_ssgp", {"proposer.steps": 3}),
            "embedding likeness": Method(
                "bert_ssgp", {"screening.likeness": "embedding", "screening.radius": 0.05}
            ),
            "kept encoder": Method("bert_ssgp", KEPT_ENCODER),
        },
        ("HH",),
        range(30),
    ),
    "genomes": lambda: _sweep(
        {
            "KNN-GP": "knn_gp",
            "linear GP": Method("knn_gp", {"genome": "linear"}),
            "rational grammar": Method("knn_gp", {"trees.grammar": "rational"}),
        },
        ("HH",),
        range(300, 330),
    ),
    "tuned": lambda: _sweep(
        {
            "KNN-GP": "knn_gp",
            "tuned KNN-GP": Method("knn_gp", TUNED),
            "tuned KNN-GP, longer": Method("knn_gp", TUNED | {"generations": 200}),
            "tuned transformer": Method(
                "knn_gp", TUNED | KEPT_ENCODER | {"guidance.utilisation": 0.25}
            ),
        },
        SCENARIOS,
        range(200, 230),
    ),
}


def changes_table(summary: Sequence[comparison.Row]) -> comparison.Table:
    """Each mean's change against the reference's, and the standard error of that change."""
    cells = {(row["method"], row["problem"]): row for row in summary}

    def change(row: comparison.Row) -> str:
        base = cells[row["reference"], row["problem"]]
        error = math.hypot(*(each["sd"] / math.sqrt(each["runs"]) for each in (row, base)))
        share = row["mean"] / base["mean"] - 1
        return f"{share:+.1%} ± {100 * error / base['mean']:.1f} {row['mark']}"

    methods = comparison.distinct([row for row in summary if "reference" in row], "method")
    problems = comparison.distinct(summary, "problem")
    rows = [[method, *(change(cells[method, p]) for p in problems)] for method in methods]
    return [["method", *problems], *rows]


def tables() -> str:
    runs = recorded(TABLE)
    shown = []
    for reference, parts, first in (
        ("best", ("best", "look-ahead"), comparison.main_table),
        ("best", ("large", "large-gp"), comparison.main_table),
        ("BERT-SSGP", ("options",), changes_table),
        ("KNN-GP", ("genomes",), comparison.main_table),
        ("KNN-GP", ("tuned",), changes_table),
        ("tuned KNN-GP", ("tuned",), changes_table),
    ):
        summary = comparison.summarise([run for run in runs if run["part"] in parts], reference)
        makers = (first, comparison.costs_table, comparison.significance_table)
        shown += [markdown(make(summary)) for make in makers if summary]
    return "\n\n".join(shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/beyond"))
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="run just these")
    arguments = parser.parse_args()
    for part in arguments.only:
        complete(PARTS[part](), arguments.workdir / part)
        runs = bertgp_jax.report(arguments.workdir / part).runs
        table = [run for run in recorded(TABLE) if run["part"] != part]
        table += [{"part": part} | {key: run[key] for key in COLUMNS} for run in runs]
        write_atomically(RESULTS / TABLE, csv_text(table))
    print(tables())


if __name__ == "__main__":
    main()
