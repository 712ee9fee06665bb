"""Planning again from a previous plan."""

import datetime as dt
import json
import random

import numpy as np
import openpyxl
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.main import main
from bertgp_jax.domains.jobshop.formats.previous_plan import read_previous
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.planning import stability
from bertgp_jax.domains.jobshop.planning.replanning import frozen_until
from tests.own import EXAMPLES

HEADER = "job,operation,machine,start,end\n"
# Three jobs that can each use either machine. The books below differ only in their numbers.
BOOK = "job,operation,machine,time,due\n" + "".join(
    f"{job},1,{machine},{{{job.lower()}}},{{due_{job.lower()}}}\n"
    for job in "ABC"
    for machine in "XY"
)
USUAL = {"a": 4, "b": 4, "c": 4, "due_a": 50, "due_b": 50, "due_c": 50}
PLAN = "A,1,X,0,4\nB,1,X,6,10\nC,1,Y,3,7\n"


@pytest.fixture
def replan(tmp_path):
    def run(plan=PLAN, options=(), **numbers):
        (book := tmp_path / "book.csv").write_text(BOOK.format(**USUAL | numbers))
        (previous := tmp_path / "plan.csv").write_text(HEADER + plan)
        new = bertgp_jax.schedule(book, "CT", "SPT", previous=previous, steps=3000, **dict(options))
        return {x.job: (x.machine, x.start) for x in new.operations}, new.changes

    return run


def test_work_keeps_its_machine_and_start_unless_a_move_pays(replan):
    places = {"A": ("X", 0), "B": ("X", 6), "C": ("Y", 3)}
    assert replan() == (places, ([], [], [], [], []))
    longer, changes = replan(a=7, options={"move_cost": 1})
    assert longer == places | {"B": ("X", 7)} and changes.moved == [("B", "1", "X", 6, "X", 7)]
    # B is due sooner. Starting it earlier on its machine is the cheapest way.
    sooner, changes = replan(due_b=8)
    assert sooner == places | {"B": ("X", 4)} and changes.no_longer_late == ["B"]
    assert replan(due_b=8, options={"move_cost": 11})[0] == places


def test_a_rush_order_goes_first_unless_the_work_is_frozen(replan):
    plan = "A,1,X,0,4\nC,1,Y,0,9\nGONE,1,Z,0,1\n"
    places, changes = replan(plan, c=9, due_b=4, due_c=9)
    assert places == {"B": ("X", 0), "A": ("X", 4), "C": ("Y", 0)}
    assert changes[1:] == ([], [], ["B"], ["GONE"])
    places, changes = replan(plan, {"freeze": 1}, c=9, due_b=4, due_c=9)
    assert places == {"A": ("X", 0), "B": ("X", 4), "C": ("Y", 0)}
    assert (changes.moved, changes.became_late) == ([], ["B"])


def test_moves_are_counted_as_in_plain_python():
    rng = random.Random(0)
    for _ in range(20):
        before, after = ([(rng.randrange(2), rng.randrange(4)) for _ in range(7)] for _ in "ab")
        tied = [rng.random() < 0.8 for _ in before]
        order = sorted(range(7), key=lambda k: after[k][1])
        latest, reordered = {}, 0
        for k in (k for k in order if tied[k]):
            machine, start = before[k]
            reordered += machine != after[k][0] or start < latest.get(machine, 0)
            if machine == after[k][0]:
                latest[machine] = start
        moved = sum(t and a != b for t, a, b in zip(tied, before, after, strict=True))
        old, new = np.array(before).T, np.array(after).T
        anchor = stability.Anchor(
            np.where(tied, old[0], 2), 1.0 * old[1], np.array(tied), 0.1, 0, 7
        )
        assert stability.moves(anchor, *new, np.argsort(order), 2) == (moved, reordered)


STEPS = "job,operation,machine,time,status\n007,1,X,1,done\n007,2,X,1,\n007,3,Y,1,\n=B,1,X,1,\n"
STEPS += "=B,2,Y,1,hold\n"
ROWS = "007,1,X,0,1\n007,2,X,1,2\n007,3,Y,2,3\n'=B,1,X,2,3\n'=B,2,Y,3,4\n"


@pytest.fixture
def read(tmp_path):
    def run(text, suffix="csv"):
        (book := tmp_path / "book.csv").write_text(STEPS)
        (previous := tmp_path / f"plan.{suffix}").write_text(text)
        options = Options(statuses=("hold=hold",))
        return read_previous(previous, read_shop(book, options), options)

    return run


