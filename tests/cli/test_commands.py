import csv
from pathlib import Path

import jax
import pytest

from bertgp_jax.cli.main import main
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.runs.store import checkpoint

EXAMPLES = Path(__file__).parents[2] / "examples"
ORDERS = """job,operation,machine,time,release,due,weight
=A1,1,Saw 10,2.5,0,2,3
=A1,1,Saw 9,2.5,0,2,3
late,7,Saw 10,0.1,1,9,1
"""
RULES = ["--routing=ET", "--sequencing=spt"]


@pytest.fixture(autouse=True)
def in_a_folder_with_orders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text(ORDERS)


def test_schedule(output):
    printed = output("schedule", "orders.csv", *RULES, "--out=plan.csv")
    assert Path("plan.csv").read_text().splitlines() == [
        "job,operation,machine,start,end",
        "'=A1,1,Saw 10,0,2.5",
        "late,7,Saw 10,2.5,2.6",
    ]
    assert (printed["makespan"], printed["total_weighted_tardiness"]) == (2.6, 1.5)


def test_evaluate_reads_rule_files_and_counts_instances(output):
    Path("rules.txt").write_text("routing (+ PT (+ WIQ (Max 0 (- 0 MWT))))\nsequencing SL")
    named = output("evaluate", "--routing=CT", "--sequencing=MS", "--instances=7")
    written = output("evaluate", "--config", "knn_gp:HH", "--rules=rules.txt", "--instances=7")
    assert [named[key] for key in OBJECTIVES] == [written[key] for key in OBJECTIVES]
    assert named["total_tardiness"] == pytest.approx(120 * named["mean_tardiness"])
    assert (named["instances"], named["scenario"]) == (7, "HH")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "required"),
        (["run"], "--workdir"),
        (["run", "--workdir=x", "--config=bert"], "unknown preset 'bert'"),
        (["run", "--workdir=x", "--config=absent.py:HH"], "absent.py: no such config file"),
        (["run", "--workdir=x", "--config.sed=1"], "did you mean 'seed'"),
        (["run", "--workdir=x", "--config.seed"], "needs a value"),
        (["run", "--workdir=orders.csv"], "cannot use it as a folder"),
        (["evaluate", "--routing=(+ PT)", "--sequencing=SPT"], "routing rule: '+' takes 2"),
        (["evaluate", "--routing=SPT", "--sequencing=SPT"], "SPT is not a routing rule"),
        (["evaluate", "--routing=CT"], "either both"),
        (["evaluate", "--rules=."], "no result.json"),
        (["evaluate", *RULES, "--instances=0"], "instances must lie in"),
        (["schedule", "absent.csv", *RULES], "absent.csv: No such file"),
        (["schedule", "orders.csv", *RULES, "--out=./orders.csv"], "would overwrite the input"),
    ],
)
def test_a_mistake_ends_with_status_2_and_one_line(words, message, capsys):
    with jax.no_tracing(True):
        assert main(words) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert message in error
    assert [path.name for path in Path().iterdir()] == ["orders.csv"]


@pytest.mark.slow
def test_parts_from_a_users_own_file_run_through_config(output):
    config = f"--config={EXAMPLES / 'own_parts.py'}"
    only_adopt = ["--config.rates.adopt=1"]
    only_adopt += [f"--config.rates.{name}=0" for name in ("crossover", "mutation", "reproduction")]

    def rules_after(generations):
        flags = [f"--config.generations={generations}", "--config.shop.jobs=30", *only_adopt]
        result = output("run", config, "--workdir=own", *flags)
        rows = list(csv.DictReader(Path("own/population.csv").read_text().splitlines()))
        return result, {(row["routing"], row["sequencing"]) for row in rows}

    (_, first), (result, last) = rules_after(0), rules_after(1)
    assert (result["scenario"], result["objective"]) == ("two_stages", "squared_tardiness")
    assert "RDD" in str(first) and "(mean " in str(first)
    assert last - first  # new pairs, but of old trees:
    assert all({pair[k] for pair in last} <= {pair[k] for pair in first} for k in (0, 1))
    assert len(checkpoint.load(Path("own/checkpoint.npz"))[1]["history"]) == 2

    own, edd = (
        output("evaluate", config, "--routing=CT", f"--sequencing={rule}", "--instances=9")
        for rule in ("(mean RDD RDD)", "EDD")
    )
    assert own["squared_tardiness"] == edd["squared_tardiness"] > 0
