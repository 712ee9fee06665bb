"""A researcher's own pieces, of every kind, with public names only."""

import csv
import json
import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import bertgp_jax as bertgp
from bertgp_jax import InputError, InputWarning, Method, Result, Sweep
from bertgp_jax.cli.main import main
from bertgp_jax.runs.config.setup import resolve
from tests.own import EXAMPLES, SMALL, packing

FLAGS = [f"--config={EXAMPLES / 'own_task.py'}", *(f"--config.{k}={x}" for k, x in SMALL.items())]


class Worst(bertgp.SearchMethod):
    name, key = "worst", "selection"

    def apply(self, recipe):
        return recipe.replace(select=lambda key, known, n: jnp.full(n, known.fitness.argmax()))


class Deepest(bertgp.SearchMethod):
    name, key, provides = "deepest", "guidance.scores", "node_scores"

    def apply(self, recipe):
        return recipe.replace(node_scores=lambda key, genomes: -1.0 * genomes.depths)


class Smallest(bertgp.SearchMethod):
    name, key = "smallest", "screening.surrogate"

    def apply(self, recipe):
        def update(key, seen, population):
            return seen + 1, {"seen": seen + 1}

        def predict(seen, brood):
            return recipe.complexity(brood.genomes)

        start = bertgp.Surrogate(lambda key, population: jnp.zeros((), int), update, predict)
        return recipe.replace(surrogate=start)


class Noise(bertgp.SearchMethod):
    name = "noise"
    scale: float = bertgp.setting(100.0, "of what is added to the fitness", 0)

    def apply(self, recipe):
        def noisy(key, population, context):
            assert context.elites == recipe.elites
            return population.fitness + self.scale * jax.random.normal(
                key, population.fitness.shape
            )

        return recipe.add(transforms=bertgp.memoryless(noisy))


class RandomSearch(bertgp.SearchMethod):
    name = "random_search"

    def apply(self, recipe):
        def algorithm(rest):
            usual = bertgp.algorithm_of(rest)
            return bertgp.Algorithm(usual.init, lambda key, state: (usual.init(key), {}))

        return recipe.replace(algorithm=algorithm)


class Weights(bertgp.Representation):
    """Each rule is a weighted sum of the terminals."""

    name = "weights"
    step: float = bertgp.setting(0.5, "of a mutation", 0)

    def sample(self, key):
        return jax.random.normal(key, (self.roles, len(self.primitives.terminals)))

    def operators(self):
        return {
            "crossover": lambda key, first, second: (first + second) / 2,
            "mutation": lambda key, first, second: first + self.step * self.sample(key),
        }

    def execute(self, program, inputs, branchless=False):
        return sum(program[i] * x for i, x in enumerate(inputs))

    def expressions(self, genome):
        def rule(weights):
            node, total = bertgp.Expression, bertgp.Expression(0.0)
            for weight, name in zip(weights.tolist(), self.primitives.terminals, strict=True):
                total = node("+", (total, node("*", (node(weight), node(name)))))
            return total

        return tuple(map(rule, genome))

    def size(self, genomes):
        return (genomes != 0).sum(axis=(1, 2))


def population(config, path):
    result = bertgp.run(config, path, progress=False)
    return result, (path / "population.csv").read_text()


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    path = tmp_path_factory.mktemp("stock")
    return path, *population(packing(), path)


