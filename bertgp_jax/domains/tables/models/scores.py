"""How well predictions match the truth. Classes are numbers from 0."""

import numpy as np

Weights = np.ndarray | None


def r_squared(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the variance that is explained; for a constant truth, 1 or 0."""
    error = squared_error(truth, predicted)
    if not np.ptp(truth) or not truth.var():
        return float(np.allclose(truth, predicted, rtol=1e-6))
    return 1 - error / float(truth.var())


def squared_error(truth: np.ndarray, predicted: np.ndarray, weights: Weights = None) -> float:
    """The mean squared error; inf if a prediction is not finite."""
    with np.errstate(all="ignore"):
        error = float(np.average((truth - predicted) ** 2, weights=weights))
    return error if error == error else np.inf


def log_loss(labels: np.ndarray, chances: np.ndarray, weights: Weights = None) -> float:
    """The mean negative logarithm of the true class's chance, from `[rows, classes]` chances."""
    own = np.maximum(chances[np.arange(len(labels)), labels], 1e-15)
    return float(np.average(-np.log(own), weights=weights))


def macro_f1(labels: np.ndarray, predicted: np.ndarray, weights: Weights = None) -> float:
    """The mean F1 of the classes that occur in the labels or in the predictions."""
    count = max(labels.max(), predicted.max()) + 1
    right = np.bincount(labels, (labels == predicted) * (1 if weights is None else weights), count)
    both = np.bincount(labels, weights, count) + np.bincount(predicted, weights, count)
    return float((2 * right[both > 0] / both[both > 0]).mean())


def shuffled(seed: int, count: int, labels: np.ndarray | None = None) -> np.ndarray:
    """A random order of rows. With `labels`, every prefix of it has the classes in proportion.

    The order begins with one row of each class.
    """
    order = np.random.default_rng(seed).permutation(count)
    if labels is None:
        return order
    progress = np.empty(count)
    for label in np.unique(labels):
        own = labels[order] == label
        progress[own] = np.arange(own.sum()) / own.sum()
    return order[progress.argsort(kind="stable")]


def held_out_split(
    seed: int, count: int, share: float, labels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Splits the rows' indices into those to train on, with every class, and a held-out share."""
    order, least = shuffled(seed, count, labels), 1 if labels is None else len(np.unique(labels))
    kept = max(count - round(share * count), least)
    return order[:kept], order[kept:]
