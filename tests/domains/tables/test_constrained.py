"""Formulas under weights, grammars, units and shapes, on problems with a known answer."""

import jax
import numpy as np
import pandas as pd
import pytest

from bertgp_jax import InputError, InputWarning
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import index
from bertgp_jax.domains.tables.data import units
from bertgp_jax.domains.tables.formulas import poles, risk
from bertgp_jax.domains.tables.formulas.fitting import SQUARES
from bertgp_jax.domains.tables.formulas.problem import formulas, padded_rows
from bertgp_jax.estimators import SymbolicClassifier, SymbolicFeatures, SymbolicRegressor
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.tree import Trees

SMALL = {"population_size": 60, "functions": ("+", "-", "*", "/", "sin"), "max_nodes": 15}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (120, 3)), columns=["m", "v", "t"])
PRIMITIVES = Primitives(("a", "b", "c"))


def regressor(**settings):
    return SymbolicRegressor(**SMALL | {"generations": 40, "random_state": 0} | settings)


def encoded(*texts):
    rules = [(read(PRIMITIVES, text),) for text in texts]
    (trees := Trees.for_rules(PRIMITIVES, rules)).length = 21
    return trees, trees.encode(rules)


def test_no_pole_lies_between_the_rows_unless_it_is_allowed():
    x = np.r_[np.linspace(-3, -1, 30), np.linspace(1, 3, 30)][:, None]
    between = np.linspace(-1, 1, 2000)[:, None]
    assert all(abs(m.predict(between)).max() < 50 for m in regressor().fit(x, 1 / x[:, 0]).front_)


def test_a_pole_among_the_rows_is_found_out_and_outliers_prove_none():
    x = np.random.default_rng(1).uniform(-5, 5, (120, 2))
    y, wide = 1 + 3 * x[:, 0] / x[:, 1], np.array([[1, 1e-6]])
    assert regressor().fit(x, y).predict(wide) == pytest.approx(3e6, rel=1e-3)
    assert abs(regressor(pole_trial=False).fit(x, y).predict(wide)) < 1e5
    noisy = x[:, 0] + np.random.default_rng(2).standard_cauchy(120)
    assert poles.has_heavy_tail(noisy) and not poles.has_heavy_tail(np.r_[x[:, 0], 1e6, -1e4])
    assert regressor().fit(x, noisy).formula_ == regressor(pole_trial=False).fit(x, noisy).formula_


def test_a_law_gets_the_constant_with_a_unit_that_it_needs():
    fitted = regressor(units={"m": "m"}, target_unit="s", functions=("*", "sqrt"), generations=5)
    assert fitted.fit(X[["m"]], 2.006 * X.m**0.5).formula_ == (
        "2.006 * sqrt(m), where 2.006 is in s/m^0.5"
    )


def test_weights_move_the_fit_as_in_weighted_least_squares():
    x, weights = X[["m"]], np.where(X.v > 4, 30.5, 1)
    y = X.m * np.where(X.v > 4, 3, 1)
    line = np.polyval(np.polyfit(X.m, y, 1, w=weights**0.5), X.m)
    fitted = regressor(generations=3, parsimony=3).fit(x, y, sample_weight=weights)
    assert fitted.model_.error == pytest.approx(np.average((line - y) ** 2, weights=weights), 0.02)
    with pytest.raises(InputError, match="none of them negative"):
        fitted.fit(x, y, sample_weight=-weights)


def test_the_weights_of_terms_are_their_least_squares():
    inputs, y = X.to_numpy() * [1, 1000, 0.01], np.exp(X.t).to_numpy()
    trees, genomes = encoded("1 + 2 * (a * b) - c / (a + 5) * 3")
    found = jax.jit(formulas(trees, SQUARES, False, 0, True).improve)(
        genomes, padded_rows(inputs, y)
    )
    a, b, c = inputs.T
    first, second, third = np.linalg.lstsq(np.c_[a**0, a * b, -c / (a + 5)], y)[0]
    assert found.values[found.values != 0] == pytest.approx([first, second, 5, third], rel=2e-3)


