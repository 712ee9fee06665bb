"""The seam between a kind of genome and everything that breeds, runs or prints one."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.batching import batch_size, rows
from bertgp_jax.evolution.types import Genomes, VaryFn
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.settings import Settings

MeasureFn = Callable[[Genomes], Array]
"""Gives each genome's complexity, as `[P]` floats."""


class Vocabulary(NamedTuple):
    """What a task wants its genomes to be made of."""

    primitives: Primitives
    roles: int = 1  # the rules of one individual
    dimensions: Sequence[tuple[float, ...] | None] = ()  # each terminal's, where any is known
    grammar: Any = None  # of typed trees
    result: tuple[float, ...] | None = None  # the dimension that a rule must have
    ranges: Any = None  # [terminals, 2] each one's least and greatest value, where they are known


class Representation(Settings):
    """A kind of genome. One genome is a pytree of fixed shapes that holds a rule for each role.

    Some methods need more than the abstract members. List in `offers` what you add:

    - `tokens`: a genome has a field `tokens`, `[roles, length]` numbers of `primitives.names`
      with 0 as padding, and the representation has that `length`;
    - `edits`: `regrow(key, parent, role, at)` and `transplant(parent, role, at, donor, scores)`;
    - `parsing`: `encode(individuals)` gives genomes, for the rules that `holds(rule)` accepts;
    - `unfolding`: `unfolded(genome)` gives its rules as a `[roles, length]` `Tree`, and which of
      those nodes are constants to be fitted; `with_constants(genome, values)` takes them back.
    """

    key = "genome"
    offers: tuple[str, ...] = ()

    def load(self, vocabulary: Vocabulary) -> None:
        """Called once, before anything else."""
        self.primitives, self.roles = vocabulary.primitives, vocabulary.roles

    @abc.abstractmethod
    def sample(self, key: Array) -> Any:
        """One random genome."""

    @abc.abstractmethod
    def operators(self) -> dict[str, VaryFn]:
        """The variation operators by their name in `config.rates`: `crossover` and `mutation`."""

    def assemble(self, genome: Any) -> list[Any]:
        """A program for each role, made once and then executed many times."""
        return [rows(genome, role) for role in range(self.roles)]

    @abc.abstractmethod
    def execute(self, program: Any, inputs: Sequence[Array], branchless: bool = False) -> Array:
        """The rule's values, from an array for each terminal; they broadcast to one shape."""

    @abc.abstractmethod
    def expressions(self, genome: Any) -> Rules:
        """The rules of one genome of NumPy arrays. They are what is printed and tested."""

    @abc.abstractmethod
    def size(self, genomes: Genomes) -> Any:
        """`[P]` The nodes of each genome, for NumPy and JAX arrays alike."""

    def measures(self) -> Mapping[str, MeasureFn]:
        """What `config.complexity` may name."""
        return {"nodes": lambda genomes: self.size(genomes).astype(float)}

    def originals(self, genomes: Genomes) -> Array:
        """`[P]` For each genome, an earlier one that equals it, or itself. Copies are not run."""
        return jnp.arange(batch_size(genomes))

    def runnable(self, genomes: Genomes) -> Array:
        """`[P]` Whether `execute` has room for each genome. The others score +inf."""
        return jnp.ones(batch_size(genomes), bool)

    def listing(self, rule: Expression) -> str:
        """The rule in this genome's own notation, where that is not a formula."""
        return ""

    def is_valid(self, genome: Any) -> bool:
        """Whether one genome of NumPy arrays is well formed. `check_contract` asks."""
        return True
