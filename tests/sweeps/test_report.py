"""Reports on a grid. Its runs are copies of the stored one, with invented results."""

import csv
import itertools
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning, Sweep
from bertgp_jax.cli.main import main
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.loading import flatten
from bertgp_jax.sweeps import store, testing
from bertgp_jax.sweeps.config import get_sweep
from bertgp_jax.sweeps.finished import read_sweep
from bertgp_jax.sweeps.plan import cells_of
from tests.own import EXAMPLES
from tests.runs.test_stored_formats import RUN, SAMPLES

GRID = {"shop.utilisation": (0.8, 0.9), "objective": ("mean_flowtime", "max_tardiness")}
PLAN = Sweep(
    methods={"plain": "gp", "50% $δ_1 & <b>": "gp"},
    grid=GRID | {"elites": (1, 2)},
    settings={"test_instances": 5, "shop.jobs": 12, "generations": 1},
)
RULES = "PT", "(+ PT (* PT SLACK))"


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def invented(path, plan, seeds=6, **more):
    """Each later method is better by 10, whatever the seed."""
    entries, cells = [], cells_of(plan)
    for cell, seed in itertools.product(cells, range(seeds)):
        run = shutil.copytree(SAMPLES / "sweep_v1" / RUN, path / cell.path(seed))
        config = cell.config()
        config.objective = config.objective or "total_tardiness"
        place = [*dict.fromkeys(x.method for x in cells)].index(cell.method)
        result = {"test_objective": 100 - 10 * place + seed, "objective": config.objective}
        result |= {"routing": RULES[0], "sequencing": RULES[seed % 2]}
        result |= {key: make(place) for key, make in more.items()}
        edit(run / "config.json", lambda x, c=config: x.update(config=c.to_dict()))
        edit(run / "result.json", lambda x, r=result: x.update(r))
        entries.append(store.Entry(cell.method, cell.problem, seed, cell.path(seed)))
    store.add_to_manifest(path, entries)
    return path


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return invented(tmp_path_factory.mktemp("grid"), PLAN)


def lines(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def table(path):
    return [*csv.DictReader(path.read_text("utf-8").splitlines())]


def test_headings_hold_only_what_varies_under_the_users_names(grid):
    names = {"shop.utilisation": "U", "max_tardiness": "Tmax", "elites=2": "two", "plain": "GP"}
    made = bertgp_jax.report(grid, names=names, reference="GP, two", figures=False)
    objectives, loads, first, second, *_ = lines(made.text)
    assert [heading.strip("- ") for heading in objectives] == ["mean flowtime"]
    assert loads == ["method", "U=0.8", "U=0.9"]
    assert first == ["GP, elites=1", *["102.50 (1.87) (+)"] * 2]
    assert second == ["GP, two", *["92.50 (1.87)"] * 2]
    ends = [line[:1] + line[-2:] for line in lines(made.text)]  # the second block has the totals
    assert ["GP, elites=1", "4/0/0", "4.00"] in ends
    assert ["50% $δ_1 & <b>, two", "0/0/4", "1.00"] in ends
    assert "Throughout: scenario=HH; shop.jobs=12; test_instances=5." in made.text
    assert made.reference == "plain elites=2" and made.summary[0]["nodes"] == 4
    assert made.summary[0]["nodes_sd"] == pytest.approx(np.std([2, 6] * 3, ddof=1))


def test_runs_have_a_column_for_each_axis(grid):
    bertgp_jax.report(grid, figures=False)
    rows = table(grid / "report/runs.csv")
    keys = ("base_method", "elites", "scenario", "shop.utilisation", "objective")
    found = {tuple(row[key] for key in keys) for row in rows}
    assert found == {
        *itertools.product(PLAN.methods, "12", ["HH"], ["0.8", "0.9"], GRID["objective"])
    }


def test_the_main_table_names_the_best_hand_made_rule_and_the_others_stand_apart(tmp_path):
    plan = Sweep(methods={"GP": "gp"}, settings={**PLAN.settings, "shop.jobs": 40})
    invented(tmp_path, plan, named_rules=lambda place: {"weak": 9000.0, "less weak": 8000.0})
    assert lines(bertgp_jax.report(tmp_path, figures=False).text)[2:4] == [
        ["best hand-made rule", "8000.00 (+)", "1/0/0"],
        ["its name", "less weak"],
    ]
    given = {
        "evolved": ("GENERAL", "GENERAL"),
        "typed": ("CT", "PT + SLACK"),
        "old": ("EA", "fifo"),
    }
    made = bertgp_jax.report(tmp_path, rules=given, figures=False)
    values = {row["rule"]: float(row["test_objective"]) for row in table(made.folder / "rules.csv")}
    assert max(values["evolved"], values["typed"]) < values["old"] < values["less weak"]
    main_table, rules = (made.folder / "report.md").read_text("utf-8").split("\n## ")[1:3]
    assert re.search(r"its name +\| +old ", main_table) and "evolved" not in main_table
    assert all(f"| {label} " in rules for label in (*given, "weak", "less weak"))


def test_an_axis_can_change_sides(grid):
    made = bertgp_jax.report(grid, scenarios=["elites"], figures=False)
    assert [len({row[key] for row in made.summary}) for key in ("method", "problem")] == [2, 8]
    assert {row["runs"] for row in made.summary} == {6} and made.rankings["problems"].blocks == 8
    assert max(map(len, made.text.split("\n\nMean")[0].splitlines())) <= 100
    with pytest.warns(InputWarning, match="not tested alike"):
        bertgp_jax.report(grid, methods=["objective"], figures=False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "--scenarios=elite"], "did you mean 'elites'"),
        (["report", "--scenarios=elites", "--methods=elites"], "cannot be both"),
        (["report", "--rename=shop.utilization=U"], "did you mean 'shop.utilisation'"),
        (["report", "--rename=0.8=0.9"], "would both be named"),
        (["report", "--rename=U"], "OLD=NEW"),
        (["report", "--rule=CT"], "give a rule for routing and for sequencing"),
        (["report", "--rule=CT;ATV"], "the rule CT + ATV on HH"),
        (["report", "--rule=plain elites=1=CT;SPT"], "both a method and a given rule"),
        (["report", "--metric=bets"], "did you mean 'best'"),
        (["report", "--width=0"], "2..20 inches"),
        (["retest", "--grid=elites=3"], "changes no test"),
        (["retest", "--grid=shop.utilization=1"], "did you mean 'shop.utilisation'"),
        (["retest", "--grid=scenario="], "must be a list"),
    ],
)
def test_mistakes_are_named(words, message, grid, capsys):
    assert main([*words, str(grid)]) == 2 and message in capsys.readouterr().err


