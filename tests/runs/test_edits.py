"""An edit to a user's own code is never run as the old code, nor mixed with its results."""

import dataclasses
import json
import shutil
import sys
import types

import flax.linen as nn
import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning, Result, Sweep
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.runner import setups_of
from bertgp_jax.runs.store import folder
from bertgp_jax.runs.store.bytecode import code_digest
from bertgp_jax.runs.store.plugin_code import code_of
from bertgp_jax.sweeps import jobs, store
from bertgp_jax.sweeps.plan import cells_of
from tests.own import line, packing

SOURCE = """
import flax.linen as nn, jax, jax.numpy as jnp, bertgp_jax as bertgp, parameters

LOG, calls, LIMIT = [], 0, 50


class Net(nn.Module):
    @nn.compact
    def __call__(self, fitness):
        ones = nn.initializers.ones
        cell = nn.GRUCell(1, kernel_init=ones, recurrent_kernel_init=ones)
        return cell(cell.initialize_carry(jax.random.key(0), (1,)), fitness[:1])[1] * fitness


def reshaped(key, population):
    scale = parameters.SCALE
    return scale * Net().init_with_output(key, population.fitness)[0]


class Mine(bertgp.SearchMethod):
    name = "mine"

    def apply(self, recipe):
        return recipe.add(transforms=bertgp.memoryless(reshaped), during=self.log)

    def log(self, run):
        global calls
        calls += 1
        LOG.append(len(run.history) < LIMIT)
"""
HARMLESS = {
    "a comment": ("def reshaped", "# Says why.\ndef reshaped"),
    "a docstring": ("        global calls", '        """Logs."""\n        global calls'),
    "a renamed variable": ("scale", "factor"),
    "a grown log": ("[], 0,", "[True], 7,"),
}
MEANT = {
    "another cell": ("GRUCell", "LSTMCell"),
    "a step on the host": ("< LIMIT", "> LIMIT"),
    "a constant on the host": ("0, 50", "0, 60"),
}


@pytest.fixture
def parameters(monkeypatch):
    module = types.ModuleType("parameters")
    module.SCALE = 1.0
    monkeypatch.setitem(sys.modules, "parameters", module)
    return module


def method(old="", new=""):
    """As a notebook's cell would define it."""
    assert old in SOURCE
    exec(SOURCE.replace(old, new) if old else SOURCE, names := {"__name__": "__main__"})
    return names["Mine"]


@pytest.fixture
def source_lines():
    """JAX notes them in its programs, as it does for users."""
    before = jax.config.jax_traceback_in_locations_limit
    jax.config.update("jax_traceback_in_locations_limit", 10)
    yield
    jax.config.update("jax_traceback_in_locations_limit", before)


def upgraded(code):
    return dataclasses.replace(code, tracer="another", traced={"search": "another"})


def test_only_an_edit_that_changes_the_code_counts_across_upgrades_too(parameters, source_lines):
    before = code_of(resolve(line(method())))
    for name, edit in (HARMLESS | MEANT | {"an imported constant": ()}).items():
        parameters.SCALE += not edit
        now = code_of(resolve(line(method(*edit), seed=3)))
        assert bool(before.changes(now)) == (name not in HARMLESS), name
        assert bool(upgraded(before).changes(now)) == (name not in HARMLESS), name
        assert not dataclasses.replace(upgraded(before), python="3.0").changes(now)


def test_a_workers_copy_has_the_same_digest(parameters):
    own = (method(), *packing().plugins)
    assert code_digest(plugins.unpack(plugins.pack(own))) == code_digest(own)


def test_a_callback_counts_by_its_code():
    def logging(note):
        def transform(key, population):
            jax.debug.callback(note, population.fitness)
            return population.fitness

        class Logging(bertgp_jax.SearchMethod):
            name = "logging"

            def apply(self, recipe):
                return recipe.add(transforms=bertgp_jax.memoryless(transform))

        return code_of(resolve(line(Logging)))

    first = logging(lambda x: x + 1)
    assert not first.changes(logging(lambda x: x + 1)) and first.changes(logging(lambda x: x - 1))


def medians(*own, **settings):
    result = bertgp_jax.run(line(*own, **settings), progress=False)
    return [row["median"] for row in result.history]


def test_a_redefined_module_and_a_changed_object_run_as_they_are_now():
    class Same(nn.Module):
        def __call__(self, x):
            return x

    class Negated(nn.Module):
        def __call__(self, x):
            return -x

    held = types.SimpleNamespace(net=Same, keeps=True)

    class Mine(bertgp_jax.SearchMethod):
        name = "mine"

        def apply(self, recipe):
            reshaped = bertgp_jax.memoryless(lambda key, x: held.net().apply({}, x.fitness))
            return recipe.add(transforms=reshaped)

    usual = medians()
    assert medians(Mine) == usual
    held.net = Negated
    assert medians(Mine) != usual


def test_an_operator_that_reads_a_changed_object_traces_anew():
    held = types.SimpleNamespace(parent=0)

    def either(key, *parents):
        return parents[held.parent]

    own = bertgp_jax.Operator("either", lambda space: either)
    config = packing(own, rates__either=0.05, rates__reproduction=0.0)
    before = code_of(resolve(config))
    held.parent = 1
    assert before.changes(code_of(resolve(config))) == ["the search computes something else"]


def parking(held):
    def step(state, action):
        return state + 0.1 * action[0], -held.price * state[0] ** 2, False

    def reset(key):
        return jax.random.uniform(key, (1,), minval=-1)

    return bertgp_jax.Environment("parking", reset, step, {"PLACE": "p"}, [(-1, 1)], steps=5)