def test_the_vc_dimension_of_a_linear_model_is_its_number_of_weights():
    _, genomes = encoded(
        "a",
        "a + 2 * b + 3 * c",
        "a + 2 * b + 3 * (b + a)",
        "a + 2 * b + 3 * c + 4 * (a * b) + 5 * (c * c)",
    )
    block = padded_rows(X.to_numpy(), X.m.to_numpy()).block(index(0))
    measure = jax.jit(lambda genome: risk.vc_dimension(PRIMITIVES, rows(genome, 0), block))
    assert [measure(rows(genomes, i)) for i in range(4)] == pytest.approx([2, 4, 3, 6], rel=0.02)
    by_hand = 1 / (1 - (0.1 * (1 + np.log(10)) + np.log(50) / 100) ** 0.5)
    assert (risk.penalty(5.0, 50.0), risk.penalty(50.0, 50.0)) == (pytest.approx(by_hand), np.inf)


@pytest.mark.parametrize(
    "spelling", ["kg*m/s^2", "N", "kg m s^-2", "kg·m/s²", "g km/(h*min)", "kg m/s**2", "kg*m/s2"]
)
def test_units_are_read_in_ordinary_spellings(spelling):
    assert units.dimensions([spelling, "%"]) == (
        ("length", "mass", "time"),
        [(1, 1, -2), (0, 0, 0)],
    )


def test_strange_units_are_named():
    with pytest.warns(InputWarning, match="'CHF' is no known unit"):
        assert units.dimensions(["CHF/°C"]) == (("CHF", "temperature"), [(1, -1)])
    for text in ("m/", "(m", "m^9^9^9", "m+s", "m" * 100):
        with pytest.raises(InputError, match="cannot read the unit"):
            units.dimensions([text])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "a list of 3 entries"),
        ({"monotonic_cst": {"m": 2}}, "-1, 0 or 1, not '2'"),
        ({"units": {"mass": "kg"}}, "unknown column 'mass'"),
        ({"grammar": "<s> ::= x"}, "the grammar: line 1: unknown input 'x'"),
        ({"grammar": "caffeine", "genome": "linear"}, "needs tree genomes"),
    ],
)
def test_impossible_constraints_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        regressor(**settings).fit(X, X.m)
    with pytest.raises(InputError, match="a number or two classes"):
        SymbolicClassifier(monotonic_cst=[1, 0, 0]).fit(X, X.m.round())


@pytest.mark.slow
def test_monotonic_formulas_stay_so_between_the_rows_though_the_data_do_not():
    y = X.m + 2 * np.sin(3 * X.m) - X.v
    fitted = regressor(monotonic_cst={"m": 1, "v": -1}).fit(X, y)
    for name, sign in (("m", 1), ("v", -1)):
        line = X.sample(20, random_state=0).loc[lambda x: x.index.repeat(200)]
        line[name] = np.tile(np.linspace(X[name].min(), X[name].max(), 200), 20)
        steps = [sign * np.diff(each.predict(line).reshape(20, 200)) for each in fitted.front_]
        assert np.min(steps) >= -1e-12 and np.max(steps) > 0


@pytest.mark.slow
def test_units_rule_out_a_formula_that_fits_better():
    given = {"m": "kg", "v": "m/s", "t": "s"}
    fitted = regressor(units=given, target_unit="N")
    assert fitted.fit(X, X.m * X.v / X.t).model_.error < 1e-12
    assert fitted.fit(X, X.m + X.v).front_[-1].error > 1e-12
    assert fitted.fit(X, 9.81 * X.m).formula_ == "9.81 * m, where 9.81 is in N/kg"
    built = SymbolicFeatures(**SMALL, n_components=1, units=given, random_state=0)
    assert built.fit(X, 3 * X.v * X.t + 1).dimensions_ == ["length"]
    assert built.transform(X)[:, 0] == pytest.approx(X.v * X.t)


@pytest.mark.slow
def test_a_grammars_formulas_keep_their_form_and_their_literals():
    grammar = "<s> ::= <const> * <p> + <const> / (2 + <p>)\n<p> ::= <var> | <p> * <var>"
    fitted = regressor(grammar=grammar).fit(X, 1000 * X.v - 40 / (2 + X.m * X.m))
    assert fitted.formula_ == "1000 * v + (-40 / (2 + m * m))"


@pytest.mark.slow
def test_linear_programs_find_a_law_and_print_as_code():
    fitted = regressor(genome="linear", complexity="nonlinearity", fitness="srm", generations=20)
    assert fitted.fit(X, 2 * X.m * X.v + 1).model_.error < 1e-12
    assert fitted.model_.export("program").endswith("r0 = r0 + 1\nreturn r0\n")
