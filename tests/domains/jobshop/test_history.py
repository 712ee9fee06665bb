"""Training on a history: its resamples, its held-out weeks, its verdict, and event logs."""

import datetime as dt
import json

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError, InputWarning
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.domains.jobshop.model import history
from bertgp_jax.domains.jobshop.training import verdict
from bertgp_jax.domains.jobshop.training.weeks import weeks_of
from bertgp_jax.runs.config.setup import resolve
from tests import reference
from tests.own import EXAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:.*ignored the columns")
KEY = jax.random.key(0)
# An order's number is its time, its gap, and its allowance less 1.
RELEASES = np.cumsum(np.arange(50)).tolist()
ORDERS = [Job([[(0, n)]] * (1 + n % 3), t, t + n + 1) for n, t in enumerate(RELEASES)]
BOOK = {"files.history": str(EXAMPLES / "order_book/orders.csv")}
BOOK |= {"files.routings": str(EXAMPLES / "order_book/routings.csv"), "files.unit": "hours"}


def resamples(batch):
    """Yields the numbers of each resample's orders, and the factors on their gaps."""
    batch = jax.device_get(batch)
    for jobs in (reference.jobs_of(rows(batch, i)) for i in range(len(batch.release))):
        numbers, factors = [int(job.operations[0][0][1]) for job in jobs], []
        for n, job, before in zip(numbers[1:], jobs[1:], jobs, strict=False):
            assert job.operations == ORDERS[n].operations
            assert job.due - job.release == pytest.approx(n + 1, abs=1e-3)
            factors += [(job.release - before.release) / n] if n else []
        yield numbers, factors


