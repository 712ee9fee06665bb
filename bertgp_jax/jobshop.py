"""The dynamic flexible job shop as a library: its scenarios, simulator and terminals.

`problem` makes a scenario ready for a search, `simulate` runs two rules on one instance, and
`evaluate` measures them on a scenario's test set. `environment` pauses the same simulator at each
decision, for any other policy. `TERMINALS` holds every built-in terminal by name. Nothing here
needs a config or writes a file.

>>> sorted(SCENARIOS)
['HH', 'HL', 'LH', 'LL', 'custom', 'large', 'mixed', 'mixed_flow']
>>> TERMINALS["WIQ"].meaning
'work in the queue'
"""

import dataclasses
import functools
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from bertgp_jax.algorithms.search import instances_key
from bertgp_jax.backend import runtime, streams
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop import arguments
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.environment.episodes import (
    Policy,
    ShopEnvironment,
    Step,
    measure_policy,
)
from bertgp_jax.domains.jobshop.environment.observations import Observation, ShopView
from bertgp_jax.domains.jobshop.instance import Instance, Job, from_jobs
from bertgp_jax.domains.jobshop.model import objectives as measures
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES, Objective
from bertgp_jax.domains.jobshop.model.scenarios import SCENARIOS, Scenario
from bertgp_jax.domains.jobshop.model.schedule import RECORD_SCHEDULE, Schedule, together
from bertgp_jax.domains.jobshop.simulation import floor_simulator, population
from bertgp_jax.domains.jobshop.simulation.decisions import reference_situations
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.simulation.simulator import Layout, Priority
from bertgp_jax.domains.jobshop.terminals.basic import Terminal
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR
from bertgp_jax.domains.jobshop.terminals.language import (
    BUILT_IN,
    ROLES,
    Language,
    check_by_candidate,
)
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.types import Genomes, Problem
from bertgp_jax.genomes.primitives import ARITHMETIC, Function, Primitives
from bertgp_jax.genomes.representation import Representation, Vocabulary
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.tasks.rule_problem import RuleProblem, mean_cost

__all__ = [
    "OBJECTIVES",
    "SCENARIOS",
    "TERMINALS",
    "Candidates",
    "Instance",
    "Job",
    "Objective",
    "Observation",
    "Outcome",
    "Scenario",
    "Schedule",
    "ShopEnvironment",
    "ShopView",
    "Step",
    "Terminal",
    "environment",
    "evaluate",
    "from_jobs",
    "get_scenario",
    "instances",
    "problem",
    "simulate",
]

TERMINALS: Mapping[str, Terminal] = BUILT_IN
"""Every built-in terminal by name. `TERMINALS["PT"].value` is also a priority function."""


class Outcome(NamedTuple):
    """The result of one simulation.

    Attributes:
        objectives: A scalar for each objective, by name.
        schedule: `[N]` The machine, start and end of each of the instance's operations.
    """

    objectives: dict[str, Array]
    schedule: Schedule


def get_scenario(scenario: str | Scenario = "HH", **settings: Any) -> Scenario:
    """Makes a built-in scenario, whose `sample(key)` draws an `Instance`.

    Args:
        scenario: A name in `SCENARIOS`. A `Scenario` is returned as it is.
        settings: Such as `utilisation` or `jobs`; `custom` takes the most.

    >>> shop = get_scenario("HH", jobs=20)
    >>> jax.eval_shape(shop.sample, jax.random.key(0)).release.shape
    (20,)
    """
    if isinstance(scenario, Scenario):
        if settings:
            raise InputError(f"only a named scenario takes {', '.join(settings)}")
        return scenario
    (make,) = looked_up("scenario", [scenario], SCENARIOS)
    looked_up(f"setting of {scenario}:", settings, inspect.signature(make).parameters)
    return make(**settings)


