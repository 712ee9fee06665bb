"""A search: `init`, and a `step` that breeds by `step.py` and then evaluates.

Axes: `P` population, `M` objectives.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bertgp_jax.algorithms.racing import Heats, heats_of
from bertgp_jax.algorithms.stages import Stages
from bertgp_jax.algorithms.step import breeder_of
from bertgp_jax.backend.batching import batch_size, batched, concatenate, rows
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.breeding import side_key
from bertgp_jax.evolution.selection import best
from bertgp_jax.evolution.types import (
    Genomes,
    Info,
    Population,
    Problem,
    ProblemState,
    Proposal,
    State,
)
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.representation import Representation


class Scores(NamedTuple):
    """What a problem makes of some genomes. It may have improved them, as by fitting constants."""

    improved: Genomes | None
    objectives: Array  # [P, M]
    extras: Any

    def population(self, genomes: Genomes) -> Population:
        """The evaluated individuals."""
        kept = genomes if self.improved is None else self.improved
        return Population(kept, self.objectives, self.extras)


class Parts(NamedTuple):
    """The functions of a search that a runner can compile apart, and place on different devices."""

    first_genomes: Callable[[Array], tuple[Genomes, Any]]
    start_breeder: Callable[[Array, Population], Any]
    breed: Callable[[Array, Any, Population], Proposal]
    update_problem: Callable[[Array, Any, Population], Any] | None
    score: Callable[[Genomes, tuple[Array, Any]], Scores] | None
    heats: Heats | None = None  # those of a race, which take the place of `score`


@dataclasses.dataclass(frozen=True, eq=False)
class Search:
    """A generational search. `init`, `step`, `ask` and `tell` are pure, so `jit` and `vmap` apply.

    `gp`, `knn_gp`, `bert_ssgp` and `search_of` make one.

    Attributes:
        problem: It evaluates the genomes, unless an outside simulator does.
        stages: How a generation is bred. `replace` changes them.
        genome: The representation, which writes genomes as rules.
        given: Genomes that take the first places of the first generation.
        parts: What `init` and `step` call.
    """

    problem: Problem | None
    stages: Stages
    genome: Representation | None
    given: Genomes | None
    parts: Parts

    def replace(self, **stages: Any) -> "Search":
        """The search with these of its `Stages` changed, such as `select=tournament(7)`."""
        return search_of(self.problem, self.stages.replace(**stages), self.genome, self.given)

    def init(self, key: Array, problem_state: Any = None) -> State:
        """The state of a random first generation, evaluated.

        For an outside simulator its fitness is +inf, until `tell` gives it.

        Args:
            key: A random key.
            problem_state: In place of the problem's own, such as the rows of a table.
        """
        genomes, usual = self.parts.first_genomes(key)
        problem_state = usual if problem_state is None else problem_state
        if self.parts.score is None:
            population = Population(genomes, jnp.full((batch_size(genomes), 1), jnp.inf, float))
        else:
            population = self._evaluated(key, problem_state, genomes)
        return State(population, self.parts.start_breeder(key, population), problem_state)

    def step(self, key: Array, state: State) -> tuple[State, Info]:
        """One generation: the next state, and its metrics, of which `best` is the least fitness.

        Every individual, the elites too, meets the generation's new instances.
        """
        if self.parts.score is None:
            raise InputError("this problem has an outside simulator: use `ask` and `tell`")
        genomes, state, info = self.ask(key, state)
        scored = self._evaluated(key, state.problem, genomes)
        return state._replace(population=scored), info | {"best": scored.objectives[:, 0].min()}

    def ask(self, key: Array, state: State) -> tuple[Genomes, State, Info]:
        """The first half of `step`: the next `[P]` genomes, the state for `tell`, and metrics."""
        population, breeder, problem = state
        if self.parts.update_problem:
            problem = self.parts.update_problem(key, problem, population)
        genomes, breeder, info = self.parts.breed(key, breeder, population)
        return genomes, State(population, breeder, problem), info

    def tell(self, state: State, genomes: Genomes, fitness: ArrayLike, extras: Any = ()) -> State:
        """The second half of `step`, with fitnesses from your own simulator.

        Args:
            state: From `ask`; or from `init`, for the genomes of its population.
            genomes: The `[P]` genomes that were simulated.
            fitness: `[P]`, or `[P, M]` for several objectives. Lower is better, and NaN is worst.
            extras: Whatever else selection needs, such as each instance's cost.
        """
        objectives = jnp.asarray(fitness, float)
        if objectives.shape[:1] != (size := batch_size(genomes),):
            raise InputError(f"`tell` needs {size} fitnesses, not an array of {objectives.shape}")
        objectives = _without_nan(objectives.reshape(size, -1))
        return state._replace(population=Population(genomes, objectives, extras))

    def expressions(self, genomes: Genomes) -> list[Rules]:
        """Each individual's rules, on the host: an `Expression` for each role."""
        if self.genome is None:
            raise InputError("this search was made without a `genome`, so it cannot write rules")
        genomes = jax.device_get(genomes)
        return [self.genome.expressions(rows(genomes, i)) for i in range(batch_size(genomes))]

    def rules(self, state: State) -> tuple[str, ...]:
        """The fittest individual's s-expressions; for a shop, (routing, sequencing)."""
        fittest = rows(state.population.genomes, best(state.population, 1))
        return tuple(map(str, self.expressions(fittest)[0]))

    def _evaluated(self, key: Array, problem_state: Any, genomes: Genomes) -> Population:
        if self.parts.heats:
            return Population(genomes, self.parts.heats.run(key, problem_state, genomes))
        assert self.parts.score is not None
        return self.parts.score(genomes, (key, problem_state)).population(genomes)


