"""Chooses the encoder's size and training by its accuracy on children that it has not seen.

    python -m experiments.encoder_study

Each variant changes the default in one way. The choice is made on the tuning runs; the default
is then measured on fresh ones, so that its figure is not the best of many.
"""

from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.runs.config.setup import resolve
from experiments.broods import Brood, broods, mean_and_error, snapshots
from experiments.parts import RESULTS

OUT = RESULTS / "encoder.csv"
SEEDS = {"tuning": range(1000, 1010), "fresh": range(2000, 2010)}
VARIANTS: list[dict[str, Any]] = [
    {},
    {"steps": 0},
    {"margin": 0.0},
    {"margin": 0.1},
    {"margin": 3.0},
    {"steps": 10},
    {"steps": 100},
    {"learning_rate": 0.003},
    {"learning_rate": 0.03},
    {"width": 16, "feed_forward": 32},
    {"width": 64, "feed_forward": 128},
    {"layers": 2},
]


def encoder_accuracy(changes: dict[str, Any], cases: list[Brood]) -> list[float]:
    """The accuracy on each brood of an encoder fitted to its parents."""
    config = bertgp_jax.get_config("bert_ssgp", {f"encoder.{k}": v for k, v in changes.items()})
    ranker = ranker_of(resolve(config).recipe)
    score = jax.jit(lambda key, parents, brood: ranker.scores(ranker.fit(key, parents)[0], brood))
    return [
        case.accuracy(score(jax.random.key(i), case.population, case.children))
        for i, case in enumerate(cases)
    ]


def main() -> None:
    setup = resolve(bertgp_jax.get_config("knn_gp:HH"))
    table: list[dict[str, Any]] = []

    def report(runs: str, ranking: str, accuracies: list[float]) -> None:
        mean, error = mean_and_error(accuracies)
        row = {"runs": runs, "ranking": ranking, "accuracy": mean, "standard_error": error}
        table.append(row)
        print(table[-1], flush=True)

    for runs, seeds in SEEDS.items():
        cases = broods(setup, snapshots(setup, seeds))
        sizes = [np.count_nonzero(case.children.tokens, axis=(1, 2)) for case in cases]
        larger_first = [case.accuracy(-size) for case, size in zip(cases, sizes, strict=True)]
        report(runs, "size: larger first", larger_first)
        report(runs, "size: smaller first", [1 - accuracy for accuracy in larger_first])
        report(runs, "nearest neighbour", [case.accuracy(case.knn) for case in cases])
        for changes in VARIANTS if runs == "tuning" else VARIANTS[:1]:
            name = " ".join(f"{key}={value}" for key, value in changes.items()) or "default"
            report(runs, f"encoder: {name}", encoder_accuracy(changes, cases))
    write_atomically(OUT, csv_text(table))


if __name__ == "__main__":
    main()
