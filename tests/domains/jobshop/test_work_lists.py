"""What a foreman reads: each machine's list, on the page and in the workbook."""

import datetime as dt
import io
import re

import openpyxl
import pytest

from bertgp_jax import Terminal, get_config
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.planning.gantt import chart, gantt_file
from bertgp_jax.domains.jobshop.planning.rule_keys import MEANINGS, keys_of
from bertgp_jax.domains.jobshop.planning.shop_schedule import ShopSchedule
from bertgp_jax.domains.jobshop.planning.work_lists import WorkLists
from bertgp_jax.domains.jobshop.planning.workbook import workbook
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.domains.jobshop.terminals.named_rules import FURTHER_RULES, NAMED_RULES
from bertgp_jax.reports.wording import amount, rounded, shortened

MONDAY = {"start": "2026-06-01 08:00", "shifts": "Mon-Fri 08:00-16:00", "unit": "hours"}


@pytest.fixture
def lists(tmp_path):
    """Of a plan that is given by hand, in working time."""

    def make(orders, placements, **options):
        for name in ("downtime", "changeovers"):
            if name in options:
                (path := tmp_path / f"{name}.csv").write_text(options[name])
                options[name] = str(path)
        (tmp_path / "orders.csv").write_text(orders)
        return WorkLists(read_shop(tmp_path / "orders.csv", Options(**options)), placements, None)

    return make


def text_of(own, tmp_path, keys=()):
    page = gantt_file(tmp_path / "plan.html", own, "", keys)
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def june(day, hour):
    return dt.datetime(2026, 6, day, hour)


def test_a_repair_and_a_holiday_interrupt_the_work_in_every_list(lists, tmp_path):
    orders = "job,operation,machine,time\nA,1,Mill,12\nB,1,Saw,1\n"
    downtime = "machine,from,to,reason\nMill,2026-06-01 10:00,2026-06-01 12:00,new spindle\n"
    downtime += ",2026-06-02 00:00,2026-06-03 00:00,\nMill,2026-07-01 10:00,2026-07-01 12:00,\n"
    own = lists(orders, [(0, 0, 14), (1, 0, 1)], downtime=downtime, **MONDAY)
    holiday = (2, "", june(2, 0), june(3, 0), "closed")
    expected = [
        (1, "A", june(1, 8), june(1, 10), "interrupted"),
        (1, "", june(1, 10), june(1, 12), "closed: new spindle"),
        (1, "A", june(1, 12), june(1, 16), "continued, interrupted"),
        holiday,
        (3, "A", june(3, 8), june(3, 14), "continued"),
    ]
    assert [(x.day.day, x.order, *x[-3:]) for x in own.entries(0)] == expected
    assert [(x.day.day, x.order, *x[-3:]) for x in own.entries(1)][1:] == [holiday]

    sheet = openpyxl.load_workbook(io.BytesIO(workbook([], own, {})))["Mill"]
    assert [row[-3:] for row in sheet.values][1:] == [row[-3:] for row in expected]
    text = text_of(own, tmp_path)
    assert "Closed Mon 01 Jun 10:00 Mon 01 Jun 12:00 closed: new spindle" in text
    assert "Mill, Wednesday 03 June 2026 08:00-16:00" in text  # the head of any further sheet


def test_a_shop_without_dates_lists_its_closures_and_its_changeovers(lists):
    orders = "job,operation,machine,time,family\nA,1,Booth,2,Red\nB,1,Booth,4,Blue\n"
    floor = {
        "downtime": "machine,from,to\nBooth,4,6\n",
        "changeovers": "from,to,time\nred,blue,1\n",
    }
    own = lists(orders, [(0, 0, 2), (0, 2, 9)], unit="hours", **floor)
    assert [(x.order, *x[-3:]) for x in own.entries(0)] == [
        ("A", 0, 2, ""),
        ("B", 2, 4, "changeover of 1 hour from Red to Blue, interrupted"),
        ("", 4, 6, "closed"),
        ("B", 6, 9, "continued"),
    ]


def test_long_names_stay_apart_in_print_and_in_the_workbook(lists):
    names = [f"Five-axis CNC machining centre in the east hall number {k}" for k in (1, 2)]
    jobs = [f"2026-100{k}-Hydraulic-manifold" for k in (1, 2)]
    rows = (f'{job},1,"{name}",1' for job, name in zip(jobs, names, strict=True))
    own = lists("\n".join(["job,operation,machine,time", *rows]), [(0, 0, 1), (1, 0, 1)])
    paper = chart(own)["paper"]
    assert [name[-8:] for name in paper["machines"]] == ["number 1", "number 2"]
    assert paper["jobs"] == ["2026-1001-Hyd…", "2026-1002-Hyd…"]
    last = openpyxl.load_workbook(io.BytesIO(workbook([], own, {}))).worksheets[-1]
    assert last.title.endswith("number 2")
    assert last.oddHeader.left.text == names[1]


def test_names_that_differ_only_in_the_middle_are_shortened_to_that():
    names = [f"{'x' * 20}{k}{'y' * 20}" for k in "AB"]
    assert shortened(names, 6) == ["…xxxA…", "…xxxB…"]
    apart = [f"{a}{'x' * 20}{b}{'y' * 20}{c}" for a, b, c in ("AAA", "BAA", "ABA", "AAB")]
    assert shortened(apart, 6) == apart


def test_the_page_counts_and_rounds_as_people_do(lists, tmp_path):
    orders = "job,operation,machine,time,due\nA,1,Mill,19.411111,1\n"
    text = text_of(lists(orders, [(0, 0, 19.411111)], unit="hours"), tmp_path)
    assert "1 operation of 1 job, of which 1 is late" in text and "18.41 hours" in text
    assert [*map(rounded, (1200.0, -0.0, 0.012345))] == ["1,200", "0", "0.0123"]
    assert amount(1.001, "hours") == "1 hour"


def test_a_plan_shows_a_formula_with_its_inputs_and_a_name_with_its_key(lists, tmp_path):
    texts = "ct", "(+ (- PT (- W W)) SLACK)"
    keys = keys_of(language_of(), texts)
    own = lists("job,operation,machine,time\nA,1,Mill,1\n", [(0, 0, 1)])
    plan = ShopSchedule(objectives={}, shop=own.shop, placements=own.placements, rule_keys=keys)
    assert plan.origin == "Routed by CT and sequenced by PT - (W - W) + SLACK."
    text = text_of(own, tmp_path, keys)
    assert "the machine that would finish the operation first (CT)" in text
    assert "with the lowest PT + SLACK" in text and "PT: processing time on this machine" in text


def test_every_named_rule_has_a_key_unless_a_plugin_has_taken_its_name():
    assert {*MEANINGS} == {
        name for rules in (*NAMED_RULES.values(), *FURTHER_RULES.values()) for name in rules
    }
    config = get_config("gp", {"plugins": (Terminal("MOD", abs, "the mould's age"),)})
    assert keys_of(language_of(config.plugins), ("CT", "MOD"))[1].inputs == {
        "MOD": "the mould's age"
    }
