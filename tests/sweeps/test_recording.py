"""Results of a user's own loop in a sweep's folder."""

import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning, Sweep, jobshop
from tests.runs.test_stored_formats import SAMPLES
from tests.sweeps.test_report import edit, invented, lines, table

SETTINGS = {"shop.jobs": 12, "test_instances": 5}
PLAN = Sweep(methods={"GP": "gp"}, settings=SETTINGS | {"generations": 1})


def record(path, method="mine", seed=0, scenario="HH", **given):
    usual = {"simulations": 10, "seconds": 1.5, "settings": SETTINGS}
    if not given.keys() & {"policy", "test_values"}:
        usual["rules"] = "CT", "SPT"
    return bertgp_jax.record(path, method, scenario, seed, **usual | given)


def files(path):
    return {x: x.read_bytes() for x in path.rglob("[!.]*") if x.is_file()}


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    return record(tmp_path_factory.mktemp("named")).named_rules


@pytest.fixture
def sweep(tmp_path, named):
    return invented(tmp_path, PLAN, seeds=4, named_rules=lambda place: named)


@pytest.fixture(scope="module")
def shops():
    return {split: jobshop.instances("HH", split, 5, jobs=12) for split in ("test", "validation")}


def test_recorded_rules_and_policies_stand_beside_the_sweeps_runs(sweep, named, shops):
    curve = [
        {"simulations": 4, "seconds": 0.5, "rules": ("EA", "FIFO"), "loss": jnp.float32(2)},
        {"generation": 7, "simulations": np.int64(10), "seconds": 1, "loss": float("nan")},
    ]
    for seed in range(4):
        record(sweep, "=own <b>/..", seed, curve=curve)
        record(sweep, "net", seed, test_values=np.arange(5) + seed, tested_on=shops["test"])
    made = bertgp_jax.report(sweep, metrics=["loss"], figures=False)
    means = {row["method"]: row["mean"] for row in made.summary}
    assert means == {"GP": 101.5, "=own <b>/..": named["CT + SPT"], "net": 3.5}
    assert lines(made.text)[1][:2] == ["GP", "101.50 (1.29) (+)"] and made.reference == "net"
    last = table(made.folder / "runs.csv")[-1]
    assert [last[x] for x in ("nodes", "simulations", "training_seconds")] == ["", "10", "1.5"]
    point = table(made.folder / "curves.csv")[-1]
    assert (point["simulations"], float(point["test_objective"])) == ("4", named["EA + FIFO"])
    losses = [(row["generation"], row["value"]) for row in table(made.folder / "metrics.csv")]
    assert losses == [("0", "2"), ("7", "inf")] * 4
    with pytest.warns(InputWarning, match="left out: net"):
        again = bertgp_jax.retest(sweep, progress=False)
    assert again.summary[-1]["mean"] == pytest.approx(named["CT + SPT"])


@pytest.mark.slow
def test_a_policy_is_tested_and_drawn(tmp_path, named):
    def shortest(seen):
        return jnp.where(seen.mask, seen.features[:, 3], jnp.inf).argmin()

    curve = [{"simulations": k, "seconds": k, "a/b": 1 / k} for k in (1, 2)]
    assert record(tmp_path, policy=shortest, curve=curve).test_objective == named["ET + SPT"]
    folder = bertgp_jax.report(tmp_path, metrics=["a/b"]).folder
    assert (folder / "boxes.pdf").exists() and (folder / "metric_1_seconds.svg").exists()
    with pytest.raises(InputError, match="none of its runs has rules"), pytest.warns(InputWarning):
        bertgp_jax.retest(tmp_path)


def test_another_test_set_is_refused_and_nothing_is_replaced(sweep, shops):
    record(sweep)
    before, values = files(sweep), np.ones(5)
    for message, given in {
        "has seed 0 of mine": {"seed": 0, "rules": ("EA", "FIFO")},
        "sweep's own methods": {"method": "GP"},
        "the sweep is tested on HH": {"settings": SETTINGS | {"objective": "makespan"}},
        "another set of instances": {"test_values": values, "tested_on": shops["validation"]},
        "each of the 5 test instances": {"test_values": values[:4], "tested_on": shops["test"]},
        "as `tested_on`": {"test_values": values},
        "give one of": {"test_values": values, "rules": ("CT", "SPT")},
        "simulations must be a whole number": {"simulations": 2.5},
        "seed must be": {"seed": -1},
        "a line of text": {"method": "\n"},
        "point 0 of the curve: seconds": {"curve": [{"simulations": 1}]},
        "point 1 .* later": {"curve": [{"generation": 0, "simulations": 1, "seconds": 1}] * 2},
        "sequencing rule": {"rules": ("CT", "PT +")},
    }.items():
        with pytest.raises(InputError, match=message):
            record(sweep, **{"seed": 9} | given)
    with pytest.raises(InputError, match="recorded runs of mine"):
        bertgp_jax.sweep(Sweep(methods={"mine": "gp"}, settings=SETTINGS), sweep)
    assert files(sweep) == before


def test_a_test_set_that_only_has_the_same_label_is_refused(sweep):
    for path in sweep.glob("runs/*/*/*/result.json"):
        edit(path, lambda x: x["named_rules"].update({"CT + SPT": 1.0}))
    with pytest.raises(InputError, match="another test set"):
        record(sweep)


def test_version_1_opens_and_a_damaged_file_is_named(tmp_path):
    path = shutil.copytree(SAMPLES / "recorded_v1", tmp_path / "sweep")
    made = bertgp_jax.report(path, metrics=["loss"], figures=False)
    assert [(x["method"], x.get("sequencing")) for x in made.runs] == [
        ("mine", "PT"),
        ("net", None),
    ]
    assert made.runs[1]["test_objective"] == 2 and len(table(made.folder / "metrics.csv")) == 1
    (file,) = path.glob("runs/*/net/*/*/recorded.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"curve": [{}]}))
    with pytest.warns(InputWarning, match="not a recorded run"):
        assert len(bertgp_jax.report(path, figures=False).missing) == 1
