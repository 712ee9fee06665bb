"""What a table leaves in doubt is read as people mean it, or asked about. Nothing here searches."""

import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.main import main
from bertgp_jax.domains.tables.data import units
from bertgp_jax.domains.tables.data.columns import MAX_INPUTS, frame_of
from bertgp_jax.domains.tables.data.examples import Target, examples_of
from bertgp_jax.domains.tables.data.training_table import read_training_table
from bertgp_jax.domains.tables.models.model import Front, Model
from bertgp_jax.domains.tables.models.store import save_front
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives

SAMPLES = Path(__file__).parents[2] / "samples"
PRIMITIVES = Primitives(tuple(f"x{i}" for i in range(9)), tuple(FORMULA_FUNCTIONS.values()))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table_of(text, classes=False, **changes):
    Path("data.csv").write_text(text, "utf-8")
    config = bertgp_jax.get_config(
        "formula", {"files.train": "data.csv", "table.target": "y"} | changes
    )
    return read_training_table(config, classes)


def exported(model):
    exec(model.export("python"), code := {})
    return code["predict"]


@pytest.mark.filterwarnings("ignore::bertgp_jax.InputWarning")
@pytest.mark.parametrize("changes", [{}, {"table.missing": ["?,null"]}, {"files.reader": "1"}])
def test_the_export_predicts_what_predict_does_for_every_row(changes, capsys):
    text = "region,x,y\nNA,1,0\nEU,NA,1\n?,-,2\n,4,3\nnull,,4\nCafe\u0301\u200b,6,5\nEU,7,6\n"
    schema = examples_of(*table_of(text, **changes)).schema
    formula = " + ".join(f"{10**i} * {name}" for i, name in enumerate(schema.inputs))
    save_front(Path("m.json"), Front([Model(schema, (read(PRIMITIVES, formula),))], 0), "y")
    assert main(["predict", "m.json", "data.csv", "--json"]) == 0
    predictions = json.loads(capsys.readouterr().out)["predictions"]
    predict = exported(bertgp_jax.load_model("m.json"))
    assert [*map(predict, csv.DictReader(io.StringIO(text)))] == predictions
    assert ("NA" in schema.columns[0].categories) == ("files.reader" not in changes)


def test_a_version_1_model_still_takes_na_as_missing_text():
    content = json.loads((SAMPLES / "formula_v1.model.json").read_text())
    content["columns"] = [{"name": "region", "categories": ["", "EU"], "fill": 0}]
    content["models"] = [{"expressions": ["(* 100 x0)"], "leaves": [], "error": 0}]
    Path("m.json").write_text(json.dumps(content | {"chosen": 1}))
    model, rows = bertgp_jax.load_model("m.json"), pd.DataFrame({"region": ["NA", "EU", None]})
    assert model.predict(rows).tolist() == [100, 0, 100]
    assert [*map(exported(model), rows.to_dict("records"))] == [100, 0, 100]


def test_a_version_2_model_opens_with_its_unit_and_its_missing_words():
    model = bertgp_jax.load_model(SAMPLES / "formula_v2.model.json")
    rows = pd.DataFrame({"h": [4.0, 4.0], "site": ["NA", "?"]})
    assert model.predict(rows).tolist() == [4, 5] and model.unit == "s/m^0.5"


def test_a_category_that_pandas_has_lost_is_no_silent_zero():
    text = "region,y\nNA,1\nEU,2\n"
    model = Model(examples_of(*table_of(text)).schema, (Expression("x1"),))
    lost = pd.read_csv(io.StringIO(text))
    for predict, given in ((model.predict, lost), (exported(model), dict(lost.iloc[0]))):
        with pytest.raises(ValueError, match="keep_default_na=False"):
            predict(given)
    assert model.predict(pd.read_csv(io.StringIO(text), keep_default_na=False)).tolist() == [1, 0]


def test_na_is_a_class_among_words_and_missing_among_numbers():
    assert table_of("x,y\n1,EU\n2,NA\n3,APAC\n").target.classes == ("APAC", "EU", "NA")
    with pytest.warns(bertgp_jax.InputWarning, match="left out 1 rows"):
        assert table_of("x,y\n1,1\n2,NA\n3,2\n", classes=True).target.classes == ("1", "2")


