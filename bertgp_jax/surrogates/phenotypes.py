"""Phenotypes: what a rule pair would choose in a fixed set of decision situations.

After Hildebrandt and Branke (Evolutionary Computation 23(3), 2015). The situations come from
runs of reference rules; an entry of the phenotype is the reference rule's rank of the
candidate that the individual chooses. Axes: `S` situations, `F` terminals, `W` candidates.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import batched, rows
from bertgp_jax.backend.indexing import put, take
from bertgp_jax.jobshop import lanes
from bertgp_jax.jobshop.instance import Instance, ranks
from bertgp_jax.jobshop.scenarios import Scenario
from bertgp_jax.jobshop.simulator import Decision, Event, Layout, Observer
from bertgp_jax.problems.scheduling import Language, assemble_pair, run_pair
from bertgp_jax.trees.interpreter import execute
from bertgp_jax.trees.tree import Tree

RUNS = 4
"""The reference runs. One lightly loaded instance can have too few long queues."""
MIN_QUEUE, MAX_QUEUE = 3, 16
"""Sequencing decisions with a queue outside these bounds are passed over."""


class Situations(NamedTuple):
    """Decisions of one role, with the candidates in the order that breaks ties."""

    features: Array  # [F, S, W]
    real: Array  # [S, W]; a situation that the shop never offered has no real candidate
    rank: Array  # [S, W] by the reference rule, from 0


def draw_situations(
    key: Array, scenario: Scenario, language: Language, reference: tuple[str, str], count: int
) -> list[Situations]:
    """A uniform sample of `count` routing and of `count` sequencing decisions.

    Args:
        key: The random key.
        scenario: Draws the shops of the reference runs.
        language: The individuals' terminals. The reference rules may use any built-in ones too.
        reference: The routing and the sequencing rule, as names or s-expressions.
        count: Situations of each role.
    """
    spoken = language.with_builtins()
    genome, depth = rows(spoken.parse([reference]), 0), spoken.depth([reference])
    drawn = sample_decisions(
        jax.random.split(key, RUNS), scenario.sample, spoken, depth, genome, count
    )
    return [each._replace(features=each.features[: len(language.terminals)]) for each in drawn]


def sample_decisions(
    keys: Array,
    sample: Callable[[Array], Instance],
    language: Language,
    max_depth: int,
    genome: Tree,
    count: int,
    min_queue: int = MIN_QUEUE,
) -> list[Situations]:
    """`count` decisions of each role, from a run of one `[2, L]` genome for each key."""
    programs = assemble_pair(language, genome)

    def record(key: Array) -> list[tuple[Array, ...]]:
        shop_key, ticket_key = jax.random.split(key)
        instance = sample(shop_key)
        widths = (instance.machines.shape[1], min(MAX_QUEUE, len(instance.release)))
        tickets = jax.random.uniform(ticket_key, (2, len(instance.job)))
        observer = _reservoir(language, tickets, count, widths, min_queue)
        return run_pair(language, max_depth, programs, instance, observer, Layout(None, *widths))[0]

    situations = []
    for program, kept in zip(programs, lax.map(record, keys), strict=True):
        tickets, order, features = (x[:, :count].reshape(-1, *x.shape[2:]) for x in kept)
        order, features = rows((order, features), tickets.argsort()[:count])
        real = jnp.sort(order) < lanes.LAST
        features = jnp.take_along_axis(features, order.argsort()[:, None], axis=2).swapaxes(0, 1)
        scores = execute(language.primitives, program, list(features), max_depth)
        situations.append(
            Situations(features, real, jnp.where(real, ranks(_keys(scores, real)), 0))
        )
    return situations


def phenotypes(
    language: Language,
    max_depth: int,
    situations: list[Situations],
    genomes: Tree,
    vectorised: bool = False,
) -> Array:
    """`[P, 2 S]` The phenotypes of the genomes."""

    def phenotype(genome: Tree) -> Array:
        entries = []
        for program, cases in zip(assemble_pair(language, genome), situations, strict=True):
            inputs = list(cases.features.reshape(len(cases.features), -1))
            scores = execute(language.primitives, program, inputs, max_depth, vectorised)
            choice = _keys(scores.reshape(cases.real.shape), cases.real).argmin(axis=1)
            entries.append(jnp.take_along_axis(cases.rank, choice[:, None], axis=1)[:, 0])
        return jnp.concatenate(entries)

    return batched(phenotype, vectorised)(genomes)


def _keys(scores: Array, real: Array) -> Array:
    keys = lanes.ordinal(scores)
    return jnp.where(real, keys, jnp.iinfo(keys.dtype).max)


def _reservoir(
    language: Language, tickets: Array, count: int, widths: tuple[int, int], min_queue: int
) -> Observer:
    """Keeps, for each role, the decisions whose operations hold the lowest random tickets.

    A decision that is not kept goes to a spare last slot.
    """

    def init(instance: Instance) -> list[tuple[Array, ...]]:
        return [
            (
                jnp.full(count + 1, jnp.inf, float).at[count].set(-jnp.inf),
                jnp.full((count + 1, width), lanes.LAST),
                jnp.zeros((count + 1, len(language.terminals), width)),
            )
            for width in widths
        ]

    def offer(kept: tuple[Array, ...], ticket: Array, decision: Decision, order: Array) -> tuple:
        held, orders, features = kept
        slot = jnp.where(ticket < held.max(), lanes.first(held == held.max()), count)
        real = jnp.arange(len(order)) < decision.size
        row = [jnp.where(real, value, 0) for value in language.features(decision.candidates)]
        return (
            put(held, jnp.where(slot < count, ticket, -jnp.inf), slot),
            put(orders, jnp.where(real, order, lanes.LAST), slot),
            put(features, jnp.stack(row), slot),
        )

    def update(kept: list[tuple[Array, ...]], event: Event, instance: Instance) -> list[tuple]:
        routed, picked = event.routing, event.sequencing
        routing = jnp.where(routed.size > 1, take(tickets, 0, routed.candidates.operation), jnp.inf)
        suits = (picked.size >= min_queue) & (picked.size <= MAX_QUEUE)
        sequencing = jnp.where(suits, take(tickets, 1, event.operation), jnp.inf)
        return [
            offer(kept[0], routing, routed, jnp.arange(widths[0], dtype=jnp.uint32)),
            offer(kept[1], sequencing, picked, picked.candidates.operation),
        ]

    return Observer(init, update)
