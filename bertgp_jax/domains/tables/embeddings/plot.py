"""The picture of an embedding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bertgp_jax.domains.tables.models.model import Model
from bertgp_jax.errors import InputError
from bertgp_jax.reports.plots import literal, new_figure

MAX_LABELS = 20
"""More values than these are coloured along a scale."""


def embedding_figure(places: np.ndarray, labels: Any, front: Sequence[Model], shown: Model) -> Any:
    """Draws an embedding's first two axes, coloured by label, beside its front of models.

    Args:
        places: `[rows, axes]` The rows' coordinates.
        labels: `[rows]` The values to colour by, or None.
        front: The models, from the smallest.
        shown: The model that gave the coordinates.
    """
    figure = new_figure(10, 4.5)
    rows, costs = figure.subplots(1, 2, width_ratios=(3, 2))
    x, y = np.c_[places, np.zeros(len(places))][:, :2].T
    labels = np.zeros(len(x)) if labels is None else np.asarray(labels)
    if labels.shape != x.shape:
        raise InputError(f"expected {len(x):,} labels, one for each row")
    names, numbers = np.unique(labels, return_inverse=True)
    if len(names) > MAX_LABELS:
        rows.scatter(x, y, 8, numbers)
    else:
        dots = [rows.scatter(x[numbers == k], y[numbers == k], 8) for k in range(len(names))]
        if len(names) > 1:
            figure.legend(dots, [literal(str(name)) for name in names], loc="outside left center")
    rows.set(xlabel="axis 1", ylabel="axis 2", title=f"The map of {shown.size} nodes")
    costs.plot(*zip(*((m.size, m.error) for m in front), strict=True), "o-", drawstyle="steps-post")
    costs.plot(shown.size, shown.error, "*", markersize=16)
    costs.set(xlabel="nodes", ylabel="cost", title="The front")
    costs.grid(alpha=0.3)
    return figure
