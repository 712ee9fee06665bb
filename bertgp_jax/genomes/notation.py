"""One expression in the notation of Python, SymPy, LaTeX or Graphviz."""

from collections.abc import Callable, Mapping, Sequence

from bertgp_jax.errors import InputError
from bertgp_jax.genomes.expression import ATOM, PRECEDENCE, Expression, infix

_CALLS = {"/": "div", "max": "maximum", "min": "minimum", "neg": "neg", "if": "if_positive"}
PYTHON = {name: name for name in ("+", "-", "*", "abs", "exp")} | _CALLS
SYMPY = PYTHON | {"abs": "sympy.Abs", "exp": "sympy.exp"}
_LINE_DEPTH = 40
"""Deeper subtrees get a variable, because Python refuses deeply nested brackets."""
LATEX = {
    "/": r"\frac{{{}}}{{{}}}",
    "max": r"\max\left({}, {}\right)",
    "min": r"\min\left({}, {}\right)",
    "abs": r"\left|{}\right|",
    "neg": r"\left(-\left({}\right)\right)",
    "if": r"\left\{{\begin{{array}}{{ll}}{1} & \mathrm{{if}}\ {0} > 0 \\{{}} {2} & "
    r"\mathrm{{otherwise}}\end{{array}}\right.",
}


def rational(value: float) -> str:
    """A number as SymPy source for the exact value of its decimal."""
    return f'sympy.Rational("{Expression(value).label}")'


def statements(
    expression: Expression,
    functions: Mapping[str, str],
    number: Callable[[float], str],
    variable: Callable[[str], str] = str,
) -> list[str]:
    """Writes an expression as lines of Python: any assignments that it needs, then its value.

    Args:
        expression: The rule.
        functions: The Python name of each function.
        number: Spells a constant.
        variable: Spells a terminal.
    """
    lines: list[str] = []

    def spelled(node: Expression, parts: list[tuple[Expression, int]]) -> tuple[Expression, int]:
        if not isinstance(node.head, str):
            return Expression(number(node.head)), 1
        if not parts:
            return Expression(variable(node.head)), 1
        if node.head not in functions:
            raise InputError(f"the plug-in function {node.head!r} cannot be exported as code")
        call = Expression(functions[node.head], tuple(part for part, _ in parts))
        depth = 1 + max(depth for _, depth in parts)
        if depth < _LINE_DEPTH:
            return call, depth
        lines.append(f"part_{len(lines) + 1} = {infix(call)}")
        return Expression(f"part_{len(lines)}"), 1

    last = infix(expression.fold(spelled)[0])
    return [*lines, last]


def latex(
    expression: Expression,
    leaves: Mapping[str, str] | None = None,
    forms: Mapping[str, str] = LATEX,
) -> str:
    """Writes an expression for LaTeX's maths mode.

    Args:
        expression: The rule.
        leaves: The LaTeX of terminals that are not to appear by name.
        forms: A format string for each function that has its own notation.
    """
    escapes = str.maketrans({c: f"\\{c}" for c in "_%&"} | {"^": r"\wedge "})

    def combine(node: Expression, parts: list[tuple[str, int]]) -> tuple[str, int]:
        if not isinstance(node.head, str):
            digits, _, power = node.label.partition("e")
            text = rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits
            return text, 0 if text.startswith("-") else PRECEDENCE["*"] if power else ATOM
        name, texts = rf"\mathrm{{{node.head.translate(escapes)}}}", [text for text, _ in parts]
        if not parts:
            return (leaves or {}).get(node.head, name), ATOM
        if node.head in forms:
            return forms[node.head].format(*texts), ATOM
        if node.head not in PRECEDENCE:
            return rf"{name}\left({', '.join(texts)}\right)", ATOM
        level = PRECEDENCE[node.head]
        needs = (level, level + (node.head == "-"))
        left, right = (
            text if own >= least else rf"\left({text}\right)"
            for (text, own), least in zip(parts, needs, strict=True)
        )
        operator = r"\cdot" if node.head == "*" else node.head
        return f"{left} {operator} {right}", level

    return expression.fold(combine)[0]


def dot(trees: Sequence[tuple[str, str, Expression]], edges: Sequence[str] = ()) -> str:
    """Writes trees as one Graphviz graph.

    Args:
        trees: Each tree's identifier, title and expression.
        edges: If given, the labels of the edge to a node's first argument and to its others.
    """

    def quoted(text: str) -> str:
        return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})) + '"'

    lines = ["digraph rules {", "  ordering=out;", '  node [fontname="Helvetica"];']
    for name, title, tree in trees:
        lines += [f"  subgraph cluster_{name} {{", f"    label={quoted(title)};"]
        path: list[str] = []
        for number, (node, depth) in enumerate(tree.nodes()):
            is_first, path[depth - 1 :] = len(path) < depth, [f"{name}{number}"]
            shape = "ellipse" if node.arguments else "box"
            lines.append(f"    {path[-1]} [label={quoted(node.label)}, shape={shape}];")
            label = f" [label={quoted(edges[not is_first])}]" if edges else ""
            if depth > 1:
                lines.append(f"    {path[-2]} -> {path[-1]}{label};")
        lines.append("  }")
    return "\n".join([*lines, "}"]) + "\n"
