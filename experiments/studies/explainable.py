"""Every method for readable rules beside plain GP, at one budget; see docs/explainable.md."""

from typing import Any

import numpy as np

from bertgp_jax import Method
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.genomes.tree.dimensions import clashes
from bertgp_jax.reports import statistics
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import Finished, complete, sweep_of

FILE = "explainable.csv"
SCENARIOS = ("HH", "LH")
BUDGET = {"population_size": 100, "instances": 4}
"""The budget is 20,400 simulations, over 51 generations. A method with stages shares them out."""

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
SWEEPS = {
    "methods": sweep_of(
        {name: Method("gp", BUDGET | settings) for name, settings in METHODS.items()}, SCENARIOS, 10
    ),
    # The preset was tuned on lower seeds, and on validation instances.
    "presets": sweep_of({"the preset short": "short"}, SCENARIOS, range(100, 110)),
}
PARTS = [*SWEEPS]


def _measured(finished: Finished) -> dict[str, Any]:
    """Returns a run's row, with its distinct terminals and its rules' dimension gap."""
    result, language = finished.result, Language()
    dimensions = [terminal.dimension for terminal in language.terminals]
    rules = language.read_pair((result.routing, result.sequencing))
    found = [x for rule in rules for x in clashes(language.primitives, dimensions, rule)]
    return {
        "method": finished.method,
        "problem": finished.problem,
        "seed": result.seed,
        "test_objective": result.test_objective,
        "nodes": result.nodes,
        "terminals": len({name for rule in rules for name in rule.terminals}),
        "gap": sum(clash.gap for clash in found),
        "simulations": result.simulations,
        "hypervolume": "" if result.hypervolume is None else round(result.hypervolume, 4),
    }


def run(part: str, options: Options) -> None:
    """Runs a part's sweep, and records each of its methods."""
    rows = [*map(_measured, complete(SWEEPS[part], part, options))]
    for method in SWEEPS[part].methods:
        own = [row for row in rows if row["method"] == method]
        options.results.replace(FILE, own, method=method)


def table(options: Options) -> str:
    """Gives each method's test objectives, marked where plain GP's differ, and its rules' sizes."""
    runs = options.results.runs(FILE)
    problems = [*dict.fromkeys(run["problem"] for run in runs)]

    def column(method: str, key: str, among: list[str] = problems) -> list[float]:
        return [float(x[key]) for x in runs if x["method"] == method and x["problem"] in among]

    lines = [["method", *problems, "nodes", "terminals", "gap", "simulations"]]
    for method in dict.fromkeys(run["method"] for run in runs):
        line = [method]
        for problem in problems:
            own, plain = (column(m, "test_objective", [problem]) for m in (method, "plain GP"))
            mark = statistics.compare(own, plain).mark() if plain else ""
            mark = mark if mark in ("+", "−") else ""
            line.append(f"{np.mean(own):,.0f} ({np.std(own, ddof=1):,.0f}) {mark}".strip())
        line += [f"{np.mean(column(method, key)):.1f}" for key in ("nodes", "terminals", "gap")]
        lines.append([*line, f"{np.mean(column(method, 'simulations')):,.0f}"])
    return joined([lines])
