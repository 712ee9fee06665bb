"""Do node scores with a sign guide better than none, or random ones? See docs/beyond.md.

    python -m experiments.guidance --workdir=runs/guidance

It resumes after any interruption, replaces each finished part in results/guidance.csv, and prints
the page's table. No other experiment uses its seeds.
"""

import argparse
from pathlib import Path
from typing import Any

from bertgp_jax import Method, Sweep
from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown
from experiments.beyond import changes_table
from experiments.parts import record, recorded
from experiments.signed_encoder import SignedEncoder

TABLE, SEEDS = "guidance.csv", range(1000, 1200)


def guided_by(scores: str, **more: Any) -> Method:
    return Method("knn_gp", {"guidance.utilisation": 0.8, "guidance.scores": scores, **more})


def encoder(steps: int, layers: int) -> Method:
    sizes = {"encoder.steps": steps, "encoder.layers": layers, "encoder.learning_rate": 0.003}
    return guided_by("signed", plugins=(SignedEncoder,), **sizes)


RIVALS = {"KNN-GP": "knn_gp", "random": guided_by("random"), "consensus": guided_by("consensus")}
PARTS: dict[str, tuple[str, dict[str, Any]]] = {
    "HH": ("HH", RIVALS),
    "encoder": ("HH", {"encoder, 5 steps": encoder(5, 1)}),
    "larger": ("HH", {"encoder, 2 layers, 15 steps": encoder(15, 2)}),
    "LL": ("LL", RIVALS),
}


def tables() -> str:
    shown = []
    for scenario in ("HH", "LL"):
        runs = [run for run in recorded(TABLE) if run["problem"] == scenario]
        for reference in ("KNN-GP", "random") if runs else ():
            summary = comparison.summarise(runs, reference)
            makers = (changes_table, comparison.significance_table)
            shown += [f"Against {reference}", *(markdown(make(summary)) for make in makers)]
        if runs:
            shown += map(
                markdown, (comparison.main_table(summary), comparison.costs_table(summary))
            )
    return "\n\n".join(shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/guidance"))
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="run just these")
    arguments = parser.parse_args()
    for part in arguments.only:
        (scenario, methods), path = PARTS[part], arguments.workdir / part
        small = {"trees.max_nodes": 31, "checkpoint_seconds": 60}
        sweep = Sweep(
            methods=methods, scenarios=(scenario,), seeds=SEEDS, settings=small, curve_every=0
        )
        record(TABLE, part, sweep, path)
    print(tables())


if __name__ == "__main__":
    main()
