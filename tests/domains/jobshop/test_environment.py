"""The shop as an environment: against the rules' own simulations, and against plain Python."""

import dataclasses
import functools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, jobshop
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.instance import Job, host_instance
from bertgp_jax.domains.jobshop.terminals.language import language_of
from tests import floor_reference, reference
from tests.domains.jobshop.test_floor import RULES, flowtime_and_tardiness, random_shops
from tests.own import EXAMPLES

PAIR = "(+ PT (- WIQ MWT))", "(max (/ SLACK (+ NOR 1)) (- PT (* NIQ OWT)))"


def following(env, texts):
    """The policy that takes the first candidate with the rule's lowest score."""
    rules = language_of().read_pair(texts)

    def policy(seen):
        scores = [env.language.score(rule, list(seen.features.T)) for rule in rules]
        return jnp.where(seen.mask, jnp.where(seen.is_routing, *scores), jnp.inf).argmin()

    return policy


def player(env, policy, length):
    """Makes a function that gives an instance's schedule, and its episode's stacked steps."""

    def advance(carry, _):
        return env.step(carry[0], policy(carry[1].observation)), carry[1]

    @jax.jit
    def play(instance):
        (state, _), steps = jax.lax.scan(advance, env.start(instance), length=length)
        return jnp.stack(env.schedule(state)[:3], axis=1), steps

    def checked(instance):
        plan, steps = jax.device_get(play(instance))
        assert steps.done[-1]
        return plan.tolist(), steps

    return checked


@pytest.mark.parametrize(
    ("paused", "objective"), [(False, "mean_flowtime"), (True, "total_tardiness")]
)
def test_a_rule_gives_its_schedule_on_random_floors_though_queues_take_pages(paused, objective):
    terminals = ["PT", "WIQ", "MWT", "OWT", "SET", "TRT"]
    env = jobshop.environment(objective=objective, terminals=terminals, capacity=2)
    play, pages = player(env, following(env, RULES), 100), 0
    for jobs, site, _ in random_shops(40, paused):
        with runtime.float64():
            plan, steps = play(host_instance(jobs, 3, site))
        assert plan == floor_reference.simulate(jobs, 3, site, *RULES)
        values = flowtime_and_tardiness(jobs, site, plan).expected
        assert -steps.reward.sum() == pytest.approx(values[paused], abs=1e-9)
        assert (steps.observation.mask[~steps.done].sum(axis=1) > 1).all()
        pages += (steps.observation.unseen > 0).sum()
    assert pages


@pytest.mark.parametrize("capacity", [2, None])
def test_a_rule_gives_its_schedule_and_long_queues_lose_nothing(capacity):
    env = jobshop.environment("HH", jobs=60, utilisation=3.0, capacity=capacity)
    shops, pair = jobshop.instances(env.scenario, "validation", 3), ("0 * PT", PAIR[1])
    play = player(env, following(env, pair), 3000)
    with runtime.float64():
        simulate = jax.jit(lambda shop: jobshop.simulate(shop, *pair))
        for shop in (rows(shops, i) for i in range(3)):
            (plan, steps), expected = play(shop), simulate(shop)
            assert plan == np.transpose(expected.schedule[:3]).tolist()
            assert -steps.reward.sum() == expected.objectives["total_tardiness"]
            assert steps.observation.unseen.max() > 0


@pytest.mark.slow
def test_the_extended_terminals_and_a_warm_up_on_the_large_shop():
    names = [name for name in jobshop.TERMINALS if name not in ("SET", "TRT")]
    settings = {"warm_up": 10, "counted": 40, "utilisation": 0.95}
    env = jobshop.environment("large", terminals=names, objective="max_flowtime", **settings)
    pair = [" + ".join(names)] * 2
    values = jobshop.evaluate(following(env, pair), env, instances=4)
    assert values.tolist() == jobshop.evaluate(pair, env, instances=4).tolist()
    with runtime.float64():
        _, steps = player(env, following(env, pair), 1500)(rows(jobshop.instances(env.scenario), 0))
    assert -steps.reward.sum() == pytest.approx(values[0])


BY_HAND = [
    Job([[(0, 4.0), (1, 9.0)]], due=1),
    Job([[(0, 3.0)]], due=2),
    Job([[(0, 2.0)]], due=5),
    Job([[(1, 1.0)]], release=50, due=49),
]


