"""Pure `reset` and `step`, on the simulator that rules run on.

An event has at most two decisions: a machine picks, and then an operation is routed. The state is
the shop before an event, with the answers given so far. To observe a decision, the event is tried
and its result thrown away. Once it has all its answers, it is taken with rules that repeat them.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import index, take
from bertgp_jax.backend.lanes import LAST
from bertgp_jax.domains.jobshop.candidates import Candidates
from bertgp_jax.domains.jobshop.environment.observations import (
    Observation,
    Page,
    observe,
    with_whole_shop,
)
from bertgp_jax.domains.jobshop.environment.rewards import TRACK_UNFINISHED, Unfinished, cost_so_far
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model import objectives as measures
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.domains.jobshop.model.schedule import RECORD_SCHEDULE, Schedule, together
from bertgp_jax.domains.jobshop.simulation import floor_simulator
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.simulation.simulator import Event, Layout, Observer
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.errors import InputError

Policy = Callable[[Observation], ArrayLike]
"""A JAX function that gives an observation its action: the position of a candidate."""
USUAL_CAPACITY = 16
"""The default capacity of a generated shop, whose queues are seldom longer under a good policy."""
_UNANSWERED, _LAYOUT = LAST, Layout(None, 1, 1)


class Step(NamedTuple):
    """What `reset` and `step` give a policy.

    Attributes:
        observation: The next decision.
        reward: Minus the cost that has arisen since the last decision.
        done: Whether the episode has ended. Further steps change nothing, and their reward is 0.
    """

    observation: Observation
    reward: Array
    done: Array


class Progress(NamedTuple):
    """The shop between two events, and what has been recorded of it."""

    shop: floor_simulator.State
    records: tuple[list[Array], Unfinished, Schedule]
    page: Page  # the answer to the next event's sequencing
    column: Array  # and to its routing


class EpisodeState(NamedTuple):
    """An episode at a decision. It holds the jobs to come, so a policy must not read it."""

    instance: Instance
    progress: Progress
    operations: Array  # [C] those of the candidates
    candidates: Array  # their number; 0 at the end
    is_routing: Array
    paid: Array  # the cost that the rewards so far have covered
    divisor: Array  # the number of counted jobs for a mean, and else 1


@dataclasses.dataclass(frozen=True, eq=False)
class ShopEnvironment:
    """A shop that pauses at each decision. `jobshop.environment` makes one.

    Its methods are pure, so `jit`, `scan` and `vmap` apply.

    Attributes:
        scenario: Draws each episode's instance.
        language: Has the terminals of the observation, in order.
        objectives: What is measured. The rewards sum to minus the first.
        capacity: The most operations of a queue that one observation shows. None is every job of a
            fixed set of shops, and `USUAL_CAPACITY` for a generated shop.
        whole_shop: Whether an observation also has the queues and the released jobs.
    """

    scenario: Scenario
    language: Language
    objectives: Sequence[measures.Objective]
    capacity: int | None = None
    whole_shop: bool = False

    @property
    def terminals(self) -> tuple[str, ...]:
        """The names of the columns of `features`."""
        return self.language.primitives.terminals

    def reset(self, key: Array) -> tuple[EpisodeState, Step]:
        """Draws an instance, and runs it to its first decision."""
        return self.start(jax.jit(self.scenario.sample)(key))

    def start(self, instance: Instance) -> tuple[EpisodeState, Step]:
        """Runs a given instance to its first decision. The reward is 0, unless it has none."""
        return self._start(instance)

    def step(self, state: EpisodeState, action: ArrayLike) -> tuple[EpisodeState, Step]:
        """Takes the candidate at this position, and runs to the next decision.

        An action outside the mask takes the first candidate.
        """
        action = jnp.asarray(action)
        if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(
                "an action is one whole number, the position of a candidate; "
                f"this is {action.dtype} of shape {action.shape}"
            )
        return self._step(state, action)

    def play(self, policy: Policy, instance: Instance) -> EpisodeState:
        """Follows a policy through an instance, and returns the last state."""

        def act(carry: tuple[EpisodeState, Step]) -> tuple[EpisodeState, Step]:
            return self.step(carry[0], policy(carry[1].observation))

        return lax.while_loop(lambda carry: ~carry[1].done, act, self.start(instance))[0]

    def schedule(self, state: EpisodeState) -> Schedule:
        """The machine, start and end of each operation. One that has not begun has machine -1."""
        return rows(state.progress.records[2], slice(-1))

    # Under `jit`, so that a Python loop does not compile the event loop again for each step.
    @functools.cached_property
    def _start(self) -> Any:
        @jax.jit
        def start(instance: Instance) -> tuple[EpisodeState, Step]:
            instance = with_least_times(instance) if self.language.needs_least_times else instance
            progress = _unanswered(
                floor_simulator.init(instance, _LAYOUT), self._observer.init(instance)
            )
            divisor = instance.counted.sum() if self.objectives[0].reduce == "mean" else 1
            scale = jnp.maximum(jnp.asarray(divisor, float), 1)
            state, step = self._next_decision(instance, progress, jnp.zeros(()), scale)
            # The first step pays for the time before it, so that callers need not add this reward.
            state = state._replace(paid=jnp.where(step.done, state.paid, 0))
            return state, step._replace(reward=jnp.where(step.done, step.reward, 0))

        return start

    @functools.cached_property
    def _step(self) -> Any:
        @jax.jit
        def step(state: EpisodeState, action: Array) -> tuple[EpisodeState, Step]:
            is_real = (action >= 0) & (action < state.candidates.astype(jnp.int32))
            position, progress = index(jnp.where(is_real, action, 0)), state.progress
            chosen, last = (
                index(take(state.operations, i)) for i in (position, state.candidates - 1)
            )
            shown = progress.page.shown + state.candidates - (progress.page.shown > 0)
            pages = progress.page, Page(chosen, shown, last + 1)
            progress = progress._replace(
                page=jax.tree.map(functools.partial(jnp.where, state.is_routing), *pages),
                column=jnp.where(state.is_routing, position, _UNANSWERED),
            )
            return self._next_decision(state.instance, progress, state.paid, state.divisor)

        return step

    @property
    def _observer(self) -> Observer:
        return together(measures.tally(self.objectives), TRACK_UNFINISHED, RECORD_SCHEDULE)

    def _next_decision(
        self, instance: Instance, progress: Progress, paid: Array, divisor: Array
    ) -> tuple[EpisodeState, Step]:
        """Takes events until one lacks an answer, or the episode ends."""

        def can_go_on(progress: Progress) -> Array:
            picks, routes, done = _what_is_next(_answered_event(instance, progress)[1], progress)
            return ~(picks | routes | done)

        def advance(progress: Progress) -> Progress:
            shop, event = _answered_event(instance, progress)
            return _unanswered(shop, self._observer.update(progress.records, event, instance))

        progress = lax.while_loop(can_go_on, advance, progress)
        after, event = _answered_event(instance, progress)
        picks, routes, done = _what_is_next(event, progress)
        event = event._replace(now=jnp.where(done, 0, event.now))  # there may be no further event
        seen, count = observe(
            self.language, event, picks, routes, progress.page, self._rows(instance)
        )
        if self.whole_shop:
            seen = with_whole_shop(seen, event, after.shop.released)

        (totals, left, _), released = progress.records, jnp.where(done, 0, after.shop.released)
        cost = cost_so_far(self.objectives[0], totals[0], left, instance, released, event.now)
        facts = seen.shop.operation, count, routes, cost, divisor
        return EpisodeState(instance, progress, *facts), Step(seen, (paid - cost) / divisor, done)

    def _rows(self, instance: Instance) -> int:
        """The rows of an observation. They hold all of an operation's machines."""
        usual = len(instance.release) if self.scenario.sizes else USUAL_CAPACITY
        return max(self.capacity or usual, instance.times.shape[1])


