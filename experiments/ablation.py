"""Which of the extended terminals matter; see docs/foresight.md.

    python -m experiments.ablation --workdir=runs/ablation

Each run is offered about half of them, by a Plackett-Burman design on HH and its mirror image on
LL. So all the runs measure every terminal's effect. All are judged on validation instances.
"""

import argparse
import csv
import multiprocessing
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import circulant

import bertgp_jax
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS
from bertgp_jax.domains.jobshop.terminals.extended import EXTENDED
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports.tables import markdown
from experiments.parts import RESULTS

TABLE = RESULTS / "ablation.csv"
NAMES = np.array([name for name in EXTENDED if name != "WRISK"])
_SQUARES = np.isin(np.arange(19), np.arange(19) ** 2 % 19)
DESIGN = np.vstack([circulant(_SQUARES), np.zeros(19, bool)])[:, : len(NAMES)]
"""Paley's: in its 20 rows, any two columns take each of the four combinations five times."""
SMALL = {"population_size": 200, "generations": 50, "instances": 8, "validation_instances": 200}
SCENARIOS = "HH", "LL"


def _runs(workdir: Path, scenario: str, offered: str, seeds: range) -> list[dict[str, Any]]:
    found = []
    terminals = (*(name for name in TERMINALS if name != "W"), *offered.split())
    settings = SMALL | {"trees.terminals": terminals, "simplify.methods": (), "test_instances": 125}
    for seed in seeds:
        config = bertgp_jax.get_config(f"best:{scenario}", settings | {"seed": seed})
        rules = bertgp_jax.run(
            config, workdir / f"{scenario}-{seed} {offered}".strip(), progress=False
        ).rules
        seen = bertgp_jax.evaluate(config, *rules.values(), split="validation", instances=4000)
        facts = {"problem": scenario, "seed": seed, "offered": offered}
        found.append(facts | {"validation": round(seen.objectives[seen.objective], 2)})
    return found


def effects() -> str:
    """By least squares on the logarithms, with a level for each scenario."""
    runs = [*csv.DictReader(TABLE.read_text("utf-8").splitlines())]
    has = [np.isin(NAMES, run["offered"].split()) for run in runs]
    X = np.c_[has, [run["problem"] == "HH" for run in runs], np.ones(len(runs))]
    slopes, (squares,), *_ = np.linalg.lstsq(X, np.log([float(x["validation"]) for x in runs]))
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(X) - X.shape[1]))
    order = slopes[: len(NAMES)].argsort()
    rows = [[NAMES[k], f"{np.expm1(slopes[k]):+.1%} ± {100 * errors[k]:.1f}"] for k in order]
    return markdown([["terminal", "effect of offering it"], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/ablation"))
    workdir = parser.parse_args().workdir
    cells = [
        (workdir, scenario, " ".join(NAMES[has == (scenario == "HH")]), range(2 * k, 2 * k + 2))
        for k, has in enumerate(DESIGN)
        for scenario in SCENARIOS
    ]
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=4) as pool:
        found = pool.starmap(_runs, cells, chunksize=1)
    write_atomically(TABLE, csv_text([run for runs in found for run in runs]))
    print(effects())


if __name__ == "__main__":
    main()
