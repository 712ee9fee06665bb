"""The shop floor: the simulator, the independent check, the search, and generated floors."""

import csv
import dataclasses
import random

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.backend import runtime
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.domains.jobshop import annealing, explanation
from bertgp_jax.domains.jobshop.dispatching import dispatched
from bertgp_jax.domains.jobshop.feasibility import violations
from bertgp_jax.domains.jobshop.floor import Site
from bertgp_jax.domains.jobshop.instance import Job, host_instance
from bertgp_jax.domains.jobshop.language import language_of
from bertgp_jax.domains.jobshop.objectives import OBJECTIVES
from bertgp_jax.runs.setup import resolve
from tests import floor_reference, reference
from tests.own import EXAMPLES

LANGUAGE, FLOW = language_of(None), OBJECTIVES["mean_flowtime"]
RULES = "(+ (+ PT (- WIQ MWT)) (+ SET TRT))", "(- (+ PT (* 2 SET)) (* OWT MWT))"
BOOK = {"start": "2026-06-01 06:00", "priority": "1-highest", "due": "end-of-day"}


def random_shops(count):
    for rng in map(random.Random, range(count)):
        jobs = reference.random_jobs(rng, 6, 16, 3, whole=True)
        jobs[-1].operations[-1][:] = [(m, 1) for m in range(3)]  # so that all have one shape
        yield jobs, floor_reference.random_site(rng, jobs, 3), rng


def test_random_floors_run_as_in_plain_python_and_pass_the_check():
    shops = [(jobs, site, host_instance(jobs, 3, site)) for jobs, site, _ in random_shops(40)]
    assert sum(bool(site.running) for _, site, _ in shops) > 10
    for jobs, site, instance in shops:
        ((plan, (flowtime,)),) = dispatched(LANGUAGE, [FLOW], [LANGUAGE.read_pair(RULES)], instance)
        expected = floor_reference.simulate(jobs, 3, site, *RULES)
        assert np.transpose(plan[:3]).tolist() == expected
        assert not [*violations(jobs, [*map(tuple, expected)], site, plan.turn.tolist())]
        lasts = np.cumsum([len(job.operations) for job in jobs]) - 1
        ends = [expected[k][2] + site.moves[k] for k in lasts]
        assert flowtime == pytest.approx(np.mean(ends) - np.mean([job.release for job in jobs]))


def test_any_order_and_choice_decodes_to_a_feasible_plan():
    decode = jax.jit(annealing.decode)
    for jobs, site, rng in random_shops(40):
        site = dataclasses.replace(site, running={})
        instance = host_instance(jobs, 3, site)
        order, choice = rng.sample(instance.job.tolist(), 16), rng.choices(range(4), k=16)
        with runtime.float64():
            done = jax.device_get(decode(instance, annealing.Plan(*np.uint32([order, choice]))))
        placements = [*zip(*(x.tolist() for x in done[:3]), strict=True)]
        assert not [*violations(jobs, placements, site, done.position.tolist())]


@pytest.mark.parametrize(
    ("site", "complaint"),
    [
        (Site(closures={0: [(0, 1)]}), "starts while machine 0 is closed"),
        (Site(closures={0: [(1, 1.5)]}), "does not take its time"),
        (Site(families=[1, 1, 2], changeovers={(None, 1, 2): 1}), "does not take its time of 2"),
        (Site(transport={(0, 1): 1}), "before it is ready at 3"),
        (Site(moves=[0.5, 0, 0]), "before it is ready at 2.5"),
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
