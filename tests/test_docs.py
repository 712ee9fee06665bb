import re
import subprocess
import sys
from pathlib import Path

import pytest

import bertgp_jax

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.slow
def test_the_example_of_a_method_runs(capsys):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.S
    )
    exec(code, {})
    assert 0 < float(capsys.readouterr().out) < float("inf")


@pytest.mark.slow
def test_the_example_of_a_dispatcher_runs(capsys, monkeypatch):
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/foresight.md").read_text("utf-8"), re.S
    )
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
