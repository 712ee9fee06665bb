"""Rollouts against plain Python, on a floor, and blind to the future."""

import dataclasses
import itertools
import json
import random

import jax
import numpy as np
import pytest

from bertgp_jax import InputWarning
from bertgp_jax.backend import cache, runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.threads import launch
from bertgp_jax.backend.threads.code import ThreadError
from bertgp_jax.domains.jobshop.instance import Job, host_instance
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.planning.feasibility import violations
from bertgp_jax.domains.jobshop.rollouts import futures, mistakes, replay
from bertgp_jax.domains.jobshop.rollouts.checked_threads import CheckedThreads
from bertgp_jax.domains.jobshop.rollouts.job_table import table_of
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.domains.jobshop.rollouts.weighing import Weighed
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.runs import batching as paths
from tests import floor_reference, host_threads, reference

LANGUAGE, PAIR = language_of(), ("(+ PT (+ EA INC))", "(+ PT HARM)")


def replayer(objective, past=None, count=3, pair=PAIR, **settings):
    rollouts = Rollouts(
        LANGUAGE, LANGUAGE.read_pair(pair), OBJECTIVES[objective], count, **settings
    )
    return replay.Replayer(rollouts, past and futures.past_of([table_of(host_instance(past))]), 3)


def stream(seed, count, gap=2):
    """Jobs of one to three operations. The first is the largest, so that all have one shape."""
    rng, jobs, release = random.Random(seed), [], 0
    for k in range(count):
        widths = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))] if k else [3] * 3
        steps = [[(m, rng.randint(1, 6)) for m in rng.sample(range(3), n)] for n in widths]
        jobs.append(Job(steps, release, release + rng.randint(2, 12), rng.randint(1, 2)))
        release += rng.randint(0, gap)
    return jobs


def choices(log):
    """The decisions with a choice, in order."""
    flat = jax.tree.map(lambda x: x.reshape(x.shape[0] * 2, *x.shape[2:]), log)
    return [rows(flat, k) for k in np.flatnonzero(flat.size > 1)]


def in_plain_python(jobs, past, moments):
    """The schedule, and each choice's costs. Every rollout starts again from time 0."""

    def run(jobs, script):
        left, met = [*script], []

        def choose(rule, options):
            scores = [reference.value(rule, option) for option in options]
            if len(options) == 1:
                return 0
            met.append((options[0]["now"], len(options), own := scores.index(min(scores))))
            return left.pop(0) if left else own

        return reference.simulate(jobs, 3, *(lambda x, r=r: choose(r, x) for r in PAIR)), met

    def cost(now, moment, script):
        span, later = past[-1].release, [job for job in past if job.release > 0]
        rounds = [(job, k * span) for k in range(3) for job in later]
        future = [(job, by + now - moment) for job, by in rounds if job.release + by >= moment][:12]
        every = [job for job in jobs if job.release <= now]
        every += [x._replace(release=x.release + by, due=x.due + by) for x, by in future]
        return reference.objectives(every, run(every, script)[0])["total_weighted_tardiness"]

    script, costs = [], []
    while len(met := run(jobs, script)[1]) > len(script):
        now, size, own = met[len(script)]
        means = np.mean([[cost(now, x, [*script, k]) for k in range(size)] for x in moments], 0)
        script.append(own if means[own] < means.min() + 1e-7 else int(means.argmin()))
        costs.append(sorted(means - means[own]))
    return run(jobs, script)[0], costs


