"""Networks as people keep them, and the commands on them."""

import json
from pathlib import Path

import openpyxl
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.main import main
from bertgp_jax.domains.arcs.reading import read_day, read_network
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.plan import cells_of
from tests.own import EXAMPLES

TEXT = "from,to,cost,demand\nA1,A2,1.5,2\nA2,A10,2,\nA10,Süd,1000,3\n"
FLEET = {"arcs.depot": "A2", "arcs.vehicles": 2, "arcs.capacity": 4}
CARPLIB = """ NOMBRE : x\r\n VERTICES : 3\n ARISTAS_REQ : 1\n ARISTAS_NOREQ : 1\n VEHICULOS : 2
 CAPACIDAD : 5\n LISTA_ARISTAS_REQ :\n ( 1, 2)  coste 13 demanda 1\n LISTA_ARISTAS_NOREQ :
 (2 , 3) coste 4\n DEPOSITO :   3\n"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="streets.csv", **changes):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_network(name, bertgp_jax.get_config("gp:arcs", FLEET | changes))


def facts(network):
    return network.names, [street[:4] for street in network.streets], network.depot


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Streets")
    for row in (["From", "To", "Cost", "Demand"], ["A1", "A2", 1.5, 2], ["A2", "A10", 2, 0]):
        sheet.append(row)
    sheet.append(["A10", "Süd", 1000, 3])
    book.save("book.xlsx")
    return Path("book.xlsx").read_bytes()


@pytest.mark.filterwarnings("ignore:.*(ignored the totals|not UTF-8)")
@pytest.mark.parametrize(
    "variant",
    [
        lambda: TEXT.replace("\n", "\r\n").encode("utf-16"),
        lambda: TEXT.encode("cp1252"),
        lambda: TEXT.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        lambda: "Gritting, winter\n\n" + TEXT.replace("cost", "Length (m)") + "Total,,1003.5,5\n",
        lambda: TEXT.replace(",", " , ").replace("from", "From node").upper().replace("SÜD", "Süd"),
        lambda: TEXT.replace("\n", ",x\n").replace("demand,x", "demand,street") + ",,,,\n",
        workbook,
    ],
)
def test_a_table_as_people_save_it_is_the_clean_one(variant):
    names, streets = ["A1", "A2", "A10", "Süd"], [(0, 1, 1.5, 2), (1, 2, 2, 0), (2, 3, 1000, 3)]
    assert facts(read(variant())) == facts(read(TEXT)) == (names, streets, 1)


def test_columns_can_be_named_and_flags_replace_a_carplib_files_fleet():
    own = read(TEXT.replace("demand", "Salt"), **{"files.columns": "demand=salt"})
    assert facts(own) == facts(read(TEXT))
    network = read(CARPLIB, "x.dat", **{"arcs.depot": None, "arcs.capacity": None})
    assert facts(network) == (["1", "2", "3"], [(0, 1, 13, 1), (1, 2, 4, 0)], 2)
    assert (network.capacity, read(CARPLIB, **{"arcs.depot": "1"}).capacity) == (5, 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "X,Y,1,1\n", "line 5: the street from X to Y cannot be reached from the depot A2"),
        (TEXT + "A1,Y,1,9\n", "from A1 to Y has a demand of 9, but a vehicle holds 4"),
        (TEXT + "A1,Y,0,1\n", "must cost more than 0"),
        (TEXT + "A1,Y,1,-1\n", "negative demand"),
        (TEXT + "A1,Y,1e-9,1\n", "a billionth"),
        (TEXT + "A1,Y,far,1\n", "line 5: 'far' is not a number"),
        (TEXT + "A1,,1,1\n", "needs its 'to'"),
        (TEXT + "A1,Y,#N/A,1\n", "spreadsheet's error"),
        (TEXT + "A2,A1,1,1\n", "line 5: line 2 joins the same junctions in the other direction"),
        (TEXT + "a1,Y,1,1\n", "'a1' is nearly the 'A1' of line 2"),
        (TEXT.replace("cost", "Länge"), "lacks cost; name one with --columns"),
        (TEXT.replace("A2", "B"), "unknown depot 'A2'"),
        ("from,to,length,time,demand\nA2,B,1,2,3\n", "length and time both fit cost"),
        ("from,to,cost,demand\nA2,B,1,0\n", "1 to 1,000 streets with a demand"),
        ("from,to,cost,demand\n", "lists no streets"),
        (CARPLIB[:-20], "line 10: expected|lacks DEPOSITO"),
        (CARPLIB.replace("REQ : 1", "REQ : 2", 1), "announces 2 required streets"),
        (CARPLIB.replace("2 , 3", "2 , 4"), "line 10: the junctions are numbered 1 to 3"),
        (CARPLIB + CARPLIB, "a second VERTICES"),
        ("Name: x\n#Nodes: 2\n#Arcs: 0\n#Required N: 0\n", "mixed general routing .* not read"),
    ],
)
def test_a_faulty_network_is_refused_by_name(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_every_carplib_file_has_its_known_size(shared):
    config, lines = bertgp_jax.get_config("gp:arcs"), (shared / "arcs/best-known.csv").read_text()
    for name, vehicles, required, _, cost, *_ in (x.split(",") for x in lines.splitlines()[1:]):
        network = read_network(next(shared.glob(f"arcs/*/{name}.dat")), config)
        found = network.vehicles, len(network.required), network.listed[0, network.required].sum()
        assert found == (int(vehicles), int(required), int(cost))


def test_a_day_lists_every_street_in_any_order_and_direction():
    network, config = read(TEXT), bertgp_jax.get_config("gp:arcs")
    day = "from,to,cost,demand\nSüd,A10,7,8\nA1,A2,0,1\nA10,A2,3,0\n"

    def day_of(text):
        Path("day.csv").write_text(text, "utf-8")
        return read_day("day.csv", network, config).tolist()

    assert day_of(day) == [[0, 3, 7], [1, 0, 8]]
    for text, message in (
        (day + "A1,A10,1,1\n", "line 5: the street from A1 to A10 is not in streets.csv"),
        (day + "A2,A1,1,1\n", "is listed again"),
        (day.replace("A1,A2,0,1\n", ""), "lacks the street from A1 to A2"),
        (day.replace("3,0", "3,1"), "has a demand, but none in"),
        (day.replace("7,8", "7,1e9"), "0 to 100 loads"),
    ):
        with pytest.raises(InputError, match=message):
            day_of(text)


def test_route_keeps_names_as_text_and_spares_its_input(capsys):
    read(TEXT.replace("A1,", "=1<b>,"))
    words = ["route", "streets.csv", "--policy=ps1", "--depot=A2", "--vehicles=2", "--capacity=4"]
    assert main(words[:3]) == 2 and "needs --depot and --vehicles" in capsys.readouterr().err
    assert main([*words, "--out=streets.csv"]) == 2 and "overwrite" in capsys.readouterr().err
    assert main([*words, "--out=routes.csv", "--map=map.html", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["total_cost"] == 2 * (1.5 + 2 + 1000)
    assert Path("routes.csv").read_text("utf-8-sig").splitlines()[1] == "1,A2,'=1<b>,1,1.5"
    page = Path("map.html").read_text("utf-8")
    assert "=1&lt;b&gt;" in page and "=1<b>" not in page and page.count('class="served"') == 2


def test_the_packaged_sweep_names_each_network_by_its_file():
    for name, cost in (("north.dat", "13"), ("south.dat", "12")):
        Path(name).write_text(CARPLIB.replace("13", cost))
    cells = cells_of(get_sweep("arcs", grid=["files.train=north.dat,south.dat"]))
    assert [cell.problem for cell in cells] == ["north", "south"] * 10


@pytest.mark.slow
def test_a_run_keeps_the_contract_and_serves_the_commands(capsys):
    small = {"files.train": [EXAMPLES / "streets.csv"], "arcs.depot": "Depot", "arcs.vehicles": 3}
    small |= {"arcs.capacity": 20, "population_size": 12, "elites": 3, "generations": 3}
    config = bertgp_jax.get_config(
        "knn_gp:arcs", small | {"trees.max_nodes": 9, "test_instances": 20}
    )
    bertgp_jax.check_contract(config)
    result = bertgp_jax.run(config, "run", progress=False)
    assert json.loads(Path("run/result.json").read_text())["policy"] == result.policy
    assert main(["evaluate", "--rules=run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["total_cost"] == pytest.approx(result.test_objective)
    assert main(["explain", "run"]) == 0
    assert "Vehicle 1" in Path("run/report.html").read_text("utf-8")
    with pytest.raises(InputError, match="one network"):
        resolve(bertgp_jax.get_config("gp:arcs", {"files.train": ["a", "b"]}))
