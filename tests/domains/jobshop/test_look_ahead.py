import random

import pytest

from bertgp_jax import get_config
from bertgp_jax.domains.jobshop.model.given import fixed_sets
from bertgp_jax.domains.jobshop.terminals.look_ahead import LOOK_AHEAD
from bertgp_jax.runs.config.setup import resolve
from tests import reference
from tests.shops import on_test_set


def test_rules_that_look_ahead_schedule_as_the_reference_does():
    rng = random.Random(0)
    shops = [reference.random_jobs(rng, 14, 50, 4, whole=True) for _ in range(4)]
    pairs = [(f"(abs (- (* 2 PT) {name}))", f"(abs (- {name} PT))") for name in LOOK_AHEAD]
    scenario = fixed_sets({"train": shops, "test": shops})
    found = on_test_set(scenario, pairs, 4, ["mean_weighted_flowtime"])
    for pair, values in zip(pairs, found[..., 0], strict=True):
        expected = [
            reference.objectives(jobs, reference.simulate(jobs, 4, *pair)) for jobs in shops
        ]
        assert values.tolist() == pytest.approx(
            [each["mean_weighted_flowtime"] for each in expected]
        )


def test_they_are_opt_in():
    usual, asked = (
        set(resolve(get_config("gp", {"trees.look_ahead": flag})).config.trees.terminals)
        for flag in ("false", "true")
    )
    assert (len(usual), asked - usual) == (10, set(LOOK_AHEAD))
