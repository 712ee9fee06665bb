"""The scenario `mixed`, and the general pairs that were evolved on it."""

import functools
import json
import random
import re

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import Dispatcher, InputError, Terminal, jobshop
from bertgp_jax.backend import runtime, streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.cli.main import main
from bertgp_jax.domains.jobshop.instance import host_instance, jobs_of
from bertgp_jax.domains.jobshop.model import mixed
from bertgp_jax.domains.jobshop.model.checks import check_instance
from bertgp_jax.domains.jobshop.model.floor import site_of
from bertgp_jax.domains.jobshop.planning.dispatching import dispatched
from bertgp_jax.domains.jobshop.rollouts.futures import scenario_past
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.domains.jobshop.terminals.named_rules import general_pairs, named_pairs
from bertgp_jax.genomes.expression import nodes
from bertgp_jax.runs.config.setup import resolve
from tests import floor_reference, reference
from tests.own import EXAMPLES

LANGUAGE = language_of(floor=("SET", "TRT"))
NAMES = [*general_pairs(due_dates=True)]
SHOPS, JOBS = 120, 60
WCOVERT = "(- 0 (/ (* W (max (- 1 (/ (max SLACK 0) (* 4 WKR))) 0)) PT))"


@functools.cache
def drawn():
    """The kinds and the shops of the first validation instances."""
    sample = jobshop.get_scenario("mixed", jobs=JOBS).sample
    with runtime.float64():
        keys = streams.held_out_keys("validation", np.arange(SHOPS))
        both = jax.jit(lambda keys: jax.lax.map(lambda x: (mixed.kind_of(x), sample(x)), keys))
        kinds, shops = jax.device_get(both(keys))
    return [(rows(kinds, i), rows(shops, i)) for i in range(SHOPS)]


def plain(shop):
    return jobs_of(shop), site_of(shop.floor, np.flatnonzero(shop.candidates).tolist())


def test_each_mixed_shop_is_valid_and_has_the_traits_of_its_kind():
    for kind, shop in drawn():
        check_instance(shop)
        jobs, site = plain(shop)
        steps = [dict(step) for job in jobs for step in job.operations]
        assert sum(map(len, steps)) == shop.candidates.sum()  # no machine is listed twice
        assert max(map(len, steps)) <= kind.widest and min(min(x.values()) for x in steps) > 0
        groups = {frozenset(step) for step in steps}
        if kind.centres:
            assert sum(map(len, groups)) == len(frozenset.union(*groups))
        else:
            assert max(map(max, groups)) < kind.machines
        routes = {repr([[m for m, _ in step] for step in job.operations]) for job in jobs}
        assert len(routes) <= (kind.products or JOBS)
        are_equal = all(np.ptp([*step.values()]) < 1e-9 for step in steps)
        assert are_equal == (max(map(len, steps)) == 1 or not kind.speeds + kind.unrelated)
        assert shop.weight.min() >= 1 and shop.weight.max() == pytest.approx(kind.heaviest, abs=2)
        assert bool(site.changeovers) == bool(kind.changeover)
        assert bool(site.transport) == bool(kind.transport)
        assert (shop.due > shop.release).all()
        if kind.day:
            assert len({*shop.release.tolist()}) < JOBS


def test_every_trait_varies():
    kinds = np.array([kind for kind, _ in drawn()], float)
    assert (np.ptp(kinds, axis=0) > 0).all()


def test_the_busiest_centre_has_the_load_of_the_kind():
    shares = []
    for kind, shop in drawn():
        if kind.centres and not any((kind.speeds, kind.unrelated, kind.changeover, kind.backlog)):
            real = shop.candidates > 0
            work = shop.times[real, 0] / shop.candidates[real]
            busiest = np.bincount(shop.machines[real, 0], work).max()
            shares.append(busiest / shop.release[-1] / kind.load)
    assert len(shares) > 8 and np.mean(shares) == pytest.approx(1, abs=0.1)


def test_the_reference_and_the_margin_make_one_on_each_shop():
    totals = []
    for _, shop in drawn()[:12]:
        jobs, site = plain(shop)
        pair = str(LANGUAGE.read("routing", "CT")), WCOVERT
        plan = floor_reference.simulate(jobs, mixed.MACHINES, site, *pair)
        ends = np.array(plan)[np.cumsum([len(job.operations) for job in jobs]) - 1, 2]
        cost = np.mean(shop.weight * np.maximum(ends - shop.due, 0))
        time = np.mean([np.mean([t for _, t in step]) for job in jobs for step in job.operations])
        totals.append(cost + mixed.MARGIN * time * shop.weight.mean())
    # The new unit's rounding can turn an exact tie.
    assert np.isclose(totals, 1).sum() >= 10


