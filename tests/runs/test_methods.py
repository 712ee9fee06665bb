"""The methods from a config, several to a run, on a small shop."""

import html.parser
import json

import pytest

import bertgp_jax
from bertgp_jax import InputError, Result
from bertgp_jax.cli.main import main
from bertgp_jax.methods.ensembles import summed
from bertgp_jax.problems.scheduling import Language
from bertgp_jax.runs.setup import resolve
from bertgp_jax.trees.dimensions import clashes

SMALL = {"shop.jobs": 40, "test_instances": 12, "trial_instances": 6, "generations": 3}
SMALL |= {"population_size": 12, "elites": 4, "trees.max_nodes": 15}
LANGUAGE = Language()


def run(path=None, **settings):
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return bertgp_jax.run(bertgp_jax.get_config("gp", SMALL | changes), path, progress=False)


def rules(entry):
    return LANGUAGE.read_pairs([(entry["routing"], entry["sequencing"])])


def timeless(result):
    return result.summary() | {"seconds": 0}, [row | {"seconds": 0} for row in result.history]


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    path = tmp_path_factory.mktemp("front")
    guided = {"guidance__utilisation": 0.8, "encoder__steps": 1, "size__control": "equalisation"}
    return path, run(path, pareto__method="alpha", dimensions__control="typed", **guided)


def test_a_guided_typed_pareto_run_gives_a_front_whose_points_are_rules(front):
    path, result = front
    assert Result.load(path) == result and (path / "front.png").exists()
    sizes = [sum(rule.size for rule in rules(point)) for point in result.front]
    values = [point["validation_objective"] for point in result.front]
    assert [point["complexity"] for point in result.front] == sizes == sorted(set(sizes))
    assert values == sorted(set(values), reverse=True) and len(values) > 1
    assert result.test_objective == result.front[-1]["test_objective"]
    for point in result.front:
        assert not any(clashes(LANGUAGE.primitives, LANGUAGE.dimensions, r) for r in rules(point))
        pair = bertgp_jax.read_rules(f"{path}#{point['point']}")
        assert pair == (point["routing"], point["sequencing"])
    with pytest.raises(InputError, match="no point '99'"):
        bertgp_jax.read_rules(f"{path}#99")


def test_explain_writes_one_page_that_needs_nothing_else(front, capsys):
    path, result = front
    assert main(["explain", str(path), "--json"]) == 0
    printed, tags = json.loads(capsys.readouterr().out), []
    assert printed["test_objective_before"] == result.test_objective
    assert printed["nodes"] <= printed["nodes_before"] == result.nodes
    assert set(printed["contributions"]["routing"]) == set(rules(printed)[0].terminals)
    parser, page = html.parser.HTMLParser(), (path / "report.html").read_text("utf-8")
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert [tag for tag, _ in tags].count("h2") == 8 and "goes to machine" in page
    links = [attributes.get(key) for _, attributes in tags for key in ("src", "href")]
    assert [link[:5] for link in links if link] == ["data:"] * 3


def test_two_stages_narrow_the_terminals_and_resume_exactly(tmp_path):
    settings = {"features__selection": "two_stage", "features__adaptation": "mimic"}
    settings |= {"features__generations": 2, "features__voters": 3, "screening__situations": 5}
    settings |= {"simplify__methods": ("signs", "phenotypic"), "simplify__every": 2}
    whole = run(**settings)
    assert 0 < len(whole.selected_terminals) < 10
    used = {name for row in whole.history for rule in rules(row) for name in rule.terminals}
    assert used <= set(whole.selected_terminals)
    assert whole.nodes <= sum(rule.size for rule in rules(whole.unsimplified))
    assert whole.history[0]["simulations"] > 4 * 12 * 2  # the first stage's count too
    run(tmp_path, generations=1, **settings)
    assert timeless(run(tmp_path, **settings)) == timeless(whole)


def test_voting_with_co_evolved_roles():
    settings = {"features__voters": 2, "features__generations": 1, "ensemble__method": "roles"}
    result = run(features__selection="voting", **settings)
    for before, after in zip(result.history, result.history[1:], strict=False):
        assert after["routing"] == before["routing"] or after["sequencing"] == before["sequencing"]
    assert {n for rule in rules(vars(result)) for n in rule.terminals} <= {
        *result.selected_terminals
    }


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("boosting", {"size__control": "waiting_room", "dimensions__control": "culling"}),
        ("coevolution", {"size__control": "double_tournament", "dimensions__control": "penalty"}),
        ("niches", {"size__control": "tarpeian", "complexity": "expressional"}),
    ],
)
def test_an_ensemble_is_the_sum_of_its_members(method, settings):
    result = run(ensemble__method=method, ensemble__members=2, **settings)
    members = list(map(rules, result.members))
    assert len(members) == 2 or method == "niches"
    assert rules(vars(result)) == [summed(role) for role in zip(*members, strict=True)]
    assert max(rule.size for member in members for rule in member) <= 15
    if method == "boosting":
        assert members == [rules(result.history[1]), rules(result.history[3])]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size.control": "tarpean"}, "did you mean 'tarpeian'"),
        ({"simplify.methods": "magic"}, "unknown method"),
        ({"simplify.every": 2}, "needs config.simplify.methods"),
        ({"pareto.method": "nsga2", "elites": 0}, "its archive"),
        ({"pareto.method": "nsga2", "ensemble.method": "bagging"}, "either"),
        ({"ensemble.method": "coevolution", "ensemble.members": 7}, "7 equal parts"),
        ({"ensemble.method": "bagging", "ensemble.members": 90}, "4095 nodes"),
    ],
)
def test_combinations_without_a_meaning_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve(bertgp_jax.get_config("gp", settings))
