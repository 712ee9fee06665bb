"""Fits given and named rules to a shop's search, so that it can start from them."""

from collections.abc import Collection, Sequence
from typing import Any

from bertgp_jax.analysis.algebra import simplified
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import ARITHMETIC, Function


def restated(rules: Rules, scenario: Scenario, offered: Collection[str] = ()) -> Rules:
    """Replaces the terminals that cannot vary in the scenario, unless they are `offered`.

    Where weights are equal, `W` becomes 1 and `WRISK` becomes `RISK`. Without changeovers or
    transport, their terminals become 0.
    """
    values: dict[Any, Any] = {name: 0.0 for name in FLOOR if name not in scenario.floor_terminals}
    if not scenario.weighted:
        values |= {"W": 1.0, "WRISK": "RISK"}
    values = {name: value for name, value in values.items() if name not in offered}

    def replace(node: Expression, parts: list[Expression]) -> Expression:
        return Expression(node.head if parts else values.get(node.head, node.head), tuple(parts))

    return tuple(
        simplified(rule.fold(replace)) if values.keys() & rule.terminals else rule for rule in rules
    )


def vocabulary_for(
    task: Any, terminals: Sequence[str], plugins: Sequence[Any]
) -> dict[str, tuple[str, ...]]:
    """Gives the default `trees.terminals` and `trees.functions` that hold the task's named pairs.

    Args:
        task: A job-shop task with its scenario, language and starting pairs.
        terminals: The usual terminals.
        plugins: The config's plug-ins, whose functions stay among the defaults.
    """
    heads: set[Any] = set()
    for texts in task.starting_pairs.values():
        rules = restated(task.read(texts), task.scenario, terminals)
        heads |= {node.head for rule in rules for node, _ in rule.nodes()}
    usual = [each.name for each in (*ARITHMETIC, *plugins) if isinstance(each, Function)]
    further = [each.name for each in task.language.functions if each.name in heads]
    return {
        "trees.terminals": tuple(x for x in task.language.by_name if x in heads or x in terminals),
        "trees.functions": tuple(dict.fromkeys([*usual, *further])),
    }
