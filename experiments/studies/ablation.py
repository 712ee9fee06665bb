"""The effect of offering each extended terminal to a search; see docs/foresight.md.

Each run is offered about half of the terminals, by a Plackett-Burman design on HH and by its
mirror image on LL. So all the runs measure every terminal's effect. They are judged on validation
instances.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import circulant

import bertgp_jax
from bertgp_jax import Sweep
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS
from bertgp_jax.domains.jobshop.terminals.extended import EXTENDED
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import complete, sweep_of

FILE = "ablation.csv"
PARTS = ("HH", "LL")
NAMES = np.array([name for name in EXTENDED if name != "WRISK"])
_SQUARES = np.isin(np.arange(19), np.arange(19) ** 2 % 19)
DESIGN = np.vstack([circulant(_SQUARES), np.zeros(19, bool)])[:, : len(NAMES)]
"""Paley's design. In its 20 rows, any two columns take each of the four combinations five times."""
SMALL_SEARCH = {
    "population_size": 200,
    "generations": 50,
    "instances": 8,
    "validation_instances": 200,
    "test_instances": 125,
    "simplify.methods": (),
}


def _offered(scenario: str, row: int) -> Sequence[str]:
    return NAMES[DESIGN[row] if scenario == "HH" else ~DESIGN[row]].tolist()


def _sweep(scenario: str, row: int) -> Sweep:
    """Returns the sweep of one row of the design. Each row has two seeds of its own."""
    terminals = (*(name for name in TERMINALS if name != "W"), *_offered(scenario, row))
    settings = SMALL_SEARCH | {"trees.terminals": terminals}
    return sweep_of({"best": "best"}, [scenario], [2 * row, 2 * row + 1], settings)


SWEEPS = {(part, row): _sweep(part, row) for part in PARTS for row in range(len(DESIGN))}


def run(part: str, options: Options) -> None:
    """Runs the design on one scenario, and records each run's validation objective."""
    rows = []
    for row in range(1 if options.tiny else len(DESIGN)):
        sweep, offered = SWEEPS[part, row], " ".join(_offered(part, row))
        config = options.config(f"best:{part}", sweep.settings)
        for each in complete(sweep, f"{part}-{row}", options):
            rules, count = each.result.rules.values(), 4 if options.tiny else 4000
            found = bertgp_jax.evaluate(config, *rules, split="validation", instances=count)
            facts = {"problem": part, "seed": each.result.seed, "offered": offered}
            rows.append(facts | {"validation": round(found.objectives[found.objective], 2)})
    options.results.replace(FILE, rows, problem=part)


def table(options: Options) -> str:
    """Fits the effects to the objectives' logarithms, with a level for each scenario.

    If the runs are too few to tell the effects apart, it lists the runs.
    """
    runs = options.results.rows(FILE)
    if len(runs) < 2 * len(DESIGN):
        return joined(
            [[["problem", "seed", "offered", "validation"], *([*x.values()] for x in runs)]]
        )
    offered = [np.isin(NAMES, run["offered"].split()) for run in runs]
    levels = [[run["problem"] == part for run in runs] for part in PARTS]
    X = np.column_stack([offered, *filter(any, levels)]).astype(float)
    slopes, (squares,), *_ = np.linalg.lstsq(X, np.log([float(x["validation"]) for x in runs]))
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(X) - X.shape[1]))
    order = slopes[: len(NAMES)].argsort()
    rows = [[NAMES[k], f"{np.expm1(slopes[k]):+.1%} ± {100 * errors[k]:.1f}"] for k in order]
    return joined([[["terminal", "effect of offering it"], *rows]])
