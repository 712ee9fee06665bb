"""Schedules one shop with given rules or the best named pair, and can improve on their plan."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend import fast_path, runtime
from bertgp_jax.domains.jobshop.formats.mappings import TABLES
from bertgp_jax.domains.jobshop.formats.previous_plan import read_previous
from bertgp_jax.domains.jobshop.formats.reading import read_shop
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.domains.jobshop.formats.working_time import MAX_YEARS
from bertgp_jax.domains.jobshop.instance import Instance, host_instance
from bertgp_jax.domains.jobshop.model.objectives import Objective
from bertgp_jax.domains.jobshop.model.schedule import Schedule
from bertgp_jax.domains.jobshop.planning.changes import changes_from
from bertgp_jax.domains.jobshop.planning.dispatching import dispatched
from bertgp_jax.domains.jobshop.planning.feasibility import Placement, violations
from bertgp_jax.domains.jobshop.planning.improvement import Annealer, Budget
from bertgp_jax.domains.jobshop.planning.replanning import Terms, frozen_until, replanned
from bertgp_jax.domains.jobshop.planning.rule_keys import keys_of
from bertgp_jax.domains.jobshop.planning.shop_schedule import ShopSchedule
from bertgp_jax.domains.jobshop.rollouts.past_orders import past_for, read_with_history
from bertgp_jax.domains.jobshop.rollouts.replay import Replayer
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.domains.jobshop.terminals.due_dates import objectives_of
from bertgp_jax.domains.jobshop.terminals.language import ROLES, Language, language_of
from bertgp_jax.domains.jobshop.terminals.named_rules import general_pairs, named_pairs
from bertgp_jax.domains.jobshop.training.sources import usual_objective
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.io.progress import progress
from bertgp_jax.runs.config.loading import checked
from bertgp_jax.runs.store.protection import files_of
from bertgp_jax.tasks import relative

_COMPARISONS = 10**9
"""The most operations × the squared longest queue at which a general pair is tried. Its terminals
compare each queued operation with every other."""


def schedule(
    path: str | Path,
    routing: str | None = None,
    sequencing: str | None = None,
    *,
    config: ConfigDict | None = None,
    objective: str | None = None,
    improve: float | None = None,
    steps: int | None = None,
    rollouts: int = 0,
    previous: str | Path | None = None,
    freeze: str | float | None = None,
    move_cost: float | None = None,
    **options: Any,
) -> ShopSchedule:
    """Schedules the shop in a file with two rules, in float64.

    Args:
        path: An orders table or a benchmark instance.
        routing: The routing rule's name or text.
        sequencing: The sequencing rule's. If neither is given, the best named pair is used.
        config: A config, of which only the plug-ins, the seed and the `files` options are used.
        objective: The objective's name. The default is the total tardiness, weighted by any
            weights, or the makespan if there are no due dates.
        improve: Seconds in which to search for a better plan.
        steps: The search's budget in steps for each core, which makes it repeatable.
        rollouts: Replay the orders as they are released, and try each decision on this many
            futures. They are drawn from the past orders in the file `history`.
        previous: An earlier plan's file to start from. Work moves only where that pays.
        freeze: Keep what that plan starts within this time, such as `"8h"`.
        move_cost: By how much a move must lower the objective to pay.
        options: How to read the file, such as `unit="hours"`: the keys of `config.files`.
    """
    config = checked(config, {f"files.{key}": value for key, value in options.items()})
    config.objective = objective or config.objective
    if (routing is None) != (sequencing is None):
        raise InputError("give both a routing and a sequencing rule, or neither")
    if not 0 <= (improve or 0) <= 1e6 or not 0 <= (steps or 0) <= 1e12:
        raise InputError("--improve takes 0 to 1,000,000 seconds, and --steps 0 to 10¹²")
    if rollouts and (improve or steps or not config.files.history):
        raise InputError(
            "--rollouts needs past orders as --history, and knows no order before its release; "
            "--improve and --steps know the whole book, so give those alone"
        )
    if previous is None and (freeze is not None or move_cost is not None):
        raise InputError("--freeze and --move-cost need the plan to keep, as --previous=PLAN")
    if previous is not None and (rollouts or not 0 <= (move_cost or 0) <= 1e15):
        raise InputError("--previous takes a --move-cost of 0 to 10¹⁵, and no --rollouts")
    texts = None if routing is None or sequencing is None else (routing, sequencing)
    if texts:
        language_of(config.plugins).read_pair(texts)  # a bad rule fails before a long read
    reading, history = Options.among(config.files), None
    if rollouts:
        shop, history = read_with_history(path, config.files.history, reading)
    else:
        shop = read_shop(path, reading)
    budget, terms = Budget(improve, steps, config.seed), None
    if previous is not None:
        terms = Terms(read_previous(previous, shop, reading), frozen_until(shop, freeze), move_cost)
    plan = schedule_shop(config, shop, texts, budget, history, rollouts, terms)
    return dataclasses.replace(
        plan, inputs=(path, previous, *files_of(config), *(vars(reading)[x] for x in TABLES))
    )


def schedule_shop(
    config: ConfigDict,
    shop: Shop,
    texts: Sequence[str] | None,
    budget: Budget | None = None,
    history: Shop | None = None,
    futures: int = 0,
    terms: Terms | None = None,
) -> ShopSchedule:
    """Schedules a shop that has been read, and checks the schedule.

    Args:
        config: Gives the objective, the plug-ins and the seed.
        shop: The shop.
        texts: The routing and the sequencing rule, or None for the best named pair.
        budget: The limits of a search for a better plan, if one is wanted.
        history: Past orders. With them, each decision is made by rollouts.
        futures: How many futures the rollouts try.
        terms: The previous plan, if the new one is to stay near it.
    """
    language, dated = language_of(config.plugins, shop.site.terminals), shop.has_due_dates
    objectives = objectives_of(config.plugins, dated)
    usual = usual_objective([shop], Options.among(config.files).weigh)
    aim = (config.objective or usual).removeprefix(relative.PREFIX)
    looked_up("objective for this shop:", [aim], objectives)
    instance, every = (
        host_instance(shop.jobs, len(shop.machines), shop.site),
        [*objectives.values()],
    )
    fast_path.warn_if_lost()

    def checked_plan(plan: Schedule, values: np.ndarray, **facts: Any) -> ShopSchedule:
        placements, turns = _feasible(shop, plan)
        by_name = dict(zip(objectives, values.tolist(), strict=True))
        return ShopSchedule(
            objectives=by_name,
            shop=shop,
            placements=placements,
            turns=turns,
            objective=aim,
            **facts,
        )

    at, flow = ([*objectives].index(name) for name in (aim, "mean_flowtime"))
    if history:  # even the choice of a named pair must not rest on the book's later orders
        past = past_for(history, shop)
        texts = texts or best_named(config, history, aim)
    general = general_pairs(dated)
    pairs: dict[str, Any] = {"": texts} if texts else language.readable(_named(shop) | general)
    rules = {name: language.read_pair(each, dated) for name, each in pairs.items()}
    found = _tried(language, every, rules, instance, general)
    name = min(found, key=lambda name: (found[name][1][at], found[name][1][flow]))
    facts: dict[str, Any] = dict(zip(ROLES, pairs[name], strict=True))
    tried = {k: values[at].item() for k, (_, values) in found.items() if k}
    facts["named_rules"] = {k: value for k, value in tried.items() if k not in general}
    facts["general_rules"] = {k: value for k, value in tried.items() if k in general}
    facts["rule_keys"] = keys_of(language, pairs[name])
    if history:
        rollouts = Rollouts(
            language, rules[name], objectives[aim], futures, in_threads=config.batching == "threads"
        )
        with progress("rollouts", 0, len(shop.jobs), "order", show=True) as advance:
            replayer = Replayer(rollouts, past, len(shop.machines), every)
            replayed = replayer.replay(instance, config.seed, lambda jobs: advance(jobs, ""))
        facts |= {"dispatched": found[name][1][at].item(), "futures": futures}
        return checked_plan(*replayed[:2], **facts)
    budget = budget or Budget()
    if not (terms or budget.seconds or budget.steps):
        return checked_plan(*found[name], **facts)
    with runtime.float64():
        annealer = Annealer(instance, every, objectives[aim])
        if terms:
            better = replanned(annealer, shop, terms, found[name][0], budget)
        else:
            better = annealer.improve(annealer.encode(found[name][0]), budget)
    facts |= {"dispatched": found[name][1][at].item(), "steps": better.steps}
    best = better[:2] if terms or better.values[at] < facts["dispatched"] else found[name]
    plan = checked_plan(*best, **facts, interrupted=better.interrupted)
    changes = changes_from(terms.previous, shop, plan.placements) if terms else None
    return dataclasses.replace(plan, changes=changes)


def _tried(
    language: Language,
    objectives: Sequence[Objective],
    pairs: Mapping[str, Rules],
    instance: Instance,
    general: Collection[str],
) -> dict[str, tuple[Schedule, np.ndarray]]:
    """Runs the pairs on a shop, but for those of `general` whose queues would take too long."""

    def run(names: list[str], longest: int | None = None) -> dict[str, Any]:
        found = dispatched(language, objectives, [pairs[x] for x in names], instance, longest)
        return dict(zip(names, found, strict=True))

    longest = math.isqrt(_COMPARISONS // len(instance.job))
    costly = [name for name in pairs if name in general]
    if len(instance.release) <= longest or not costly:
        return run([*pairs])
    finished = {k: x for k, x in run(costly, longest).items() if np.isfinite(x[1]).any()}
    return run([name for name in pairs if name not in general]) | finished


def _feasible(shop: Shop, plan: Schedule) -> tuple[list[Placement], list[int]]:
    """Checks a schedule, and returns its placements and turns."""
    placements, turns = [*zip(*(x.tolist() for x in plan[:3]), strict=True)], plan.turn.tolist()
    if violation := next(violations(shop.jobs, placements, shop.site, turns), None):
        raise RuntimeError(f"the simulator made an infeasible schedule: {violation}")
    clock = shop.clock
    if clock and clock.calendar and plan.end.max() > clock.worked(clock.calendar.closes[-1]):
        raise InputError(f"the plan lasts over {MAX_YEARS} years; check the unit of its times")
    return placements, turns


def best_named(config: ConfigDict, shop: Shop, objective: str) -> tuple[str, str]:
    """Returns the hand-made or general pair that gives a shop the least value of an objective."""
    best = schedule_shop(checked(config, {"objective": objective}), shop, None)
    return best.routing, best.sequencing


def _named(shop: Shop) -> dict[str, Any]:
    weighted = len({job.weight for job in shop.jobs}) > 1
    return named_pairs(shop.has_due_dates, weighted, "SET" in shop.site.terminals)
