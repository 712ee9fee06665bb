"""Permutation importance, after Chen, Zhang and Xue (IEEE TEVC 21(5), 2017)."""

from collections.abc import Callable

import numpy as np

from bertgp_jax.errors import InputError
from bertgp_jax.tabular.scores import held_out_split

HELD_OUT = 0.3
LearnFn = Callable[[int, np.ndarray, np.ndarray], tuple[list[int], Callable[[np.ndarray], float]]]
"""`learn(seed, training rows, other rows)` fits a model. It gives the inputs that the model reads,
and its error as a function of the other rows' inputs."""


def scaled_importance(
    learn: LearnFn, inputs: np.ndarray, labels: np.ndarray | None, runs: int, seed: int
) -> np.ndarray:
    """For each input, the mean over runs of the rise in error, divided by its standard error.

    A run's rise is on the rows that it held out, when that input is shuffled among them.
    """
    rng, rises = np.random.default_rng(seed), np.zeros((runs, inputs.shape[1]))
    for run, own in enumerate(rng.integers(2**32, size=runs).tolist()):
        train, rest = held_out_split(own, len(inputs), HELD_OUT, labels)
        if len(rest) < 2:
            raise InputError(f"{len(inputs)} rows are too few to select features")
        used, error = learn(own, train, rest)
        base = error(inputs[rest])
        for i in used:
            mixed = inputs[rest]
            mixed[:, i] = rng.permutation(mixed[:, i])
            rises[run, i] = error(mixed) - base
    return scaled(rises)


def scaled(rises: np.ndarray) -> np.ndarray:
    """From `[runs, inputs]` rises. One that is not finite says nothing, and counts as 0."""
    rises = np.where(np.isfinite(rises), rises, 0)
    rises = rises / np.maximum(np.abs(rises).max(axis=0), 1e-300)
    mean, error = rises.mean(axis=0), rises.std(axis=0, ddof=1) / len(rises) ** 0.5
    with np.errstate(all="ignore"):
        return np.where(mean == 0, 0.0, mean / error)
