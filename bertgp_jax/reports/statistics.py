"""The tests that compare methods over independent runs. Lower values are better."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

LEVEL = 0.05
EXACT_RUNS, EXACT_BLOCKS = 20, 30
"""The runs of a method, and the blocks, from which the usual approximations replace exact tests."""
TOO_FEW = "too few seeds"
"""The mark of a test that no results could have made significant."""


class Comparison(NamedTuple):
    """A two-sided Wilcoxon rank-sum test of a method against the reference.

    Attributes:
        a12: Vargha and Delaney's effect size: the chance that a run of the reference beats a
            run of the method, ties counting half.
        least_p: The lowest p that this many runs could give.
    """

    p: float
    a12: float
    least_p: float

    def mark(self) -> str:
        """`+` if the reference is significantly better, `−` if worse, else `≈` or `TOO_FEW`."""
        if not self.p < LEVEL:
            return "≈" if self.least_p < LEVEL else TOO_FEW
        return "+" if self.a12 > 0.5 else "−"


def compare(method: Sequence[float], reference: Sequence[float]) -> Comparison:
    """Tests a method's runs against the reference's, by Wilcoxon's rank-sum test."""
    from scipy import stats  # slow to import, and most commands test nothing

    test = stats.mannwhitneyu(method, reference, alternative="two-sided")
    p = 1.0 if math.isnan(test.pvalue) else float(test.pvalue)
    if min(len(method), len(reference)) < EXACT_RUNS:
        p = _exact_p(stats.rankdata([*method, *reference]), len(method))
    orders = math.comb(len(method) + len(reference), len(method))
    return Comparison(p, float(test.statistic) / (len(method) * len(reference)), 2 / orders)


def compare_with_value(value: float, reference: Sequence[float]) -> Comparison:
    """Tests a fixed rule's value against the reference's runs, by Wilcoxon's signed-rank test."""
    from scipy import stats

    gaps = np.array([0.0 if own == value else value - own for own in reference])
    p = float(stats.wilcoxon(np.nan_to_num(gaps)).pvalue) if np.count_nonzero(gaps) > 1 else 1.0
    return Comparison(p, float(np.mean(np.sign(gaps) + 1) / 2), 2 / 2 ** len(gaps))


def _exact_p(ranks: np.ndarray, count: int) -> float:
    """The exact p of the rank sum of the first `count` ranks. SciPy's exact test ignores ties."""
    if np.isnan(ranks).any():
        return 1.0
    doubled = np.rint(2 * ranks).astype(int)  # the rank of a tie can end in a half
    own = min(doubled[:count], doubled[count:], key=len)
    ways = np.zeros((len(own) + 1, len(own) * doubled.max() + 1))  # by how many, and their sum
    ways[0, 0] = 1
    for rank in doubled:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    tail = min(ways[-1, : own.sum() + 1].sum(), ways[-1, own.sum() :].sum())
    return min(2 * tail / ways[-1].sum(), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which SciPy lacks."""
    order = np.argsort(p_values)
    raised = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(raised), 1)[order.argsort()].tolist()


def adjusted(tests: Sequence[Comparison]) -> list[Comparison]:
    """The tests after Holm's adjustment, which also raises the lowest p that each could give."""
    p_values, least = holm([x.p for x in tests]), holm([x.least_p for x in tests])
    return [Comparison(p, x.a12, low) for x, p, low in zip(tests, p_values, least, strict=True)]


class Ranking(NamedTuple):
    """Each method's mean rank over some blocks, and Friedman's p; it needs three methods."""

    mean_ranks: list[float]
    blocks: int
    p: float | None


def friedman(blocks: Sequence[Sequence[float]]) -> Ranking:
    """Runs Friedman's test on `[blocks, methods]` values, ranking the methods within each block."""
    from scipy import stats

    ranks = stats.rankdata(blocks, axis=1)
    p = None
    if ranks.shape[1] >= 3 and len(ranks) >= 2:
        p = float(stats.friedmanchisquare(*ranks.T).pvalue) if np.ptp(ranks) else 1.0
        if len(ranks) < EXACT_BLOCKS and np.ptp(ranks):
            # Exact, where the blocks have no more orders than there are resamples.
            settings: Any = {"n_resamples": 19_999, "rng": np.random.default_rng(0)}
            settings |= {"permutation_type": "samples", "alternative": "greater"}
            p = float(stats.permutation_test([*ranks.T], _spread, **settings).pvalue)
    return Ranking(ranks.mean(axis=0).tolist(), len(ranks), p)


def _spread(*ranks: np.ndarray, axis: int) -> np.ndarray:
    """The sum of the squared rank sums, which rises with Friedman's statistic."""
    return np.sum([own.sum(axis) ** 2 for own in ranks], axis=0)


def mean_and_sd(values: Sequence[float]) -> tuple[float, float]:
    """The mean and the sample standard deviation, which is NaN for a single value."""
    with np.errstate(invalid="ignore"):
        sd = float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
        return float(np.mean(values)), sd


def half_width(values: np.ndarray) -> np.ndarray:
    """The half-width of Student's 95% interval for each column's mean; 0 for a single row."""
    from scipy import stats

    if len(values) < 2:
        return np.zeros(values.shape[1:])
    return stats.sem(values) * stats.t.ppf(1 - LEVEL / 2, len(values) - 1)
