import numpy as np
import pytest
from scipy import stats

from bertgp_jax.reports import attention, comparison, statistics, tables
from bertgp_jax.reports.latex import latex_text


def test_the_rank_sum_test_by_hand():
    # Of the 70 ways to split eight ranks in half, two are this extreme.
    worse = statistics.compare([5, 6, 7, 8], [1, 2, 3, 4])
    assert (worse.p, worse.a12, worse.mark()) == (pytest.approx(2 / 70), 1, "+")
    assert statistics.compare([1, 2, 3, 4], [5, 6, 7, 8]).mark() == "−"
    assert statistics.compare([1, 1], [1, 1]) == (1, 0.5, 2 / 6)
    assert statistics.compare([1, 3, 5, 7], [2, 4, 6, 8]).mark() == "≈"


def test_a_test_that_could_not_have_been_significant_says_so():
    assert statistics.compare([4, 5, 6], [1, 2, 3]).mark() == "too few seeds"
    assert statistics.compare([4, 5, 6, 7, 8], [1, 2, 3]).mark() == "+"
    marks = [statistics.compare_with_value(9, range(n)).mark() for n in (5, 6)]
    assert marks == ["too few seeds", "+"]
    twice = statistics.adjusted([statistics.compare([5, 6, 7, 8], [1, 2, 3, 4])] * 2)
    assert [test.mark() for test in twice] == ["too few seeds"] * 2  # 2 × 2 / 70 is above 0.05


def test_columns_share_a_heading_that_is_alike():
    rows = [["", "a&b", "a&b", "c", ""], ["method", "first", "second", "first", "rank"]]
    assert tables.aligned(rows, 2).splitlines()[0] == "        ---- a&b ----      c"
    top = r" & \multicolumn{2}{c}{a\&b} & c &  \\ \cmidrule(lr){2-3}"
    assert tables.latex(rows, 2).splitlines()[2] == top


@pytest.mark.parametrize("seed", range(5))
def test_small_samples_with_ties_get_the_exact_p(seed):
    assert statistics.compare([2, 2, 2], [1, 1, 1]).p == pytest.approx(0.1)
    first, second = np.split(np.random.default_rng(seed).integers(4, size=9), [5])
    counted = stats.mannwhitneyu(first, second, method=stats.PermutationMethod())
    assert statistics.compare(first, second).p == pytest.approx(counted.pvalue)


def test_holm_by_hand():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_friedman_on_the_papers_table():
    means = [[831, 794, 729], [346, 306, 290], [1847, 1684, 1662], [779, 698, 725]]
    # Of the 6^4 ways to rank the blocks, 54 reach the statistic of 6.5.
    assert statistics.friedman(means) == ([3, 1.75, 1.25], 4, pytest.approx(54 / 6**4))
    assert statistics.friedman([[1, 2], [2, 1]]).p is None
    assert statistics.friedman([[1, 1, 1]] * 2).p == 1


def test_the_table_marks_methods_against_the_reference_and_shows_gaps():
    cells = {("A", "X"): [5, 6, 7, 8], ("B", "X"): [1, 2, 3, 4], ("A", "Y"): [2]}
    runs = [
        {"method": method, "problem": problem, "seed": seed, "test_objective": value}
        | {"nodes": 3, "simulations": 10, "seconds": 1.0}
        for (method, problem), values in cells.items()
        for seed, value in enumerate(values)
    ]
    summary = comparison.summarise(runs, "B")
    ranks = comparison.rankings(runs, summary)
    assert comparison.main_table(summary, ranks["problems"]) == [
        ["method", "X", "Y", "rank"],
        ["A", "6.50 (1.29) (+)", "2.00 (n/a)", "2.00"],
        ["B", "2.50 (1.29)", "-", "1.00"],
    ]
    assert [ranking.blocks for ranking in ranks.values()] == [1, 4]


def test_labels_stay_text():
    table = [["name"], [r"<b>a|b_1 \input $5"]]
    assert r"&lt;b>a\|b_1 \\input $5" in tables.markdown(table)
    assert r"$<$b$>$a$|$b\_1 \textbackslash{}input \$5" in tables.latex(table)


def test_greek_letters_and_signs_become_latex_commands():
    written = "ΔT ≤ 5 k\N{OHM SIGN}, CO₂ in m⁻¹ at 20 ℃, é"
    assert latex_text(written) == (
        r"$\Delta$T $\leq$ 5 k$\Omega$, CO\textsubscript{2} in m\textsuperscript{$-$}¹ at 20 °C, é"
    )
    alphabet = "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)]))
    assert latex_text(alphabet).isascii()
    assert latex_text("\N{FULLWIDTH PERCENT SIGN}") == r"\%"


def test_shares_of_attention_by_hand():
    weights = np.array([[[0.5, 0.25, 0.25], [0, 1, 0], [0.75, 0, 0.25]]])
    (head,) = attention.shares(
        attention.Attention(
            "abc", np.array([1, 1, 2]), {"routing": 1, "sequencing": 2}, weights, None
        )
    )
    assert (head["within"], head["within_if_even"]) == pytest.approx((1.75 / 3, 5 / 9))
    assert (head["routing_to_sequencing"], head["sequencing_to_routing"]) == (0.5 / 3, 0.25)