def test_mixed_has_no_rollouts_and_keeps_its_own_floor(capsys):
    with pytest.raises(InputError, match="draws many shops"):
        scenario_past(jobshop.get_scenario("mixed"))
    flags = "--config=gp:mixed --config.floor.transport=1,2 --routing=CT --sequencing=SPT"
    assert main(["evaluate", *flags.split()]) == 2
    assert "own floor" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "name", "rival", "share"),
    [("mixed", "GENERAL", "WCOVERT", 0.8), ("mixed_flow", "GENERAL_FLOW", "WSPT", 0.98)],
)
def test_a_general_pair_beats_the_reference(scenario, name, rival, share):
    config = bertgp_jax.get_config(f"gp:{scenario}")
    task = resolve(config).task
    pairs = [task.read(texts) for texts in ((name, name), ("CT", rival))]
    own, theirs = task.measure(pairs, "validation", 100, (task.scenario.objective,))[..., 0]
    assert theirs.max() < 1.1 and 0.6 < theirs.mean() < 1 and own.mean() < share * theirs.mean()


def test_the_general_pairs_are_short_and_apart_from_the_hand_made_ones():
    assert all(nodes(LANGUAGE.read_pair((name, name.lower()))) <= 30 for name in NAMES)
    assert not {*NAMES} & {x for pair in named_pairs(True, True, True).values() for x in pair}
    assert [*general_pairs(due_dates=False)] == ["GENERAL_FLOW"]
    assert LANGUAGE.read_pair(["GENERAL_FLOW"] * 2, due_dates=False)
    with pytest.raises(InputError, match="no due dates"):
        LANGUAGE.read_pair(["GENERAL"] * 2, due_dates=False)


def test_they_schedule_as_in_plain_python_in_any_unit_of_time_and_weight():
    pairs, aim = [LANGUAGE.read_pair([x, x]) for x in NAMES], [jobshop.OBJECTIVES["makespan"]]
    for rng in map(random.Random, range(6)):
        jobs = reference.random_jobs(rng, 14, 45, 3, whole=True)
        jobs[-1].operations[-1][:] = [(m, 1) for m in range(3)]  # so that all have one shape
        scaled = [
            jobshop.Job([[(m, t / 64) for m, t in x] for x in steps], at / 64, due / 64, 8 * weight)
            for steps, at, due, weight in jobs
        ]
        found = dispatched(LANGUAGE, aim, pairs, host_instance(scaled))
        for pair, (plan, _) in zip(pairs, found, strict=True):
            texts = (re.sub("SET|TRT", "0", str(x)).replace("APT", "(/ WIQ NIQ)") for x in pair)
            theirs = reference.simulate(jobs, 3, *texts)
            ours = np.transpose(plan[:3]) * [1, 64, 64]
            assert ours.tolist() == [[*theirs[k]] for k in sorted(theirs)]


@pytest.mark.parametrize("name", NAMES)
def test_they_export_as_their_formulas_do(name):
    formulas = map(str, LANGUAGE.read_pair((name, name)))
    assert bertgp_jax.export(name, name) == bertgp_jax.export(*formulas)
    assert json.loads(bertgp_jax.export(name, name, "json"))["routing"].startswith("(")


def test_a_plug_in_that_takes_one_of_their_words_rules_them_out():
    language = language_of([Terminal("BLK", lambda c: c.time)])
    with pytest.raises(InputError, match="GENERAL needs the built-in BLK"):
        language.read("routing", "general")
    assert [*language.readable({"a": ["GENERAL"] * 2, "b": ["CT", "SPT"]})] == ["b"]


def test_a_plan_and_a_dispatcher_take_the_best_of_both_kinds(capsys):
    book, options = EXAMPLES / "order_book/orders.csv", {"unit": "hours"}
    options["routings"] = str(book.with_name("routings.csv"))
    plan = bertgp_jax.schedule(book, **options)
    assert [*plan.general_rules] == NAMES and not {*NAMES} & {*plan.named_rules}
    assert plan.objectives[plan.objective] == plan.general_rules["GENERAL"]
    assert plan.general_rules["GENERAL"] < min(plan.named_rules.values())
    assert main(["schedule", str(book), *(f"--{k}={x}" for k, x in options.items())]) == 0
    text = capsys.readouterr().out
    assert "Of 11 hand-made pairs, CT + " in text and "GENERAL + GENERAL is used" in text

    dispatcher = Dispatcher(history=book, **options)
    assert (dispatcher.routing, dispatcher.sequencing) == ("GENERAL", "GENERAL")
    with pytest.raises(InputError, match="or neither"):
        Dispatcher("CT", history=book, **options)