@pytest.fixture(scope="module")
def blind():
    return replayer("total_weighted_tardiness", stream(99, 20), count=8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("threads", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_they_decide_as_plain_python_does(threads, monkeypatch):
    def evenly(key, past, count, now):
        moments = np.array([0.25, 7.5, past_jobs[-1].release - 0.75])  # the last wraps round
        first = jax.numpy.searchsorted(past.jobs.release, moments).astype("u4")
        return futures.Futures(first, now - moments)

    monkeypatch.setattr(futures, "draw", evenly)
    if threads:
        host_threads.use(monkeypatch)
    past_jobs, jobs = stream(99, 20), stream(0, 7)
    found = replayer("total_weighted_tardiness", past_jobs, in_threads=threads).replay(
        host_instance(jobs), 0
    )
    plan, costs = in_plain_python(jobs, past_jobs, [0.25, 7.5, past_jobs[-1].release - 0.75])
    assert plan != reference.simulate(jobs, 3, *PAIR)
    assert [*zip(*found.schedule[:3], strict=True)] == [plan[key] for key in sorted(plan)]
    for decision, expected in zip(choices(found.decisions), costs, strict=True):
        own = decision.costs[: decision.size] - decision.costs[decision.own]
        assert sorted(own) == pytest.approx(expected, abs=1e-9)
    assert found.values[0] == reference.objectives(jobs, plan)["total_weighted_tardiness"]


def refuses(kernel):
    raise ThreadError("NVRTC cannot compile the kernel")


def disagrees(kernel):
    return jax.numpy.ones_like(kernel.results)


@pytest.mark.parametrize(
    ("launching", "fault"),
    [
        (None, "JAX finds no NVIDIA GPU"),
        (refuses, "NVRTC cannot compile"),
        pytest.param(disagrees, "not those of the cores", marks=pytest.mark.slow),
    ],
)
def test_threads_that_fail_say_why_and_give_way_to_the_cores(launching, fault, blind, monkeypatch):
    monkeypatch.setattr(launch, "has_gpu", lambda: bool(launching))
    monkeypatch.setattr(launch, "launch", launching)
    instance = host_instance(stream(0, 16))
    with pytest.warns(InputWarning, match=f"cannot run as GPU threads.*{fault}") as said:
        own = replayer("total_weighted_tardiness", stream(99, 20), count=8, in_threads=True)
        found = own.replay(instance, 0)
    assert len(said) == 1
    np.testing.assert_array_equal(found.schedule, blind.replay(instance, 0).schedule)


def test_a_kernel_that_has_ended_processes_is_not_launched_again(monkeypatch):
    def dies():
        raise SystemExit

    def until_death(name, content):
        """A process that has died does not clear its entry."""
        if json.loads(content)[1]:
            entries[name] = content

    entries = {}
    monkeypatch.setattr(launch, "has_gpu", lambda: True)
    monkeypatch.setattr(cache, "read", entries.get)
    monkeypatch.setattr(cache, "write", until_death)
    for _ in range(paths.DEATHS):
        with pytest.raises(SystemExit):
            CheckedThreads().run("kernel", dies, lambda: 7)
    with pytest.warns(InputWarning, match="it ended the process"):
        assert CheckedThreads().run("kernel", dies, lambda: 7) == 7


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_threads_count_on_the_clock_as_the_cores_do(monkeypatch):
    host_threads.use(monkeypatch)
    jobs, site = floor_shop(0)
    own = replayer("total_tardiness", pair=("CT", "SPT"), in_threads=True)
    first, trusted = (own.replay(host_instance(jobs, 3, site), 0) for _ in range(2))
    assert np.isfinite(first.decisions.costs[first.decisions.size > 1, 0]).all()
    np.testing.assert_allclose(trusted.decisions.costs, first.decisions.costs)


def test_jobs_that_are_released_later_change_no_decision_or_cost_before_then(blind):
    for seed in range(5):
        jobs, others = stream(seed, 16), stream(seed + 10, 6)
        time = jobs[9].release + 0.5
        jobs[10:] = [job._replace(release=job.release + 1) for job in jobs[10:]]
        others = [job._replace(release=job.release + time) for job in others]
        logs = [
            choices(blind.replay(host_instance(x), 0).decisions) for x in (jobs, jobs[:10] + others)
        ]
        before, again = ([[y.tolist() for y in x] for x in log if x.now < time] for log in logs)
        assert before == again and 5 < len(before) < len(logs[0])


@pytest.mark.slow
def test_a_shop_that_outgrows_its_room_gets_the_same_plan(blind, monkeypatch):
    instance = host_instance(stream(0, 16, gap=1))
    roomy = blind.replay(instance, 0)
    monkeypatch.setattr(replay, "ROOM", 4)
    np.testing.assert_array_equal(blind.replay(instance, 0).schedule, roomy.schedule)
    assert len(blind._programs) == 3


def floor_shop(seed):
    jobs = [job._replace(release=0) for job in stream(seed, 7)]
    jobs[0], jobs[1] = jobs[1], jobs[0]  # the first loses its other machines
    rng = random.Random(seed)
    return jobs, floor_reference.with_pauses(rng, jobs, floor_reference.random_site(rng, jobs, 3))


def test_on_a_floor_with_nothing_more_to_come_each_forecast_comes_true():
    pair = "(+ (+ PT (- WIQ MWT)) (+ SET TRT))", "(- (+ PT (* 2 SET)) (* OWT MWT))"
    own, gains = replayer("makespan", pair=pair), 0
    for jobs, site in map(floor_shop, range(15)):
        found = own.replay(host_instance(jobs, 3, site), 0)
        placements = [*zip(*(x.tolist() for x in found.schedule[:3]), strict=True)]
        assert not [*violations(jobs, placements, site, found.schedule.turn.tolist())]
        alone = floor_reference.simulate(jobs, 3, site, *pair)
        expected = first = max(x[0] for x in floor_reference.on_the_clock(jobs, site, alone))
        for decision in choices(found.decisions):
            assert decision.costs[decision.own] == expected
            expected = decision.costs[decision.chosen]
        assert found.values[0] == expected
        gains += expected < first
    assert gains > 10


@pytest.mark.slow
def test_a_breakdown_is_not_seen_before_it_begins():
    own, seen = replayer("makespan", planned=False), 0
    for jobs, site in map(floor_shop, range(8)):
        later = {m: [(a + 9, b + 9) for a, b in x] for m, x in site.closures.items()}
        longer = {m: [(a + 1, b + 1) for a, b in x] for m, x in later.items()}
        sites = (dataclasses.replace(site, closures=x) for x in (later, longer))
        logs = [choices(own.replay(host_instance(jobs, 3, x), 0).decisions) for x in sites]
        before, again = ([x.costs.tolist() for x in log if x.now < 9] for log in logs)
        assert before == again
        seen += len(before)
    assert seen > 40


def test_futures_begin_at_uniform_moments_and_keep_the_orders_gaps():
    jobs = [Job([[(0, 1 + k)]], release, release + 5) for k, release in enumerate([3, 4, 4, 13])]
    past = futures.past_of([table_of(host_instance(jobs))])
    with runtime.float64():
        drawn = futures.draw(jax.random.key(0), past, 100, 50.0)
        found = jax.device_get(jax.vmap(lambda x: futures.imagined(past, x))(drawn))
    assert np.bincount(found.times[:, 0, 0, 0].astype(int)).tolist() == [0, 0, 10, 0, 90]
    assert found.release.min() > 50 and np.allclose(found.due - found.release, 5)
    assert np.diff(found.release[0]) == pytest.approx(
        [*itertools.islice(itertools.cycle([0, 9, 1]), 11)]
    )
    assert futures.past_of([table_of(host_instance(jobs[1:3]))]) is None


def test_a_mistake_is_priced_on_the_futures_that_did_not_find_it():
    def routed(halves, times):
        return Weighed(
            2, 0, 0, [0, 1], 0, int(np.sum(halves, 0).argmin()), 0, 0, halves, [times, [3, 3]]
        )

    real, noise = routed([[10, 6], [10, 8]], [5, 2]), routed([[10, 9], [10, 11]], [2, 5])
    events = [[x._replace(size=0), x] for x in (real, noise, noise, noise)]
    log = Weighed(*(np.array([[x[k] for x in each] for each in events]) for k in range(10)))
    sums = mistakes.mistakes(log, ("PT", "EA"))
    assert sums["routing", "a machine that is quicker", "loss"] == 3
    assert mistakes.table(sums) == [
        {"role": "routing", "better": "a machine that is quicker"}
        | {"share_of_choices": 0.25, "share_of_loss": 1.0}
    ]
