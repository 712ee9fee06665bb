import pytest

import bertgp_jax
from bertgp_jax.cli.rules import with_short_forms
from bertgp_jax.runs.config.setup import resolve


@pytest.fixture(scope="module")
def task():
    return resolve(bertgp_jax.get_config("gp")).task


def test_a_printed_rule_is_followed_by_its_short_form(task):
    rules = task.read(["max(PT - PT, PT - (MWT - PT - PT))", "PT + SLACK"])
    *own, _, last = with_short_forms(task, rules).splitlines()
    assert own == task.show(rules).splitlines()
    assert last == "  routing = max(0, 3 * PT - MWT)"


@pytest.mark.parametrize("rule", ["PT + SLACK", "NIQ / (PT + WKR - WKR - PT)"])
def test_a_rule_has_none_if_it_is_short_or_if_rounding_decides_its_value(task, rule):
    rules = task.read(["PT", rule])
    assert with_short_forms(task, rules) == task.show(rules)
