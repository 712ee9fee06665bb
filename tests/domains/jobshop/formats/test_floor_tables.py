"""Time on the clock, and the rule that all of a floor's tables is used or asked about."""

import datetime as dt
import json
import re
import shlex
from pathlib import Path

import openpyxl
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning
from bertgp_jax.domains.jobshop.formats import schedules
from bertgp_jax.domains.jobshop.formats.calendar import Shift
from bertgp_jax.domains.jobshop.formats.mappings import LISTS, load_mapping, mapping_text
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.training.sources import _digest
from bertgp_jax.io.files import json_text
from bertgp_jax.runs.store.version_1 import migrated

HEADER = "job,operation,machine,time (h),release,due,family\n"
MILL = HEADER + "".join(
    f"{job},1,Mill 1,4,2026-06-01 06:00,2026-06-01 16:00,{family}\n"
    for job, family in zip("ABC", ("red", "blue", "black"), strict=True)
)
SHIFTS = "machine,days,shift start,shift end\n"
FRIDAY = "2026-06-05 15:00"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(orders, options):
    """The options, in which each table that is given as its text has become a file."""
    Path("o.csv").write_text(orders)
    for kind, text in options.items():
        if "\n" in text:
            Path(f"{kind}.csv").write_text(text)
    return {kind: f"{kind}.csv" if "\n" in text else text for kind, text in options.items()}


def shop_of(orders=MILL, **options):
    return read_shop("o.csv", Options(**written(orders, options)))


def plan_of(orders, **options):
    options = written(orders, options)
    return bertgp_jax.schedule("o.csv", "CT", "SPT", **options)


