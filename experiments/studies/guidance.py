"""Whether signed node scores guide better than none, or random ones; see docs/beyond.md."""

from typing import Any

from bertgp_jax import Method, Sweep
from bertgp_jax.reports import comparison
from experiments.plugins.signed_encoder import SignedEncoder
from experiments.studies.common.markdown import changes_table, joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import record, sweep_of

FILE = "guidance.csv"


def _guided_by(scores: str, **more: Any) -> Method:
    return Method("knn_gp", {"guidance.utilisation": 0.8, "guidance.scores": scores, **more})


def _encoder(steps: int, layers: int) -> Method:
    sizes = {"encoder.steps": steps, "encoder.layers": layers, "encoder.learning_rate": 0.003}
    return _guided_by("signed", plugins=(SignedEncoder,), **sizes)


def _sweep(methods: dict[str, Any], scenario: str) -> Sweep:
    settings = {"trees.max_nodes": 31, "checkpoint_seconds": 60}
    return sweep_of(methods, [scenario], range(1000, 1200), settings)


_RIVALS = {"KNN-GP": "knn_gp", "random": _guided_by("random"), "consensus": _guided_by("consensus")}
SWEEPS = {
    "HH": _sweep(_RIVALS, "HH"),
    "encoder": _sweep({"encoder, 5 steps": _encoder(5, 1)}, "HH"),
    "larger": _sweep({"encoder, 2 layers, 15 steps": _encoder(15, 2)}, "HH"),
    "LL": _sweep(_RIVALS, "LL"),
}
PARTS = [*SWEEPS]


def run(part: str, options: Options) -> None:
    """Runs a part's sweep and records it."""
    record(SWEEPS[part], part, FILE, options)


def table(options: Options) -> str:
    """Compares each scenario's methods with no guidance, and with random guidance."""
    shown = []
    for scenario in ("HH", "LL"):
        runs = [run for run in options.results.runs(FILE) if run["problem"] == scenario]
        for reference in ("KNN-GP", "random"):
            summary = comparison.summarise(runs, reference)
            if changes := joined([changes_table(summary), comparison.significance_table(summary)]):
                shown += [f"Against {reference}", changes]
        if runs:
            shown.append(joined([comparison.main_table(summary), comparison.costs_table(summary)]))
    return "\n\n".join(shown)
