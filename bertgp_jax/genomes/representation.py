"""The interface that breeds, runs and prints any kind of genome."""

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
    """The building blocks of a problem's genomes.

    Attributes:
        primitives: The terminals and functions.
        roles: The number of rules in one individual. A job shop has two: routing and sequencing.
        dimensions: Each terminal's exponents of the base units, or None where they are unknown.
        grammar: A `Grammar` that trees must follow, or None for untyped trees.
        result: The dimension that a rule must have, if any.
        ranges: `[terminals, 2]` Each terminal's least and greatest value, if they are known.

    >>> Vocabulary(Primitives(("x", "y")), roles=2).primitives.terminals
    ('x', 'y')
    """

    primitives: Primitives
    roles: int = 1
    dimensions: Sequence[tuple[float, ...] | None] = ()
    grammar: Any = None
    result: tuple[float, ...] | None = None
    ranges: Any = None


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
        """Binds the representation to a vocabulary. Call it before any other method."""
        self.primitives, self.roles = vocabulary.primitives, vocabulary.roles

    @abc.abstractmethod
    def sample(self, key: Array) -> Any:
        """Samples one random genome."""

    @abc.abstractmethod
    def operators(self) -> dict[str, VaryFn]:
        """The variation operators by their name in `config.rates`: `crossover` and `mutation`."""

    def assemble(self, genome: Any) -> list[Any]:
        """Compiles a genome to a program for each role, which `execute` can run many times."""
        return [rows(genome, role) for role in range(self.roles)]

    @abc.abstractmethod
    def execute(self, program: Any, inputs: Sequence[Array], branchless: bool = False) -> Array:
        """Runs one program on an array for each terminal. The arrays broadcast to one shape."""

    def reads(self, program: Any) -> Array | None:
        """`[terminals]` Which inputs a program may read, or None if that is not known.

        A simulator may pass zeros for the others, in place of computing them.
        """
        return None

    @abc.abstractmethod
    def expressions(self, genome: Any) -> Rules:
        """Decodes one genome into a rule for each role, on the host."""

    @abc.abstractmethod
    def size(self, genomes: Genomes) -> Any:
        """`[P]` The number of nodes of each genome, which may hold NumPy or JAX arrays."""

    def measures(self) -> Mapping[str, MeasureFn]:
        """The complexity measures, by their name in `config.complexity`."""
        return {"nodes": lambda genomes: self.size(genomes).astype(float)}

    def originals(self, genomes: Genomes) -> Array:
        """`[P]` The index of each genome's first equal copy. Only that copy is evaluated."""
        return jnp.arange(batch_size(genomes))

    def runnable(self, genomes: Genomes) -> Array:
        """`[P]` Whether `execute` has room for each genome. The others score +inf."""
        return jnp.ones(batch_size(genomes), bool)

    def listing(self, rule: Expression) -> str:
        """The rule in this genome's own notation, where that is not a formula."""
        return ""

    def is_valid(self, genome: Any) -> bool:
        """Whether one genome of NumPy arrays is well formed, as `check_contract` requires."""
        return True