def workbook(name, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [x.split(",") for x in rows.splitlines()] if isinstance(rows, str) else rows:
            sheet.append(row)
    book.save(name)
    return name


def closed(shop):
    """The first machine's downtime."""
    return [f"{shop.clock.moment(x):%d %H:%M}" for stop in shop.downtime[0] for x in stop[:2]]


def answered(question, remedy, name="o.csv", **options):
    """The shop with the remedy, as the question prints it and as a mapping keeps it."""
    with pytest.raises(InputError, match=question) as caught:
        read_shop(name, Options(**options))
    assert re.search(re.escape(remedy) + r"([\s,;]|$)", str(caught.value)), caught.value
    key, _, value = shlex.split(remedy)[0].removeprefix("--").partition("=")
    key = key.replace("-", "_")
    options[key] = tuple(value.split(",")) if key in LISTS else value
    Path("m.json").write_text(mapping_text(Path("m.json"), options))
    return read_shop(name, Options(**load_mapping("m.json", vars(Options()))))


def test_a_due_date_without_a_time_lasts_its_day_and_is_shown_as_given():
    orders = HEADER + "A,1,M,20,2026-06-01 06:00,2026-06-01,\n"
    assert shop_of(orders).jobs[0].due == 18
    assert shop_of(orders, due="start-of-day").jobs[0].due == -6
    assert shop_of(orders.replace("01,", "01 00:00,")).jobs[0].due == -6
    (late,) = schedules.late_jobs(shop_of(orders), [(0, 0, 20)])
    assert late == ("A", dt.date(2026, 6, 1), dt.datetime(2026, 6, 2, 2), 2)
    assert json.loads(json_text(late))[1] == "2026-06-01"
    autumn = HEADER + "A,1,M,1,2026-10-25 00:00 Europe/Berlin,2026-10-25,\n"
    assert shop_of(autumn).jobs[0].due == 25


@pytest.mark.parametrize(
    ("period", "options", "expected"),
    [
        ("2026-06-01,2026-06-02", {}, ["01 00:00", "03 00:00"]),
        ("2026-06-01,2026-06-02", {"downtime_to": "start-of-day"}, ["01 00:00", "02 00:00"]),
        ("2026-06-01 12:00,2026-06-01", {}, ["01 12:00", "02 00:00"]),
        ("2026-06-01,2026-06-02 00:00", {}, ["01 00:00", "02 00:00"]),
        ("2026-06-02,", {}, ["02 00:00", "03 00:00"]),
        ("46174.5,46175", {"day_numbers": "dates"}, ["01 12:00", "03 00:00"]),
    ],
)
def test_a_closure_lasts_its_last_day(period, options, expected):
    shop = shop_of(downtime=f"from,to,reason\n{period},repair", **options)
    assert closed(shop) == expected and shop.downtime[0][0].reason == "repair"


def test_a_workbooks_midnight_after_a_start_with_a_time_is_asked_about():
    rows = [("from", "to"), (dt.datetime(2026, 6, 1, 22), dt.datetime(2026, 6, 2))]
    options = written(MILL, {"downtime": workbook("d.xlsx", d=rows)})
    shop = answered("line 2: say whether", "--downtime-to=start-of-day", **options)
    assert closed(shop) == ["01 22:00", "02 00:00"]


def test_an_unused_saturday_shift_changes_no_objective():
    orders = HEADER + "A,1,Mill,10,2026-06-05 06:00,2026-06-05 14:00,\n"
    orders += "B,1,Saw,1,2026-06-05 06:00,2026-06-06 03:00,\n"
    week = SHIFTS + "Mill,Mon-Fri,06:00,14:00\nSaw,Mon-Fri,06:00,14:00\n"
    first, second = (plan_of(orders, machines=week + x) for x in ("", "Saw,Sat,06:00,14:00"))
    assert first.objectives == second.objectives and first.objectives["total_tardiness"] == 66
    assert first.late_jobs == second.late_jobs and first.late_jobs[0].tardiness == 66
    assert schedules.due_of(first.shop, 1) == dt.datetime(2026, 6, 6, 3)
    worked = shop_of(orders, machines=week, elapsed="working-time")
    assert schedules.late_jobs(worked, first.placements)[0].tardiness == 2


def test_a_due_date_inside_a_long_closure_stays_as_given():
    orders = HEADER + "A,1,Mill,1,2026-06-01 06:00,2026-06-01 12:00,\n"
    shop = shop_of(orders, downtime="from,to\n2026-06-01 06:00,2026-06-22 06:00")
    (late,) = schedules.late_jobs(shop, [(0, 0, 1)])
    assert late[1:] == (dt.datetime(2026, 6, 1, 12), dt.datetime(2026, 6, 22, 7), 499)


def test_an_end_that_rounding_puts_beyond_a_shift_is_not_late_by_a_night():
    orders = HEADER + "A,1,Mill,8,2026-06-01 06:00,2026-06-01 14:00,\n"
    (late,) = schedules.late_jobs(shop_of(orders, shifts="06:00-14:00"), [(0, 0, 8 + 1e-9)])
    assert late.end == late.due and late.tardiness < 1e-6


@pytest.mark.parametrize("kiln", ["Mon-Fri,08:00,16:00", "Mon-Sun,0:00,24:00"])
def test_a_move_lasts_on_the_clock_whatever_other_machines_do(kiln):
    orders = "job,operation,machine,time (h),move (h)\nA,1,Booth,1,24\nA,2,Pack,1,\nB,1,Kiln,1,\n"
    machines = SHIFTS + f"Booth,Mon-Fri,08:00,16:00\nPack,Mon-Fri,08:00,16:00\nKiln,{kiln}"
    plan = plan_of(orders, machines=machines, start=FRIDAY)
    assert plan.operations[1].start == dt.datetime(2026, 6, 8, 8)
    assert plan.objectives["makespan"] == 66


def test_an_order_without_a_due_date_is_not_late_by_its_move():
    orders = "job,operation,machine,time,move,due\nA,1,M,1,100,\nB,1,M,1,0,5\n"
    with pytest.warns(InputWarning, match="never late"):
        assert not schedules.late_jobs(shop_of(orders), [(0, 1, 2), (0, 0, 1)])


def test_closed_days_and_shifts_follow_a_change_of_the_clocks():
    autumn = HEADER + "A,1,Saw,4,2026-10-24 22:00 Europe/Berlin,,\n"
    shop = shop_of(autumn, downtime="date\n2026-10-25")
    assert str(shop.clock.date(4, is_end=True)) == "2026-10-26 02:00:00+01:00"
    spring = HEADER + "A,1,Saw,7,2026-03-07 16:00 America/New_York,,\n"
    shop = shop_of(spring, shifts="13:00-18:00")
    assert str(shop.clock.date(7, is_end=True)) == "2026-03-08 18:00:00-04:00"
    assert shop_of(spring, start="now").clock.start.tzinfo.key == "America/New_York"


@pytest.mark.parametrize(
    ("table", "hours"),
    [
        ("machine,efficiency\nMill 1,80", 5),
        ("machine,efficiency\nMill 1,0.8", 5),
        ("machine,efficiency %\nMill 1,0.8", 5),
        ("machine,speed\nMill 1,80%", 5),
        ("machine,speed,capacity,description\nMill 1,2,1,new", 2),
        ("Work Center,Time Efficiency\nMill 1,50", 8),
    ],
)
def test_speeds_as_factors_and_as_percentages(table, hours):
    assert shop_of(machines=table).jobs[0].operations == [[(0, hours)]]


def test_shifts_under_other_headings_and_in_decimal_hours():
    named = shop_of(machines="machine,Weekday,Start Time,End Time\nMill 1,Mon,07:15,15:30")
    rows = [SHIFTS.split(","), ("Mill 1", "Mon", 7.25, 15.5)]
    decimal = shop_of(machines=workbook("m.xlsx", m=rows))
    assert named.shifts == decimal.shifts == [(Shift(0, 26_100, 55_800),)]
    with pytest.raises(InputError, match=r"line 2: .* write 7:25 or 7:15"):
        shop_of(machines=SHIFTS + "Mill 1,Mon,7.25,15.5")


@pytest.mark.parametrize("blank", [",", "00:00,00:00"])
def test_a_day_without_hours_is_asked_about(blank):
    machines = SHIFTS + f"Mill 1,Mon,08:00,16:00\nMill 1,Sat,{blank}\n"
    options = written(MILL, {"machines": machines})
    for answer, days in (("closed", 1), ("all-day", 2)):
        assert len(answered("line 3", f"--blank-shifts={answer}", **options).shifts[0]) == days
    assert shop_of(machines=SHIFTS + f"Mill 1,Sat,{blank}").shifts == [(Shift(5, 0, 86_400),)]


def test_minutes_with_a_colon_and_numbered_days_are_asked_about():
    written("job,operation,machine,Duration (minutes)\nA,1,Saw,60:00\nA,2,Saw,15:30\n", {})
    for answer, times in (("m:ss", [60, 15.5]), ("h:mm", [3600, 930])):
        (job,) = answered("line 2: say what 60:00", f"--durations={answer}").jobs
        assert [step[0][1] for step in job.operations] == times
    for release, due in ((46174, 46178), (20260601, 20260605)):
        written(HEADER + f"A,1,M,1,{release},{due},\n", {})
        shop = answered("line 2: .* for 2026-06-01", "--day-numbers=dates")
        assert (shop.clock.start, shop.jobs[0].due) == (dt.datetime(2026, 6, 1), 120)
        assert answered("line 2", "--day-numbers=times").jobs[0].due == due


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("from,to,time\nred,blue,5\n*,black,30", {(1, 2): 5, (1, 3): 30, (2, 3): 30}),
        ("from,to,time\n,black,30\nred,black,1", {(1, 3): 1, (2, 3): 30}),
        ("from/to (min),red,blue\nred,0,30\nblue,120,-", {(1, 1): 0, (1, 2): 0.5, (2, 1): 2}),
        ("Paint\n,red,blue\nred,,3\nblue,4,", {(1, 2): 3, (2, 1): 4}),
        (",red,blue,black,tan\nred,,3,,9\ntan,9,,9,\nblue,,,,9", {(1, 2): 3}),
    ],
)
def test_changeovers_with_wildcards_and_as_a_square(table, expected):
    found = shop_of(changeovers=table).site.changeovers
    assert found == {(None, *pair): time for pair, time in expected.items()}