@pytest.mark.filterwarnings("ignore")
def test_a_plan_is_read_as_spreadsheets_save_it(read):
    saved = "\ufeff" + (HEADER.title() + ROWS).replace(",", ";").replace("007", "7")
    summed = f"{HEADER}{ROWS}Total,9,,8,13\n"
    for text in (HEADER + ROWS, summed, saved.replace(";3\n", ";3,0\r\n")):
        found = read(text)
        assert [row[4:] for row in found.rows] == [(1, 2), (2, 3), (2, 3)]
        assert (found.machines, found.dropped_jobs) == ([0, 1, 0], [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007,3,Y", "007,3,X", "line 4: 007, operation 3: it runs on Y, not 'X'"),
        ("007,3,Y", "007,9,Y", "line 4: .* open operations are 2, 3"),
        ("007,2,X", "007,9,X", "line 3: .* open operations are 2, 3"),
        ("007,3,Y", "070,3,Y", "line 4: .* no such job; is it 007"),
        ("007,1,X", "007,3,Y", "line 4: .* line 2 plans it too"),
        ("Y,2,3", "Y,0,1", "line 4: .* starts before operation 2"),
        ("Y,2,3", "Y,2,1", "line 4: .* ends before it starts"),
        ("Y,2,3", "Y,2026-06-01,3", "line 4: the book's times are numbers"),
        ("Y,2,3", "Y,,3", "line 4: the book's times are numbers"),
        (ROWS, "other,1,X,0,1\n", "line 2: none of the plan's jobs"),
        (",start,", ",time,", "line 1: .* check start"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused_by_row(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read((HEADER + ROWS).replace(old, new))


def test_a_dated_plan_with_day_numbers_is_refused_with_the_remedy(tmp_path):
    (book := tmp_path / "book.csv").write_text(
        "job,operation,machine,time (h),release\nA,1,X,6,2026-03-13"
    )
    (plan := tmp_path / "plan.csv").write_text(f"{HEADER}A,1,X,46094,46094.25")
    with pytest.raises(InputError, match=r"line 2: 46094 is a number, .* format the column"):
        read_previous(plan, read_shop(book), Options())


def test_bad_options_are_refused():
    book = EXAMPLES / "orders.csv"
    for options in (
        {"freeze": "8h"},
        {"previous": "p.csv", "move_cost": -1},
        {"previous": "p.html"},
    ):
        with pytest.raises(InputError, match="--previous"):
            bertgp_jax.schedule(book, **options)
    plain, in_hours = (read_shop(book, Options(unit=unit)) for unit in (None, "hours"))
    assert [frozen_until(in_hours, x) for x in ("90 min", "1d", "2", 3)] == [1.5, 24, 2, 3]
    for text in ("8h", "soon", "-1"):
        with pytest.raises(InputError, match="--freeze"):
            frozen_until(plain, text)


@pytest.mark.slow
def test_the_workshop_stays_put_and_a_repair_frees_only_its_machine(tmp_path, capsys):
    export, monday = EXAMPLES / "workshop/export.xlsx", dt.datetime(2026, 6, 1, 6)

    def schedule(book, out, *flags):
        words = ["schedule", str(book), f"--start={monday}", "--priority=1-highest", "--json"]
        rules = ["--routing=CT", "--sequencing=MOD", "--steps=20000"]
        assert main([*words, *rules, f"--out={tmp_path / out}", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    first = schedule(export, "first.xlsx")
    previous = f"--previous={tmp_path}/first.xlsx"
    again = schedule(export, "again.csv", previous, "--config.seed=1")
    assert len(again["moved"]) <= again["operations"] // 10
    assert again["total_weighted_tardiness"] <= first["total_weighted_tardiness"]

    book = openpyxl.load_workbook(export)
    book["Downtime"].append(["Lathe 1", monday + dt.timedelta(hours=4), monday + dt.timedelta(1)])
    book.save(tmp_path / "repair.xlsx")
    repaired = schedule(tmp_path / "repair.xlsx", "repaired.xlsx", previous, "--freeze=8h")
    old, new = (openpyxl.load_workbook(tmp_path / x) for x in ("first.xlsx", "repaired.xlsx"))
    pairs = [*zip(old["schedule"].values, new["schedule"].values, strict=True)][1:]
    moved = {a[:2] for a, b in pairs if a[2:4] != b[2:4]}
    assert moved == {(x["job"], x["operation"]) for x in repaired["moved"]}
    assert moved == {row[:2] for row in [*new["moved"].values][1:]}
    soon = [a for a, _ in pairs if a[3] < monday + dt.timedelta(hours=8)]
    hit = {x[0] for x in soon if x[2] == "Lathe 1" and x[4] > monday + dt.timedelta(hours=4)}
    assert {x[0] for x in soon if x[:2] in moved} <= hit and len(soon) > 10 and moved
    assert main(["schedule", str(export), previous, f"--out={tmp_path}/first.xlsx"]) == 2
