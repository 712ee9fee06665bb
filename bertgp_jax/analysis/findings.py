"""All that can be said about given rules, as data for a page or for `--json`."""

import functools
from typing import NamedTuple

from bertgp_jax.analysis.importance import contributions
from bertgp_jax.analysis.simplify import Simplifier
from bertgp_jax.evolution.dominance import nondominated
from bertgp_jax.genomes.expression import Rules, nodes
from bertgp_jax.genomes.tree.dimensions import Clash, clashes


class Step(NamedTuple):
    """Rules on the way from the given ones to the shortest, with their mean test objective."""

    rules: Rules
    test_objective: float


class Findings(NamedTuple):
    """The analysis of given rules: their shorter forms, their inputs' effects and their units."""

    given: Step
    original: Step  # the rules before a run simplified them; or else the given ones
    simplified: Step  # the shortest that the simplifier accepts; they may decide otherwise
    contributions: list[dict[str, float]]  # by role and terminal, on validation instances
    clashes: list[list[Clash]]  # by role
    steps: list[Step]  # the front of size against validation result, the shortest first

    @property
    def inputs(self) -> list[str]:
        """The terminals, by their largest contribution."""
        names = dict.fromkeys(name for own in self.contributions for name in own)
        return sorted(names, key=lambda name: -max(own.get(name, 0) for own in self.contributions))


def findings(simplifier: Simplifier, rules: Rules, original: Rules | None = None) -> Findings:
    """Analyses rules. If a run has simplified them from `original`, that is not done again."""
    evaluator, primitives = simplifier.evaluator, simplifier.evaluator.task.all_primitives
    mean = functools.partial(evaluator.validate, count=simplifier.instances)
    short = rules if original else simplifier.one(rules)
    met = [(rules, mean([rules])[0]), (short, mean([short])[0]), *simplifier.pruned(short)]
    front = nondominated([(nodes(each), value) for each, value in met])
    tested = [rules, original or rules, short, *(met[i][0] for i in front)]
    given, before, simplified, *steps = map(Step, tested, evaluator.test(tested))
    dimensions = [evaluator.task.dimensions.get(name) for name in primitives.terminals]
    by_role = [contributions(mean, rules, role) for role in range(len(rules))]
    mismatches = [clashes(primitives, dimensions, rule) for rule in rules]
    return Findings(given, before, simplified, by_role, mismatches, steps)
