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
    """Evaluated individuals.

    Attributes:
        genomes: A pytree whose leaves have the `P` individuals on their first axis.
        objectives: `[P, M]` Lower is better.
        extras: Whatever else the problem measured, such as each instance's cost.

    >>> import jax.numpy as jnp
    >>> Population(jnp.zeros(2), jnp.array([[3.0], [1.0]])).fitness.tolist()
    [3.0, 1.0]
    """

    genomes: Genomes
    objectives: Array
    extras: Any = ()

    @property
    def fitness(self) -> Array:
        """`[P]` The first objective."""
        return self.objectives[:, 0]


class ProblemState(NamedTuple):
    """How a problem carries a state between generations, such as the weights of its cases.

    Attributes:
        init: `init(key)` gives the first state.
        update: `update(key, state, population)` gives the next one.
    """

    init: Callable[[Array], Any] = lambda key: ()
    update: Callable[[Array, Any, Population], Any] = lambda key, state, population: state


class Problem(NamedTuple):
    """How genomes of one representation are evaluated.

    Attributes:
        sample: `sample(key, state)` draws a generation's instances.
        evaluate: `evaluate(genomes, instances)` gives the `[P, M]` objectives, and any extras.
        state: What it carries between generations; by default nothing.
        improve: `improve(genomes, instances)` is a local search before each evaluation, such as
            fitting constants. The genomes that it gives are the ones that live on.
    """

    sample: Callable[[Array, Any], Any]
    evaluate: Callable[[Genomes, Any], tuple[Array, Any]]
    state: ProblemState = ProblemState()
    improve: Callable[[Genomes, Any], Genomes] | None = None


class Breeder(NamedTuple):
    """Makes new genomes from an evaluated population.

    Attributes:
        init: `init(key, population)` gives its first state.
        propose: `propose(key, state, population, n)` gives `n` genomes, its state, and metrics.
    """

    init: Callable[[Array, Population], Any]
    propose: Callable[[Array, Any, Population, int], Proposal]


class Model(NamedTuple):
    """Something that is fitted to each generation, such as the encoder.

    Attributes:
        init: `init(key, population)` gives its first state.
        update: `update(key, state, population)` gives the fitted state, and metrics.
    """

    init: Callable[[Array, Population], Any]
    update: Callable[[Array, Any, Population], tuple[Any, Info]]


class Surrogate(NamedTuple):
    """A model that estimates children's fitness. It sees `.genomes` and `.phenotypes` of each.

    Attributes:
        init: `init(key, population)` gives its first state.
        update: `update(key, state, population)` gives the fitted state, and metrics.
        predict: `predict(state, brood)` gives `[n]` estimates, of which only the order counts.
    """

    init: Callable[[Array, Population], Any]
    update: Callable[[Array, Any, Population], tuple[Any, Info]]
    predict: Callable[[Any, Genomes], Array]


class State(NamedTuple):
    """All that one generation hands to the next.

    Attributes:
        population: The last evaluated generation.
        breeder: What breeding has learned; its `models` hold the encoder's parameters.
        problem: The problem's own state.
    """

    population: Population
    breeder: Any
    problem: Any = ()


class Algorithm(NamedTuple):
    """All that the runner needs of a search.

    Attributes:
        init: `init(key)` gives the first state. A table's rows are its second argument.
        step: `step(key, state)` gives the next state, and a dict of metrics.
    """

    init: Callable[..., State]
    step: Callable[[Array, State], tuple[State, Info]]


SelectFn = Callable[[Array, Population, int], Array]
"""`select(key, population, n)` gives the indices of `n` parents."""
VaryFn = Callable[[Array, Any, Any], Any]
"""`vary(key, first, second)` gives one child of two parents."""