def on_test_set(rules, **changes):
    config = bertgp_jax.get_config("gp", dict(PLAN.settings) | changes)
    return bertgp_jax.evaluate(config, *rules).objectives[config.objective]


def test_given_rules_are_rows_without_runs_and_are_tested_once(tmp_path, monkeypatch):
    invented(tmp_path, Sweep(methods={"GP": "gp"}, grid=GRID, settings=PLAN.settings))
    store.add_to_manifest(tmp_path, [], store.Extras({"ours": ["CT", "EDD"]}, {"ours": "EDD"}))
    made = bertgp_jax.report(tmp_path, figures=False)
    *_, row = made.summary
    expected = on_test_set(("CT", "EDD"), objective="max_tardiness", **{"shop.utilisation": 0.9})
    assert (row["method_name"], row["runs"], row["mean"]) == ("EDD", 0, pytest.approx(expected))
    assert (row["p"], row["a12"], row["mark"]) == (2 / 2**6, 0, "−") and len(made.runs) == 24
    monkeypatch.setattr("bertgp_jax.tasks.evaluator.TestSet.table", None)
    assert bertgp_jax.report(tmp_path, figures=False).summary[-1] == row


def test_a_retest_gives_training_by_test_scenario(tmp_path):
    invented(tmp_path, Sweep(methods={"GP": "gp"}, grid=GRID, settings=PLAN.settings), seeds=2)
    own = bertgp_jax.retest(tmp_path, {"shop.utilisation": [0.9]}, progress=False)
    assert lines(own.text)[1] == ["trained on", "mean flowtime", "max tardiness"]
    assert lines(own.text)[2][0] == "mean flowtime, utilisation=0.8" and len(own.summary) == 8
    changes = {"objective": "mean_flowtime", "shop.utilisation": 0.9}
    values = [on_test_set((RULES[0], rule), **changes) for rule in RULES]
    assert own.summary[0]["mean"] == pytest.approx(np.mean(values)) != values[0]
    assert len(table(tmp_path / "retest/runs.csv")) == 16


def test_a_retest_needs_the_plug_ins_of_the_task_but_not_of_the_search(tmp_path):
    own = bertgp_jax.get_config(SAMPLES / "plugins_v1.py")
    invented(tmp_path, Sweep(methods={"GP": "gp"}, settings=PLAN.settings), seeds=1)
    (path,) = tmp_path.glob("runs/*/*/*/config.json")
    names = ["SearchMethod mine 0", *(f"{plugins.label(each)} 0" for each in own.plugins)]
    edit(path, lambda x: x["config"].update(plugins=names))
    with pytest.raises(InputError, match=r"plug-in Terminal RDD: give .* --plugins"):
        bertgp_jax.retest(tmp_path)
    files = {"files.test": [str(SAMPLES.parents[1] / "examples/orders.csv")]}
    made = bertgp_jax.retest(tmp_path, files, plugins=[SAMPLES / "plugins_v1.py"], progress=False)
    plan = bertgp_jax.schedule(files["files.test"][0], "PT", "PT")
    assert made.summary[0]["mean"] == pytest.approx(plan.objectives["total_tardiness"])


