"""One-way and parallel streets, and tables that list both directions."""

import math
import re
import shlex
from pathlib import Path

import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.main import main
from bertgp_jax.domains.arcs.reading import read_day, read_network
from bertgp_jax.runs.config.setup import resolve

FLEET = {"arcs.depot": "a", "arcs.vehicles": 1, "arcs.capacity": 9}
HEADER = "from,to,cost,demand"
RING = [(0, 1, 10, 0, math.inf), (1, 2, 10, 1, math.inf), (2, 0, 100, 0, math.inf)]
OSMNX = """u,v,key,oneway,reversed,length,demand a,b,0,False,False,7,1 a,b,1,False,False,3,0
b,a,0,False,True,3.0000000000001,0 b,a,1,False,True,7,1 b,c,0,True,False,2,1 c,b,0,True,False,2,1
b,b,0,False,False,5,1 b,b,1,False,True,5,1"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(rows, name="streets.csv"):
    """Spaces part the rows."""
    Path(name).write_text(rows.replace(" ", "\n"))
    return name


def config_of(**changes):
    return bertgp_jax.get_config("gp:arcs", FLEET | changes)


def streets(rows, **changes):
    return [(*x[:4], x.back) for x in read_network(saved(rows), config_of(**changes)).streets]


@pytest.mark.parametrize(
    "rows",
    [
        f"{HEADER},oneway a,b,10,0,True b,c,10,1,yes c,a,100,0,1",
        f"{HEADER},One-way a,b,10,0,yes c,b,10,1,-1 c,a,100,0,X",
        f"{HEADER},direction a,b,10,0,FT c,b,10,1,TF c,a,100,0,FT",
        "source,target,cost,reverse_cost,demand a,b,10,-10,0 c,b,-1,10,1 c,a,100,-1,0 a,c,-1,-1,",
        "u,v,time_min,oneway,demand a,b,10,True,0 b,c,10,True,1 c,a,100,True,0",
    ],
)
def test_one_way_streets_as_programs_write_them(rows):
    assert streets(rows) == RING


def test_both_directions_are_one_street_and_parallel_streets_stay_apart():
    one_way = [(1, 2, 2, 1, math.inf), (2, 1, 2, 1, math.inf)]
    assert streets(OSMNX) == [(0, 1, 7, 1, 7), (0, 1, 3, 0, 3), *one_way, (1, 1, 5, 1, 5)]
    assert streets(f"{HEADER} a,b,2,0 b,a,2,1") == [(0, 1, 2, 1, 2)]
    assert streets(f"{HEADER} a,b,2,1 a,b,3,1") == [(0, 1, 2, 1, 2), (0, 1, 3, 1, 3)]
    assert streets(f"{HEADER},oneway a,b,2,1,no b,a,3,1,no") == [(0, 1, 2, 1, 3)]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("streets", [(0, 1, 2, 1, 2), (1, 0, 3, 1, 3), (1, 2, 4, 0, 4)]),
        ("pairs", [(0, 1, 2, 1, 3), (1, 2, 4, 0, math.inf)]),
        ("one-way", [(0, 1, 2, 1, math.inf), (1, 0, 3, 1, math.inf), (1, 2, 4, 0, math.inf)]),
    ],
)
def test_rows_that_read_in_several_ways_are_asked_about(kind, expected):
    rows = f"{HEADER} a,b,2,1 b,a,3,1 b,c,4,0"
    with pytest.raises(InputError, match=f"line 3: line 2 joins .*--rows={kind} if"):
        streets(rows)
    assert streets(rows, **{"arcs.rows": kind}) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"{HEADER},oneway a,b,1,1,yes", "line 2: .* no way back to the depot a"),
        (f"{HEADER},oneway a,b,1,1,no b,a,1,2,no", "line 3: its demand is 2, but 1"),
        (f"{HEADER},oneway a,b,1,1,T b,a,1,1,F", "line 2: which way .*'T'(.|\n)*line 3: .*'F'"),
        (f"{HEADER},oneway a,b,1,1,0 b,c,1,1,-1", "line 3: which way .*'-1'"),
        (f"{HEADER},reverse_cost a,b,1,1,", "line 2: 'reverse_cost' is blank"),
        (f"{HEADER},reverse_cost a,b,1,1,1 b,c,-1,1,-1", "line 3: .* closed both ways"),
        (f"{HEADER} a,b,1,1 a,b,1,1", "line 3: it repeats line 2"),
    ],
)
def test_doubtful_directions_are_asked_about(rows, message):
    with pytest.raises(InputError, match=message):
        streets(rows)


def test_a_reverse_cost_belongs_to_its_own_cost():
    rows = f"{HEADER},reverse_cost,cost_s,reverse_cost_s,metres a,b,1,1,2,30,40,500"
    assert streets(rows, **{"files.columns": "cost=cost_s"}) == [(0, 1, 30, 1, 40)]
    with pytest.raises(InputError, match="is 'reverse_cost' in the unit of 'metres'"):
        streets(rows, **{"files.columns": "cost=metres"})


def test_all_questions_come_at_once_and_their_remedies_work(capsys):
    Path("s.csv").write_text(f"{HEADER},One way,Service time\na,b,2,1,maybe,5\na,b,2,1,no,6\n")
    words = ["route", "s.csv", "--policy=PS1", "--depot=a", "--vehicles=1", "--capacity=9"]
    assert main(words) == 2
    remedies = re.findall(r"--(?:without='.*?'|rows=\w+)", capsys.readouterr().err)
    assert main([*words, *shlex.split(" ".join(remedies)), "--map=map.html"]) == 0
    assert len(remedies) == 3 and "total_cost 4.000" in capsys.readouterr().out
    assert "Serve b → a (the street of line 3" in Path("map.html").read_text("utf-8")


def test_a_day_follows_the_networks_directions():
    network = read_network(saved(OSMNX), config_of())

    def day_of(rows):
        return read_day(saved(rows, "day.csv"), network, config_of()).tolist()

    assert day_of(f"{HEADER} c,b,9,4 b,c,8,3 b,a,7,1 a,b,6,0 b,b,5,2") == [
        [7, 6, 8, 9, 5],
        [1, 0, 3, 4, 2],
    ]
    assert day_of(OSMNX.replace("3.0000000000001", "4")) == [
        [7, 3, 2, 2, 5],
        [1, 0, 1, 1, 1],
        [7, 4, 2, 2, 5],
    ]


def test_the_digest_tells_directions_apart_and_a_stored_run_keeps_its_own():
    def digest(back, **changes):
        name = saved(f"{HEADER},reverse_cost a,b,1,1,1 b,c,2,0,{back}")
        return resolve(config_of(**{"files.train": [name]} | changes)).config.files.digest

    assert len({digest(back) for back in (2, 3, -1)}) == 3
    assert digest(-1, **{"files.reader": "1"}) == digest(2)


def test_carplib_in_english():
    Path("x.dat").write_text(
        "NAME : x\nVERTICES : 3\nDEPOT : 2\nREQUIRED EDGES : 1\nNON-REQUIRED EDGES : 1\n"
        "VEHICLES : 4\nCAPACITY : 10\nTOTAL COST OF REQUIRED EDGES : 3\nNODES  COST  DEMAND\n"
        "1  2  3  1\n2  3  4  0\nEND\n"
    )
    network = read_network("x.dat", bertgp_jax.get_config("gp:arcs"))
    assert [street[:4] for street in network.streets] == [(0, 1, 3, 1), (1, 2, 4, 0)]
    assert (network.depot, network.vehicles, network.capacity) == (1, 4, 10)
