import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.runs.attention import champion_attention
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.sweeps.plan import cells_of
from tests.toy import REGRESSION

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL_RUN = {"generations": 2, "population_size": 8, "elites": 1, "trees.max_nodes": 7}
SMALL_RUN |= {"test_instances": 2, "screening.situations": 3}
SMALLER = {
    'bertgp.jobshop.problem("HH")': "small",
    "gp(shop": "gp(shop, population_size=10, max_nodes=3",
    "generations=50": "generations=2",
    "key(0), 51)": "key(0), 3)",
    'evaluate(rules, "HH")': 'evaluate(rules, "HH", instances=2, jobs=12)',
    'get_config("knn_gp:HH")': f'get_config("gp:cartpole", {SMALL_RUN})',
}


def python_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def run_small(page, problem):
    """Runs a page's Python as one program on a small problem, and gives its variables."""
    code, variables = "\n".join(python_of(page)), {"small": problem}
    for usual, small in SMALLER.items():
        code = code.replace(usual, small)
    exec(code, variables)
    return variables


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.slow
def test_the_readmes_loop_runs(capsys):
    shop = bertgp_jax.jobshop.problem("HH", jobs=12, situations=3, terminals=["PT", "WIQ"])
    found = run_small("README.md", shop)
    assert len(found["rules"]) == 2 and np.isfinite(found["info"]["encoder_loss"])
    assert 0 <= float(capsys.readouterr().out.split()[-1]) < float("inf")


@pytest.mark.slow
def test_the_librarys_page_runs(tmp_path, monkeypatch):
    board = mock.MagicMock()  # tensorboardX is no dependency
    monkeypatch.setitem(sys.modules, "tensorboardX", board)
    monkeypatch.chdir(tmp_path)
    found = run_small("docs/library.md", REGRESSION)  # a shop is slow to compile
    assert found["curves"].shape == (2, 3, 2) and np.isfinite(found["curves"]).all()
    assert np.isfinite(found["info"]["encoder_loss"]).all()
    _, info = jax.eval_shape(lambda: found["evolve"](found["changed"], jax.random.key(0)))
    assert info["best"].shape == (2,)
    last = bertgp_jax.Result.load("runs/watched").history[-1]
    found["writer"].add_scalar.assert_any_call("mean_nodes", pytest.approx(last["mean_nodes"]), 2)


@pytest.mark.slow
def test_the_outside_simulator_evolves_a_better_rule_than_first_come_first_served(capsys):
    runpy.run_path(str(ROOT / "examples/outside_simulator.py"))["main"](3, 20)
    first_come, _, evolved = (float(x.split()[0]) for x in capsys.readouterr().out.splitlines())
    assert evolved < first_come


@pytest.mark.slow
def test_the_multitask_example_exchanges_subtrees_at_equal_simulations(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/multitask.py"))["main"](
        tmp_path, 1, generations=3, small=True
    )
    assert "(too few seeds)" in capsys.readouterr().out
    runs = bertgp_jax.report(tmp_path, figures=False).runs
    assert [(x["scenario"], x["simulations"]) for x in runs] == [("HH", 400), ("LL", 400)] * 2
    files = sorted(tmp_path.glob("runs/*/*/*/*/recorded.json"))
    curves = [[x["mean_nodes"] for x in json.loads(file.read_text())["curve"]] for file in files]
    assert curves[0][0] == curves[2][0] and curves[0] != curves[2]  # alike until the first exchange


@pytest.mark.slow
def test_the_page_on_other_methods_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(python_of("docs/learners.md"))
    exec(code, found := {})
    assert found["total"] == found["rules_own"] > 0
    assert "| my policy " in (tmp_path / "runs/learners/report/report.md").read_text("utf-8")


@pytest.mark.slow
def test_the_own_encoder_trains_shows_its_attention_and_can_be_swept(tmp_path):
    config = bertgp_jax.get_config(f"{ROOT}/examples/own_encoder.py:cartpole", SMALL_RUN)
    last = bertgp_jax.run(config, tmp_path, progress=False).history[-1]
    assert np.isfinite(last["encoder_loss"])
    assert len(champion_attention(tmp_path).scores) == last["champion_nodes"]
    plan = bertgp_jax.Sweep(methods={"own": config}, grid={"pooling.width": [8, 32]}, seeds=1)
    assert [resolve(x.config()).recipe.encoder_module.width for x in cells_of(plan)] == [8, 32]


@pytest.mark.slow
def test_the_example_of_a_method_runs(capsys):
    (code,) = python_of("docs/extending.md")
    exec(code, {})
    assert 0 < float(capsys.readouterr().out) < float("inf")


@pytest.mark.slow
def test_the_example_of_a_dispatcher_runs(capsys, monkeypatch):
    (code,) = python_of("docs/foresight.md")
    monkeypatch.chdir(ROOT)
    exec(code, {})
    assert capsys.readouterr().out.startswith("sequencing A laser\nA ")


@pytest.mark.slow
def test_the_tutorial_of_an_experiment_runs_as_written(tmp_path):
    page = (ROOT / "docs/experiment.md").read_text("utf-8")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    command = f'bertgp() {{ "{sys.executable}" -m bertgp_jax "$@"; }}\n'
    subprocess.run(["bash", "-ec", command + script], cwd=tmp_path, check=True)
    report = (tmp_path / "runs/paper/report/report.md").read_text("utf-8")
    assert all(f"| {row} " in report for row in ("ε-lexicase", "CT + WATC", "EA + ATC"))
    assert "U=0.9 " in (tmp_path / "runs/paper/retest/retest.md").read_text("utf-8")
    assert "## Hypervolume" in (tmp_path / "runs/fronts/report/report.md").read_text("utf-8")


def test_the_citation_is_of_this_version():
    assert f"\nversion: {bertgp_jax.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
