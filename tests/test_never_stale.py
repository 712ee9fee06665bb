"""Two inputs of one shape never get each other's results, from the cache or within a process.

The inputs are large enough that JAX keeps their arrays beside a program's text.
"""

import json
import random
from pathlib import Path

import pytest

from bertgp_jax.backend import programs
from bertgp_jax.cli.main import main

pytestmark = pytest.mark.slow
SEARCH = "--config.population_size=8 --config.elites=1 --config.generations=0"
SEARCH += " --config.trees.max_nodes=15 --config.trees.initial_depth=1,2"
FLEET = "--depot=0 --vehicles=2 --capacity=400"
RULES = "--routing=CT --sequencing=EDD"


def orders(rng):
    rows = ["job,operation,machine,time,release,due"]
    for job in range(150):
        due = 9 * job + rng.randint(5, 25)
        rows += [f"j{job},{k},M{k}|M2,{rng.randint(1, 19)},{9 * job},{due}" for k in (0, 1)]
    return rows


def streets(rng):
    ends = [(k, (k + step) % 24) for k in range(24) for step in (1, 5)]
    return ["from,to,cost,demand", *(f"{a},{b},{rng.randint(1, 99)},{a + 1}" for a, b in ends)]


def table(rng):
    rows, slope = ["a,b,y"], rng.uniform(1, 9)
    for _ in range(300):
        a, b = rng.uniform(1, 2), rng.uniform(1, slope + 1)
        rows.append(f"{a},{b},{slope * a / b}")
    return rows


def lasting(value):
    """Without what differs between any two calls."""
    if isinstance(value, list):
        return [*map(lasting, value)]
    if isinstance(value, dict):
        return {key: lasting(x) for key, x in value.items() if "seconds" not in key}
    return value


CASES = {
    "evaluate": (orders, f"evaluate input.csv {RULES}"),
    "schedule": (orders, f"schedule input.csv {RULES} --steps=50"),
    "explain": (orders, f"explain --test=input.csv --validation=input.csv {RULES} --out=page.html"),
    "history": (orders, f"run --config=gp --history=input.csv {SEARCH} --workdir=run"),
    "route": (streets, f"route input.csv {FLEET} --policy=PS1"),
    "arcs": (streets, f"run --config=gp:arcs --train=input.csv {FLEET} {SEARCH} --workdir=run"),
    "table": (
        table,
        f"run --config=formula --train=input.csv --config.table.target=y {SEARCH} --workdir=run"
        " --config.complexity=nonlinearity",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_second_input_gives_what_it_gives_without_any_cache(case, tmp_path, monkeypatch, capsys):
    write, command = CASES[case]

    def output(seed, place):
        (tmp_path / place).mkdir()
        monkeypatch.chdir(tmp_path / place)
        Path("input.csv").write_text("\n".join(write(random.Random(seed))))
        assert main([*command.split(), "--json", "--quiet"]) == 0
        return lasting(json.loads(capsys.readouterr().out))

    first, in_one_process = output(1, "first"), output(2, "second")
    monkeypatch.setattr(programs, "_recent", {})
    from_the_cache = output(2, "later")
    monkeypatch.setattr(programs, "_recent", {})
    monkeypatch.setenv("BERTGP_CACHE", "off")
    assert first != in_one_process == from_the_cache == output(2, "alone")