def _unanswered(shop: floor_simulator.State, records: Any) -> Progress:
    return Progress(shop, records, Page(index(0), index(0), index(0)), index(_UNANSWERED))


def _answered_event(instance: Instance, progress: Progress) -> tuple[floor_simulator.State, Event]:
    """Takes the next event with the answers so far. XLA drops what the caller does not read."""

    def routing(c: Candidates) -> Array:
        tables = instance.machines, instance.times
        machine, time = (take(table, c.operation, progress.column) for table in tables)
        return (c.machine != machine) | (c.time != time)

    def sequencing(c: Candidates) -> Array:
        return c.operation != progress.page.leader

    return floor_simulator.step(instance, routing, sequencing, _LAYOUT, progress.shop)[:2]


def _what_is_next(event: Event, progress: Progress) -> tuple[Array, Array, Array]:
    """Whether the event waits for its sequencing, or for its routing, or the episode is over."""
    done = (progress.records[1].number == 0) | ~jnp.isfinite(event.now)
    picks = event.sequencing.size > jnp.maximum(progress.page.shown, 1)
    routes = (event.routing.size > 1) & (progress.column == _UNANSWERED)
    return picks & ~done, routes & ~picks & ~done, done


def measure_policy(env: ShopEnvironment, policy: Policy, split: str, count: int) -> np.ndarray:
    """`[count, objectives]` A policy's results on a held-out set's first instances, in float64."""

    def measure(number: Array) -> Array:
        instance = rows(env.scenario.held_out_set(split, number[None]), 0)
        return measures.values(
            env.objectives, env.play(policy, instance).progress.records[0], instance
        )

    with runtime.float64(), runtime.compiling_for(runtime.host_devices()[0], one_thread=True):
        return np.asarray(jax.jit(functools.partial(lax.map, measure))(np.arange(count)))
