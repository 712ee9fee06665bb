"""Every method for readable rules beside plain GP, at one budget; see docs/explainable.md.

    python -m experiments.explainable --workdir=runs/explainable

It resumes after any interruption, writes results/explainable.csv, and prints the page's table.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from bertgp_jax import Method, Result, Sweep
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.genomes.tree.dimensions import clashes
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import statistics
from bertgp_jax.reports.tables import markdown
from bertgp_jax.sweeps.store import read_manifest
from experiments.parts import RESULTS, complete

OUT = RESULTS / "explainable.csv"
SCENARIOS = ("HH", "LH")
BUDGET = {"population_size": 100, "instances": 4}
"""With 50 generations after the first: 20,400 simulations. Methods with stages share them out."""

_FRONT = {"elites": 30}
_ALPHA = _FRONT | {"pareto.method": "alpha"}
_TWO_STAGE = {"features.selection": "two_stage", "features.generations": 24, "generations": 25}
_MEMBERS = {"trees.max_depth": 4, "trees.initial_depth": (1, 4)}
METHODS: dict[str, dict[str, Any]] = {
    "plain GP": {},
    "13 nodes a tree": {"trees.max_nodes": 13},
    "Tarpeian": {"size.control": "tarpeian"},
    "linear parsimony": {"size.control": "linear"},
    "lexicographic parsimony": {"size.control": "lexicographic"},
    "double tournament": {"size.control": "double_tournament"},
    "waiting room": {"size.control": "waiting_room"},
    "operator equalisation": {"size.control": "equalisation"},
    "NSGA-II": _FRONT | {"pareto.method": "nsga2"},
    "SPEA2": _FRONT | {"pareto.method": "spea2"},
    **{
        f"α-dominance, {name}": _ALPHA | {"pareto.schedule": name}
        for name in ("linear", "sigmoid", "cosine", "adaptive")
    },
    "voting": {"features.selection": "voting", "features.voters": 3}
    | {"features.generations": 9, "generations": 20},
    "two-stage, replace": _TWO_STAGE | {"features.adaptation": "replace"},
    "two-stage, mimic": _TWO_STAGE | {"features.adaptation": "mimic"},
    "dimension culling": {"dimensions.control": "culling"},
    "dimension penalty": {"dimensions.control": "penalty"},
    "typed": {"dimensions.control": "typed"},
    "exact simplification": {"simplify.methods": ("signs",)},
    "and numerical, phenotypic": {"simplify.methods": ("signs", "numerical", "phenotypic")},
    "and pruning": {"simplify.methods": ("signs", "numerical", "phenotypic", "pruning")},
    "exact, every 5 generations": {"simplify.methods": ("signs",), "simplify.every": 5},
    "niching GP": {"niching.method": "archive"},
    "bagging": _MEMBERS | {"ensemble.method": "bagging"},
    "boosting": _MEMBERS | {"ensemble.method": "boosting"},
    "co-evolved members": _MEMBERS | {"ensemble.method": "coevolution"},
    "DivNichGP": _MEMBERS | {"ensemble.method": "niches"},
    "co-evolved roles": {"ensemble.method": "roles"},
}
PARTS = {
    "methods": Sweep(
        methods={name: Method("gp", BUDGET | settings) for name, settings in METHODS.items()},
        scenarios=SCENARIOS,
        seeds=10,
        curve_every=0,
    ),
    "presets": Sweep(
        methods={"the preset short": "short"},
        scenarios=SCENARIOS,
        seeds=range(100, 110),  # the preset was tuned on lower seeds, and on validation instances
        curve_every=0,
    ),
}


def measured(workdir: Path) -> list[dict[str, Any]]:
    language, runs = Language(), []
    dimensions = [terminal.dimension for terminal in language.terminals]
    for entry in read_manifest(workdir):
        result = Result.load(workdir / entry.path)
        rules = language.read_pair((result.routing, result.sequencing))
        found = [c for rule in rules for c in clashes(language.primitives, dimensions, rule)]
        runs.append(
            {"method": entry.method, "problem": entry.problem, "seed": entry.seed}
            | {"test_objective": result.test_objective, "nodes": result.nodes}
            | {"terminals": len({name for rule in rules for name in rule.terminals})}
            | {"gap": sum(clash.gap for clash in found), "simulations": result.simulations}
            | {"hypervolume": "" if result.hypervolume is None else round(result.hypervolume, 4)}
        )
    return runs


def table(runs: list[dict[str, Any]]) -> str:
    def column(method: str, key: str, problems: tuple[str, ...] = SCENARIOS) -> list[float]:
        return [r[key] for r in runs if r["method"] == method and r["problem"] in problems]

    rows = [["method", *SCENARIOS, "nodes", "terminals", "gap", "simulations"]]
    for method in dict.fromkeys(run["method"] for run in runs):
        rows.append([method])
        for problem in SCENARIOS:
            own, plain = (column(m, "test_objective", (problem,)) for m in (method, "plain GP"))
            mark = statistics.compare(own, plain).mark().replace("≈", "")
            rows[-1].append(f"{np.mean(own):,.0f} ({np.std(own, ddof=1):,.0f}) {mark}".strip())
        rows[-1] += [f"{np.mean(column(method, key)):.1f}" for key in ("nodes", "terminals", "gap")]
        rows[-1].append(f"{np.mean(column(method, 'simulations')):,.0f}")
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/explainable"))
    workdir, runs = parser.parse_args().workdir, []
    for part, sweep in PARTS.items():
        complete(sweep, workdir / part)
        runs += measured(workdir / part)
    write_atomically(OUT, csv_text(runs))
    print(table(runs))


if __name__ == "__main__":
    main()
