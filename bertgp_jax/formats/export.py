"""Rules for other programs: Python, SymPy, LaTeX, Graphviz and JSON.

A user's own names and meanings reach the output only as escaped or quoted text.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from string import Template
from typing import Any

from bertgp_jax.errors import InputError
from bertgp_jax.formats.files import json_text
from bertgp_jax.formats.rules import FORMAT_VERSION
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.trees.expression import ATOM, PRECEDENCE, Expression, infix

Rules = Sequence[Expression]
Meanings = Mapping[str, str]

_CALLS = {"/": "div", "max": "maximum", "min": "minimum", "neg": "neg", "if": "if_positive"}
_PYTHON = {name: name for name in ("+", "-", "*", "abs")} | _CALLS
_SYMPY = _PYTHON | {"abs": "sympy.Abs"}
_LINE_DEPTH = 40
"""Deeper subtrees get a variable, because Python refuses deeply nested brackets."""
_LATEX = {
    "/": r"\frac{{{}}}{{{}}}",
    "max": r"\max\left({}, {}\right)",
    "min": r"\min\left({}, {}\right)",
    "abs": r"\left|{}\right|",
    "neg": r"\left(-\left({}\right)\right)",
    "if": r"\left\{{\begin{{array}}{{ll}}{1} & \mathrm{{if}}\ {0} > 0 \\{{}} {2} & "
    r"\mathrm{{otherwise}}\end{{array}}\right.",
}


def to_python(rules: Rules, meanings: Meanings) -> str:
    """A module with no imports, which decides exactly as the simulator does."""
    bodies = {}
    for role, rule in zip(ROLES, rules, strict=True):
        lines = [f"{_variable(name)} = float(terminals[{name!r}])" for name in rule.terminals]
        *steps, result = _statements(rule, _PYTHON, repr)
        bodies[role] = "\n    ".join([*lines, *steps, f"return {result}"])
    return _template("python").substitute(bodies, terminals=_glossary(rules, meanings))


def to_sympy(rules: Rules, meanings: Meanings) -> str:
    """A module that defines `routing` and `sequencing` as SymPy expressions."""
    lines = [f"{_variable(name)} = sympy.Symbol({name!r}, real=True)" for name in _used(rules)]
    for role, rule in zip(ROLES, rules, strict=True):
        *steps, result = _statements(rule, _SYMPY, lambda value: f'sympy.Rational("{value!r}")')
        lines += ["", *steps, f"{role} = {result}".replace('.0")', '")')]
    return _template("sympy").substitute(
        rules="\n".join(lines), terminals=_glossary(rules, meanings)
    )


def to_latex(rules: Rules, meanings: Meanings) -> str:
    """Two displayed equations, which need no package."""
    lines = ["% The lowest score wins. A fraction whose denominator is 0 has the value 1."]
    for role, rule in zip(ROLES, rules, strict=True):
        lines.append(rf"\[ \mathrm{{{role}}} = {rule.fold(_latex)[0]} \]")
    return "\n".join(lines) + "\n"


def to_dot(rules: Rules, meanings: Meanings) -> str:
    """Both trees as one Graphviz graph."""
    lines = ["digraph rules {", "  ordering=out;", '  node [fontname="Helvetica"];']
    for role, rule in zip(ROLES, rules, strict=True):
        lines += [f"  subgraph cluster_{role} {{", f'    label="{role}";']
        path: list[str] = []
        for number, (node, depth) in enumerate(rule.nodes()):
            path[depth - 1 :] = [f"{role}{number}"]
            shape = "ellipse" if node.arguments else "box"
            lines.append(f'    {path[-1]} [label="{node.label}", shape={shape}];')
            lines += [f"    {path[-2]} -> {path[-1]};"] if depth > 1 else []
        lines.append("  }")
    return "\n".join([*lines, "}"]) + "\n"


def to_json(rules: Rules, meanings: Meanings) -> str:
    """A rule file, which also holds the trees as nested lists: `["+", "PT", 2]`."""

    def nested(node: Expression, parts: list[Any]) -> Any:
        return [node.head, *parts] if parts else node.head

    by_role = dict(zip(ROLES, rules, strict=True))
    return json_text(
        {"format_version": FORMAT_VERSION}
        | {role: str(rule) for role, rule in by_role.items()}
        | {"trees": {role: rule.fold(nested) for role, rule in by_role.items()}}
        | {"terminals": {name: meanings.get(name, "") for name in _used(rules)}}
    )


EXPORTS: Mapping[str, Callable[[Rules, Meanings], str]] = {
    "python": to_python,
    "sympy": to_sympy,
    "latex": to_latex,
    "graphviz": to_dot,
    "json": to_json,
}
SUFFIXES = {".py": "python", ".tex": "latex", ".dot": "graphviz", ".gv": "graphviz"}
SUFFIXES |= {".json": "json"}


def _template(name: str) -> Template:
    return Template((resources.files(__package__) / f"templates/{name}.txt").read_text("utf-8"))


def _used(rules: Rules) -> list[str]:
    return list(dict.fromkeys(name for rule in rules for name in rule.terminals))


def _glossary(rules: Rules, meanings: Meanings) -> str:
    return "".join(f"\n    {name!r}: {meanings.get(name, '')!r}," for name in _used(rules))


def _variable(terminal: str) -> str:
    """A name that can hide nothing of the module's, which has only one name in capitals."""
    safe = terminal.isidentifier() and terminal.isupper() and terminal != "TERMINALS"
    return terminal if safe else f"terminal_{terminal.encode().hex()}"


def _statements(
    rule: Expression, functions: Mapping[str, str], number: Callable[[float], str]
) -> list[str]:
    """Any assignments that the rule needs, then its expression."""
    lines: list[str] = []

    def spelled(node: Expression, parts: list[tuple[Expression, int]]) -> tuple[Expression, int]:
        if not isinstance(node.head, str):
            return Expression(number(node.head)), 1
        if not parts:
            return Expression(_variable(node.head)), 1
        if node.head not in functions:
            raise InputError(f"the plug-in function {node.head!r} cannot be exported as code")
        call = Expression(functions[node.head], tuple(part for part, _ in parts))
        depth = 1 + max(depth for _, depth in parts)
        if depth < _LINE_DEPTH:
            return call, depth
        lines.append(f"part_{len(lines) + 1} = {infix(call)}")
        return Expression(f"part_{len(lines)}"), 1

    last = infix(rule.fold(spelled)[0])
    return [*lines, last]


def _latex(node: Expression, parts: list[tuple[str, int]]) -> tuple[str, int]:
    if not isinstance(node.head, str):
        digits, _, power = node.label.partition("e")
        text = rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits
        return text, 0 if text.startswith("-") else PRECEDENCE["*"] if power else ATOM
    escapes = {c: f"\\{c}" for c in "_%&"} | {"^": r"\wedge "}
    name = rf"\mathrm{{{node.head.translate(str.maketrans(escapes))}}}"
    texts = [text for text, _ in parts]
    if not parts:
        return name, ATOM
    if node.head in _LATEX:
        return _LATEX[node.head].format(*texts), ATOM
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