def search_of(
    problem: Problem | None,
    stages: Stages,
    genome: Representation | None = None,
    given: Genomes | None = None,
) -> Search:
    """The search that these stages make.

    Args:
        problem: Draws each generation's instances and evaluates genomes on them. None leaves that
            to an outside simulator.
        stages: How a generation is bred.
        genome: The representation that writes genomes as rules.
        given: Genomes that take the first places of the first generation.

    >>> from bertgp_jax import Problem, Stages
    >>> near_five = Problem(lambda key, state: 5.0, lambda x, aim: (abs(x - aim)[:, None], ()))
    >>> nudge = lambda key, first, second: first + jax.random.normal(key)
    >>> stages = Stages(
    ...     population_size=20, elites=1, sample=jax.random.normal,
    ...     operators={"nudge": nudge}, rates={"nudge": 1.0},
    ... )
    >>> search, keys = search_of(near_five, stages), jax.random.split(jax.random.key(0), 30)
    >>> state, info = jax.lax.scan(lambda x, key: search.step(key, x), search.init(keys[0]), keys)
    >>> bool(info["best"][-1] < 0.1)
    True
    """
    breeder, size = breeder_of(stages), stages.population_size
    carried = problem.state if problem else ProblemState()

    def first_genomes(key: Array) -> tuple[Genomes, Any]:
        genomes = batched(stages.sample)(jax.random.split(_keys(key).genomes, size))
        if given is not None:
            genomes = concatenate(given, rows(genomes, slice(batch_size(given), None)))
        return genomes, carried.init(side_key(key, "setting"))

    def start_breeder(key: Array, population: Population) -> Any:
        return breeder.init(_keys(key).breeder, population)

    def breed(key: Array, state: Any, population: Population) -> Proposal:
        return breeder.propose(_keys(key).genomes, state, population, size)

    def update_problem(key: Array, state: Any, population: Population) -> Any:
        return carried.update(side_key(key, "setting"), state, population)

    parts = Parts(
        first_genomes,
        start_breeder,
        breed,
        None if carried == ProblemState() else update_problem,
        functools.partial(_score, problem) if problem else None,
        _heats(problem, stages),
    )
    return Search(problem, stages, genome, given, parts)


def _score(problem: Problem, genomes: Genomes, shared: tuple[Array, Any]) -> Scores:
    """Evaluates on new instances. Each device draws them itself, which beats sending them."""
    key, state = shared
    instances = problem.sample(instances_key(key), state)
    improved = problem.improve(genomes, instances) if problem.improve else None
    objectives, extras = problem.evaluate(genomes if improved is None else improved, instances)
    chex.assert_rank(objectives, 2)
    return Scores(improved, _without_nan(objectives), extras)


def _heats(problem: Problem | None, stages: Stages) -> Heats | None:
    """The functions of the stages' race, if any. It draws the instances that `_score` would."""
    if stages.race is None:
        return None
    if problem is None:
        raise InputError("a race runs its own simulations, so an outside simulator cannot have one")

    def draw(key: Array, state: Any) -> Any:
        return problem.sample(instances_key(key), state)

    return heats_of(stages.race, problem, draw, stages.population_size)


class _Keys(NamedTuple):
    instances: Array
    genomes: Array
    breeder: Array


def _keys(key: Array) -> _Keys:
    """The parts of a search each take a generation's key, and use their own share of it."""
    return _Keys(*jax.random.split(key, 3))


def instances_key(key: Array) -> Array:
    """The key with which a generation of this key draws its instances."""
    return _keys(key).instances


def _without_nan(objectives: Array) -> Array:
    return jnp.where(jnp.isnan(objectives), jnp.inf, objectives)
