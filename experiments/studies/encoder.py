"""The encoder's accuracy on unseen children, at other sizes and settings; see docs/method.md.

Each variant changes the default in one way. The choice among them is made on the part `tuning`.
The part `fresh` then measures the default on other runs, so its figure is not the best of many.
"""

from typing import Any

import jax
import numpy as np

from bertgp_jax.methods.encoder import ranker_of
from bertgp_jax.runs.config.setup import resolve
from experiments.studies.common.broods import (
    FULL_SIZE,
    TINY_SIZE,
    Brood,
    TrueFitness,
    broods,
    mean_and_error,
    snapshots,
)
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options

FILE = "encoder.csv"
FIRST_SEEDS = {"tuning": 1000, "fresh": 2000}
PARTS = [*FIRST_SEEDS]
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
"""Each variant's changes to `config.encoder`."""


def _accuracies(changes: dict[str, Any], cases: list[Brood], options: Options) -> list[float]:
    """Returns, for each brood, the accuracy of an encoder that is fitted to its parents."""
    config = options.config("bert_ssgp", {f"encoder.{k}": v for k, v in changes.items()})
    ranker = ranker_of(resolve(config).recipe)
    score = jax.jit(lambda key, parents, brood: ranker.scores(ranker.fit(key, parents)[0], brood))
    return [
        case.accuracy(score(jax.random.key(i), case.population, case.children))
        for i, case in enumerate(cases)
    ]


def run(part: str, options: Options) -> None:
    """Records how well each ranking orders the children of one part's `knn_gp:HH` runs."""
    size, first = TINY_SIZE if options.tiny else FULL_SIZE, FIRST_SEEDS[part]
    setup = resolve(options.config("knn_gp:HH"))
    states = snapshots(setup, range(first, first + size.runs), size.generations)
    cases = broods(setup, states, size.children, TrueFitness(setup, size.instances))
    larger_first = [x.accuracy(-np.count_nonzero(x.children.tokens, axis=(1, 2))) for x in cases]
    rankings = {
        "size: larger first": larger_first,
        "size: smaller first": [1 - accuracy for accuracy in larger_first],
        "nearest neighbour": [case.accuracy(case.knn) for case in cases],
    }
    for changes in VARIANTS if part == "tuning" and not options.tiny else VARIANTS[:1]:
        name = " ".join(f"{key}={value}" for key, value in changes.items()) or "default"
        rankings[f"encoder: {name}"] = _accuracies(changes, cases, options)
    rows = []
    for ranking, accuracies in rankings.items():
        mean, error = mean_and_error(accuracies, size.runs)
        rows.append({"runs": part, "ranking": ranking, "accuracy": mean, "standard_error": error})
    options.results.replace(FILE, rows, runs=part)


def table(options: Options) -> str:
    """Lists the recorded accuracies."""
    lines = [[*row.values()] for row in options.results.rows(FILE)]
    return joined([[["runs", "ranking", "accuracy", "standard error"], *lines]])
