import pytest

from bertgp_jax import InputError, read_rules
from bertgp_jax.formats.files import csv_text, write_atomically
from bertgp_jax.formats.orders import read_orders
from bertgp_jax.jobshop.instance import Job

HEADER = "job,operation,machine,time,release,due,weight\n"
ROWS = "B,10,M10,1,5,9,2\nB,2,M10,3,5,9,2\nA,1,M2,0,5,8,1\nB,2,M2,4,5,9,2\nC,1,M1,2.5,0,-1,1\n"


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "input.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS,
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        (HEADER + ROWS).replace(",", "\t").encode("utf-16"),
        (HEADER.upper() + ROWS).replace(",", " ; "),
        "\n,,\n" + (HEADER + ROWS).replace("\n", ",note\n\n"),
    ],
    ids=["plain", "windows", "tabs", "semicolons", "blanks"],
)
def test_jobs_operations_and_machines_are_numbered_as_specified(file, content):
    orders = read_orders(file(content))
    assert orders.machines == ["M1", "M2", "M10"]
    assert orders.operations == [("C", "1"), ("B", "2"), ("B", "10"), ("A", "1")]
    assert orders.jobs == [
        Job([[(0, 2.5)]], 0, -1, 1),
        Job([[(2, 3), (1, 4)], [(2, 1)]], 5, 9, 2),
        Job([[(1, 0)]], 5, 8, 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        (HEADER, "has no rows"),
        ("job,time\nA,1\n", "line 1: the header lacks operation, machine, release"),
        (HEADER.replace("\n", ",due\n"), "line 1: two columns are named due"),
        (HEADER + "A,1,M,-1,0,5,1\n", "line 2: time must not be negative"),
        (HEADER + "A,1,M,,0,5,1\n", "line 2: time is missing"),
        (HEADER + "A,1,M,1,0\n", "line 2: due is missing"),
        (HEADER + "A,1,M,nan,0,5,1\n", "line 2: time must be a number"),
        (HEADER + "A,1,M,1e99,0,5,1\n", "line 2: time 1e99 is beyond the limit"),
        (HEADER + "A,1,M,1,5,0,5,1\n", "line 2: the row has 8 cells"),
        (HEADER + "A,1,M,1,0,5,1\nA,2,M,1,0,6,1\n", "line 3: .* due 6 here and 5 on line 2"),
        (HEADER + "A,1,M,1,0,5,1\n" * 2, "line 3: .* machine 'M' twice"),
        (HEADER.encode() + b"\xff,1\n", "line 2: not UTF-8"),
    ],
)
def test_bad_orders_are_refused_with_file_line_and_cause(file, content, message):
    with pytest.raises(InputError, match=f"input.csv.*{message}"):
        read_orders(file(content))


@pytest.mark.parametrize(
    "content",
    [
        '{"format_version": 1, "routing": "CT", "sequencing": "(+ PT W)"}',
        "# ours\nSequencing: (+ PT W)\r\n\nrouting CT",
    ],
)
def test_rule_files(file, content):
    assert read_rules(file(content)) == ("CT", "(+ PT W)")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("routing CT", "no sequencing rule"),
        ("routing CT\nrouting ET", "line 2: a second routing rule"),
        ("CT\nSPT", "line 1: expected"),
        ('{"routing": ', "not valid JSON"),
        ('{"format_version": 99}', "needs a newer bertgp_jax"),
        pytest.param('{"a":' + "[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_bad_rule_files(file, content, message):
    with pytest.raises(InputError, match=message):
        read_rules(file(content))


def test_csv_cells_stay_text_and_numbers_stay_exact():
    cells = ["=A1", "@x", "-1", "a,b", 0.1 + 0.2, 3.0]
    expected = "'=A1,'@x,-1,\"a,b\",0.30000000000000004,3"
    assert csv_text([dict(enumerate(cells))]).splitlines()[1] == expected


def test_a_failed_write_keeps_the_old_content(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = file("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(path, "new")
    assert path.read_text() == "old"
