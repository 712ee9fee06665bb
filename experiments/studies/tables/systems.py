"""The tutorial's other systems on tables, each beside its obvious peer, on held-out rows."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.manifold import trustworthiness
from sklearn.model_selection import train_test_split
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import bertgp_jax
from bertgp_jax.analysis.neural_gas import grown
from bertgp_jax.estimators import (
    EvolvedTreeClassifier,
    RuleClassifier,
    SymbolicEmbedding,
    SymbolicFeatures,
    SymbolicRegressor,
)
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import evaluator_for
from bertgp_jax.runs.store import folder, trail

Rows = list[dict[str, Any]]
UNITS = {"m": "kg", "v": "m/s", "h": "m", "g": "m/s^2"}
FORMULAS: dict[str, Callable[..., Any]] = {
    "plain": SymbolicRegressor,
    "linear GP": lambda **x: SymbolicRegressor(genome="linear", **x),
    "rational": lambda **x: SymbolicRegressor(grammar="rational", **x),
    "CAFFEINE": lambda **x: SymbolicRegressor(grammar="caffeine", **x),
    "culling": lambda **x: SymbolicRegressor(units=UNITS, target_unit="J", **x),
    "penalty": lambda **x: SymbolicRegressor(
        units=UNITS, target_unit="J", unit_control="penalty", **x
    ),
    "monotonic": lambda **x: SymbolicRegressor(monotonic_cst=[1] * 4, **x),
    "nonlinearity": lambda **x: SymbolicRegressor(complexity="nonlinearity", **x),
    "SRM": lambda **x: SymbolicRegressor(fitness="srm", **x),
    "features": lambda **x: make_pipeline(SymbolicFeatures(units=UNITS, **x), LinearRegression()),
    "linear model": lambda **x: LinearRegression(),
    "cubic lasso": lambda **x: make_pipeline(
        PolynomialFeatures(3), StandardScaler(), LassoCV(max_iter=20_000)
    ),
    "monotonic boosting": lambda **x: HistGradientBoostingRegressor(
        monotonic_cst=[1] * 4, min_samples_leaf=3
    ),
}
CLASSIFIERS: dict[str, Callable[..., Any]] = {
    "CART": DecisionTreeClassifier,
    "CART, 8 splits": lambda **x: DecisionTreeClassifier(max_leaf_nodes=9, **x),
    "rules": RuleClassifier,
    "16 rules": lambda **x: RuleClassifier(max_rules=16, **x),
    "tree": EvolvedTreeClassifier,
    "logic": lambda **x: EvolvedTreeClassifier(logic=True, **x),
    "3 variables": lambda **x: EvolvedTreeClassifier(max_variables=3, **x),
    "multiway": lambda **x: EvolvedTreeClassifier(multiway=True, **x),
}
SETS = ("iris", "wine", "breast_cancer", "digits", "nominal iris")
_ONLY = {"16 rules": "digits", "multiway": "nominal iris"}
JOBS: dict[str, list[tuple[str, str, int]]] = {
    "formulas": [*itertools.product(["energy"], FORMULAS, range(5))],
    "classes": [
        x for x in itertools.product(SETS, CLASSIFIERS, range(5)) if _ONLY.get(x[1], x[0]) == x[0]
    ],
    "maps": [*itertools.product(["digits"], ("PCA", "neighbours", "tsne"), range(3))],
    "explanations": [*itertools.product(["contrast", "map"], [""], range(3))],
}


def formulas(problem: str, method: str, seed: int) -> Rows:
    """Measures 1 - R² against the true energy, from 50 rows with noise of a fifth of its spread."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 5, (2050, 4)), columns=[*UNITS])
    y = X.m * X.v**2 / 2 + X.m * X.g * X.h
    noisy = y[:50] + rng.normal(0, y.std() / 5, 50)
    fitted = FORMULAS[method](random_state=seed).fit(X[:50], noisy)
    return [_row(method, fitted, 1 - fitted.score(X[50:], y[50:]))]


def classes(problem: str, method: str, seed: int) -> Rows:
    """Measures accuracy on 30% of the rows. A nominal set has each column cut into four ranges."""
    X, y = getattr(datasets, f"load_{problem.split()[-1]}")(return_X_y=True, as_frame=True)
    if problem.startswith("nominal"):
        X = X.apply(lambda column: pd.cut(column, 4, labels=[*"abcd"]))
        X = pd.get_dummies(X) if method.startswith("CART") else X
    train, test, known, truth = train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y)
    fitted = CLASSIFIERS[method](random_state=seed).fit(train, known)
    return [_row(method, fitted, fitted.score(test, truth))]


def maps(problem: str, method: str, seed: int) -> Rows:
    """Measures a map's trustworthiness, and the share of 10 neighbours kept, on unseen rows."""
    train, test = train_test_split(datasets.load_digits().data, test_size=0.3, random_state=seed)
    fitted = PCA(2) if method == "PCA" else SymbolicEmbedding(objective=method, random_state=seed)
    places = fitted.fit(train).transform(test)
    kept = kneighbors_graph(test, 10).multiply(kneighbors_graph(places, 10)).sum() / len(test) / 10
    scores = {"trustworthiness": trustworthiness(test, places), "neighbours kept": kept}
    return [_row(method, fitted, score) | {"problem": name} for name, score in scores.items()]


def explanations(problem: str, method: str, seed: int) -> Rows:
    """Measures an explanation beside its peer. Lower is better.

    For `map`, the score is the mean distance from a run's champions to their nearest units, beside
    k-means. For `contrast`, it is how far a row must move to change its class, in shares of the
    columns' ranges, beside the nearest row of another class.
    """
    if problem == "map":
        with tempfile.TemporaryDirectory() as name:
            config = bertgp_jax.get_config("knn_gp", {"seed": seed, "test_instances": 10})
            bertgp_jax.run(config, name, progress=False)
            task = (setup := resolve(config)).task
            rows = trail.read(Path(name, folder.TRAIL), task.roles, config.generations)
        rules = [task.read([row[role] for role in task.roles]) for row in rows]
        points = task.behaviours(evaluator_for(setup), rules)
        units = {"ours": (own := grown(points, trail.UNITS).units)}
        units["peer"] = KMeans(len(own), random_state=seed).fit(points).cluster_centers_
        return [
            {"method": k, "score": cdist(points, x).min(axis=1).mean()} for k, x in units.items()
        ]
    X, y = datasets.load_wine(return_X_y=True)
    forest = RandomForestClassifier(random_state=seed).fit(X, y)
    ours, nearest, scaled = [], [], X / np.ptp(X, axis=0)
    for i in np.random.default_rng(seed).choice(len(X), 20, replace=False):
        if changes := bertgp_jax.explain_contrast(forest.predict, X[i], X).changes:
            ours.append(changes[0].effort)
            nearest.append(abs(scaled[y != y[i]] - scaled[i]).sum(axis=1).min())
    scores = {"ours": np.mean(ours), "peer": np.mean(nearest), "rows that turn": len(ours) / 20}
    return [{"method": name, "score": float(score)} for name, score in scores.items()]


def _row(method: str, fitted: Any, score: float) -> dict[str, Any]:
    size = fitted.model_.size if hasattr(fitted, "model_") else np.nan
    size = fitted.get_n_leaves() - 1 if hasattr(fitted, "tree_") else size
    return {"method": method, "score": float(score), "size": size}
