"""The job shop without a config: `bertgp_jax.jobshop`."""

import subprocess
import sys

import jax
import numpy as np
import pytest

from bertgp_jax import InputError, get_config, jobshop
from bertgp_jax.runs.config.setup import resolve

KEY = jax.random.key(0)


def traced(function, *arguments):
    closed = jax.make_jaxpr(function)(*arguments)
    return str(closed), [np.asarray(constant).tolist() for constant in closed.consts]


@pytest.mark.parametrize("scenario", ["HH", "large"])
def test_the_problem_is_the_one_that_a_run_solves(scenario):
    setup = resolve(get_config(f"gp:{scenario}", {"instances": 2, "shop.jobs": 12}))
    task, genome, own = setup.task, setup.genome, jobshop.problem(scenario, jobs=12)
    assert own.vocabulary == task.vocabulary
    assert traced(own.situations, KEY) == traced(task.draw_situations, KEY)

    def fitness_of(problem):
        genomes = jax.eval_shape(jax.vmap(genome.sample), jax.random.split(KEY, 3))
        return traced(lambda key, x: problem.evaluate(x, problem.sample(key, ())), KEY, genomes)

    assert fitness_of(own.for_genome(genome)) == fitness_of(task.problem(genome))


def test_rules_are_measured_on_the_test_set_of_a_run():
    task = resolve(get_config("gp:HH", {"shop.jobs": 30})).task
    rules = "CT", "(+ PT SLACK)"
    expected = task.measure([task.read(rules)], "test", 3, ("total_tardiness",))[0, :, 0]
    assert expected.any()
    assert jobshop.evaluate(rules, "HH", instances=3, jobs=30).tolist() == expected.tolist()


def test_a_formula_may_name_an_own_terminal():
    last = jobshop.Terminal("LAST", lambda c: -c.of_job(c.instance.due))
    jobs = [jobshop.Job([[(0, time)]], due=due) for time, due in ((2.0, 1), (5.0, 9))]
    outcome = jobshop.simulate(jobshop.from_jobs(jobs), "ET", "LAST", plugins=[last])
    assert outcome.schedule.end.tolist() == [7, 5]
    assert outcome.objectives["total_tardiness"] == 6
    assert jobshop.problem(terminals=["PT", last]).vocabulary.primitives.terminals == ("PT", "LAST")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenario": "hh"}, "did you mean 'HH'"),
        ({"utilization": 0.8}, "did you mean 'utilisation'"),
        ({"terminals": ["PT", "SLAK"]}, "did you mean 'SLACK'"),
        ({"terminals": [jobshop.Terminal("PT", abs)]}, "'PT' is taken"),
        ({"objective": "tardiness"}, "unknown objective"),
        ({"reference": "CT"}, "give a routing and a sequencing rule"),
        ({"instances": 0}, "at least 1"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        jobshop.problem(**arguments)


def test_a_rule_that_compares_lanes_is_refused():
    instance = jobshop.from_jobs([jobshop.Job([[(0, 1.0)]])])
    with pytest.raises(InputError, match="the sequencing rule compares"):
        jobshop.simulate(instance, "CT", lambda c: c.time / c.time.max())


def test_the_library_imports_no_application():
    program = "import sys, bertgp_jax.jobshop as shop; shop.problem(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = "runs", "io", "methods", "cli", "backend.cache", "backend.programs"
    assert not {"ml_collections", *(f"bertgp_jax.{name}" for name in ours)} & {*loaded}