def test_a_changed_environment_and_a_retrained_teacher_are_tested_as_they_are_now():
    held, weights = types.SimpleNamespace(price=1.0), np.array([1.0])
    own = parking(held), bertgp_jax.Teacher("net", lambda seen: seen @ weights)
    config = bertgp_jax.get_config("gp:parking", {"plugins": own})
    before = bertgp_jax.evaluate(config, "PLACE", instances=4).objectives
    held.price, weights[0] = 1000.0, -1.0
    now = bertgp_jax.evaluate(config, "PLACE", instances=4).objectives
    assert now["mean_return"] == pytest.approx(1000 * before["mean_return"])
    assert before["disagreement"] < 1e-6 < 0.1 < now["disagreement"]


def test_the_seeds_of_one_call_share_their_programs():
    first, second = setups_of(line(), [1, 2])
    assert first.revision is second.revision is not resolve(line()).revision


def test_an_edited_run_is_refused_and_has_two_ways_on(parameters, tmp_path):
    def run(generations, edit=(), **how):
        config = line(method(*edit), generations=generations)
        return bertgp_jax.run(config, tmp_path, progress=False, **how)

    first = run(1)
    assert run(2, HARMLESS["a comment"]).history[:2] == first.history
    edit = MEANT["a constant on the host"]
    with pytest.raises(InputError, match=r"SearchMethod mine was edited.*--redo.*--accept-edits"):
        run(2, edit)
    second = run(2, edit, accept_edits=True)
    assert second.history[:2] == first.history and run(2, edit) == second
    assert run(1, redo=True).generations == 1
    assert Result.load(tmp_path / "replaced-1") == second
    run(1, redo=True)  # nothing differs now, so an interrupted command can be repeated
    assert not (tmp_path / "replaced-2").exists()


def test_a_method_that_reads_the_generations_may_still_go_further(tmp_path):
    class Cooling(bertgp_jax.SearchMethod):
        name = "cooling"

        def apply(self, recipe):
            last = recipe.config.generations
            return recipe.add(transforms=bertgp_jax.memoryless(lambda key, x: x.fitness / last))

    for generations in (1, 2):
        result = bertgp_jax.run(line(Cooling, generations=generations), tmp_path, progress=False)
        assert result.generations == generations


def test_an_upgrade_locks_nobody_out(parameters, tmp_path, monkeypatch):
    first = bertgp_jax.run(line(method(), generations=1), tmp_path, progress=False)
    record = folder.Record.load(tmp_path)
    record.code = upgraded(record.code)
    record.save(tmp_path)
    further = bertgp_jax.run(line(method(), generations=2), tmp_path, progress=False)
    assert further.history[:2] == first.history
    assert folder.Record.load(tmp_path).code.tracer != "another"


def performed(plan, path):
    """In this process, which is quicker than starting workers."""
    for cell in cells_of(plan):
        assert jobs.perform(jobs.Job(path, cell, tuple(plan.seeds), 0)) is None
        entries = [store.Entry(*cell[:2], seed, cell.path(seed)) for seed in plan.seeds]
        store.add_to_manifest(path, entries)


def test_a_sweep_never_pools_two_versions_and_can_redo_one_method(parameters, tmp_path):
    def plan(seeds, edit=()):
        methods = {"plain": line(generations=1), "mine": line(method(*edit), generations=1)}
        return Sweep(methods=methods, seeds=seeds, curve_every=0)

    def pending(plan, path=tmp_path / "sweep", **how):
        return [x[::2] for x in bertgp_jax.sweep(plan, path, dry_run=True, **how).pending]

    edit, path = MEANT["another cell"], tmp_path / "sweep"
    performed(plan([0]), path)
    assert pending(plan([0], HARMLESS["a comment"])) == []
    with pytest.raises(InputError, match="mine was edited; the search computes something else"):
        pending(plan([1], edit))
    assert pending(plan([0], edit), redo=True) == [("mine", 0)]
    assert not [*path.rglob("replaced-*")]

    mixed = shutil.copytree(path, tmp_path / "mixed")
    performed(plan([1], edit), mixed)
    with pytest.warns(InputWarning, match="differ in code"):
        summary = bertgp_jax.report(mixed, figures=False).summary
    assert {x["method"]: x["runs"] for x in summary} == {
        "plain": 2,
        "mine code=1": 1,
        "mine code=2": 1,
    }
    bertgp_jax.sweep(plan([0, 1], edit), mixed, accept_edits=True, progress=False)
    assert [x["runs"] for x in bertgp_jax.report(mixed, figures=False).summary] == [2, 2]


def test_a_retest_refuses_an_edited_task(tmp_path):
    held = types.SimpleNamespace(price=1.0)
    settings = {"plugins": (parking(held),), "generations": 0, "test_instances": 4}
    settings |= {"population_size": 4, "elites": 1, "trees.max_nodes": 7}
    config = bertgp_jax.get_config("gp:parking", settings)
    performed(plan := Sweep(methods={"GP": config}, seeds=[0]), tmp_path)
    (row,) = bertgp_jax.retest(tmp_path, plugins=[plan], progress=False).runs
    (result,) = tmp_path.rglob("result.json")
    assert row["test_objective"] == pytest.approx(json.loads(result.read_text())["test_objective"])
    held.price = 2.0
    with pytest.raises(InputError, match=r"as it was then.*the test computes something else"):
        bertgp_jax.retest(tmp_path, plugins=[plan], progress=False)
