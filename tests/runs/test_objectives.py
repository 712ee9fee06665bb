"""Several objectives at once, and objectives relative to reference rules."""

import csv

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning, Result
from bertgp_jax.cli.main import main
from bertgp_jax.evolution.types import Population
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.engine import evaluator_for


class Targets(bertgp_jax.Simulation):
    """A rule's distance from X, and from -X. No rule is nearest to both."""

    name, terminals, objectives = "targets", {"X": "", "Y": ""}, ("above", "below", "nothing")
    baselines, test_instances = {"zero": ["0"], "far": ["9"]}, 10

    def sample(self, key):
        return jax.random.uniform(key, (2,))

    def cost(self, instance, rule):
        x, value = instance[0], rule(X=instance[0], Y=instance[1])
        return jnp.stack([abs(value - x), abs(value + x), 0 * x])

    def situations(self, key):
        return [dict(zip("XY", jax.random.uniform(key, (2, 4, 3)), strict=True))]


def targets(**changes):
    small = {"population_size": 24, "elites": 8, "generations": 4, "trees.max_nodes": 7}
    return bertgp_jax.get_config("gp:targets", {"plugins": (Targets,)} | small | changes)


def dominated(point, points):
    return any(other != point and all(map(float.__le__, other, point)) for other in points)


@pytest.mark.parametrize(
    "changes",
    [
        {"objectives": "above,below"},
        pytest.param(
            {"objectives": "below,size,above", "pareto.method": "spea2"}
            | {"screening.surrogate": "knn"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_front_has_a_tested_column_for_each_objective(changes, tmp_path):
    config, names = targets(**changes), changes["objectives"].split(",")
    result = bertgp_jax.run(config, tmp_path, progress=False)
    assert Result.load(tmp_path) == result and (result.objective, result.objectives) == (
        *(names[0], names),
    )
    rows = [*csv.DictReader((tmp_path / "front.csv").read_text().splitlines())]
    task, chosen_on = resolve(config).task, [x if x == "size" else f"validation_{x}" for x in names]
    rules = [task.read([row["rule"]]) for row in rows]
    tested = task.measure(rules, "test", 10, ("above", "below")).mean(axis=1)
    np.testing.assert_allclose([[float(r["above"]), float(r["below"])] for r in rows], tested)
    points = [[float(row[name]) for name in chosen_on] for row in rows]
    assert len(points) > 2 and not any(dominated(point, points) for point in points)
    assert points == sorted(points, key=lambda x: x[0]) and result.rule == rows[0]["rule"]

    # The box ends at twice the best baseline, which is the mean of X on both objectives.
    box = {"size": 100} | dict.fromkeys(("above", "below"), 2 * result.named_rules["zero"])
    scaled = np.array([[float(row[name]) / box[name] for name in names] for row in rows])
    samples = np.random.default_rng(0).random((20_000, 1, len(names)))
    inside = (scaled <= samples).all(axis=2).any(axis=1)
    assert result.hypervolume == pytest.approx(inside.mean(), abs=0.012)


def test_all_breeding_sees_the_pareto_rank_and_an_invalid_point_last():
    recipe = resolve(targets(objectives="above,below")).recipe
    points = jnp.array([[2, 2], [0, jnp.inf], [1, 4], [3, 3], [4, 1], [2, 2]])
    assert recipe.ranking(Population((), points)).tolist() == [2, np.inf, 0, 3, 1, 4]


def test_a_relative_objective_is_divided_by_the_references_mean_in_training_and_test():
    plain = resolve(targets(objective="below", instances=3))
    setup = resolve(targets(objective="relative_below", reference="Y", instances=3))
    rules = [setup.task.read([text]) for text in ("X", "Y")]

    def fitness(setup):
        problem = setup.task.problem(setup.genome)
        data = problem.sample(jax.random.key(0))
        return np.array(jax.jit(problem.evaluate)(setup.genome.encode(rules), data)[0][:, 0])

    for measure in (fitness, lambda setup: np.array(evaluator_for(setup).test(rules))):
        assert measure(setup) == pytest.approx(measure(plain) / measure(plain)[1])
    assert resolve(targets(objective="relative_below")).config.reference == ("0",)


def test_an_objective_that_is_0_for_the_baselines_brings_a_warning():
    with pytest.warns(InputWarning) as caught:
        evaluator = evaluator_for(resolve(targets(objective="relative_nothing")))
        assert evaluator.test_set.baselines.result() == {"zero": 0, "far": 0}
    assert "is not divided" in str(caught[0].message)
    assert "is 0 for zero on every test instance" in str(caught[1].message)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["objectives=makespan"], "two or more"),
        (["objectives=size,size"], "each once"),
        (["objectives=makespan,flowtime"], "unknown config.objectives 'flowtime'"),
        (["objectives=makespan,size", "objective=share_tardy"], "not among"),
        (["objectives=makespan,size", "objective=size"], "unknown config.objective 'size'"),
        (["objectives=makespan,share_tardy", "pareto.method=alpha"], "use nsga2 or spea2"),
        (["reference=CT,SPT"], "such as relative_total_tardiness"),
        (["objective=relative_makespan", "reference=CT"], "config.reference: give a rule for"),
        (["scenario=large", "shop.jobs=100", "shop.counted=95"], "must fit in jobs (100)"),
    ],
)
def test_mistakes_are_named(flags, message, tmp_path, capsys):
    words = ["run", "--config=gp", f"--workdir={tmp_path}", *(f"--config.{x}" for x in flags)]
    assert main(words) == 2 and message in capsys.readouterr().err


def test_a_table_takes_neither(table):
    files = {"files.train": [table], "table.target": "energy"}
    for changes in ({"reference": "x0"}, {"objectives": "rmse,size"}):
        with pytest.raises(InputError, match=r"reference|objective"):
            resolve(bertgp_jax.get_config("formula", files | changes))
