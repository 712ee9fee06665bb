"""Order books as people keep them: each gives the clean file's shop, or names its fault."""

import datetime as dt
import io
import logging
import random
import zipfile

import openpyxl
import pytest

from bertgp_jax import InputError, InputWarning, read_rules
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import Job

pytestmark = pytest.mark.filterwarnings("ignore::bertgp_jax.InputWarning")
HEADER = "job,operation,machine,time"


@pytest.fixture
def read(file):
    return lambda content, **options: read_shop(file(content), Options(**options))


def book(rows, merge=(), formats=()):
    made, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        made.active.append(row)
    for cells in merge:
        made.active.merge_cells(cells)
    for cell, form in formats:
        made.active[cell].number_format = form
    made.save(out)
    return out.getvalue()


def parts(minutes):
    return minutes // 1440, minutes // 60 % 24, minutes % 60


DURATIONS = {
    "time (min)": [str],
    "Duration [s]": [lambda m: 60 * m],
    "time_minutes": [str],
    "time\uff08min\uff09": [str],
    "time": [
        lambda m: dt.timedelta(minutes=m),  # as Python prints it
        lambda m: "{} days {:02}:{:02}:00".format(*parts(m)),
        lambda m: "{} {:02}:{:02}:00.000".format(*parts(m)),
        lambda m: "{}.{:02}:{:02}:00".format(*parts(m)),
        lambda m: "P{}DT{}H{}M".format(*parts(m)),
        lambda m: f"PT{60 * m}S",
        lambda m: "{}d {}h {}m".format(*parts(m)),
        lambda m: f"{m // 60} hours and {m % 60} minutes",
        lambda m: f"{m // 60}h{m % 60:02}",
        lambda m: f"{m // 60}:{m % 60:02}",
        lambda m: f"{m} min",
    ],
}
DATES = [
    *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.000", "%Y/%m/%d %H:%M:%S", "%Y%m%dT%H%M", "%c"),
    *("%d.%m.%Y %H.%M", "%d.%m.%Y, %H:%M Uhr", "%a %d/%m/%y %Hh%M", "%d-%b-%y %I:%M %p"),
    *("%B %d, %Y, %I:%M %p", "%A, %d %B %Y at %H:%M", "%Y-%b-%d %H%M"),
]
CHOICES = ["|", ", ", "/", "; ", " or ", "\n"]


@pytest.mark.parametrize("seed", range(40))
def test_any_order_book_in_any_spelling_reads_back_the_same(seed, read):
    rng, start = random.Random(seed), dt.datetime(2031, 3, 28, 6, 15)
    heading = rng.choice([*DURATIONS, "time", "time"])
    spell, form, between = rng.choice(DURATIONS[heading]), rng.choice(DATES), rng.choice(CHOICES)
    grouped, subtotals = rng.random() < 0.5, rng.random() < 0.5
    rows, jobs = [["job", "operation", "machine", heading, "release"]], []
    for number in range(4):
        release, steps = 1777 * number, []
        for step in range(rng.randint(1, 3)):
            machines, time = rng.sample(range(3), rng.randint(1, 3)), rng.randint(1, 3000)
            steps.append([(machine, time) for machine in machines])
            facts = [f"WO {number}", (start + dt.timedelta(minutes=release)).strftime(form)]
            name, date = ["", ""] if grouped and step else facts
            cell = between.join(f"Mill {machine + 1}" for machine in machines)
            rows.append([name, 10 * step + 10, cell, str(spell(time)), date])
        rows += [[f"WO {number} Total", "", "", "9", ""]] * subtotals
        jobs.append(Job(steps, release))
    text = "\n".join(";".join(f'"{cell}"' for cell in row) for row in rows)
    shop = read(rng.choice([text, book(rows)]), unit="minutes", dates="dmy")
    assert (shop.jobs, shop.clock.start) == (jobs, start)


