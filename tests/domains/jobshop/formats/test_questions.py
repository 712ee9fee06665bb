"""What would change a plan is read or asked about, and each remedy works as it is printed."""

import re
import shlex
from pathlib import Path

import openpyxl
import pytest

from bertgp_jax.cli.main import build_parser
from bertgp_jax.domains.jobshop.formats.mappings import mapping_text
from bertgp_jax.domains.jobshop.formats.reading import read_shop, read_shops
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.errors import InputError
from bertgp_jax.runs.config.loading import checked

pytestmark = pytest.mark.filterwarnings("ignore::bertgp_jax.errors.InputWarning")

HEADER = "job,operation,machine,time"
DATED = "job,operation,machine,time (h),release"
FLAG = re.compile(r"""--[a-z-]+=(?:'[^']*'|"'"|[^\s'])*""")


@pytest.fixture(scope="module")
def options_of():
    """Gives the options of `bertgp schedule` with these flags, as a shell would pass them."""
    parser = build_parser()

    def options(flags):
        given = vars(parser.parse_args(["schedule", "FILE", *shlex.split(flags)]))
        keys = {k[7:]: x for k, x in given.items() if k.startswith("config.") and x is not None}
        return Options.among(checked(None, keys).files)

    return options


def work(shop):
    """Such as `A: M 5, M|N 2`: each job's steps with their machines and longest time."""

    def step(candidates):
        machines = "|".join(shop.machines[machine] for machine, _ in candidates)
        return f"{machines} {max(time for _, time in candidates):g}"

    jobs = zip(shop.job_names, shop.jobs, strict=True)
    return "; ".join(f"{name}: {', '.join(map(step, job.operations))}" for name, job in jobs)


def asked(path, options=Options()):
    with pytest.raises(InputError) as caught:
        read_shop(path, options)
    return str(caught.value)


def with_column(name, first, second=""):
    return f'{HEADER},"{name}"\nA,1,M,5,"{first}"\nB,1,M,2,"{second}"'


BOTH = "A: M 5; B: M 2"
QUESTIONS = [
    (with_column("status", "REL LKD"), "line 2.*REL LKD", ["B: M 2"]),
    (with_column("status", "REL DLFL"), "REL DLFL", ["B: M 2"]),
    (with_column("status", "Partially Complete"), "Partially", [BOTH]),
    (with_column("status", "Partial Complete"), "Partial", [BOTH]),
    (with_column("status", "Setup Complete"), "Setup", [BOTH]),
    (with_column("status", "Not released"), "Not", [BOTH]),
    (with_column("status", "Held, buyer's $wish = x"), "Held", ["B: M 2"]),
    (with_column("status", "✓"), "✓", [BOTH]),
    (with_column("priority", 1, 9), "priorities", [BOTH] * 3),
    (with_column("priority", "High", "Low"), "a number for each", [BOTH]),
    (with_column("Need by: (days)", 4), "the due", [BOTH] * 2),
    (with_column("Earliest start", 4, 0), "the release", ["B: M 2; A: M 5", BOTH]),
    (with_column("Changeover", 4), "the setup", ["A: M 9; B: M 2", BOTH]),
    (with_column("Order status", "Complete"), "the status", ["B: M 2", BOTH]),
    (with_column("On hold?", "yes", "no"), "progress is read only", [BOTH]),
    (with_column("parent", "B"), "links between orders are not modelled", [BOTH]),
    (with_column("Operator ID", "P1", "P1"), "people are not modelled", [BOTH]),
    (with_column("capacity", 4, 4), "several operations at once", [BOTH]),
    (with_column("Alt. machine", "N"), "choice of machines", [BOTH]),
    (
        f"{HEADER},status,Order Status\nA,1,M,5,open,Cancelled\nB,1,M,2,open,Released",
        "stops some orders",
        ["B: M 2", BOTH],
    ),
    (f"{DATED},Delivery Date\nA,1,M,5,2026-06-01,2026-06-09", "the due", ["A: M 5"] * 2),
    (f"{DATED},status\nA,1,M,5,2026-06-01,done\nA,2,N,2,,", "work has begun", ["A: N 2"]),
    (f"{HEADER},status\nA,1,M|N,5,Started", "line 2: .* which of M, N", ["A: M|N 5"]),
    (f"{HEADER}\nA,1,Haas/Mazak,5", "line 2", ["A: Haas/Mazak 5", "A: Haas|Mazak 5"]),
    (f'{HEADER}\nA,1,"Saw, Drill",5', "line 2", ["A: Saw, Drill 5", "A: Saw|Drill 5"]),
    (f"{HEADER}\nA,1,Saw & Drill,5", "at once", ["A: Saw & Drill 5", "A: Saw|Drill 5"]),
    (f"{HEADER},part\nA,1,M,5,shaft\nA,1,N,2,case", "line 3", ["A: M 5, N 2", "A: M|N 5"]),
    (f"{HEADER},customer\nA,1,M,5,Total\nB,1,,2,Total", "line 3: .* a total", ["A: M 5"]),
    (f"{HEADER},,\nA,1,M,5,N,\nB,1,M,2,,", "line 2: .* beyond the header", [BOTH]),
]


