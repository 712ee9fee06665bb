"""Classification by association rules, after Padillo, Luna and Ventura (2019).

First rules are extracted by grammar, and scored by support and confidence; then an ordered list
with a default class is selected from them. Here each search looks only at the rows that the rules
before it leave, and the selection drops one rule at a time, where theirs is a second search.
"""

import functools
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from bertgp_jax.domains.tables.data.examples import Examples
from bertgp_jax.domains.tables.models.model import Model
from bertgp_jax.domains.tables.task import Found
from bertgp_jax.domains.tables.trees import condition_problem
from bertgp_jax.domains.tables.trees.general_trees import LEAF, ConditionTask
from bertgp_jax.domains.tables.trees.tree_problem import bits, padded
from bertgp_jax.evolution.types import Population, Problem
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.settings import setting

GRAMMAR = """
<antecedent> ::= <condition> | both(<condition>, <antecedent>)
<condition>  ::= above(<const>, <const>) | opposite(above(<const>, <const>))
"""
SPARE = 2
"""How many rules are extracted beyond the list's length, to select from."""
PRICE = 0.1
"""The price of a condition, as a share of a whole rule's."""


class RuleLists(ConditionTask):
    """Evolves a list of rules, with one search for each. The run's own finds the first rule."""

    name, is_list, exact = "rule_list", True, -np.inf
    max_rules: int = setting(8, "the most rules in a list, beside its default", 1, 100)
    max_conditions: int = setting(10, "the most conditions in a rule", 1, 30)
    strictness: float = setting(1.0, "a rule's merit is support × confidence to this power", 0, 100)

    def prepare(self, config: ConfigDict) -> None:
        super().prepare(config)
        (labels, classes, *_), left = self.examples.target, self.examples.left
        members = labels == np.arange(len(classes))[:, None]
        members = members if left is None else members & left
        self.data = self.data._replace(classes=padded(bits(members[:, self.sample]), 4))
        self._parsimony = config.fit.parsimony
        self.use_grammar(GRAMMAR)

    def problem(self, genome: Representation, per_case: bool = False) -> Problem:
        return condition_problem.rules(genome.primitives, self.max_conditions, self.strictness)

    def kept_by(self, genome: Any, population: Population) -> tuple[Any, Any]:
        above = genome.primitives.names.index("above")
        return (population.genomes.tokens == above).sum(axis=(1, 2)), population.fitness

    def express(self, genome: Representation, individual: Population) -> Rules:
        rule = _listed([self.splits_of(individual)])
        return (self.original(self.grown(rule).expression(np.argmax)),)

    def further(self, genome: Any, found: Found) -> tuple[str, Examples] | None:
        conditions, left = self._extracted(found)
        is_pure = len(np.unique(self.examples.target.values[self.sample][left[self.sample]])) < 2
        if is_pure or len(conditions) < len(found) or len(found) == self.max_rules + SPARE:
            return None
        return f"rule-{len(found) + 1}", self.examples._replace(left=left)

    def models(self, genome: Any, found: Found) -> list[tuple[Model, float]]:
        """The list's prefixes, and the lists that remain as the least useful rules are dropped."""
        model = functools.cache(lambda conditions: self.model_of(_listed(conditions)))
        conditions = tuple(self._extracted(found)[0])
        lists = [conditions[:k] for k in range(len(conditions) + 1)]
        while conditions:
            shorter = (conditions[:k] + conditions[k + 1 :] for k in range(len(conditions)))
            lists.append(conditions := min(shorter, key=lambda each: model(each).error))
        return [(x, x.error) for x in map(model, lists) if x.size <= self.max_rules]

    def _extracted(self, found: Found) -> tuple[list[Expression], np.ndarray]:
        """Each search's best rule, at a price for each condition, and the rows that none covers."""
        target, conditions = self.examples.target, []
        left, whole = np.ones(len(self.seen), bool), target.totals().sum() / target.evidence

        def worth(condition: Expression) -> float:
            counts = target.totals(left & (self.values(condition) > 0)) / whole
            own = condition_problem.merit(
                counts.max(), counts.sum(), target.evidence, self.strictness
            )
            size = sum(node.head == "-" for node, _ in condition.nodes())
            return own - PRICE * self._parsimony * target.price * size if counts.any() else -np.inf

        for individuals in found:
            best = max(map(self.splits_of, individuals), key=worth, default=None)
            if best is None or worth(best) == -np.inf:
                break
            conditions.append(best)
            left = left & ~(self.values(best) > 0)
        return conditions, left


def _listed(conditions: Any) -> Expression:
    tree = LEAF
    for condition in reversed(conditions):
        tree = Expression("if", (condition, LEAF, tree))
    return tree
