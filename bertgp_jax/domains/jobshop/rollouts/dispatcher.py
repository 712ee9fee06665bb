"""Rollouts for a real shop: from its present state to its next decision, with the reasons."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.backend.batching import capacity, rows
from bertgp_jax.domains.jobshop.formats.shop import Options
from bertgp_jax.domains.jobshop.instance import MAX_TIME, Job, host_instance
from bertgp_jax.domains.jobshop.model.floor import Period, Site, merged
from bertgp_jax.domains.jobshop.planning.planner import best_named
from bertgp_jax.domains.jobshop.rollouts.past_orders import past_for, read_history
from bertgp_jax.domains.jobshop.rollouts.replay import ROOM, Progress, Replayer
from bertgp_jax.domains.jobshop.rollouts.trials import Rollouts
from bertgp_jax.domains.jobshop.rollouts.weighing import Weighed
from bertgp_jax.domains.jobshop.terminals.due_dates import objectives_of
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.domains.jobshop.training.sources import usual_objective
from bertgp_jax.errors import InputError, looked_up, unknown
from bertgp_jax.io.cells import name_key
from bertgp_jax.runs.config.loading import checked


@dataclasses.dataclass(frozen=True)
class OpenJob:
    """A job in the shop. Its times are numbers in the unit of the history.

    Attributes:
        name: A name that no other job has.
        operations: The unfinished operations, each as its time by machine.
        release: When the job arrived.
        due: Its due date, which is needed if the history has due dates.
        weight: Its importance.
        machine: Where its next operation queues or runs; None if that is still to be routed.
        remaining: That operation's time to go, if it is running.
        ready: When it joined the queue; by default now.
        family: Its family for changeovers, which must be one that the history has.
    """

    name: str
    operations: Sequence[Mapping[str, float]]
    release: float
    due: float | None = None
    weight: float = 1.0
    machine: str | None = None
    remaining: float | None = None
    ready: float | None = None
    family: str | None = None


class Choice(NamedTuple):
    """A candidate of a decision, with its expected cost.

    `error` is the standard error of the difference between its cost and that of the rule's choice.
    """

    job: str
    machine: str
    cost: float  # the expected objective of the jobs in the shop and of the sampled ones
    error: float
    is_rules_choice: bool


class Advice(NamedTuple):
    """The next decision: the job joins the machine's queue (routing), or starts (sequencing)."""

    role: str
    job: str
    machine: str
    candidates: list[Choice]  # the chosen one first, then by cost; none if it is the only one