@pytest.mark.parametrize(("content", "cause", "results"), QUESTIONS)
def test_each_remedy_works_as_printed_and_a_mapping_keeps_it(
    content, cause, results, file, options_of
):
    message = asked(path := file(content))
    assert re.search(f"{re.escape(str(path))}.*{cause}", message) and "\n" not in message
    for remedy, result in zip(FLAG.findall(message), results, strict=True):
        options = options_of(remedy)
        assert work(read_shop(path, options)) == result
        mapping = path.with_name("mapping.json")
        mapping.write_text(mapping_text(mapping, vars(options)))
        assert options_of(f"--mapping={shlex.quote(str(mapping))}") == options


def test_all_questions_come_at_once_and_their_remedies_add_up(file, options_of):
    rows = "A,1,X/Y,5,On Hold,1,P,\nB,1,U/V,2,Scrapped,2,P,\nC,1,M,3,,3,P,A"
    path = file(f"{HEADER},status,priority,operator,parent\n{rows}")
    lines = asked(path).splitlines()
    assert len(lines) == 7
    remedies = " ".join(FLAG.findall(line)[0] for line in lines)
    assert work(read_shop(path, options_of(remedies))) == "C: M 3"


def test_the_questions_of_several_files_come_with_a_faulty_line(file):
    first, second = file(with_column("operator", "P"), "a.csv"), file(f"{HEADER}\nA,1,M,x", "b.csv")
    with pytest.raises(InputError, match=r"a.csv: .*operator.*\n.*b.csv, line 2: time must be"):
        read_shops([first, second])


def test_a_workbooks_cells_beyond_the_header_are_asked_about(tmp_path, options_of):
    book = openpyxl.Workbook()
    for row in (HEADER.split(","), ["A", 1, "M", 5, "N", 3], ["B", 1, "M", 2]):
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert work(read_shop(path, options_of(" ".join(FLAG.findall(asked(path)))))) == BOTH


@pytest.mark.parametrize(
    "name", ["Customer", "Description", "Tool cost", "Created on", "Actual ship date", "State"]
)
def test_a_column_that_does_not_matter_passes(name, file):
    shop = read_shop(file(with_column(name, "x")))
    assert (work(shop), shop.ignored_columns) == (BOTH, (name,))


def test_nothing_is_asked_of_a_column_that_is_empty_or_whose_role_is_filled(file):
    assert work(read_shop(file(with_column("operator", "", "-")))) == BOTH
    assert read_shop(file(f"{HEADER},due,Ship date\nA,1,M,5,7,9")).jobs[0].due == 7


@pytest.mark.parametrize("name", ["Mill A+", "</b>"])
def test_a_mark_that_parts_no_two_names_raises_no_question(name, file):
    assert read_shop(file(f"{HEADER}\nA,1,{name},5")).machines == [name]


