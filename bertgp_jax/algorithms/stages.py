"""The stages of a generation. A search is a choice of these; `step.py` runs them in order.

Axes: `P` population, `T` trees per individual, `L` padded length, `F` features.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.algorithms.racing import Race
from bertgp_jax.evolution.selection import tournament
from bertgp_jax.evolution.transforms import FitnessTransform
from bertgp_jax.evolution.types import Breeder, Model, Population, SelectFn, Surrogate, VaryFn

Operators = Mapping[str, VaryFn]


class Guidance(NamedTuple):
    """Crossover and mutation at the nodes that a model scores lowest: the paper's section 3.6.

    Attributes:
        node_scores: `node_scores(key, genomes)` gives `[P, T, L]` scores; higher is more important.
        operators: The guided form of each operator that has one. Its parents are `Scored`.
        utilisation: The chance that an operator takes its guided form.
    """

    node_scores: Callable[..., Array]
    operators: Operators
    utilisation: ArrayLike = 0.8


class Preselection(NamedTuple):
    """Breeds more children than are simulated, and keeps those that a surrogate favours.

    Attributes:
        surrogate: Estimates a child's fitness.
        behaviour: `behaviour(genomes)` gives the `[P, F]` phenotypes, by which children are alike.
        oversample: The size of the brood, in multiples of the population.
        radius: The distance between phenotypes within which children share a niche.
        capacity: How many children of one niche may stay.
    """

    surrogate: Surrogate
    behaviour: Callable[..., Array]
    oversample: int = 3
    radius: ArrayLike = 0.0
    capacity: int = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stages:
    """What a generation does, in order. Only the first five fields are needed.

    Any function from `transforms` to `preselection` can take the generation's `Context`, by naming
    a parameter `context`. Each entry of an `around_` field takes a piece and returns one of the
    same type; later entries wrap earlier ones. Under guidance, `around_operators` sees the
    unguided operators, and `around_vary` an operator whose parents are `Scored`.

    Attributes:
        population_size: The number of individuals, `P`.
        elites: How many of the best live on unchanged.
        sample: `sample(key)` gives one random genome.
        operators: By name, `operator(key, first, second)`, which gives one child.
        rates: By name, the share of the children that an operator makes. One without is not used.
        ranking: `ranking(population)` gives the one `[P]` fitness, where objectives are several.
        models: By name, what is fitted to each generation, such as the encoder.
        transforms: Each reshapes the fitness by which parents and elites are chosen.
        archive: `archive(population)` gives the population as the choice of elites sees it.
        select: `select(key, population, n)` gives the indices of `n` parents.
        around_generation: Takes `make(part=None)`, which gives the breeder of all the other
            stages, and gives the breeder of the whole population. Co-evolution uses it.
        race: With a `Race`, only the promising individuals meet all of a generation's instances.
    """

    population_size: int
    elites: int
    sample: Callable[[Array], Any]
    operators: Operators
    rates: Mapping[str, ArrayLike]

    ranking: Callable[[Population], Array] | None = None
    models: Mapping[str, Model] = dataclasses.field(default_factory=dict)
    transforms: tuple[FitnessTransform, ...] = ()
    archive: Callable[..., Population] | None = None
    select: SelectFn = dataclasses.field(default_factory=lambda: tournament(3))
    around_select: tuple[Callable[..., SelectFn], ...] = ()
    around_operators: tuple[Callable[..., Operators], ...] = ()
    guidance: Guidance | None = None
    around_vary: tuple[Callable[..., VaryFn], ...] = ()
    around_breeder: tuple[Callable[..., Breeder], ...] = ()
    preselection: Preselection | None = None
    around_generation: Callable[[Callable[..., Breeder]], Breeder] | None = None
    race: Race | None = None

    def replace(self, **fields: Any) -> Self:
        """A copy with these fields set."""
        return dataclasses.replace(self, **fields)

    def add(self, **entries: Any) -> Self:
        """A copy with one more entry in each of these tuples, or another mapping's in a mapping."""
        joined = {}
        for name, new in entries.items():
            old = getattr(self, name)
            joined[name] = {**old, **new} if isinstance(old, Mapping) else (*old, new)
        return self.replace(**joined)
