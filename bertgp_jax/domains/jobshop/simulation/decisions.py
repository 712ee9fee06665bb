"""Samples the decisions that a pair of rules meets in the simulator."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend import lanes
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.indexing import put, take
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.simulation.floor_simulator import simulate
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.simulation.simulator import Decision, Event, Layout, Observer
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.genomes.tree.tree import Tree
from bertgp_jax.surrogates.phenotypes import Situations, sort_keys

MAX_QUEUE = 16
"""Sequencing decisions with a longer queue are passed over."""
RUNS = 4
"""How many simulations decisions are sampled from. One light shop can have too few long queues."""


def reference_situations(
    key: Array,
    sample: Callable[[Array], Instance],
    language: Language,
    terminals: Sequence[str],
    reference: Rules,
    count: int,
) -> list[Situations]:
    """Draws the decisions that phenotypes are taken on, from simulations of reference rules.

    Args:
        key: Draws the instances and the decisions.
        sample: Draws one instance.
        language: Has `terminals`, and those that the reference rules read.
        terminals: Those of the evolved rules, in the order of the features.
        reference: A routing and a sequencing rule. They also rank each decision's candidates.
        count: The number of decisions of each role.
    """
    read = (name for rule in reference for name in rule.terminals)
    language = language.only([*dict.fromkeys([*terminals, *read])])
    rules = [functools.partial(language.score, rule) for rule in reference]
    drawn = _sampled(jax.random.split(key, RUNS), sample, language, rules, count, min_queue=3)
    return [each._replace(features=each.features[: len(terminals)]) for each in drawn]


def sample_decisions(
    keys: Array,
    sample: Callable[[Array], Instance],
    language: Language,
    trees: Trees,
    genomes: Tree,
    count: int,
    min_queue: int,
) -> list[Situations]:
    """Draws a uniform sample of each role's decisions from simulations of one pair of rules.

    Args:
        keys: `[runs]` One for each simulation.
        sample: Draws one instance.
        language: Has the terminals whose values are recorded.
        trees: The representation of `genomes`.
        genomes: `[1]` The pair of rules.
        count: The number of decisions of each role.
        min_queue: Sequencing decisions with a shorter queue are passed over.
    """
    rules = [functools.partial(trees.execute, x) for x in trees.assemble(rows(genomes, 0))]
    return _sampled(keys, sample, language, rules, count, min_queue)


def _sampled(
    keys: Array,
    sample: Callable[[Array], Instance],
    language: Language,
    rules: Sequence[Callable[[list[Array]], Array]],
    count: int,
    min_queue: int,
) -> list[Situations]:
    """Does `sample_decisions` for rules that are functions of the language's features."""
    routing, sequencing = (lambda c, rule=rule: rule(language.features(c)) for rule in rules)

    def record(key: Array) -> list[tuple[Array, ...]]:
        shop_key, ticket_key = jax.random.split(key)
        instance = sample(shop_key)
        instance = with_least_times(instance) if language.needs_least_times else instance
        widths = (instance.machines.shape[1], min(MAX_QUEUE, len(instance.release)))
        tickets = jax.random.uniform(ticket_key, (2, len(instance.job)))
        observer = _reservoir(language, tickets, count, widths, min_queue)
        return simulate(instance, routing, sequencing, observer, Layout(None, *widths))[0]

    situations = []
    for rule, kept in zip(rules, lax.map(record, keys), strict=True):
        tickets, order, features = (x[:, :count].reshape(-1, *x.shape[2:]) for x in kept)
        order, features = rows((order, features), tickets.argsort()[:count])
        real = jnp.sort(order) < lanes.LAST
        features = jnp.take_along_axis(features, order.argsort()[:, None], axis=2).swapaxes(0, 1)
        rank = lanes.ranks(sort_keys(rule(list(features)), real))
        situations.append(Situations(features, real, jnp.where(real, rank, 0)))
    return situations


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
