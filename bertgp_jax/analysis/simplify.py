"""Shortens rule pairs: exactly, and in lossy ways that validation instances must accept."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from bertgp_jax.analysis import algebra, lossy
from bertgp_jax.analysis.trials import Decisions, Pair, Trials, nodes, with_rule
from bertgp_jax.analysis.values import Path, replaced, subtrees
from bertgp_jax.trees.expression import Expression

METHODS = ("algebraic", "signs", "numerical", "phenotypic", "pruning")


@dataclasses.dataclass(frozen=True)
class Simplifier:
    """Applies some of `METHODS`, in that order.

    Attributes:
        instances: How many validation instances judge a lossy step.
        tolerance: By what share all lossy steps together may worsen the objective there.
        threshold: What the numerical method counts as negligible.
    """

    trials: Trials
    methods: Sequence[str]
    instances: int
    tolerance: float = 0.01
    threshold: float = 0.01

    def exactly(self, pair: Pair) -> Pair:
        if "algebraic" not in self.methods and "signs" not in self.methods:
            return pair
        terminals = self.trials.language.terminals if "signs" in self.methods else ()
        routing, sequencing = (
            algebra.simplified(
                rule, {terminal.name: terminal.signs[role] for terminal in terminals}
            )
            for role, rule in enumerate(pair)
        )
        return routing, sequencing

    def one(self, pair: Pair) -> Pair:
        """The smallest pair that the methods find within the tolerance."""
        best = self.exactly(pair)
        if not set(self.methods) - {"algebraic", "signs"}:
            return best
        (limit,) = self._limits([pair])

        def smallest(options: list[Pair]) -> Pair:
            allowed = self.trials.validate(options, self.instances) <= limit
            return min(
                [best, *(o for o, ok in zip(options, allowed, strict=True) if ok)], key=nodes
            )

        for role, decisions in enumerate(self._decisions(pair)):
            for method in ("numerical", "phenotypic"):
                rules = self._chain(method, best[role], decisions)
                best = smallest([self.exactly(with_rule(best, role, rule)) for rule in rules])
        if "pruning" in self.methods:
            best = min([best, *(o for o, v in self.pruned(best, limit) if v <= limit)], key=nodes)
        return best

    def many(self, pairs: list[Pair], champion: Pair) -> list[Pair]:
        """Quicker, for a population: each pair's lossy steps are accepted together or not at all.

        The decisions are those that the champion meets, and nothing is pruned.
        """
        exact = {pair: self.exactly(pair) for pair in dict.fromkeys(pairs)}
        bold, met = dict(exact), self._decisions(champion)
        for pair in bold:
            for role, decisions in enumerate(met):
                for method in ("numerical", "phenotypic"):
                    rules = [bold[pair][role], *self._chain(method, bold[pair][role], decisions)]
                    bold[pair] = self.exactly(with_rule(bold[pair], role, rules[-1]))
        changed = [pair for pair in bold if bold[pair] != exact[pair]]
        values = self.trials.validate([bold[pair] for pair in changed], self.instances)
        for pair, accepted in zip(changed, values <= self._limits(changed), strict=True):
            exact[pair] = bold[pair] if accepted else exact[pair]
        return [exact[pair] for pair in pairs]

    def pruned(self, pair: Pair, limit: float = np.inf) -> Iterator[tuple[Pair, float]]:
        """Ever smaller pairs with their validation objectives, until one passes `limit`.

        A round tries every function in place of which one of its arguments could stand, and makes
        the cuts that cost least for each node that they save: more of them in a larger pair.
        """
        (value,) = self.trials.validate([pair], self.instances)
        while value <= limit and nodes(pair) > 2:
            cuts = [
                (role, path, part)
                for role in (0, 1)
                for path, node in subtrees(pair[role])
                for part in dict.fromkeys(node.arguments)
            ]
            options = [self.exactly(_cut(pair, *cut)) for cut in cuts]
            values = self.trials.validate(options, self.instances)
            saved = np.array([nodes(pair) - nodes(option) for option in options])
            with np.errstate(invalid="ignore"):
                order = np.lexsort((-saved, (values - value) / saved, values > limit))
            steps, made = [pair], list[tuple[int, Path]]()
            for role, path, part in (cuts[i] for i in order):
                apart = all(r != role or p[: len(path)] != path[: len(p)] for r, p in made)
                if apart and len(made) <= nodes(pair) // 16:
                    made.append((role, path))
                    steps.append(_cut(steps[-1], role, path, part))
            steps = list(map(self.exactly, steps[1:]))
            found = list(
                zip(steps, self.trials.validate(steps, self.instances).tolist(), strict=True)
            )
            yield from found
            # Cuts that were each cheap can be dear together; go on from the last cheap step.
            fair = min(max(value, found[0][1]) + self.tolerance * abs(value), limit)
            pair, value = [found[0], *(step for step in found if step[1] <= fair)][-1]

    def _limits(self, pairs: list[Pair]) -> np.ndarray:
        values = self.trials.validate(pairs, self.instances)
        return values + self.tolerance * np.abs(np.nan_to_num(values, posinf=0))

    def _decisions(self, pair: Pair) -> list[Decisions]:
        needed = "numerical" in self.methods or "phenotypic" in self.methods
        return self.trials.decisions(pair) if needed else []

    def _chain(self, method: str, rule: Expression, decisions: Decisions) -> Iterator[Expression]:
        primitives = self.trials.language.primitives
        if method not in self.methods:
            return iter(())
        if method == "numerical":
            return lossy.numerical(rule, decisions.values(primitives), self.threshold)
        return lossy.phenotypic(rule, decisions.choices(primitives))


def _cut(pair: Pair, role: int, path: Path, subtree: Expression) -> Pair:
    return with_rule(pair, role, replaced(pair[role], path, subtree))
