"""The conditions of decision trees and rules, as expressions that are above 0 where they hold.

`a - t` is a > t, and `t - a` is a < t, where a is an input or a weighted sum of some. `min` is
*and*, and `max` is *or*. A lone terminal is one value of a split that has a branch for each.
"""

from bertgp_jax.domains.tables.data.columns import Schema
from bertgp_jax.genomes.expression import Expression, infix

_JOINS = {"min": " and ", "max": " or "}


def is_condition(test: Expression) -> bool:
    """Whether an expression has one of the forms of a condition."""
    if test.head in _JOINS:
        return all(map(is_condition, test.arguments))
    numbers = sum(not isinstance(side.head, str) for side in test.arguments)
    return (test.head == "-" and numbers == 1) or (not test.arguments and bool(test.terminals))


def negated(test: Expression) -> Expression:
    """Negates a condition by De Morgan's laws. No training row lies on a threshold."""
    if test.head in _JOINS:
        return Expression("min" if test.head == "max" else "max", (*map(negated, test.arguments),))
    return Expression("-", test.arguments[::-1])


def spoken(test: Expression, schema: Schema) -> str:
    """Writes a condition in words, with the columns' names."""
    if test.head in _JOINS:
        texts = [(part.head, spoken(part, schema)) for part in test.arguments]
        bracketed = (f"({x})" if head in _JOINS and head != test.head else x for head, x in texts)
        return _JOINS[test.label].join(bracketed)
    sides = test.arguments or (test, Expression(0.5))
    is_above = isinstance(sides[0].head, str)
    value, threshold = sides if is_above else sides[::-1]
    if (own := schema.inputs.get(value.label)) and own.category is not None:
        return f"{own._replace(category=None)} {'=' if is_above else '!='} {own.category!r}"
    text = infix(value, lambda node: str(schema.inputs.get(node.label, node.label)))
    return f"{text} {'>' if is_above else '<'} {threshold}"
