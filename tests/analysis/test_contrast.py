"""Contrastive explanations and the neural gas, on cases that are solved by hand."""

import numpy as np
import pandas as pd
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.analysis.algebra import simplified
from bertgp_jax.analysis.neural_gas import grown
from bertgp_jax.analysis.preferences import preferences
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.surrogates.phenotypes import Decisions


def test_the_least_changes_and_the_shares_of_the_lead():
    chosen, other = {"PT": 2, "S": 10, "WIQ": 3}, {"PT": 6, "S": 4, "WIQ": 3}
    found = bertgp_jax.contrast("PT * WIQ + S", chosen, other)
    assert found.shares == pytest.approx({"PT": 12, "S": -6})
    exact = {("its", "PT"): 4, ("the other's", "PT"): 4, ("its", "S"): 16, ("their", "WIQ"): 1.5}
    assert {(x.whose, x.input): x.to for x in found.changes} == pytest.approx(exact, rel=0.01)
    assert str(found).startswith("For it: PT (12).\nAgainst it: S (6).\nIt would turn if ")
    with pytest.raises(InputError, match="prefers the other, which scores 16 against 22"):
        bertgp_jax.contrast("PT * WIQ + S", other, chosen)


@pytest.mark.parametrize("count", [3, 14])
def test_the_shares_of_a_product_are_even(count):
    names = [f"v{k}" for k in range(count)]
    found = bertgp_jax.contrast("*".join(names), dict.fromkeys(names, 1), dict.fromkeys(names, 1.1))
    assert [*found.shares.values()] == pytest.approx([(1.1**count - 1) / count] * count, rel=0.06)
    assert sum(found.shares.values()) == pytest.approx(1.1**count - 1)


def test_a_black_box_is_turned_by_a_number_or_a_category():
    def predict(rows):
        return np.where(rows.kind == "gold", "a", np.where(rows.pay > 3.7 * rows.debts, "b", "c"))

    X = pd.DataFrame({"pay": [0.5, 20], "debts": [0, 9], "kind": ["gold", "plain"]})
    row = {"pay": 6.0, "debts": 2, "kind": "plain"}
    changes = bertgp_jax.explain_contrast(predict, row, X).changes
    assert [(x.input, x.to) for x in changes] == [
        ("pay", pytest.approx(7.405, abs=0.006)),
        ("debts", 1),
        ("kind", "gold"),
    ]
    only = bertgp_jax.explain_contrast(predict, row, X, instead="a")
    assert str(only) == "It would turn if kind were gold instead of plain."


def test_the_gas_covers_two_clouds_and_does_not_join_them():
    points = np.random.default_rng(0).normal(size=(200, 3)) + 30 * (np.arange(200) % 2)[:, None]
    gas = grown(points, 20)
    sides = gas.units[:, 0] > 15
    assert 7 <= sides.sum() <= 13 and len(gas.edges) > 15
    assert (sides[gas.edges[:, 0]] == sides[gas.edges[:, 1]]).all()
    assert np.linalg.norm(gas.units[gas.nearest(points)] - points, axis=1).mean() < 1.2
    assert len(grown(np.ones((5, 2)), 20).units) == 1


@pytest.mark.parametrize(
    ("text", "short"),
    [("3 * (3.6 * a)", "(* 10.8 a)"), ("0.1 * a + 0.2 * a", "(* 0.3 a)"), ("100.1 - 100", "0.1")],
)
def test_merged_constants_keep_short_decimals(text, short):
    assert str(simplified(read(Primitives(("a",)), text))) == short


def test_what_a_rule_prefers():
    inputs = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, 50, 3)), strict=True))
    inputs["d"] = inputs["d"][:, :1].repeat(3, axis=1)  # the same for all of a decision's
    rule, seen = read(Primitives((*inputs,)), "a - b + c * c + d"), np.ones((50, 3), bool)
    found = preferences(Primitives((*inputs,)), rule, Decisions(inputs, seen))
    assert found == {"a": "less", "b": "more", "c": "mixed"}
