"""A model for other programs. Columns and classes reach the output only as quoted text."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from bertgp_jax.domains.tables.data.columns import NO_NUMBER, printable
from bertgp_jax.domains.tables.models.parts import Parts
from bertgp_jax.genomes import notation
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.linear.listing import listing
from bertgp_jax.io.pages import render
from bertgp_jax.reports.latex import latex_text

_OWN = {name: name for name in ("square", "sqrt", "log", "acos")}
_PYTHON = notation.PYTHON | _OWN | {"sin": "sin", "cos": "cos", "tanh": "math.tanh"}
_PYTHON |= {"tan": "tan", "atan": "math.atan"}
_SYMPY = notation.SYMPY | _OWN | {name: f"sympy.{name}" for name in ("sin", "cos", "tanh")}
_SYMPY |= {"tan": "sympy.tan", "atan": "sympy.atan"}
_LATEX = notation.LATEX | {
    "square": r"\left({}\right)^2",
    "sqrt": r"\sqrt{{\left|{}\right|}}",
    "log": r"\log\left|{}\right|",
}


def _code(template: str, functions: Mapping[str, str], number: Any, model: Parts) -> str:
    lines, names = [], [f"output_{i}" for i in range(len(model.expressions))]
    for name, expression in zip(names, model.expressions, strict=True):
        *steps, result = notation.statements(expression, functions, number)
        lines += [*steps, f"{name} = {result}"]
    return render(
        f"domains/tables/templates/{template}.txt",
        inputs={terminal: model.schema.inputs[terminal] for terminal in model.terminals},
        columns={column.name: column for column in model.schema.columns},
        no_number=sorted(NO_NUMBER),
        unit=model.unit_note,
        classes=[c if isinstance(c, str | int | float) else str(c) for c in model.classes],
        leaves=[*model.leaves],
        lines=lines,
        names=names,
    )


def to_latex(model: Parts) -> str:
    """Writes a model for LaTeX: its formulas, or its tree as nested cases."""

    def text(value: Any) -> str:
        return rf"\mbox{{{latex_text(printable(str(value)))}}}"

    def tree(node: Expression, parts: list[str]) -> str:
        if not parts:
            return text(node.label)
        test = rf"\mathrm{{if}}\ {text(node.label)}"
        rows = rf"{parts[0]} & {test} \\{{}} {parts[1]} & \mathrm{{otherwise}}"
        return rf"\left\{{\begin{{array}}{{ll}}{rows}\end{{array}}\right."

    if model.leaves:
        return rf"\[ {model.labelled()[0].fold(tree)} \]" + "\n"
    names = {terminal: text(model.schema.inputs[terminal]) for terminal in model.terminals}
    lines = ["% A fraction whose denominator is 0 has the value 1, and log|0| is 0."]
    for title, formula in zip(model.titles, model.expressions, strict=True):
        lines.append(rf"\[ {text(title)} = {notation.latex(formula, names, _LATEX)} \]")
    return "\n".join(lines) + "\n"


def to_program(model: Parts) -> str:
    """Writes a model's formulas as register programs, or its tree as text."""
    if model.leaves:
        return f"{model}\n"
    titled = zip(model.titles, model.labelled(), strict=True)
    return "\n".join(f"# {title}\n{listing(formula)}\n" for title, formula in titled)


def to_dot(model: Parts) -> str:
    """Writes a model as a Graphviz graph."""
    titled = enumerate(zip(model.titles, model.labelled(), strict=True))
    trees = [(f"tree{i}_", title, tree) for i, (title, tree) in titled]
    return notation.dot(trees, ("yes", "no") if model.leaves else ())


EXPORTS: Mapping[str, Callable[[Parts], str]] = {
    "python": functools.partial(_code, "python", _PYTHON, repr),
    "sympy": functools.partial(_code, "sympy", _SYMPY, notation.rational),
    "latex": to_latex,
    "graphviz": to_dot,
    "program": to_program,
}
