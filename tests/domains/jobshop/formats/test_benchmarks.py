import random

import pytest

from bertgp_jax import InputError
from bertgp_jax.domains.jobshop.formats.reading import read_shop, read_shops
from bertgp_jax.domains.jobshop.formats.shop import Options
from tests import reference

ROUTES = [[[(0, 5)], [(2, 7)], [(1, 4)]], [[(1, 6)], [(0, 8)], [(2, 0)]]]
CLASSIC = "2 3\n0 5 2 7 1 4\n1 6 0 8 2 0\n"
TAILLARD = (
    "Nb of jobs, Nb of Machines\n2 3 11 22 30 20\nTimes\n5 7 4\n6 8 0\nMachines\n1 3 2\n2 1 3\n"
)
BLOCK = " +++\n\n instance {}\n\n +++\n Someone's 2x3 instance\n{}"


@pytest.fixture
def read(file):
    return lambda content, **options: read_shop(file(content, "shop"), Options(**options))


def routes(shop):
    return [job.operations for job in shop.jobs]


@pytest.mark.parametrize(
    "content",
    [
        CLASSIC,
        "# instance x\n# 2 by 3\n" + CLASSIC.replace("\n", "  # note\r\n\r\n"),
        "2 3\n1 5 3 7 2 4 -1 -1\n2 6 1 8 3 0 -1 -1",
        "2 3\n0 5 2 7\n1 4\n1 6 0 8\n2 0",
        "2\t3\t1,0\n3 1 1 5 1 3 7 1 2 4\n3 1 2 6 1 1 8 1 3 0",
        "2 9\n3 1 1 5 1 3\n7 1 2 4 3 1 2 6\n1 1 8 1 3 0",
        TAILLARD,
        "2 3\n5 7 4\n6 8 0\n1 3 2\n2 1 3",
        BLOCK.format("x", CLASSIC) + " +++ EOF +++",
    ],
)
def test_every_dialect_gives_the_same_shop(read, content):
    assert routes(read(content)) == ROUTES


def test_random_shops_are_read_as_written(read):
    rng = random.Random(0)
    for trial in range(200):
        jobs = reference.random_jobs(rng, 3, 8, 4, whole=True)
        flexible, base = trial % 2, rng.randint(0, 1)
        written = [[step if flexible else step[:1] for step in job.operations] for job in jobs]
        lines = [[3, 4]]
        for route in written:
            lines.append([len(route)] * flexible)
            for step in route:
                lines[-1] += [len(step)] * flexible + [n for m, t in step for n in (m + base, t)]
        shop = read("\n".join(" ".join(map(str, line)) for line in lines))
        number = [int(name) - base for name in shop.machines]
        assert [[[(number[m], t) for m, t in step] for step in r] for r in routes(shop)] == written


def test_a_file_that_reads_two_ways_needs_its_format(read):
    both = "1 3\n1 2 1 5 2 4"
    with pytest.raises(InputError, match="--format=flexible or --format=classic"):
        read(both)
    assert routes(read(both, format="flexible")) == [[[(0, 5), (1, 4)]]]
    assert routes(read(both, format="classic")) == [[[(0, 2)], [(0, 5)], [(1, 4)]]]


@pytest.mark.parametrize(
    ("content", "second"),
    [
        (
            "The file holds 2 instances.\n"
            + BLOCK.format("a", "1 1\n0 9\n")
            + BLOCK.format("b", CLASSIC),
            "B",
        ),
        (TAILLARD.replace("5 7", "9 9") + TAILLARD, "2"),
        ("1 2\n0 9 1 9\n\n" + CLASSIC, "2"),
    ],
)
def test_one_of_several_instances_is_chosen_by_name_or_number(read, file, content, second):
    with pytest.raises(InputError, match=r"holds 2 instances .* give --instance"):
        read(content)
    assert routes(read(content, instance=second)) == routes(read(content, instance="2")) == ROUTES
    with pytest.raises(InputError, match="unknown instance '3'"):
        read(content, instance="3")
    path = file(content, "shop")
    file("# About", "README.md")
    assert read_shops([path.parent])[1] == read_shop(f"{path}#{second}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2 3\n0 5 2 7 1 4\n", "line 1: the header has 2 jobs, but 1 lines follow"),
        (CLASSIC + "0 5 1 9\n", "the header has 2 jobs, but 3 lines follow"),
        (CLASSIC.replace("2 0", "2"), "line 3: the line ends where a time should follow"),
        (CLASSIC.replace("0 8", "0 -8"), "line 3: a time must be a number in 0"),
        (CLASSIC.replace("0 8", "0 B"), "line 3: 'B' is not a number"),
        (CLASSIC.replace("2 0", "3 0"), "line 3: machines 0 .line 2. and 3 .line 3. both occur"),
        ("2 3 1\n1 1 1 5\n0\n", "line 3: a job's number of operations must be"),
        ("1 3 1\n1 1 4 5\n", "line 2: a machine must be a whole number in 0..3"),
        ("1 3 1\n1 2 1 5 1 6\n", "line 2: an operation lists a machine twice"),
        ("1 3 1\n1 1 1 5 7\n", "line 2: .* 1 number over, so the file is damaged"),
        ("1 1 1\n2 1 1 5 1 1 6\n\n0 3\n-4 0\n", "line 4: a setup time must lie in"),
        (TAILLARD.replace("2 1 3\n", ""), "expected two matrices of 2 × 3"),
        ("999999999 999999999\n0 1\n", "the header has 999999999 jobs"),
        ("7\n", "line 1: expected the numbers of jobs and machines"),
    ],
)
def test_damage_is_refused_with_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"shop.*{message}"):
        read(content)
