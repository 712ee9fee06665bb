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
    """About the simplified rules, unless the name says otherwise."""

    given: Step
    simplified: Step
    contributions: list[dict[str, float]]  # by role and terminal, on validation instances
    clashes: list[list[Clash]]  # by role
    steps: list[Step]  # those that pruning met and that no shorter ones beat, the shortest first

    @property
    def inputs(self) -> list[str]:
        """The terminals, by their largest contribution."""
        names = dict.fromkeys(name for own in self.contributions for name in own)
        return sorted(names, key=lambda name: -max(own.get(name, 0) for own in self.contributions))


def findings(simplifier: Simplifier, rules: Rules, short: Rules | None = None) -> Findings:
    """`short` are the simplified rules, where a run has made them already."""
    evaluator, primitives = simplifier.evaluator, simplifier.evaluator.task.all_primitives
    mean = functools.partial(evaluator.validate, count=simplifier.instances)
    short = short or simplifier.one(rules)
    met = [(rules, mean([rules])[0]), (short, mean([short])[0]), *simplifier.pruned(short)]
    front = nondominated([(nodes(each), value) for each, value in met])
    tested = [rules, short, *(met[i][0] for i in front)]
    given, simplified, *steps = map(Step, tested, evaluator.test(tested))
    dimensions = [evaluator.task.dimensions.get(name) for name in primitives.terminals]
    by_role = [contributions(mean, short, role) for role in range(len(short))]
    mismatches = [clashes(primitives, dimensions, rule) for rule in short]
    return Findings(given, simplified, by_role, mismatches, steps)
