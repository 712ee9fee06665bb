"""Cases worked by hand, with a formula in place of the simulator."""

import numpy as np
import pytest

from bertgp_jax import get_config
from bertgp_jax.analysis import choice, importance, lossy
from bertgp_jax.analysis.simplify import METHODS, Simplifier
from bertgp_jax.genomes.expression import infix
from bertgp_jax.reports import indicators
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.surrogates.phenotypes import Decisions
from tests import reference
from tests.shops import LANGUAGE

INPUTS = {"PT": [[1, 2], [5, 3]], "WIQ": [[900, 500], [400, 800]], "W": [[1, 1], [1, 1.001]]}
DECISIONS = Decisions({k: np.array(v, float) for k, v in INPUTS.items()}, np.ones((2, 2), bool))
VALUES, CHOICES = DECISIONS.values(LANGUAGE.primitives), DECISIONS.choices(LANGUAGE.primitives)


def rule(text):
    return LANGUAGE.read("routing", text)


def pair(routing, sequencing="1"):
    return rule(routing), rule(sequencing)


class Formula:
    """A pair's objective is 100 plus how far its routing rule is from 1003.5 at one point."""

    task = resolve(get_config("gp")).task

    def __init__(self):
        self.calls = []

    def validate(self, pairs, count=1):
        self.calls.append((len(pairs), count))
        point = {"PT": 3, "WIQ": 1000, "W": 0.5, "NOR": 1}
        return np.array([100 + abs(reference.value(str(p[0]), point) - 1003.5) for p in pairs])

    def decisions(self, pair):
        return [DECISIONS, DECISIONS]


def test_numerical_simplification():
    def steps(text, threshold):
        return list(map(infix, lossy.numerical(rule(text), VALUES, threshold)))

    assert steps("(WIQ + PT) * (W + W)", 0.02) == ["WIQ * (W + W)", "WIQ * 2.001"]
    assert steps("WIQ + PT", 0.01) == []  # PT reaches 5, and 1% of 405 is less
    assert steps("min(WIQ, PT)", 0) == ["PT"]


def test_phenotypic_simplification_keeps_every_choice():
    assert CHOICES(rule("WIQ")).tolist() == [1, 0]
    assert list(map(infix, lossy.phenotypic(rule("W * (PT + WIQ)"), CHOICES))) == ["WIQ"]
    # It chooses [1, 1], as no part of it does alone.
    assert infix([*lossy.phenotypic(rule("WIQ + (250 + W) * PT"), CHOICES)][-1]) == "WIQ + 250 * PT"


@pytest.mark.parametrize(
    ("tolerance", "expected"), [(0, "WIQ + PT + W"), (0.01, "WIQ + PT"), (0.04, "WIQ")]
)
def test_lossy_steps_stay_within_the_tolerance(tolerance, expected):
    simplifier = Simplifier(Formula(), METHODS, 1, tolerance)
    found = simplifier.one(pair("WIQ + PT + W + 0 * PT", "PT - PT + 1"))
    assert (infix(found[0]), found[1].size) == (expected, 1)


def test_a_populations_lossy_steps_are_accepted_pair_by_pair():
    pairs = [pair("WIQ + PT * 1"), pair("WIQ + W"), pair("WIQ + PT * 1")]
    found = Simplifier(Formula(), ("algebraic", "phenotypic"), 1, 0.01).many(pairs, pairs[0])
    assert [infix(routing) for routing, _ in found] == ["WIQ + PT", "WIQ", "WIQ + PT"]


def test_contributions_and_votes():
    mean, first = Formula().validate, pair("WIQ + PT + W * NOR", "SLACK")
    assert importance.contributions(mean, first) == {
        "WIQ": 999,
        "PT": 2,
        "W": 0.5,
        "NOR": 0,
        "SLACK": 0,
    }
    voters = [first, pair("WIQ + PT"), pair("WIQ + W"), pair("WIQ + PT * NOR")]
    assert importance.elected(mean, voters, ["PT", "NOR", "W", "WIQ"]) == ["PT", "WIQ"]
    assert importance.elected(mean, voters[1:3], ["PT", "W"]) == ["PT", "W"]  # none has a majority


def test_the_knee_and_both_adaptations():
    assert importance.knee([1, 2, 3, 10, 20, np.inf]) == 3
    assert importance.without(pair("PT + W", "W"), {"W"}) == pair("PT + 1", "1")
    offered = [rule("PT + PT"), rule("PT"), rule("0 - PT")]
    assert importance.mimics([rule("WIQ"), rule("0 - WIQ")], offered, CHOICES) == [
        offered[2],
        offered[1],
    ]


def test_a_race_narrows_as_the_instances_grow_and_prefers_the_shorter():
    evaluator = Formula()
    rivals = [pair(f"WIQ + {n}") for n in range(5, 104)] + [pair("WIQ + 3 + W"), pair("1003.5")]
    assert choice.champion(evaluator, rivals, 400) == rivals[-1]
    assert evaluator.calls == [(101, 25), (25, 100), (8, 400)]


def test_fronts_and_their_hypervolume():
    points = [(4, 2), (2, 6), (5, 2), (2, 8), (20, 1), (1, 30)]
    assert choice.nondominated(points) == [5, 1, 0, 4]
    assert indicators.hypervolume(np.array(points), 10) == pytest.approx((2 * 4 + 6 * 8) / 100)


def test_an_ensemble_grows_until_a_member_does_not_help():
    sums = [pair("WIQ"), pair("WIQ + 2"), pair("WIQ + 9"), pair("1003.5")]
    assert choice.growing_ensemble(Formula().validate(sums)) == 2
