"""Objectives relative to reference rules: `relative_<objective>`, at which those rules score 1.

A cost is divided by the reference's mean on the same instances. Where that mean is 0, or not
finite, the cost stays as it is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

PREFIX = "relative_"


def plain(names: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """Strips the prefix from each name, unless a `known` objective has that very name."""
    return tuple(name if name in known else name.removeprefix(PREFIX) for name in names)


def divisors(reference: Any, is_relative: np.ndarray, numpy: Any = np) -> Any:
    """`[M]` What each objective is divided by.

    Args:
        reference: `[instances, M]` The reference rules' costs.
        is_relative: `[M]` Whether each objective is relative.
        numpy: The module to compute with: NumPy or `jax.numpy`.
    """
    mean = abs(reference.mean(axis=0))
    return numpy.where(is_relative & (mean > 0) & numpy.isfinite(mean), mean, 1)
