import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import f1_score, log_loss

from bertgp_jax.domains.tables.formulas.fitting import LOGISTIC, SQUARES
from bertgp_jax.domains.tables.formulas.problem import formulas, padded_rows
from bertgp_jax.domains.tables.models import scores
from bertgp_jax.domains.tables.permutation import scaled
from bertgp_jax.domains.tables.trees import tree_problem as decision_trees
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.genomes.tree.sampling import TreeSpace, ramped_half_and_half
from bertgp_jax.genomes.tree.text import to_expression, to_trees
from bertgp_jax.genomes.tree.tree import member

PRIMITIVES = Primitives(("a", "b", "c"), tuple(FORMULA_FUNCTIONS[f] for f in ("+", "*", "exp")))
TREES = Trees.with_room(PRIMITIVES, 1, 8)
X = np.random.default_rng(0).uniform(-1, 1, (700, 2))


def genomes(*texts):
    trees = to_trees(PRIMITIVES, [read(PRIMITIVES, text) for text in texts], 11)
    return jax.tree.map(lambda field: field[:, None], trees)


def test_the_loss_is_over_all_rows_with_the_first_blocks_scaling():
    y, problem = X[:, 0] ** 2 + X[:, 1], formulas(TREES, SQUARES, True, 0)
    given = genomes("a * a + 2 * b", "3", "exp(exp(exp(exp(exp(a)))))")
    losses, _ = jax.jit(problem.evaluate)(given, padded_rows(X, y, unit=2.0))
    values = X[:, 0] ** 2 + 2 * X[:, 1]
    line = np.polyval(np.polyfit(values[:512], y[:512], 1), values)
    expected = [np.mean((y - guess) ** 2) / 2 for guess in (line, y[:512].mean())]
    assert losses[:2, 0] == pytest.approx(expected, rel=1e-3)
    assert not np.isfinite(losses[2, 0])


def test_logistic_scaling_equals_logistic_regression():
    x, y = X[:100, :1], X[:100, 0] + X[:100, 1] > 0.3
    losses, _ = jax.jit(formulas(TREES, LOGISTIC, True, 0).evaluate)(
        genomes("a"), padded_rows(x, y)
    )
    best = minimize(lambda line: log_loss(y, expit(np.polyval(line, x[:, 0]))), [0, 0])
    assert losses[0, 0] == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("scaled", [True, False])
def test_constants_reach_their_true_values_and_terminals_wrap(scaled):
    y = np.exp(1.7 * X[:, 0]) + -0.4 * X[:, 1]
    improve = jax.jit(formulas(TREES, SQUARES, scaled, 8).improve)
    found = improve(genomes("exp(1 * c) + 1 * b", "a"), padded_rows(X, 3 * y + 5 if scaled else y))
    assert found.values[0, 0][found.values[0, 0] != 0] == pytest.approx([1.7, -0.4], rel=1e-3)
    assert to_expression(PRIMITIVES, member(found, (0, 0))).terminals == ["a", "b"]


def test_decision_trees_score_as_in_plain_python():
    rng = np.random.default_rng(1)
    inputs, labels = rng.integers(0, 9, (75, 3)), rng.integers(0, 3, 75)
    thresholds = [np.array([2, 4, 6]), np.array([3]), np.arange(8)]
    space = TreeSpace(
        decision_trees.PRIMITIVES, 8, 31, (0.0, 1.0), decision_trees.vocabulary().grammar
    )
    sample = ramped_half_and_half(space, (2, 6), 1)
    trees = jax.lax.map(sample, jax.random.split(jax.random.key(0), 60))
    tests = decision_trees.tests_of(inputs, thresholds, labels)
    errors, _ = jax.jit(decision_trees.decision_trees().evaluate)(trees, tests)

    def leaf_of(node, row):
        if node.head == "leaf":
            return ""
        first, second = (part.head for part in node.arguments[0].arguments)
        own = thresholds[int(first * 3)]
        branch = 1 if row[int(first * 3)] > own[int(second * len(own))] else 2
        return f"{branch}{leaf_of(node.arguments[branch], row)}"

    assert decision_trees.splits(trees).max() == 6
    for i, error in enumerate(errors[:, 0]):
        tree = to_expression(decision_trees.PRIMITIVES, member(trees, (i, 0)))
        leaves = np.array([leaf_of(tree, row) for row in inputs])
        predicted = [np.bincount(labels[leaves == leaf]).argmax() for leaf in leaves]
        assert error == pytest.approx(1 - f1_score(labels, predicted, average="macro"), abs=1e-6)
        assert error == pytest.approx(1 - scores.macro_f1(labels, np.array(predicted)), abs=1e-6)


def test_scaled_importance_by_hand():
    rises = np.array([[1.0, 0, -1, 2, np.inf], [3, 0, -3, 2, 0]])
    assert scaled(rises).tolist() == pytest.approx([2, 0, -2, np.inf, 0])


def test_a_split_keeps_every_class_and_its_share():
    labels = np.repeat([0, 1, 2], [80, 19, 1])
    train, test = scores.held_out_split(0, 100, 0.25, labels)
    assert sorted([*train, *test]) == list(range(100))
    assert np.bincount(labels[train]).tolist() == pytest.approx([60, 14, 1], abs=1)
    assert 2 in labels[train]
