"""Prints a formula as a register program, with a line for each distinct subtree."""

import collections
import itertools

from bertgp_jax.genomes.expression import Expression, infix


def listing(rule: Expression) -> str:
    """Writes a rule as lines such as `r0 = PT + WIQ`, reusing registers, and then `return r0`."""
    steps: dict[Expression, tuple[Expression, ...]] = {}

    def visit(node: Expression) -> None:
        if node.arguments and node not in steps:
            for part in (operands := _operands(node)):
                visit(part)
            steps[node] = operands

    visit(rule)
    uses = collections.Counter(part for operands in steps.values() for part in operands)
    held: dict[Expression, str] = {}
    lines = []
    for node, operands in steps.items():
        names = [held.get(part, part.label) for part in operands]
        uses.subtract(operands)
        held = {part: name for part, name in held.items() if uses[part]}
        taken = {*held.values(), *rule.terminals}
        held[node] = next(name for k in itertools.count() if (name := f"r{k}") not in taken)
        if node.head == "if":
            value = "{2} if {0} > {1} else {3}".format(*names)
        else:
            value = infix(Expression(node.head, (*map(Expression, names),)))
        lines.append(f"{held[node]} = {value}")
    return "\n".join([*lines, f"return {held.get(rule, rule.label)}"])


def _operands(node: Expression) -> tuple[Expression, ...]:
    """A node's operands. Those of `if` begin with the two sides of its comparison."""
    if node.head != "if":
        return node.arguments
    condition, *choices = node.arguments
    sides = condition.arguments if condition.head == "-" else (condition, Expression(0.0))
    return (*sides, *choices)
