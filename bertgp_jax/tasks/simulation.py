"""A task whose rules are run on random or given instances, such as shops or days."""

import abc
import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.backend import runtime, streams
from bertgp_jax.backend.batching import batched, is_vectorised
from bertgp_jax.backend.lanes import mixes_lanes
from bertgp_jax.backend.threads import launch
from bertgp_jax.errors import InputError, looked_up, warn
from bertgp_jax.evolution.types import Genomes, Problem
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.maths import RULE_FUNCTIONS
from bertgp_jax.genomes.primitives import ARITHMETIC, MAX_ARITY, Function, Primitives
from bertgp_jax.genomes.representation import Representation, Vocabulary
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.surrogates.phenotypes import Decisions, Situations
from bertgp_jax.tasks import relative
from bertgp_jax.tasks.held_out import held_out
from bertgp_jax.tasks.rule_problem import mean_cost
from bertgp_jax.tasks.task import SIZE, Task

_TESTED = ("scenario", "files", "objective", "objectives", "reference", "test_instances")
"""The general keys that a test set depends on."""


@dataclasses.dataclass(frozen=True)
class Rule:
    """What a `cost` is given for each role. Call it with each terminal's array by keyword."""

    genome: Representation
    program: Any
    branchless: bool

    @property
    def terminals(self) -> tuple[str, ...]:
        """Those that it may read. The others need not be computed."""
        return self.genome.primitives.terminals

    def __call__(self, /, **inputs: Array) -> Array:
        values = looked_up("input of a rule", self.terminals, inputs)
        return self.genome.execute(self.program, values, self.branchless)