@pytest.mark.filterwarnings("ignore::bertgp_jax.InputWarning")
def test_all_questions_come_at_once_and_their_remedies_settle_them():
    rows = [
        f"id{i},town {i % 60},{i} kg,{'Red' if i else 'red'},{i or 'x'},{'ab?'[i % 3]}"
        for i in range(120)
    ]
    text = "\n".join(["id,home town,mass,colour,n,y", *rows])
    with pytest.raises(InputError) as caught:
        table_of(text)
    asked = str(caught.value).splitlines()
    causes = [
        "'?' a class",
        "60 values",
        "amounts such as '0 kg'",
        "nearly the 'red'",
        "not a number",
    ]
    assert all(cause in question for cause, question in zip(causes, asked, strict=True))
    changes = {"table.nominal": [], "table.missing": []}
    for question in asked:
        (first,) = shlex.split(re.search(r"--\w+=('.*?'|\w+)", question)[0])
        changes[f"table.{first[2:].partition('=')[0]}"].append(first.partition("=")[2])
    examples = examples_of(*table_of(text, **changes))
    assert examples.target.classes == ("a", "b")
    assert [len(column.categories) for column in examples.schema.columns] == [0, 40, 80, 2, 80]


@pytest.mark.filterwarnings("ignore:.*left out the totals")
def test_a_last_row_that_may_be_data_is_not_dropped_as_totals():
    with pytest.raises(InputError, match="line 4: the last row says 'Total', but does not hold"):
        table_of("brand,x,y\nShell,1,5\nAral,2,6\nTotal,7,2\n")


@pytest.mark.filterwarnings("ignore::bertgp_jax.InputWarning")
def test_predict_asks_about_a_value_that_is_nearly_the_models(capsys):
    Path("new.csv").write_text("size,colour\n1,Red\n")
    words = ["predict", str(SAMPLES / "formula_v1.model.json"), "new.csv"]
    assert main(words) == 2
    assert "nearly the 'red' of the model. Spell them alike, or give --nominal=colour" in (
        capsys.readouterr().err
    )
    assert main([*words, "--nominal=colour"]) == 0


@pytest.mark.parametrize("header", ["a b y", "# a  b  y", 'a "b" "y"'])
def test_columns_parted_by_spaces(header):
    frame, target, *_ = table_of(f"{header}\n1.5 2 3\n  4   5e0 6\n")
    assert (frame.names, np.c_[*frame.values, target.values].tolist()) == (
        ["a", "b"],
        [[1.5, 2, 3], [4, 5, 6]],
    )
    with pytest.raises(InputError, match="line 3: the row has 2 cells between spaces"):
        table_of(f"{header}\n1 2 3\n4 5\n")


def test_too_many_columns_are_refused_before_their_cells_are_read():
    names = [f"c{i}" for i in range(MAX_INPUTS + 1)]
    with pytest.raises(InputError, match=r"^data.csv, line 1: it has 16,385 columns"):
        table_of(",".join([*names, "y"]) + "\n" + "#REF!," * len(names) + "1\n")


def test_a_named_column_has_a_limit_of_categories_too():
    with pytest.raises(InputError, match="1,001 categories; the limit is 1,000"):
        examples_of(frame_of(np.arange(1001)[:, None]), Target(np.ones(1001)), nominal=[0])


@pytest.mark.filterwarnings("ignore:.*beyond the header")
def test_a_workbooks_column_without_a_heading_is_asked_about():
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2], [3, 4, 5]):
        book.active.append(row)
    book.save("data.xlsx")
    with pytest.raises(InputError, match=r"line 3: column 3 has no .* --ignore='column 3'"):
        table_of("", **{"files.train": "data.xlsx"})
    changes = {"files.train": "data.xlsx", "table.ignore": "column 3"}
    assert table_of("", **changes).frame.names == ["x"]


