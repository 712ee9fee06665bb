"""A model for other programs. Columns and classes reach the output only as quoted text."""

from collections.abc import Callable, Mapping
from typing import Any

from bertgp_jax.formats import notation
from bertgp_jax.reports.tables import latex_text
from bertgp_jax.tabular.columns import printable
from bertgp_jax.tabular.parts import Parts
from bertgp_jax.trees.expression import Expression

_OWN = {name: name for name in ("square", "sqrt", "log")}
_PYTHON = notation.PYTHON | _OWN | {"exp": "exp", "sin": "sin", "cos": "cos", "tanh": "math.tanh"}
_SYMPY = notation.SYMPY | _OWN | {name: f"sympy.{name}" for name in ("exp", "sin", "cos", "tanh")}
_LATEX = notation.LATEX | {
    "square": r"\left({}\right)^2",
    "sqrt": r"\sqrt{{\left|{}\right|}}",
    "log": r"\log\left|{}\right|",
}
_BEST = "return CLASSES[scores.index(max(scores))]"


def to_python(model: Parts) -> str:
    fills = {column.name: column.fill for column in model.schema.columns}
    lines = []
    for terminal in model.terminals:
        name, category = model.schema.inputs[terminal]
        reader, given = ("number", fills[name]) if category is None else ("category", category)
        lines.append(f"{terminal} = {reader}(row[{name!r}], {given!r})")
    lines += _assignments(model, _PYTHON, repr)
    lines[-1] = lines[-1].replace("outputs = ", "return ")
    if not model.classes:
        prediction = ["return outputs(row)[0]"]
    elif model.leaves:
        prediction = ["scores = LEAVES[int(outputs(row)[0])]", _BEST]
    else:
        first = "[0.0] + " * (len(model.classes) == 2)
        prediction = [f"scores = {first}[x if x == x else 0.0 for x in outputs(row)]", _BEST]
    parts = {"body": "\n    ".join(lines), "prediction": "\n    ".join(prediction)}
    return notation.filled("python_model", **parts, **_glossary(model))


def to_sympy(model: Parts) -> str:
    inputs = {terminal: model.schema.inputs[terminal] for terminal in model.terminals}
    names = {terminal: x.column if x.category is None else str(x) for terminal, x in inputs.items()}
    lines = [f"{terminal} = sympy.Symbol({name!r}, real=True)" for terminal, name in names.items()]
    lines += _assignments(model, _SYMPY, notation.rational)
    return notation.filled("sympy_model", body="\n".join(lines), **_glossary(model))


def to_latex(model: Parts) -> str:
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


def to_dot(model: Parts) -> str:
    titled = enumerate(zip(model.titles, model.labelled(), strict=True))
    trees = [(f"tree{i}_", title, tree) for i, (title, tree) in titled]
    return notation.dot(trees, ("yes", "no") if model.leaves else ())


EXPORTS: Mapping[str, Callable[[Parts], str]] = {
    "python": to_python,
    "sympy": to_sympy,
    "latex": to_latex,
    "graphviz": to_dot,
}


def _assignments(
    model: Parts, functions: Mapping[str, str], number: Callable[[float], str]
) -> list[str]:
    lines, names = [], [f"output_{i}" for i in range(len(model.expressions))]
    for name, expression in zip(names, model.expressions, strict=True):
        *steps, result = notation.statements(expression, functions, number)
        lines += [*steps, f"{name} = {result}"]
    return [*lines, f"outputs = [{', '.join(names)}]"]


def _glossary(model: Parts) -> dict[str, str]:
    literals = [c if isinstance(c, str | int | float) else str(c) for c in model.classes]
    tables, meaning = f"CLASSES = {literals!r}", "Each class's log-odds against the rest."
    if not model.classes:
        meaning = "The prediction, in a list."
    elif model.leaves:
        tables += f"\nLEAVES = {[*model.leaves]!r}"
        meaning = "The leaf, in a list. LEAVES has its shares of the classes."
    elif len(model.classes) == 2:
        meaning = "The log-odds of the second class, in a list."
    return {"tables": tables, "meaning": meaning}