class Dispatcher:
    """Makes a real shop's decisions by rollouts of two rules.

    Make it once, since its first decision takes a few seconds to compile.

    Args:
        routing: The routing rule's name or text.
        sequencing: The sequencing rule's. If neither is given, the hand-made or general pair that
            is best on the history is used.
        history: A file of past orders. It gives the machines, any changeovers and transport, and
            the futures.
        rollouts: The number of futures on which each candidate is tried.
        objective: The objective's name. The default is the tardiness or the flowtime, with any
            weights, as in training.
        config: A config, of which only the plug-ins, the seed and the `files` options are used.
        options: How to read the file, such as `unit="hours"`.

    Attributes:
        routing: The routing rule in use.
        sequencing: The sequencing rule in use.
    """

    def __init__(
        self,
        routing: str | None = None,
        sequencing: str | None = None,
        *,
        history: str | Path,
        rollouts: int = 128,
        objective: str | None = None,
        config: ConfigDict | None = None,
        **options: Any,
    ) -> None:
        if (routing is None) != (sequencing is None):
            raise InputError("give both a routing and a sequencing rule, or neither")
        config = checked(config, {f"files.{key}": value for key, value in options.items()})
        self._shop = shop = read_history(history, Options.among(config.files))
        self.machines, self._seed, dated = tuple(shop.machines), config.seed, shop.has_due_dates
        usual = usual_objective([shop], Options.among(config.files).weigh, is_history=True)
        name = objective or config.objective or usual
        (aim,) = looked_up("objective for this shop:", [name], objectives_of(config.plugins, dated))
        language = language_of(config.plugins, shop.site.terminals)
        if routing is None or sequencing is None:
            routing, sequencing = best_named(config, shop, name)
        self.routing, self.sequencing = routing, sequencing
        rules = language.read_pair((routing, sequencing), dated)
        own = Rollouts(language, rules, aim, rollouts, in_threads=config.batching == "threads")
        self._replayer = Replayer(own, past_for(shop, shop), len(self.machines))
        self._numbers = {name_key(name): k for k, name in enumerate(self.machines)}

    def next_decision(
        self,
        now: float,
        jobs: Sequence[OpenJob],
        *,
        idle_since: Mapping[str, float] = {},
        last_family: Mapping[str, str] = {},
        closures: Mapping[str, Sequence[Period]] = {},
    ) -> Advice | None:
        """Returns what to do now, or None if no choice is open. Act on it, and ask again.

        Jobs are routed first, in order of release; then idle machines pick.

        Args:
            now: The current time.
            jobs: All the jobs that are in the shop.
            idle_since: When each idle machine ended its last operation; by default now.
            last_family: The family of each idle machine's last operation.
            closures: Each machine's known closures as (from, to), such as a repair or the night.
        """
        _check(now, jobs, self._shop.has_due_dates)
        _check_machines(now, idle_since, closures)
        if not jobs:
            return None
        jobs = sorted(jobs, key=lambda job: (job.machine is None, job.release))
        with self._replayer.precision():
            table, floor = self._laid_out(now, jobs, closures)
            empty = jax.tree.map(np.array, self._replayer.begin(table, floor))
            start = self._filled(empty, now, jobs, table.times.shape[1], idle_since, last_family)
            for _, log in self._replayer.steps(table, floor, start, self._seed, 1):
                if log.now[0, 0] > now:
                    break
                for k in np.flatnonzero(log.size[0]):
                    role = ("sequencing", "routing")[k]
                    return self._advice(role, rows(log, (0, k)), jobs, table.times.shape[1])
        return None

    def _machine(self, name: str) -> int:
        if (number := self._numbers.get(name_key(str(name)))) is None:
            raise unknown("machine", str(name), self.machines)
        return number

    def _family(self, name: str | None) -> int:
        if name is None or not self._shop.site.changeovers:
            return 0
        if (number := self._shop.families.get(name_key(name))) is None:
            error = unknown("family", name, self._shop.family_names[1:])
            raise InputError(f"{error}; give None for one without changeovers")
        return number

    def _laid_out(self, now: float, jobs: Sequence[OpenJob], closures: Mapping[str, Any]) -> Any:
        plain = []
        for job in jobs:
            steps = [[(self._machine(m), t) for m, t in step.items()] for step in job.operations]
            plain.append(Job(steps, 0.0, job.due or 0.0, job.weight))
        ahead = {self._machine(m): merged(np.maximum(own, now)) for m, own in closures.items()}
        families = [self._family(job.family) for job in jobs for _ in job.operations]
        site = Site(
            closures={machine: own.tolist() for machine, own in ahead.items() if len(own)},
            families=[*families, len(self._shop.families)],  # the last sizes the changeovers
            changeovers=self._shop.site.changeovers,
            transport=self._shop.site.transport,
        )
        instance = host_instance(plain, len(self.machines), site)
        instance.release[:] = [job.release for job in jobs]  # those to route are out of order
        return self._replayer.laid_out(instance, capacity(len(jobs), ROOM))

    def _filled(
        self,
        empty: Progress,
        now: float,
        jobs: Sequence[OpenJob],
        steps: int,
        idle_since: Mapping[str, float],
        last_family: Mapping[str, str],
    ) -> Progress:
        """Writes the jobs into the simulator's state. Those to route are releases that are due."""
        (shop, machines, _), count = empty.state, len(self.machines)
        families = machines.family if machines else np.zeros(count)
        shop.busy_until[:count] = now
        for name, since in idle_since.items():
            shop.busy_until[self._machine(name)] = since
        for name, family in last_family.items():
            families[self._machine(name)] = self._family(family)
        placed = [(job, self._machine(job.machine)) for job in jobs if job.machine is not None]
        for k, (job, m) in enumerate(placed):
            times = {self._machine(name): time for name, time in job.operations[0].items()}
            if m not in times:
                raise InputError(
                    f"job {job.name!r} is at {job.machine}, which cannot do its next step"
                )
            if job.remaining is None:
                at = m, shop.length[m]
                shop.operation[at], shop.time[at] = k * steps, times[m]
                shop.ready[at] = now if job.ready is None else job.ready
                shop.length[m], shop.work[m] = shop.length[m] + 1, shop.work[m] + times[m]
            elif shop.agenda[m] < math.inf:
                raise InputError(f"two jobs are running on {job.machine}")
            else:
                shop.agenda[m] = shop.busy_until[m] = now + job.remaining
                shop.running[m], families[m] = k * steps, self._family(job.family)
        wakes = np.isinf(shop.agenda[:count]) & (shop.length[:count] > 0)
        shop.agenda[count + 1 :][:count][wakes] = now
        shop.agenda[count] = now if len(placed) < len(jobs) else math.inf
        shop.released[...] = len(placed)
        return empty

    def _advice(self, role: str, decision: Weighed, jobs: Sequence[OpenJob], steps: int) -> Advice:
        def choice(k: int) -> Choice:
            pair = int(decision.subject), int(decision.options[k])
            operation, machine = pair if role == "routing" else pair[::-1]
            facts = float(decision.costs[k]), float(decision.errors[k]), bool(k == decision.own)
            return Choice(jobs[operation // steps].name, self.machines[machine], *facts)

        order = sorted(
            range(decision.size), key=lambda k: (k != decision.chosen, decision.costs[k])
        )
        candidates = [*map(choice, order)]
        return Advice(role, *candidates[0][:2], candidates if len(candidates) > 1 else [])


def _is_within(value: Any, low: float, high: float = MAX_TIME) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high


def _check_machines(now: float, idle_since: Mapping[str, Any], closures: Mapping[str, Any]) -> None:
    for name, since in idle_since.items():
        if not _is_within(since, 0, now):
            raise InputError(f"idle_since of {name!r} must lie from 0 to now")
    for name, period in ((name, period) for name, own in closures.items() for period in own):
        if np.shape(period) != (2,) or not (
            _is_within(period[0], 0) and _is_within(period[1], period[0])
        ):
            raise InputError(f"closures of {name!r} must be a list of (from, to), not {period!r}")


def _check(now: float, jobs: Sequence[OpenJob], due_dates: bool) -> None:
    if not _is_within(now, 0):
        raise InputError(f"now must be a number in 0..{MAX_TIME:g}, not {now!r}")
    if len({job.name for job in jobs}) < len(jobs):
        raise InputError("two jobs have the same name")
    for job in jobs:
        times = [time for step in job.operations for time in step.values()]
        needs = {
            "operations, each with a machine": bool(job.operations) and all(job.operations),
            "times and a weight of 0 or more": all(_is_within(x, 0) for x in (*times, job.weight)),
            "a release from 0 to now": _is_within(job.release, 0, now),
            "a due date as a number": _is_within(job.due, -MAX_TIME)
            or (job.due is None and not due_dates),
            "`ready` from 0 to now": job.ready is None or _is_within(job.ready, 0, now),
            "a machine, and 0 or more, for `remaining`": job.remaining is None
            or (job.machine is not None and _is_within(job.remaining, 0)),
        }
        if lacking := [need for need, is_met in needs.items() if not is_met]:
            raise InputError(f"job {job.name!r} needs {lacking[0]}")
