import datetime as dt
import random

import openpyxl
import pytest

from bertgp_jax import InputError, InputWarning
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import Job

pytestmark = pytest.mark.filterwarnings("ignore::bertgp_jax.InputWarning")

HEADER = "job,operation,machine,time,release,due,weight\n"
ROWS = "B,10,M10,1,5,9,2\nB,2,M10,3,5,9,2\nÄ,1,M2,0,5,8,1\nB,2,M2,4,5,9,2\nC,1,M1,2.5,0,-1,1\n"
TABLE = HEADER + ROWS
JOBS = [
    Job([[(0, 2.5)]], 0, -1, 1),
    Job([[(2, 3), (1, 4)], [(2, 1)]], 5, 9, 2),
    Job([[(1, 0)]], 5, 8, 1),
]
DATED = "job;operation;machine;time;release;due\nA;1;M;90;{};{}\nB;1;M;30;{};{}\n"


@pytest.fixture
def read(file):
    return lambda content, **options: read_shop(file(content), Options(**options))


@pytest.fixture
def workbook(tmp_path):
    def write(merged=(), **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


SAVED_AS = {
    "plain": TABLE,
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "mac": TABLE.replace("\n", "\r"),
    "unicode text": TABLE.replace(",", "\t").encode("utf-16"),
    "german": ("sep=;\n" + TABLE.replace(",", ";").replace(".", ",")).encode("cp1252"),
    "headings": "Job ID ; OPERATION;Machine;Processing_Time (h);Release Date;Due-date;weight\n"
    + ROWS.replace(",", " ; "),
    "titles": "Jobs, by machine\n\n,,\n" + TABLE.replace("\n", ",note\n\n") + "Total,,,10.5\n",
    "pages": TABLE.replace("Ä", f"# page 2\n{HEADER}---,---\nA\u0308"),
    "facts once": TABLE.replace("B,10,M10,1,5,9,2", "B,10,M10,1"),
    "lists": TABLE.replace("B,2,M2,4,5,9,2\n", "").replace("2,M10,3", "2,M10|M2,3|4"),
    "brackets": TABLE.replace("B,2,M2,4,5,9,2\n", "").replace("2,M10,3", '2,[M10 M2],"[3, 4]"'),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_a_table_gives_the_same_shop(read, way):
    shop = read(SAVED_AS[way])
    assert (shop.jobs, shop.machines) == (JOBS, ["M1", "M2", "M10"])
    assert (shop.job_names, shop.operation_names) == (["C", "B", "Ä"], [["1"], ["2", "10"], ["1"]])


def test_rows_and_columns_may_come_in_any_order(read):
    rng = random.Random(0)
    rows = [[f"J{j}", f"OP{o}0", f"M{j * o}", j + o, j, 9, 1] for j in range(5) for o in range(12)]

    def shop():
        order = rng.sample(range(7), 7)
        lines = [HEADER.strip().split(","), *rng.sample(rows, len(rows))]
        return read("\n".join(",".join(str(line[i]) for i in order) for line in lines))

    assert shop() == shop()
    assert [step[0][1] for step in shop().jobs[0].operations] == list(range(1, 12))


def test_optional_columns_and_mapped_names(read):
    table = 'Nr,time,Takes,Where,colour\n7,x,2,"M1, M2",red\n7,y,3,"Saw, large",red\n'
    with pytest.warns(InputWarning, match="ignored the columns time, colour"):
        columns = ("job=nr", "time=Takes", "machine=where", "operation=")
        shop = read(table, columns=columns, machine_cells=("Saw large=one",))
    assert shop.jobs == [Job([[(0, 2), (1, 2)], [(2, 3)]], 0, 0, 1)]
    assert (shop.has_due_dates, shop.machines[2]) == (False, "Saw, large")


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        (("1.234", "0,5"), {}, [1234, 0.5]),
        (("1,234", "0.5"), {}, [1234, 0.5]),
        (("1 234,5", "1,250"), {}, [1234.5, 1.25]),
        (("1,250", "2"), {"decimal": "comma"}, [1.25, 2]),
        (("1:30", "15 min"), {"unit": "h"}, [1.5, 0.25]),
    ],
)
def test_numbers_as_people_write_them(read, times, options, expected):
    shop = read("job;operation;machine;time\nA;1;M;{}\nA;2;M;{}".format(*times), **options)
    assert [step[0][1] for step in shop.jobs[0].operations] == expected


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        (("2024-02-05", "2024-02-06 12:00", "2024-02-05T01:00", "2024/2/13"), {}),
        (("05/02/2024", "06/02/2024 12:00", "5/2/2024 1:00 AM", "13/02/2024"), {}),
        (("2/5/2024", "2/6/2024 12:00 PM", "2/5/2024 1:00", "2/13/2024"), {}),
        (("05.02.24", "06.02.24 12:00", "05.02.24 01:00", "13.02.24"), {"dates": "dmy"}),
        (("5 Feb 2024", "February 6, 2024 12:00", "5-Feb-2024 01:00", "13 feb 2024"), {}),
        (
            (
                "2024-02-05T00:00Z",
                "2024-02-06T13:00+01:00",
                "2024-02-05 1:00 UTC",
                "2024-02-13T00Z",
            ),
            {},
        ),
    ],
)
def test_dates_count_from_the_first_release(read, dates, options):
    shop = read(DATED.format(*dates), unit="minutes", due="start-of-day", **options)
    assert [(job.release, job.due) for job in shop.jobs] == [(0, 36 * 60), (60, 8 * 24 * 60)]
    assert shop.clock.date(90).replace(tzinfo=None) == dt.datetime(2024, 2, 5, 1, 30)


