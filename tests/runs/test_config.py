from pathlib import Path

import jax
import pytest

import bertgp_jax
from bertgp_jax import InputError, Terminal, get_config
from bertgp_jax.runs.config.loading import PRESETS, flatten
from bertgp_jax.runs.config.setup import resolve

ROOT = Path(__file__).parents[2]
FOR_SHOPS = [name for name in PRESETS if name not in ("formula", "decision_tree")]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_editable_configs_equal_the_presets(preset):
    argument, usual = (":LL", "HH") if preset in FOR_SHOPS else ("", preset)
    usual = "large" if preset == "standard" else usual
    from_file = get_config(f"{ROOT}/configs/{preset}.py{argument}")
    assert from_file.to_dict() == get_config(preset + argument).to_dict()
    assert (from_file.scenario, get_config(preset).scenario) == (argument[1:] or preset, usual)


@pytest.mark.parametrize("name", [*FOR_SHOPS, f"{ROOT}/configs/best.py"])
def test_a_scenario_gets_its_budget_however_it_is_named(name):
    for before, after in (("HH", "large"), ("large", "LL")):
        overridden = get_config(f"{name}:{before}", {"scenario": after})
        assert overridden.to_dict() == get_config(f"{name}:{after}").to_dict()


def test_another_argument_is_not_taken_for_the_scenario(tmp_path):
    code = "import bertgp_jax as b\nget_config = lambda seed: b.get_config('gp', {'seed': seed})"
    (tmp_path / "mine.py").write_text(code)
    config = get_config(f"{tmp_path}/mine.py:7", {"scenario": "LL"})
    assert (config.seed, config.scenario) == (7, "LL")


def test_every_key_is_documented():
    page = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
    assert [key for key in flatten(get_config("gp")) if f"`{key}`" not in page] == []


def test_flags_are_converted_to_the_keys_type():
    flags = {"seed": "3", "screening.radius": "2", "shop.times": "(5, 15)"}
    config = get_config("gp", flags | {"trees.terminals": "PT,'WIQ'", "trees.functions": "+"})
    assert (config.seed, config.screening.radius, config.shop.times) == (3, 2.0, (5, 15))
    assert (config.trees.terminals, config.trees.functions) == (("PT", "WIQ"), ("+",))


def test_weight_is_a_terminal_only_where_weights_differ():
    small, large = (resolve(get_config(name)).config for name in ("gp:HH", "gp:large"))
    assert set(large.trees.terminals) - set(small.trees.terminals) == {"W"}
    assert (len(small.trees.terminals), large.objective) == (10, "mean_flowtime")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"generation": 3}, "unknown config key 'generation' .did you mean 'generations'"),
        ({"width": 3}, "did you mean 'encoder.width'"),
        ({"encoder": 3}, "unknown config key 'encoder'"),
        ({"seed": "1.5"}, "config.seed must be a whole number"),
        ({"seed": -1}, "config.seed must lie in"),
        ({"elites": 60}, r"elites \(60\) must be less than config.population_size \(50\)"),
        ({"rates.mutation": 0.5, "rates.crossover": 0.8}, "sum to 1, not 1.35"),
        ({"rates.mutation": 1.5}, "sum to 1, not 1.55"),
        ({"rates.mutation": -0.1, "rates.crossover": 1.05}, "must not be negative"),
        ({"rates.mutation": float("nan")}, "sum to 1"),
        ({"rates.mutaton": 0}, "did you mean 'mutation'"),
        ({"encoder.width": 30}, r"heads \(8\) must divide config.encoder.width \(30\)"),
        ({"guidance.layer": 1}, "config.guidance.layer"),
        ({"guidance.utilisation": 80}, "must lie in 0..1"),
        ({"trees.max_depth": 4}, "initial_depth"),
        ({"trees.terminals": "PT,WINK"}, "unknown terminal .*'WINK'"),
        ({"trees.terminals": ""}, "at least one terminal"),
        ({"trees.constants": "3,1"}, "two numbers"),
        ({"scenario": "XL"}, "unknown scenario 'XL'"),
        ({"objective": "tardiness"}, "unknown config.objective"),
        ({"batching": "pmap"}, "unknown config.batching"),
        ({"shop.utilisation": 0}, "config.shop: utilisation"),
        ({"scenario": "large", "shop.times": "1,2"}, "does not apply to large"),
        ({"screening.reference_routing": "(+ PT)"}, "reference_routing rule: .* 2 arguments"),
        ({"plugins": (Terminal("PT", abs),)}, "'PT' is taken"),
        ({"plugins": (Terminal("X", abs, signs=("+",)),)}, "its signs must be two texts"),
        ({"table.target": "y"}, "config.table.target does not apply to the scenario HH"),
        ({"features.selection": "permutation"}, "permutation needs the rows of a table"),
        ({"plugins": Terminal("X", abs)}, "config.plugins must be a tuple"),
    ],
)
def test_mistakes_are_refused_before_anything_compiles_or_is_written(overrides, message, tmp_path):
    with jax.no_tracing(True), pytest.raises(InputError, match=message):
        bertgp_jax.run(get_config("bert_ssgp", overrides), tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "must define get_config"),
        ("def get_config():\n    return 1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("def get_config(:", "SyntaxError"),
        ("from base import config\nconfig.sede = 1\nget_config = lambda: config", "key 'sede'"),
    ],
)
def test_a_faulty_config_file_is_named(tmp_path, source, message):
    (tmp_path / "base.py").write_text("import bertgp_jax\nconfig = bertgp_jax.get_config('gp')")
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        get_config(tmp_path / "mine.py")
