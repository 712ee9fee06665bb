"""Starts the search from given rules."""

import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Any

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.methods.order import Order
from bertgp_jax.runs.config.recipe import Recipe, SearchMethod
from bertgp_jax.runs.store.rule_files import read_rules
from bertgp_jax.settings import setting


class Seeding(SearchMethod):
    """Puts the rules of `config.initial_rules` in the first places of the first generation."""

    name, group, order = "seeding", "", Order.START_AND_FINISH
    needs = ("parsing",)
    initial_rules: Annotated[tuple[Any, ...], "verbatim"] = setting(
        (), "rules for the first population, or their files"
    )

    def is_on(self, recipe: Recipe) -> bool:
        """Whether the config gives any rules."""
        return bool(self.initial_rules)

    def apply(self, recipe: Recipe) -> Recipe:
        """Reads and checks the rules, and fills the slot `given`."""
        if len(self.initial_rules) > (size := recipe.config.population_size):
            raise InputError(f"config.initial_rules has more than config.population_size ({size})")
        given = tuple(_read(entry, recipe) for entry in self.initial_rules)
        # The folder records the rules themselves, because a file can change.
        texts = tuple(tuple(map(str, rules)) for rules in given)
        return recipe.with_settings({"initial_rules": texts}).replace(given=given)


def _read(entry: Any, recipe: Recipe) -> Rules:
    """Reads one individual from a rule file, a run's folder or a text for each role."""
    roles, genome = recipe.task.roles, recipe.genome
    texts = read_rules(entry, roles) if isinstance(entry, str) else entry
    if not isinstance(texts, tuple | list) or [*map(type, texts)] != [str] * len(roles):
        raise InputError(f"config.initial_rules takes paths and tuples of rules, not {entry!r:.80}")
    rules = recipe.task.as_start(recipe.task.read(texts))
    _check_primitives(rules, texts, recipe)
    for role, rule in zip(roles, rules, strict=True):
        if not genome.holds(rule):
            raise InputError(
                f"the initial {role} rule has depth {rule.depth} and {rule.size} nodes; raise "
                "config.trees.max_depth and config.trees.max_nodes to that"
            )
    return rules


def _check_primitives(rules: Rules, texts: Sequence[str], recipe: Recipe) -> None:
    """Refuses rules with primitives that the search lacks, and names the flags that add them."""
    known, faults = recipe.genome.primitives.names, []
    lacking = (
        role
        for role, rule in zip(recipe.task.roles, rules, strict=True)
        if any(isinstance(head, str) and head not in known for (head, _), _ in rule.nodes())
    )
    nodes = [node for rule in rules for node, _ in rule.nodes() if isinstance(node[0], str)]
    for key, is_function in (("functions", True), ("terminals", False)):
        heads = (head for head, arguments in nodes if bool(arguments) == is_function)
        if missing := [str(head) for head in dict.fromkeys(heads) if head not in known]:
            wider = ",".join([*(recipe.config.trees[key] or ()), *missing])
            faults.append(
                f"{', '.join(missing)}, not in config.trees.{key}: "
                f"give --config.trees.{key}={shlex.quote(wider)}"
            )
    if faults and any(re.search(r"\bdiv\(", text) for text in texts):
        faults.append("gplearn's div is written with if and abs, while a / b needs neither")
    if faults:
        raise InputError(f"the initial {' or '.join(lacking)} rule has {'; '.join(faults)}")


PLUGINS = (Seeding,)
