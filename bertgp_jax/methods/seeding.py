"""Starts the search from given rules."""

from typing import Annotated, Any

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.runs.recipe import Recipe, SearchMethod
from bertgp_jax.runs.rule_files import read_rules
from bertgp_jax.settings import setting


class Seeding(SearchMethod):
    name, group, order = "seeding", "", 90
    needs = ("parsing",)
    initial_rules: Annotated[tuple[Any, ...], "verbatim"] = setting((), "for the first population")

    def is_on(self, recipe: Recipe) -> bool:
        return bool(self.initial_rules)

    def apply(self, recipe: Recipe) -> Recipe:
        if len(self.initial_rules) > (size := recipe.config.population_size):
            raise InputError(f"config.initial_rules has more than config.population_size ({size})")
        given = tuple(_read(entry, recipe) for entry in self.initial_rules)
        # The folder records the rules themselves, for a file can change.
        recipe.config.initial_rules = tuple(tuple(map(str, rules)) for rules in given)
        return recipe.replace(given=given)


def _read(entry: Any, recipe: Recipe) -> Rules:
    """From a rule file, a run's folder or a text for each role."""
    roles, genome = recipe.task.roles, recipe.genome
    texts = read_rules(entry, roles) if isinstance(entry, str) else entry
    if not isinstance(texts, tuple | list) or [*map(type, texts)] != [str] * len(roles):
        raise InputError(f"config.initial_rules takes paths and tuples of rules, not {entry!r:.80}")
    rules = recipe.task.read(texts)
    for role, rule in zip(roles, rules, strict=True):
        for (head, arguments), _ in rule.nodes():
            if isinstance(head, str) and head not in genome.primitives.names:
                key = "functions" if arguments else "terminals"
                raise InputError(f"the initial {role} rule has {head}, not in config.trees.{key}")
        if not genome.holds(rule):
            raise InputError(
                f"the initial {role} rule has depth {rule.depth} and {rule.size} nodes; raise "
                "config.trees.max_depth and config.trees.max_nodes to that"
            )
    return rules


PLUGINS = (Seeding,)
