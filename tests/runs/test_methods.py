"""Methods from a config. The golden tests pin the results that these explain."""

import html.parser
import itertools
import json
from types import SimpleNamespace

import pytest

import bertgp_jax
from bertgp_jax import InputError, Result
from bertgp_jax.cli.main import main
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.genomes.expression import nodes
from bertgp_jax.genomes.tree.dimensions import clashes
from bertgp_jax.methods.ensembles import summed
from bertgp_jax.runs.config.setup import resolve
from tests.golden import cases

COEVOLUTION = {"ensemble.method": "coevolution", "ensemble.members": 2}
LANGUAGE = language_of()


def rules(entry):
    return LANGUAGE.read_pair((entry["routing"], entry["sequencing"]))


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    path = tmp_path_factory.mktemp("front")
    return path, bertgp_jax.run(cases.config_of("typed"), path, progress=False)


@pytest.mark.slow
def test_a_guided_typed_pareto_run_gives_a_front_whose_points_are_rules(front):
    path, result = front
    assert Result.load(path) == result and (path / "front.png").exists()
    sizes = [sum(rule.size for rule in rules(point)) for point in result.front]
    values = [point["validation_objective"] for point in result.front]
    assert [point["complexity"] for point in result.front] == sizes == sorted(set(sizes))
    assert values == sorted(set(values), reverse=True) and len(values) > 1
    assert result.test_objective == result.front[-1]["test_objective"]
    dimensions = [terminal.dimension for terminal in LANGUAGE.terminals]
    for point in result.front:
        assert not any(clashes(LANGUAGE.primitives, dimensions, r) for r in rules(point))
        pair = bertgp_jax.read_rules(f"{path}#{point['point']}")
        assert pair == (point["routing"], point["sequencing"])
    with pytest.raises(InputError, match="no point '99'"):
        bertgp_jax.read_rules(f"{path}#99")


@pytest.mark.slow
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
    assert [tag for tag, _ in tags].count("h2") == 10 and "goes to machine" in page
    links = [attributes.get(key) for _, attributes in tags for key in ("src", "href")]
    assert [link[:5] for link in links if link] == ["data:"] * 4


def test_two_stages_narrow_the_terminals():
    found = cases.RECORDED["two_stage"]
    assert 0 < len(found["selected_terminals"]) < 10
    used = {
        n
        for row in found["history"]
        for rule in LANGUAGE.read_pair(row[:2])
        for n in rule.terminals
    }
    assert used <= set(found["selected_terminals"])
    assert nodes(rules(found)) <= nodes(rules(found["unsimplified"]))
    assert found["history"][0][2] > 4 * 12 * 2  # the first stage's simulations count too


def test_co_evolved_roles_change_one_at_a_time():
    history = cases.RECORDED["voting"]["history"]
    for before, after in itertools.pairwise(history):
        assert after[0] == before[0] or after[1] == before[1]


@pytest.mark.parametrize("method", ["bagging", "boosting", "coevolution"])
def test_an_ensemble_is_the_sum_of_its_members(method):
    found = cases.RECORDED[method]
    members = list(map(rules, found["members"]))
    assert len(members) == 2
    assert rules(found) == tuple(map(summed, zip(*members, strict=True)))
    assert max(rule.size for member in members for rule in member) <= 15
    if method != "coevolution":
        assert members == [LANGUAGE.read_pair(found["history"][g][:2]) for g in (1, 3)]


def test_an_ensemble_of_niches_takes_the_best_niches_while_they_help():
    """A formula stands in for validation: the second member helps, and the third does not."""
    best = [LANGUAGE.read_pair((f"PT + {i}", "W")) for i in range(5)]
    setup, asked = resolve(bertgp_jax.get_config("gp", {"ensemble.method": "niches"})), []
    evaluator = SimpleNamespace(validate=lambda sums, count: asked.extend(sums) or [5, 3, 4, 1])
    chosen = setup.recipe.choose(
        SimpleNamespace(setup=setup, evaluator=evaluator, distinct=best.copy)
    )
    assert chosen.members == tuple(best[:2]) and "niching.method=clearing" in setup.methods
    assert chosen.rules == asked[1] == LANGUAGE.read_pair(("PT + 0 + (PT + 1)", "W + W"))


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
        ({"ensemble.method": "niches", "niching.method": "archive"}, "either"),
        (
            COEVOLUTION | {"initial_rules": (("CT", "SPT"),)},
            "with .*=coevolution",
        ),
        (
            COEVOLUTION | {"simplify.every": 1, "simplify.methods": "signs"},
            "given rules",
        ),
        ({"ensemble.method": "roles", "proposer.steps": 1}, "either proposer or"),
        ({"dimensions.control": "typed", "proposer.steps": 1}, "knows no grammar"),
        (
            {
                "screening.surrogate": "knn",
                "screening.likeness": "embedding",
                "screening.memory": 1,
            },
            "needs phenotypes",
        ),
        ({"screening.surrogate": "knn", "screening.neighbours": 51}, "must not exceed"),
    ],
)
def test_combinations_without_a_meaning_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve(bertgp_jax.get_config("gp", settings))
