import random
from fractions import Fraction

import numpy as np
import pytest

from bertgp_jax.analysis.algebra import simplified
from bertgp_jax.analysis.signs import propagated, signs
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS
from bertgp_jax.genomes.expression import Expression, infix
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import FUNCTIONS, Primitives
from bertgp_jax.genomes.values import evaluator
from tests import reference

SIGNS = {"x": "-0+", "y": "-0+", "n": "0+", "p": "+", "m": "-"}
PRIMITIVES = Primitives(tuple(SIGNS), tuple(FUNCTIONS.values()))
NUMBERS = {"-": [-3, -1, Fraction(-1, 2)], "0": [0], "+": [1, 2, Fraction(1, 4)]}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("if(-1, x, y) + if(n, y, y) + y", "3 * y"),  # the tutorial's 1 and 2
        ("(2 + 3) * (7 - 4) / 6", "2.5"),  # 3 to 6
        ("5 - (2 - x)", "3 + x"),  # 7 to 10
        ("5 + (x - 2)", "3 + x"),  # 14 to 17
        ("2 * (x * 3)", "6 * x"),  # 11, 18
        ("2 * (3 / p)", "6 / p"),  # 12
        ("2 * (3 / x)", "2 * (3 / x)"),  # at 0 it is 2, and 6 / x is 1
        ("6 / (3 / p)", "2 * p"),  # 13
        ("6 * (x / 3)", "2 * x"),  # 19
        ("6 / (x / 3)", "18 / x"),  # 20
        ("(x / 1 + 0) * 1 - 0", "x"),  # 21, 25 to 27
        ("(x + y) / (y + x)", "1"),  # 22, even at 0
        ("0 / p + 0 * x", "0"),  # 23, 24
        ("0 / n", "0 / n"),  # 0 / 0 is 1
        ("x * y - (n + y * x) + n", "0"),  # 28
        ("x * (1 / p)", "x / p"),  # 29
        ("p * (y / p)", "y"),  # 30
        ("n * (y / n)", "n * (y / n)"),
        ("x / 0 + 3 / 0", "2"),  # 31, 32
        ("min(x, x + n)", "x"),
        ("min(x, x + m)", "x + m"),
        ("min(x, x - m)", "x"),
        ("min(x, x - n)", "x - n"),
        ("min(x, x + y)", "min(x, x + y)"),
        ("max(x, max(y, min(x, n)))", "max(y, x)"),
        ("max(0, abs(x * x))", "x * x"),
        ("1e200 * (1e200 * x)", "1e+200 * (1e+200 * x)"),
    ],
)
def test_rewrites_by_hand(given, expected):
    assert infix(simplified(read(PRIMITIVES, given), SIGNS)) == expected


def test_signs_by_hand():
    assert propagated("/", "0+", "0") == propagated("/", "0", "0") == "+"
    assert (propagated("/", "-", "0+"), propagated("-", "+", "+")) == ("-+", "-0+")
    assert (propagated("max", "0+", "-0+"), propagated("*", "-0", "-")) == ("0+", "0+")


def random_expression(rng, depth):
    if depth == 1 or rng.random() < 0.15:
        return Expression(rng.choice([*SIGNS, *SIGNS, 0.0, 1.0, 2.0, -0.5]))
    name = rng.choice([*FUNCTIONS, "+", "-", "*", "/", "/"])
    parts = (random_expression(rng, depth - 1) for _ in range(FUNCTIONS[name].arity))
    return Expression(name, tuple(parts))


def exactly(expression, inputs):
    def combine(node, parts):
        if parts:
            return Fraction(reference.FUNCTIONS[node.head][1](*parts))
        return Fraction(inputs.get(node.head, node.head)).limit_denominator(10_000)

    return expression.fold(combine)


@pytest.mark.parametrize("known", [SIGNS, dict.fromkeys(SIGNS, "-0+")], ids=["signs", "algebraic"])
def test_random_expressions_keep_their_value_and_their_signs_in_exact_arithmetic(known):
    rng, saved = random.Random(0), 0
    for _ in range(1200):
        before = random_expression(rng, rng.randint(3, 5))
        after, possible = simplified(before, known), signs(before, known)
        assert after.size <= before.size
        saved += before.size - after.size
        for _ in range(6):
            inputs = {name: rng.choice(NUMBERS[rng.choice(known[name])]) for name in known}
            value = exactly(before, inputs)
            assert exactly(after, inputs) == value, (infix(before), infix(after), inputs)
            assert "-0+"[(value >= 0) + (value > 0)] in possible
    assert saved > 1200


def test_the_numpy_forms_equal_the_reference():
    rng = random.Random(1)
    inputs = {name: np.array([rng.randint(-2, 2) for _ in range(9)], float) for name in SIGNS}
    values = evaluator(PRIMITIVES, inputs)
    for rule in (random_expression(rng, 4) for _ in range(100)):
        cases = [{name: column[i] for name, column in inputs.items()} for i in range(9)]
        assert values(rule).tolist() == [reference.value(str(rule), case) for case in cases]


def test_the_terminals_take_exactly_the_signs_that_they_claim():
    rng, decisions = random.Random(0), []
    for _ in range(30):
        jobs = [
            job._replace(weight=rng.randint(0, 2))
            for job in reference.random_jobs(rng, 9, 30, 3, True)
        ]
        reference.simulate(jobs, 3, reference.random_rule(rng, 2), "PT", decisions)
    for name, terminal in TERMINALS.items():
        for role, claimed in enumerate(terminal.signs):
            values = [
                option[name] for own, options in decisions if own == role for option in options
            ]
            assert {"-0+"[(v >= 0) + (v > 0)] for v in values} == set(claimed), (name, role)
