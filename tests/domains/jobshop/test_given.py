import random

import jax
import numpy as np
import pytest

from bertgp_jax import Objective, Terminal
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.domains.jobshop.model import given
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.model.scenarios import custom_shop
from bertgp_jax.domains.jobshop.planning.feasibility import violations
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS
from bertgp_jax.domains.jobshop.terminals.due_dates import needs_due_dates
from tests import reference
from tests.shops import on_test_set

KEY = jax.random.key(0)


def test_shops_of_different_sizes_score_as_they_do_alone():
    rng = random.Random(0)
    shops = [
        reference.random_jobs(rng, n, 3 * n, m, whole=False) for n, m in ((9, 2), (2, 5), (5, 3))
    ]
    scenario = given.fixed_sets({"train": shops, "test": shops})
    pair = ("(+ PT WIQ)", "(/ SLACK W)")
    (found,) = on_test_set(scenario, [pair], 3, OBJECTIVES)
    for jobs, values in zip(shops, found, strict=True):
        expected = reference.objectives(jobs, reference.simulate(jobs, 5, *pair))
        assert values.tolist() == pytest.approx([expected[name] for name in OBJECTIVES])
    sizes = jax.jit(jax.vmap(lambda key: scenario.batch(key, 2).counted.sum(axis=1)))
    drawn = sizes(jax.random.split(KEY, 30)).tolist()
    assert set(map(tuple, drawn)) == {(9, 2), (9, 5), (2, 5)}


def test_training_keeps_its_precision_at_far_off_times():
    jobs = [Job([[(0, 1)]], 1.7e9 + t, 1.7e9 + t + 5) for t in (0, 1)]
    instance = given.fixed_sets({"train": [jobs], "test": [jobs]}).sample(KEY)
    assert (instance.release.tolist(), instance.due.tolist()) == ([0, 1], [5, 6])


def test_a_custom_shop_has_its_sizes_and_its_load():
    scenario = custom_shop(7, (2, 4), (2, 5), (1, 9), (2, 3), utilisation=0.7, jobs=4000)
    jobs = reference.jobs_of(jax.device_get(jax.jit(scenario.sample)(KEY)))
    steps = [dict(step) for job in jobs for step in job.operations]
    assert sum(map(len, steps)) == sum(len(step) for job in jobs for step in job.operations)
    assert {len(job.operations) for job in jobs} == {2, 3, 4}
    assert set(map(len, steps)) == {2, 3, 4, 5}
    uses = np.bincount([machine for step in steps for machine in step])
    assert uses == pytest.approx([uses.sum() / 7] * 7, rel=0.05)
    work = np.array([sum(np.mean([t for _, t in s]) for s in job.operations) for job in jobs])
    assert work.sum() / (7 * jobs[-1].release) == pytest.approx(0.7, rel=0.05)
    factors = np.array([job.due - job.release for job in jobs]) / work
    assert (factors.min(), factors.max()) == pytest.approx((2, 3), abs=0.01)


def test_what_needs_due_dates_is_found_by_tracing():
    own = (
        Terminal("RDD", lambda c: c.of_job(c.instance.due)),
        Objective("end", lambda j: j.flowtime),
    )
    parts = [*TERMINALS.values(), *OBJECTIVES.values(), *own]
    expected = ["SLACK", *(name for name in OBJECTIVES if "tard" in name), "RDD"]
    assert [part.name for part in parts if needs_due_dates(part)] == expected


@pytest.mark.parametrize(
    ("placements", "complaint"),
    [
        ([(0, 1, 3), (1, 3, 3), (0, 3, 4)], None),
        ([(0, 1, 3), (1, 3, 3)], "2 operations are scheduled, not 3"),
        ([(0, 0, 2), (1, 3, 3), (0, 3, 4)], "before it is ready at 1"),
        ([(0, 1, 3), (1, 2, 2), (0, 3, 4)], "before it is ready at 3"),
        ([(0, 1, 3), (1, 3, 3), (0, 2, 3)], "overlap on machine 0"),
        ([(0, 1, 3), (1, 3, 3), (1, 3, 4)], "cannot run on machine 1"),
        ([(0, 1, 3), (1, 3, 3), (0, 3, 5)], "does not take its time"),
    ],
)
def test_the_feasibility_check_finds_each_fault(placements, complaint):
    jobs = [Job([[(0, 2), (1, 9)], [(1, 0)]], release=1), Job([[(0, 1)]], release=1)]
    found = list(violations(jobs, placements))
    assert [complaint in text for text in found] == ([True] if complaint else [])
