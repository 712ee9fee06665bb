"""Runs genomes in the simulator: a pair of rules on one shop, and a population on several.

Axes: `P` genomes, `I` instances, `M` objectives.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import is_vectorised, rows
from bertgp_jax.backend.threads import launch
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model import objectives as measures
from bertgp_jax.domains.jobshop.simulation.floor_simulator import simulate
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.simulation.simulator import Layout, Observer, Priority
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.evolution.types import Genomes
from bertgp_jax.genomes.representation import Representation

Program = Any
BOUNDED_QUEUE = 32
"""The capacity of a queue on an accelerator. The few runs that need more are repeated."""


def priority_of(
    language: Language, genome: Representation, program: Program, branchless: bool = False
) -> Priority:
    """The priority function of one rule that `genome` has assembled.

    Unless it is `branchless`, it skips the costly terminals that the rule does not read.
    """
    own = language.only(genome.primitives.terminals)
    read = genome.reads(program) if own.has_costly_terminals and not branchless else None
    return lambda candidates: genome.execute(program, own.features(candidates, read), branchless)


def run_pair(
    language: Language,
    genome: Representation,
    programs: Sequence[Program],
    instance: Instance,
    observer: Observer,
    layout: Layout = Layout(),
) -> tuple[Any, Array]:
    """Simulates one shop with a routing and a sequencing program that `genome` has assembled."""
    if language.only(genome.primitives.terminals).needs_least_times:
        instance = with_least_times(instance)
    routing, sequencing = (priority_of(language, genome, x, layout.branchless) for x in programs)
    return simulate(instance, routing, sequencing, observer, layout)


def measure(
    language: Language,
    objectives: Sequence[measures.Objective],
    genome: Representation,
    genomes: Genomes,
    instances: Instance,
    queue_limit: int | None = None,
    batching: str = "map",
) -> Array:
    """Simulates every genome on every instance.

    Args:
        language: Has the genomes' terminals.
        objectives: The `M` objectives to measure.
        genome: The genomes' representation.
        genomes: `[P]` A routing and a sequencing rule each.
        instances: `[I]` Shops, stacked on a first axis.
        queue_limit: A genome that lets a queue pass this length scores +inf.
        batching: `map`, `vmap`, `threads` or `auto`, as `config.batching`.

    Returns:
        `[P, I, M]` The objectives; +inf for a genome that cannot run.
    """

    def run(layout: Layout, pair: list[Program], instance: Instance) -> tuple[Array, Array]:
        observer = measures.tally(objectives)
        totals, overflow = run_pair(language, genome, pair, instance, observer, layout)
        return jnp.where(overflow, jnp.inf, measures.values(objectives, totals, instance)), overflow

    if language.only(genome.primitives.terminals).needs_least_times:
        instances = jax.vmap(with_least_times)(instances)  # once for all the genomes
    if batching == "threads":
        programs = launch.for_each(genome.assemble, genomes)
        values = _in_threads(run, programs, instances, queue_limit)
    elif is_vectorised(batching):
        values = _side_by_side(run, jax.vmap(genome.assemble)(genomes), instances, queue_limit)
    else:
        programs = lax.map(genome.assemble, genomes)
        alone = functools.partial(run, Layout(queue_limit))
        values = _in_turn(alone, programs, instances, genome.originals(genomes), len(objectives))
    return jnp.where(genome.runnable(genomes)[:, None, None], values, jnp.inf)


def _in_turn(
    run: Callable[..., tuple[Array, Array]],
    programs: list[Program],
    instances: Instance,
    originals: Array,
    objectives: int,
) -> Array:
    """Simulates one at a time, as suits a CPU. A copy of an earlier genome takes its result."""
    is_original = originals == jnp.arange(len(originals))

    # Instances are the outer loop, because taking one from the batch copies it.
    def on(instance: Instance) -> Array:
        def one(entry: tuple[Array, list[Program]]) -> Array:
            needed, pair = entry
            return lax.cond(needed, lambda: run(pair, instance)[0], lambda: jnp.zeros(objectives))

        return lax.map(one, (is_original, programs))

    return lax.map(on, instances).swapaxes(0, 1)[originals]


def _side_by_side(
    run: Callable[..., tuple[Array, Array]],
    programs: list[Program],
    instances: Instance,
    queue_limit: int | None,
) -> Array:
    """Simulates under `vmap` with bounded queues, then repeats the runs that overflowed."""

    def run_all(capacity: int | None, pairs: list[Program]) -> tuple[Array, Array]:
        layout = Layout(capacity, BOUNDED_QUEUE, BOUNDED_QUEUE, branchless=True)
        one = functools.partial(run, layout)
        return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(pairs, instances)

    def repeat(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        values, pending = carry
        chosen = jnp.argsort(~pending)[: -(-len(pending) // 4)]
        chosen = jnp.where(pending[chosen], chosen, chosen[0])
        again, _ = run_all(queue_limit, rows(programs, chosen))
        return values.at[chosen].set(again), pending.at[chosen].set(False)

    values, overflow = run_all(min(queue_limit or BOUNDED_QUEUE, BOUNDED_QUEUE), programs)
    return lax.while_loop(lambda carry: carry[1].any(), repeat, (values, overflow.any(axis=1)))[0]


def _in_threads(
    run: Callable[..., tuple[Array, Array]],
    programs: list[Program],
    instances: Instance,
    queue_limit: int | None,
) -> Array:
    """Gives each simulation a GPU thread. Short queues, then repeats, keep its memory small."""
    bounded = Layout(min(queue_limit or BOUNDED_QUEUE, BOUNDED_QUEUE), 1, 1)
    values, overflow = launch.for_all_pairs(functools.partial(run, bounded), programs, instances)

    def repeat(pair: list[Program], instance: Instance, value: Array, needed: Array) -> Array:
        roomy = bounded._replace(capacity=queue_limit)
        return lax.cond(needed, lambda: run(roomy, pair, instance)[0], lambda: value)

    return launch.for_all_pairs(repeat, programs, instances, values, overflow)
