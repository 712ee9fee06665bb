"""The extended terminals, and rollouts; see docs/foresight.md.

The parts `best`, `short` and `large` evolve rules with the extended terminals, which were chosen
on other seeds and on validation instances. The parts with `racing` let `best` race, as it does by
default. The other two measure what rollouts add to the rules that `best` evolves without and with
those terminals.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import jax

import bertgp_jax
from bertgp_jax import Method, Sweep
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.rollouts.futures import scenario_past
from bertgp_jax.domains.jobshop.rollouts.replay import Replayer
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.domains.jobshop.rollouts.weighing import Weighed
from bertgp_jax.jobshop import OBJECTIVES
from bertgp_jax.reports import comparison
from bertgp_jax.runs.config.setup import resolve
from experiments.studies import beyond
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.common.sweeps import SCENARIOS, complete, record, sweep_of

FILE, ROLLOUTS_FILE = "foresight.csv", "rollouts.csv"
FUTURES, TINY_FUTURES = 128, 2
"""The number of futures on which rollouts try each candidate, in the study and in a tiny one."""
FIRST_SEED = 100
EXTENDED = {"trees.extended": True}
TIGHT = {"shop.due_factor": (1.5, 1.5), "objective": "mean_weighted_tardiness"}
RACING = {"racing.mode": "auto"}
BASES = {"ten terminals": Method("best"), "extended": Method("best", EXTENDED)}
"""The methods that evolve the rules which the rollouts build on."""


def _sweep(methods: dict[str, Any], scenarios: Sequence[str], seeds: int) -> Sweep:
    return sweep_of(methods, scenarios, range(FIRST_SEED, FIRST_SEED + seeds))


SWEEPS = {
    "best": _sweep({"best, extended": Method("best", EXTENDED)}, SCENARIOS, 10),
    "short": _sweep({"short, extended": Method("short", EXTENDED)}, ["HH"], 6),
    "large": _sweep(
        {"best": Method("best", TIGHT), "best, extended": Method("best", TIGHT | EXTENDED)},
        ["large"],
        3,
    ),
    "racing": sweep_of({"racing": Method("best", EXTENDED)}, ["HH"], range(200, 210), RACING),
    "large racing": sweep_of(
        {"racing": Method("best", TIGHT | EXTENDED)}, ["large"], range(200, 204), RACING
    ),
}
PARTS = [*SWEEPS, *BASES]


def base_rules(base: str, scenarios: Sequence[str], options: Options) -> dict[str, tuple[str, ...]]:
    """Returns, by scenario, the rules that one of the `BASES` evolves from the first seed."""
    runs = complete(_sweep({base: BASES[base]}, scenarios, 1), base, options)
    return {each.problem: tuple(each.result.rules.values()) for each in runs}


def decisions(
    scenario: str, rules: Sequence[str], shops: int, futures: int, watched: Sequence[str] = ()
) -> Iterator[Weighed]:
    """Dispatches training shops by rollouts, and yields each shop's decisions with their costs.

    Args:
        scenario: The scenario that the shops are drawn from.
        rules: The routing and the sequencing rule that the rollouts follow.
        shops: The number of shops.
        futures: The number of futures of each decision.
        watched: The terminals whose values are recorded for each candidate.
    """
    task: Any = resolve(bertgp_jax.get_config(f"gp:{scenario}")).task
    objective = OBJECTIVES[task.config.objective]
    rollouts = Rollouts(task.language, task.read(rules), objective, futures, False, watched)
    with runtime.float64():
        drawn = jax.device_get(jax.jit(task.batch, static_argnums=1)(jax.random.key(0), shops))
    replayer = Replayer(rollouts, scenario_past(task.scenario), drawn.machine_count)
    return (replayer.replay(rows(drawn, i), i).decisions for i in range(shops))


def _milliseconds(scenario: str, rules: Sequence[str], futures: int) -> float:
    """Times a decision that has a choice, on one core, after a first shop has compiled."""
    logs = decisions(scenario, rules, 4, futures)
    next(logs)
    began = time.perf_counter()
    count = sum(int((log.size > 1).sum()) for log in logs)
    return 1000 * (time.perf_counter() - began) / count


def _record_rollouts(base: str, options: Options) -> None:
    futures, instances = (TINY_FUTURES, 2) if options.tiny else (FUTURES, 200)
    for scenario, rules in base_rules(base, SCENARIOS, options).items():
        config = bertgp_jax.get_config(f"gp:{scenario}")
        gain = bertgp_jax.evaluate(config, *rules, instances=instances, rollouts=futures).rollouts
        row: dict[str, Any] = {"base": base, "problem": scenario}
        row |= {k: round(x, 4) for k, x in vars(gain).items() if k not in ("objective", "mistakes")}
        row["milliseconds"] = round(_milliseconds(scenario, rules, futures), 2)
        row["routing"], row["sequencing"] = rules
        options.results.replace(ROLLOUTS_FILE, [row], base=base, problem=scenario)


def run(part: str, options: Options) -> None:
    """Records a part's sweep, or the gain from rollouts on one of the `BASES`."""
    if part in SWEEPS:
        record(SWEEPS[part], part, FILE, options)
    else:
        _record_rollouts(part, options)


def table(options: Options) -> str:
    """Compares the extended terminals with the usual ten, and rules with and without rollouts."""
    results, shown = options.results, []
    for reference, runs in (
        ("best", results.runs(FILE, "best") + results.runs(beyond.FILE, "best")),
        ("best, extended", results.runs(FILE, "best", "racing")),
        ("best, extended", results.runs(FILE, "large", "large racing")),
        ("short, extended", results.runs(FILE, "short", "teaching")),
    ):
        summary = comparison.summarise(runs, reference)
        shown += [comparison.main_table(summary), comparison.costs_table(summary)]
    lines = [["base", "scenario", "alone", "with rollouts", "change", "ms a decision"]]
    for row in results.rows(ROLLOUTS_FILE):
        before, after, change, error = (
            float(row[key]) for key in ("without", "with_rollouts", "change", "standard_error")
        )
        figures = f"{before:,.0f}", f"{after:,.0f}", f"{change:+.1%} ± {100 * error:.1f}"
        lines.append([row["base"], row["problem"], *figures, row["milliseconds"]])
    return joined([*shown, lines])
