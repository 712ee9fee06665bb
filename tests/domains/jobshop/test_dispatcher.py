"""Rollouts as their users meet them: in a real shop, on an order book, and in a test."""

import csv
import dataclasses
import json

import pytest

import bertgp_jax
from bertgp_jax import Dispatcher, InputError, OpenJob
from bertgp_jax.cli.main import main
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.rollouts.past_orders import past_for, read_with_history
from tests.own import EXAMPLES

EXPORT = EXAMPLES / "workshop/export.xlsx"
LONG = OpenJob("long", [{"saw": 10}], release=90, due=110, machine="saw")
SHORT = OpenJob("short", [{"saw": 2}, {"mill": 1}], release=95, due=200, machine="saw")
NEW = OpenJob("new", [{"saw": 1, "Mill": 4}], release=80, due=100)


def orders(path, rows, header="job,machine,time,release,due,family"):
    path.write_text("\n".join([f"{header},operation", *(f"{row},1" for row in rows)]))
    return path


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Its orders are never late and take no time to speak of, so futures add nothing."""
    rows = [f"{k},{('saw', 'mill')[k % 2]},1e-9,{k},1e6,{'ab'[k % 2]}" for k in range(20)]
    return orders(tmp_path_factory.mktemp("past") / "past.csv", rows)


@pytest.fixture(scope="module")
def dispatcher(history):
    return Dispatcher("ET", "SPT", history=history, rollouts=4)


def costs(advice):
    return [(x.job, x.machine, round(x.cost, 6), x.is_rules_choice) for x in advice.candidates]


def test_it_overrules_the_rule_and_says_why(dispatcher):
    advice = dispatcher.next_decision(100, [SHORT, LONG])
    assert advice[:3] == ("sequencing", "long", "saw")
    assert costs(advice) == [("long", "saw", 0, False), ("short", "saw", 2, True)]

    running = dataclasses.replace(LONG, remaining=7)
    advice = dispatcher.next_decision(100, [NEW, SHORT, running])
    assert advice[:3] == ("routing", "new", "mill")
    assert costs(advice) == [("new", "mill", 4, False), ("new", "saw", 8, True)]
    assert (
        dispatcher.next_decision(100, [SHORT, running]) is None is dispatcher.next_decision(0, [])
    )
    assert dispatcher.next_decision(100, [SHORT]) == ("sequencing", "short", "saw", [])


def test_the_rules_choice_wins_a_tie(dispatcher):
    assert dispatcher.next_decision(100, [dataclasses.replace(LONG, due=300), SHORT]).job == "short"


@pytest.mark.slow
def test_it_knows_closures_and_changeovers(history, tmp_path):
    (table := tmp_path / "c.csv").write_text("from,to,time\na,b,5")
    own = Dispatcher("ET", "SPT", history=history, rollouts=2, changeovers=str(table))
    job, closed = dataclasses.replace(NEW, family="B"), {"mill": [(90, 103)]}
    advice = own.next_decision(100, [job], last_family={"saw": "a"}, closures=closed)
    assert costs(advice) == [("new", "saw", 6, True), ("new", "mill", 7, False)]
    assert own.next_decision(100, [SHORT], closures={"saw": [(90, 103)]}) is None
    with pytest.raises(InputError, match="unknown family 'bb'"):
        own.next_decision(100, [dataclasses.replace(NEW, family="bb")])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"release": 101}, "a release from 0 to now"),
        ({"due": None}, "needs a due date"),
        ({"due": float("nan")}, "needs a due date"),
        ({"operations": []}, "needs operations"),
        ({"operations": [{"saw": "2"}]}, "times and a weight"),
        ({"operations": [{"sow": 2}]}, "did you mean 'saw'"),
        ({"machine": "mill"}, "cannot do its next step"),
        ({"machine": None, "remaining": 1}, "a machine, and 0 or more"),
        ({"remaining": 1}, "two jobs are running on saw"),
        ({"name": "long"}, "the same name"),
    ],
)
def test_an_impossible_state_is_refused(dispatcher, change, complaint):
    jobs = [dataclasses.replace(LONG, remaining=1), dataclasses.replace(SHORT, **change)]
    with pytest.raises(InputError, match=complaint):
        dispatcher.next_decision(100, jobs)


@pytest.mark.parametrize(
    "facts",
    [{"idle_since": {"saw": 101}}, {"closures": {"saw": (1, 2)}}, {"closures": {"saw": [(2, 1)]}}],
)
def test_impossible_times_of_a_machine_are_refused(dispatcher, facts):
    with pytest.raises(InputError, match="of 'saw' must"):
        dispatcher.next_decision(100, [SHORT], **facts)


def test_a_book_takes_its_historys_machines_and_the_history_the_books_unit(tmp_path):
    def past(rows, header="job,machine,time (hours),release,due"):
        book = orders(
            tmp_path / "b.csv", ["1,c,5,0,9", "2,D,5,0,9"], "job,machine,time (min),release,due"
        )
        book, history = read_with_history(book, orders(tmp_path / "h.csv", rows, header), Options())
        return book.machines, *past_for(history, book)

    machines, jobs, span = past(rows := [f"{k},{'Cab'[k % 3]},2,{k},{k + 3}" for k in range(30)])
    assert (machines, jobs.release[:3].tolist(), span) == ([*"abcD"], [60, 120, 180], 29 * 60)
    assert jobs.machines[:3, 0, 0].tolist() == [0, 1, 2] and {*jobs.times.flat} == {120}
    with pytest.raises(InputError, match="another shop's"):
        past([row.replace("C", "x") for row in rows])
    with pytest.raises(InputError, match="needs them too"):
        past([row.rpartition(",")[0] for row in rows], "job,machine,time,release")
    with pytest.raises(InputError, match="more than 12 past orders"):
        past(rows[:12])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("schedule BOOK --rollouts=4", "needs past orders"),
        ("schedule BOOK --rollouts=4 --history=BOOK --improve=1", "give those alone"),
        ("schedule BOOK --history=BOOK", "--history is for --rollouts"),
        ("evaluate --routing=CT --sequencing=SPT --rollouts=-1", "must lie in 1..4,096"),
        ("evaluate BOOK --routing=CT --sequencing=SPT --rollouts=4", "give --train too"),
        ("evaluate --config=gp:cartpole --rule=ANGLE --rollouts=4", "has no rollouts"),
        ("explain --routing=CT --sequencing=SPT --rollouts=5000", "must lie in 1..4,096"),
    ],
)
def test_what_cannot_be_rolled_out_is_refused(flags, complaint, capsys):
    assert main([x.replace("BOOK", str(EXAMPLES / "orders.csv")) for x in flags.split()]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.slow
def test_an_export_is_replayed_with_futures_from_its_history(tmp_path, capsys):
    flags = ["--priority=1-highest", "--due=end-of-day", "--start=2026-06-01 06:00", "--json"]
    flags += [f"--history={EXPORT.with_name('history.csv')}", "--routing=CT", "--sequencing=SPT"]
    assert main(["schedule", str(EXPORT), *flags, "--rollouts=2", f"--out={tmp_path}/p.csv"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["total_weighted_tardiness"] < found["dispatched"] and found["futures"] == 2
    assert (
        len([*csv.DictReader((tmp_path / "p.csv").read_text().splitlines())]) == found["operations"]
    )


@pytest.mark.slow
def test_explain_prices_a_rule_as_evaluate_does():
    config = bertgp_jax.get_config(
        "gp", {"shop.jobs": 30, "test_instances": 6, "trial_instances": 6}
    )
    found = bertgp_jax.evaluate(config, "PT", "PT", rollouts=8)
    alone = bertgp_jax.evaluate(config, "PT", "PT").objectives["total_tardiness"]
    gain = found.rollouts
    assert (gain.without, gain.with_rollouts) == pytest.approx(
        (alone, found.objectives["total_tardiness"])
    )
    assert gain.change == pytest.approx(gain.with_rollouts / alone - 1) and gain.change < -0.2
    assert gain.mistakes[0]["better"] == "a machine that is slower and is free sooner"
    page = bertgp_jax.explain(config, "PT", "PT", rollouts=8)
    assert page.rollouts == gain and gain.mistakes[0]["better"] in page.html
