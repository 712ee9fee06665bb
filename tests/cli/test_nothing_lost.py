"""No output harms another file, and no fault ends in a traceback."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest

from bertgp_jax.cli.main import main
from bertgp_jax.domains.tables.data.training_table import read_training_table
from bertgp_jax.runs.config.loading import get_config
from bertgp_jax.runs.store import checkpoint

SAMPLES = Path(__file__).parents[1] / "samples"
RUN = "sweep/runs/quick/HH-test_instances-5-a00d6b47/seed-0"
RULES = ["--routing=CT", "--sequencing=SPT"]
PLAN = ["schedule", "orders.csv", *RULES]
FIT = ["fit", "data.csv", "--trees", "--generations=1", "--population-size=8"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES / "sweep_v1", "sweep")
    shutil.copy(SAMPLES / "table_run_v2/data.csv", ".")
    Path("orders.csv").write_text(
        "job,operation,machine,time\na\x07\ufffe,1,M\x0b1\x01,3\n", "utf-8"
    )
    Path("locked.csv").write_text("old")
    Path("locked.csv").chmod(0o444)
    Path("link.csv").symlink_to(f"{RUN}/population.csv")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*PLAN, f"--out={RUN}/metrics.csv"], "a run's own file"),
        ([*PLAN, "--out=link.csv"], "a run's own file"),
        (["export", *RULES, "--format=json", f"--out={RUN}/checkpoint.npz"], "a run's own file"),
        (["export", *RULES, "--out=sweep/sweep.json"], "a run's own file"),
        ([*PLAN, "--out=locked.csv"], "is read-only"),
        ([*PLAN, "--out=plan.csv", "--gantt=absent/chart.png"], "there is no folder"),
        ([*PLAN, f"--out={'x' * 300}.csv"], "too long"),
        (["explain", *RULES, "--out=absent/page.html"], "there is no folder"),
        ([*FIT, "--target=kind", "--out=orders.csv"], "written as JSON"),
        (["report", "x" * 300], "too long"),
        (["run", "--workdir=new", "--config.generations={{}}"], "must be a whole number"),
        (["sweep", "--workdir=new", f"--config.seeds={10**20}"], "1 to 100,000 seeds"),
        (
            ["run", "--workdir=new", "--config.instances=10000", "--config.shop.jobs=200000"],
            "GB, and this job has",
        ),
    ],
)
def test_a_refusal_changes_nothing(words, message, capsys):
    before = files()
    assert main(words) == 2
    assert message in capsys.readouterr().err and files() == before


def test_links_and_modes_stay_and_any_name_gives_files_that_open():
    Path("real.xlsx").touch(0o640)
    Path("plan.xlsx").symlink_to("real.xlsx")
    assert main([*PLAN, "--out=plan.xlsx", "--gantt=chart.svg"]) == 0
    assert Path("plan.xlsx").is_symlink() and Path("real.xlsx").stat().st_mode & 0o777 == 0o640
    assert openpyxl.load_workbook("real.xlsx").active["A2"].value == "a\ufffd\ufffd"
    assert ElementTree.parse("chart.svg").getroot().tag.endswith("svg")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's devices")
@pytest.mark.slow
def test_standard_output_as_a_file_and_as_a_full_disk():
    command = [sys.executable, "-m", "bertgp_jax", "export", *RULES, "--format=json"]
    with open("rules.json", "w") as out:
        subprocess.run([*command, "--out=/dev/stdout"], stdout=out, check=True)
    assert json.loads(Path("rules.json").read_text())["sequencing"] == "PT"
    with open("/dev/full", "w") as out:
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2 and done.stderr.endswith("(No space left on device)\n")


def test_a_second_target_keeps_the_first_ones_model(capsys):
    assert [main([*FIT, f"--target={name}"]) for name in ("kind", "shift", "kind")] == [0, 0, 0]
    targets = {p.name: json.loads(p.read_text())["target"] for p in Path().glob("*.model.json")}
    assert targets == {"data.model.json": "kind", "data.shift.model.json": "shift"}
    assert main([*FIT, "--target=shift", "--out=data.model.json"]) == 2


def test_money_percentages_and_totals_in_a_table():
    rows = ['a,"$1,200.50",12%,2', "a,($3),-,4", "a Total,$1197.50,,6", "b,$7,50 %,1", "Sum,,,7"]
    Path("data.csv").write_text("\n".join(["kind,price,share,y", *rows]))
    config = get_config("formula", {"files.train": "data.csv", "table.target": "y"})
    with pytest.warns(UserWarning, match="lines 4, 6: left out the totals"):
        frame, target, *_ = read_training_table(config, False)
    np.testing.assert_array_equal(frame.values[1:], [[1200.5, -3, 7], [0.12, np.nan, 0.5]])
    assert target.values.tolist() == [2, 4, 1]


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ('length\n9\n\n1\n""\n', ["9", "", "1", ""]),
        ("id;length\n#1;\n-;-\n;\nx;-1,5\n\n", ["", "'-", "", "-1,5"]),
    ],
)
def test_predict_gives_a_row_for_each_row(text, lengths, capsys):
    Path("new.csv").write_text(text)
    assert main(["predict", str(SAMPLES / "table_run_v2/run"), "new.csv"]) == 0
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [row["length"] for row in rows] == lengths


def rewritten(name, change):
    path = Path(RUN, name)
    if name.endswith(".npz"):
        arrays, header = checkpoint.load(path)
        return checkpoint.save(path, arrays, header | change)
    return path.write_text(json.dumps(json.loads(path.read_text()) | change))


@pytest.mark.parametrize("value", [None, "x", [[]], {"a": 1}, -1, [{"generation": "x"}]])
@pytest.mark.parametrize(
    ("name", "key"),
    [
        *(("result.json", key) for key in ("generations", "front", "routing", "named_rules")),
        *(("checkpoint.npz", "history"), ("config.json", "config")),
        ("../../../../sweep.json", "runs"),
    ],
)
def test_a_wrong_type_in_a_stored_file_is_named(name, key, value, capsys):
    rewritten(name, {key: value})
    if name == "checkpoint.npz":
        Path(RUN, "metrics.csv").unlink()
    status = main(["report", "sweep", "--no-figures"])
    is_valid = (key, value) in (("routing", "x"), ("named_rules", {"a": 1}))
    assert status == 0 if is_valid else status == 2 and "sweep" in capsys.readouterr().err


def test_a_cut_table_of_metrics_is_refused_and_a_missing_one_rebuilt(capsys):
    whole = (path := Path(RUN, "metrics.csv")).read_text()
    for length in (len(whole) - 3, whole.rindex("\n", 0, -1) + 1, 0):
        path.write_text(whole[:length])
        assert main(["attention", RUN]) == 2
        assert "metrics.csv" in capsys.readouterr().err
    path.unlink()
    assert main(["report", "sweep", "--no-figures"]) == 0 and path.read_text() == whole


def test_a_full_disk_under_a_workbooks_temporary_files_names_the_workbook(monkeypatch, capsys):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("openpyxl.worksheet._writer.create_temporary_file", full)
    assert main([*PLAN, "--out=plan.xlsx"]) == 2
    error = capsys.readouterr().err
    assert "plan.xlsx: cannot write" in error and "No space left" in error
