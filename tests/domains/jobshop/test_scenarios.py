import csv
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax import get_config
from bertgp_jax.backend.streams import held_out_keys
from bertgp_jax.domains.jobshop.model.scenarios import SCENARIOS
from bertgp_jax.runs.config.setup import resolve
from tests.shops import on_test_set


def draw(name, count, split="test", **settings):
    with jax.enable_x64(True):
        keys = held_out_keys(split, jnp.arange(count))
        return jax.device_get(jax.jit(jax.vmap(SCENARIOS[name](**settings).sample))(keys))


@pytest.mark.parametrize(
    ("name", "low", "high", "factor"),
    [("HH", 5, 25, 2), ("HL", 5, 25, 3), ("LH", 10, 20, 2), ("LL", 10, 20, 3)],
)
def test_work_centres(name, low, high, factor):
    shops = draw(name, 200)
    assert np.unique(shops.times).tolist() == list(range(low, high + 1))
    assert (shops.machines % 2 == [0, 1]).all()
    routes = shops.machines[..., 0].reshape(200, 120, 3) // 2
    orders, counts = np.unique(routes[:, 6:].reshape(-1, 3), axis=0, return_counts=True)
    assert list(map(tuple, orders)) == list(itertools.permutations(range(3)))
    assert counts.min() > 0.9 * counts.max()
    assert (routes[:, :6, 0] == [0, 0, 1, 1, 2, 2]).all()
    assert (np.sort(routes) == [0, 1, 2]).all()
    assert not shops.release[:, :6].any()
    assert np.diff(shops.release[:, 5:]).mean() == pytest.approx(15 / 1.8, rel=0.02)
    allowance = (shops.due - shops.release) / shops.work_remaining[:, ::3]
    assert (allowance.min(), allowance.max()) == pytest.approx((1, factor), abs=0.03)


def test_large():
    shop = jax.tree.map(lambda x: x[0], draw("large", 1))
    assert np.flatnonzero(shop.counted).tolist() == list(range(1000, 6000))
    steps = shop.operations_after[shop.first_operation] + 1
    np.testing.assert_allclose(shop.due - shop.release, 200 * steps)
    used = shop.candidates > 0
    for counts in (steps, shop.candidates[used], shop.machines[used, 0] + 1):
        np.testing.assert_allclose(np.bincount(counts)[1:] / len(counts), [0.1] * 10, atol=0.012)
    shares = [(shop.weight == weight).mean() for weight in (1, 2, 4)]
    assert shares == pytest.approx([0.2, 0.6, 0.2], abs=0.015)
    assert shop.times[:, 0].sum() / shop.release[-1] / 10 == pytest.approx(0.85, rel=0.04)
    everywhere = shop.candidates == 10
    assert (np.sort(shop.machines[everywhere]) == np.arange(10)).all()
    assert not np.ptp(shop.times[everywhere], axis=1).any()


def test_a_due_factor_changes_only_the_due_dates_of_the_same_shops():
    usual = draw("large", 1, warm_up=20, counted=100)
    tight = draw("large", 1, warm_up=20, counted=100, due_factor=(1.5, 2.5))
    assert np.flatnonzero(tight.counted).tolist() == [*range(20, 120)] and tight.due.size == 180
    assert (usual.times == tight.times).all() and (usual.release == tight.release).all()
    factor = (tight.due - tight.release) / tight.work_remaining[:, ::10]
    assert (factor.min(), factor.mean(), factor.max()) == pytest.approx((1.5, 2, 2.5), abs=0.05)


def test_a_shortened_shop_keeps_the_shares_that_warm_up_and_count():
    config = get_config("gp:large", {"shop.warm_up": 300, "shop.counted": 100})
    fewer = {"shop.jobs": 60, "shop.warm_up": 30, "shop.counted": 10}
    assert resolve(config).task.shortened(0.1) == fewer


def test_the_test_set_is_fixed_for_good():
    """These sums hold on every jax version. If they change, no stored result is comparable."""
    shops, large = draw("HH", 20), draw("large", 1)
    assert (shops.times.sum(), shops.release.sum(), shops.due.sum()) == (215090, 1098278, 1258144)
    assert (large.candidates.sum(), round(large.release[0, -1], 5)) == (272456, 291481.55601)
    with jax.threefry_partitionable(False):
        assert (draw("HH", 20).due == shops.due).all()
    assert (draw("HH", 20, "validation").times != shops.times).mean() > 0.9


def assert_meets(published, scenario, objective, count):
    pairs = [(row["routing"], row["sequencing"]) for row in published]
    values = on_test_set(scenario, pairs, count, [objective])
    assert published
    for row, ours in zip(published, values[..., 0], strict=True):
        error = np.sqrt(float(row["sd"]) ** 2 / int(row["n"]) + ours.var(ddof=1) / count)
        assert abs(ours.mean() - float(row["mean"])) < 3 * error, row


@pytest.mark.parametrize("name", ["HH", "HL", "LH", "LL"])
def test_named_rules_meet_the_means_of_liu_et_al(shared, name):
    lines = (shared / "reference/liu2022_total_tardiness.csv").read_text().splitlines()
    rows = [r for r in csv.DictReader(lines) if r["scenario"] == name and r["routing"] != "deep RL"]
    assert_meets(rows, SCENARIOS[name](), "total_tardiness", 2000)


@pytest.mark.parametrize("utilisation", ["0.85", "0.95"])
@pytest.mark.slow
def test_named_rules_meet_the_means_of_gpjss(shared, utilisation):
    lines = (shared / "reference/gpjss_large_shop.csv").read_text().splitlines()
    wanted = (utilisation, "mean_flowtime")
    rows = [r for r in csv.DictReader(lines) if (r["utilisation"], r["objective"]) == wanted]
    assert_meets(rows, SCENARIOS["large"](float(utilisation)), "mean_flowtime", 50)
