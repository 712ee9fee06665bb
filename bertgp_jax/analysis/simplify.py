"""Shortens rules: exactly, and in lossy ways that validation instances must accept."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from bertgp_jax.analysis import algebra, lossy
from bertgp_jax.genomes.expression import Expression, Rules, nodes
from bertgp_jax.genomes.values import Path, replaced, subtrees
from bertgp_jax.surrogates.phenotypes import Decisions
from bertgp_jax.tasks.evaluator import Evaluator

METHODS = ("algebraic", "signs", "numerical", "phenotypic", "pruning")


@dataclasses.dataclass(frozen=True)
class Simplifier:
    """Shortens rules by some of `METHODS`, which it applies in that order.

    Attributes:
        instances: How many validation instances check a lossy step.
        tolerance: By what share all lossy steps together may worsen the objective there.
        threshold: What the numerical method counts as negligible.
        races: Whether pruning ranks its cuts on the first instances. All check those it makes.
    """

    evaluator: Evaluator
    methods: Sequence[str]
    instances: int
    tolerance: float = 0.01
    threshold: float = 0.01
    races: bool = False

    def exactly(self, rules: Rules) -> Rules:
        """Applies the exact methods, which keep the rules' values."""
        if "algebraic" not in self.methods and "signs" not in self.methods:
            return rules
        signs = self.evaluator.task.signs if "signs" in self.methods else {}
        return tuple(
            algebra.simplified(rule, {name: own[role] for name, own in signs.items()})
            for role, rule in enumerate(rules)
        )

    def one(self, rules: Rules) -> Rules:
        """The smallest rules that the methods find within the tolerance."""
        best = self.exactly(rules)
        if not set(self.methods) - {"algebraic", "signs"}:
            return best
        (limit,) = self._limits([rules])

        def smallest(options: list[Rules]) -> Rules:
            allowed = self.evaluator.validate(options, self.instances) <= limit
            return min([best, *itertools.compress(options, allowed)], key=nodes)

        for role, decisions in enumerate(self._decisions(rules)):
            for method in ("numerical", "phenotypic"):
                chain = self._lossy_steps(method, best[role], decisions)
                best = smallest([self.exactly(_cut(best, role, (), rule)) for rule in chain])
        if "pruning" in self.methods:
            best = min([best, *(o for o, v in self.pruned(best, limit) if v <= limit)], key=nodes)
        return best

    def many(self, individuals: list[Rules], champion: Rules) -> list[Rules]:
        """Simplifies a population quickly: all of an individual's lossy steps are kept, or none.

        The decisions are those that the champion meets, and nothing is pruned.
        """
        exact = {rules: self.exactly(rules) for rules in dict.fromkeys(individuals)}
        shrunk, met = dict(exact), self._decisions(champion)
        for rules in shrunk:
            for role, decisions in enumerate(met):
                for method in ("numerical", "phenotypic"):
                    *_, last = (
                        shrunk[rules][role],
                        *self._lossy_steps(method, shrunk[rules][role], decisions),
                    )
                    shrunk[rules] = self.exactly(_cut(shrunk[rules], role, (), last))
        changed = [rules for rules in shrunk if shrunk[rules] != exact[rules]]
        values = self.evaluator.validate([shrunk[rules] for rules in changed], self.instances)
        for rules, accepted in zip(changed, values <= self._limits(changed), strict=True):
            exact[rules] = shrunk[rules] if accepted else exact[rules]
        return [exact[rules] for rules in individuals]

    def pruned(self, rules: Rules, limit: float = np.inf) -> Iterator[tuple[Rules, float]]:
        """Yields ever smaller rules with their validation objectives, until one passes `limit`.

        A round tries replacing each function by each of its arguments. It makes the cuts that cost
        least for each node that they save, and more of them in larger rules.
        """
        (value,) = self.evaluator.validate([rules], self.instances)
        while value <= limit and nodes(rules) > len(rules):
            cuts = [
                (role, path, part)
                for role in range(len(rules))
                for path, node in subtrees(rules[role])
                for part in dict.fromkeys(node.arguments)
            ]
            options = [self.exactly(_cut(rules, *cut)) for cut in cuts]
            if self.races:
                values = self.evaluator.race(options, self.instances, rules, value, limit)
            else:
                values = self.evaluator.validate(options, self.instances)
            saved = np.array([nodes(rules) - nodes(option) for option in options])
            with np.errstate(invalid="ignore"):
                order = np.lexsort((-saved, (values - value) / saved, values > limit))
            steps, made = [rules], list[tuple[int, Path]]()
            for role, path, part in (cuts[i] for i in order):
                apart = all(r != role or p[: len(path)] != path[: len(p)] for r, p in made)
                if apart and len(made) <= nodes(rules) // 16:
                    made.append((role, path))
                    steps.append(_cut(steps[-1], role, path, part))
            steps = list(map(self.exactly, steps[1:]))
            values = self.evaluator.validate(steps, self.instances)
            found = list(zip(steps, values.tolist(), strict=True))
            yield from found
            # Cuts that were each cheap can be costly together; go on from the last cheap step.
            fair = min(max(value, found[0][1]) + self.tolerance * abs(value), limit)
            rules, value = [found[0], *(step for step in found if step[1] <= fair)][-1]

    def _limits(self, individuals: list[Rules]) -> np.ndarray:
        values = self.evaluator.validate(individuals, self.instances)
        return values + self.tolerance * np.abs(np.nan_to_num(values, posinf=0))

    def _decisions(self, rules: Rules) -> list[Decisions]:
        needed = "numerical" in self.methods or "phenotypic" in self.methods
        return self.evaluator.decisions(rules) if needed else []

    def _lossy_steps(
        self, method: str, rule: Expression, decisions: Decisions
    ) -> Iterator[Expression]:
        primitives = self.evaluator.task.all_primitives
        if method not in self.methods:
            return iter(())
        if method == "numerical":
            return lossy.numerical(rule, decisions.values(primitives), self.threshold)
        return lossy.phenotypic(rule, decisions.choices(primitives))


def _cut(rules: Rules, role: int, path: Path, subtree: Expression) -> Rules:
    return (*rules[:role], replaced(rules[role], path, subtree), *rules[role + 1 :])
