"""The shop floor: the simulator, the independent check, the search, and generated floors."""

import csv
import dataclasses
import random

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.domains.jobshop.instance import Job, host_instance
from bertgp_jax.domains.jobshop.model import given, history
from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.model.pauses import Pause, Pauses
from bertgp_jax.domains.jobshop.planning import annealing
from bertgp_jax.domains.jobshop.planning.dispatching import dispatched
from bertgp_jax.domains.jobshop.planning.feasibility import violations
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.domains.jobshop.training import explanation
from bertgp_jax.runs.config.setup import resolve
from tests import floor_reference, reference
from tests.own import EXAMPLES

LANGUAGE = language_of()
MEASURED = OBJECTIVES["mean_flowtime"], OBJECTIVES["total_tardiness"]
RULES = "(+ (+ PT (- WIQ MWT)) (+ SET TRT))", "(- (+ PT (* 2 SET)) (* OWT MWT))"
BOOK = {"start": "2026-06-01 06:00", "priority": "1-highest"}


def random_shops(count, paused):
    for rng in map(random.Random, range(count)):
        jobs = reference.random_jobs(rng, 6, 16, 3, whole=True)
        jobs[-1].operations[-1][:] = [(m, 1) for m in range(3)]  # so that all have one shape
        site = floor_reference.random_site(rng, jobs, 3)
        yield jobs, floor_reference.with_pauses(rng, jobs, site) if paused else site, rng


def flowtime_and_tardiness(jobs, site, plan):
    ends, releases, dues = np.transpose(floor_reference.on_the_clock(jobs, site, plan))
    return pytest.approx([np.mean(ends - releases), np.maximum(ends - dues, 0).sum()])


@pytest.mark.parametrize("paused", [False, True])
def test_random_floors_run_as_in_plain_python_and_pass_the_check(paused):
    shops, rules = [*random_shops(40, paused)], [LANGUAGE.read_pair(RULES)]
    assert sum(bool(site.running) for _, site, _ in shops) > 10
    for jobs, site, _ in shops:
        ((plan, values),) = dispatched(LANGUAGE, MEASURED, rules, host_instance(jobs, 3, site))
        expected = floor_reference.simulate(jobs, 3, site, *RULES)
        assert np.transpose(plan[:3]).tolist() == expected
        assert not [*violations(jobs, [*map(tuple, expected)], site, plan.turn.tolist())]
        assert values == flowtime_and_tardiness(jobs, site, expected)


@pytest.mark.parametrize("paused", [False, True])
def test_any_order_and_choice_decodes_to_a_feasible_plan_and_its_costs(paused):
    @jax.jit
    def decode(instance, plan):
        done, jobs = annealing.decode(instance, plan), annealing.jobs_on_clock(instance)
        flowtimes, delays = (annealing.job_costs(x, jobs, done.completion) for x in MEASURED)
        return done, [flowtimes.mean(), delays.sum()]

    for jobs, site, rng in random_shops(40, paused):
        site = dataclasses.replace(site, running={})
        instance = host_instance(jobs, 3, site)
        order, choice = rng.sample(instance.job.tolist(), 16), rng.choices(range(4), k=16)
        with runtime.float64():
            plan = annealing.Plan(*np.uint32([order, choice]))
            done, values = jax.device_get(decode(instance, plan))
        placements = [*zip(*(x.tolist() for x in done[:3]), strict=True)]
        assert not [*violations(jobs, placements, site, done.position.tolist())]
        assert values == flowtime_and_tardiness(jobs, site, placements)


def test_resamples_and_padded_sets_keep_each_jobs_place_in_a_night():
    """Each day has 8 hours, and an order that comes 2 hours before them and is due 8 after."""
    jobs = [Job([[(day % 2, 9)]], 8 * day, 8 * day + 8) for day in range(40)]
    nights = [Pause(8 * day, max(24 * day - 14, 0), 24 * day + 2) for day in range(50)]
    site = Site(pauses=Pauses(nights, [(14 * bool(day), 8) for day in range(40)]))
    sets = dict.fromkeys(("train", "test"), (jobs[:3], jobs[:2]))
    short = Site(pauses=Pauses(nights[:9], site.pauses.into[:3]))
    padded = given.fixed_sets(sets, dict.fromkeys(sets, (short, Site())))
    with runtime.float64():
        resample = history.in_three_periods(jobs, site, 3).held_out("test", np.arange(1))
        shops = [rows(resample, 0), *(padded.held_out("test", k) for k in range(2))]
        found = [jax.device_get(annealing.jobs_on_clock(shop)) for shop in shops]
    assert (found[0].due - found[0].release).tolist() == [18, 18, 18]
    assert (found[1].release.tolist(), found[1].due.tolist()) == ([0, 24, 48], [18, 42, 66])
    assert found[2].due[:2].tolist() == [8, 16]


