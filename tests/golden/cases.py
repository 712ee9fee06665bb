"""Small runs whose results are pinned: every preset, and every value of every method key.

They use public names only, so that a released commit can record them; see `record.py`.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import bertgp_jax
from bertgp_jax.estimators import EvolvedTreeClassifier, SymbolicClassifier, SymbolicRegressor

HERE = Path(__file__).parent
SAMPLES = HERE.parent / "samples"
RECORDED = json.loads((HERE / "results.json").read_text())
GENERATIONS = 3
SMALL = {"shop.jobs": 40, "test_instances": 12, "trial_instances": 6, "generations": GENERATIONS}
SMALL |= {"population_size": 12, "elites": 4, "trees.max_nodes": 15, "screening.situations": 5}
SMALL |= {"encoder.width": 8, "encoder.feed_forward": 8, "encoder.steps": 2, "instances": 2}
SMALL |= {"ensemble.members": 2, "features.voters": 3, "features.generations": 2}
HORIZON = {"horizon": GENERATIONS}

PRESETS = {
    "gp": {},
    "knn_gp": {},
    "bert_ssgp": {},
    "quick": {},
    "best": {"validation_instances": 6},
    "short": {"validation_instances": 6},
    "pareto": HORIZON,
}
METHODS = {
    "niches": {"ensemble.method": "niches", "size.control": "tarpeian"}
    | {"complexity": "expressional"},
    "boosting": {"ensemble.method": "boosting", "size.control": "waiting_room", **HORIZON}
    | {"dimensions.control": "culling"},
    "coevolution": {"ensemble.method": "coevolution", "size.control": "double_tournament"}
    | {"dimensions.control": "penalty"},
    "bagging": {"ensemble.method": "bagging", "size.control": "linear", "complexity": "depth"}
    | {"trees.look_ahead": True, "trees.constants": (-2, 2), **HORIZON},
    "typed": {"pareto.method": "alpha", "pareto.schedule": "cosine", **HORIZON}
    | {"dimensions.control": "typed", "size.control": "equalisation", "guidance.utilisation": 0.8},
    "archive": {"pareto.method": "nsga2", "niching.method": "archive", "complexity": "terminals"}
    | {"size.control": "lexicographic", "guidance.utilisation": 0.5}
    | {"guidance.scores": "random", "guidance.tree": "lowest"},
    "spea2": {"pareto.method": "spea2", "niching.method": "clearing"}
    | {"screening.surrogate": "knn", "screening.memory": 2, "complexity": "operator_weights"},
    "two_stage": {"features.selection": "two_stage", "features.adaptation": "mimic"}
    | {"simplify.methods": ("signs", "numerical", "phenotypic"), "simplify.every": 2},
    "voting": {"features.selection": "voting", "features.adaptation": "replace"}
    | {"ensemble.method": "roles", "simplify.methods": ("algebraic",)},
    "open_problems": {"screening.surrogate": "encoder", "screening.likeness": "embedding"}
    | {"encoder.memory": 2, "proposer.steps": 1, "guidance.utilisation": 0.5},
    "adaptive": {"pareto.method": "alpha", "pareto.schedule": "adaptive", "batching": "vmap"}
    | {"complexity": "dimension_gap", "initial_rules": (("PT + WIQ", "EDD"),)},
}
RUNS = {name: (name, changes) for name, changes in PRESETS.items()}
RUNS |= {name: ("gp", changes) for name, changes in METHODS.items()}
RUNS["plug-ins"] = (
    str(SAMPLES / "plugins_v1.py"),
    {"pareto.method": "alpha", "pareto.schedule": "linear", **HORIZON},
)


def config_of(name, **changes):
    source, own = RUNS[name]
    return bertgp_jax.get_config(source, SMALL | own | changes)


def pinned(result):
    """What a run found. Its times and training losses depend on the processor, and are left out."""
    found = ("routing", "sequencing", "simulations", "members", "unsimplified")
    each_generation = ("routing", "sequencing", "simulations", "mean_nodes")
    return {name: getattr(result, name) for name in (*found, "selected_terminals")} | {
        "test_objective": round(result.test_objective, 6),
        "front": [[point["routing"], point["sequencing"]] for point in result.front],
        "history": [[row[name] for name in each_generation] for row in result.history],
    }


def resumed_sample(scratch):
    """The stored sweep's run, taken one generation further."""
    (run,) = shutil.copytree(SAMPLES / "sweep_v1", scratch / "sweep").glob("runs/*/*/seed-0")
    settings = {"generations": 2, "population_size": 4, "elites": 1, "test_instances": 5}
    settings |= {"trees.max_nodes": 7, "screening.situations": 2, "encoder.width": 8}
    settings |= {"encoder.feed_forward": 8, "encoder.steps": 2}
    return bertgp_jax.run(bertgp_jax.get_config("quick", settings), run, progress=False)


# Fitted constants and a long-trained encoder round differently on each processor, and searches then
# part. These have neither.
_FORMULAS = {"constant_steps": 0, "functions": "+,-,*", "max_nodes": 9}
FITS = {
    "formula": (SymbolicRegressor, _FORMULAS | {"size_control": "tarpeian"}),
    "classes": (SymbolicClassifier, _FORMULAS | {"size_control": "lexicographic"}),
    "tree": (EvolvedTreeClassifier, {"feature_selection": "permutation", "selection_runs": 2}),
    "small tree": (EvolvedTreeClassifier, {"size_control": "double_tournament", "max_splits": 3}),
    "spea2 tree": (EvolvedTreeClassifier, {"size_control": "spea2"}),
}


def fitted(name):
    """Each model of the front, by its size and its error to three digits."""
    X = np.random.default_rng(0).uniform(-2, 2, (90, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2] + np.sin(3 * X[:, 0])
    kind, settings = FITS[name]
    target = y if kind is SymbolicRegressor else np.digitize(y, [-1, 1])
    found = kind(population_size=20, generations=3, random_state=1, **settings).fit(X, target)
    return [[model.size, float(f"{model.error:.3g}"), model.columns] for model in found.front_]