def test_wildcards_that_disagree_are_refused_unless_a_row_settles_their_pair():
    table = "from,to,time\nred,*,1\n*,blue,2\n"
    with pytest.raises(InputError, match="line 3: it gives 2, but an earlier row 1"):
        shop_of(changeovers=table)
    assert shop_of(changeovers=table + "red,blue,3").site.changeovers[None, 1, 2] == 3


DAYS = "2026-06-01 06:00,2026-06-03 06:00"


@pytest.mark.parametrize(
    ("kind", "table", "question", "remedy"),
    [
        ("downtime", f"Asset,from,to\nMill 1,{DAYS}", "line 1", "--columns=downtime:machine=Asset"),
        ("downtime", "date,hours\n2026-06-01,2", "column 'hours'", "--without=downtime:hours"),
        ("downtime", f"machine,from,to\nMill 01,{DAYS}", "is it 'Mill 1'", "--unused='Mill 01'"),
        ("downtime", "from,to\n46174,46176", "line 2: say what 46174", "--day-numbers=dates"),
        ("downtime", "from,to\n3,3", "ends as it begins", "--without='downtime:from=3&to=3'"),
        ("changeovers", "from,to,time\nRD,WH,5\nWH,RD,5", "line 2: .* 'RD'", "--unused=RD,WH"),
        ("changeovers", "from,to,time\nred,blue,1\nblack,bleu,1", "line 3", "--unused=bleu"),
        ("changeovers", "from,to,time\n", "no rows follow", "--changeovers=none"),
        ("transport", "from,to,time\nMill 1,Dock,1", "machine 'Dock'", "--unused=Dock"),
        ("machines", SHIFTS, "line 1: no rows follow", "--machines=none"),
        ("machines", "machine,Capacity\nMill 1,2", "not modelled", "--without=machines:Capacity"),
        ("machines", "machine,OEE\nMill 1,0.5", "'OEE'", "--columns=machines:speed=OEE"),
        ("machines", "machine,speed\nMill 1,80", "line 2: say what", "--speed=percent"),
        ("machines", "machine,speed\nMill 01,2", "is it 'Mill 1'", "--unused='Mill 01'"),
        (
            "machines",
            SHIFTS + "Mill 1,,,\nSaw,,6,14",
            "no shifts",
            "--shifts='Mon-Sun 00:00-24:00'",
        ),
    ],
)
def test_what_a_table_holds_in_vain_is_asked_about_with_a_remedy(kind, table, question, remedy):
    assert answered(f"{kind}.csv.*{question}", remedy, **written(MILL, {kind: table})).jobs