def test_count_words_have_a_dimension_of_their_own():
    words = ["m", "pcs", "units", "Items/h", "pts", "[pins]", "€", "EUR"]
    bases, found = units.dimensions(words)
    named = [{base: x for base, x in zip(bases, own, strict=True) if x} for own in found]
    assert named == [
        *({"length": 1}, {"count": 1}, {"count": 1}, {"count": 1, "time": -1}),
        *({"points": 1}, {"pins": 1}, {"EUR": 1}, {"EUR": 1}),
    ]
    assert units.dimensions(["pcs"], as_pint=True) == units.dimensions(["m"])


@pytest.mark.parametrize("unit", ["C", "F", "Nm", "kg/T", "Ns", "pins", "Kg", "cats"])
def test_an_ambiguous_unit_is_asked_about(unit):
    with pytest.raises(InputError, match=rf"the unit '{unit.rpartition('/')[2]}' .* write"):
        units.dimensions([unit])


@pytest.mark.filterwarnings("error")
def test_everyday_units_raise_no_question():
    words = (
        "ms mm km kWh hrs mins lbs kgs mph psi hPa degC °F K A mA µm litres days ha ft ppm mAh GB"
    )
    assert len(units.dimensions([*words.split(), "mmHg", "sqm"])[1]) == 26


@pytest.mark.parametrize(
    ("formula", "given", "said"),
    [
        ("2 * sqrt(x0)", ["m", "m", "s"], "2 * sqrt(a), where 2 is in s/m^0.5"),
        ("x0 * x1 / 4 + 1", ["kg", "m", "J"], "a * b / 4 + 1, where a factor of 1 is in J/kg/m"),
        ("3 * (x0 + x1)", ["km", "m", "h"], "3 * (a + b), where 3 is in length^-1 × time"),
        ("3.6 * x0 / x1", ["m", "s", "km/h"], "3.6 * a / b"),
    ],
)
def test_a_factors_unit_is_shown(formula, given, said):
    primitives = Primitives(("x0", "x1"), PRIMITIVES.functions)
    rule, frame = read(primitives, formula), frame_of(pd.DataFrame({"a": [1], "b": [2]}))
    unit = units.factor_unit(primitives, given, rule)
    assert str(Model(examples_of(frame, Target(np.ones(1))).schema, (rule,), unit=unit)) == said


def test_the_scale_of_weights_is_no_evidence():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=(30, 2)), rng.uniform(size=30)

    def merged(x, y, weights=None):
        return examples_of(frame_of(x), Target(y, weights=weights)).merged()

    plain, uneven = merged(x, y), rng.choice([4.0, 100.0], 30)
    for weight in (4.0, 4.0001, 1e-3):
        own = merged(x, y, np.full(30, weight))
        assert (own.target.weights, own.target.price) == (None, plain.target.price)
        assert (own.inputs == plain.inputs).all()
    assert merged(x, y, uneven).target.evidence == 30
    assert merged(x.repeat(3, axis=0), y.repeat(3)).target.evidence == 30  # copies
    assert merged(x.round(), y.round()).target.evidence == 30  # equal, but each observed


def test_a_runs_commands_keep_to_its_own_columns_and_rows(capsys):
    shutil.copytree(SAMPLES / "table_run_v2", ".", dirs_exist_ok=True)
    table = pd.read_csv("data.csv")

    def outcome(*words):
        return main([*words, "--rules=run"]), "".join(capsys.readouterr())

    code = outcome("export")
    assert "row['length']" in code[1]
    table.assign(new=range(len(table), 0, -1))[["new", *table.columns[::-1]]].to_csv("data.csv")
    own = ["--config=decision_tree", "--train=data.csv", "--target=kind"]
    for words in ([], own):
        assert main(["evaluate", "--rules=run", "--json", *words]) == 0
        assert json.loads(capsys.readouterr().out)["f1_error"] == 0
    assert "was made with seed=0" in outcome("evaluate", "--config.seed=1")[1]
    table.iloc[::-1].to_csv("data.csv", index=False)
    for words in (["evaluate"], ["evaluate", *own], ["explain"]):
        status, said = outcome(*words)
        assert status == 2 and "have changed since the run" in said
    Path("data.csv").unlink()
    assert outcome("export") == code
    assert json.loads(outcome("export", "--format=json")[1])["terminals"] == {"x0": "length"}
