"""The paper's Table 1, and KNN-GP's settings; see docs/results.md.

The results are runs.csv, and the curves of Table 1. Only that part records its seconds, so give
it the machine to itself.
"""

import math
import shutil

import bertgp_jax
from bertgp_jax import Method
from bertgp_jax.reports import comparison
from bertgp_jax.sweeps.config import get_sweep
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import complete, sweep_of

FILE = "runs.csv"


def _with_references(routing: str, sequencing: str) -> Method:
    rules = {"screening.reference_routing": routing, "screening.reference_sequencing": sequencing}
    return Method("knn_gp", rules)


_SCREENING = {
    **{f"δ = {d}": Method("knn_gp", {"screening.radius": d}) for d in range(1, 6)},
    "references ET, EDD": _with_references("ET", "EDD"),
    "references EA, FIFO": _with_references("EA", "FIFO"),
}
SWEEPS = {
    "table1": get_sweep("table1"),
    "screening": sweep_of(_SCREENING, ["HH"], 30),
    "times": sweep_of({"KNN-GP": "knn_gp"}, ("HH", "HL"), 30, {"shop.times": (5, 15)}),
}
PARTS = [*SWEEPS]


def run(part: str, options: Options) -> None:
    """Runs a part's sweep and records it. The seconds of Table 1 include compiling."""
    rows = []
    for each in complete(SWEEPS[part], part, options):
        seconds = round(each.result.seconds, 2) if part == "table1" else math.nan
        rows.append(each.row(part) | {"seconds": seconds})
    options.results.replace(FILE, rows, part=part)
    if part == "table1":
        report = bertgp_jax.report(options.workdir / part)
        for name in ("curves_generations.svg", "curves_seconds.svg"):
            shutil.copy(report.folder / name, options.results.folder)


def table(options: Options) -> str:
    """Gives Table 1, then KNN-GP at other settings, then the mean ranks."""
    results = options.results
    table1 = results.runs(FILE, "table1")
    usual = [run for run in table1 if (run["method"], run["problem"]) == ("KNN-GP", "HH")]
    paper = comparison.summarise(table1, "BERT-SSGP")
    ranks = comparison.rankings(table1, paper)
    shown = [
        comparison.main_table(paper, ranks.get("problems")),
        comparison.costs_table(paper),
        comparison.significance_table(paper),
    ]
    for runs in (usual + results.runs(FILE, "screening"), results.runs(FILE, "times")):
        summary = comparison.summarise(runs, "KNN-GP")
        shown += [comparison.main_table(summary), comparison.significance_table(summary)]
    return f"{joined(shown)}\n\n{ranks}" if ranks else joined(shown)
