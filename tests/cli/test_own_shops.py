import csv
import datetime as dt
import json
import random
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.cli.main import main
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.planning import dispatching
from bertgp_jax.domains.jobshop.planning import planner as planning
from tests import reference

RULES = ["--routing=CT", "--sequencing=SPT"]
SMALL = ["--config.generations=2", "--config.population_size=8", "--config.elites=2"]
DATED = """job,operation,machine,time,release,due
=A1,1,</script><b>,90,2024-02-05 08:00,2024-02-05 09:00
$x^$,1,</script><b>,0.1,2024-02-05 08:10,2024-02-06
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_shops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dated.csv").write_text(DATED)
    Path("shops").mkdir()
    rng = random.Random(0)
    for n in range(4, 10):
        lines = [[n, 3, 2]]
        for job in reference.random_jobs(rng, n, 4 * n, 3, whole=True):
            steps = ([len(step), *np.ravel(step)] for step in job.operations)
            lines.append([len(job.operations), *(number for step in steps for number in step)])
        Path(f"shops/{n}.fjs").write_text("\n".join(" ".join(map(str, line)) for line in lines))


def test_dates_come_back_as_dates_and_ids_stay_text(output):
    flags = ["schedule", "dated.csv", *RULES, "--unit=minutes"]
    printed = output(*flags, "--out=plan.csv", "--gantt=plan.html")
    assert Path("plan.csv").read_text().splitlines()[1:] == [
        "'=A1,1,</script><b>,2024-02-05 08:00:00,2024-02-05 09:30:00",
        "$x^$,1,</script><b>,2024-02-05 09:30:00,2024-02-05 09:30:06",
    ]
    assert printed["late_jobs"] == [
        {"job": "=A1", "due": "2024-02-05T09:00:00", "end": "2024-02-05T09:30:00", "tardiness": 30}
    ]
    page = Path("plan.html").read_text("utf-8")
    data = json.loads(re.search('id="gantt-data">(.*?)</script>', page)[1])
    assert "<b>" not in page and data["machines"] == ["</script><b>"]

    output(*flags, "--out=plan.xlsx", "--gantt=plan.png")
    book = openpyxl.load_workbook("plan.xlsx")
    job, _, _, start, _ = book["schedule"][2]
    assert (job.value, job.data_type, start.value) == ("=A1", "s", dt.datetime(2024, 2, 5, 8))
    assert book["late jobs"]["D2"].value == 30
    assert Path("plan.png").read_bytes().startswith(b"\x89PNG")


def test_an_infeasible_schedule_is_never_returned(monkeypatch):
    def hasty(*arguments, real=planning.dispatched):
        return [(plan._replace(start=plan.start * 0), values) for plan, values in real(*arguments)]

    monkeypatch.setattr("bertgp_jax.domains.jobshop.planning.planner.dispatched", hasty)
    with pytest.raises(RuntimeError, match="infeasible"):
        bertgp_jax.schedule("dated.csv", "CT", "SPT", unit="minutes")


def test_queues_get_more_room_when_they_need_it(monkeypatch):
    expected = bertgp_jax.schedule("shops/9.fjs", "0", "SPT").operations
    monkeypatch.setattr(dispatching, "MAX_CELLS", 150)
    assert bertgp_jax.schedule("shops/9.fjs", "0", "SPT").operations == expected
    monkeypatch.setattr(dispatching, "MAX_CELLS", 3)
    with pytest.raises(InputError, match="the longest queue"):
        bertgp_jax.schedule("shops/9.fjs", "0", "SPT")


def test_no_makespan_of_the_public_instances_falls_below_its_bound(shared, output):
    folder = shared / "benchmarks"
    known = list(csv.DictReader((folder / "bounds.csv").read_text().splitlines()))
    sound = [row for row in known if row["lower_bound"]]
    printed = output("evaluate", *(folder / row["file"] for row in sound), *RULES)
    for row, found in zip(sound, printed["shops"], strict=True):
        jobs = read_shop(folder / row["file"]).jobs
        size = len(jobs), sum(len(job.operations) for job in jobs)
        assert size == (int(row["jobs"]), int(row["operations"]))
        assert 1 <= found["makespan"] / int(row["lower_bound"]) < 2, row["file"]
    with pytest.raises(InputError, match=r"line 11: .* damaged"):
        read_shop(folder / "HurinkEdata63.fjs")
    assert output("schedule", folder / "Fattahi_setup_01.fjs", "--steps=500")["makespan"] >= 70


@pytest.mark.slow
def test_training_on_files_with_a_validated_champion_and_a_given_rule(output, capsys):
    Path("out.stat").write_text("Tree 0:\n (- 0 (Max WKR PT))\nTree 1:\n (+ PT WIQ)\n")
    flags = ["run", "--config=knn_gp", "--workdir=run", *SMALL, "--rules=out.stat"]
    flags += ["--train", *(f"shops/{n}.fjs" for n in (4, 5, 6)), "--validation=shops/7.fjs"]
    flags += ["--test", "shops/8.fjs", "shops/9.fjs"]
    result = output(*flags)
    stored = json.loads(Path("run/config.json").read_text())["config"]
    assert stored["initial_rules"] == [["(+ PT WIQ)", "(- 0 (max WKR PT))"]]
    assert "SLACK" not in stored["trees"]["terminals"] and result["objective"] == "makespan"

    def makespans(pair, *numbers):
        shops = [read_shop(f"shops/{n}.fjs").jobs for n in numbers]
        ends = [reference.objectives(j, reference.simulate(j, 3, *pair))["makespan"] for j in shops]
        return pytest.approx(np.mean(ends))

    def table(name):
        rows = list(csv.DictReader(Path("run", name).read_text().splitlines()))
        return rows, [(row["routing"], row["sequencing"]) for row in rows]

    (metrics, champions), (_, last) = table("metrics.csv"), table("population.csv")
    champion, rivals = (result["routing"], result["sequencing"]), {*champions, *last}
    assert float(metrics[0]["best"]) == makespans(champions[0], 4, 5, 6)
    assert (
        float(metrics[0]["best"]) <= makespans(stored["initial_rules"][0], 4, 5, 6).expected + 1e-4
    )
    assert makespans(champion, 7) == min(makespans(pair, 7).expected for pair in rivals)
    assert result["test_objective"] == makespans(champion, 8, 9)
    assert result["simulations"] == 3 * 8 * 3 + len(rivals)

    Path("shops/4.fjs").write_text("1 1 1\n1 1 1 1")
    assert main(flags) == 2
    assert "files.digest was" in capsys.readouterr().err


@pytest.mark.slow
def test_training_on_a_history_starts_from_the_given_pair(output):
    book = Path(__file__).parents[2] / "examples" / "order_book"
    shop = [f"--history={book / 'orders.csv'}", f"--routings={book / 'routings.csv'}"]
    shop += ["--unit=hours", "--config.test_instances=6", "--config.validation_instances=0"]
    trivial = ["--config.trees.initial_depth=1,1", "--config.generations=0"]
    trivial += ["--config.population_size=12"]  # room for FIFO, which follows the general pairs
    rules = ["--routing=CT", "--sequencing=SLACK / 10 + PT"]
    result = output("run", "--config=gp", "--workdir=run", *SMALL, *trivial, *shop, *rules)
    assert all(x in Path("run/population.csv").read_text() for x in ("(+ (/ SLACK 10) PT)", "OWT"))
    found = output("evaluate", *shop, "--rules=run")
    assert result["test_objective"] == found["total_tardiness"] > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("schedule shops/4.fjs --routing=CT --sequencing=EDD", "reads SLACK, but the shop has no"),
        ("evaluate shops --routing=SL --sequencing=SPT", "routing rule: it reads SLACK"),
        ("run --train shops --objective=share_tardy", "share_tardy needs due dates"),
        ("run --train shops --config.trees.terminals=PT,SLACK", "has SLACK, but the shop has no"),
        ("run --train shops --config=gp:LL", "either the scenario LL or files"),
        ("run --train shops --config.shop.jobs=9", "shop.jobs does not apply to files"),
        ("run --train shops/4.fjs", "nothing to test on"),
        ("run --test shops", "nothing to train on"),
        ("run --history dated.csv --unit=h", "dated.csv: split by release time"),
        ("run --routing=BLK --sequencing=SPT", "initial routing rule has BLK"),
        ("run --config=gp:custom --config.shop.candidates=1,11", "candidates must be whole"),
        ("schedule dated.csv --rules=r --unit=weeks", "unknown unit 'weeks'"),
        ("schedule dated.csv --rules=r --columns=tme=x", "did you mean 'time'"),
        ("schedule dated.csv --rules=r --columns=due=Deadline", "unknown column 'Deadline'"),
        ("schedule dated.csv --rules=r --format=classic", "not a classic instance"),
        ("schedule dated.csv --rules=r --gantt=chart.gif", "is written as .html"),
        ("explain --rules=r --test shops", "give --validation too"),
        ("explain --rules=r --out=r", "must end in .html"),
        ("explain shops", "no result.json"),
        ("export --rules=r --out=r --format=json", "would overwrite"),
        ("export --rules=r --out=rules.c", "give --format"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(words, message, capsys):
    Path("r").write_text("routing CT\nsequencing SPT")
    before = set(Path().iterdir())
    assert main(words.split() + ["--workdir=x"] * words.startswith("run")) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert set(Path().iterdir()) == before


def test_without_test_files_some_are_held_apart():
    config = bertgp_jax.get_config("gp", {"files.train": "shops"})
    with pytest.warns(bertgp_jax.InputWarning, match="kept for it: 4.fjs, 9.fjs"):
        found = bertgp_jax.evaluate(config, "CT", "SPT")
    alone = bertgp_jax.schedule("shops/9.fjs", "CT", "SPT").objectives
    assert found.shops[1] == ("9.fjs", alone) and "total_tardiness" not in alone
