"""The extended terminals, and rollouts; see docs/foresight.md.

    python -m experiments.foresight --workdir=runs/foresight

It resumes after any interruption, replaces each finished part in the results, and prints the
page's tables. The terminals were chosen on other seeds, and on validation instances.
"""

import argparse
import csv
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

import bertgp_jax
from bertgp_jax import Method, Sweep
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES
from bertgp_jax.domains.jobshop.rollouts.futures import scenario_past
from bertgp_jax.domains.jobshop.rollouts.replay import Replayer
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.domains.jobshop.rollouts.weighing import Weighed
from bertgp_jax.io.files import csv_text
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.reports import comparison
from bertgp_jax.reports.tables import markdown
from bertgp_jax.runs.config.setup import resolve
from bertgp_jax.sweeps.store import read_manifest
from experiments.parts import RESULTS, complete, record, recorded

TABLE, ROLLOUTS = "foresight.csv", RESULTS / "rollouts.csv"
SCENARIOS, FUTURES, FIRST_SEED = ("HH", "HL", "LH", "LL"), 128, 100
EXTENDED = {"trees.extended": True}
TIGHT = {"shop.due_factor": (1.5, 1.5), "objective": "mean_weighted_tardiness"}


def sweep_of(methods: dict[str, Any], scenarios: Sequence[str], seeds: int) -> Sweep:
    own = range(FIRST_SEED, FIRST_SEED + seeds)
    return Sweep(methods=methods, scenarios=tuple(scenarios), seeds=own, curve_every=0)


PARTS = {
    "best": sweep_of({"best, extended": Method("best", EXTENDED)}, SCENARIOS, 10),
    "short": sweep_of({"short, extended": Method("short", EXTENDED)}, ["HH"], 6),
    "large": sweep_of(
        {"best": Method("best", TIGHT), "best, extended": Method("best", TIGHT | EXTENDED)},
        ["large"],
        3,
    ),
}
BASES = {"ten terminals": Method("best"), "extended": Method("best", EXTENDED)}
"""The methods whose first seed's rules the rollouts build on."""


def first_rules(workdir: Path, base: str) -> dict[str, tuple[str, ...]]:
    """By scenario. They are evolved unless the folder has them."""
    complete(sweep_of({base: BASES[base]}, SCENARIOS, 1), folder := workdir / base)
    return {x.problem: bertgp_jax.read_rules(folder / x.path) for x in read_manifest(folder)}


def weighed(
    scenario: str, texts: Sequence[str], count: int, watched: Sequence[str] = ()
) -> Iterator[Weighed]:
    """The decisions of rollouts on some training shops, a shop at a time."""
    task: Any = resolve(bertgp_jax.get_config(f"gp:{scenario}")).task
    aim = OBJECTIVES[task.config.objective]
    rollouts = Rollouts(task.language, task.read(texts), aim, FUTURES, False, watched)
    with runtime.float64():
        shops = jax.device_get(jax.jit(task.batch, static_argnums=1)(jax.random.key(0), count))
    replayer = Replayer(rollouts, scenario_past(task.scenario), shops.machine_count)
    return (replayer.replay(rows(shops, i), i).decisions for i in range(count))


def _milliseconds(scenario: str, texts: Sequence[str]) -> float:
    """For a decision that has a choice, on one core, after the first shop has compiled."""
    next(logs := weighed(scenario, texts, 4))
    began = time.perf_counter()
    count = sum(int((log.size > 1).sum()) for log in logs)
    return 1000 * (time.perf_counter() - began) / count


def rollouts(workdir: Path, base: str) -> None:
    for scenario, texts in first_rules(workdir, base).items():
        config = bertgp_jax.get_config(f"gp:{scenario}")
        gain = bertgp_jax.evaluate(config, *texts, instances=200, rollouts=FUTURES).rollouts
        facts = {
            k: round(x, 4) for k, x in vars(gain).items() if k not in ("objective", "mistakes")
        }
        facts |= {"milliseconds": round(_milliseconds(scenario, texts), 2)}
        row = {
            "base": base,
            "problem": scenario,
            **facts,
            "routing": texts[0],
            "sequencing": texts[1],
        }
        others = [x for x in _rollouts() if (x["base"], x["problem"]) != (base, scenario)]
        write_atomically(ROLLOUTS, csv_text([*others, row]))


def _rollouts() -> list[dict[str, str]]:
    return [*csv.DictReader(ROLLOUTS.read_text("utf-8").splitlines())] if ROLLOUTS.exists() else []


def tables() -> str:
    runs = recorded(TABLE) + [run for run in recorded("beyond.csv") if run["part"] == "best"]
    shown = []
    for reference, parts in (
        ("best", ["best"]),
        ("best", ["large"]),
        ("short, extended", ["short", "teaching"]),
    ):
        summary = comparison.summarise([run for run in runs if run["part"] in parts], reference)
        shown += [x(summary) for x in (comparison.main_table, comparison.costs_table) if summary]
    lines = [["base", "scenario", "alone", "with rollouts", "change", "ms a decision"]]
    for row in _rollouts():
        before, after, change, error = (
            float(row[key]) for key in ("without", "with_rollouts", "change", "standard_error")
        )
        figures = f"{before:,.0f}", f"{after:,.0f}", f"{change:+.1%} ± {100 * error:.1f}"
        lines.append([row["base"], row["problem"], *figures, row["milliseconds"]])
    return "\n\n".join(map(markdown, [*shown, lines]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/foresight"))
    every = [*PARTS, *BASES]
    parser.add_argument("--only", nargs="*", choices=every, default=every, help="run just these")
    arguments = parser.parse_args()
    for part in arguments.only:
        if part in PARTS:
            record(TABLE, part, PARTS[part], arguments.workdir / part)
        else:
            rollouts(arguments.workdir, part)
    print(tables())


if __name__ == "__main__":
    main()
