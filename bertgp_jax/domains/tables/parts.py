"""What a model consists of, and how it reads with the columns' names."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from bertgp_jax.domains.tables.columns import Schema, printable
from bertgp_jax.genomes.expression import Expression, infix


@dataclasses.dataclass(frozen=True, repr=False)
class Parts:
    """A formula, a formula for each class, or a decision tree.

    Attributes:
        expressions: For a number, its formula. For two classes, the log-odds of the second; for
            more, each one's against the rest. For a tree, the number of a row's leaf.
        classes: Empty for a number.
        leaves: A tree's: each leaf's shares of the classes.
        error: On the training rows: the mean squared error, the log loss, or 1 - the macro F1.
    """

    schema: Schema
    expressions: tuple[Expression, ...]
    classes: tuple[Any, ...] = ()
    leaves: tuple[tuple[float, ...], ...] = ()
    error: float = np.nan

    @property
    def size(self) -> int:
        """A tree's splits, or the nodes of the formulas."""
        return len(self.leaves) - 1 if self.leaves else sum(e.size for e in self.expressions)

    @property
    def terminals(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.expressions for name in each.terminals))

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        return list(dict.fromkeys(self.schema.inputs[name].column for name in self.terminals))

    @property
    def titles(self) -> list[str]:
        """What each expression gives."""
        if self.leaves or not self.classes:
            return ["prediction"]
        return [f"log-odds of {printable(str(c))}" for c in self.classes[-len(self.expressions) :]]

    def labelled(self) -> list[Expression]:
        """For reading: columns by name. A tree's splits are their tests, its leaves classes."""

        def formula(node: Expression, parts: list[Expression]) -> Expression:
            is_terminal = not parts and isinstance(node.head, str)
            head = str(self.schema.inputs[node.label]) if is_terminal else node.head
            return Expression(head, tuple(parts))

        def tree(node: Expression) -> Expression:
            if not node.arguments:
                shares = self.leaves[int(node.head)]
                label = printable(str(self.classes[int(np.argmax(shares))]))
                return Expression(f"{label} ({max(shares):.0%})")
            (terminal, threshold), branches = node.arguments[0].arguments, node.arguments[1:]
            input_ = self.schema.inputs[terminal.label]
            test = f"{input_} > {threshold}" if input_.category is None else str(input_)[1:-1]
            return Expression(test, tuple(map(tree, branches)))

        return [tree(each) if self.leaves else each.fold(formula) for each in self.expressions]

    def __str__(self) -> str:
        if self.leaves:
            return "\n".join(_lines(self.labelled()[0]))
        texts = [infix(each) for each in self.labelled()]
        titled = (f"{title}: {text}" for title, text in zip(self.titles, texts, strict=True))
        return "\n".join(titled) if self.classes else texts[0]

    def __repr__(self) -> str:
        return f"<model of size {self.size} and error {self.error:.4g}>"


def _lines(tree: Expression, indent: str = "") -> Iterator[str]:
    if not tree.arguments:
        yield indent + tree.label
        return
    for opening, branch in zip((f"if {tree.label}:", "else:"), tree.arguments, strict=True):
        yield indent + opening
        yield from _lines(branch, indent + "    ")
