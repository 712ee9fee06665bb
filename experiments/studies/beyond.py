"""The preset `best`, a tuned KNN-GP, and the paper's open problems; see docs/beyond.md.

Every setting was chosen on other seeds, and on validation instances. The recorded seconds include
compiling. The part `large-gp` needs the results of `large`.
"""

import dataclasses
import statistics

from bertgp_jax import InputError, Method, Sweep
from bertgp_jax.reports import comparison
from experiments.studies.common.markdown import changes_table, joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import SCENARIOS, complete, sweep_of

FILE = "beyond.csv"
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
"""The settings with which KNN-GP makes the best use of 5,100 simulations."""
KEPT_ENCODER = {"encoder.memory": 10, "encoder.steps": 5, "encoder.learning_rate": 0.003}
PLAIN_GP = Method("gp", {"population_size": 200, "generations": 1000})
SWEEPS = {
    "best": sweep_of({"best": "best"}, SCENARIOS, range(100, 110)),
    "look-ahead": sweep_of(
        {"with look-ahead": Method("best", {"trees.look_ahead": True})}, SCENARIOS, range(100, 105)
    ),
    "large": sweep_of({"best": "best"}, ("large",), range(100, 105)),
    "large-gp": sweep_of({"plain GP": PLAIN_GP}, ("large",), range(100, 105)),
    "options": sweep_of(
        {
            "BERT-SSGP": "bert_ssgp",  # run again, so that all seconds are one processor's
            "proposed subtrees": Method("bert_ssgp", {"proposer.steps": 3}),
            "embedding likeness": Method(
                "bert_ssgp", {"screening.likeness": "embedding", "screening.radius": 0.05}
            ),
            "kept encoder": Method("bert_ssgp", KEPT_ENCODER),
        },
        ("HH",),
        range(30),
    ),
    "genomes": sweep_of(
        {
            "KNN-GP": "knn_gp",
            "linear GP": Method("knn_gp", {"genome": "linear"}),
            "rational grammar": Method("knn_gp", {"trees.grammar": "rational"}),
        },
        ("HH",),
        range(300, 330),
    ),
    "tuned": sweep_of(
        {
            "KNN-GP": "knn_gp",
            "tuned KNN-GP": Method("knn_gp", TUNED),
            "tuned KNN-GP, longer": Method("knn_gp", TUNED | {"generations": 200}),
        },
        SCENARIOS,
        range(200, 230),
    ),
}
PARTS = [*SWEEPS]


def _with_time_of_best(sweep: Sweep, options: Options) -> Sweep:
    """Limits the sweep's searches to the median time of a whole run of `best` on `large`."""
    runs = options.results.runs(FILE, "large")
    if not runs:
        raise InputError("run the part `large` first: its seconds are the time limit of plain GP")
    seconds = float(round(statistics.median(run["seconds"] for run in runs)))
    return dataclasses.replace(sweep, settings={"time_limit": seconds})


def run(part: str, options: Options) -> None:
    """Runs a part's sweep and records it."""
    sweep = _with_time_of_best(SWEEPS[part], options) if part == "large-gp" else SWEEPS[part]
    rows = [x.row(part) | {"seconds": x.result.seconds} for x in complete(sweep, part, options)]
    options.results.replace(FILE, rows, part=part)


def table(options: Options) -> str:
    """Compares each group of parts with its reference method."""
    shown = []
    for reference, parts, first_table in (
        ("best", ("best", "look-ahead"), comparison.main_table),
        ("best", ("large", "large-gp"), comparison.main_table),
        ("BERT-SSGP", ("options",), changes_table),
        ("KNN-GP", ("genomes",), comparison.main_table),
        ("KNN-GP", ("tuned",), changes_table),
        ("tuned KNN-GP", ("tuned",), changes_table),
    ):
        summary = comparison.summarise(options.results.runs(FILE, *parts), reference)
        makers = (first_table, comparison.costs_table, comparison.significance_table)
        shown += [make(summary) for make in makers]
    return joined(shown)
