"""Racing: the race against a plain reference, the method's settings, and the race in pruning."""

import json
import statistics
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, Race
from bertgp_jax.evolution.counting import simulations_of
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import problem_of
from bertgp_jax.runs.store import folder
from bertgp_jax.sweeps.plan import cells_of
from bertgp_jax.sweeps.resuming import as_begun
from bertgp_jax.tasks import evaluator
from bertgp_jax.tasks.rule_problem import mean_cost
from tests import toy
from tests.own import packing

KEY = jax.random.key(0)


def search_on(table, halvings, **options):
    """A search whose genomes are the rows of a table of costs, and its instances the columns."""
    size, count = table.shape

    def costs(rows, columns):
        return jnp.asarray(table)[rows][:, columns, None]

    problem = mean_cost(lambda key: jnp.arange(count), costs, **options)
    stages = toy.stages(size, sample=lambda key: jnp.int32(0), race=Race(halvings))
    return bertgp_jax.search_of(problem, stages, given=jnp.arange(size))


def by_hand(table, halvings):
    size, count = table.shape
    field, met, finalists = range(size), {}, -(-size // 2**halvings)
    for left in range(halvings, -1, -1):
        met |= dict.fromkeys(field, count >> left)
        field = sorted(field, key=lambda i: (table[i, : met[i]].mean(), i))
        field = field[: finalists << max(left - 1, 0)]

    def median(n):
        return statistics.median(table[i, :n].mean() for i in field if table[i].max() < np.inf)

    return [table[i, : met[i]].mean() - median(met[i]) + median(count) for i in range(size)], met


@pytest.mark.parametrize(("size", "count", "halvings"), [(8, 2, 1), (24, 16, 3), (21, 12, 2)])
def test_a_race_is_successive_halving_and_counts_what_it_runs(size, count, halvings):
    table = np.random.default_rng(size).uniform(1, 9, (size, count))
    table[0, 0], table[1], table[1, -1] = np.inf, 0, np.inf  # the second fails only in the final
    search, (expected, met) = search_on(table, halvings), by_hand(table, halvings)
    fitness = jax.jit(search.init)(KEY).population.fitness
    assert fitness.tolist() == pytest.approx(expected, rel=1e-5)
    assert met[int(fitness.argmin())] == count and met[1] == count > met[0]
    filling = -size % Race(halvings).finalists(size) * (count >> halvings)
    used = simulations_of(search.init, KEY)
    assert used == Race(halvings).simulations(size, count) == sum(met.values()) + filling


def test_a_race_keeps_a_relative_objectives_scale_and_traces_the_simulator_once():
    table = np.random.default_rng(0).uniform(1, 9, (8, 4))
    search = search_on(
        table, 2, divisors=lambda columns: jnp.asarray(table)[0, columns].mean()[None]
    )
    fitness = jax.jit(search.init)(KEY).population.fitness
    assert fitness.tolist() == pytest.approx(by_hand(table / table[0].mean(), 2)[0], rel=1e-5)
    assert str(jax.make_jaxpr(search.init)(KEY)).count("name=simulated") == 1


def test_the_library_refuses_a_race_that_cannot_be_run():
    for message, make in {
        "multiple of 4 instances, not 6": lambda: search_on(np.ones((8, 6)), 2),
        "cannot be halved 4 times": lambda: search_on(np.ones((8, 16)), 4),
        "without extras": lambda: search_on(np.ones((8, 4)), 1, per_case=True),
        "outside simulator": lambda: bertgp_jax.gp(toy.OUTSIDE).replace(race=Race(1)),
    }.items():
        with pytest.raises(InputError, match=message):
            jax.eval_shape(make().init, KEY)


@pytest.mark.parametrize(
    ("changes", "message", "in_auto"),
    [
        ({"selection": "lexicase"}, "lexicase selection, bagging", None),
        ({"ensemble.method": "bagging"}, "lexicase selection, bagging", None),
        ({"objectives": "makespan,mean_flowtime"}, "Pareto", None),
        ({"pareto.method": "alpha"}, "Pareto", None),
        ({"instances": 6}, "multiple of 4, not 6", Race(1)),
        ({"population_size": 50}, "population_size of 80 or more", Race(1)),
        ({"scenario": "cartpole", "racing.pieces": 2}, "no shorter instances", None),
    ],
)
def test_what_cannot_race_is_refused_or_in_auto_races_less(changes, message, in_auto):
    def recipe(mode):
        settings = {"population_size": 80, "instances": 8, "racing.mode": mode} | changes
        return resolve(bertgp_jax.get_config("gp", settings)).recipe

    with pytest.raises(InputError, match=message):
        recipe("on")
    assert recipe("auto").race == in_auto


def test_pieces_shorten_only_the_training_instances():
    settings = {"population_size": 80, "instances": 1, "racing.mode": "on", "racing.pieces": 4}
    _, task, recipe, _ = resolve(bertgp_jax.get_config("gp:large", settings))
    assert jax.eval_shape(problem_of(recipe).sample, KEY).release.shape == (4, 2250)
    assert jax.eval_shape(task.sample, KEY).release.shape == (9000,)
    assert recipe.simulations(80) == 80 + 40 + 2 * 20


def test_a_stored_run_that_did_not_race_resumes_without(tmp_path):
    config = bertgp_jax.get_config("gp", {"racing.mode": "auto", "racing.halvings": 1})
    (cell,) = cells_of(bertgp_jax.Sweep(methods={"racing": config}, seeds=1))
    path, stored = tmp_path / cell.path(0), folder.plain(config)
    path.mkdir(parents=True)
    without = {key: value for key, value in stored.items() if key != "racing"}
    for content, expected in ((stored, ("auto", 1)), (without, ("off", 2))):
        record = {"format_version": 1, "config": content, "versions": {}}
        (path / folder.CONFIG).write_text(json.dumps(record))
        for resumed in (folder.as_begun(config, [path]), as_begun(tmp_path, cell).config()):
            assert (resumed.racing.mode, resumed.racing.halvings) == expected
    config.racing.mode = "on"
    assert folder.as_begun(config, [path]).racing.mode == "on"


def test_hopeless_rules_leave_the_validation_early():
    noise = np.random.default_rng(0).normal(size=(2, 400))
    rival = 100 + 30 * noise[0]
    costs = {"rival": rival, "same": rival, "noisy": rival + noise[1] - noise[1].mean()}
    costs |= {"bad": rival + 9 + noise[1], "late": rival + 9 * (np.arange(400) >= 25)}
    costs |= {"failing": rival + np.inf}
    measured = []

    def measure(names, split, count, objectives):
        measured.extend((name, count) for name in names)
        return np.array([costs[name][:count, None] for name in names])

    task = types.SimpleNamespace(sizes={}, measure=measure)
    judge, names = evaluator.Evaluator(evaluator.TestSet(task, "cost", 1)), [*costs][1:]
    values = judge.race(names, 400, "rival", rival.mean(), rival.mean() + 0.5) - rival.mean()
    early = noise[1, :100].mean() - noise[1].mean()
    assert values == pytest.approx([0, early, 9 + noise[1, :25].mean(), 6.75, np.inf])
    assert [dict(measured)[name] for name in names] == [100, 100, 25, 100, 25]
    assert judge.simulations == sum(count for _, count in measured)


@pytest.mark.slow
def test_a_run_races_alike_on_the_cores_after_resuming_and_with_many_seeds(tmp_path):
    def config(**changes):
        settings = {"population_size": 18, "instances": 4, "screening__surrogate": "knn"}
        return packing(racing__mode="on", **settings | changes)

    def course(result):
        return [(row["simulations"], round(row["best"], 4)) for row in result.history]

    bertgp_jax.run(config(generations=1), tmp_path, progress=False)
    resumed = bertgp_jax.run(config(), tmp_path, progress=False)
    together = bertgp_jax.run_seeds(config(batching="vmap"), [0, 1], progress=False)
    assert "racing" in resumed.methods and course(resumed) == course(together[0])
    assert [row["simulations"] for row in resumed.history] == [40, 80, 120, 160]
