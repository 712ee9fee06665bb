"""Runs given pairs of rules on one shop, in float64, and records their schedules."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.instance import MAX_CELLS, Instance
from bertgp_jax.domains.jobshop.model import objectives as measures
from bertgp_jax.domains.jobshop.model.schedule import RECORD_SCHEDULE, Schedule, together
from bertgp_jax.domains.jobshop.simulation.population import run_pair
from bertgp_jax.domains.jobshop.simulation.simulator import Layout
from bertgp_jax.domains.jobshop.terminals.language import Language, language_of
from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.tree import Trees


def dispatched(
    language: Language,
    objectives: Sequence[measures.Objective],
    pairs: Sequence[Rules],
    instance: Instance,
    longest_queue: int | None = None,
) -> Iterator[tuple[Schedule, np.ndarray]]:
    """Simulates each pair of rules, and yields its schedule and the objectives' values.

    The schedule has a row for each operation, in the jobs' order. If a queue overflows, the pair is
    simulated again with more room. A pair that lets a queue pass `longest_queue` is given up, and
    its values are infinite.
    """
    trees = Trees.for_rules(language.for_rules(pairs).primitives, pairs)
    names = [objective.name for objective in objectives]
    is_packaged = language == language_of() and set(names) <= set(measures.OBJECTIVES)
    observer = together(RECORD_SCHEDULE, measures.tally(objectives))

    def run(capacity: int, genomes: Any, instance: Instance) -> tuple[Any, ...]:
        programs, layout = trees.assemble(rows(genomes, 0)), Layout(capacity)
        (plan, totals), overflow = run_pair(language, trees, programs, instance, observer, layout)
        return rows(plan, slice(-1)), measures.values(objectives, totals, instance), overflow

    @functools.cache
    def program(capacity: int) -> Program:
        facts = "schedule", trees.primitives.names, trees.max_depth, names, capacity
        return Program(
            functools.partial(run, capacity), repr(facts) if is_packaged else None, one_thread=True
        )

    def one(rules: Rules) -> tuple[Schedule, np.ndarray]:
        most = max(MAX_CELLS // instance.machine_count, 1)
        for capacity in [min(longest_queue, most)] if longest_queue else [max(most // 50, 1), most]:
            with runtime.float64():
                given = trees.encode([rules]), jax.device_put(instance)
                plan, values, overflow = jax.device_get(program(capacity)(*given))
            if not overflow or longest_queue:
                return plan, np.where(overflow, np.inf, values)
        raise InputError(f"machines × the longest queue may be at most {MAX_CELLS:,}")

    return map(one, pairs)
