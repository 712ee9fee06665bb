import json
import math
import random

import pytest
import sympy

import bertgp_jax
from bertgp_jax import Function, InputError, Terminal
from bertgp_jax.domains.jobshop.instance import host_instance
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.planning.dispatching import dispatched
from tests import reference
from tests.shops import LANGUAGE

RNG = random.Random(0)
OVERFLOW = "(* (* PT 1e300) 1e300)"
EDGES = [
    ("1", "(- PT PT)"),  # nothing but ties
    ("(/ PT NIQ)", "(/ (- PT 2) NOR)"),  # 0 / 0 and a / 0
    (f"(max (- {OVERFLOW} {OVERFLOW}) NIQ)", f"(min W (* {OVERFLOW} NOR))"),  # NaN
]
PAIRS = EDGES + [(reference.random_rule(RNG, 4), reference.random_rule(RNG, 4)) for _ in range(8)]


def loaded(pair, kind, **options):
    module = {}
    exec(bertgp_jax.export(*pair, kind, **options), module)
    return module


def test_a_shop_that_the_python_file_runs_gets_the_simulators_schedule():
    for number, pair in enumerate(PAIRS):
        jobs = reference.random_jobs(RNG, 12, 40, 3, whole=number % 4 != 3)
        module = loaded(pair, "python")
        theirs = reference.simulate(jobs, 3, module["route"], module["sequence"])
        given = [OBJECTIVES["makespan"]], [LANGUAGE.read_pair(pair)], host_instance(jobs)
        ((ours, _),) = dispatched(LANGUAGE, *given)
        assert [theirs[key] for key in sorted(theirs)] == list(zip(*ours[:3], strict=True))
    assert "import " not in bertgp_jax.export(*PAIRS[0])


@pytest.mark.parametrize("pair", PAIRS[:2] + PAIRS[3:])
def test_sympy_makes_the_same_decisions(pair):
    module, decisions = loaded(pair, "sympy"), []
    reference.simulate(reference.random_jobs(random.Random(1), 6, 14, 3, True), 3, *pair, decisions)
    symbols = [sympy.Symbol(name, real=True) for name in reference.TERMINALS]
    rules = module["routing"], module["sequencing"]
    functions = [sympy.lambdify(symbols, rule, "math") for rule in rules]
    for role, options in decisions:
        expected = [reference.value(pair[role], option) for option in options]
        found = [functions[role](*map(option.get, reference.TERMINALS)) for option in options]
        assert found == pytest.approx(expected, rel=1e-12)
        assert found.index(min(found)) == expected.index(min(expected))
    exact = dict(zip(symbols, map(sympy.Rational, options[0].values()), strict=False))
    assert math.isclose(rules[role].subs(exact), expected[0])


def test_the_deepest_rule_is_valid_python():
    rule = "PT"
    for _ in range(199):
        rule = f"(/ W {rule})"
    inputs = {"PT": 5, "W": 7}
    assert loaded((rule, "SPT"), "python")["routing"](inputs) == reference.value(rule, inputs)


def test_ct_is_exported_with_the_changeovers_and_transport_of_its_shop(file):
    floor = {"floor.changeovers": (5, 20), "floor.transport": (1, 9), "shop.jobs": 10}
    config = bertgp_jax.get_config("gp", floor)
    terminals = {"PT": 1, "WIQ": 2, "MWT": -4, "SET": 8, "TRT": 16}
    assert loaded(("CT", "EDD"), "python", config=config)["routing"](terminals) == 31
    assert loaded(("CT", "EDD"), "python")["routing"](terminals) == 7
    # A rule file may meet any shop.
    assert bertgp_jax.read_rules(file(bertgp_jax.export("CT", "EDD", "json")))[0] == "CT"


def test_documents(file):
    pair = ("(* (- PT (+ W -2)) (/ 1e-9 WIQ))", "EDD")
    assert bertgp_jax.export(*pair, "latex").splitlines()[1] == (
        r"\[ \mathrm{routing} = \left(\mathrm{PT} - \left(\mathrm{W} + \left(-2\right)\right)"
        r"\right) \cdot \frac{1 \cdot 10^{-9}}{\mathrm{WIQ}} \]"
    )
    graph = bertgp_jax.export(*pair, "graphviz")
    assert graph.count(" -> ") == 8 + 2 and "routing1 -> routing3;" in graph
    text = bertgp_jax.export(*pair, "json")
    assert json.loads(text)["trees"]["sequencing"] == ["+", "SLACK", "WKR"]
    assert bertgp_jax.read_rules(file(text))[0] == pair[0].replace("e-9", "e-09")


@pytest.mark.parametrize("kind", ["python", "sympy"])
def test_a_users_names_and_meanings_stay_text(kind):
    meaning = '"""\nraise SystemExit # $x \\'
    own = (Terminal("lambda", abs, meaning), Terminal("maximum", abs), Function("f", 1, abs))
    config = bertgp_jax.get_config("gp", {"plugins": own})
    module = loaded(("(max lambda maximum)", "SPT"), kind, config=config)
    assert module["TERMINALS"]["lambda"] == meaning
    with pytest.raises(InputError, match="'f' cannot be exported"):
        bertgp_jax.export("(f PT)", "SPT", kind, config=config)