def test_a_name_that_the_table_of_machines_lists_is_one_machine(file):
    machines = str(file("machine,speed\nSaw & Drill,1", "machines.csv"))
    shop = read_shop(file(f"{HEADER}\nA,1,Saw & Drill,5"), Options(machines=machines))
    assert shop.machines == ["Saw & Drill"]


@pytest.mark.parametrize("status", ["Work In Progress", "REL PCNF PRT", "running / started"])
def test_statuses_of_started_work(status, file):
    assert read_shop(file(with_column("status", status))).site.running == {0: 0}


def test_a_hold_keeps_back_the_later_operations_or_the_whole_order(file):
    rows = "A,1,M,1,\nA,2,N,2,LKD REL\nA,3,M,3,\nB,1,M,4,"
    options = Options(statuses=("LKD=hold",))
    assert work(read_shop(file(f"{HEADER},status\n{rows}"), options)) == "A: M 1; B: M 4"
    routings = str(file("product,machine,time\np,M,5", "routings.csv"))
    orders = file("job,product,status\nA,p,LKD\nB,p,REL")
    assert work(read_shop(orders, Options(statuses=("LKD=hold",), routings=routings))) == "B: M 5"


def test_an_orders_progress_beside_routings_is_not_dropped(file):
    routings = str(file("product,machine,time,status\np,M,5,Active", "routings.csv"))
    message = asked(file("job,product,quantity done\nA,p,3"), Options(routings=routings))
    assert "quantity_done is read from the other table only" in message and "\n" not in message


def test_an_order_for_a_customer_named_total_is_an_order(file):
    routings = str(file("job,machine,time\nA,M,5\nB,M,2", "routings.csv"))
    orders = file("job,customer,note\nA,Total Oil,\nB,C,")
    assert work(read_shop(orders, Options(routings=routings))) == BOTH


def test_started_work_is_not_set_up_again(file):
    rows = "A,1,Saw,10,5,Started,\nA,2,M|N,10,30,Started,N\nB,1,Saw,10,5,Started,\nC,1,Saw,10,5,,"
    shop = read_shop(file(f"{HEADER},setup,status,running on\n{rows}"))
    assert work(shop) == "A: Saw 10, N 10; B: Saw 10; C: Saw 15"
    assert shop.site.running == {shop.machines.index("Saw"): 0}


def test_a_step_of_time_0_is_skipped_but_its_setup_and_move_are_not(file):
    rows = "A,1,M,1,,1\nA,2,Oven,0,,24\nA,3,N,0,2,\nA,4,Oven,0,,\nB,1,Oven,0,,7\nB,2,M,1,,"
    path = file(f"{HEADER},setup,move\n{rows}\nC,1,M,0,,\nC,2,N,0,,")
    shop = read_shop(path)
    assert work(shop) == "A: M 1, N 2; B: Oven 0, M 1; C: N 0"
    assert shop.site.moves == [25, 0, 7, 0, 0]
    assert len(read_shop(path, Options(zero_time="queue")).jobs[0].operations) == 4


def test_a_benchmark_keeps_its_steps_of_time_0(file):
    assert work(read_shop(file("1 2\n0 0 1 4\n", "one.txt"))) == "1: 0 0, 1 4"


def test_rows_are_left_out_by_their_content_wherever_they_stand(file):
    options = Options(without=("Customer=acme inc", "absent", "downtime:customer=C"))
    for rows in ('A,1,M,5,"ACME, Inc"\nB,1,M,2,C', 'B,1,M,2,C\nA,1,M,5,"ACME, Inc"'):
        assert work(read_shop(file(f"{HEADER},customer\n{rows}"), options)) == "B: M 2"


@pytest.mark.parametrize("name", ["orders.csv", "order_book/orders.csv"])
def test_the_examples_raise_no_question(name):
    path = Path(__file__).parents[4] / "examples" / name
    routings = str(path.with_name("routings.csv")) if "/" in name else None
    assert read_shop(path, Options(routings=routings, unit="hours")).has_due_dates
