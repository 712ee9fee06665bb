"""What a config leaves open is filled in on a copy, when it is resolved."""

import pytest

from bertgp_jax import Sweep, get_config
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.sweeps.plan import cells_of


@pytest.mark.parametrize(
    ("preset", "remainders"), [("formula", [0.3, 0.1]), ("decision_tree", [0.5, 0.3])]
)
def test_a_tables_crossover_takes_what_a_grid_of_rates_leaves(preset, remainders, tmp_path):
    (table := tmp_path / "table.csv").write_text("a,y\n1,p\n2,q\n3,p\n4,q\n5,p\n")
    settings = {"files.train": [table], "table.target": "y"}
    plan = Sweep(methods={"own": preset}, grid={"rates.mutation": [0.1, 0.3]}, settings=settings)
    assert [resolve(x.config()).config.rates.crossover for x in cells_of(plan)] == remainders
    # Stored runs of the presets have exactly this value, and must resume.
    assert resolve(get_config(preset, settings)).config.rates.crossover == 0.3


@pytest.mark.parametrize(
    ("changes", "horizon"),
    [
        ({}, None),
        ({"pareto.method": "alpha"}, 7),
        ({"ensemble.method": "bagging", "trees.max_depth": 4}, 7),
        ({"pareto.method": "alpha", "horizon": 0}, 0),
    ],
)
def test_the_horizon_is_stated_only_where_a_schedule_spans_it(changes, horizon):
    config = get_config("gp:cartpole", {"generations": 7, "trees.initial_depth": (1, 3)} | changes)
    assert resolve(config).config.horizon == horizon
    assert config.horizon == changes.get("horizon")
