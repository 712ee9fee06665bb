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
from bertgp_jax.tasks.program_keys import TEST_KEYS
from bertgp_jax.tasks.rule_problem import mean_cost
from bertgp_jax.tasks.task import SIZE, Task

_COUNTS = {"instances": "train", "validation_instances": "validation", "test_instances": "test"}
"""The keys that count instances, each with its split."""


@dataclasses.dataclass(frozen=True)
class Rule:
    """A rule as `cost` receives it. Call it with each terminal's array by keyword."""

    genome: Representation
    program: Any
    branchless: bool

    @property
    def terminals(self) -> tuple[str, ...]:
        """The names of the terminals that the rule may read. The others need not be computed."""
        return self.genome.primitives.terminals

    def __call__(self, /, **inputs: Array) -> Array:
        values = looked_up("input of a rule", self.terminals, inputs)
        return self.genome.execute(self.program, values, self.branchless)


class Simulation(Task):
    """A task whose rules are run on random instances.

    A subclass has a `name`, `terminals`, `sample` and `cost`. KNN-GP and niching also need
    `situations`. The other methods have defaults, which a task overrides for speed or for files.
    """

    @abc.abstractmethod
    def sample(self, key: Array) -> Any:
        """Draws one random instance: a pytree of fixed shapes."""

    def cost(self, instance: Any, *rules: Rule) -> Any:
        """Runs the rules on one instance, and gives the objective, or a tuple of all of them."""
        raise InputError(f"the task {self.name} must define `cost`")

    def situations(self, key: Array) -> list[Mapping[str, Array]]:
        """Draws each role's typical decisions: `[decisions, candidates]` values by terminal.

        List the candidates in the order of a sensible rule, so that near places mean like choices.
        """
        raise NotImplementedError

    def load(self, config: ConfigDict, defaults: Mapping[str, Any] = {}) -> dict[str, Any]:
        """Sets the task's vocabulary and objectives, and gives the config's derived values.

        Args:
            config: Stays as it is.
            defaults: A subclass's own values, by dotted key, for what the config leaves unset.
        """
        own = _own_functions(config.plugins)
        usual = {
            "instances": min(self.sizes.get("train", 2), 20),
            "validation_instances": self.sizes.get("validation", 0),
            "test_instances": self.test_instances,
            "objective": self.objectives[0],
            "trees.terminals": tuple(self.terminals),
            "trees.functions": (*(function.name for function in ARITHMETIC), *own),
            **defaults,
        }
        values = {key: usual[key] if config[key] in (None, "") else config[key] for key in usual}
        for key, split in _COUNTS.items():  # a fixed set caps its count
            count = values[key]
            values[key] = min(count, self.sizes.get(split, count)) if count else config[key]
        self._set_objectives(values["objective"], config.objectives)
        self._set_vocabulary(values["trees.terminals"], values["trees.functions"], own)
        self.offers += ("instances", "dimensions") if self.vocabulary.dimensions else ("instances",)
        if type(self).situations is not Simulation.situations:
            self.offers += ("decisions",)
        self._held_out = held_out(self)
        values["reference"], self._relative_to = self._reference_of(config.reference)
        return values

    @property
    def test_key(self) -> str:
        values = self.config.to_dict() | {key: self.config[key] for key in self.config_keys()}
        keys = "scenario", "files", *TEST_KEYS, *self.config_keys()
        return json.dumps([values[key] for key in keys])

    def batch(self, key: Array, count: int) -> Any:
        """Draws a generation's training instances, stacked on a first axis."""
        return jax.vmap(self.sample)(jax.random.split(key, count))

    def numbered(self, split: str, numbers: Array, wanted: Array | None = None) -> Any:
        """The instances with these numbers in the validation or the test set, stacked.

        An instance that is not `wanted` only fills the batch, so a task may cut it short.
        """
        return jax.vmap(self.sample)(streams.held_out_keys(split, numbers))

    def costs(
        self,
        genome: Representation,
        genomes: Genomes,
        instances: Any,
        objectives: tuple[str, ...],
        training: bool = False,
    ) -> Array:
        """`[P, instances, objectives]` Every genome's `cost` on every instance."""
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
        """Gives `costs(*arguments)` on the validation or the test set."""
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
        known = self.all_primitives
        read = tuple(x for x in known.terminals if any(x in rule.terminals for rule in rules[0]))
        trees = Trees.for_rules(Primitives(read or known.terminals[:1], known.functions), rules)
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
        """The primitives to test these rules with. A task may leave out costly, unread ones."""
        return self.all_primitives

    def draw_situations(self, key: Array) -> list[Situations]:
        """Draws the decisions that phenotypes are taken on, with the evolved rules' terminals."""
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

    def _set_objectives(self, objective: str, objectives: Sequence[str]) -> None:
        """Checks the config's objectives, and adds the relative ones among them to the task's."""
        several = [name for name in objectives if name != SIZE or SIZE in self.objectives]
        self.own_objectives = self.objectives
        self.minimised = tuple(dict.fromkeys([objective, *several]))
        for key, names in (("objectives", several), ("objective", [objective])):
            plain = relative.plain(names, self.own_objectives)
            looked_up(f"config.{key}", plain, dict.fromkeys(self.own_objectives))
        self.objectives = tuple(dict.fromkeys([*self.own_objectives, *self.minimised]))

    def _set_vocabulary(
        self, terminals: tuple[str, ...], functions: tuple[str, ...], own: Mapping[str, Function]
    ) -> None:
        known = {**RULE_FUNCTIONS, **own}
        looked_up("terminal in config.trees.terminals:", terminals, self.terminals)
        chosen = looked_up("function in config.trees.functions:", functions, known)
        dimensions = [self.dimensions.get(name) for name in terminals] if self.dimensions else []
        self.vocabulary = Vocabulary(Primitives(terminals, chosen), len(self.roles), dimensions)
        self.all_primitives = Primitives(tuple(self.terminals), tuple(known.values()))

    def _plain(self, objectives: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
        """The objectives' names without the prefix, and whether each is relative."""
        names = relative.plain(objectives, self.own_objectives)
        return names, np.array(names) != np.array(objectives)

    def _reference_of(self, texts: tuple[str, ...]) -> tuple[tuple[str, ...], Rules]:
        """The texts and rules that relative objectives divide by; by default the first baseline."""
        if self.objectives == self.own_objectives:
            if texts:
                raise InputError(
                    "config.reference needs an objective that is relative to it, such as "
                    f"{relative.PREFIX}{self.minimised[0]}"
                )
            return (), ()
        texts = texts or tuple(next(iter(self.baselines.values()), ()))
        try:
            return texts, self.read(texts)
        except InputError as error:
            raise InputError(f"config.reference: {error}") from None


def _own_functions(plugins: Sequence[Any]) -> dict[str, Function]:
    """The functions among a config's plug-ins, by name."""
    own = {each.name: each for each in plugins if isinstance(each, Function)}
    for name, arity, apply in own.values():
        if 0 < arity <= MAX_ARITY and mixes_lanes(lambda x, f=apply, n=arity: f(*[x] * n)):  # type: ignore[misc]
            raise InputError(f"function {name!r} must work element by element")
    return own
