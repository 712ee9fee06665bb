"""An export as it comes: shifts, work centres, progress, and the floor's tables."""

import datetime as dt
import json
from pathlib import Path

import openpyxl
import pytest

from bertgp_jax import InputError, InputWarning
from bertgp_jax.domains.jobshop.formats.calendar import read_shifts
from bertgp_jax.domains.jobshop.formats.mappings import load_mapping, mapping_text
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options

WEEK, MONDAY = "Mon-Fri 06:00-22:00", "2026-03-02 06:00"
ORDERS = "job,operation,machine,time (h),release,due\nA,1,saw,2,2026-03-06 20:00,2026-03-08\n"
EXPORT = {
    "Orders": "Order,Part,Order Qty,Due Date,Priority\nA,p,10,2026-03-03,1\nB,q,20,2026-03-04,3",
    "Steps": "Order,Operation,Work Center,Setup (min),Run (min/pc),Status,Qty Done,Running On,"
    "Family\nA,10,cut,5,1,Complete,10,,\nA,20,turn,30,6,REL PCNF,4,lathe 2,red\n"
    "A,30,cut,5,1,Released,0,,red\nB,10,turn,30,2,,5,,Blue",
    "Machines": "Machine,Work centre,Days,Shift start,Shift end,Speed\n"
    "saw,cut,Mon-Fri,6:00,14:00,\nlathe 1,turn,Mon-Fri,6:00,14:00,\n"
    "lathe 1,,Mon-Fri,14:00,22:00,\nlathe 2,turn,Mon-Fri,6:00,22:00,200%",
    "Holidays": "From,To\n2026-03-03,2026-03-03",
    "Changeovers": "Machine,From,To,Time (h)\n,red,blue,1\nlathe 2,RED,blue,0.5\n,red,green,9\n"
    ",green,red,9",
    "Transport": "From,To,Time\ncut,turn,7\nsaw,lathe 2,3",
}
ASKED = {"start": MONDAY, "priority": "1-highest", "due": "end-of-day"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shop_of(text, **options):
    Path("o.csv").write_text(text)
    return read_shop("o.csv", Options(**options))


def export(changes={}, **options):  # noqa: B006
    book = openpyxl.Workbook(write_only=True)
    for title, text in EXPORT.items():
        sheet = book.create_sheet(title)
        for old, new in changes.items():
            text = text.replace(old, new)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save("x.xlsx")
    return read_shop("x.xlsx", Options(**options))


@pytest.mark.filterwarnings("error")
def test_a_workbook_is_read_whole_and_by_hand():
    shop = export(**ASKED)
    assert (shop.machines, shop.parts) == (
        ["lathe 1", "lathe 2", "saw"],
        [("p", "10"), ("q", "20")],
    )
    first, second = shop.jobs
    # A has six pieces left on the fast lathe, and no setup; Tuesday is a holiday.
    assert first == ([[(1, 18)], [(2, 15)]], 0, 960, 3)
    assert second == ([[(0, 60), (1, 45)]], 0, 1920, 1)
    assert shop.site.running == {1: 0} and shop.site.closures[2][:2] == [(480, 960), (1440, 1920)]
    assert [shop.site.changeover(machine, 0, 2) for machine in (0, 1)] == [60, 30]
    assert shop.site.transport == {(2, 0): 7, (2, 1): 3} and 0 not in shop.site.closures
    assert str(shop.clock.date(960)) == "2026-03-04 06:00:00"
    assert str(shop.clock.date(960, is_end=True)) == "2026-03-02 22:00:00"
    with pytest.warns(InputWarning, match="ignored the columns Status"):
        assert len(export(**ASKED, is_history=True).jobs[0].operations) == 3


def test_what_only_the_user_can_say_is_asked_all_at_once():
    with pytest.raises(InputError, match=r"(?s)--priority=1-highest.*--statuses=HOLD=hold"):
        export({"Released": "HOLD"}, start=MONDAY)
    done = export({"Released": "HOLD"}, **ASKED, statuses=("hold=done",))
    assert done.operation_names[0] == ["20"]
    assert [job.weight for job in export(**ASKED | {"priority": "1-lowest"}).jobs] == [1, 3]
    with pytest.raises(InputError, match="say when the plan starts"):  # a plain table is asked too
        shop_of(ORDERS.replace("due", "due,status").replace("-08", "-08,started"))


def test_every_faulty_line_is_listed_at_once():
    faults = {
        "30,2,,5": "30,two,,5",
        "4,lathe 2": "4,saw",
        "6:00,22:00": "6:00,25:00",
        "cut,turn,7": "cut,turn,-7",
    }
    with pytest.raises(InputError) as caught:
        export(faults, **ASKED)
    lines = str(caught.value).splitlines()
    for words in (
        "line 5: unit_time must be",
        "line 3: it is running on",
        "line 5: a time of day",
        "line 2: time must not",
    ):
        assert sum(words in line for line in lines) == 1, lines


@pytest.mark.parametrize(
    "text",
    [
        "monday to friday 6-22",
        "Mon–Fri 6am – 10pm",  # noqa: RUF001
        "weekdays 0600-2200;",
        "Mon, Tue, Wed: 6.00-22.00; Thu-Fri 6h-22h",
        "Mon-Wed 06:00-22:00, Thu/Fri 06:00:00-22:00:00",
    ],
)
def test_shifts_in_other_spellings(text):
    assert read_shifts(text) == read_shifts(WEEK)


@pytest.mark.parametrize("text", ["", "Mon-Fri", "Mon-Fry 6-22", "Mon 6:61-22", "T 6-22"])
def test_a_shift_that_cannot_be_read_is_refused(text):
    with pytest.raises(InputError, match="--shifts: "):
        shop_of(ORDERS, shifts=text)


def test_moments_move_to_the_edge_of_a_closed_period_and_count_working_time():
    late = "B,1,saw,1,2026-03-07 12:00,2026-02-26 22:00\n"
    shop = shop_of(ORDERS + late, shifts=WEEK, start=MONDAY)
    assert [job[1:3] for job in shop.jobs] == [(78, 80), (80, -16)]


def test_a_night_shift_follows_the_wall_clock_into_summer_time():
    zoned = ORDERS.replace(
        "2026-03-06 20:00,2026-03-08",
        "2026-03-28 22:00 Europe/Berlin,2026-03-30 06:00 Europe/Berlin",
    )
    shop = shop_of(zoned, shifts="daily 22:00-06:00")
    assert shop.jobs[0].due == 7 + 8
    assert f"{shop.clock.date(7):%d %H:%M %z}" == "29 22:00 +0200"
    assert shop.clock.date(7, is_end=True).time() == dt.time(6)


def test_a_mapping_keeps_its_files_but_not_a_start():
    Path("a").mkdir()
    own = {"machines": "m.csv", "start": MONDAY, "columns": ("job=No",), "unit": None}
    Path("a/m.json").write_text(mapping_text(Path("a/m.json"), own))
    stored = {"machines": "../m.csv", "columns": ["job=No"]}
    assert json.loads(Path("a/m.json").read_text()) == {"format_version": 2, "mapping": stored}
    assert load_mapping("a/m.json", own) == {"machines": "a/../m.csv", "columns": ("job=No",)}


def test_the_planners_export_equals_its_book_in_working_time(shared):
    with pytest.warns(InputWarning, match="ignored the columns Customer"):
        ours = read_shop(shared / "floor/erp.xlsx", Options(**ASKED))
    theirs = read_shop(shared / "floor/working_minutes.csv")
    assert ours.job_names == theirs.job_names and len(ours.site.running) == 15
    for own, other in zip(ours.jobs, theirs.jobs, strict=True):
        assert own[1:] == other[1:]
        for first, second in zip(own.operations, other.operations, strict=True):
            assert dict(first) == pytest.approx(dict(second), abs=0.06)


def test_fattahis_setups_are_changeovers(shared):
    site = read_shop(shared / "changeovers/Fattahi_setup_01.fjs").site
    assert [site.changeover(machine, 0, 3) for machine in (0, 1)] == [4, 3]
