"""What a shop's files mean by default, and what the stored files of version 1 go on meaning."""

import json
from pathlib import Path

import pytest

import bertgp_jax
from bertgp_jax.domains.jobshop.formats.mappings import load_mapping, mapping_text
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.training import profiles
from bertgp_jax.domains.jobshop.training.sources import load_scenario, usual_objective
from bertgp_jax.domains.jobshop.training.task import JobShop
from bertgp_jax.errors import InputError
from bertgp_jax.runs.config.loading import checked
from bertgp_jax.runs.config.registry import task_class
from bertgp_jax.runs.config.setup import resolve

pytestmark = pytest.mark.filterwarnings("ignore::bertgp_jax.errors.InputWarning")

SAMPLES = Path(__file__).parents[2] / "samples/shop_v1"
FIRST_READER = {"reader": "1", "zero_time": "queue", "due": "start-of-day"}
FIRST_READER |= {"elapsed": "working-time", "downtime_to": "start-of-day"}
HEADER = "job,operation,machine,time"


@pytest.fixture
def table(tmp_path):
    def write(name, columns, *rows):
        (tmp_path / name).write_text("\n".join([HEADER + columns, *rows]))
        return str(tmp_path / name)

    return write


def config_with(**files):
    return checked(None, {f"files.{key}": value for key, value in files.items()})


def loaded(config):
    task = JobShop.of(config)
    task.load(config)
    return task


def test_a_plan_minimises_the_weighted_tardiness(table):
    plan = bertgp_jax.schedule(table("a.csv", ",due,weight", "low,1,M,4,4,1", "rush,1,M,5,5,100"))
    assert (plan.objective, plan.objectives[plan.objective]) == ("total_weighted_tardiness", 5)


@pytest.mark.parametrize(
    ("columns", "options", "objective"),
    [
        ("due,weight", {}, "total_weighted_tardiness"),
        ("due,priority", {"priority": "1-highest"}, "total_weighted_tardiness"),
        ("due,priority", {"priority": "ignore"}, "total_tardiness"),
        ("due,weight", {"weigh": "never"}, "total_tardiness"),
        ("note,weight", {}, "mean_weighted_flowtime"),
        ("note,weight", {"weigh": "tardiness"}, "mean_flowtime"),
    ],
)
def test_training_on_a_history_counts_given_weights(columns, options, objective, table):
    rows = (f"J{k},1,M,2,{k},{k + 3},{1 + k % 3}" for k in range(30))
    path = table("past.csv", f",release,{columns}", *rows)
    assert load_scenario(config_with(history=path, **options))[0].objective == objective


def test_shops_with_and_without_due_dates_are_asked_about(table):
    dated, undated = table("a.csv", ",due", "A,1,M,5,5"), table("b.csv", "", "A,1,M,4")
    for files in ({"test": [dated, undated]}, {"train": [dated], "test": [undated]}):
        with pytest.raises(InputError, match=r"a.csv has due dates and b.csv .* --columns=due= "):
            load_scenario(config_with(**files))
        assert load_scenario(config_with(**files, columns="due="))[0].objective == "makespan"


def test_every_table_of_rivals_has_the_strong_ones(table):
    strong = {"CT + ATC", "CT + COVERT", "CT + MOD"}
    plain = table("a.csv", ",due", "A,1,M,5,5")
    assert strong <= loaded(config_with(train=[plain], test=[plain])).baselines.keys()
    assert strong <= loaded(config_with()).baselines.keys()
    task = loaded(config_with(test=[table("b.csv", ",due,weight", "A,1,M,5,5,2")]))
    assert strong | {"CT + WATC", "CT + WCOVERT", "CT + WMOD"} <= task.baselines.keys()


def test_a_mapping_of_version_1_keeps_its_meaning_also_when_saved_again(tmp_path):
    options = Options.among(config_with(mapping=SAMPLES / "mapping.json").files)
    shop = read_shop(SAMPLES / "orders.csv", options)
    assert [(len(job.operations), job.due) for job in shop.jobs] == [(2, 6), (1, 6)]
    assert usual_objective([shop], options.weigh) == "total_tardiness"
    (again := tmp_path / "again.json").write_text(mapping_text(again, vars(options)))
    assert json.loads(again.read_text())["format_version"] == 2
    assert Options.among(config_with(mapping=again).files) == options


def test_a_mapping_of_version_1_keeps_its_own_choices(tmp_path):
    own = {"due": "end-of-day", "priority": "1-highest"}
    (path := tmp_path / "m.json").write_text(json.dumps({"format_version": 1, "mapping": own}))
    options = load_mapping(str(path), vars(Options()))
    assert (options["due"], options["weigh"]) == ("end-of-day", "tardiness")


def test_a_run_of_version_1_finds_its_shops_unchanged():
    files = {"train": [SAMPLES / "train.csv"], "test": [SAMPLES / "test.csv"]}
    config = config_with(**files, **FIRST_READER, weigh="never")
    source = load_scenario(config)
    assert source.scenario.objective == "total_tardiness"
    assert source.derived["files.digest"] == "7fe6837a201f6a08"  # as its config.json has it
    with pytest.raises(InputError, match="say what the status"):
        load_scenario(config_with(**files))


def test_the_profile_of_version_1_is_that_of_its_shop():
    shop = read_shop(SAMPLES / "train.csv", Options(**FIRST_READER))
    assert profiles.trained_on(SAMPLES) == profiles.profile_of(shop.jobs, shop.site, True)


@pytest.mark.parametrize("scenario", ["HH", "arcs", "cartpole"])
def test_loading_gives_the_defaults_and_leaves_the_config_alone(scenario):
    config = checked(None, {"scenario": scenario})
    before = config.to_dict()
    derived = task_class(config).of(config).load(config)
    assert config.to_dict() == before
    completed = resolve(config).config
    assert derived["objective"] and all(completed[key] == x for key, x in derived.items())
