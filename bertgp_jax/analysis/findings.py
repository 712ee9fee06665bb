"""All that can be said about given rules, as data for a page or for `--json`."""

import functools
from typing import NamedTuple

from bertgp_jax.analysis.choice import nondominated
from bertgp_jax.analysis.importance import contributions
from bertgp_jax.analysis.simplify import Simplifier
from bertgp_jax.genomes.expression import Rules, nodes
from bertgp_jax.genomes.tree.dimensions import Clash, clashes


class Step(NamedTuple):
    """Rules on the way from the given ones to the shortest, with their mean test objective."""

    rules: Rules
    test_objective: float


class Findings(NamedTuple):
    """About the given rules, unless the name says otherwise."""

    given: Step
    original: Step  # what a run simplified them from; or else the same
    simplified: Step  # the shortest that the simplifier accepts; they may decide otherwise
    contributions: list[dict[str, float]]  # by role and terminal, on validation instances
    clashes: list[list[Clash]]  # by role
    steps: list[Step]  # those that pruning met and that no shorter ones beat, the shortest first

    @property
    def inputs(self) -> list[str]:
        """The terminals, by their largest contribution."""
        names = dict.fromkeys(name for own in self.contributions for name in own)
        return sorted(names, key=lambda name: -max(own.get(name, 0) for own in self.contributions))


def findings(simplifier: Simplifier, rules: Rules, original: Rules | None = None) -> Findings:
    """Rules that a run has simplified already, from `original`, are not simplified again."""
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