def test_training_and_validation_resample_the_earlier_weeks_across_loads():
    scenario = history.by_weeks(ORDERS, np.arange(50) // 6, jobs=25)
    for batch in (scenario.batch(KEY, 12), scenario.held_out("validation", np.arange(12))):
        drawn = [*resamples(batch)]
        assert {n for numbers, _ in drawn for n in numbers} == {*range(36)}
        assert all({*np.diff(numbers[:10]) % 36} == {1} for numbers, _ in drawn)
        assert all(np.ptp(factors) < 1e-3 for _, factors in drawn)
        loads = sorted(factors[0] for _, factors in drawn)
        assert 0.75 <= loads[0] < 0.8 and 1 < loads[-1] <= 1.05


def test_the_test_replays_the_orders_as_they_came_and_counts_one_week():
    scenario = history.by_weeks(ORDERS, np.arange(50) // 6)
    weeks = scenario.held_out("test", np.arange(scenario.test_instances))
    assert weeks.release.tolist() == [RELEASES] * 3
    counted = [np.flatnonzero(own).tolist() for own in weeks.counted]
    assert counted == [[*range(36, 42)], [*range(42, 48)], [48, 49]]


def test_a_stored_runs_splits_each_resample_their_own_period():
    scenario = history.in_three_periods(ORDERS, jobs=25)
    batches = [jax.vmap(scenario.sample)(jax.random.split(KEY, 8))]
    batches += [scenario.held_out(split, np.arange(8)) for split in ("validation", "test")]
    for batch, period in zip(batches, (range(30), range(30, 40), range(40, 50)), strict=True):
        drawn = [*resamples(batch)]
        assert {n for numbers, _ in drawn for n in numbers} == {*period}
        assert {x for _, factors in drawn for x in factors} == {1}


def test_a_history_needs_orders_at_several_times():
    with pytest.raises(InputError, match="0 training and 40 test orders"):
        history.by_weeks([Job([[(0, 1)]])] * 40, np.zeros(40, int))


def test_weeks_are_counted_back_from_the_last_order(tmp_path):
    lines = [f"{day},1,M,1,{24 * day}" for day in range(30)]
    path = tmp_path / "history.csv"
    path.write_text("\n".join(["job,operation,machine,time,release", *lines]))
    weeks = weeks_of(read_shop(path, Options(unit="hours")))
    assert (weeks.name, np.bincount(-weeks.numbers).tolist()) == ("week", [7, 7, 7, 7, 2])
    assert weeks_of(read_shop(path, Options())).name == "period"


@pytest.mark.parametrize("carried", [0, 0.5])
def test_equal_pairs_seldom_get_a_verdict_even_if_a_backlog_is_carried_over(carried):
    noise = np.random.default_rng(0).normal(size=(1000, 20))
    for week in range(1, 20):
        noise[:, week] += carried * noise[:, week - 1]

    def outcomes(gain):
        return [verdict.compare(50 - gain + own[-10:], np.full(10, 50.0)).outcome for own in noise]

    assert outcomes(0).count(verdict.UNCLEAR) > 900
    assert outcomes(3).count(verdict.BETTER) > 750 and verdict.WORSE not in outcomes(3)
    assert verdict.compare(np.array([1.0, 1, 1]), np.array([9.0, 9, 9])).outcome == verdict.UNCLEAR


def test_the_search_starts_from_the_general_and_all_hand_made_pairs():
    _, task, recipe, _ = resolve(bertgp_jax.get_config("short", BOOK))
    assert {"GENERAL", "CT + ATC", "CT + COVERT", "CT + MOD"} <= {*task.starting_pairs}
    assert len(recipe.given) == len(task.starting_pairs) and "GENERAL" not in task.baselines
    assert "BLK" in task.vocabulary.primitives.terminals


def test_a_rule_that_reads_weights_is_a_start_where_they_are_equal():
    config = bertgp_jax.get_config("short", BOOK | {"initial_rules": [("CT", "WRISK + PT / W")]})
    assert {*resolve(config).recipe.given[0][1].terminals} == {"RISK", "PT"}


@pytest.mark.slow
def test_the_held_out_weeks_choose_nothing_and_are_reported_as_they_happened(tmp_path):
    small = {"generations": 0, "population_size": 8, "elites": 1, "screening.surrogate": "none"}
    config = bertgp_jax.get_config("gp", BOOK | small | {"validation_instances": 10})
    result = bertgp_jax.run(config, tmp_path, progress=False)
    found = json.loads((tmp_path / "result.json").read_text())["verdict"]
    assert found == result.verdict and found["rival"] in result.named_rules
    options = {"routings": BOOK["files.routings"], "unit": "hours"}
    plan = bertgp_jax.schedule(BOOK["files.history"], *bertgp_jax.read_rules(tmp_path), **options)
    held_out = {*plan.shop.job_names[-sum(week["orders"] for week in found["weeks"]) :]}
    lateness = sum(late.tardiness for late in plan.late_jobs if late.job in held_out)
    assert sum(week["rules"] for week in found["weeks"]) == pytest.approx(lateness, rel=1e-4)


def log_of(cases):
    """Case `k` begins on day `k`, and lasts three days, or until the log ends with the last."""
    lines = ["Case ID,Activity,Resource,Start Timestamp,Complete Timestamp"]
    for case in range(cases):
        day, hour = dt.datetime(2012, 1, 2, 8) + dt.timedelta(case), dt.timedelta(hours=1)
        later = day + dt.timedelta(3)
        if case + 3 < cases:
            lines += [f"C{case},Pack,Packer,{later},{later + hour / 2}"]
        lines += [f"C{case},Start,Start,{day},{day}"]
        lines += [f"C{case},Turn,Lathe,{day},{day + 2 * hour}"] * 2
    return "\n".join(lines)


def test_an_event_log_becomes_orders_without_its_markers_repeats_and_cut_cases(tmp_path):
    (path := tmp_path / "log.csv").write_text(log_of(20))
    with pytest.warns(InputWarning, match="left out the last 3 cases") as warned:
        shop = read_shop(path, Options(is_history=True))
    assert len(warned) == 1  # so no column is said to be ignored
    assert (shop.machines, shop.has_due_dates) == (["Lathe", "Packer"], False)
    assert [job.release for job in shop.jobs] == [1440 * day for day in range(17)]
    assert all(job.operations == [[(0, 120)], [(1, 30)]] for job in shop.jobs)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("X,Turn,Lathe,2012-01-03 08:00:00,2012-01-02 08:00:00", "lies before the start"),
        ("X,Turn,Lathe,2012-01-03 08:00:00,", "needs two dates"),
        ("X,Turn,Lathe,40911.25,40911.5", "40911.25 is a number, .* format the column as dates"),
        (",Turn,Lathe,2012-01-03 08:00:00,2012-01-03 09:00:00", "Case ID is missing"),
    ],
)
def test_a_logs_bad_row_is_named(tmp_path, row, message):
    (path := tmp_path / "log.csv").write_text(f"{log_of(1)}\n{row}")
    with pytest.raises(InputError, match=f"line 5: .*{message}"):
        read_shop(path, Options())
