import random

from bertgp_jax.domains.jobshop.training.explanation import reasons
from tests import reference
from tests.shops import LANGUAGE


def test_the_decisions_that_are_explained_are_those_of_the_schedule():
    pair = ("(+ PT WIQ)", "(+ SLACK (* 0 W))")
    jobs = reference.random_jobs(random.Random(0), 15, 45, 3, whole=False)
    plan = reference.simulate(jobs, 3, *pair)
    placed = [plan[key] for key in sorted(plan)]
    found = reasons(LANGUAGE, LANGUAGE.read_pair(pair), jobs)
    assert [reason.role for reason in found] == [0, 0, 0, 1, 1, 1]
    for role, time, (winner, second, *_), decisive, _ in found:
        machine, start, _ = placed[winner.operation]
        assert winner.machine == machine
        assert winner.score == reference.value(pair[role], winner.terminals) < second.score
        if role:
            assert (time, decisive) == (start, ["SLACK"])
            assert placed[second.operation][1] > start
