"""Compiles a recipe's search, spreads it over the devices, and keeps it for further runs."""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax import Array

from bertgp_jax.algorithms.search import Parts, Search, search_of
from bertgp_jax.algorithms.stages import Stages
from bertgp_jax.backend import runtime
from bertgp_jax.backend.clock import compiling
from bertgp_jax.backend.programs import Program, cached_recently, shapes_of
from bertgp_jax.backend.sharding import Sharded
from bertgp_jax.evolution.breeding import generation_key
from bertgp_jax.evolution.counting import simulations_of
from bertgp_jax.evolution.types import Algorithm, Population, Problem, Proposal, State
from bertgp_jax.runs.config import plugins
from bertgp_jax.runs.config.recipe import Recipe
from bertgp_jax.runs.config.setup import Setup
from bertgp_jax.runs.many_seeds import in_one_program
from bertgp_jax.tasks.evaluator import Evaluator, TestSet


def algorithm_of(recipe: Recipe) -> Algorithm:
    """The search that a recipe describes, compiled. Build your own `algorithm` on it."""
    return _engine_of(recipe).algorithm


def problem_of(recipe: Recipe) -> Problem:
    """The task's training problem, inside the recipe's wrappers."""
    problem = recipe.task.problem(recipe.evaluated or recipe.genome, recipe.per_case)
    return functools.reduce(lambda inner, wrap: wrap(inner), recipe.around_problem, problem)


def devices_of(recipe: Recipe) -> list[Any] | None:
    """The devices that evaluate; None stands for all of the default kind."""
    return runtime.host_devices() if recipe.config.batching == "host" else None


class Numbers(NamedTuple):
    """The settings that are arguments of the programs, so that a sweep over them compiles once."""

    rates: dict[str, Any]
    utilisation: Any
    radius: Any

    @classmethod
    def of(cls, stages: Stages) -> "Numbers":
        """The values that these stages have."""
        utilisation = stages.guidance and stages.guidance.utilisation
        return cls(
            {**stages.rates}, utilisation, stages.preselection and stages.preselection.radius
        )

    def put_in(self, stages: Stages) -> Stages:
        """The stages with these values."""
        guidance, preselection = stages.guidance, stages.preselection
        return stages.replace(
            rates=self.rates,
            guidance=guidance and guidance._replace(utilisation=self.utilisation),
            preselection=preselection and preselection._replace(radius=self.radius),
        )


class Programs:
    """The parts of a recipe's search, compiled apart. They serve any seed and any `Numbers`.

    Args:
        recipe: Its task is not kept, for a compiled program outlives its run, and data must not.
        identity: Text that determines the programs, so that later processes need not trace them.
    """

    def __init__(self, recipe: Recipe, identity: str | None = None) -> None:
        problem, stages, size = problem_of(recipe), recipe.stages(), recipe.genome.size
        given = recipe.genome.encode(recipe.given) if recipe.given else None
        self._pure = search_of(problem, stages, given=given)
        pure = self._pure.parts

        def breed(numbers: Numbers, key: Array, state: Any, population: Population) -> Proposal:
            return search_of(problem, numbers.put_in(stages)).parts.breed(key, state, population)

        def many(numbers: Numbers, *arguments: Any) -> Any:
            return in_one_program(self.search(numbers).step, size)(*arguments)

        def program(function: Callable[..., Any]) -> Program:
            return Program(function, identity and f"{identity} {function.__name__}")

        self._first, self._start = program(pure.first_genomes), program(pure.start_breeder)
        self._update = program(pure.update_problem) if pure.update_problem else None
        self._breed, self.many = program(breed), program(many)
        assert pure.score is not None
        self._score = Sharded(pure.score, devices_of(recipe), identity)
        self._heats = pure.heats and pure.heats._replace(
            begin=program(pure.heats.begin),
            score=Sharded(pure.heats.score, devices_of(recipe), identity and f"{identity} heat"),
            advance=program(pure.heats.advance),
        )
        self.engines: dict[str, Engine] = {}

    def search(self, numbers: Numbers) -> Search:
        """The library's search, with each of its parts compiled."""
        breed = functools.partial(self._breed, numbers)
        parts = Parts(self._first, self._start, breed, self._update, self._score, self._heats)
        return dataclasses.replace(self._pure, parts=parts)

    def start_compiling(self, numbers: Numbers, key: Array, data: Any) -> State:
        """Begins to compile the parts side by side, and gives the shapes of a state."""
        genomes, usual = self._first.start(key)
        problem = usual if data is None else shapes_of(data)
        heats: Any = self._heats
        if heats:
            instances, standings, heat = heats.begin.start(key, problem, genomes)
            heats.advance.start(genomes, instances, standings, heats.score.start(*heat))
            population = Population(genomes, standings.objectives)
        else:
            population = self._score.start(genomes, (key, problem)).population(genomes)
        breeder = self._start.start(key, population)
        self._breed.start(numbers, key, breeder, population)
        return State(population, breeder, problem)

    def engine(self, numbers: Numbers) -> "Engine":
        """The one engine for these numbers. Runs that share it can step as one program."""
        search = self.search(numbers)
        start = functools.partial(self.start_compiling, numbers)
        many = functools.partial(self.many, numbers)
        made = Engine(Algorithm(search.init, search.step), start, many)
        return self.engines.setdefault(repr(numbers), made)


