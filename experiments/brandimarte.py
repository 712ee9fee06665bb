"""Cross-validates evolved rules on Brandimarte's instances.

    python -m experiments.brandimarte FOLDER

The folder holds Mk01.fjs to Mk10.fjs. docs/training.md shows the outcome.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import bertgp_jax
from bertgp_jax.reports.tables import markdown

BEST_KNOWN = (40, 26, 204, 60, 172, 57, 139, 523, 307, 193)
"""From the ScheduleOpt/benchmarks collection."""
NAMED = (("CT", "SPT"), ("CT", "FIFO"), ("CT", "MWKR"), ("ET", "SPT"))
SEEDS = range(10)


def makespans(files: list[Path], routing: str, sequencing: str) -> list[float]:
    config = bertgp_jax.get_config("gp", {"files.test": files})
    found = bertgp_jax.evaluate(config, routing, sequencing)
    return [values["makespan"] for _, values in found.shops]


def cross_validated(files: list[Path], folds: int, settings: dict[str, Any]) -> np.ndarray:
    """Each instance's mean makespan under the rules of the runs that did not see it."""
    evolved = np.zeros((len(SEEDS), len(files)))
    for fold in range(folds):
        test = files[fold::folds]
        sets = {"files.train": [file for file in files if file not in test], "files.test": test}
        for seed in SEEDS:
            config = bertgp_jax.get_config("knn_gp", sets | settings | {"seed": seed})
            config.population_size = 200
            result = bertgp_jax.run(config, progress=False)
            evolved[seed, fold::folds] = makespans(test, result.routing, result.sequencing)
    return evolved.mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files = [folder / f"Mk{number:02}.fjs" for number in range(1, 11)]
    rows = {
        "best known": np.array(BEST_KNOWN),
        "evolved on 5 others": cross_validated(files, 2, {}),
        "evolved on 8 others": cross_validated(files, 5, {}),
        "the same, 13 nodes a tree": cross_validated(files, 5, {"trees.max_nodes": 13}),
    }
    rows |= {" + ".join(pair): np.array(makespans(files, *pair)) for pair in NAMED}
    table = [["rules", *(file.stem for file in files), "mean gap"]]
    for name, values in rows.items():
        gap = np.mean(values / BEST_KNOWN - 1)
        table.append([name, *(f"{value:.4g}" for value in values.round(1)), f"{gap:.1%}"])
    print(markdown(table))


if __name__ == "__main__":
    main()