def problem(
    scenario: str | Scenario = "HH",
    *,
    objective: str | Objective | None = None,
    instances: int = 2,
    terminals: Sequence[str | Terminal] | None = None,
    functions: Sequence[str | Function] = ARITHMETIC,
    situations: int = 20,
    reference: Sequence[str] = ("CT", "SPT"),
    batching: str = "auto",
    **settings: Any,
) -> RuleProblem:
    """Makes the problem of evolving a routing and a sequencing rule for a scenario.

    The defaults are the paper's.

    Args:
        scenario: A name in `SCENARIOS`, or your own `Scenario`.
        objective: What is minimised; by default the scenario's objective.
        instances: How many new instances each generation is evaluated on.
        terminals: What the rules may read: names in `TERMINALS`, and your own `Terminal` objects.
        functions: What the rules may apply: names, and your own `Function` objects.
        situations: How many decisions of each role a phenotype is taken on.
        reference: The routing and the sequencing rule whose runs give those decisions.
        batching: How a population is simulated: `map`, `vmap`, or `threads` on a GPU. `auto` is
            `map` on a CPU and `vmap` elsewhere.
        settings: For `get_scenario`.

    >>> problem("HH", utilisation=0.8).vocabulary.primitives.terminals
    ('NIQ', 'WIQ', 'MWT', 'PT', 'NPT', 'OWT', 'WKR', 'NOR', 'SLACK', 'TIS')
    """
    shop = get_scenario(scenario, **settings)
    if instances < 1 or situations < 1:
        raise InputError("instances and situations must each be at least 1")
    looked_up("batching", [batching], dict.fromkeys(("auto", "map", "vmap", "threads")))
    language = arguments.language_with([*(terminals or ()), *functions], shop.floor_terminals)
    aims = arguments.checked_objectives([objective or shop.objective], shop.due_dates)
    names = arguments.terminal_names(language, shop, terminals)
    chosen = looked_up(
        "function", arguments.names_of(functions), {f.name: f for f in language.functions}
    )
    dimensions = [language.by_name[name].dimension for name in names]
    reference_rules = language.read_pair(reference, shop.due_dates)

    def for_genome(genome: Representation) -> Problem:
        def costs(genomes: Genomes, shops: Instance) -> Array:
            limit = shop.queue_limit
            return population.measure(language, aims, genome, genomes, shops, limit, batching)

        count = min(instances, shop.sizes.get("train", instances))
        return mean_cost(lambda key: shop.training_set(key, count), costs)

    return RuleProblem(
        Vocabulary(Primitives(names, chosen), len(ROLES), dimensions),
        for_genome,
        lambda key: reference_situations(
            key, shop.sample, language, names, reference_rules, situations
        ),
    )


def simulate(
    instance: Instance,
    routing: str | Priority,
    sequencing: str | Priority,
    *,
    objectives: Sequence[str | Objective] = tuple(OBJECTIVES),
    plugins: Sequence[Terminal | Function] = (),
) -> Outcome:
    """Simulates one instance under a routing and a sequencing rule.

    It can be traced, so `jit` and `vmap` apply. Without `jit`, each call compiles.

    Args:
        instance: From a scenario's `sample`, or from `from_jobs`.
        routing: Picks an operation's machine; the lowest score wins. A named rule such as `CT`, a
            formula such as `PT + WIQ`, or a function that gives `Candidates` their `[W]` scores.
        sequencing: Picks an idle machine's next operation, likewise.
        objectives: What to measure; by default every built-in objective.
        plugins: Your own terminals and functions that the formulas name.

    >>> jobs = [Job([[(0, 5.0)]], due=9), Job([[(0, 2.0)]], due=1)]
    >>> outcome = simulate(from_jobs(jobs), "CT", lambda candidates: candidates.time)
    >>> outcome.schedule.start.tolist(), float(outcome.objectives["total_tardiness"])
    ([2.0, 0.0], 1.0)
    """
    language = arguments.language_with(plugins, () if instance.floor is None else tuple(FLOOR))
    aims = arguments.checked_objectives(objectives, due_dates=True)
    observer = together(RECORD_SCHEDULE, measures.tally(aims))

    @jax.jit
    def run(shop: Instance) -> Outcome:
        route = _priority(language, "routing", routing)
        pick = _priority(language, "sequencing", sequencing)
        shop = with_least_times(shop)
        (schedule, totals), _ = floor_simulator.simulate(shop, route, pick, observer, Layout())
        values = measures.values(aims, totals, shop)
        return Outcome(
            dict(zip(arguments.names_of(aims), values, strict=True)), rows(schedule, slice(-1))
        )

    return run(instance)


def environment(
    scenario: str | Path | Scenario = "HH",
    *,
    objective: str | Objective | None = None,
    terminals: Sequence[str | Terminal] | None = None,
    capacity: int | None = None,
    whole_shop: bool = False,
    **settings: Any,
) -> ShopEnvironment:
    """Makes a shop that pauses at each routing and sequencing decision.

    Args:
        scenario: A name in `SCENARIOS`, your own `Scenario`, or the file of one shop.
        objective: The rewards sum to minus this; by default the scenario's objective.
        terminals: The columns of `features`, as for `problem`.
        capacity: The most operations of a queue that one observation shows. A longer queue takes
            several steps. By default it is 16 for a generated shop, and all the jobs for files.
        whole_shop: Whether an observation also has the queues and the released jobs.
        settings: For `get_scenario`; or how to read the file, as for `schedule`.

    >>> env = environment("HH", jobs=20)
    >>> state, step = jax.eval_shape(env.reset, jax.random.key(0))
    >>> step.observation.features.shape, env.terminals[:3]
    ((16, 10), ('NIQ', 'WIQ', 'MWT'))
    """
    if isinstance(scenario, Path) or (isinstance(scenario, str) and arguments.is_file(scenario)):
        from bertgp_jax.domains.jobshop.environment.files import scenario_of_file  # slow to import

        shop = scenario_of_file(scenario, **settings)
    else:
        shop = get_scenario(scenario, **settings)
    if capacity is not None and (type(capacity) is not int or capacity < 2):
        raise InputError(f"capacity must be a whole number of 2 or more, not {capacity!r}")
    language = arguments.language_with(terminals or (), shop.floor_terminals)
    shown = language.only(arguments.terminal_names(language, shop, terminals))
    aims = arguments.checked_objectives([objective or shop.objective], shop.due_dates)
    return ShopEnvironment(shop, shown, aims, capacity, whole_shop)


