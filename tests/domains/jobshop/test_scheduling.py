import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax import Terminal, get_config
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.model.scenarios import SCENARIOS
from bertgp_jax.domains.jobshop.simulation.population import measure
from bertgp_jax.domains.jobshop.terminals.look_ahead import LOOK_AHEAD
from bertgp_jax.runs.config.setup import resolve
from tests import reference
from tests.shops import LANGUAGE, TREES, parse

TARDINESS = [OBJECTIVES["total_tardiness"]]
CONGESTING = ("(- 0 NIQ)", "(- 0 PT)")


def shops(name, count=2, **settings):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(SCENARIOS[name](**settings).sample))(keys)


def measured(pairs, instances, **options):
    run = jax.jit(lambda g, i: measure(LANGUAGE, TARDINESS, TREES, g, i, **options))
    return np.asarray(run(parse(pairs), instances))[..., 0]


@pytest.mark.parametrize("batching", ["map", "vmap"])
def test_both_batchings_equal_the_reference_even_beyond_the_bounded_queue(batching):
    rng = random.Random(3)
    pairs = [(reference.random_rule(rng, 4), reference.random_rule(rng, 4)) for _ in range(5)]
    pairs += [CONGESTING, ("1", "(- 0 PT)"), ("(- 0 WIQ)", "SLACK"), ("WIQ", "PT")]
    pairs += [pairs[1], ("(* -1 WIQ)", "PT"), ("(* 1 WIQ)", "PT")]  # a copy, and near copies
    with jax.enable_x64(True):
        instances = shops("HH", utilisation=2.0, jobs=90)
        found = measured(pairs, instances, batching=batching)
    longest = []
    for number in range(2):
        jobs = reference.jobs_of(rows(jax.device_get(instances), number))
        for pair, value in zip(pairs, found[:, number], strict=True):
            decisions = []
            schedule = reference.simulate(jobs, 6, *pair, decisions)
            assert value == reference.objectives(jobs, schedule)["total_tardiness"], pair
            longest.append(max(len(options) for _, options in decisions))
    assert min(longest) < 32 < sorted(longest)[-7]  # the fallback takes more than one round


def test_both_batchings_agree_in_float32_and_stop_at_the_queue_limit():
    instances = shops("large", jobs=600)
    pairs = [("WIQ", "WSPT"), CONGESTING, ("CT", "(- 0 TIS)")]
    looped, vectorised = (
        measured(pairs, instances, queue_limit=40, batching=each) for each in ("map", "vmap")
    )
    np.testing.assert_array_equal(looped, vectorised)
    assert np.isinf(looped).tolist() == [[False] * 2, [True] * 2, [False] * 2]


def test_a_tree_beyond_the_stated_depth_scores_infinity():
    deep = "(neg " * 8 + "PT" + ")" * 8
    assert np.isinf(measured([("CT", deep), ("CT", "SPT")], shops("HH"))[:, 0]).tolist() == [1, 0]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="about the CPU back end")
class TestCompiledAsOneFunction:
    """If this fails after a jax upgrade, the simulator has become ten times slower or more.

    It counts the steps that the profiler sees, because XLA may mark a loop as one function in
    the HLO and still run it kernel by kernel. That can depend on the shop's size.
    """

    def steps_per_job(self, folder, name, extra=()):
        own = tuple(terminal for terminal in extra if terminal.name not in LOOK_AHEAD)
        settings = {"instances": 1, "plugins": own, "trees.look_ahead": len(extra) > len(own)}
        _, task, recipe, _ = resolve(get_config(f"gp:{name}", settings))
        problem, genomes = (
            task.problem(recipe.genome),
            recipe.genome.encode([task.read(("WIQ", "PT"))] * 3),
        )
        shop = jax.jit(problem.sample)(jax.random.key(0))
        compiled = Program(problem.evaluate, one_thread=True).compiled(genomes, shop)
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        with jax.profiler.trace(folder, profiler_options=options):
            jax.block_until_ready(compiled(genomes, shop))
        [file] = folder.rglob("*.xplane.pb")
        planes = jax.profiler.ProfileData.from_file(str(file)).planes
        steps = sum(1 for plane in planes for line in plane.lines for _ in line.events)
        return steps / shop.release.size

    @pytest.mark.parametrize("name", ["HH", "large"])
    @pytest.mark.parametrize("extra", [(), LOOK_AHEAD.values()], ids=["usual", "look_ahead"])
    def test_the_event_loop_is(self, tmp_path, name, extra):
        assert self.steps_per_job(tmp_path, name, extra) < 3

    def test_a_loop_with_aggregates_is(self, tmp_path):
        def both(c):
            return c.over_queue("mean", lambda o: o.time) + c.over_candidates(
                "min", lambda o: o.time
            )

        assert self.steps_per_job(tmp_path, "large", [Terminal("BOTH", both)]) < 3

    def test_a_loop_with_a_callback_is_not(self, tmp_path):
        def outside(c):
            return jax.pure_callback(np.negative, c.time, c.time) + jnp.zeros(())

        assert self.steps_per_job(tmp_path, "HH", [Terminal("OUTSIDE", outside)]) > 30