@pytest.mark.parametrize(
    ("piece", "settings", "label"),
    [
        (Worst, {"selection": "worst"}, "selection=worst"),
        (
            Deepest,
            {"guidance__scores": "deepest", "guidance__utilisation": 1},
            "guidance.scores=deepest",
        ),
        (Smallest, {"screening__surrogate": "smallest"}, "screening.surrogate=smallest"),
        (Noise, {}, "noise"),
        (RandomSearch, {}, "random_search"),
        (Weights, {"genome": "weights", "screening__surrogate": "knn"}, "genome=weights"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.slow
def test_a_piece_changes_the_search_is_recorded_and_resumes(
    piece, settings, label, stock, tmp_path
):
    config = packing(piece, **settings)
    whole, found = population(config, tmp_path / "whole")
    assert found != stock[2] and label in whole.methods
    assert json.loads((tmp_path / "whole/config.json").read_text())["methods"] == whole.methods
    bertgp.run(packing(piece, generations=1, **settings), tmp_path / "parts", progress=False)
    with pytest.raises(InputError, match=r"another config: .*plugins was"):
        bertgp.run(packing(), tmp_path / "parts", progress=False)
    assert population(config, tmp_path / "parts")[1] == found


@pytest.mark.slow
def test_an_own_genome_schedules_a_shop_and_keeps_the_contract():
    settings = {"plugins": (Weights,), "genome": "weights", "shop.jobs": 30, "test_instances": 5}
    config = bertgp.get_config("gp", settings | {"generations": 3, "size.control": "tarpeian"})
    bertgp.check_contract(config)
    result = bertgp.run(config, progress=False)
    found = bertgp.evaluate(config, routing=result.routing, sequencing=result.sequencing)
    assert found.objectives["total_tardiness"] == result.test_objective


@pytest.mark.parametrize(
    ("plugins", "settings", "message"),
    [
        ([Weights], {"genome": "weights", "guidance__utilisation": 1}, "tokens.* genome=weights"),
        ([Noise], {"noise__scale": -1}, "config.noise.scale must lie in 0"),
        ([Noise, Noise], {}, "the name 'noise' is taken"),
        ([type("X", (Noise,), {"name": "two words"})], {}, "a `name` of one word"),
        ([type("X", (bertgp.SearchMethod,), {"name": "x"})], {}, "X lacks apply"),
        ([type("X", (Noise,), {"apply": lambda *_: None})], {}, "must return the recipe"),
        ([Noise()], {}, "must be a tuple of SearchMethod"),
        ([], {"dimensions__control": "penalty"}, "needs terminals with dimensions"),
        ([], {"shop__jobs": 5}, "config.shop.jobs does not apply to the scenario packing"),
        ([], {"files__history": "a.csv"}, "config.files.history does not apply"),
        ([], {"selection": "worst"}, "unknown config.selection 'worst'"),
    ],
)
def test_a_mistake_is_named_before_tracing(plugins, settings, message):
    with jax.no_tracing(True), pytest.raises(InputError, match=message):
        bertgp.run(packing(*plugins, **settings))


def test_a_piece_that_nothing_uses_is_warned_of():
    with pytest.warns(InputWarning, match="guidance.scores=deepest has no effect"):
        bertgp.evaluate(packing(Deepest, guidance__scores="deepest"), "AGE", instances=1)


def test_a_run_begun_with_an_own_algorithm_does_not_resume_without_it(stock, tmp_path):
    own = bertgp.algorithm_of(resolve(packing()).recipe)
    begun = bertgp.run(packing(generations=1), tmp_path, algorithm=own, progress=False)
    assert begun.methods == ["own algorithm"]
    with pytest.raises(InputError, match="began with an `algorithm` of your own"):
        bertgp.run(packing(), tmp_path, progress=False)
    with pytest.raises(InputError, match="began without an `algorithm`"):
        bertgp.run(packing(generations=9), stock[0], algorithm=own, progress=False)
    assert bertgp.run(packing(), tmp_path, algorithm=own, progress=False).rules == stock[1].rules


def test_the_example_task_serves_every_command(stock, tmp_path, capsys):
    def printed(*words):
        assert main([*words, *FLAGS, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    path, result, _ = stock
    assert printed("run", f"--workdir={path}")["placing"] == result.placing
    assert printed("evaluate", f"--rules={path}")["bins"] == result.test_objective
    assert printed("evaluate", "--rule=ROOM")["bins"] == result.named_rules["best fit"]
    module = {}
    exec(printed("export", "--rule=ROOM - ITEM")["text"], module)
    assert module["placing"]({"ROOM": 5, "ITEM": 2}) == 3
    explained = printed("explain", "--rule=ROOM + 0 * AGE", f"--out={tmp_path / 'page.html'}")
    assert (explained["short_forms"], explained["nodes"]) == ({"placing": "ROOM"}, 5)
    assert "the bin&#39;s free room" in (tmp_path / "page.html").read_text()


def test_the_example_tasks_costs_are_those_of_plain_first_fit():
    config = packing()
    task = config.plugins[0].of(config)
    sizes, rooms = task.sample(jax.random.key(0)), []
    for size in sizes.tolist():
        at = next((i for i, room in enumerate(rooms) if room >= size), len(rooms))
        rooms[at : at + 1] = [[*rooms, 100][at] - size]
    assert task.cost(sizes, lambda **inputs: inputs["AGE"]) == len(rooms) < len(sizes)


@pytest.mark.slow
def test_a_notebooks_method_is_swept_in_other_processes_and_resumed(tmp_path):
    cell = """
import bertgp_jax as bertgp
class Shifted(bertgp.SearchMethod):
    name = "shifted"
    by: float = bertgp.setting(0.0)
    def apply(self, recipe):
        return recipe.add(transforms=bertgp.memoryless(lambda key, p: self.by * p.fitness))
"""
    exec(cell, notebook := {"__name__": "notebook"})
    assert "notebook" not in sys.modules
    methods = {"mine": packing(notebook["Shifted"]), "stock": Method(packing())}
    plan = Sweep(methods=methods, grid={"shifted.by": [-1, 1]}, seeds=1, accelerator="cpu")
    outcome = bertgp.sweep(plan, tmp_path, workers=1, progress=False)
    assert (len(outcome.finished), outcome.failed) == (3, {})
    assert not bertgp.sweep(plan, tmp_path, dry_run=True).pending
    turned, same, usual = (Result.load(tmp_path / entry.path).history for entry in outcome.finished)
    medians = [[row["median"], row["mean_nodes"]] for rows in (turned, same, usual) for row in rows]
    assert medians[:4] != medians[4:8] == medians[8:]


@pytest.mark.slow
def test_the_example_method_is_swept_against_knn_gp_and_reported(tmp_path):
    small = {"seeds": 1, "generations": 2, "population_size": 12, "elites": 4, "shop.jobs": 40}
    small |= {"test_instances": 12, "trees.max_nodes": 15, "screening.situations": 5}
    words = ["sweep", f"--config={EXAMPLES / 'own_method.py'}", f"--workdir={tmp_path}"]
    words += [f"--config.{key}={value}" for key, value in small.items()]
    assert main([*words, "--grid=ranking.base=0.5", "--workers=1", "--config.accelerator=cpu"]) == 0
    assert main(["report", str(tmp_path), "--no-figures"]) == 0
    runs = list(csv.DictReader((tmp_path / "report/runs.csv").read_text().splitlines()))
    assert [run["method"] for run in runs] == ["ranking ranking.base=0.5", "KNN-GP"]
    assert ["selection=ranking" in run["made_of"] for run in runs] == [True, False]
    assert "selection=ranking" in (tmp_path / "report/report.md").read_text()


@pytest.mark.parametrize("name", ["own_method.py", "own_task.py"])
def test_an_example_is_short_and_uses_public_names_only(name):
    text = Path(EXAMPLES / name).read_text()
    assert len(text.splitlines()) <= 80 and text.count("bertgp_jax") == 1
    assert set(re.findall(r"bertgp\.(\w+)", text)) <= set(bertgp.__all__)
