"""Job-shop scheduling as a problem for GP: a genome is a routing and a sequencing tree.

Axes: `P` rule pairs, `I` instances, `M` objectives.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.batching import batched, rows, running_sum
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Problem
from bertgp_jax.jobshop import objectives as measures
from bertgp_jax.jobshop.instance import Instance
from bertgp_jax.jobshop.look_ahead import LOOK_AHEAD
from bertgp_jax.jobshop.objectives import Objective
from bertgp_jax.jobshop.scenarios import Scenario
from bertgp_jax.jobshop.simulator import Layout, Observer, Priority, simulate
from bertgp_jax.jobshop.terminals import (
    ALIASES,
    ROUTING_RULES,
    SEQUENCING_RULES,
    TERMINALS,
    Candidates,
    Terminal,
)
from bertgp_jax.trees import parsing, text
from bertgp_jax.trees.expression import Expression
from bertgp_jax.trees.interpreter import Program, assemble, execute
from bertgp_jax.trees.primitives import FUNCTIONS, Function, Primitives
from bertgp_jax.trees.tree import Tree, first_copies, member

Pairs = Sequence[tuple[str, str]]
"""(routing, sequencing) rules, by name or as text."""
ROLES = ("routing", "sequencing")
BOUNDED_QUEUE = 32
"""Under `vmap` a queue is this many lanes; the few runs that need more are repeated."""


@dataclasses.dataclass(frozen=True)
class Language:
    """What rules are written in: by default, every built-in terminal and function."""

    terminals: tuple[Terminal, ...] = tuple(TERMINALS.values())
    functions: tuple[Function, ...] = tuple(FUNCTIONS.values())

    @functools.cached_property
    def primitives(self) -> Primitives:
        return Primitives(tuple(terminal.name for terminal in self.terminals), self.functions)

    @property
    def dimensions(self) -> list[tuple[float, ...] | None]:
        return [terminal.dimension for terminal in self.terminals]

    def with_builtins(self) -> "Language":
        """This language, followed by the built-in terminals and functions that it lacks."""
        names = self.primitives.names
        return Language(
            self.terminals + tuple(t for t in TERMINALS.values() if t.name not in names),
            self.functions + tuple(f for f in FUNCTIONS.values() if f.name not in names),
        )

    def for_pairs(self, pairs: Pairs) -> "Language":
        """Without the look-ahead terminals, which slow every decision, if these rules read none."""
        costly = [terminal for terminal in self.terminals if terminal in LOOK_AHEAD.values()]
        used = {name for rule in self.read_pairs(pairs) for name in rule.terminals}
        if any(terminal.name in used for terminal in costly):
            return self
        return Language(tuple(t for t in self.terminals if t not in costly), self.functions)

    def features(self, candidates: Candidates) -> list[Array]:
        """Each terminal's value: `[W]`, or a scalar where the candidates share it."""
        values = [jnp.asarray(terminal.value(candidates), float) for terminal in self.terminals]
        for terminal, value in zip(self.terminals, values, strict=True):
            if value.shape not in ((), candidates.time.shape):
                raise InputError(
                    f"terminal {terminal.name!r} must give a scalar or one value for each "
                    f"candidate, not an array of shape {value.shape}"
                )
        return values

    def read(self, role: str, rule: str) -> Expression:
        """A rule that is given by its name, or in any notation."""
        own, other = (ROUTING_RULES, SEQUENCING_RULES)[:: 1 if role == "routing" else -1]
        name = rule.strip()
        if name not in self.primitives.terminals:
            rule = own.get(name.upper(), rule)
        try:
            return parsing.read(self.primitives, rule, ALIASES)
        except InputError as error:
            misplaced = f"; {name} is not a {role} rule" if name.upper() in other else ""
            names = f"{misplaced}; the named rules are {', '.join(own)}"
            raise InputError(f"{role} rule: {error}{names * name.isalnum()}") from None

    def read_pairs(self, pairs: Pairs) -> list[Expression]:
        """The rules of all the pairs, one after another."""
        return [self.read(*named) for pair in pairs for named in zip(ROLES, pair, strict=True)]

    def parse(self, pairs: Pairs, length: int | None = None) -> Tree:
        """`[P, 2, L]` genomes from (routing, sequencing) pairs."""
        rules = self.read_pairs(pairs)
        # A few lengths serve all rules, so that compiled programs are found again.
        length = length or max(256, 1 << (max(rule.size for rule in rules) - 1).bit_length())
        trees = text.to_trees(self.primitives, rules, length)
        return jax.tree.map(lambda field: field.reshape(len(pairs), 2, -1), trees)

    def depth(self, pairs: Pairs) -> int:
        """A `max_depth` that holds these pairs; like the length, it takes few values."""
        return -(-max(rule.depth for rule in self.read_pairs(pairs)) // 8) * 8

    def write(self, genome: Tree) -> tuple[str, str]:
        """The s-expressions of one `[2, L]` genome."""
        routing, sequencing = (text.to_text(self.primitives, member(genome, k)) for k in (0, 1))
        return routing, sequencing


def assemble_pair(language: Language, genome: Tree) -> list[Program]:
    """The routing and the sequencing program of one genome."""
    return [assemble(language.primitives, member(genome, role)) for role in (0, 1)]


def run_pair(
    language: Language,
    max_depth: int,
    programs: Sequence[Program],
    instance: Instance,
    observer: Observer,
    layout: Layout = Layout(),
) -> tuple[Any, Array]:
    """`simulate` with an assembled pair of trees, no deeper than `max_depth`."""

    def priority(program: Program) -> Priority:
        return lambda candidates: execute(
            language.primitives,
            program,
            language.features(candidates),
            max_depth,
            layout.branchless,
        )

    return simulate(instance, priority(programs[0]), priority(programs[1]), observer, layout)


def measure(
    language: Language,
    objectives: Sequence[Objective],
    genomes: Tree,
    instances: Instance,
    *,
    max_depth: int,
    queue_limit: int | None = None,
    vectorised: bool = False,
) -> Array:
    """`[P, I, M]` The objectives of every pair on every instance.

    A pair that lets a queue pass `queue_limit`, or is deeper than `max_depth`, scores +inf.
    """
    programs = batched(lambda genome: assemble_pair(language, genome), vectorised)(genomes)

    def run(layout: Layout, pair: list[Program], instance: Instance) -> tuple[Array, Array]:
        observer = measures.tally(objectives)
        totals, overflow = run_pair(language, max_depth, pair, instance, observer, layout)
        return jnp.where(overflow, jnp.inf, measures.values(objectives, totals, instance)), overflow

    if vectorised:
        values = _side_by_side(run, programs, instances, queue_limit)
    else:
        alone = functools.partial(run, Layout(queue_limit))
        values = _in_turn(alone, programs, instances, first_copies(genomes), len(objectives))
    too_deep = genomes.depths.max(axis=(1, 2)) > max_depth
    return jnp.where(too_deep[:, None, None], jnp.inf, values)


def _in_turn(
    run: Callable[..., tuple[Array, Array]],
    programs: list[Program],
    instances: Instance,
    originals: Array,
    objectives: int,
) -> Array:
    """The CPU's way. A copy of an earlier individual takes its result."""
    is_original = originals == jnp.arange(len(originals))

    # Instances are the outer loop, because taking one from the batch copies it.
    def on(instance: Instance) -> Array:
        def one(entry: tuple[Array, list[Program]]) -> Array:
            needed, pair = entry
            return lax.cond(needed, lambda: run(pair, instance)[0], lambda: jnp.zeros(objectives))

        return lax.map(one, (is_original, programs))

    return lax.map(on, instances).swapaxes(0, 1)[originals]


def _side_by_side(
    run: Callable[..., tuple[Array, Array]],
    programs: list[Program],
    instances: Instance,
    queue_limit: int | None,
) -> Array:
    """The accelerator's way: all with bounded queues, then those that overflowed, exactly."""

    def run_all(capacity: int | None, pairs: list[Program]) -> tuple[Array, Array]:
        one = functools.partial(
            run, Layout(capacity, BOUNDED_QUEUE, BOUNDED_QUEUE, branchless=True)
        )
        return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(pairs, instances)

    def repeat(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        values, pending = carry
        chosen = jnp.argsort(~pending)[: -(-len(pending) // 4)]
        chosen = jnp.where(pending[chosen], chosen, chosen[0])
        again, _ = run_all(queue_limit, rows(programs, chosen))
        return values.at[chosen].set(again), pending.at[chosen].set(False)

    values, overflow = run_all(min(queue_limit or BOUNDED_QUEUE, BOUNDED_QUEUE), programs)
    return lax.while_loop(lambda carry: carry[1].any(), repeat, (values, overflow.any(axis=1)))[0]


def scheduling(
    scenario: Scenario,
    language: Language,
    objectives: Sequence[Objective],
    *,
    instances: int = 2,
    max_depth: int = 8,
    vectorised: bool = False,
    by_instance: bool = False,
) -> Problem:
    """Each generation draws `instances` shops; an objective is its mean over them.

    With `by_instance`, the extras are the `[P, I]` values of the first objective.
    """

    def sample(key: Array, setting: Any = ()) -> Instance:
        if scenario.batch:
            return scenario.batch(key, instances)
        return jax.vmap(scenario.sample)(jax.random.split(key, instances))

    def evaluate(genomes: Tree, data: Instance) -> tuple[Array, Any]:
        values = measure(
            language,
            objectives,
            genomes,
            data,
            max_depth=max_depth,
            queue_limit=scenario.queue_limit,
            vectorised=vectorised,
        )
        total = running_sum(values.swapaxes(0, 1))
        return total / values.shape[1], values[..., 0] if by_instance else ()

    return Problem(sample, evaluate)
