import itertools
import math
import random

import numpy as np
import pytest

from bertgp_jax import InputError
from bertgp_jax.genomes.expression import MAX_DEPTH, infix
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Function, Primitives
from bertgp_jax.genomes.tree import text
from bertgp_jax.genomes.values import evaluator
from tests import reference
from tests.shops import LANGUAGE

PRIMITIVES = LANGUAGE.primitives


def test_random_rules_round_trip():
    rng = random.Random(0)
    for _ in range(100):
        rule = reference.random_rule(rng, 5)
        assert text.to_text(PRIMITIVES, text.parse(PRIMITIVES, rule, 128)) == rule
        assert str(read(PRIMITIVES, infix(read(PRIMITIVES, rule)))) == rule


@pytest.mark.parametrize("call", ["(- W {})", "(max {} W)", "(+ {} W)"])
def test_the_deepest_rules_round_trip_as_formulas(call):
    rule = "PT"
    for _ in range(MAX_DEPTH - 1):
        rule = call.format(rule)
    assert str(read(PRIMITIVES, infix(read(PRIMITIVES, rule)))) == rule


@pytest.mark.parametrize(
    ("written", "rule"),
    [
        ("2*PT + max(WIQ, NPT)", "(+ (* 2 PT) (max WIQ NPT))"),
        ("add(PT, protected_div('WIQ', 0.5))", "(+ PT (/ WIQ 0.5))"),
        ('sub(np.maximum("PT", -1), protectedDiv(W, neg(W)))', "(- (max PT -1) (/ W (neg W)))"),
        ("(Max SL (Min pt W))", "(max SLACK (min PT W))"),
        ("(+(* PT W)W)", "(+ (* PT W) W)"),
        ("(PT + W) * 2", "(* (+ PT W) 2)"),
        ("(PT -1)", "(- PT 1)"),
        ("(-OWT)", "(- 0 OWT)"),
        ("(abs(MWT) + 1) / W", "(/ (+ (abs MWT) 1) W)"),
        (" PT - W - 1\n - NOR", "(- (- (- PT W) 1) NOR)"),
        ("PT \u2212 2 \u00d7 W", "(- PT (* 2 W))"),
        ("min(PT, W, 1e-3)", "(min (min PT W) 0.001)"),
    ],
)
def test_other_notations(written, rule):
    assert str(read(PRIMITIVES, written, {"SL": "SLACK"})) == rule


def test_gplearns_division_and_logarithm_keep_their_values():
    def div(a, b):  # as gplearn defines them
        return a / b if abs(b) > 0.001 else 1.0

    def log(a):
        return math.log(abs(a)) if abs(a) > 0.001 else 0.0

    primitives = Primitives(("x0", "x1"), tuple(FORMULA_FUNCTIONS.values()))
    edge = [0.0, 5e-4, -5e-4, 0.001, -0.001, math.nextafter(0.001, 1), -0.002, 3.0, 4000.0]
    points = [*itertools.product(edge, edge)]
    values = evaluator(primitives, dict(zip(("x0", "x1"), np.array(points).T, strict=True)))
    for written, function in {
        "div(X0, div(X1, X0))": lambda a, b: div(a, div(b, a)),
        "add(div(X0, 0.001), div(X1, -0.100))": lambda a, b: div(a, 0.001) + div(b, -0.1),
        "mul(log(X0), X1)": lambda a, b: log(a) * b,
    }.items():
        expected = [function(*point) for point in points]
        assert values(read(primitives, written)).tolist() == pytest.approx(expected, rel=1e-15)
    assert str(read(primitives, "log(x0) / x1")) == "(/ (log x0) x1)"
    assert str(read(primitives, "(div x0 x1)")) == "(/ x0 x1)"


def test_divisors_nested_too_deeply_to_translate_are_refused():
    with pytest.raises(InputError, match="holds its divisor twice"):
        read(PRIMITIVES, "div(W, " * 60 + "PT" + ")" * 60)


@pytest.mark.parametrize("number", ["0.1", "1e-07", "-3.25e20", "16777216", "-0", ".5", "+2."])
def test_constants_round_trip_to_the_bit(number):
    tree = text.parse(PRIMITIVES, number)
    again = text.parse(PRIMITIVES, text.to_text(PRIMITIVES, tree))
    assert np.asarray(again.values).tobytes() == np.float32(number).tobytes()


@pytest.mark.parametrize(
    ("rule", "formula"),
    [
        ("(- (- PT WIQ) (- NIQ W))", "PT - WIQ - (NIQ - W)"),
        ("(* (+ PT 1) (/ W -2))", "(PT + 1) * (W / (-2))"),
        ("(+ (* PT W) (if NOR (neg PT) (max 0.5 W)))", "PT * W + if(NOR, neg(PT), max(0.5, W))"),
    ],
)
def test_infix_keeps_the_order_of_operations(rule, formula):
    assert infix(read(PRIMITIVES, rule)) == formula


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("(+ PT)", r"'\+' takes 2 arguments, not 1, at character 1"),
        ("(max PT W NIQ)", "takes 2 arguments, not 3"),
        ("(+ PT WINQ)", "unknown terminal 'WINQ' .did you mean 'WIQ'.*character 7"),
        ("(pow PT 2)", "unknown function 'pow'"),
        ("(+ PT W", "never closed"),
        ("(+ PT W))", "closes nothing"),
        ("(neg PT) W", "text follows"),
        ("PT W", "not a rule such as .* character 4"),
        ("add(PT)", "'add' takes 2 arguments, not 1"),
        ("2 * PT + WINQ", "unknown terminal 'WINQ'.*character 10"),
        ("(WINQ + PT)", "unknown terminal 'WINQ'"),
        ("PT ** 2", "power as a product"),
        ("PT # + W", "'#' has no meaning"),
        ("max(PT, W", "never closed"),
        ("PT, W", "expected a terminal"),
        ("0x10 + True", "unknown terminal '0x10'"),
        ("__import__('os').getcwd()", "expected a terminal"),
        pytest.param("+".join(["PT"] * 5000), "depth 200 at most", id="long"),
        pytest.param("(" * 5000 + "1" + ")" * 5000, "depth 200 at most", id="brackets"),
        pytest.param("-" * 9000 + "PT", "depth 200 at most", id="signs"),
        ("(max () W)", "a function must follow"),
        ("(", "never closed"),
        ("max", "needs brackets"),
        (" ", "empty"),
        ("nan", "unknown terminal"),
        ("1e999", "too large"),
        pytest.param("(neg " * 100_000, "depth 200 at most", id="deep"),
    ],
)
def test_malformed_rules_are_refused_with_the_cause(rule, message):
    with pytest.raises(InputError, match=message):
        text.parse(PRIMITIVES, rule)


def test_a_rule_is_never_cut_to_fit():
    with pytest.raises(InputError, match="3 nodes does not fit in 2"):
        text.parse(PRIMITIVES, "(+ PT W)", 2)


@pytest.mark.parametrize(
    ("terminals", "functions"),
    [(("a b",), None), (("x", "x"), None), ((), None), (("x",), (Function("f", 4, max),))],
)
def test_a_vocabulary_that_text_could_not_express_is_refused(terminals, functions):
    with pytest.raises(InputError):
        Primitives(terminals, functions or PRIMITIVES.functions)
