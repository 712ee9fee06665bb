import csv
import math
import random

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.cli.main import main
from bertgp_jax.domains.arcs import pages
from bertgp_jax.domains.arcs.network import Network, Street
from bertgp_jax.domains.arcs.routes import drive
from bertgp_jax.domains.arcs.simulator import Simulator
from bertgp_jax.domains.arcs.task import Day
from bertgp_jax.runs.config.setup import resolve
from tests import arcs_reference

TASK = resolve(bertgp_jax.get_config("gp:arcs")).task


def random_network(rng, directed):
    """With whole costs, which tie; parallel streets, loops, and a junction that none reaches."""
    ends = [(rng.randrange(i), i) for i in range(1, 8)]
    ends += [(rng.randrange(8), rng.randrange(8)) for _ in range(9)] + [ends[0], (3, 3)]
    streets = [Street(u, v, rng.randint(1, 4), rng.choice([0, 1, 2, 3, 5])) for u, v in ends]
    if directed:  # the first seven join all junctions, so they stay open both ways
        backs = [rng.choice([1, 3, 6, *[math.inf] * 4 * (i > 6)]) for i in range(len(ends))]
        pairs = zip(streets, backs, strict=True)
        streets = [x if x.start == x.end else x._replace(reverse_cost=back) for x, back in pairs]
    return Network("random", [*"abcdefghi"], streets, rng.randrange(8), 3, 5)


def table(path):
    return [*csv.reader(path.read_text("utf-8-sig").splitlines())]


@pytest.mark.parametrize(("seed", "directed"), [(0, False), (1, True)])
def test_random_networks_days_and_policies_equal_the_reference(seed, directed):
    rng = random.Random(seed)
    network, task = random_network(rng, directed), resolve(bertgp_jax.get_config("gp:arcs")).task
    task.trained = network
    days = network.listed * np.random.default_rng(seed).integers(0, 17, (4, 2 + directed, 18)) / 4
    texts = [f"(abs (- (* 1.5 CFH) {name}))" for name in arcs_reference.TERMINALS[1:]]
    texts += ["(/ (- CTT1 DEM1) (- CFR1 2))", "(* (- FRT FUT) (- CTD (* FULL 7)))", "1"]
    trees = bertgp_jax.genomes.tree.Trees.with_room(task.all_primitives, 1, 8)
    with jax.enable_x64(True):
        genomes = trees.encode([task.read([text]) for text in texts])
        costs = jax.jit(lambda *x: task.costs(trees, *x, task.objectives))
        found = np.asarray(costs(genomes, Day(days, False)))[..., 0]
    facts = 9, [(*street[:4], street.back) for street in network.streets], network.depot, 3, 5
    routes = [[arcs_reference.drive(*facts, day, text) for day in days] for text in texts]
    totals = [[sum(legs[-1][3] for legs in day if legs) for day in own] for own in routes]
    np.testing.assert_allclose(found, totals)
    assert any(0 < leg[2] < 1 for legs in routes[0][0] for leg in legs)  # a vehicle overfilled


def test_a_route_by_hand_that_overfills_and_outlasts_one_call(monkeypatch):
    monkeypatch.setattr("bertgp_jax.domains.arcs.routes._CHUNK", 3)
    network = Network("line", "abc", [Street(0, 1, 2, 0), Street(1, 2, 4, 3)], 0, 1, 4)
    plan = drive(network, np.array([[3, 8], [0, 5.0]]), TASK.all_primitives, TASK.read(["CFH"]))
    # It serves 4 of the 5, for 0.8 × 4 + 0.2 × 8, unloads, and comes back for the rest.
    assert [leg.clock for leg in plan.legs] == pytest.approx([3, 7.8, 15.8, 18.8, 21.8, 29, 37, 40])
    assert plan.summary() == [{"vehicle": 1, "cost": 40, "streets_served": 1, "trips": 2}]
    assert [" ".join(each) for each in pages.stretches(network, plan.legs, ())] == [
        *("Drive a → b", "Serve 80% of b → c", "Drive c → b → a", "Unload 4 at a"),
        *("Drive a → b", "Serve another 20% of b → c", "Drive c → b → a", "Unload 1 at a"),
    ]


@pytest.mark.parametrize("wide", [False, True])
def test_decimal_demands_that_add_up_to_the_capacity_fit(wide):
    streets = [Street(0, 1, 10, 0), Street(1, 2, 1, 1.1), Street(2, 3, 1, 2.2)]
    with jax.enable_x64(wide):
        simulator = Simulator(Network("tonnes", "abcd", streets, 0, 1, 3.3), looks_ahead=False)
        cost = jax.jit(lambda day: simulator.total_cost(day, lambda CFH, **_: CFH))
        days = np.array([[[10, 1, 1], [0, 1.1, last]] for last in (2.2, 2.2001)])
        assert [float(cost(day)) for day in days] == pytest.approx([24, 48])


def test_days_are_normal_around_the_listed_values_and_fixed_for_good():
    with jax.enable_x64(True):
        days = np.asarray(TASK.numbered("test", np.arange(400)).values)
    listed = TASK.tested.listed
    ratios = days[:, listed > 0] / listed[listed > 0]
    assert (ratios.mean(), ratios.std()) == pytest.approx((1, 0.2), abs=0.003)
    assert not days[:, listed == 0].any() and days[0].sum() == pytest.approx(713.9480993)


@pytest.mark.parametrize("case", [0, *(pytest.param(i, marks=pytest.mark.slow) for i in (1, 2, 3))])
def test_replay_cases(shared, case, tmp_path):
    folder = shared / "arcs/replay"
    roads, day, policy, expected, _ = table(folder / "cases.csv")[1 + case]
    words = [str(folder / roads), f"--day={folder / day}", f"--policy={policy}"]
    assert main(["route", *words, f"--out={tmp_path / 'routes.csv'}"]) == 0
    (header, *found), (wanted, *rows) = table(tmp_path / "routes.csv"), table(folder / expected)
    assert header == wanted
    np.testing.assert_allclose(np.array(found, float), np.array(rows, float), atol=2e-6)


@pytest.mark.parametrize("name", ["gdb1", pytest.param("val4D", marks=pytest.mark.slow)])
def test_path_scanning_meets_gpucarp(shared, name):
    (file,) = shared.glob(f"arcs/*/{name}.dat")
    task = resolve(bertgp_jax.get_config("gp:arcs", {"files.test": [file]})).task
    rows = {x[4]: x[5] for x in table(shared / "arcs/path-scanning-reference.csv") if x[0] == name}
    found = task.measure([task.read([x]) for x in ("PS1", "PS2")], "test", 500, task.objectives)
    assert found.mean(axis=(1, 2)) == pytest.approx([float(rows["PS1"]), float(rows["PS2"])], 0.02)
