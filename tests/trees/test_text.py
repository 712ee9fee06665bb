import random

import numpy as np
import pytest

from bertgp_jax import InputError
from bertgp_jax.problems.scheduling import Language
from bertgp_jax.trees import text
from bertgp_jax.trees.primitives import Function, Primitives
from tests import reference

PRIMITIVES = Language().primitives


def test_random_rules_round_trip():
    rng = random.Random(0)
    for _ in range(100):
        rule = reference.random_rule(rng, 5)
        assert text.to_text(PRIMITIVES, text.parse(PRIMITIVES, rule, 128)) == rule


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
    assert text.to_infix(PRIMITIVES, text.parse(PRIMITIVES, rule)) == formula


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("(+ PT)", r"'\+' takes 2 arguments, not 1, at character 1"),
        ("(max PT W NIQ)", "takes 2 arguments, not 3"),
        ("(+ PT WINQ)", "unknown terminal 'WINQ' .did you mean 'WIQ'.*character 7"),
        ("(pow PT 2)", "unknown function 'pow'"),
        ("(+ PT W", "never closed"),
        ("(+ PT W))", "closes nothing"),
        ("PT W", "text follows"),
        ("()", "a function must follow"),
        ("(", "a function must follow"),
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
