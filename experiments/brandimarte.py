"""Trains on half of Brandimarte's instances and tests on the other half, both ways round.

    python -m experiments.brandimarte FOLDER

The folder holds Mk01.fjs to Mk10.fjs. docs/training.md shows the outcome.
"""

import argparse
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files = [folder / f"Mk{number:02}.fjs" for number in range(1, 11)]
    evolved = np.zeros((len(SEEDS), len(files)))
    for half in (0, 1):
        sets = {"files.train": files[1 - half :: 2], "files.test": files[half::2]}
        for seed in SEEDS:
            config = bertgp_jax.get_config("knn_gp", sets | {"population_size": 200, "seed": seed})
            result = bertgp_jax.run(config, progress=False)
            evolved[seed, half::2] = makespans(files[half::2], result.routing, result.sequencing)

    rows = {"best known": np.array(BEST_KNOWN), "evolved, mean": evolved.mean(axis=0)}
    rows |= {" + ".join(pair): np.array(makespans(files, *pair)) for pair in NAMED}
    table = [["rules", *(file.stem for file in files), "mean gap"]]
    for name, values in rows.items():
        gap = np.mean(values / BEST_KNOWN - 1)
        table.append([name, *(f"{value:.4g}" for value in values.round(1)), f"{gap:.1%}"])
    gaps = (evolved / BEST_KNOWN - 1).mean(axis=1)
    print(f"{markdown(table)}\n\nThe seeds' gaps run from {gaps.min():.1%} to {gaps.max():.1%}.")


if __name__ == "__main__":
    main()
