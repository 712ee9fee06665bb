"""Simplification that may change a rule. Each method yields ever smaller rules, to be validated."""

from collections.abc import Callable, Iterator

import numpy as np

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.values import Path, ValuesFn, replaced, subtrees

ShrinkFn = Callable[[Expression, Path, Expression], Expression | None]
"""`shrink(rule, path, subtree)` gives a smaller subtree to put there, or None."""


def numerical(rule: Expression, values: ValuesFn, threshold: float) -> Iterator[Expression]:
    """Drops what hardly moves its parent on the cases.

    A node becomes an argument that is never further from it than `threshold` × its least magnitude,
    or a constant, if its whole range is that narrow.
    """

    def shrink(rule: Expression, path: Path, node: Expression) -> Expression | None:
        own = values(node)
        if not own.size or not np.isfinite(own).all():
            return None
        slack = threshold * np.abs(own).min()
        if np.ptp(own) <= slack:
            return Expression(float(f"{own.min() + np.ptp(own) / 2:.4g}"))
        close = (part for part in node.arguments if np.abs(values(part) - own).max() <= slack)
        return min(close, key=lambda part: part.size, default=None)

    return _top_down(rule, shrink)


def phenotypic(rule: Expression, behaviour: ValuesFn) -> Iterator[Expression]:
    """Replaces a subtree by 1, or by the smallest subtree of its own, that keeps every choice."""
    wanted = behaviour(rule)

    def shrink(rule: Expression, path: Path, node: Expression) -> Expression | None:
        inner = dict.fromkeys(part for part, depth in node.nodes() if 1 < depth <= 4)
        options = sorted([*inner, Expression(1.0)], key=lambda part: part.size)
        same = (o for o in options if np.array_equal(behaviour(replaced(rule, path, o)), wanted))
        return next(same, None)

    return _top_down(rule, shrink)


def _top_down(rule: Expression, shrink: ShrinkFn) -> Iterator[Expression]:
    waiting = [next(subtrees(rule))]
    while waiting:
        path, node = waiting.pop()
        smaller = shrink(rule, path, node) if node.arguments else None
        if smaller is None:
            waiting += reversed([((*path, i), part) for i, part in enumerate(node.arguments)])
        else:
            rule = replaced(rule, path, smaller)
            waiting.append((path, smaller))
            yield rule
