"""The explainers beside CART and a weighted linear fit, on rows that none of them has seen."""

import warnings
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import bertgp_jax
from bertgp_jax.domains.tables.data.columns import frame_of
from bertgp_jax.domains.tables.explainers.mimics import neighbourhood
from bertgp_jax.domains.tables.models.scores import held_out_split, macro_f1, r_squared

GLOBAL = ("iris", "wine", "breast_cancer", "digits")
LOCAL = ("iris", "wine", "breast_cancer", "diabetes")
BLACK_BOXES = ("forest", "network")
SPLITS = (2, 4, 8, 12)
SCALE, SAMPLES = 0.5, 500


def _black_box(problem: str, seed: int) -> tuple[Any, np.ndarray]:
    name, kind = problem.split(", ")
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    forest, network = RandomForestClassifier, MLPClassifier
    if name == "diabetes":
        forest, network, y = RandomForestRegressor, MLPRegressor, (y - y.mean()) / y.std()
    model = forest(random_state=seed)
    if kind == "network":
        model = make_pipeline(StandardScaler(), network(random_state=seed))
    train, _ = held_out_split(seed + 1000, len(y), 0.5)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X[train], y[train]), X


def globally(problem: str, method: str, seed: int) -> list[dict[str, Any]]:
    """Measures the fidelity of our largest tree within each budget of splits, and of CART's."""
    box, X = _black_box(problem, seed)
    front, labels = bertgp_jax.explain_globally(box.predict, X, seed=seed).front, box.predict(X)
    train, test = held_out_split(seed, len(X), 0.25, labels)  # as the explainer splits them
    rows = []
    for budget in SPLITS:
        model = [each.model for each in front if each.model.size <= budget][-1]
        cart = DecisionTreeClassifier(max_leaf_nodes=budget + 1, random_state=seed)
        cart.fit(X[train], labels[train])
        for name, tree, size in (
            ("GP", model, model.size),
            ("CART", cart, cart.get_n_leaves() - 1),
        ):
            score = macro_f1(labels[test], tree.predict(X[test]))
            rows.append({"method": f"{name}, {budget}", "size": size, "score": score})
    return rows


def locally(problem: str, method: str, seed: int) -> list[dict[str, Any]]:
    """Measures R² around one random row. The linear fit has LIME's kernel, and our samples."""
    box, X = _black_box(problem, seed)
    x, predict = (
        X[np.random.default_rng(seed).integers(len(X))],
        getattr(box, "predict_proba", box.predict),
    )
    ours = bertgp_jax.explain_locally(predict, x, X, scale=SCALE, samples=SAMPLES, seed=seed)
    around = np.stack(neighbourhood([*x], frame_of(X), (), SCALE, 1 + 3 * SAMPLES, seed).values, 1)
    answers, steps = predict(around).reshape(len(around), -1), (around - x) / X.std(axis=0)
    y = answers[:, answers[0].argmax()]
    train, test = np.split(np.arange(1, len(around)), [2 * SAMPLES])
    weights = np.exp(-(steps**2).sum(axis=1) / (2 * 0.75**2 * len(x)))
    line = Ridge().fit(steps[train], y[train], weights[train])
    return [
        {"method": "GPX", "size": ours.model.size, "score": ours.fidelity},
        {
            "method": "linear",
            "size": 4 * len(x) + 1,
            "score": r_squared(y[test], line.predict(steps[test])),
        },
    ]
