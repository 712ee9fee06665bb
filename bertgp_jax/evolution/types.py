"""The core types. A method is a composition of these, never a flag in the loop.

Axes: `P` population, `M` objectives. Everything is minimised, and an invalid individual
scores +inf, never NaN.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array

Genomes = Any
"""Any pytree whose leaves have the individuals on their first axis."""
Info = dict[str, Array]
"""Scalars that describe one step. They reach the run's metrics and are not carried on."""
Proposal = tuple[Genomes, Any, Info]
"""What a breeder gives: the children, its own next state, and its metrics."""


class Population(NamedTuple):
    genomes: Genomes
    objectives: Array  # [P, M]
    extras: Any = ()  # whatever else the problem measured

    @property
    def fitness(self) -> Array:
        """[P] The first objective."""
        return self.objectives[:, 0]


class Setting(NamedTuple):
    """What a problem carries between generations, such as the weights of its cases.

    `init(key) -> setting` and `update(key, setting, population) -> setting`.
    """

    init: Callable[[Array], Any] = lambda key: ()
    update: Callable[[Array, Any, Population], Any] = lambda key, setting, population: setting


class Problem(NamedTuple):
    """`sample(key, setting) -> data` and `evaluate(genomes, data) -> (objectives, extras)`.

    `improve(genomes, data) -> genomes` is a local search before each evaluation, such as fitting
    constants. The improved genomes are the ones that live on.
    """

    sample: Callable[[Array, Any], Any]
    evaluate: Callable[[Genomes, Any], tuple[Array, Any]]
    setting: Setting = Setting()
    improve: Callable[[Genomes, Any], Genomes] | None = None


class Breeder(NamedTuple):
    """`init(key, population) -> state`; `propose(key, state, population, n)` gives `n` genomes."""

    init: Callable[[Array, Population], Any]
    propose: Callable[[Array, Any, Population, int], Proposal]


class Model(NamedTuple):
    """`init(key, population) -> state`; `update(key, state, population)` fits a generation."""

    init: Callable[[Array, Population], Any]
    update: Callable[[Array, Any, Population], tuple[Any, Info]]


class Surrogate(NamedTuple):
    """A model with `predict(state, genomes) -> [n]`, an estimate that ranks like the fitness."""

    init: Callable[[Array, Population], Any]
    update: Callable[[Array, Any, Population], tuple[Any, Info]]
    predict: Callable[[Any, Genomes], Array]


class State(NamedTuple):
    """All that one generation hands to the next."""

    population: Population
    breeder: Any
    setting: Any = ()


class Algorithm(NamedTuple):
    """`init(key) -> state` and `step(key, state) -> (state, info)`.

    `init(key, setting)` starts from that setting, so one compiled program serves many data sets.
    `prepare(key, setting)` begins to compile both, and gives the shapes of a state.
    """

    init: Callable[..., State]
    step: Callable[[Array, State], tuple[State, Info]]
    # The first release's hints for speed. They may still be given, but no runner needs them.
    precompile: Callable[[Array, State], object] = lambda key, shapes: None
    step_all: Callable[..., Any] | None = None
    prepare: Callable[..., State] | None = None


SelectFn = Callable[[Array, Population, int], Array]
"""`select(key, population, n)` gives the indices of `n` parents."""
VaryFn = Callable[[Array, Any, Any], Any]
"""`vary(key, first, second)` gives one child of two parents."""
