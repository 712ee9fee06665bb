"""The tests that compare methods over independent runs. Lower values are better."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEVEL = 0.05


class Comparison(NamedTuple):
    """A two-sided Wilcoxon rank-sum test of a method against the reference.

    Attributes:
        a12: Vargha and Delaney's effect size: the chance that a run of the reference beats a
            run of the method, ties counting half.
    """

    p: float
    a12: float

    def mark(self, p: float | None = None) -> str:
        """`+` if the reference is significantly better, `−` if worse, else `≈`, as in the paper."""
        if not (self.p if p is None else p) < LEVEL:
            return "≈"
        return "+" if self.a12 > 0.5 else "−"


def compare(method: Sequence[float], reference: Sequence[float]) -> Comparison:
    from scipy import stats  # slow to import, and most commands test nothing

    test = stats.mannwhitneyu(method, reference, alternative="two-sided")
    p = 1.0 if math.isnan(test.pvalue) else float(test.pvalue)
    return Comparison(p, float(test.statistic) / (len(method) * len(reference)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which SciPy lacks."""
    order = np.argsort(p_values)
    raised = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(raised), 1)[order.argsort()].tolist()


class Ranking(NamedTuple):
    """Each method's mean rank over some blocks, and Friedman's p; it needs three methods."""

    mean_ranks: list[float]
    blocks: int
    p: float | None


def friedman(blocks: Sequence[Sequence[float]]) -> Ranking:
    """Ranks the methods within each row."""
    from scipy import stats

    ranks = stats.rankdata(blocks, axis=1)
    p = None
    if ranks.shape[1] >= 3 and len(ranks) >= 2:
        p = float(stats.friedmanchisquare(*ranks.T).pvalue) if np.ptp(ranks) else 1.0
    return Ranking(ranks.mean(axis=0).tolist(), len(ranks), p)


def mean_and_sd(values: Sequence[float]) -> tuple[float, float]:
    """The standard deviation is the sample's, and NaN for a single value."""
    with np.errstate(invalid="ignore"):
        sd = float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
        return float(np.mean(values)), sd


def half_width(values: np.ndarray) -> np.ndarray:
    """Of Student's 95% interval for the mean of each column; 0 for a single row."""
    from scipy import stats

    if len(values) < 2:
        return np.zeros(values.shape[1:])
    return stats.sem(values) * stats.t.ppf(1 - LEVEL / 2, len(values) - 1)
