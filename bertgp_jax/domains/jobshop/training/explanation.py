"""What the page of a shop's rules adds: one schedule, and the reasons for a few decisions."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from bertgp_jax.analysis.contrast import Contrast, Span, between
from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.formats.shop import Shop
from bertgp_jax.domains.jobshop.instance import Instance, Job, from_jobs, jobs_of
from bertgp_jax.domains.jobshop.model.floor import Site, site_of
from bertgp_jax.domains.jobshop.planning import gantt
from bertgp_jax.domains.jobshop.planning.planner import schedule_shop
from bertgp_jax.domains.jobshop.planning.rule_keys import meanings_among
from bertgp_jax.domains.jobshop.planning.work_lists import WorkLists
from bertgp_jax.domains.jobshop.simulation.decisions import sample_decisions
from bertgp_jax.domains.jobshop.terminals.basic import Terminal
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.domains.jobshop.training.sources import HISTORY
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.genomes.values import evaluator
from bertgp_jax.reports.wording import amount, rounded

_SAMPLED, _SHOWN = 60, 3
_DRAWN_JOBS = 600
"""A generated shop is drawn with at most this many of its first jobs."""
_WHO = tuple(Terminal(f"_{x}", operator.attrgetter(x)) for x in ("now", "operation", "machine"))
"""Extra terminals that record where and when a decision was made."""


class Option(NamedTuple):
    """One candidate of a decision. `operation` counts through all jobs' operations."""

    operation: int
    machine: int
    terminals: dict[str, float]
    score: float


class Reason(NamedTuple):
    """A decision, with its options best first.

    `decisive` are the terminals that would each have changed the choice, had the winner had the
    runner-up's value.
    """

    role: int
    time: float
    options: list[Option]
    decisive: list[str]
    contrast: Contrast


def page_values(task: Any, rules: Rules) -> dict[str, Any]:
    """The variables of the job shop's page: an example shop, its chart, and some decisions."""
    shop = _example_shop(task)
    plan = schedule_shop(task.config, shop, [*map(str, rules)])
    return {
        "shop": shop,
        "named_keys": meanings_among(task.baselines.values()),
        "rounded": rounded,
        "amount": amount,
        "setting": _setting(task, shop),
        "chart": gantt.chart(WorkLists(shop, plan.placements, plan.turns), strips=4),
        "reasons": reasons(task.language, rules, shop.jobs, len(shop.machines), shop.site),
        "jobs": np.repeat(shop.job_names, [*map(len, shop.operation_names)]).tolist(),
    }


def _setting(task: Any, shop: Shop) -> str:
    name, size = task.config.scenario, amount(len(shop.machines), "machines")
    if task.shops:
        return f"The shop is your own: {shop.name}, with {size}."
    words = {"H": ("vary widely", "tight"), "L": ("vary little", "loose")}
    if len(name) == 2 and {*name} <= {*words}:
        size += f", on which times {words[name[0]][0]}, and {words[name[1]][1]} due dates"
    return f"{name} is a generated shop with {size}. Its times have no unit."


def reasons(
    language: Language,
    rules: Rules,
    jobs: Sequence[Job],
    machines: int | None = None,
    site: Site | None = None,
) -> list[Reason]:
    """Explains a few decisions of each role from the rules' run on these jobs, avoiding ties."""
    watched = Language(language.for_rules([rules]).terminals + _WHO, language.functions)
    trees = Trees.for_rules(watched.primitives, [rules])

    @Program
    def record(instance: Instance, genomes: Any) -> Any:
        keys = jax.random.split(jax.random.key(0), 1)
        return sample_decisions(keys, lambda key: instance, watched, trees, genomes, _SAMPLED, 2)

    with runtime.float64():
        drawn, found = record(from_jobs(jobs, machines, site), trees.encode([rules])), []
    for role, situations in enumerate(drawn):
        inputs, real, _ = situations.on_host(watched.primitives.terminals)
        met = ({name: x[i, real[i]] for name, x in inputs.items()} for i in range(len(real)))
        own = sorted((_reason(language, rules, role, each) for each in met), key=_dullness)
        spans = {name: Span.of(x[real]) for name, x in inputs.items()}
        for reason in sorted(own[:_SHOWN], key=lambda reason: reason.time):
            chosen, other, *_ = (option.terminals for option in reason.options)
            if chosen:
                why = between(language.primitives, rules[role], chosen, other, spans)
                reason = reason._replace(contrast=why)
            found.append(reason)
    return found


def _dullness(reason: Reason) -> tuple[bool, bool]:
    return reason.options[0].score == reason.options[1].score, len(reason.options) not in (3, 4, 5)


def _reason(language: Language, rules: Rules, role: int, inputs: dict[str, np.ndarray]) -> Reason:
    def scores(values: dict[str, np.ndarray]) -> np.ndarray:
        result = evaluator(language.primitives, values)(rules[role])
        return np.where(np.isnan(result), np.inf, result)

    names, score = rules[role].terminals, scores(inputs)
    first, second, *_ = order = score.argsort(kind="stable").tolist()

    def turns(name: str) -> bool:
        swapped = inputs[name].copy()
        swapped[first] = swapped[second]
        after = scores(inputs | {name: swapped})
        return bool(after[first] >= after[second] and score[first] < score[second])

    options = [
        Option(
            int(inputs["_operation"][i]),
            int(inputs["_machine"][i]),
            {name: float(inputs[name][i]) for name in names},
            float(score[i]),
        )
        for i in order
    ]
    return Reason(role, float(inputs["_now"][0]), options, [*filter(turns, names)], Contrast([]))


def _example_shop(task: Any) -> Shop:
    """The first test file; a history as it happened; or the first generated test shop."""
    if task.shops:
        return (task.shops.get(HISTORY) or task.shops["test"])[0]
    with runtime.float64():
        instance = jax.device_get(Program(lambda n: task.numbered("test", n))(np.arange(1)))
    jobs = jobs_of(rows(instance, 0))
    part = f"the first {_DRAWN_JOBS} jobs of " if len(jobs) > _DRAWN_JOBS else ""
    jobs = jobs[:_DRAWN_JOBS]
    firsts = zip(instance.first_operation[0].tolist(), jobs, strict=False)
    used = [first + k for first, job in firsts for k in range(len(job.operations))]
    return Shop(
        site=site_of(rows(instance.floor, 0), used),
        name=f"{part}the first test shop",
        jobs=jobs,
        job_names=[str(j + 1) for j in range(len(jobs))],
        operation_names=[[str(o + 1) for o in range(len(job.operations))] for job in jobs],
        machines=[str(m + 1) for m in range(instance.machine_count)],
        has_due_dates=task.scenario.due_dates,
    )
