"""Tries rule pairs on a scenario's held-out shops, and samples their decisions there."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from bertgp_jax.analysis.values import ValuesFn, evaluator
from bertgp_jax.backend.batching import rows
from bertgp_jax.jobshop.objectives import Objective
from bertgp_jax.jobshop.scenarios import Scenario
from bertgp_jax.problems.held_out import draw, exact_devices, held_out
from bertgp_jax.problems.scheduling import Language
from bertgp_jax.surrogates.phenotypes import RUNS, Situations, sample_decisions
from bertgp_jax.trees.expression import Expression
from bertgp_jax.trees.primitives import Primitives
from bertgp_jax.trees.tree import Tree

Pair = tuple[Expression, Expression]
DECISIONS = 200
"""How many of each role stand for a pair's behaviour."""


def texts(pair: Pair) -> tuple[str, str]:
    return str(pair[0]), str(pair[1])


def nodes(pair: Pair) -> int:
    return pair[0].size + pair[1].size


def with_rule(pair: Pair, role: int, rule: Expression) -> Pair:
    return (pair[0], rule) if role else (rule, pair[1])


class Decisions(NamedTuple):
    """Sampled decisions of one role: `[S, W]` values by terminal, and which candidates are real."""

    inputs: Mapping[str, np.ndarray]
    real: np.ndarray

    def values(self, primitives: Primitives) -> ValuesFn:
        """A rule's scores of all real candidates, in one row."""
        return evaluator(primitives, {name: x[self.real] for name, x in self.inputs.items()})

    def choices(self, primitives: Primitives) -> ValuesFn:
        """A rule's choice in each decision."""
        values = self.values(primitives)

        def choose(rule: Expression) -> np.ndarray:
            scores, own = np.full(self.real.shape, np.inf), values(rule)
            scores[self.real] = np.where(np.isnan(own), np.inf, own)
            return scores.argmin(axis=1)

        return choose


def decisions_of(language: Language, situations: Situations) -> Decisions:
    features, real, _ = jax.device_get(situations)
    offered = real.any(axis=1)
    inputs = dict(zip(language.primitives.terminals, features[:, offered], strict=True))
    return Decisions(inputs, real[offered])


class Trials:
    """The compiled programs for one scenario and objective.

    Choices are made on the validation set, or on the training files where there are no validation
    files. `simulations` counts the runs there.
    """

    def __init__(self, scenario: Scenario, language: Language, objective: Objective) -> None:
        self.language, self.simulations, self._scenario = language, 0, scenario
        self.split = "validation" if scenario.sizes.get("validation", 1) else "train"
        self._run = held_out(scenario, language, [objective])
        self._recorder = functools.cache(self._make_recorder)

    def read(self, pair: Sequence[str]) -> Pair:
        routing, sequencing = self.language.read_pairs([(pair[0], pair[1])])
        return routing, sequencing

    def test(self, pairs: Sequence[Pair], count: int) -> np.ndarray:
        """Each pair's mean objective on the test set's first shops."""
        return self._means(pairs, "test", count)

    def validate(self, pairs: Sequence[Pair], count: int) -> np.ndarray:
        """The same on the shops that choices may be made on."""
        count = min(count, self._scenario.sizes.get(self.split, count))
        self.simulations += count * len(set(pairs))
        return self._means(pairs, self.split, count)

    def decisions(self, pair: Pair) -> list[Decisions]:
        """Routing and sequencing decisions that the pair meets on those shops."""
        self.simulations += RUNS
        with jax.enable_x64(True), jax.default_device(exact_devices()[0]):
            record = self._recorder(max(self.language.depth([texts(pair)]), 16))
            drawn = record(self.language.parse([texts(pair)]))
        return [decisions_of(self.language, situations) for situations in drawn]

    def _means(self, pairs: Sequence[Pair], split: str, count: int) -> np.ndarray:
        place = {pair: i for i, pair in enumerate(dict.fromkeys(pairs))}
        if not place:
            return np.zeros(0)
        means = self._run([*map(texts, place)], split, count)[..., 0].mean(axis=1)
        return np.where(np.isnan(means), np.inf, means)[[place[pair] for pair in pairs]]

    def _make_recorder(self, depth: int) -> Callable[[Tree], list[Situations]]:
        def sample(key: Array) -> Any:
            return rows(draw(self._scenario, self.split, jax.random.key_data(key)[:1] % 1000), 0)

        @jax.jit
        def record(genomes: Tree) -> list[Situations]:
            keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), RUNS)
            genome = rows(genomes, 0)
            return sample_decisions(keys, sample, self.language, depth, genome, DECISIONS, 2)

        return record
