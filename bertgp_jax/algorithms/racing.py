"""Racing: everyone meets a few of a generation's instances, and only the promising meet the rest.

This is successive halving. The instances are split into `2 ** halvings` equal parts, and everyone
meets the first. In each further round the better half goes on, and doubles its instances. The
finalists have then met them all.

The rounds are run as heats of one shape, the finalists' number of genomes on one part, so the
simulator compiles once. Axes: `P` population, `H` genomes in a heat, `K` parts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bertgp_jax.backend.batching import batch_size, rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Genomes, Problem


class Race(NamedTuple):
    """The stage that evaluates a generation by successive halving.

    The problem must have one objective, which is a mean over instances that are stacked on a first
    axis, as that of `jobshop.problem` is. Their number must be a multiple of `2 ** halvings`.

    Attributes:
        halvings: How often the better half goes on.

    >>> Race(halvings=2).simulations(400, 16)  # 400 × 4, then 200 × 4 and 100 × 8
    3200
    """

    halvings: int

    @property
    def parts(self) -> int:
        """The number of equal parts that the instances are split into."""
        return 2**self.halvings

    def finalists(self, size: int) -> int:
        """How many of a population of this size meet every instance."""
        return -(-size // self.parts)

    def schedule(self, size: int) -> np.ndarray:
        """`[heats, 3]` Each heat's round, its first place in that round's order, and its part."""
        step = self.finalists(size)
        heats = [(0, place, 0) for place in range(0, size, step)]
        for number in range(1, self.halvings + 1):
            places = range(0, step * (self.parts >> number), step)
            parts = range(2 ** (number - 1), 2**number)
            heats += [(number, place, part) for part in parts for place in places]
        return np.array(heats, np.int32)

    def simulations(self, size: int, instances: int) -> int:
        """The simulations of one race, with those that only fill the first round's last heat."""
        return len(self.schedule(size)) * self.finalists(size) * (instances // self.parts)


class Standings(NamedTuple):
    """A race between two heats."""

    heat: Array  # the number of the next one
    order: Array  # [P] the individuals, best first, as the current round began
    met: Array  # [P] how many parts each has met
    means: Array  # [P, K] its mean cost up to each of those parts
    objectives: Array  # [P, 1] its fitness, once the race is over


Heat = tuple[Genomes, Any]
"""The `[H]` genomes of a heat, and its instances."""


class Heats(NamedTuple):
    """The functions of a race, which a runner can compile apart.

    Attributes:
        begin: `begin(key, problem_state, genomes)` draws the instances. It gives them in `[K]`
            parts, with the standings and the first heat.
        score: `score(*heat)` gives the heat's `[H]` mean costs.
        advance: `advance(genomes, instances, standings, costs)` gives the next standings and heat.
        length: The number of heats.
    """

    begin: Callable[[Array, Any, Genomes], tuple[Any, Standings, Heat]]
    score: Callable[[Genomes, Any], Array]
    advance: Callable[[Genomes, Any, Standings, Array], tuple[Standings, Heat]]
    length: int

    def run(self, key: Array, problem_state: Any, genomes: Genomes) -> Array:
        """Runs every heat, and gives the `[P, 1]` objectives."""
        instances, standings, heat = self.begin(key, problem_state, genomes)

        def turn(carry: tuple[Standings, Heat]) -> tuple[Standings, Heat]:
            return self.advance(genomes, instances, carry[0], self.score(*carry[1]))

        carry = standings, heat
        if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((key, instances, carry))):
            carry = lax.scan(lambda x, _: (turn(x), None), carry, length=self.length)[0]
        else:  # only outside a trace can a runner's `score` spread a heat over the cores
            for _ in range(self.length):
                carry = turn(carry)
        return carry[0].objectives


def heats_of(race: Race, problem: Problem, draw: Callable[[Array, Any], Any], size: int) -> Heats:
    """Makes the race of `size` genomes on the instances that `draw(key, problem_state)` gives."""
    if race.halvings < 1 or race.parts > size:
        raise InputError(f"a population of {size} cannot be halved {race.halvings} times")
    if problem.improve:
        raise InputError("a problem that improves its genomes cannot race")
    schedule, width = race.schedule(size), race.finalists(size)

    def entries(standings: Standings) -> tuple[Array, Array]:
        """The next heat's `[H]` individuals, and its part."""
        _, place, part = jnp.take(schedule, standings.heat, axis=0, mode="clip")
        return standings.order[jnp.minimum(place + jnp.arange(width), size - 1)], part

    def next_heat(genomes: Genomes, instances: Any, standings: Standings) -> Heat:
        entrants, part = entries(standings)
        return rows(genomes, entrants), rows(instances, part)

    def begin(key: Array, problem_state: Any, genomes: Genomes) -> tuple[Any, Standings, Heat]:
        instances = _in_parts(draw(key, problem_state), race.parts)
        places = jnp.arange(size, dtype=jnp.int32)
        blank = jnp.zeros((size, race.parts), float)
        standings = Standings(jnp.int32(0), places, jnp.zeros_like(places), blank, blank[:, :1])
        return instances, standings, next_heat(genomes, instances, standings)

    def score(genomes: Genomes, instances: Any) -> Array:
        objectives, extras = problem.evaluate(genomes, instances)
        if objectives.shape[1:] != (1,) or jax.tree.leaves(extras):
            raise InputError("a race needs a problem with one objective, and without extras")
        return jnp.where(jnp.isnan(objectives), jnp.inf, objectives)[:, 0].astype(float)

    def advance(
        genomes: Genomes, instances: Any, old: Standings, costs: Array
    ) -> tuple[Standings, Heat]:
        entrants, part = entries(old)
        earlier = jnp.where(part > 0, old.means[entrants, part - 1], 0)
        means = old.means.at[entrants, part].set((part * earlier + costs) / (part + 1))
        met = old.met.at[entrants].set(part + 1)
        ranked = jnp.lexsort((means[jnp.arange(size), met - 1], -met)).astype(jnp.int32)
        ends_round = jnp.asarray(np.diff(schedule[:, 0], append=-1) != 0)[old.heat]
        order = jnp.where(ends_round, ranked, old.order)
        new = Standings(old.heat + 1, order, met, means, _fitness(means, met, order[:width]))
        return new, next_heat(genomes, instances, new)

    return Heats(begin, score, advance, len(schedule))


def _fitness(means: Array, met: Array, finalists: Array) -> Array:
    """`[P, 1]` A finalist's mean cost, and for the others an estimate of theirs.

    An individual that dropped out stays as far behind the finalists' median as it was on the
    instances that it met. So the better half of the finalists lead the population. Finalists that
    failed on an instance are left out of the median.
    """
    own, theirs = means[jnp.arange(len(met)), met - 1], means[finalists]
    medians = jnp.nanmedian(jnp.where(jnp.isfinite(theirs[:, -1:]), theirs, jnp.nan), axis=0)
    medians = jnp.nan_to_num(medians)
    return jnp.where(met == len(medians), own, own - medians[met - 1] + medians[-1])[:, None]


def _in_parts(instances: Any, parts: int) -> Any:
    """Splits the first axis of each leaf into `[parts, instances of a part]`."""
    lengths = {jnp.shape(leaf)[:1] for leaf in jax.tree.leaves(instances)}
    if len(lengths) != 1 or () in lengths:
        raise InputError("a race needs instances that are stacked on a first axis")
    if (count := batch_size(instances)) % parts:
        raise InputError(f"this race needs a multiple of {parts} instances, not {count}")
    return jax.tree.map(lambda x: x.reshape(parts, count // parts, *x.shape[1:]), instances)