@pytest.fixture(scope="module")
def tiny():
    return jobshop.environment(terminals=["PT", "NIQ"], capacity=3, whole_shop=True)


def test_an_episode_by_hand(tiny):
    state, step = tiny.start(jobshop.from_jobs(BY_HAND))
    seen = step.observation
    assert seen.is_routing and seen.features.tolist() == [[4, 0], [9, 0], [0, 0]]
    assert seen.mask.tolist() == [True, True, False] and seen.shop.machine.tolist() == [0, 1, -1]
    assert seen.shop.jobs.due.tolist() == [1, 0, 0, 0]
    state, step = tiny.step(state, 0)
    seen = step.observation
    assert not seen.is_routing and seen.features.tolist() == [[4, 3], [3, 3], [2, 3]]
    assert seen.shop.queues.operation.tolist() == [[0, 1, 2, -1], [-1] * 4] and step.reward == 0
    state, step = tiny.step(state, 0)  # by time 4, job 0 is 3 late, and job 1 is 2 late already
    assert step.observation.shop.operation.tolist() == [1, 2, -1] and step.reward == -5
    state, step = tiny.step(state, 1)  # the tardiness is 3 + 7 + 1 + 2
    assert step.done and step.reward == -8 and step.observation.mask.tolist() == [1, 0, 0]
    state, step = tiny.step(state, 1)
    assert step.done and step.reward == 0 and tiny.schedule(state).end.tolist() == [4, 9, 6, 51]


def test_an_action_outside_the_mask_takes_the_first_candidate(tiny):
    state, _ = tiny.start(jobshop.from_jobs(BY_HAND))
    for _ in range(3):
        expected, outside = tiny.step(state, 0), int(state.candidates)
        for action in (outside, -1, 2**31 - 1):
            jax.tree.map(np.testing.assert_array_equal, tiny.step(state, action), expected)
        state = expected[0]
    with pytest.raises(InputError, match="one whole number"):
        tiny.step(state, jnp.zeros(3))


def test_a_shop_without_decisions_ends_as_it_starts(tiny):
    jobs = [Job([[(0, 4.0)]], 10 * k, 10 * k + 3) for k in range(3)]
    jobs.append(Job([[(1, 1.0), (0, 1.0)]], 40, 40))
    shop = jobshop.from_jobs(jobs)
    _, step = tiny.start(dataclasses.replace(shop, candidates=jnp.ones_like(shop.candidates)))
    assert step.done and step.reward == -4


