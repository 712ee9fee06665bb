"""Cross-validates evolved rules on Brandimarte's instances; see docs/training.md.

The input is a folder that holds Mk01.fjs to Mk10.fjs.
"""

from pathlib import Path
from typing import Any

import numpy as np

import bertgp_jax
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import complete, sweep_of

FILE = "brandimarte.csv"
BEST_KNOWN = {
    f"Mk{number:02}": makespan
    for number, makespan in enumerate((40, 26, 204, 60, 172, 57, 139, 523, 307, 193), start=1)
}
"""The best known makespans, from the ScheduleOpt/benchmarks collection."""
CROSS_VALIDATIONS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "2-fold": ("evolved on 5 others", 2, {}),
    "5-fold": ("evolved on 8 others", 5, {}),
    "small": ("the same, 13 nodes a tree", 5, {"trees.max_nodes": 13}),
}
"""Each part's label, number of folds and settings."""
NAMED_RULES = (("CT", "SPT"), ("CT", "FIFO"), ("CT", "MWKR"), ("ET", "SPT"))
PARTS = (*CROSS_VALIDATIONS, "named")


def _makespans(files: list[Path], routing: str, sequencing: str) -> list[float]:
    config = bertgp_jax.get_config("gp", {"files.test": files})
    found = bertgp_jax.evaluate(config, routing, sequencing)
    return [values["makespan"] for _, values in found.shops]


def _cross_validated(part: str, files: list[Path], options: Options) -> dict[Path, float]:
    """Returns each instance's mean makespan under the rules of the ten runs that did not see it."""
    _, folds, settings = CROSS_VALIDATIONS[part]
    means: dict[Path, float] = {}
    for fold in range(1 if options.tiny else folds):
        test = files[fold::folds]
        sets = {"files.train": [file for file in files if file not in test], "files.test": test}
        sweep = sweep_of({"KNN-GP": "knn_gp"}, (), 10, sets | settings | {"population_size": 200})
        runs = complete(sweep, f"{part}/{fold}", options)
        makespans = [_makespans(test, *each.result.rules.values()) for each in runs]
        means |= zip(test, np.mean(makespans, axis=0).tolist(), strict=True)
    return means


def run(part: str, options: Options) -> None:
    """Records the makespans of one cross-validation, or of the named rules."""
    names = [*BEST_KNOWN][:2] if options.tiny else [*BEST_KNOWN]
    files = [options.folder() / f"{name}.fjs" for name in names]
    if part == "named":
        found = {
            " + ".join(pair): dict(zip(files, _makespans(files, *pair), strict=True))
            for pair in NAMED_RULES
        }
    else:
        found = {CROSS_VALIDATIONS[part][0]: _cross_validated(part, files, options)}
    rows = [
        {"part": part, "rules": label, "instance": file.stem, "makespan": makespans[file]}
        for label, makespans in found.items()
        for file in sorted(makespans)
    ]
    options.results.replace(FILE, rows, part=part)


def table(options: Options) -> str:
    """Gives the makespans, and their mean gap to the best known."""
    found: dict[str, dict[str, float]] = {"best known": {**BEST_KNOWN}}
    for row in options.results.rows(FILE):
        found.setdefault(row["rules"], {})[row["instance"]] = float(row["makespan"])
    lines = [["rules", *BEST_KNOWN, "mean gap"]]
    for label, own in found.items():
        cells = [f"{round(own[name], 1):.4g}" if name in own else "-" for name in BEST_KNOWN]
        gap = np.mean([own[name] / BEST_KNOWN[name] - 1 for name in own])
        lines.append([label, *cells, f"{gap:.1%}"])
    return joined([lines])