def test_fronts_get_their_hypervolume_and_igd(tmp_path):
    def front(place):
        points = [[(2, 9), (4, 5)], [(1, 9), (2, 3), (5, 1)]][place]
        usual = {"point": 1, "complexity": 2, "test_objective": 1, "routing": "", "sequencing": ""}
        return [usual | {"makespan": x, "share_tardy": y} for x, y in points]

    names = ["makespan", "share_tardy"]
    plan = Sweep(
        methods={"A": "gp", "B": "gp"},
        settings={"objectives": names, "pareto.method": "nsga2", "generations": 1},
    )
    invented(tmp_path, plan, seeds=4, front=front, objectives=lambda place: names)
    first, second = bertgp_jax.report(tmp_path).summary
    # B's points lead, and scale to (0, 1), (1/4, 1/4) and (1, 0); A's to (1/4, 1) and (3/4, 1/2).
    assert second["hypervolume"] == pytest.approx((0.025 + 0.75 * 0.85 + 0.11) / 1.21)
    assert first["hypervolume"] == pytest.approx((0.05 + 0.35 * 0.6) / 1.21)
    assert (first["igd"], second["igd"]) == (pytest.approx((0.25 + 2 * 0.3125**0.5) / 3), 0)
    text = (tmp_path / "report/report.md").read_text("utf-8").partition("## Hypervolume")[2]
    assert "(+) | 1/0/0" in text[:300] and (tmp_path / "report/fronts.pdf").exists()


@pytest.mark.slow
def test_figures_have_a_columns_width_and_the_latex_compiles(grid, tmp_path):
    folder = bertgp_jax.report(shutil.copytree(grid, tmp_path / "sweep"), metrics=["median"]).folder
    axes = ("generations", "simulations", "seconds")
    names = {
        "boxes",
        "terminals",
        *(f"{x}_{y}" for x in ("curves", "sizes", "metric_median") for y in axes),
    }
    for name in names:
        assert 'width="244.8pt"' in (folder / f"{name}.svg").read_text("utf-8")
    assert "<!-- plain, elites=2 -->" in (folder / "boxes.svg").read_text("utf-8")
    assert "<!-- mean uses -->" in (folder / "terminals.svg").read_text("utf-8")
    uses = [[*row.values()][2:] for row in table(folder / "terminals.csv")[:3]]
    assert uses == [
        ["routing", "PT", "1", "1"],
        ["sequencing", "PT", "1.5", "1"],
        ["sequencing", "SLACK", "0.5", "0.5"],
    ]
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    paper = r"\documentclass{article}\begin{document}\input{tables}\end{document}"
    (folder / "paper.tex").write_text(paper)
    for name in ("paper", "report"):
        words = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", name]
        log = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace")
        assert log.returncode == 0, log.stdout
    assert "Overfull" not in log.stdout


def test_the_standard_grid_has_folders_that_name_what_it_varies():
    plan = get_sweep("standard", {"shop.jobs": "900"}, methods=["Mine=gp elites=3 reference="])
    cells = cells_of(plan)
    assert len({cell.problem for cell in cells}) == 12 and len(cells) == 36
    assert "/large-objective-mean_weighted_tardiness-utilisation-0.95-" in cells[-1].path(0)
    config = flatten(cells[-1].config())
    assert (cells[-1].method, config["elites"], config["shop.due_factor"]) == (
        "Mine",
        3,
        (1.5, 1.5),
    )
    task = bertgp_jax.runs.config.setup.resolve(cells[0].config()).task
    assert len({*map(task.read, plan.rules.values())}) == 13


def test_a_retest_on_files_keeps_to_the_runs_domain(tmp_path):
    invented(tmp_path, Sweep(methods={"GP": "gp:arcs"}, settings={"generations": 1}), seeds=1)
    (run,), _ = read_sweep(tmp_path)
    fleet = {"arcs.depot": "Depot", "arcs.vehicles": 3, "arcs.capacity": 20}
    setup = testing.Tester(tmp_path).setup(run, fleet | {"files.test": [EXAMPLES / "streets.csv"]})
    assert (setup.task.title, len(setup.task.tested.streets)) == ("streets", 15)
