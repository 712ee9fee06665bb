"""All that can be said about a rule pair, as data for a page or for `--json`."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from bertgp_jax.analysis.importance import contributions
from bertgp_jax.analysis.simplify import Simplifier
from bertgp_jax.analysis.trials import Pair, decisions_of, nodes, texts
from bertgp_jax.analysis.values import evaluator
from bertgp_jax.jobshop.instance import Instance, Job, from_jobs
from bertgp_jax.jobshop.terminals import Terminal
from bertgp_jax.problems.held_out import exact_devices
from bertgp_jax.problems.scheduling import Language
from bertgp_jax.surrogates.phenotypes import Situations, sample_decisions
from bertgp_jax.trees.dimensions import Clash, clashes
from bertgp_jax.trees.tree import Tree

_SAMPLED, _SHOWN = 60, 3
_WHO = (
    Terminal("_now", lambda c: c.now),
    Terminal("_operation", lambda c: c.operation),
    Terminal("_machine", lambda c: c.machine),
)
"""Recorded beside the terminals, to say where and when a decision was made."""


class Step(NamedTuple):
    """A pair on the way from the given one to the shortest, with its mean test objective."""

    pair: Pair
    test_objective: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings:
    """About the simplified pair, unless the name says otherwise.

    Attributes:
        contributions: By role and terminal, on validation instances.
        clashes: By role.
        steps: The pairs that pruning met and that no shorter one beat there, the shortest first.
    """

    given: Step
    simplified: Step
    contributions: list[dict[str, float]]
    clashes: list[list[Clash]]
    steps: list[Step]


class Option(NamedTuple):
    """One candidate of a decision. `operation` counts through all jobs' operations."""

    operation: int
    machine: int
    terminals: dict[str, float]
    score: float


class Reason(NamedTuple):
    """A decision, with its options best first.

    `decisive` are the terminals that would each have turned it, had the winner had the second's
    value.
    """

    role: int
    time: float
    options: list[Option]
    decisive: list[str]


def findings(
    simplifier: Simplifier, pair: Pair, test_instances: int, short: Pair | None = None
) -> Findings:
    """`short` is the simplified pair, where a run has made one already."""
    trials, language = simplifier.trials, simplifier.trials.language
    mean = functools.partial(trials.validate, count=simplifier.instances)
    short = short or simplifier.one(pair)
    met = [(pair, mean([pair])[0]), (short, mean([short])[0]), *simplifier.pruned(short)]
    kept: list[tuple[Pair, float]] = []
    for entry in sorted(met, key=lambda entry: (nodes(entry[0]), entry[1])):
        kept += [entry] if not kept or entry[1] < kept[-1][1] else []
    pairs = [pair, short, *(each for each, _ in kept)]
    given, simplified, *steps = map(Step, pairs, trials.test(pairs, test_instances).tolist())
    return Findings(
        given=given,
        simplified=simplified,
        contributions=[contributions(mean, short, [role]) for role in (0, 1)],
        clashes=[clashes(language.primitives, language.dimensions, rule) for rule in short],
        steps=steps,
    )


def reasons(language: Language, pair: Pair, jobs: Sequence[Job]) -> list[Reason]:
    """A few decisions of each role from the pair's run on these jobs; not ties, if it can."""
    watched = Language(language.for_pairs([texts(pair)]).terminals + _WHO, language.functions)
    depth = watched.depth([texts(pair)])

    @jax.jit
    def record(instance: Instance, genome: Tree) -> list[Situations]:
        keys = jax.random.split(jax.random.key(0), 1)
        return sample_decisions(keys, lambda key: instance, watched, depth, genome, _SAMPLED, 2)

    with jax.enable_x64(True), jax.default_device(exact_devices()[0]):
        genome = jax.tree.map(lambda field: field[0], watched.parse([texts(pair)]))
        drawn = record(from_jobs(jobs), genome)
    found = []
    for role, situations in enumerate(drawn):
        inputs, real = decisions_of(watched, situations)
        own = [
            _reason(language, pair, role, {name: x[i, real[i]] for name, x in inputs.items()})
            for i in range(len(real))
        ]
        own.sort(
            key=lambda r: (
                r.options[0].score == r.options[1].score,
                len(r.options) not in (3, 4, 5),
            )
        )
        found += sorted(own[:_SHOWN], key=lambda reason: reason.time)
    return found


def _reason(language: Language, pair: Pair, role: int, inputs: dict[str, np.ndarray]) -> Reason:
    def scores(values: dict[str, np.ndarray]) -> np.ndarray:
        result = evaluator(language.primitives, values)(pair[role])
        return np.where(np.isnan(result), np.inf, result)

    names, score = pair[role].terminals, scores(inputs)
    first, second, *_ = order = score.argsort(kind="stable").tolist()

    def turns(name: str) -> bool:
        swapped = inputs[name].copy()
        swapped[first] = swapped[second]
        after = scores(inputs | {name: swapped})
        return bool(after[first] >= after[second] and score[first] < score[second])

    options = [
        Option(
            int(inputs["_operation"][i]),
            int(inputs["_machine"][i]),
            {name: float(inputs[name][i]) for name in names},
            float(score[i]),
        )
        for i in order
    ]
    return Reason(role, float(inputs["_now"][0]), options, list(filter(turns, names)))