@pytest.mark.parametrize(
    ("site", "complaint"),
    [
        (Site(closures={0: [(0, 1)]}), "starts while machine 0 is closed"),
        (Site(closures={0: [(1, 1.5)]}), "does not take its time"),
        (Site(families=[1, 1, 2], changeovers={(None, 1, 2): 1}), "does not take its time of 2"),
        (Site(transport={(0, 1): 1}), "before it is ready at 3"),
        (Site(moves=[0.5, 0, 0]), "before it is ready at 2.5"),
        (Site(moves=[3, 0, 0], pauses=Pauses([Pause(2, 2, 4)])), "before it is ready at 3"),
        (Site(running={0: 2}), "under way, but does not go on at once"),
    ],
)
def test_the_check_sees_each_part_of_a_floor(site, complaint):
    jobs, plan = [Job([[(0, 2)], [(1, 1)]]), Job([[(0, 1)]])], [(0, 0, 2), (1, 2, 3), (0, 2, 3)]
    assert not [*violations(jobs, plan)]
    assert complaint in next(violations(jobs, plan, site))


@pytest.mark.slow
def test_the_reference_cases_repeat(shared, monkeypatch):
    monkeypatch.chdir(shared / "floor")
    for case in csv.DictReader((shared / "floor/cases.csv").read_text().splitlines()):
        flags = dict(flag[2:].split("=") for flag in case["flags"].split()) | {"zero_time": "queue"}
        plan = bertgp_jax.schedule(case["orders"], case["routing"], case["sequencing"], **flags)
        _, *lines = csv.reader((shared / "floor" / case["expected"]).read_text().splitlines())
        assert sorted(plan.operations) == sorted((*x[:3], *map(float, x[3:])) for x in lines)


@pytest.mark.filterwarnings("error")
def test_a_search_is_better_repeatable_and_survives_an_interruption(monkeypatch):
    def improved(**budget):
        return bertgp_jax.schedule(EXAMPLES / "workshop/export.xlsx", "CT", "SPT", **BOOK, **budget)

    first, again = improved(steps=2000), improved(steps=2000)
    assert first.objectives[first.objective] < 0.7 * first.dispatched
    assert (first.placements, first.interrupted) == (again.placements, False)
    calls, real = iter(range(30, -1, -1)), Sharded.__call__

    def impatient(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(Sharded, "__call__", impatient)
    cut = improved(improve=1000, steps=2000)
    assert cut.interrupted and cut.steps < first.steps
    assert cut.objectives[cut.objective] < cut.dispatched


@pytest.mark.slow
def test_a_generated_floor_keeps_the_jobs_and_runs_alike_under_vmap():
    small = {"shop.jobs": 12, "trees.max_nodes": 15}
    floor = {"floor.breakdowns": "60,10", "floor.changeovers": "1,5", "floor.transport": "0,3"}
    plain, setup = (resolve(bertgp_jax.get_config("gp", small | x)) for x in ({}, floor))
    assert setup.config.trees.terminals == (*plain.config.trees.terminals, "SET", "TRT")
    keys = jax.random.split(jax.random.key(0), 4)
    shops, genomes = setup.task.batch(keys[0], 2), jax.lax.map(setup.genome.sample, keys)
    assert (shops.times == plain.task.batch(keys[0], 2).times).all()
    assert np.diff(shops.floor.closures[:, :, :-1]).mean() == pytest.approx(10, rel=0.2)

    def costs(batching):
        _, task, recipe, _ = setup.changed({"batching": batching})
        run = jax.jit(lambda: task.costs(recipe.genome, genomes, shops, ("makespan",), True))
        return np.asarray(run())

    assert costs("map") == pytest.approx(costs("vmap"), rel=1e-5)
    # The page's schedule passes the independent check, or this raises.
    assert explanation.page_values(setup.task, setup.task.read(["CT", "SET + PT"]))["reasons"]
