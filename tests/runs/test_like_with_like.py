"""Runs that are compared were made alike, and the API refuses what the commands refuse."""

import dataclasses
import json
import shutil

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning, Sweep, Terminal
from bertgp_jax.backend import clock
from bertgp_jax.cli.main import main
from bertgp_jax.domains.tables.data.columns import frame_of, schema_of
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.sweeps import store
from tests.golden.cases import SAMPLES
from tests.own import line, packing
from tests.runs.test_stored_formats import RUN, SETTINGS


@pytest.fixture
def sweep(tmp_path):
    return shutil.copytree(SAMPLES / "sweep_v1", tmp_path / "sweep")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"elites": 2}, "elites was 1"), ({"generations": 5}, "all the folder's")],
)
def test_further_seeds_must_have_the_first_ones_settings(change, message, sweep):
    plan = Sweep(methods={"quick": "quick"}, seeds=[2, 3], settings=SETTINGS)
    assert len(bertgp_jax.sweep(plan, sweep, dry_run=True).pending) == 2
    with pytest.raises(InputError, match=message):
        bertgp_jax.sweep(dataclasses.replace(plan, settings=SETTINGS | change), sweep)


def test_a_report_takes_no_mean_over_unlike_runs(sweep):
    other = shutil.copytree(sweep / RUN, sweep / RUN.replace("seed-0", "seed-1"))
    record = json.loads((other / "config.json").read_text())
    record["config"] |= {"seed": 1, "elites": 3}
    (other / "config.json").write_text(json.dumps(record))
    (entry,) = store.read_manifest(sweep)
    store.add_to_manifest(sweep, [entry._replace(seed=1, path=str(other.relative_to(sweep)))])
    with pytest.warns(InputWarning, match="differ in elites"):
        summary = bertgp_jax.report(sweep, figures=False).summary
    assert [(x["method"], x["runs"]) for x in summary] == [
        ("quick elites=1", 1),
        ("quick elites=3", 1),
    ]


def test_evaluate_gives_a_stored_run_its_own_test(sweep, capsys):
    record = json.loads((sweep / RUN / "config.json").read_text())
    record["config"]["scenario"] = "LL"
    (sweep / RUN / "config.json").write_text(json.dumps(record))
    words = ["evaluate", f"--rules={sweep / RUN}", "--instances=2"]
    assert main(words) == 0
    out, err = capsys.readouterr()
    assert "of LL" in out and not err
    assert main([*words, f"--config={sweep / RUN}"]) == 0
    assert capsys.readouterr().out == out


@pytest.fixture
def ticking(monkeypatch):
    """A plug-in under which a generation takes one second, and a compilation a hundred."""
    now = [0.0]
    monkeypatch.setattr(clock, "time", type("", (), {"perf_counter": lambda: now[0]}))

    class Ticking(bertgp_jax.SearchMethod):
        name, order = "ticking", 99

        def apply(self, recipe):
            return recipe.add(during=self.tick)

        def tick(self, run):
            now[0] += 1
            with clock.compiling():
                now[0] += 100 * (len(run.history) == 1)

    return Ticking


def test_compiling_is_off_the_clock_and_reported_apart(ticking):
    result = bertgp_jax.run(line(ticking, generations=99, time_limit=5), progress=False)
    assert (result.generations, result.seconds, result.compile_seconds) == (5, 105, 100)


def test_voters_share_half_of_the_time(ticking, tmp_path):
    settings = {"features__selection": "voting", "features__voters": 3, "features__generations": 99}
    config = line(ticking, generations=99, time_limit=12, **settings)
    assert bertgp_jax.run(config, tmp_path, progress=False).generations == 6
    assert [len(p.read_text().splitlines()) for p in tmp_path.glob("stages/*/metrics.csv")] == [
        4
    ] * 3


def test_an_ensembles_members_share_the_time(ticking):
    config = packing(ticking, generations=999, time_limit=12, ensemble__method="boosting")
    result = bertgp_jax.run(config, progress=False)
    assert result.members == [{"placing": result.history[g]["placing"]} for g in (3, 6, 9, 12)]


