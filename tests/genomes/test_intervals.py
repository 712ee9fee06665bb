"""Bounds, against samples; and the order of nonlinearity, by hand and against NumPy's series."""

import jax
import numpy as np
import pytest

from bertgp_jax.backend.batching import rows
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree import Trees, dimensions, intervals, nonlinearity
from bertgp_jax.genomes.tree.sampling import TreeSpace, random_tree
from bertgp_jax.genomes.tree.text import to_expression
from bertgp_jax.genomes.values import evaluator

PRIMITIVES = Primitives(("a", "b"), tuple(FORMULA_FUNCTIONS.values()))
RANGES = np.array([[-1.0, 2.0], [0.5, 1.25]])
STATES = intervals.terminal_states(RANGES, np.array([[1.0, 1], [0, 0]]))


def state(rule):
    return intervals.of_expression(rule, dict(zip("ab", STATES, strict=True)), intervals.slopes)


def test_values_and_slopes_lie_within_their_bounds_on_host_and_device():
    space = TreeSpace(PRIMITIVES, 4, 12, (-2, 2), leaf_chance=0.3)

    def one(key):
        tree = random_tree(key, space, (2, 4))
        return tree, intervals.of_tree(PRIMITIVES, tree, jax.numpy.array(STATES), intervals.slopes)

    trees, found = jax.device_get(jax.lax.map(one, jax.random.split(jax.random.key(0), 600)))
    grid = np.meshgrid(np.linspace(*RANGES[0], 301), np.linspace(*RANGES[1], 11))
    values, bounded, close = evaluator(PRIMITIVES, dict(zip("ab", grid, strict=True))), 0, 0
    for i in range(600):
        low, high, _, least, most = own = state(rule := to_expression(PRIMITIVES, rows(trees, i)))
        close += np.allclose(own[:2], found[i, :2], 1e-3, 1e-4, equal_nan=True)
        if np.isfinite(low):
            slopes, slack = np.diff(values(rule)) / 0.01, 1e-9 * (1 + abs(low) + abs(high))
            assert low - slack <= values(rule).min() and values(rule).max() <= high + slack, rule
            assert least - slack <= slopes.min() and slopes.max() <= most + slack, rule
            bounded += 1
    assert bounded > 400 and close > 590


@pytest.mark.parametrize("text", ["1 / a", "sin(log(a))", "tan(a)", "0 * (b / (a - b))"])
def test_a_pole_anywhere_leaves_no_bound(text):
    assert np.isnan(state(read(PRIMITIVES, text))[0])


def test_bounds_by_hand():
    assert state(read(PRIMITIVES, "1 / (1 + a * a)"))[:2] == pytest.approx([0.2, 1])
    assert state(read(PRIMITIVES, "a * b - a"))[3:] == pytest.approx([-0.5, 0.25])


def test_orders_of_nonlinearity():
    series = np.abs(np.polynomial.Chebyshev.interpolate(np.exp, 20, RANGES[0]).coef)
    degree = next(n for n in range(20) if series[n + 1 :].sum() < 1e-3 * series[1:].sum())
    expected = {"3": 0, "2 * a + b": 1, "a * a * b - b": 3, "square(a * b)": 4, "exp(a)": degree}
    expected |= {"b * exp(a)": degree + 1, "abs(b)": 1, "a / 2": 1, "max(b, 0)": 1}
    rules = [(read(PRIMITIVES, text),) for text in expected]
    on_device = nonlinearity.orders(
        PRIMITIVES, RANGES, Trees.for_rules(PRIMITIVES, rules).encode(rules)
    )
    on_host = [nonlinearity.order_of(rule, ("a", "b"), RANGES) for (rule,) in rules]
    assert on_host == on_device.tolist() == [*expected.values()]


def test_functions_of_one_argument_have_their_dimensions():
    gaps = {"sqrt(a * a) + a": 0, "square(a) / b": 0, "a * exp(a)": 1, "a * log(b / a / a)": 0}
    gaps |= {"sqrt(b) + sin(2)": 0, "b": 1, "sqrt(a)": 0.5}
    rules, own = [(read(PRIMITIVES, text),) for text in gaps], [(1.0,), (2.0,)]
    gaps["square(a) / b"] = 1  # it has no clash, but is no length
    genomes = Trees.for_rules(PRIMITIVES, rules).encode(rules)
    assert dimensions.dimension_gap(PRIMITIVES, own, genomes, (1.0,)).tolist() == [*gaps.values()]
    for (rule,), gap in zip(rules, gaps.values(), strict=True):
        (power,), clashes = dimensions.analysed(PRIMITIVES, own, rule)
        assert abs(power - 1) + sum(clash.gap for clash in clashes) == gap
