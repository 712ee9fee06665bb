"""The terminals that see the other jobs."""

import random

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.backend import runtime
from bertgp_jax.domains.jobshop.candidates import in_a_tiny_shop
from bertgp_jax.domains.jobshop.instance import from_jobs, host_instance
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.planning.dispatching import dispatched
from bertgp_jax.domains.jobshop.simulation.decisions import sample_decisions
from bertgp_jax.domains.jobshop.terminals.due_dates import needs_due_dates
from bertgp_jax.domains.jobshop.terminals.extended import EXTENDED
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.runs.config.setup import resolve
from tests import floor_reference, reference

LANGUAGE = language_of()
EVERY = f"{''.join(f'(+ {name} ' for name in EXTENDED)}PT{')' * len(EXTENDED)}"


def schedule(pair, instance):
    given = [OBJECTIVES["makespan"]], [LANGUAGE.read_pair(pair)], instance
    ((plan, _),) = dispatched(LANGUAGE, *given)
    return np.transpose(plan[:3]).tolist()


def test_every_decision_has_the_values_of_plain_python_with_their_stated_signs():
    language, pair = LANGUAGE.only(["PT", *EXTENDED]), ("(+ PT (+ EA INC))", "(+ MSL HARM)")
    trees = Trees.for_rules(language.primitives, rules := [language.read_pair(pair)])

    @jax.jit
    def record(instance, genomes):
        keys = jax.random.split(jax.random.key(0), 1)
        return sample_decisions(keys, lambda key: instance, language, trees, genomes, 50, 2)

    varied = set()
    for seed in range(12):
        jobs, met = reference.random_jobs(random.Random(seed), 14, 50, 4, whole=True), []
        reference.simulate(jobs, 4, *pair, met)
        with runtime.float64():
            found = jax.device_get(record(from_jobs(jobs), trees.encode(rules)))
        for role, (features, real, _) in enumerate(found):
            ours = [features[1:, k, own].T.tolist() for k, own in enumerate(real) if own.any()]
            theirs = [
                [[x[name] for name in EXTENDED] for x in each] for r, each in met if r == role
            ]
            assert sorted(ours) == sorted(each for each in theirs if len(each) > 1)
            for (name, terminal), values in zip(EXTENDED.items(), features[1:, real], strict=True):
                assert {"-0+"[int(x) + 1] for x in np.sign(values)} <= {*terminal.signs[role]}
                varied |= {(role, name)} if values.std() else set()
    assert len(varied) == 2 * len(EXTENDED)


def test_on_a_floor_they_count_changeovers_moves_and_closures():
    pair = "(- HARM MSL)", "(+ (* 2 HARM) MSL)"
    for rng in map(random.Random, range(30)):
        jobs = reference.random_jobs(rng, 8, 20, 3, whole=True)
        jobs[-1].operations[-1][:] = [(m, 1) for m in range(3)]  # so that all have one shape
        site = floor_reference.random_site(rng, jobs, 3)
        expected = floor_reference.simulate(jobs, 3, site, *pair)
        assert schedule(pair, host_instance(jobs, 3, site)) == expected


def test_they_do_not_see_a_job_before_its_release():
    for rng in map(random.Random, range(20)):
        jobs = reference.random_jobs(rng, 14, 50, 4, whole=False)
        time = jobs[9].release
        others = [
            job._replace(
                operations=[[(m, 5 - t) for m, t in step] for step in job.operations],
                release=job.release + 1,
                due=0,
            )
            for job in jobs[9:]
        ]
        plans = [schedule((EVERY, EVERY), host_instance(jobs[:9] + x)) for x in (jobs[9:], others)]
        before, again = ([(k, x) for k, x in enumerate(plan) if x[1] < time] for plan in plans)
        assert before == again != [] and plans[0] != plans[1]


@pytest.mark.parametrize(("scenario", "idle"), [("HH", {"WRISK"}), ("large", set())])
def test_they_are_opt_in(scenario, idle):
    usual, asked = (
        {
            *resolve(
                bertgp_jax.get_config(f"gp:{scenario}", {"trees.extended": x})
            ).config.trees.terminals
        }
        for x in (False, True)
    )
    assert asked - usual == {*EXTENDED} - {"LRW", "HARM", "WAH", "NEA", "SPARE", "NDL"} - idle


@pytest.mark.parametrize(
    ("extended", "split", "is_stopped"),
    [(True, "validation", True), (True, "test", False), (False, "validation", False)],
)
def test_an_unstable_rival_of_their_rules_is_stopped_in_validation(extended, split, is_stopped):
    settings = {"trees.extended": extended, "shop.warm_up": 10, "shop.counted": 500}
    task = resolve(bertgp_jax.get_config("gp:large", settings)).task
    pairs = [task.read([routing, "SPT"]) for routing in ("(- 0 NIQ)", "NIQ")]
    values = task.measure(pairs, split, 1, ("mean_flowtime",)).ravel()
    assert np.isinf(values).tolist() == [is_stopped, False]


def test_a_costly_terminal_is_computed_only_if_it_is_wanted():
    seen, language = in_a_tiny_shop(np.ones(1)), LANGUAGE.only(["PT", "APT"])
    features = jax.jit(lambda wanted: language.features(seen, wanted))
    assert np.ravel(features(np.array([False, True]))).tolist() == [1, 1]
    assert np.ravel(features(np.array([False, False]))).tolist() == [1, 0]


def test_one_program_tests_the_evolved_and_the_named_rules():
    task = resolve(bertgp_jax.get_config("gp:HH", {"trees.extended": True})).task
    named, evolved, other = (
        task.primitives_for([task.read(pair)])
        for pair in (("CT", "ATC"), ("IHARM", "PT"), ("NDL", "PT"))
    )
    assert named == evolved and {*other.terminals} - {*named.terminals} >= {"NDL"}


def test_only_those_that_read_a_due_date_need_one():
    dated = {name for name, terminal in EXTENDED.items() if needs_due_dates(terminal)}
    assert dated == {"MSL", "SPARE", "HARM", "RISK", "WRISK", "WAH", "LATE", "PUSH", "IHARM"}


def test_names_that_were_free_keep_their_meaning():
    assert LANGUAGE.read("routing", "EA").terminals == LANGUAGE.read("routing", "ea").terminals
    assert {*LANGUAGE.read("routing", "EA").terminals} == {"WIQ", "MWT"}
    own = (
        bertgp_jax.Function("INC", 1, lambda x: x + 1),
        bertgp_jax.Terminal("EA", lambda c: c.time),
    )
    language = language_of(own)
    assert [*map(str, language.read_pair(["EA", "(INC EA)"]))] == ["EA", "(INC EA)"]


def test_an_exported_rule_makes_the_simulators_schedule():
    jobs, module = reference.random_jobs(random.Random(0), 14, 50, 4, whole=True), {}
    exec(text := bertgp_jax.export(EVERY, EVERY), module)
    theirs = reference.simulate(jobs, 4, module["route"], module["sequence"])
    assert schedule((EVERY, EVERY), host_instance(jobs)) == [[*theirs[k]] for k in sorted(theirs)]
    assert all(terminal.meaning in text for terminal in EXTENDED.values())
