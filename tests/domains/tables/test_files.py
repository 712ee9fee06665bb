"""Reading tables, model files and exports. Nothing here searches."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.main import main
from bertgp_jax.domains.tables.data.columns import Column, Schema, frame_of, schema_of
from bertgp_jax.domains.tables.data.examples import class_target
from bertgp_jax.domains.tables.formulas.finishing import Finisher
from bertgp_jax.domains.tables.models.model import Model, values_on
from bertgp_jax.genomes.expression import infix
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives

SAMPLES = Path(__file__).parents[2] / "samples"
PRIMITIVES = Primitives(("x0", "x1", "x2"), tuple(FORMULA_FUNCTIONS.values()))
ODD = 'a"""\'\\\n); raise SystemExit #$_{%'
SCHEMA = Schema((Column(ODD, None, 2.0), Column("kind", ("7", 'b"\\'))))
TABLE = pd.DataFrame({ODD: [0.0, -1.5, 3.0, 0.25], "kind": ["7", 'b"\\', "7", 'b"\\']})


def model_of(texts, classes=(), leaves=()):
    return Model(SCHEMA, tuple(read(PRIMITIVES, text) for text in texts), classes, leaves)


MODELS = [
    model_of(["log(x0) + sqrt(x0) * exp(x1) / x0 - if(x0, sin(x0), cos(x2)) + square(tanh(x0))"]),
    model_of(["x0 - 1"], (False, True)),
    model_of(["x0", "x2 - 0.5", "0.1"], (ODD, "b", "c")),
    model_of(["if(x0 - 0.1, if(x1 - 0.5, 0, 1), 2)"], (3, 4), ((1.0, 0.0), (0.4, 0.6), (0.7, 0.3))),
]


@pytest.mark.parametrize("model", MODELS)
def test_exports_compute_the_model_and_keep_names_as_text(model):
    python, algebra, rows = {}, {}, TABLE.to_dict("records")
    exec(model.export("python"), python)
    exec(model.export("sympy"), algebra)
    expected = model.outputs(TABLE)
    assert np.array([python["outputs"](row) for row in rows]) == pytest.approx(expected)
    assert [python["predict"](row) for row in rows] == pytest.approx(model.predict(TABLE).tolist())
    for inputs, outputs in zip(SCHEMA.encode(frame_of(TABLE)), expected, strict=True):
        given = {
            algebra[t]: sympy.Rational(x)
            for t, x in zip(SCHEMA.inputs, inputs, strict=True)
            if t in algebra
        }
        assert [float(each.subs(given)) for each in algebra["outputs"]] == pytest.approx(outputs)
    for line in model.export("graphviz").splitlines():
        assert '"' not in re.sub(r'"(\\.|[^"\\])*"', "", line) and "raise" not in line.split('"')[0]
    latex = re.sub(r"\\.", "", model.export("latex").splitlines()[-1]).replace("$>$", "")
    assert latex.count("{") == latex.count("}") and not set(latex) & set("$%#_")


def test_finishing_drops_what_is_negligible_and_shortens_constants():
    inputs = np.random.default_rng(0).uniform(1, 2, (50, 2))
    finisher = Finisher(values_on(inputs), inputs[:, 0] - 2.5 * inputs[:, 1], False)
    draft = read(
        PRIMITIVES, "1.00000002 * x0 + x1 * -2.50000003 * cos(0) + 0.00000001 * sin(x1) + 3e-8"
    )
    assert infix(finisher.shortened(draft)) == "x0 - 2.5 * x1"


@pytest.mark.parametrize(
    ("other", "alike"), [("Red", True), ("red.", True), ("\uff52ed", True), ("red+", False)]
)
def test_labels_spelled_nearly_alike_stay_apart_with_a_warning(other, alike):
    labels = np.array(["red", other, "blue", "red"], object)
    with warnings.catch_warnings(record=True, action="always") as caught:
        [column] = schema_of(frame_of(pd.DataFrame({"colour": labels}))).columns
        target = class_target(labels)
    assert set(column.categories) == set(target.classes) == {"red", other, "blue"}
    owners = [str(each.message).partition(" has both ")[0] for each in caught]
    assert owners == (["the column 'colour'", "the target"] if alike else [])


