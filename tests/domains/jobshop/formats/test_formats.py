import pytest

from bertgp_jax import InputError, read_rules
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically

ECJ = """
Generation: 0
Best Individual:
Subpopulation 0:
Evaluated: true
Fitness: [9.5]
Tree 0:
 PT
Tree 1:
 NIQ
{}
Subpopulation 0:
Evaluated: true
Fitness: [7.25]
Tree 0:
 (+ PT
     W)
Tree 1:
 CT
"""


@pytest.mark.parametrize(
    "content",
    [
        '{"format_version": 1, "routing": "CT", "sequencing": "(+ PT W)"}',
        "# ours\nSequencing: (+ PT W)\r\n\nrouting CT",
        "routing = CT  # simple\nsequencing\n  (+ PT\n  W)",
        ECJ.format("\nBest Individual of Run:"),
        ECJ.format("\nGeneration: 1\nBest Individual:").replace("\n", "\r\n"),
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
        (
            ECJ.format("Best Individual of Run:").split("Tree 1:\n CT")[0],
            r"line 11: .* trees \[0\]",
        ),
        (ECJ.format(""), r"it has trees \[0, 1, 0, 1\]"),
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
