"""What a model consists of, and how it reads with the columns' names."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from bertgp_jax.domains.tables.data.columns import Schema, printable
from bertgp_jax.domains.tables.trees.conditions import spoken
from bertgp_jax.genomes.expression import Expression, infix


@dataclasses.dataclass(frozen=True, repr=False)
class Parts:
    """A formula, a formula for each class or axis, a decision tree, or a list of rules.

    Attributes:
        expressions: For a number, its formula. For two classes, the log-odds of the second; for
            more, each one's against the rest. For a tree, the number of a row's leaf.
        classes: Empty for a number.
        leaves: For a tree, each leaf's shares of the classes.
        error: On the training rows: the mean squared error, the log loss, or 1 - the macro F1.
        supports: Each leaf's share of the training rows. Only a list of rules has them.
        unit: The unit of a formula's factor, where it takes one to give the target's unit.
    """

    schema: Schema
    expressions: tuple[Expression, ...]
    classes: tuple[Any, ...] = ()
    leaves: tuple[tuple[float, ...], ...] = ()
    error: float = np.nan
    supports: tuple[float, ...] = ()
    unit: str = ""

    @property
    def size(self) -> int:
        """The nodes of formulas, the rules of a list, or the inputs in all of a tree's tests."""
        if self.supports:
            return len(self.leaves) - 1
        if not self.leaves:
            return sum(each.size for each in self.expressions)
        nodes = [node for node, _ in self.expressions[0].nodes()]
        tested = sum(isinstance(node.head, str) and not node.arguments for node in nodes)
        return tested - sum(self._is_elif(node) for node in nodes if node.head == "if")

    @property
    def terminals(self) -> list[str]:
        """The terminals that the model reads, in order of appearance."""
        return list(dict.fromkeys(name for each in self.expressions for name in each.terminals))

    @property
    def columns(self) -> list[str]:
        """The columns that the model reads."""
        return list(dict.fromkeys(self.schema.inputs[name].column for name in self.terminals))

    @property
    def titles(self) -> list[str]:
        """What each expression gives."""
        if not self.classes and len(self.expressions) > 1:
            return [f"axis {k + 1}" for k in range(len(self.expressions))]
        if self.leaves or not self.classes:
            return ["prediction"]
        return [f"log-odds of {printable(str(c))}" for c in self.classes[-len(self.expressions) :]]

    @property
    def unit_note(self) -> str:
        """A note such as `2.006 is in s/m^0.5`; empty if no constant has a unit."""
        if not self.unit:
            return ""
        factor, unit = _factor(self.expressions[0]), printable(self.unit)
        return f"{factor.label} is in {unit}" if factor else f"a factor of 1 is in {unit}"

    def labelled(self) -> list[Expression]:
        """The expressions for reading: with columns' names, tests in words and leaves' classes."""

        def formula(node: Expression, parts: list[Expression]) -> Expression:
            is_terminal = not parts and isinstance(node.head, str)
            head = str(self.schema.inputs[node.label]) if is_terminal else node.head
            return Expression(head, tuple(parts))

        def tree(node: Expression) -> Expression:
            if not node.arguments:
                shares = self.leaves[int(node.head)]
                label = printable(str(self.classes[int(np.argmax(shares))]))
                if not self.supports:
                    return Expression(f"{label} ({max(shares):.0%})")
                support = self.supports[int(node.head)] * max(shares)
                return Expression(f"{label} (confidence {max(shares):.0%}, support {support:.0%})")
            test, *branches = node.arguments
            return Expression(spoken(test, self.schema), tuple(map(tree, branches)))

        return [tree(each) if self.leaves else each.fold(formula) for each in self.expressions]

    def __str__(self) -> str:
        if self.leaves:
            return "\n".join(self._lines(self.expressions[0], self.labelled()[0]))
        texts = [infix(each) for each in self.labelled()]
        titled = (f"{title}: {text}" for title, text in zip(self.titles, texts, strict=True))
        if self.classes or len(texts) > 1:
            return "\n".join(titled)
        return f"{texts[0]}, where {self.unit_note}" if self.unit else texts[0]

    def __repr__(self) -> str:
        return f"<model of size {self.size} and error {self.error:.4g}>"

    def _is_elif(self, split: Expression) -> bool:
        """Whether a split's `else` is a list's next rule, or a nominal column's next value."""
        test, _, rest = split.arguments
        if self.supports or not rest.arguments:
            return bool(rest.arguments)
        first, second = (self.schema.inputs.get(x.label) for x in (test, rest.arguments[0]))
        return bool(first and second and first.column == second.column)

    def _lines(self, tree: Expression, labelled: Expression, word: str = "if") -> Iterator[str]:
        if not tree.arguments:
            yield labelled.label
            return
        then, otherwise = zip(tree.arguments[1:], labelled.arguments, strict=True)
        yield f"{word} {labelled.label}:"
        yield from (f"    {line}" for line in self._lines(*then))
        if self._is_elif(tree):
            yield from self._lines(*otherwise, "elif")
        else:
            yield from ("else:", *(f"    {line}" for line in self._lines(*otherwise)))


def _factor(formula: Expression) -> Expression | None:
    """The number that multiplies the whole formula apart from an offset, if there is one."""
    varying = [part for part in formula.arguments if part.terminals]
    if formula.head in ("+", "-"):
        return _factor(varying[0]) if len(varying) == 1 else None
    if formula.head not in ("*", "/"):
        return None
    parts = formula.arguments if formula.head == "*" else formula.arguments[:1]
    found = (
        _factor(x) if isinstance(x.head, str) else x for x in parts if x.head not in ("+", "-")
    )
    return next((each for each in found if each is not None), None)
