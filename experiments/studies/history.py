"""Training on a history of orders, and how often its verdict errs; see docs/training.md.

Each part is an invented shop. The preset `short` learns from one history of 400 orders. Its rules
and the named pairs then meet 100 fresh histories of 25 weeks, whose totals are taken as the truth.
The verdict is tried on the later weeks of each fresh history, for any two of those pairs.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import bertgp_jax
from bertgp_jax.backend import runtime
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.domains.jobshop.model import given
from bertgp_jax.domains.jobshop.model.objectives import FinishedJob, Objective
from bertgp_jax.domains.jobshop.simulation.population import measure
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.domains.jobshop.terminals.named_rules import general_pairs, named_pairs
from bertgp_jax.domains.jobshop.training.verdict import BETTER, UNCLEAR, compare
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.io.files import csv_text
from experiments.studies.common.invented_shops import KINDS, WEEK, orders
from experiments.studies.common.markdown import joined
from experiments.studies.common.options import Options

FILE = "history.csv"
PARTS = tuple(name.replace(" ", "-") for name in KINDS)
ORDERS, FRESH, WEEKS, LEAD_IN = 400, 100, 25, 12
TESTED = (4, 8, 13)
"""The numbers of held-out weeks at which the verdict is tried."""
CLOSE = 0.05
"""Two pairs are close if their true costs differ by less than this share."""


def write_history(path: Path, jobs: Sequence[Job]) -> None:
    """Writes orders as a table, as a user would give them."""
    rows = [
        {"job": j, "operation": k, "machine": f"M{machine}", "time (h)": time}
        | {"release": job.release, "due": job.due, "weight": job.weight}
        for j, job in enumerate(jobs)
        for k, step in enumerate(job.operations)
        for machine, time in step
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(csv_text(rows), "utf-8")


def weekly_costs(shop: str, pairs: Sequence[Sequence[str]], seeds: Sequence[Any]) -> np.ndarray:
    """`[pairs, histories, weeks]` The weighted tardiness of each week's orders."""

    def of_week(week: int) -> Objective:
        def cost(job: FinishedJob) -> Any:
            return job.weight * job.tardiness * (job.release // WEEK == week)

        return Objective(f"week {week}", cost)

    streams = (orders(KINDS[shop], f"{shop} {seed}") for seed in seeds)
    shops = [[*itertools.takewhile(lambda x: x.release < WEEKS * WEEK, own)] for own in streams]
    language, weeks = language_of(), [*map(of_week, range(WEEKS))]
    rules = [*map(language.read_pair, pairs)]
    trees = Trees.for_rules(language.for_rules(rules).primitives, rules)
    with runtime.float64():
        scenario = given.fixed_sets({"train": [], "test": shops})
        instances = scenario.held_out_set("test", jax.numpy.arange(len(shops)))
        simulate = jax.jit(lambda *given: measure(language, weeks, trees, *given))
        return np.asarray(simulate(trees.encode(rules), instances))


def outcomes(own: np.ndarray, rival: np.ndarray, weeks: int) -> Iterator[str]:
    """Yields for each history whether its verdict on two pairs is `right`, `wrong` or `unclear`."""
    is_better, tested = own.sum() < rival.sum(), slice(LEAD_IN, LEAD_IN + weeks)
    for a, b in zip(own[:, tested], rival[:, tested], strict=True):
        found = compare(a, b).outcome
        if found == UNCLEAR:
            yield "unclear"
        else:
            yield "right" if (found == BETTER) == is_better else "wrong"


def verdict_rates(costs: np.ndarray, rival: int) -> dict[str, Any]:
    """Counts the verdicts on the weekly `costs` of pairs, of which the first is the trained one."""
    totals, figures = costs.sum(axis=(1, 2)), dict[str, float]()
    couples = [*itertools.combinations(range(len(costs)), 2)]
    close = [(a, b) for a, b in couples if abs(totals[a] / totals[b] - 1) < CLOSE]
    for weeks in TESTED:
        found = {(a, b): [*outcomes(costs[a], costs[b], weeks)] for a, b in couples}
        for name, chosen in {"trained": [(0, rival)], "all": couples, "close": close}.items():
            for outcome in ("right", "wrong", "unclear"):
                figures[f"{name} {outcome} {weeks}"] = sum(found[x].count(outcome) for x in chosen)
        figures[f"most wrong {weeks}"] = max(x.count("wrong") / len(x) for x in found.values())
    return figures


def run(part: str, options: Options) -> None:
    """Trains on one shop's history, and records how the rules and the verdict do on fresh ones."""
    shop, history = [*KINDS][PARTS.index(part)], options.workdir / f"{part}.csv"
    write_history(history, [*itertools.islice(orders(KINDS[shop], f"{shop} past"), ORDERS)])
    config = options.config("short", {"files.history": str(history)})
    result = bertgp_jax.run(config, options.workdir / part)
    pairs = {"trained": [*result.rules.values()], **named_pairs(True, True, False)}
    pairs["GENERAL"] = general_pairs(True)["GENERAL"]
    costs = weekly_costs(shop, [*pairs.values()], range(3 if options.tiny else FRESH))
    totals = dict(zip(pairs, costs.sum(axis=2), strict=True))
    hand_made = [x for x in pairs if x not in ("trained", "GENERAL")]
    best = min(hand_made, key=lambda name: totals[name].sum())
    ratios = {name: own.sum() / totals[best].sum() for name, own in totals.items()}
    rest = (totals["trained"] - ratios["trained"] * totals[best]) / totals[best].mean()
    assert result.verdict
    row = {"part": part, "best": best, "ratio": round(ratios["trained"], 4)}
    row |= {"error": round(rest.std(ddof=1) / len(rest) ** 0.5, 4), "nodes": result.nodes}
    row |= {
        "general": round(ratios["GENERAL"], 4),
        "verdict": result.verdict["outcome"],
    }
    row |= result.rules | verdict_rates(costs, [*pairs].index(best))
    options.results.replace(FILE, [row], part=part)


def table(options: Options) -> str:
    """Gives each shop's change against its best hand-made pair, and the verdict's error rates."""
    rows = options.results.rows(FILE)
    if not rows:
        return ""
    gains = [["shop", "best hand-made pair", "GENERAL", "trained", "nodes", "its own verdict"]]
    for x in rows:
        trained = f"{float(x['ratio']) - 1:+.0%} ± {100 * float(x['error']):.1f}"
        general = f"{float(x['general']) - 1:+.0%}"
        gains.append([x["part"], x["best"], general, trained, x["nodes"], x["verdict"]])
    means = (np.exp(np.log([float(x[k]) for x in rows]).mean()) for k in ("general", "ratio"))
    gains.append(["geometric mean", "", *(f"{mean - 1:+.0%}" for mean in means), "", ""])

    rates = [["pairs", "weeks", "verdicts", "right", "wrong", "unclear"]]
    for name, weeks in itertools.product(("trained", "all", "close"), TESTED):
        counts = [sum(int(x[f"{name} {k} {weeks}"]) for x in rows) for k in rates[0][3:]]
        shares = (f"{count / max(sum(counts), 1):.1%}" for count in counts)
        rates.append([name, str(weeks), f"{sum(counts):,}", *shares])
    most = [["weeks", "wrong, for the worst two pairs"]]
    most += [[str(k), f"{max(float(x[f'most wrong {k}']) for x in rows):.0%}"] for k in TESTED]
    return joined([gains, rates, most])
