"""The rivals against their textbook indices, and aggregates against plain Python."""

import math
import random
from statistics import mean

import jax.numpy as jnp
import pytest

import bertgp_jax
from bertgp_jax import Function, InputError, Terminal
from bertgp_jax.domains.jobshop.model.given import fixed_sets
from bertgp_jax.runs.config.setup import resolve
from tests import reference
from tests.shops import task_of


def atc(x, queue):
    slack = max(x["SLACK"] - 2 * (x["WKR"] - x["PT"]), 0)
    return math.exp(-slack / (3 * mean(other["PT"] for other in queue))) / x["PT"]


def covert(x, queue):
    return max(1 - max(x["SLACK"], 0) / (2 * 2 * x["WKR"]), 0) / x["PT"]


INDICES = {  # the highest wins
    "ATC": atc,
    "WATC": lambda x, queue: x["W"] * atc(x, queue),
    "COVERT": covert,
    "WCOVERT": lambda x, queue: x["W"] * covert(x, queue),
    "MOD": lambda x, queue: -max(x["rODD"], x["PT"]),
    "WMOD": lambda x, queue: -max(x["rODD"], x["PT"]) / x["W"],
    "PT+WINQ": lambda x, queue: -x["PT"] - x["WINQ"],
    "2pt + winq + npt": lambda x, queue: -2 * x["PT"] - x["WINQ"] - x["NPT"],
    "SL/RO": lambda x, queue: -x["SLACK"] * (x["NOR"] + 1) ** (-1 if x["SLACK"] > 0 else 1),
}
AGGREGATES = {
    "QSUM": lambda c: c.over_queue("sum", lambda o: c.now - o.ready),
    "QMAX": lambda c: c.over_queue("max", lambda o: o.time, empty=-1),
    "LONGER": lambda c: c.over_queue("sum", lambda o: 1, where=lambda o: o.time > c.time),
    "CMIN": lambda c: c.over_candidates("min", lambda o: o.time + o.of_machine(o.queue_work)),
    "CMEAN": lambda c: c.over_candidates("mean", lambda o: o.time),
}
PLAIN = {
    "QSUM": lambda x, rivals: sum(wait for _, wait in x["queue"]),
    "QMAX": lambda x, rivals: max((time for time, _ in x["queue"]), default=-1),
    "LONGER": lambda x, rivals: sum(time > x["PT"] for time, _ in x["queue"]),
    "CMIN": lambda x, rivals: min(other["PT"] + other["WIQ"] for other in rivals),
    "CMEAN": lambda x, rivals: mean(other["PT"] for other in rivals),
}


def highest(index):
    return lambda options: max(range(len(options)), key=lambda i: index(options[i], options))


def assert_as_in_python(shops, pairs, plugins=()):
    """`pairs` maps our two texts to the reference's two rules."""
    own = bertgp_jax.NamedScenario("own", lambda: fixed_sets({"train": shops, "test": shops}))
    task = task_of(None, plugins=(own, *plugins))
    found = task.measure([*map(task.read, pairs)], "test", len(shops), ("mean_weighted_flowtime",))
    for (texts, rules), values in zip(pairs.items(), found[..., 0], strict=True):
        ends = [reference.objectives(jobs, reference.simulate(jobs, 4, *rules)) for jobs in shops]
        assert values.tolist() == pytest.approx([x["mean_weighted_flowtime"] for x in ends]), texts
    assert len({tuple(values) for values in found[..., 0].tolist()}) == len(pairs)


def test_each_rival_schedules_as_its_index_does():
    rng = random.Random(0)
    shops = [reference.random_jobs(rng, 24, 70, 4, whole=False) for _ in range(4)]
    shops = [[job._replace(due=2 * job.due) for job in jobs] for jobs in shops]
    assert_as_in_python(shops, {("ET", name): ("PT", highest(x)) for name, x in INDICES.items()})


def test_aggregates_equal_plain_pythons_in_both_roles():
    rng = random.Random(1)
    shops = [reference.random_jobs(rng, 24, 70, 4, whole=True) for _ in range(4)]

    def nearest(name):
        return highest(lambda x, rivals: -abs(PLAIN[name](x, rivals) - 2 * x["PT"]))

    pairs = {(f"abs({name} - 2 * PT)", "PT"): (nearest(name), "PT") for name in PLAIN}
    pairs |= {("PT", f"abs({name} - 2 * PT)"): ("PT", nearest(name)) for name in PLAIN}
    del pairs["PT", "abs(CMIN - 2 * PT)"], pairs["PT", "abs(QMAX - 2 * PT)"]  # like other pairs
    assert_as_in_python(shops, pairs, [Terminal(*entry) for entry in AGGREGATES.items()])


def test_an_aggregate_of_due_dates_is_known_to_need_them():
    due = Terminal("QDUE", lambda c: c.over_queue("min", lambda o: o.of_job(o.instance.due)))
    jobs = [reference.random_jobs(random.Random(0), 3, 6, 2, whole=True)]
    shop = fixed_sets({"train": jobs, "test": jobs})
    shop = shop._replace(due_dates=False, objective="makespan")
    task = task_of(None, plugins=(bertgp_jax.NamedScenario("own", lambda: shop), due))
    assert task.read(("APT", "PT"))
    for rule in ("QDUE", "MOD", "ATC"):
        with pytest.raises(InputError, match="no due dates"):
            task.read(("PT", rule))


def test_their_terminals_and_exp_are_not_evolved_with_unless_named():
    usual = resolve(bertgp_jax.get_config("gp", {"trees.look_ahead": True})).config.trees
    assert not {"APT", "rODD", "exp"} & {*usual.terminals, *usual.functions}
    named = {"trees.terminals": "PT,APT", "trees.functions": "+,exp"}
    assert resolve(bertgp_jax.get_config("gp", named)).genome.primitives.names[2:] == (
        *("PT", "APT", "+", "exp"),
    )


def test_exp_is_exported_unless_a_plug_in_has_its_name():
    module = {}
    exec(bertgp_jax.export("CT", "WATC"), module)
    values = {"PT": 2, "SLACK": 20, "WKR": 5, "APT": 4, "W": 2}
    assert module["sequencing"](values) == pytest.approx(1 / (2 * atc(values, [{"PT": 4}])))
    assert module["sequencing"](values | {"SLACK": 1e9}) == math.inf
    config = bertgp_jax.get_config("gp", {"plugins": (Function("exp", 1, jnp.expm1),)})
    with pytest.raises(InputError, match="plug-in function 'exp'"):
        bertgp_jax.export("CT", "exp(PT)", config=config)


def test_a_plug_in_keeps_a_name_that_the_rivals_use():
    plugins = tuple(Terminal(name, lambda c: c.time) for name in ("RO", "APT"))
    task = resolve(bertgp_jax.get_config("gp", {"plugins": plugins})).task
    assert str(task.read(("ET", "SL/RO"))[1]) == "(/ SLACK RO)"
    with pytest.raises(InputError, match="WATC needs the built-in APT"):
        task.read(("ET", "watc"))