@dataclasses.dataclass(eq=False)
class Engine:
    """What a run steps with. A user's own algorithm has none of the further parts.

    Attributes:
        start_compiling: That of `Programs`, with the run's numbers.
        many: Takes many seeds through several generations; see `in_one_program`.
    """

    algorithm: Algorithm
    start_compiling: Callable[[Array, Any], State] | None = None
    many: Callable[..., Any] | None = None
    _simulations: tuple[int | None, int | None] | None = None

    @property
    def is_users(self) -> bool:
        """Whether its algorithm is a user's own, and not the one that the stages make."""
        return self.many is None

    def shapes(self, key: Array, data: Any = None) -> State:
        """The shapes of a state. The programs begin to compile."""
        if self.start_compiling:
            return self.start_compiling(key, data)
        with compiling():
            return jax.eval_shape(self.pure_init, key, data)

    def init(self, key: Array, data: Any = None) -> State:
        """The first state. `data` is the task's, if it has any."""
        if self.start_compiling:
            self.start_compiling(key, data)
        return self.pure_init(key, data)

    def pure_init(self, key: Array, data: Any) -> State:
        """The algorithm's `init` alone, which can be traced."""
        return self.algorithm.init(key) if data is None else self.algorithm.init(key, data)

    def simulations(self, state: State, data: Any) -> tuple[int | None, int | None]:
        """How many simulations the algorithm's `init` and `step` run, where their traces tell."""
        if self._simulations is None:
            key = generation_key(0, 0)
            with compiling(), runtime.on_cores():
                first = simulations_of(self.pure_init, key, data)
                self._simulations = first, simulations_of(self.algorithm.step, key, state)
        return self._simulations


def _engine_of(recipe: Recipe) -> Engine:
    if recipe.algorithm:
        return Engine(recipe.algorithm(recipe.replace(algorithm=None)))
    return Programs(recipe).engine(Numbers.of(recipe))


def engine_for(setup: Setup) -> Engine:
    """The setup's engine, on recent programs if they serve it, so that seeds compile nothing."""
    recipe, own, key = setup.recipe, setup.config.plugins, program_key(setup)
    shelf, room = setup.task.name, setup.task.programs_kept
    if own:  # only a trace shows all that a plug-in depends on, so its programs get no identity
        return cached_recently(shelf, (setup.revision, key, own), lambda: _engine_of(recipe), room)
    return cached_recently(shelf, key, lambda: Programs(recipe, key), room).engine(
        Numbers.of(recipe)
    )


def program_key(setup: Setup, also_free: Sequence[str] = ()) -> Any:
    """All of a setup that its compiled search depends on, but for the code of its plug-ins."""
    config, values = setup.config, setup.config.to_dict()
    values |= dict.fromkeys(["seed", "checkpoint_seconds", *also_free])
    values["plugins"] = [*map(plugins.label, config.plugins)]
    if not config.plugins:  # a user's method may have read any of these
        values |= {"generations": None, "time_limit": None, "rates": sorted(setup.recipe.rates)}
        values["guidance"]["utilisation"] = setup.recipe.guidance is not None
        values["screening"]["radius"] = None
    return json.dumps(setup.task.program_key(values), sort_keys=True)


def evaluator_for(setup: Setup) -> Evaluator:
    """A new count of simulations, on the programs of a recent run with the same test set."""
    test_set = TestSet(setup.task, setup.config.objective, setup.config.test_instances)
    if setup.task.test_key is None:
        return Evaluator(test_set)
    key = setup.revision, setup.task.test_key, setup.config.plugins
    return Evaluator(cached_recently("", key, lambda: test_set))
