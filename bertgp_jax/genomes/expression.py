"""Trees as nested Python values, for the work that is done on the host: text and algebra."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

T = TypeVar("T")

MAX_NODES = 4095
MAX_DEPTH = 200

PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
ATOM = 3
"""The precedence of a leaf or a call, which needs no brackets."""


class Expression(NamedTuple):
    """A rule as a nested Python value. `str` gives its s-expression.

    Attributes:
        head: A number, a terminal's name or a function's name.
        arguments: The function's arguments; none at a leaf.

    >>> rule = Expression("+", (Expression("PT"), Expression(0.5)))
    >>> str(rule), rule.size, rule.depth, rule.terminals
    ('(+ PT 0.5)', 3, 2, ['PT'])
    """

    head: str | float
    arguments: tuple["Expression", ...] = ()

    def __str__(self) -> str:
        """The s-expression, such as `(+ PT (max WIQ 0.5))`."""
        return self.fold(lambda e, parts: f"({e.head} {' '.join(parts)})" if parts else e.label)

    @property
    def label(self) -> str:
        """The head as text."""
        return self.head if isinstance(self.head, str) else repr(self.head).removesuffix(".0")

    @property
    def size(self) -> int:
        """The number of nodes."""
        found = [self]
        for node in found:
            found += node.arguments
        return len(found)

    @property
    def depth(self) -> int:
        """The number of nodes on the longest path from the root to a leaf."""
        return max(depth for _, depth in self.nodes())

    @property
    def terminals(self) -> list[str]:
        """The terminals' names, each once, in order of appearance."""
        leaves = (node.head for node, _ in self.nodes() if not node.arguments)
        return list(dict.fromkeys(head for head in leaves if isinstance(head, str)))

    def nodes(self) -> Iterator[tuple["Expression", int]]:
        """Every subtree in prefix order, with its depth; the root's is 1."""
        waiting = [(self, 1)]
        while waiting:
            node, depth = waiting.pop()
            yield node, depth
            waiting.extend((argument, depth + 1) for argument in reversed(node.arguments))

    def fold(self, combine: Callable[["Expression", list[T]], T]) -> T:
        """Calls `combine(node, its arguments' results)` from the leaves up to the root.

        >>> rule = Expression("+", (Expression("PT"), Expression(0.5)))
        >>> rule.fold(lambda node, leaves: sum(leaves) or 1)
        2
        """
        order, waiting, stack = [], [self], list[T]()
        while waiting:
            order.append(node := waiting.pop())
            waiting += node.arguments[::-1]
        for node in reversed(order):
            stack.append(combine(node, [stack.pop() for _ in node.arguments]))
        return stack[0]


Rules = tuple[Expression, ...]
"""An individual on the host: a rule for each of its task's roles."""


def nodes(rules: Rules) -> int:
    """The number of nodes in all of an individual's rules."""
    return sum(rule.size for rule in rules)


def infix(expression: Expression, spell: Callable[[Expression], str] = lambda e: e.label) -> str:
    """Writes an expression as a formula, with the brackets that its order of operations needs.

    Args:
        expression: The rule.
        spell: Gives a node's name. Nodes named `+`, `-`, `*` or `/` become operators.

    >>> total = Expression("+", (Expression("PT"), Expression("WIQ")))
    >>> infix(Expression("*", (total, Expression(2.0))))
    '(PT + WIQ) * 2'
    """

    def combine(node: Expression, parts: list[tuple[str, int]]) -> tuple[str, int]:
        name = spell(node)
        if not parts:
            return name, ATOM
        if name not in PRECEDENCE or len(parts) != 2:
            return f"{name}({', '.join(text for text, _ in parts)})", ATOM
        level = PRECEDENCE[name]
        (left, left_level), (right, right_level) = parts
        left = f"({left})" if left_level < level else left
        right = f"({right})" if right_level <= level or right.startswith("-") else right
        return f"{left} {name} {right}", level

    return expression.fold(combine)[0]


def typeset(formula: str) -> str:
    """Gives a formula the typographic signs × and −, which `parsing.read` also accepts."""
    return formula.replace("*", "×").replace(" - ", " − ")