@pytest.mark.slow
def test_nothing_shows_a_job_before_its_release():
    env = jobshop.environment("HH", jobs=20, terminals=[*jobshop.TERMINALS], whole_shop=True)
    shop, other = (rows(jobshop.instances(env.scenario, count=2), i) for i in (0, 1))

    def spliced(own, theirs):
        return np.concatenate([own[: len(own) * 3 // 5], theirs[len(own) * 3 // 5 :]])

    changed = jax.tree.map(spliced, shop, other)
    changed.release[12:] = shop.release[12:] + 7
    play = player(env, following(env, PAIR), 120)
    (_, ours), (_, theirs) = play(shop), play(changed)
    before = (ours.observation.shop.now < shop.release[12]) & ~ours.done
    jax.tree.map(np.testing.assert_array_equal, rows(ours, before), rows(theirs, before))
    assert before.sum() > 20 and (ours.observation.features != theirs.observation.features).any()


def test_episodes_under_vmap_are_those_of_plain_python():
    env = jobshop.environment(terminals=[*jobshop.TERMINALS][:10], capacity=2)
    shops = [reference.random_jobs(random.Random(k), 6, 16, 3, whole=True) for k in range(20)]
    for jobs in shops:
        jobs[-1].operations[-1][:] = [(m, 1) for m in range(3)]  # so that all have one shape
    stacked = jax.tree.map(lambda *x: np.stack(x), *(host_instance(jobs, 3) for jobs in shops))
    with runtime.float64():
        states = jax.jit(jax.vmap(functools.partial(env.play, following(env, PAIR))))(stacked)
        plans = np.stack(jax.vmap(env.schedule)(states)[:3], axis=2).tolist()
    for plan, jobs in zip(plans, shops, strict=True):
        assert plan == [[*x] for _, x in sorted(reference.simulate(jobs, 3, *PAIR).items())]


@pytest.mark.slow
def test_a_workbook_with_its_floor_gives_the_plan_of_schedule():
    path, options = EXAMPLES / "workshop/export.xlsx", {"start": "2026-06-01 06:00"}
    options["priority"] = "1-highest"
    env, plan = jobshop.environment(path, **options), bertgp_jax.schedule(path, *PAIR, **options)
    with runtime.float64():
        _, steps = player(env, following(env, PAIR), 500)(env.scenario.sample(None))
    assert -steps.reward.sum() == pytest.approx(plan.objectives[plan.objective])
    assert not steps.observation.unseen.any()


def test_times_that_float32_would_lose_are_refused(tmp_path):
    header = "job,operation,machine,time,release,due\n"
    (path := tmp_path / "unix.csv").write_text(f"{header}A,1,M,3,1700000001,1700000009\n")
    env = jobshop.environment(str(path))
    with pytest.raises(InputError, match="enable_x64"):
        env.reset(jax.random.key(0))


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("HX", {}, "did you mean|scenario"),
        ("absent.csv", {}, r"absent\.csv"),
        ("HH", {"capacity": 1}, "2 or more"),
        ("HH", {"terminals": ["PTT"]}, "did you mean 'PT'"),
        (EXAMPLES / "orders.csv", {"unitt": "hours"}, "did you mean"),
    ],
)
def test_mistakes_are_named(scenario, settings, message):
    with pytest.raises(InputError, match=message):
        jobshop.environment(scenario, **settings)


def test_a_policy_meets_the_test_set_of_the_rules():
    config = bertgp_jax.get_config("gp:HH", {"shop.jobs": 12, "test_instances": 5})
    policy = following(jobshop.environment(), PAIR)
    expected = bertgp_jax.evaluate(config, *PAIR)
    assert bertgp_jax.evaluate(config, policy).objectives == pytest.approx(expected.objectives)
    values = jobshop.evaluate(policy, bertgp_jax.scenario_of(config), instances=5)
    assert values.mean() == pytest.approx(expected.objectives["total_tardiness"])
    with pytest.raises(InputError, match="no rules or rollouts"):
        bertgp_jax.evaluate(config, policy, "SPT")
    with pytest.raises(InputError, match="only rules"):
        bertgp_jax.evaluate(bertgp_jax.get_config("gp:cartpole"), policy)


@pytest.mark.slow
def test_the_public_instances_are_those_of_a_run():
    settings = {"shop.jobs": 30, "test_instances": 3, "generations": 1, "trees.max_nodes": 3}
    result = bertgp_jax.run(bertgp_jax.get_config("gp:HH", settings | {"seed": 4}), progress=False)
    last = result.history[-1]

    def mean(shops):
        one = functools.partial(
            jobshop.simulate, routing=last["routing"], sequencing=last["sequencing"]
        )
        return float(jax.lax.map(one, shops).objectives["total_tardiness"].mean())

    assert mean(jobshop.instances("HH", "train", seed=4, generation=1, jobs=30)) == last["best"]
    with runtime.float64():
        assert mean(jobshop.instances("HH", count=3, jobs=30)) == pytest.approx(
            result.test_objective
        )


def test_the_gymnasium_wrapper_passes_its_check_and_pays_the_objective():
    checker = pytest.importorskip("gymnasium.utils.env_checker")
    from gymnasium.error import ResetNeeded

    from bertgp_jax.gym import ShopEnv

    env = ShopEnv(jobshop.environment("HH", jobs=12))
    for too_soon in (env.action_masks, lambda: env.step(0)):
        with pytest.raises(ResetNeeded):
            too_soon()
    checker.check_env(env, skip_render_check=True)
    shop, total, done = rows(jobshop.instances("HH", count=1, jobs=12), 0), 0, False
    seen, _ = env.reset(options={"instance": shop})
    while not done:
        assert env.action_masks().tolist() == seen["mask"].astype(bool).tolist()
        scores = np.where(env.action_masks(), seen["features"][:, 3], np.inf)
        seen, reward, done, _, _ = env.step(scores.argmin())
        total += reward
    assert -total == jobshop.simulate(shop, "ET", "SPT").objectives["total_tardiness"] > 0