@pytest.mark.parametrize(
    ("headings", "cells", "minutes"),
    [
        ("qty,rate (parts per hour)", "90,45", 120),
        ("qty,time (pcs/min)", "90,45", 2),
        ("qty,rate [min/unit]", "90,2", 180),
        ("qty,time (h per 100 pcs)", "50,3", 90),
        ("qty (1000 pcs),unit_time (s)", "2,3", 100),
        ("qty (kg),rate (kg/h)", "30,60", 30),
        ("qty,time (weeks)", "7,0.5", 5040),
        ("start,end", "8:15,9:00", 45),
        ("start time,finish", "2031-01-01 23:30,2031-01-02 00:10", 40),
    ],
)
def test_a_unit_decides_what_a_column_means(headings, cells, minutes, read):
    shop = read(f"job,operation,machine,{headings}\nA,1,M,{cells}", unit="minutes")
    assert shop.jobs[0].operations == [[(0, pytest.approx(minutes))]]


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2031-07-01 10:00 GMT+2", "08:00"),
        ("2031-07-01 10:00 UTC-03:30", "13:30"),
        ("2031-07-01 10:00:00-05:00", "15:00"),
        ("2031-07-01 10:00 Europe/Berlin", "08:00"),
        ("Tue Jul 01 2031 10:00:00 GMT+0100 (BST)", "09:00"),
    ],
)
def test_zones(text, utc, read):
    start = read(f"{HEADER},release\nA,1,M,1,{text}", unit="h").clock.start
    assert f"{start.astimezone(dt.UTC):%H:%M}" == utc


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("job,operation,machine,time (shifts)\nA,1,M,2", "line 1: 'shifts' .* no known unit"),
        ("job,operation,machine,qty,rate (EUR/h)\nA,1,M,2,9", "'EUR/h' .* no known unit"),
        ("job,operation,machine,qty (kg),rate (pcs/h)\nA,1,M,2,9", "counts kg, but rate .* pieces"),
        (f"{HEADER},due (week no)\nA,1,M,2,9", "no known unit for due"),
        (f"{HEADER}\nA,1,M,P1M", "time must be a number"),
        (f"{HEADER},release\nA,1,M,1,2031-03-03 06:00-11:00", "is not a date"),
        (f"{HEADER},release\nA,1,M,1,2031-03-03 8.5", "is not a date"),
        (f"{HEADER},release\nA,1,M,1,2031-03-03 08:00 CST", "is not a date"),
        (f"{HEADER},release\nA,1,M,1,3 March", "is not a date"),
        (f"{HEADER},release\nA,1,M,1,26-May-30\nB,1,M,1,26-Jun-02", "--dates=ymd"),
        ("job,operation,machine,start,end\nA,1,M,22:00,6:00", "line 2: .* give no duration"),
        (f'{HEADER},n\nA,1,M,1,"3 in\nB,1,M,1,\nC,1,M,1,5"\n', "line 2: a quote is never closed"),
        (f"{HEADER}\nA,1,M,1\nB,1,#REF!,1", r"line 3: cell C3 \(machine\) holds .* #REF!"),
        (f"{HEADER}\nA,1,M,1\nA,2,M,1\n,3,M,1", "line 4: job is missing"),
        (f"{HEADER}\nA,1,M,1\n,2,M,1\n,1,N,1", "line 4: job is missing"),
        (book([[*HEADER.split(","), "due"], ["A", 1, "M", 1, "=D2*9"]]), "cell E2 .* and save it"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else None,
)
def test_what_is_only_partly_understood_is_refused(content, message, read):
    with pytest.raises(InputError, match=message):
        read(content, unit="hours")


@pytest.mark.parametrize(
    ("content", "warning", "jobs"),
    [
        (f"{HEADER},weight [lbs]\nA,1,M,2,70", "is a mass", [Job([[(0, 2)]])]),
        (
            f"{HEADER},due\nA,1,M,2,1\nB,1,M,3,",
            "never late",
            [Job([[(0, 2)]], 0, 1), Job([[(0, 3)]], 0, 10)],
        ),
    ],
)
def test_what_leaves_doubt_is_warned_of(content, warning, jobs, read):
    with pytest.warns(InputWarning, match=warning):
        assert read(content).jobs == jobs


def test_the_options_for_due_days_and_empty_steps(read, caplog):
    table = f"{HEADER} (h),release,due\n\n# a remark\nA,1,M,0,2031-01-01 06:00,2031-01-01\nA,2,N,3"
    with caplog.at_level(logging.INFO, "bertgp_jax"):
        assert read(table).jobs[0].due == 18
    for fact in ("time = 'time (h)'", "times in hours", "passed over line 3", "lasts its day"):
        assert fact in caplog.text
    assert read(table, due="start-of-day", zero_time="skip").jobs == [Job([[(0, 3)]], 0, -6)]


def test_a_workbooks_blocks_escapes_long_clocks_and_strays(read):
    header = [*HEADER.split(","), "release_x000D_\ndate", "x", *[None] * 9000, "far"]
    rows = [header, ["A", 1, "M_x000D_", 1.5, 7], ["B", 1, "M", 0.25], ["C", 1, "M", "2:00", 9]]
    made = book(rows, ["E2:F3"], [("D2", "h:mm"), ("D3", "h:mm")])
    assert read(made, unit="h").jobs == [Job([[(0, t)]], r) for t, r in ((36, 7), (6, 7), (2, 9))]


def test_a_formula_with_its_value_is_that_value(read):
    made, out = book([[*HEADER.split(","), "due"], ["A", 1, "M", 1, "=D2*9"]]), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(made)) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"<v></v>", b"<v />")
            new.writestr(name, xml.replace(b"<v />", b"<v>9</v>"))
    assert read(out.getvalue()).jobs[0].due == 9


@pytest.mark.parametrize(
    "text",
    [
        "2 2\n0 7 1 1\n1 8 0 2\n15\n",
        "2 2\n0 7 1 1\n1 8 0 2\nOptimum: 10\n",
        "#Num of jobs: 2\n#Num of machines: 2\nid machine\n---\n 0  0 7 1 1\n 1  1 8 0 2\n",
    ],
)
def test_benchmarks_with_their_extras(text, read):
    assert [job.operations for job in read(text).jobs] == [
        [[(0, 7)], [(1, 1)]],
        [[(1, 8)], [(0, 2)]],
    ]


def test_a_subpopulation_for_each_rule(file):
    text = "Best Individual of Run:\nSubpopulation 0:\nTree 0:\n W\nSubpopulation 1:\nTree 0:\n NIQ"
    assert read_rules(file(text)) == ("NIQ", "W")
