"""Small edits of a pair of rules. Each child is free of the units of time and of weight."""

import random
from collections.abc import Iterator, Sequence

from bertgp_jax.genomes.expression import Expression, Rules, nodes
from bertgp_jax.jobshop import TERMINALS

MOST_NODES = 30
CONSTANTS = (
    0.1,
    0.15,
    0.2,
    0.3,
    0.4,
    0.5,
    0.7,
    1.0,
    1.5,
    2.0,
    3.0,
    4.0,
    5.0,
    7.0,
    10.0,
    15.0,
    20.0,
)
FUNCTIONS = ("+", "+", "+", "-", "*", "*", "/", "/", "max", "min")

Path = tuple[int, ...]


def dimension(rule: Expression) -> tuple[float, float] | None:
    """Returns a rule's exponents of time and of weight, or None if it adds unlike quantities.

    Counts are pure numbers, and so is every constant but 0, which fits any quantity.
    """
    if not rule.arguments:
        time, _, weight = (rule.head in TERMINALS and TERMINALS[rule.label].dimension) or (0, 0, 0)
        return time, weight
    left, right = map(dimension, rule.arguments)
    if left is None or right is None:
        return None
    if rule.head in ("*", "/"):
        sign = 1 if rule.head == "*" else -1
        return left[0] + sign * right[0], left[1] + sign * right[1]
    first, second = (argument.head for argument in rule.arguments)
    if left == right or second == 0:
        return left
    return right if first == 0 else None


def is_allowed(pair: Rules) -> bool:
    """Whether a pair is small enough, and chooses alike in any unit of time and of weight."""
    return nodes(pair) <= MOST_NODES and all(dimension(rule) is not None for rule in pair)


def child_of(
    rng: random.Random, parent: Rules, donor: Rules, terminals: Sequence[Sequence[str]]
) -> Rules:
    """Edits a pair once or more, until the result is allowed.

    Args:
        rng: Draws the edits.
        parent: The pair to edit.
        donor: A pair whose subtrees may be copied.
        terminals: The terminals that an edit may bring into each role's rule.
    """
    while True:
        pair = [*parent]
        while pair == [*parent] or rng.random() < 0.35:
            role = rng.randrange(len(pair))
            pair[role] = _edited(rng, pair[role], donor[role], terminals[role])
        if is_allowed(child := tuple(pair)):
            return child


def _edited(
    rng: random.Random, rule: Expression, donor: Expression, terminals: Sequence[str]
) -> Expression:
    """Inserts, changes, removes or replaces one node."""

    def leaf() -> Expression:
        return Expression(rng.choice(CONSTANTS) if rng.random() < 0.15 else rng.choice(terminals))

    def term() -> Expression:
        if (draw := rng.random()) < 0.55:
            return leaf()
        if draw < 0.75:
            return Expression("*", (Expression(rng.choice(CONSTANTS)), leaf()))
        return Expression(rng.choice(FUNCTIONS), (leaf(), leaf()))

    path, node = rng.choice([*_subtrees(rule)])
    edit = rng.choice(("insert", "insert", "change", "change", "remove", "regrow", "copy"))
    if edit == "insert":
        new = Expression(rng.choice(FUNCTIONS), tuple(rng.sample([node, term()], 2)))
    elif edit == "copy":
        _, new = rng.choice([*_subtrees(donor)])
    elif edit == "remove" and node.arguments:
        new = rng.choice(node.arguments)
    elif edit == "change" and node.arguments:
        new = node._replace(head=rng.choice(FUNCTIONS))
    elif edit == "change" and isinstance(old := node.head, float):
        new = Expression(rng.choice(sorted(CONSTANTS, key=lambda x: abs(x - old) / (x + old))[1:5]))
    else:
        new = term()
    return _replaced(rule, path, new)


def _subtrees(rule: Expression, path: Path = ()) -> Iterator[tuple[Path, Expression]]:
    yield path, rule
    for number, argument in enumerate(rule.arguments):
        yield from _subtrees(argument, (*path, number))


def _replaced(rule: Expression, path: Path, new: Expression) -> Expression:
    if not path:
        return new
    arguments = [*rule.arguments]
    arguments[path[0]] = _replaced(arguments[path[0]], path[1:], new)
    return rule._replace(arguments=tuple(arguments))