def test_a_start_anchors_due_dates_and_waiting_orders(read):
    table = DATED.format("2024-01-01", "2024-01-03", "2024-01-04", "2024-01-05")
    shop = read(table, unit="days", start="2024-01-02")
    assert [(job.release, job.due) for job in shop.jobs] == [(0, 2), (2, 4)]


def test_day_numbers_are_not_taken_silently(read):
    with pytest.raises(InputError, match="--day-numbers=dates for 2024-02-05"):
        read(DATED.format(45327, 45330, 45328, 45331))


def test_orders_join_routings_and_durations_come_from_rates(read, file):
    steps = file("product,machine,rate\n7,saw,4\n8,[4 5],2\n7,lathe,0.5\n", "steps.csv")
    shop = read("job,product,qty,due\nx,7.0,10,3\ny,8.0,1,4\nz,7.0,2,5\n", routings=str(steps))
    assert shop.machines == ["4", "5", "lathe", "saw"]
    assert [job.operations for job in shop.jobs] == [
        [[(3, 2.5)], [(2, 20)]],
        [[(0, 0.5), (1, 0.5)]],
        [[(3, 0.5)], [(2, 4)]],
    ]
    with pytest.raises(InputError, match=r"line 3: job 'y' has no operations: .*'9'.*steps\.csv"):
        read("job,product,qty\nx,7,1\ny,9,1\n", routings=str(steps))
    with pytest.raises(InputError, match="line 3: job 'x' repeats line 2"):
        read("job,product,qty\nx,7,1\nx,7,1\n", routings=str(steps))


def test_the_planners_files(shared):
    names = "job=job_number product=job_code release=start_date machine=task_name"
    options = {"routings": str(shared / "planner/job_task_mapping.csv"), "unit": "hours"}
    options["columns"] = (*names.split(), "time=task_time_hours")
    with pytest.raises(InputError, match="line 2: '05/02/2024' reads in more than one way"):
        read_shop(shared / "planner/orders_input.csv", Options(**options))
    shop = read_shop(shared / "planner/orders_input.csv", Options(**options, dates="dmy"))
    assert [len(job.operations) for job in shop.jobs] == [1, 3, 3, 2]
    assert (shop.ignored_columns, shop.clock.start.month) == ((), 2)
    assert len(shop.site.moves) == 9


