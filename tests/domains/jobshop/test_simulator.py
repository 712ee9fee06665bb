import csv
import functools
import itertools
import random

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.instance import Job, from_arrays, from_jobs
from bertgp_jax.domains.jobshop.model import objectives
from bertgp_jax.domains.jobshop.model.schedule import RECORD_SCHEDULE, together
from bertgp_jax.domains.jobshop.simulation.population import run_pair
from bertgp_jax.domains.jobshop.simulation.simulator import Layout
from tests import reference
from tests.shops import LANGUAGE, TREES, parse

OBJECTIVES = tuple(objectives.OBJECTIVES.values())


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@functools.partial(jax.jit, static_argnums=2)
def compiled(genome, instance, layout):
    observer = together(RECORD_SCHEDULE, objectives.tally(OBJECTIVES))
    programs = TREES.assemble(genome)
    (schedule, totals), overflow = run_pair(LANGUAGE, TREES, programs, instance, observer, layout)
    return schedule, objectives.values(OBJECTIVES, totals, instance), overflow


def run(jobs, routing, sequencing, layout=Layout()):
    genome = rows(parse([(routing, sequencing)]), 0)
    schedule, values, overflow = jax.device_get(compiled(genome, from_jobs(jobs), layout))
    names = [(j, o) for j, job in enumerate(jobs) for o in range(len(job.operations))]
    placed = dict(zip(names, zip(*schedule[:3], strict=True), strict=False))
    return placed, dict(zip(objectives.OBJECTIVES, values, strict=True)), overflow


def assert_feasible(jobs, schedule):
    for (j, o), (machine, start, end) in schedule.items():
        assert end == start + dict(jobs[j].operations[o])[machine]
        assert start >= (schedule[j, o - 1][2] if o else jobs[j].release)
    for (one, _, end), (other, start, _) in itertools.pairwise(sorted(schedule.values())):
        assert one != other or end <= start


@pytest.mark.parametrize(
    ("machines", "layout"),
    [(2, Layout()), (11, Layout()), (5, Layout(None, 2, 16, branchless=True))],
    ids=["long queues", "many candidates", "branchless"],
)
def test_random_shops_and_rules_equal_the_reference(machines, layout):
    rng = random.Random(machines)
    for case in range(80):
        jobs = reference.random_jobs(rng, 19, 60, machines, whole=case % 4 > 0)
        rules = [reference.random_rule(rng, rng.randint(1, 4)) for _ in range(2)]
        schedule, values, overflow = run(jobs, *rules, layout)
        assert not overflow
        assert_feasible(jobs, schedule)
        expected = reference.simulate(jobs, machines, *rules)
        assert schedule == expected, rules
        wanted = reference.objectives(jobs, expected)
        assert values == pytest.approx({name: wanted[name] for name in values})


def test_a_shop_worked_by_hand():
    jobs = [
        Job([[(0, 4), (1, 6)], [(1, 0)]], release=0, due=3, weight=2),
        Job([[(0, 2), (1, 3)], [(0, 1)]], release=0, due=9),
        Job([[(0, 1)]], release=1, due=4),
    ]
    schedule, values, _ = run(jobs, "CT", "SPT")
    assert schedule == {
        (0, 0): (0, 0, 4),
        (0, 1): (1, 4, 4),
        (1, 0): (1, 0, 3),  # machine 0 would finish it at 6
        (1, 1): (0, 4, 5),  # it ties with job 2, which was queued first
        (2, 0): (0, 5, 6),
    }
    assert (values["total_tardiness"], values["total_weighted_tardiness"]) == (3, 4)
    assert (values["makespan"], values["share_tardy"]) == (6, 2 / 3)


QUEUE = [Job([[(0, time)]], due=5 - time) for time in (3, 0, 2, 1)]
INFINITY = "(* 1e308 1e308)"


@pytest.mark.parametrize(
    ("rule", "order"),
    [
        (f"(max 0 (* PT {INFINITY}))", [0, 1, 2, 3]),  # NaN ties with +inf
        (f"(min PT (* PT {INFINITY}))", [3, 2, 0, 1]),  # NaN passes through min, and loses
        ("(* 0 (- 1.5 PT))", [0, 1, 2, 3]),  # -0 ties with 0
        ("(* 0 (- PT 1.5))", [0, 1, 2, 3]),
        ("(/ 1.5 PT)", [0, 2, 1, 3]),  # a / 0 = 1
    ],
)
def test_special_scores(rule, order):
    schedule, _, _ = run(QUEUE, "ET", rule)
    assert sorted(range(4), key=lambda j: schedule[j, 0][1:]) == order


def test_a_full_queue_is_reported_not_cut():
    assert [run(QUEUE, "ET", "SPT", Layout(capacity))[2] for capacity in (3, 4)] == [True, False]


def test_work_in_queue_keeps_no_rounding_error_from_departed_operations():
    first = [[(0, 0.1)], [(0, 0.2)], [(1, 0.125)], [(1, 0.2)]]
    jobs = [*(Job([step]) for step in first), Job([[(0, 1), (1, 1)]], release=0.05)]
    assert 0.1 + 0.2 - 0.1 > 0.2 + 0.125 - 0.125
    assert run(jobs, "WIQ", "SPT")[0][4, 0][0] == 0


@pytest.mark.parametrize("machines", [1, 2, 4])
def test_dense_arrays_and_ragged_jobs_give_the_same_instance(machines):
    jobs = reference.random_jobs(random.Random(0), 6, 20, machines, whole=True)
    table = np.full((2, 6, max(len(job.operations) for job in jobs), machines), -1)
    for j, job in enumerate(jobs):
        for o, step in enumerate(job.operations):
            table[:, j, o, : len(step)] = np.transpose(step)
    facts = {name: np.array([getattr(job, name) for job in jobs]) for name in Job._fields[1:]}
    dense = jax.device_get(from_arrays(machines=table[0], times=table[1], machine_count=4, **facts))
    ragged = from_jobs(jobs)
    assert reference.jobs_of(dense) == jobs
    for field in ("next_time", "work_remaining", "operations_after", "job"):
        used = getattr(dense, field)[dense.candidates > 0]
        np.testing.assert_array_equal(used, getattr(ragged, field))


@pytest.mark.parametrize(
    "jobs",
    [[], [Job([])], [Job([[]])], [Job([[(0, -1)]])], [Job([[(0, np.nan)]])], [Job([[(-1, 1)]])],
     [Job([[(0, 1)]], release=2), Job([[(0, 1)]], release=1)], [Job([[(10**9, 1)]])]],
)  # fmt: skip
def test_impossible_jobs_are_refused(jobs):
    with pytest.raises(bertgp_jax.InputError):
        from_jobs(jobs)


def test_replay_cases(shared):
    def table(name):
        return list(csv.DictReader((shared / "replay" / name).read_text().splitlines()))

    cases = table("cases.csv")
    assert cases
    for case in cases:
        orders = shared / "replay" / case["orders"]
        plan = bertgp_jax.schedule(orders, case["routing"], case["sequencing"], zero_time="queue")
        found = {(row.job, row.operation): row for row in plan.operations}
        for row in table(case["expected"]):
            ours = found[row["job"], row["operation"]]
            assert ours.machine == row["machine"], case
            times = (float(row["start"]), float(row["end"]))
            assert (ours.start, ours.end) == pytest.approx(times, abs=1e-6, rel=0), case
