"""What attention gains over KNN-GP, on enough seeds to tell; see docs/results.md.

The scenarios, seeds, comparisons and statistics here were fixed before any of these runs. HH and HL
are the scenarios on which the paper reports its largest gains, of 8% and 5%. The first comparison
on HH is the main one. The large encoder's training was chosen on other runs, by how well it
orders the generation that it is trained on. Its number of seeds is the one exception: it was raised
to the other methods' 200 when the results of the first 40 were known.
"""

from scipy import stats

from bertgp_jax import Method
from bertgp_jax.reports import comparison
from experiments.studies.common.markdown import joined, paired_change
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import record, sweep_of

FILE = "gain.csv"
SEEDS = range(5000, 5200)
LARGE_ENCODER = {
    "encoder.layers": 3,
    "encoder.width": 64,
    "encoder.feed_forward": 128,
    "encoder.steps": 100,
    "encoder.learning_rate": 0.003,
}
_METHODS = {
    "KNN-GP": "knn_gp",
    "random scores": Method("bert_ssgp", {"guidance.scores": "random"}),
    "BERT-SSGP": "bert_ssgp",
}
SWEEPS = {
    "HH": sweep_of(_METHODS, ["HH"], SEEDS),
    "HL": sweep_of(_METHODS, ["HL"], SEEDS),
    "large": sweep_of({"large encoder": Method("bert_ssgp", LARGE_ENCODER)}, ["HH"], SEEDS),
}
PARTS = [*SWEEPS]
COMPARISONS = (
    ("BERT-SSGP", "KNN-GP"),
    ("BERT-SSGP", "random scores"),
    ("random scores", "KNN-GP"),
    ("large encoder", "KNN-GP"),
    ("large encoder", "BERT-SSGP"),
)
"""Each is a method, and the baseline that it is compared with on the seeds that both have."""


def run(part: str, options: Options) -> None:
    """Runs a part's sweep and records it."""
    record(SWEEPS[part], part, FILE, options)


def table(options: Options) -> str:
    """Gives each method's results, and then each comparison's changes with their intervals."""
    runs = options.results.runs(FILE)
    cells = {cell: {x["seed"]: x for x in own} for cell, own in comparison.grouped(runs).items()}
    changes = [["method", "against", "problem", "seeds", "mean", "geometric mean", "nodes"]]
    for problem in comparison.distinct(runs, "problem"):
        for names in COMPARISONS:
            sides = [cells.get((name, problem), {}) for name in names]
            if not (seeds := sorted(sides[0].keys() & sides[1].keys())):
                continue
            tests, nodes = (
                [[side[seed][column] for seed in seeds] for side in sides]
                for column in ("test_objective", "nodes")
            )
            effects = (
                paired_change(tests[0], tests[1]),
                paired_change(tests[0], tests[1], stats.gmean),
            )
            changes.append(
                [*names, problem, str(len(seeds)), *effects, paired_change(nodes[0], nodes[1])]
            )
    summary = comparison.summarise(runs, "KNN-GP")
    return joined([comparison.main_table(summary), comparison.costs_table(summary), changes])