def test_a_workbook_with_typed_and_merged_cells(workbook):
    day = dt.datetime(2024, 2, 5)
    rows = [
        ["Week 6"],
        [],
        [None, "Job", "Operation", "Machine", "Time", "Release", "Due"],
        [None, 7.0, 1, "M", dt.time(1, 30), day, day + dt.timedelta(hours=5)],
        [None, None, 2, 4, "0,5", None, None, None, "a note"],
    ]
    path = workbook(["B4:B5"], notes=[["job", "list"]], orders=rows)
    shop = read_shop(path, Options(unit="hours", without=("column 9",)))
    assert (shop.job_names, shop.machines) == (["7"], ["4", "M"])
    assert shop.jobs == [Job([[(1, 1.5)], [(0, 0.5)]], 0, 5)]
    with pytest.raises(InputError, match="sheet 'orders', line 4: job is missing"):
        read_shop(workbook(orders=[*rows[:3], rows[4][:5]]), Options(unit="hours"))
    with pytest.raises(InputError, match="choose one with --sheet"):
        read_shop(workbook(a=rows, b=rows))
    assert read_shop(f"{workbook(a=rows, b=rows[:4])}#b", Options(unit="h")).job_names == ["7"]


def test_orders_and_routings_may_be_two_sheets_of_one_workbook(workbook):
    orders, steps = [["job", "product"], ["x", 1]], [["product", "machine", "time"], [1, "M", 2]]
    path = workbook(steps=steps, orders=orders)
    assert read_shop(path, Options(routings=str(path))).jobs == [Job([[(0, 2)]])]


FEBRUARY = ("05/02/2024", "06/02/2024", "07/02/2024")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "line 1: no rows follow"),
        ("job,time\nA,1\n", "line 1: the header lacks operation, machine"),
        (HEADER.replace("\n", ",Due\n") + "A,1,M,1,0,5,1,6", "line 1: two columns are named due"),
        (HEADER + "A,1,M,-1,0,5,1\n", "line 2: time must not be negative"),
        (HEADER + "A,1,M,,0,5,1\n", "line 2: time is missing"),
        (TABLE + "D,,M,,0,5,1\n", "line 7: operation is missing"),
        (TABLE + "D,1,M,1\n", "line 7: release is missing for job 'D'"),
        (HEADER + "A,1,M,nan,0,5,1\n", "line 2: time must be a number"),
        (HEADER + "A,1,M,1e99,0,5,1\n", "line 2: time 1e99 is beyond the limit"),
        (HEADER + "A,1,M,1,5,0,5,1\n", "line 2: the row has 8 cells"),
        (HEADER + "A,1,M,1,0,5,1\nA,2,M,1,0,6,1\n", "line 3: .* due 6 here and 5 on line 2"),
        (HEADER + "A,1,M,1,0,5,1\n" * 2, "line 3: .* machine 'M' twice.* repeats line 2"),
        (HEADER + "A,1,M,1,0,5,1\nA,2,m,1,0,5,1\n", "line 3: machine 'm' is 'M' on line 2"),
        (HEADER + "A,cut,M,1,0,5,1\nA,bend,M,1,0,5,1\n", "line 3: .* cannot be put in order"),
        (HEADER + "A,1,M|N,1|2|3,0,5,1\n", "line 2: 3 times stand beside 2 machines"),
        (HEADER + 'A,1,M,"1,250",0,5,1\n', "line 2: '1,250' .* --decimal=comma for 1.25"),
        (HEADER + 'A,1,M,1.5,0,5,1\nB,1,M,"2,5",0,5,1', "line 3: '2,5' .* than '1.5' on line 2"),
        (HEADER + "A,1,M,5 min,0,5,1\n", "line 2: .* give --unit"),
        (TABLE.replace("Ä", '"Ä'), "line 4: a quote is never closed"),
        (DATED.format(*FEBRUARY, "08/02/2024"), "line 2: .* --dates=dmy for 2024-02-05"),
        (DATED.format(*FEBRUARY, "13/02/2024"), "line 2: with dates, durations need a unit"),
        (DATED.format(*FEBRUARY[:2], "13/02/2024", "31/02/2024"), "line 3: .* is not a date"),
        (DATED.format(*FEBRUARY[:2], "13/02/2024", "02/14/2024"), "line 3: .* another way"),
        (DATED.format(*FEBRUARY[:2], "13/02/2024", "45000"), "line 3: say what 45000 means"),
        (b"PK\x03\x04 and no more", "not a readable xlsx workbook"),
        (b"\x89PNG\r\n\x1a\n\x00", "not text"),
    ],
)
def test_bad_orders_are_refused_with_file_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"input.csv.*{message}"):
        read(content)