def instances(
    scenario: str | Scenario = "HH",
    split: str = "test",
    count: int | None = None,
    *,
    seed: int = 0,
    generation: int = 0,
    **settings: Any,
) -> Instance:
    """Gives a scenario's instances as NumPy arrays, stacked on a first axis.

    Args:
        scenario: A name in `SCENARIOS`, or your own `Scenario`.
        split: `test` or `validation`, in float64; or `train`, for those of a run's generation.
        count: How many; by default the whole held-out set, or a generation's two.
        seed: The run's seed, for `train`.
        generation: The run's generation, for `train`.
        settings: For `get_scenario`.

    >>> instances("HH", "validation", 3, jobs=10).due.shape
    (3, 10)
    """
    shop = get_scenario(scenario, **settings)
    looked_up("split", [split], dict.fromkeys(("train", *streams.SPLITS)))
    if split == "train":
        draw = functools.partial(
            shop.training_set, count=arguments.instance_count(shop, split, count, usual=2)
        )
        return jax.device_get(jax.jit(draw)(instances_key(generation_key(seed, generation))))
    with runtime.float64():
        numbers = np.arange(arguments.instance_count(shop, split, count, shop.test_instances))
        return jax.device_get(jax.jit(functools.partial(shop.held_out_set, split))(numbers))


def evaluate(
    rules: Sequence[str] | Policy,
    scenario: str | Scenario | ShopEnvironment = "HH",
    *,
    objective: str | Objective | None = None,
    instances: int | None = None,
    split: str = "test",
    plugins: Sequence[Terminal | Function] = (),
    **settings: Any,
) -> np.ndarray:
    """Measures two rules, or a policy, on a scenario's held-out instances, in float64.

    The instances are those of `bertgp evaluate` and of a run's test.

    Args:
        rules: The routing and the sequencing rule, as `search.rules` gives them, or by name. Or a
            policy: a JAX function that gives an `Observation` its action.
        scenario: A name in `SCENARIOS`, or your own `Scenario`. Or an `environment`, whose
            observations the policy then gets, and whose objective is the default.
        objective: What is measured; by default the scenario's objective.
        instances: How many of the first instances to use; by default the whole set.
        split: `test` or `validation`.
        plugins: Your own terminals and functions that the rules name.
        settings: For `get_scenario`.

    Returns:
        `[instances]` The objective on each instance.

    >>> evaluate(("CT", "SPT"), "HH", instances=3, jobs=10).shape
    (3,)
    """
    env = None
    if isinstance(scenario, ShopEnvironment):
        env = scenario
        scenario, objective = env.scenario, objective or env.objectives[0]
    shop = get_scenario(scenario, **settings)
    looked_up("split", [split], dict.fromkeys(streams.SPLITS))
    count = arguments.instance_count(shop, split, instances, shop.test_instances)
    aims = arguments.checked_objectives([objective or shop.objective], shop.due_dates)
    if callable(rules):
        env = dataclasses.replace(env or environment(shop), objectives=aims)
        return measure_policy(env, rules, split, count)[:, 0]
    language = arguments.language_with(plugins, shop.floor_terminals)
    pair = language.read_pair(rules, shop.due_dates)
    trees = Trees.for_rules(language.for_rules([pair]).primitives, [pair])

    def cost(number: Array) -> Array:
        shops = shop.held_out_set(split, number[None])
        return population.measure(language, aims, trees, trees.encode([pair]), shops)[0, 0, 0]

    with runtime.float64(), runtime.compiling_for(runtime.host_devices()[0], one_thread=True):
        return np.asarray(jax.jit(functools.partial(jax.lax.map, cost))(np.arange(count)))


def _priority(language: Language, role: str, rule: str | Priority) -> Priority:
    if not isinstance(rule, str):
        check_by_candidate(f"the {role} rule", rule)
        return rule
    rules = [(language.read(role, rule),)]
    trees = Trees.for_rules(language.for_rules(rules).primitives, rules)
    (program,) = trees.assemble(rows(trees.encode(rules), 0))
    return population.priority_of(language, trees, program)