def test_a_folder_in_which_nothing_ran_takes_another_config(tmp_path, sweep):
    (tmp_path / "run").mkdir()
    shutil.copy(sweep / RUN / "config.json", tmp_path / "run")
    assert bertgp_jax.run(line(), tmp_path / "run", progress=False).scenario == "line"


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        ("0,1e12,9e12", "the release of job 'odd'"),
        ("0.5,5,-1e11", "due date of job 'odd'"),
        ("1e13,5,9", "a time of job 'odd'"),
    ],
)
def test_an_outlier_that_float32_would_drown_in_is_named(odd, named, tmp_path):
    rows = [f"j{i},1,M,{i + 1},{i},{i + 9}" for i in range(9)]
    for name, lines in (("plain.csv", rows), ("odd.csv", [*rows, f"odd,1,M,{odd}"])):
        (tmp_path / name).write_text("\n".join(["job,operation,machine,time,release,due", *lines]))
    files = {"files.train": [tmp_path / "odd.csv"], "files.test": [tmp_path / "plain.csv"]}
    with pytest.raises(InputError, match=f"odd.csv: .*{named}"):
        bertgp_jax.run(bertgp_jax.get_config("gp", files))


SHOP = {"release": [0.0, 1], "due": [5.0, 5], "machine_count": 2}
SHOP |= {"machines": [[[0, 1]], [[1, -1]]], "times": [[[1.0, 2]], [[3, 0]]]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"release": [1.0, 0]}, "must ascend"),
        ({"release": [-1.0, 0]}, "release must lie"),
        ({"times": [[[1.0, np.nan]], [[3, 0]]]}, "times must lie"),
        ({"times": [[[1.0, 2]], [[-3, 0]]]}, "times must lie"),
        ({"machine_count": 1}, r"machines must lie in 0\.\.0"),
        ({"machines": [[[0, 1]], [[-1, 1]]]}, "only -1 pads"),
        ({"machines": [[[0, 1]], [[-1, -1]]]}, "needs an operation"),
        ({"due": [5.0]}, "due has the shape"),
        ({"times": [[1.0, 2]]}, "times has the shape"),
    ],
)
def test_arrays_that_are_no_shop_are_refused_in_a_scenario_too(change, message):
    def shop(key=None, **changes):
        values = SHOP | changes
        return bertgp_jax.from_arrays(
            **{k: x if type(x) is int else jnp.array(x) for k, x in values.items()}
        )

    assert shop().candidates.tolist() == [2, 1]
    own = bertgp_jax.NamedScenario("own", lambda: bertgp_jax.Scenario(lambda key: shop(**change)))
    with pytest.raises(InputError, match=f"scenario 'own': .*{message}"):
        resolve(bertgp_jax.get_config("gp:own", {"plugins": (own,)}))


def test_a_mask_of_nominal_columns():
    frame = frame_of(pd.DataFrame({"a": [1, 2], "b": [3, 4], "c": [5, 6]}))
    columns = schema_of(frame, np.array([False, False, True])).columns
    assert [column.categories for column in columns] == [None, None, ("5", "6")]
    with pytest.raises(InputError, match="needs 3 truth values"):
        schema_of(frame, [True])


@pytest.mark.parametrize(
    ("value", "refused"),
    [
        (lambda c: c.time - c.time.min(), True),
        (lambda c: c.time / c.time[0], True),
        (lambda c: c.time.argsort(), True),
        (lambda c: jnp.cumsum(c.time), True),
        (lambda c: (c.time[:, None] > c.time).sum(axis=1), True),
        (lambda c: c.of_machine(c.queue_work).mean(), True),
        (lambda c: c.of_machine(c.queue_work) - c.queue_work.min(), False),
        (lambda c: c.time - c.of_operation(c.instance.times).min(axis=-1), False),
        (lambda c: c.queue_work[c.machine] + jnp.cumsum(c.queue_work)[c.machine], False),
    ],
)
def test_a_terminal_that_looks_across_the_candidates_is_refused(value, refused):
    config = bertgp_jax.get_config("gp", {"plugins": (Terminal("OWN", value),)})
    if refused:
        with pytest.raises(InputError, match="'OWN' compares a decision's candidates"):
            resolve(config)
    else:
        assert "OWN" in resolve(config).config.trees.terminals


def test_a_function_that_looks_across_is_refused():
    with pytest.raises(InputError, match="'centred' must work element by element"):
        resolve(packing(bertgp_jax.Function("centred", 1, lambda x: x - x.mean())))