def test_version_1_models_open_and_predict_the_same():
    """Add samples; never edit them."""
    rows = pd.DataFrame({"size": [1.0, 4.0, None], "colour": ["red", "blue", "red"]})
    with pytest.warns(bertgp_jax.InputWarning, match="missing values of 'size'"):
        found = {
            kind: bertgp_jax.load_model(SAMPLES / f"{kind}_v1.model.json").predict(rows).tolist()
            for kind in ("formula", "tree")
        }
    assert found == {"formula": pytest.approx([5, 8, 9]), "tree": ["red", "large", "red"]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "needs a newer"),
        ({"chosen": 9}, "no model '9' on its front of 3"),
        ({"columns": [{"fill": 1}]}, "missing required field `name`"),
        ({"classes": "abc"}, "Expected `array`"),
        ({"models": [{"expressions": ["x0"], "leaves": [[1, 0, 0]], "error": 0}] * 3}, "damaged"),
        (
            {"models": [{"expressions": ["__import__('os')"], "leaves": [[1]], "error": 0}] * 3},
            "unknown function",
        ),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change, cause):
    content = json.loads((SAMPLES / "tree_v1.model.json").read_text()) | change
    (tmp_path / "m.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"m.json: .*{cause}"):
        bertgp_jax.load_model(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a,why\n1,2\n", [], "line 1: unknown column 'y'"),
        ("a,a,y\n1,2,3\n", [], "line 1: several columns are named 'a'"),
        ("a,y\n", [], "no rows under the header"),
        ("a,y\n1,2\n2,3\n3O,4\n", [], "line 4: '3O' in column 'a' is not a number"),
        ("a,y\n1,2\n2,3\ninf,4\n", [], "line 4: 'inf' in column 'a' is not a number"),
        ("a,y\n1,\n2,NA\n", [], "'y' is empty"),
        ("a,y\n1,u\n2,u\n3,u\n", [], "only one class"),
        ("a,y\n1,u\n2,v\n", ["--task=regression"], "line 2: 'u' in column 'y' is not a number"),
        ("y\n1\n2\n", [], "no column but the target"),
        ("a,y\n1,2\n", [], "at least 2 rows"),
        ("a,y\n1,2\n2,3\n", ["--out=data.csv"], "would overwrite the input"),
        ("a,y\n1,2\n2,3\n", ["--out=no/such.json"], "cannot write"),
        ("a,y\n1,2\n2,3\n", ["--held-out=1"], "must lie in 0..0.9"),
        ("a,y\n1,2\n2,3\n", ["--max-nodes=9999"], "max_nodes must lie in 3..190"),
    ],
)
def test_fit_names_a_mistake_and_writes_nothing(tmp_path, monkeypatch, capsys, text, flags, cause):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(text)
    assert main(["fit", "data.csv", "--target=y", *flags]) == 2
    assert cause in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ("a title\n\nColour;size\nred;1,5\nblue;\n", 0, 'red,"1,5",6\nblue,,6'),
        ("size,colour,prediction\n1,red,x\n", 0, "prediction,prediction (new)\n1,red,x,5"),
        ("size,hue\n1,red\n", 2, "line 1: unknown column 'colour'"),
        ("size,colour\nbig,red\n", 2, "line 2: 'big' in column 'size' is not a number"),
    ],
)
def test_predict_reads_the_columns_that_it_needs(tmp_path, capsys, text, status, said):
    (tmp_path / "new.csv").write_text(text)
    assert (
        main(["predict", str(SAMPLES / "formula_v1.model.json"), str(tmp_path / "new.csv")])
        == status
    )
    assert said in "".join(capsys.readouterr())
