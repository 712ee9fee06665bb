"""Shorthands for tests that give a shop's rules as text."""

import bertgp_jax
from bertgp_jax.domains.jobshop.terminals.language import Language
from bertgp_jax.genomes.primitives import FUNCTIONS
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.runs.config.setup import resolve

LANGUAGE = Language(functions=tuple(FUNCTIONS.values()))  # those of the reference
DIMENSIONS = [terminal.dimension for terminal in LANGUAGE.terminals]
TREES = Trees.with_room(LANGUAGE.primitives, 2, 8)


def parse(pairs, length=256):
    """`[P, 2, L]` genomes."""
    trees = Trees.with_room(LANGUAGE.primitives, 2, 8)
    trees.length = length
    return trees.encode([*map(LANGUAGE.read_pair, pairs)])


def write(genome):
    return tuple(map(str, TREES.expressions(genome)))


def task_of(scenario, **overrides):
    own = bertgp_jax.NamedScenario("own", lambda: scenario)
    return resolve(bertgp_jax.get_config("gp:own", {"plugins": (own,)} | overrides)).task


def on_test_set(scenario, pairs, count, objectives):
    """`[pairs, count, objectives]`"""
    task = task_of(scenario)
    return task.measure([*map(task.read, pairs)], "test", count, tuple(objectives))
