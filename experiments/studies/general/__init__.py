"""One pair of rules for any shop; see docs/general.md.

The parts `GENERAL` and `GENERAL_FLOW` evolve those pairs on the scenarios `mixed` and `mixed_flow`.
The part `test` runs the pairs that the package ships on shops that the evolution never saw.
"""

import csv
import datetime as dt
import random
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import bertgp_jax
from bertgp_jax.genomes.expression import infix, nodes
from bertgp_jax.runs.config.setup import resolve
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options
from experiments.studies.general.evolution import AIMS, evolved

FILE, PAIRS = "general.csv", "general_pairs.csv"
PARTS = (*AIMS, "test")
EXAMPLES = Path(__file__).parents[3] / "examples"
HISTORIES = 24
_WEIGHTED = {"objective": "mean_weighted_tardiness"}
_FLOW = {"objective": "mean_flowtime"}


def workshop_histories(folder: Path, count: int) -> list[str]:
    """Writes further histories of `examples/workshop`, each of 16 weeks, and gives their paths."""
    shop, paths = runpy.run_path(str(EXAMPLES / "workshop/make.py")), []
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(1, count + 1):  # the example's own history has the seed 0
        rng, orders = random.Random(seed), list[list[list[Any]]]()
        for day in (shop["MONDAY"].date() + dt.timedelta(k) for k in range(-112, 0)):
            for _ in range(rng.randint(3, 8) * (day.weekday() < 5)):
                orders.append(shop["order"](rng, 1001 + len(orders), day))
        paths.append(str(folder / f"{seed}.csv"))
        with open(paths[-1], "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([shop["HEADER"], *(row for own in orders for row in own)])
    return paths


def _shops(options: Options) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yields each test's label, its general pair, and the settings of its shops."""
    yield "HH", "GENERAL", {"scenario": "HH"}
    if options.tiny:
        return
    for scenario in ("HL", "LH", "LL", "mixed"):
        yield scenario, "GENERAL", {"scenario": scenario}
    tight = {"scenario": "large", "shop.due_factor": (1.5, 1.5)}
    yield "large, due factor 1.5, weighted", "GENERAL", tight | _WEIGHTED
    busy = {"scenario": "custom", "shop.weighted": True, "shop.utilisation": 0.95}
    yield "custom, weighted, load 0.95", "GENERAL", busy | _WEIGHTED
    book = {"history": "order_book/orders.csv", "routings": "order_book/routings.csv"}
    settings = {f"files.{key}": str(EXAMPLES / name) for key, name in book.items()}
    yield "order_book, held-out weeks", "GENERAL", settings | {"files.unit": "hours"}
    for scenario in ("HH", "large", "custom"):
        yield f"{scenario}, flowtime", "GENERAL_FLOW", {"scenario": scenario} | _FLOW
    yield "mixed_flow", "GENERAL_FLOW", {"scenario": "mixed_flow"}


def _tested(label: str, name: str, settings: dict[str, Any], tiny: bool) -> dict[str, Any]:
    config, task, *_ = resolve(bertgp_jax.get_config("gp", settings))
    pairs = [task.read(texts) for texts in ((name, name), *task.baselines.values())]
    count = 4 if tiny else config.test_instances
    own, *theirs = task.measure(pairs, "test", count, (config.objective,))[..., 0]
    return _row(label, name, own, dict(zip(task.baselines, theirs, strict=True)))


def _on_workshops(options: Options) -> dict[str, Any]:
    """Schedules each fresh history whole, with the workshop's shifts and changeovers."""
    export = EXAMPLES / "workshop/export.xlsx"
    floor: dict[str, Any] = {x: f"{export}#{x.title()}" for x in ("machines", "changeovers")}
    paths = workshop_histories(options.workdir / "workshop", HISTORIES)
    plans = [bertgp_jax.schedule(path, priority="1-highest", **floor) for path in paths]
    theirs = {name: [plan.named_rules[name] for plan in plans] for name in plans[0].named_rules}
    own = [plan.general_rules["GENERAL"] for plan in plans]
    return _row("workshop, fresh histories", "GENERAL", own, theirs)


def _row(label: str, name: str, own: Any, theirs: dict[str, Any]) -> dict[str, Any]:
    """Compares a pair's cost on each instance with that of the best hand-made pair."""
    best = min(theirs, key=lambda rival: sum(theirs[rival]))
    own, rival = np.array(own), np.array(theirs[best])
    ratio = own.mean() / rival.mean()
    error = (own - ratio * rival).std(ddof=1) / len(own) ** 0.5 / rival.mean()
    figures = {"cost": own.mean(), "rival_cost": rival.mean(), "ratio": ratio, "error": error}
    facts = {"shop": label, "pair": name, "instances": len(own), "rival": best}
    return facts | {key: float(f"{value:.5g}") for key, value in figures.items()}


def run(part: str, options: Options) -> None:
    """Evolves one pair, or tests the shipped ones."""
    if part in AIMS:
        pair, loss = evolved(part, options.workdir, options.tiny)
        row = {"pair": part, "nodes": nodes(pair), "validation_loss": round(loss, 4)}
        row |= {"routing": infix(pair[0]), "sequencing": infix(pair[1])}
        options.results.replace(PAIRS, [row], pair=part)
        return
    rows = [_tested(*shop, options.tiny) for shop in _shops(options)]
    options.results.replace(FILE, rows if options.tiny else [*rows, _on_workshops(options)])


def table(options: Options) -> str:
    """Gives the evolved pairs, and their change against each shop's best hand-made pair."""
    pairs = [["pair", "nodes", "routing", "sequencing"]]
    pairs += [[row[key] for key in pairs[0]] for row in options.results.rows(PAIRS)]
    tests = [["shop", "instances", "pair", "cost", "best hand-made pair", "its cost", "change"]]
    for x in options.results.rows(FILE):
        change = f"{float(x['ratio']) - 1:+.1%} ± {100 * float(x['error']):.1f}"
        facts = (x[key] for key in ("shop", "instances", "pair", "cost", "rival", "rival_cost"))
        tests.append([*facts, change])
    return joined([rows for rows in (pairs, tests) if rows[1:]])