class Simulation(Task):
    """Give it a `name`, `terminals`, `sample` and `cost`; for KNN-GP and niching, `situations`."""

    @abc.abstractmethod
    def sample(self, key: Array) -> Any:
        """One random instance: a pytree of fixed shapes."""

    def cost(self, instance: Any, *rules: Rule) -> Any:
        """The objective; or all `objectives`, as an array or a tuple."""
        raise InputError(f"the task {self.name} must define `cost`")

    def situations(self, key: Array) -> list[Mapping[str, Array]]:
        """For each role, some typical decisions: `[decisions, candidates]` values by terminal.

        List the candidates in the order of a sensible rule, so that near places mean like choices.
        """
        raise NotImplementedError

    def load(self, config: ConfigDict) -> None:
        self._fill_counts(config)
        config.objective = config.objective or self.objectives[0]
        self._fill_objectives(config)
        own = {f.name: f for f in config.plugins if isinstance(f, Function)}
        for name, arity, apply in own.values():
            if 0 < arity <= MAX_ARITY and mixes_lanes(lambda x, f=apply, n=arity: f(*[x] * n)):  # type: ignore[misc]
                raise InputError(f"function {name!r} must work element by element")
        functions, trees = {**RULE_FUNCTIONS, **own}, config.trees
        if trees.terminals is None:
            trees.terminals = tuple(self.terminals)
        if trees.functions is None:
            trees.functions = (*(function.name for function in ARITHMETIC), *own)
        looked_up("terminal in config.trees.terminals:", trees.terminals, self.terminals)
        chosen = looked_up("function in config.trees.functions:", trees.functions, functions)
        dimensions = [self.dimensions.get(name) for name in trees.terminals if self.dimensions]
        self.vocabulary = Vocabulary(
            Primitives(trees.terminals, chosen), len(self.roles), dimensions
        )
        self.all_primitives = Primitives(tuple(self.terminals), tuple(functions.values()))
        self.offers += ("instances", *["dimensions"] * bool(dimensions))
        self.offers += ("decisions",) * (type(self).situations is not Simulation.situations)
        self.config, self._held_out = config, held_out(self)
        values = config.to_dict() | {key: config[key] for key in self.config_keys()}
        self._relative_to = self._read_reference(config)
        self.test_key = json.dumps([values[key] for key in (*_TESTED, *self.config_keys())])

    def batch(self, key: Array, count: int) -> Any:
        """A generation's training instances."""
        return jax.vmap(self.sample)(jax.random.split(key, count))

    def numbered(self, split: str, numbers: Array, wanted: Array | None = None) -> Any:
        """These instances of the validation or test set. Those not `wanted` only fill the batch."""
        return jax.vmap(self.sample)(streams.held_out_keys(split, numbers))

    def costs(
        self,
        genome: Representation,
        genomes: Genomes,
        instances: Any,
        objectives: tuple[str, ...],
        training: bool = False,
    ) -> Array:
        """`[P, instances, objectives]`. A task may replace it by a quicker way."""
        in_threads = training and self.config.batching == "threads"
        vectorised = training and not in_threads and is_vectorised(self.config.batching)

        def cost(programs: list[Any], instance: Any) -> Array:
            values = self.cost(instance, *(Rule(genome, each, vectorised) for each in programs))
            # Taken from a tuple, an objective that is not wanted is not computed.
            every = values if isinstance(values, tuple) else jnp.atleast_1d(values)
            return jnp.stack([every[self.objectives.index(x)] for x in objectives]).astype(float)

        def individual(each: Any) -> Array:
            return batched(functools.partial(cost, genome.assemble(each)), vectorised)(instances)

        if in_threads:
            every = launch.for_all_pairs(cost, launch.for_each(genome.assemble, genomes), instances)
        else:
            every = batched(individual, vectorised)(genomes)
        return jnp.where(genome.runnable(genomes)[:, None, None], every, jnp.inf)

    def held_out_costs(self, split: str, *arguments: Any) -> Array:
        """`costs` on the validation or the test set."""
        return self.costs(*arguments)

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        count, (objectives, is_relative) = self.config.instances, self._plain(self.minimised)

        def draw(key: Array) -> Any:
            return self.batch(key, count)

        def costs(genomes: Genomes, instances: Any) -> Array:
            return self.costs(genome, genomes, instances, objectives, training=True)

        if not is_relative.any():
            return mean_cost(draw, costs, per_case)
        rules = [self._relative_to]
        trees = Trees.for_rules(self.primitives_for(rules), rules)
        reference = jax.device_get(trees.encode(rules))

        def divisors(instances: Any) -> Array:
            pair = jax.tree.map(jnp.asarray, reference)
            theirs = self.costs(trees, pair, instances, objectives, training=True)[0]
            return relative.divisors(theirs, is_relative, jnp)

        return mean_cost(draw, costs, per_case, divisors)

    def measure(
        self, individuals: Sequence[Rules], split: str, count: int, objectives: tuple[str, ...]
    ) -> np.ndarray:
        names, is_relative = self._plain(objectives)
        if not is_relative.any():
            return self._held_out(individuals, split, count, names)
        both = self._held_out([*individuals, self._relative_to], split, count, names)
        for name in np.array(objectives)[is_relative & ~both[-1].any(axis=0)]:
            warn(f"the reference rules cost 0 on the {split} set, so {name} is not divided there")
        return both[:-1] / relative.divisors(both[-1], is_relative)

    def primitives_for(self, individuals: Sequence[Rules]) -> Primitives:
        """What these rules are tested with. A task may leave out costly terminals they lack."""
        return self.all_primitives

    def draw_situations(self, key: Array) -> list[Situations]:
        """The decisions that phenotypes are taken on, with the evolved rules' terminals."""
        names, drawn = self.vocabulary.primitives.terminals, []
        for inputs in self.situations(key):
            features = jnp.stack(jnp.broadcast_arrays(*looked_up("input", names, inputs)))
            rank = jnp.broadcast_to(jnp.arange(features.shape[2]), features.shape[1:])
            drawn.append(Situations(features.astype(float), rank >= 0, rank))
        return drawn

    def decisions(self, rules: Rules, split: str) -> tuple[list[Decisions], int]:
        """Each role's decisions that these rules might meet, and the simulations it took."""
        with runtime.float64():
            drawn = jax.device_get(self.situations(jax.random.key(0)))
        shaped = [dict(zip(x, np.broadcast_arrays(*x.values()), strict=True)) for x in drawn]
        decisions = []
        for role, inputs in enumerate(shaped):
            action = self.action and functools.partial(self.action, role, numpy=np)
            real = np.ones(next(iter(inputs.values())).shape, bool)
            decisions.append(Decisions(inputs, real, action))
        return decisions, 0

    def _fill_objectives(self, config: ConfigDict) -> None:
        """The relative ones that the config names join the task's `objectives`."""
        several = [name for name in config.objectives if name != SIZE or SIZE in self.objectives]
        self.own_objectives, self.minimised = (
            self.objectives,
            (*dict.fromkeys([config.objective, *several]),),
        )
        for key, names in (("objectives", several), ("objective", [config.objective])):
            plain = relative.plain(names, self.own_objectives)
            looked_up(f"config.{key}", plain, dict.fromkeys(self.own_objectives))
        self.objectives = tuple(dict.fromkeys([*self.own_objectives, *self.minimised]))

    def _plain(self, objectives: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
        """The objectives that these are made from, and whether each is relative."""
        names = relative.plain(objectives, self.own_objectives)
        return names, np.array(names) != np.array(objectives)

    def _read_reference(self, config: ConfigDict) -> Rules:
        """By default the first baseline. The config then records it."""
        if self.objectives == self.own_objectives:
            if config.reference:
                raise InputError(
                    "config.reference needs an objective that is relative to it, such as "
                    f"{relative.PREFIX}{config.objective}"
                )
            return ()
        config.reference = config.reference or tuple(next(iter(self.baselines.values()), ()))
        try:
            return self.read(config.reference)
        except InputError as error:
            raise InputError(f"config.reference: {error}") from None

    def _fill_counts(self, config: ConfigDict) -> None:
        """Gives the numbers of instances their defaults. A fixed set caps them at its size."""
        for key, split, default in (
            ("instances", "train", min(self.sizes.get("train", 2), 20)),
            ("validation_instances", "validation", self.sizes.get("validation", 0)),
            ("test_instances", "test", self.test_instances),
        ):
            if count := default if config[key] is None else config[key]:
                config[key] = min(count, self.sizes.get(split, count))
