"""The planner's way: from an export to the lists, and from a history to a recommendation."""

import csv
import datetime as dt
import json
from pathlib import Path

import openpyxl
import pytest

from bertgp_jax.cli.main import main
from tests.own import EXAMPLES

EXPORT = EXAMPLES / "workshop/export.xlsx"
READING = ["--priority=1-highest", "--due=end-of-day"]
START = "--start=2026-06-01 06:00"


def test_an_export_becomes_lists_inside_the_shifts(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = output("schedule", EXPORT, *READING, START, "--save-mapping=m.json", "--out=p.csv")
    tried = first["named_rules"] | first["general_rules"]
    assert first["total_weighted_tardiness"] == min(tried.values())
    assert first == output("schedule", EXPORT, "--mapping=m.json", START, "--out=p.xlsx")
    assert "start" not in json.loads(Path("m.json").read_text())["mapping"]
    for row in csv.DictReader(Path("p.csv").read_text().splitlines()):
        start, end = (dt.datetime.fromisoformat(row[x]) for x in ("start", "end"))
        assert dt.time(6) <= start.time() < dt.time(22) and dt.time(6) < end.time() <= dt.time(22)
        assert not {start.weekday(), end.weekday()} & {5, 6} and 4 not in (start.day, end.day)

    sheets = {sheet.title: [*sheet.values] for sheet in openpyxl.load_workbook("p.xlsx")}
    header, *entries = sheets["Saw 1"]
    assert header[:6] == ("day", "shift", "order", "operation", "part", "quantity")
    assert entries[0][:2] == (dt.datetime(2026, 6, 1), "06:00-14:00")
    begun = [x[2:4] for x in entries if x[2] and "continued" not in (x[-1] or "")]
    own = sorted((x for x in sheets["schedule"] if x[2] == "Saw 1"), key=lambda x: x[3])
    assert begun == [x[:2] for x in own] and len(entries) > len(begun)
    assert len(sheets["late jobs"]) - 1 == len(first["late_jobs"]) > 0
    # Four days of two shifts, less six hours of repair.
    assert next(x[3] for x in sheets["load"] if x[0] == "Mill 2") == 4 * 960 - 360


def test_a_late_job_names_its_longest_wait(output, tmp_path):
    orders = "job,operation,machine,time,due\nA,1,x,1,9\nA,2,y,6,9\nB,1,x,2,5\nB,2,y,1,5\n"
    (tmp_path / "o.csv").write_text(orders)
    output(
        "schedule",
        tmp_path / "o.csv",
        "--routing=CT",
        "--sequencing=SPT",
        f"--out={tmp_path}/p.xlsx",
    )
    book = openpyxl.load_workbook(tmp_path / "p.xlsx")
    assert [*book["late jobs"].values][1:] == [("B", 5, 8, 3, "y", "2", 4)]
    assert [x[2:] for x in book["load"].values][1:] == [(3, 8, 38), (7, 8, 88)]


@pytest.mark.slow
def test_a_short_training_falls_back_on_a_named_pair_and_a_strange_book_is_noticed(
    output, tmp_path, capsys
):
    small = {"generations": 0, "population_size": 4, "elites": 1, "shop.jobs": 30}
    small |= {"test_instances": 20, "validation_instances": 20, "trees.max_nodes": 15}
    floor = [f"--{x.lower()}={EXPORT}#{x}" for x in ("Machines", "Changeovers")]
    flags = [f"--history={EXPORT.with_name('history.csv')}", *READING, *floor]
    flags += [f"--config.{key}={value}" for key, value in small.items()]
    result = output("run", "--config=gp", f"--workdir={tmp_path}", *flags)
    assert "SET" in result["routing"] and "which no evolved rules beat" in result["remarks"][0]
    assert main(["schedule", str(EXAMPLES / "orders.csv"), f"--rules={tmp_path}"]) == 0
    assert "this book is unlike what" in capsys.readouterr().err
