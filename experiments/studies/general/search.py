"""A steady-state search in which each child races its parent on the same shops.

A shop's cost is noisy, and good pairs differ by a percent or less. So a survivor has met every
training shop, while a child is dropped as soon as it is unlikely to become one.
"""

import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bertgp_jax.backend import streams
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.simulation.least_times import with_least_times
from bertgp_jax.domains.jobshop.simulation.population import measure
from bertgp_jax.domains.jobshop.terminals.language import language_of
from bertgp_jax.genomes.expression import Rules, infix, nodes
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.io.outputs import write_atomically
from bertgp_jax.jobshop import OBJECTIVES, Scenario
from experiments.studies.general.variation import child_of

BLOCK = 8
"""The number of shops that a pair meets at a time."""
SURVIVORS = 6
DOUBT = 0.5
"""A child races on while it is less than this many standard errors behind the last survivor."""
PARSIMONY = 0.0002
"""The price of a node, in the units of the mean loss. It frees room for better terms."""
LANGUAGE = language_of(floor=("SET", "TRT"))

LossFn = Callable[[Rules, Sequence[int]], np.ndarray]
"""Gives a pair's `[len(blocks), BLOCK]` losses on these blocks of shops."""


class Shops:
    """Blocks of a mixed scenario's shops, on which pairs over some terminals can be measured.

    Args:
        scenario: `mixed` or `mixed_flow`.
        terminals: All that the pairs may read.
        reference: The pair that sets each shop's unit of time.
    """

    def __init__(self, scenario: Scenario, terminals: set[str], reference: Sequence[str]) -> None:
        self._reference = LANGUAGE.read_pair(reference)
        read = terminals | {name for rule in self._reference for name in rule.terminals}
        trees = Trees.with_room(LANGUAGE.only(sorted(read)).primitives, 2, 16)
        aim, limit = [OBJECTIVES[scenario.objective]], scenario.queue_limit
        self._encode = trees.encode
        self._costs = Program(
            lambda pair, shops: measure(LANGUAGE, aim, trees, pair, shops, limit)[0, :, 0]
        )
        self._draw = Program(
            lambda words: jax.lax.map(
                lambda key: with_least_times(scenario.sample(key)),
                jax.random.wrap_key_data(words, impl="threefry2x32"),
            )
        )

    def losses(self, split: str, blocks: int) -> LossFn:
        """Draws blocks of `train` or `validation` shops, and returns the losses on them.

        A loss is the square root of the cost relative to the reference's, with the scenario's
        margin added to both. Its mean lies between the plain mean, which the worst shops rule,
        and the geometric one, which forgives them.
        """
        numbers: Any = np.arange(blocks * BLOCK)
        if split == "train":
            words = np.stack([np.ones_like(numbers), numbers], axis=1).astype(np.uint32)
        else:
            words = np.asarray(jax.random.key_data(streams.held_out_keys(split, numbers)))
        shops = [self._draw(each) for each in words.reshape(blocks, BLOCK, 2)]

        def costs(pair: Rules, at: Sequence[int]) -> np.ndarray:
            genomes = self._encode([pair])
            return np.array([self._costs(genomes, shops[block]) for block in at])

        margins = np.maximum(1 - costs(self._reference, range(blocks)), 0)
        return lambda pair, at: np.sqrt(np.minimum(costs(pair, at), 4) + margins[[*at]])


def evolve(
    losses: LossFn,
    blocks: int,
    seeds: Sequence[Rules],
    terminals: Sequence[Sequence[str]],
    children: int,
    checkpoint: Path,
) -> list[Rules]:
    """Breeds and races children, and returns the survivors, the best first.

    Args:
        losses: Measures a pair on blocks of training shops.
        blocks: The number of those blocks.
        seeds: The first pairs.
        terminals: The terminals that may be brought into each role's rule.
        children: How many children are bred.
        checkpoint: A file from which an interrupted search resumes. Its name seeds the draws.
    """
    bred = 0
    if checkpoint.exists():
        bred, texts = json.loads(checkpoint.read_text())
        seeds = [*map(LANGUAGE.read_pair, texts)]
    survivors = _fittest({pair: losses(pair, range(blocks)) for pair in seeds})
    for number in range(bred, children):
        rng = random.Random(f"{checkpoint.stem} {number}")
        parent, donor = rng.choices([*survivors], k=2)
        child = child_of(rng, parent, donor, terminals)
        if child not in survivors:
            order = rng.sample(range(blocks), blocks)
            last = max(_priced(*entry) for entry in survivors.items()) - PARSIMONY * nodes(child)
            is_shorter = nodes(child) < nodes(parent)
            own = _raced(losses, child, order, survivors[parent], last, is_shorter)
            if own is not None:
                survivors = _fittest(survivors | {child: own})
        if (number + 1) % 50 == 0 or number + 1 == children:
            texts = [[*map(infix, pair)] for pair in survivors]
            write_atomically(checkpoint, json.dumps([number + 1, texts], indent=1))
    return [*survivors]


def _priced(pair: Rules, losses: np.ndarray) -> float:
    return losses.mean() + PARSIMONY * nodes(pair)


def _fittest(found: dict[Rules, np.ndarray]) -> dict[Rules, np.ndarray]:
    return {x: found[x] for x in sorted(found, key=lambda x: _priced(x, found[x]))[:SURVIVORS]}


def _raced(
    losses: LossFn,
    child: Rules,
    order: Sequence[int],
    parents: np.ndarray,
    to_beat: float,
    is_shorter: bool,
) -> np.ndarray | None:
    """Returns a child's losses on all blocks, or None if it falls behind.

    A child that acts as its parent does is dropped too, unless it is shorter.
    """
    own, met = np.zeros_like(parents), 0
    while met < len(order):
        more = order[met : max(2 * met, 1)]
        own[more], met = losses(child, more), met + len(more)
        changes = (own - parents)[order[:met]]
        error = changes.std() / changes.size**0.5
        is_behind = parents.mean() + changes.mean() - DOUBT * error > to_beat
        if is_behind or (met > 1 and not is_shorter and np.mean(changes == 0) > 0.9):
            return None
    return own
