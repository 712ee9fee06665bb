"""A command that is given a run's rules takes the run's own test, and shows those very rules."""

import json
import shlex
from pathlib import Path

import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.configs import config_for_rules
from bertgp_jax.cli.main import build_parser, main
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.runs.evaluation import resolve_unchanged
from bertgp_jax.runs.store import folder
from tests.own import EXAMPLES, packing

SHOP = "2 2 1\n2 1 1 {} 1 2 4\n2 1 2 2 1 1 5\n"
ON_LL = {"scenario": "LL", "shop.jobs": 12, "objective": "mean_flowtime", "test_instances": 3}
ON_FILES = {"files.train": ("a.fjs",), "files.test": ("b.fjs",)}


@pytest.fixture(autouse=True)
def in_a_folder_with_shops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for time, name in enumerate("abcd", start=1):
        Path(f"{name}.fjs").write_text(SHOP.format(time))


def stored(overrides):
    """The two files of a finished run that name its config and its rules, with no search."""
    Path("run").mkdir()
    config = resolve(bertgp_jax.get_config("gp", overrides)).config
    folder.Record.of(config, [], None).save(Path("run"))
    folder.write_json(Path("run/result.json"), {"routing": "PT", "sequencing": "PT"})


def chosen(*words, **overrides):
    arguments = build_parser().parse_args(["evaluate", *words])
    flags = {k[7:]: x for k, x in vars(arguments).items() if k.startswith("config.") and x}
    return resolve_unchanged(config_for_rules(arguments, overrides | flags)).config


@pytest.mark.parametrize("rules", ["run", "run/result.json"])
def test_the_test_is_the_runs_own(rules):
    stored(ON_LL)
    config = chosen(f"--rules={rules}")
    assert {key: config[key] for key in ON_LL} == ON_LL


def test_flags_and_files_override_it():
    stored(ON_LL)
    assert chosen("--rules=run", "--config=gp:HL").scenario == "HL"
    other = chosen("--rules=run", scenario="HH")
    assert (other.scenario, other.shop.jobs, other.objective) == ("HH", None, "mean_flowtime")
    assert chosen("--rules=run", test_instances=2).shop.jobs == 12
    own = chosen("--rules=run", "--test", "a.fjs", "b.fjs", "c.fjs", "d.fjs")
    assert (own.scenario, own.test_instances) == ("files", 4)


def test_a_run_on_files_is_tested_on_its_own_or_on_those_that_are_named(output):
    stored(ON_FILES)
    assert [x["shop"] for x in output("evaluate", "--rules=run")["shops"]] == ["b.fjs"]
    other = chosen("--rules=run", "--test", "c.fjs", "d.fjs")
    assert (other.files.train, other.test_instances) == (("a.fjs",), 2)
    assert not chosen("--rules=run", scenario="LL").files.train
    Path("a.fjs").unlink()
    assert [x["shop"] for x in output("evaluate", "c.fjs", "--rules=run")["shops"]] == ["c.fjs"]
    assert "def routing" in output("export", "--rules=run")["text"]


def test_an_older_reader_is_kept_only_for_the_runs_own_files():
    stored(ON_FILES | {"files.reader": "1"})
    assert chosen("--rules=run").files.reader == "1"
    assert chosen("--rules=run", "--test", "c.fjs").files.reader is None


def test_changed_files_are_refused_with_a_remedy_that_works():
    stored(ON_FILES)
    Path("b.fjs").write_text(SHOP.format(9))
    with pytest.raises(InputError, match="its own test cannot be repeated") as refusal:
        chosen("--rules=run")
    remedy = shlex.split(str(refusal.value).rpartition("add ")[2])
    assert chosen("--rules=run", *remedy).files.test == ("b.fjs",)


def test_a_repeated_flag_adds_its_entries():
    words = ["schedule", "x.csv", "--columns=job=Order,time=Minutes", "--columns=due=Promised"]
    found = vars(build_parser().parse_args(words))["config.files.columns"]
    assert found == ["job=Order", "time=Minutes", "due=Promised"]


def test_explain_evaluate_and_export_agree_on_a_run_with_plugins(output, capsys):
    result = bertgp_jax.run(packing(generations=0), "run", progress=False)
    rule = "(+ (- ROOM (- ITEM ITEM)) (* AGE 1e-9))"  # simplification would leave ROOM
    content = json.loads(Path("run/result.json").read_text())
    Path("run/result.json").write_text(json.dumps(content | {"placing": rule}))
    assert main(["evaluate", "--rules=run"]) == 2
    assert "--plugins=FILE" in capsys.readouterr().err

    words = "--rules=run", f"--plugins={EXAMPLES / 'own_task.py'}"
    evaluated, explained = output("evaluate", *words), output("explain", *words)
    exported = json.loads(output("export", *words, "--format=json")["text"])
    assert evaluated["instances"] == result.test_instances
    assert explained["placing"] == exported["placing"] == rule.replace("e-9", "e-09")
    assert explained["test_objective"] == evaluated["bins"]
    assert explained["short_forms"] == {"placing": "ROOM + AGE * 1e-09"}
    assert explained["shorter"]["nodes"] < explained["nodes"] == 9
    assert f"the bins is {evaluated['bins']:,.2f}" in Path("run/report.html").read_text("utf-8")
