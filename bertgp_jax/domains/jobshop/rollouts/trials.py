"""Rollouts: at each decision, every candidate is tried on the same sampled futures.

A rollout copies the present, forces one choice, and lets the rules finish the jobs.

Axes: `N` futures, `W` candidates.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend import lanes
from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.backend.threads import launch
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model import objectives
from bertgp_jax.domains.jobshop.model.floor import Floor
from bertgp_jax.domains.jobshop.rollouts import futures
from bertgp_jax.domains.jobshop.rollouts.futures import Futures, Past
from bertgp_jax.domains.jobshop.rollouts.job_table import JobTable
from bertgp_jax.domains.jobshop.rollouts.present import Present, cut_out
from bertgp_jax.domains.jobshop.rollouts.weighing import (
    ROUTING,
    SEQUENCING,
    WATCHED,
    Weighed,
    opened,
    summed_up,
)
from bertgp_jax.domains.jobshop.simulation import simulator
from bertgp_jax.domains.jobshop.simulation.floor_simulator import State, step
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.simulation.simulator import Event, Layout
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.genomes.expression import Expression, Rules

FREE = lanes.LAST
"""The value of a choice that is not forced, so that the rule decides."""


@dataclasses.dataclass(frozen=True)
class Rollouts:
    """A dispatcher that tries each candidate on sampled futures, under two rules.

    The rules are compiled in, so terminals that they do not read cost nothing.

    Attributes:
        language: The rules' terminals and functions.
        rules: The routing and the sequencing rule.
        objective: The objective to minimise.
        count: The number of futures of each decision.
        planned: Whether closures are known before they begin, as shifts are and breakdowns not.
        watched: The terminals to record.
        in_threads: Whether each rollout takes a GPU thread.
    """

    language: Language
    rules: Rules
    objective: objectives.Objective
    count: int
    planned: bool = True
    watched: Sequence[str] = ()
    in_threads: bool = False

    def advance(
        self,
        key: Array,
        shop: tuple[JobTable, Instance],
        past: Past | None,
        state: State,
        finished: Array,
        room: int,
    ) -> tuple[State, Event, Weighed, Array]:
        """Simulates a shop's next event, and makes its decisions by rollouts.

        Args:
            key: Draws the futures.
            shop: The jobs, as a table and as an instance.
            past: The source of futures, or None if no further jobs arrive.
            state: The simulator's state.
            finished: `[J]` Whether each job has finished.
            room: How many present jobs a rollout can hold.

        Returns:
            The new state, the event, its sequencing and its routing decision, and whether the
            shop held more than `room` jobs, which makes the other results invalid.
        """
        jobs, instance = shop
        width = max(room, instance.times.shape[1])
        move = functools.partial(self._step, instance, Layout(None, WATCHED, WATCHED), state)

        def decide(forced: Array, role: Array) -> tuple[Array, Any]:
            event = move(forced)[1]
            open_ = opened(self.language.only(self.watched), instance, state, event, role, width)
            is_here = (jobs.release <= event.now) & ~finished
            is_full = (open_.size > 1) & (is_here.sum() > room)

            def weigh() -> Weighed:
                present, renumbered = self._present(
                    jobs, instance.floor, state, event, is_here, room
                )
                tries = jnp.where(jnp.arange(2) == role, open_.options[:, None], forced)
                picks = tries[:, SEQUENCING]
                tries = tries.at[:, SEQUENCING].set(
                    jnp.where(picks == FREE, FREE, renumbered(picks))
                )
                drawn = past and futures.draw(
                    jax.random.fold_in(key, role), past, self.count, event.now
                )
                return summed_up(open_, self._costs(present, past, drawn, tries, open_.size))

            weighed = lax.cond((open_.size > 1) & ~is_full, weigh, lambda: open_)
            choice = jnp.where(weighed.size > 1, take(weighed.options, weighed.chosen), FREE)
            return put(forced, choice, role), (weighed, is_full)

        # A finish can bring both decisions, and the machine picks first.
        roles = jnp.array([SEQUENCING, ROUTING], jnp.uint32)
        forced, found = lax.scan(decide, jnp.full(2, FREE), roles)
        return *move(forced)[:2], found[0], found[1].any()

    def prepared(self, instance: Instance) -> Instance:
        """Adds the operations' least times to an instance, if a terminal in use needs them."""
        read = [*self.watched, *(name for rule in self.rules for name in rule.terminals)]
        return (
            with_least_times(instance) if self.language.only(read).needs_least_times else instance
        )

    def _step(
        self, instance: Instance, layout: Layout, state: State, forced: Array
    ) -> tuple[State, Event, Array]:
        """Simulates one event. `forced` holds the machine to route to and the operation to pick."""

        def priority(role: int, candidates: Candidates) -> Array:
            option = candidates.machine if role == ROUTING else candidates.operation
            score = _score(self.language, self.rules[role], candidates)
            return jnp.where(forced[role] == FREE, score, option != forced[role])

        routing, sequencing = (functools.partial(priority, role) for role in range(2))
        return step(instance, routing, sequencing, layout, state)

    def _present(
        self, jobs: JobTable, floor: Floor | None, state: State, event: Event, *facts: Any
    ) -> tuple[Present, Any]:
        if floor and not self.planned:
            never = jnp.full_like(state.machines.closing, jnp.inf)
            state = state._replace(machines=state.machines._replace(closing=never))
            floor = floor._replace(closures=jnp.full_like(floor.closures[:, :1], jnp.inf))
        return cut_out(jobs, floor, state, event.now, *facts)

    def _costs(
        self, present: Present, past: Past | None, drawn: Futures | None, tries: Array, size: Array
    ) -> Array:
        """`[N, W]` The objective after each of the first `size` pairs of forced choices."""
        count, width = self.count if past else 1, len(tries)

        def shop(present: Present, past: Any, future: Any) -> tuple[Instance, State]:
            instance, state = present.followed_by(past and futures.imagined(past, future))
            return self.prepared(instance), state

        def in_turn(number: Array) -> Array:
            instance, state = shop(present, past, launch.row(drawn, number))

            def add(k: Array, costs: Array) -> Array:
                return put(costs, self._roll_out(instance, state, take(tries, k), Layout()), k)

            return lax.fori_loop(index(0), size, add, jnp.zeros(width))

        def thread(i: Array, present: Present, past: Any, *shared: Any) -> Array:
            drawn, tries, size = shared

            def cost() -> Array:
                own = shop(present, past, launch.row(drawn, i % count))
                return self._roll_out(*own, take(tries, i // count), Layout(None, 1, 1))

            return lax.cond(i // count < size, cost, lambda: jnp.zeros(()))

        if self.in_threads:
            every = launch.thread_map(thread, width * count)(present, past, drawn, tries, size)
            return every.reshape(width, count).T
        return lax.map(in_turn, jnp.arange(count))

    def _roll_out(self, instance: Instance, state: State, forced: Array, layout: Layout) -> Array:
        def move(carry: tuple[State, Any]) -> tuple[Any, Event, Array]:
            state, event, overflow = self._step(instance, layout, *carry)
            return (state, (index(FREE), index(FREE))), event, overflow

        aim = [self.objective]
        totals, _ = simulator.run(
            move, (state, (forced[0], forced[1])), instance, objectives.tally(aim)
        )
        return objectives.values(aim, totals, instance)[0]


def _score(language: Language, rule: Expression, candidates: Candidates) -> Array:
    values = language.only(rule.terminals).features(candidates)
    inputs: dict[Any, Array] = dict(zip(rule.terminals, values, strict=True))
    functions = {function.name: function.apply for function in language.functions}

    def combine(node: Expression, parts: list[Array]) -> Array:
        value = functions[node.label](*parts) if parts else inputs.get(node.head, node.head)
        return jnp.broadcast_to(jnp.asarray(value, float), candidates.time.shape)

    return rule.fold(combine)