def test_all_tables_ask_at_once_and_an_unused_name_counts_once_an_order_has_it():
    tables = {"downtime": f"machine,from,to\nSaw,{DAYS}", "machines": "machine,x\nMill 1,1"}
    with pytest.raises(InputError, match=r"(?s)machines:x.*--unused=Saw"):
        shop_of(**tables)
    assert shop_of(
        MILL.replace("Mill 1", "Saw"), downtime=tables["downtime"], unused=("Saw",)
    ).downtime
    with pytest.raises(InputError, match="from 12:00 lacks its day"):
        shop_of(downtime="from,to\n12:00,12:30")
    assert not shop_of(downtime="machine,from,to\n").downtime


@pytest.mark.filterwarnings("error")
def test_a_workbooks_sheets_are_read_or_asked_about():
    sheets = {"Orders": MILL, "Breakdowns": f"Machine,Down from,Down until\nMill 1,{DAYS}"}
    sheets |= {"Calendar": SHIFTS + "Mill 1,Mon-Fri,06:00,10:00", "Customers": "name,town\na,b"}
    sheets["Setups"] = "from/to,red,blue\nred,,1\nblue,2,"
    shop = read_shop(workbook("x.xlsx", **sheets))
    assert closed(shop) == ["01 06:00", "03 06:00"] and len(shop.shifts[0]) == 5
    assert shop.site.changeovers == {(None, 1, 2): 1, (None, 2, 1): 2}
    workbook("x.xlsx", **sheets, Holidays="date\n2026-06-04")
    assert answered("'Holidays' seems to hold", "--without=sheet:Holidays", "x.xlsx").downtime
    workbook("x.xlsx", Orders=MILL, Sheet2=sheets["Breakdowns"])
    assert answered("'Sheet2' seems to hold", "--downtime='x.xlsx#Sheet2'", "x.xlsx").downtime


def test_a_faulty_row_of_a_machine_is_the_only_complaint():
    with pytest.raises(InputError, match=r"line 2: a time of day .*'25:00'$"):
        shop_of(machines=SHIFTS + "Mill 1,Mon,06:00,25:00\nSaw,Mon,06:00,14:00")


def test_the_first_reader_keeps_its_guesses_for_stored_runs():
    tables = {"machines": "machine,efficiency,Start Time,End Time\nMill 1,80,06:00,10:00"}
    tables |= {"changeovers": "from,to,time\nred,blue,5\n*,black,30"}
    with pytest.warns(InputWarning, match="Time"):
        shop = shop_of(**tables, reader="1")
    assert shop.jobs[0].operations == [[(0, 0.05)]] and not shop.shifts
    assert shop.site.changeovers == {(None, 1, 2): 5}


def test_a_stored_runs_settings_give_the_digest_that_version_1_recorded():
    orders = "job,operation,machine,time (h),release,due,move\n"
    orders += "A,1,Saw,4,2026-06-01 06:00,2026-06-04,3\nB,1,Mill,4,2026-06-01 06:00,2026-06-05,\n"
    floor = {"shifts": "Mon-Fri 6-14", "downtime": "machine,from,to\nSaw,2026-06-01,2026-06-03"}
    files = migrated({"scenario": "files", "files": {"train": ["o.csv"]}})["files"]
    del files["train"]
    assert _digest(shop_of(orders, **floor, **files))[:16] == "ccc10bfa77f8eab1"
    on_the_clock = files | {"elapsed": "clock"}
    assert _digest(shop_of(orders, **floor, **on_the_clock))[:16] != "ccc10bfa77f8eab1"
