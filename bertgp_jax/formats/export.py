"""Rules for other programs: Python, SymPy, LaTeX, Graphviz and JSON.

A user's own names and meanings reach the output only as escaped or quoted text.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bertgp_jax.formats import notation
from bertgp_jax.formats.files import json_text
from bertgp_jax.formats.rules import FORMAT_VERSION
from bertgp_jax.problems.scheduling import ROLES
from bertgp_jax.trees.expression import Expression

Rules = Sequence[Expression]
Meanings = Mapping[str, str]


def to_python(rules: Rules, meanings: Meanings) -> str:
    """A module with no imports, which decides exactly as the simulator does."""
    bodies = {}
    for role, rule in zip(ROLES, rules, strict=True):
        lines = [f"{_variable(name)} = float(terminals[{name!r}])" for name in rule.terminals]
        *steps, result = notation.statements(rule, notation.PYTHON, repr, _variable)
        bodies[role] = "\n    ".join([*lines, *steps, f"return {result}"])
    return notation.filled("python", **bodies, terminals=_glossary(rules, meanings))


def to_sympy(rules: Rules, meanings: Meanings) -> str:
    """A module that defines `routing` and `sequencing` as SymPy expressions."""
    lines = [f"{_variable(name)} = sympy.Symbol({name!r}, real=True)" for name in _used(rules)]
    for role, rule in zip(ROLES, rules, strict=True):
        *steps, result = notation.statements(rule, notation.SYMPY, notation.rational, _variable)
        lines += ["", *steps, f"{role} = {result}"]
    return notation.filled("sympy", rules="\n".join(lines), terminals=_glossary(rules, meanings))


def to_latex(rules: Rules, meanings: Meanings) -> str:
    """Two displayed equations, which need no package."""
    lines = ["% The lowest score wins. A fraction whose denominator is 0 has the value 1."]
    for role, rule in zip(ROLES, rules, strict=True):
        lines.append(rf"\[ \mathrm{{{role}}} = {notation.latex(rule)} \]")
    return "\n".join(lines) + "\n"


def to_dot(rules: Rules, meanings: Meanings) -> str:
    """Both trees as one Graphviz graph."""
    return notation.dot([(role, role, rule) for role, rule in zip(ROLES, rules, strict=True)])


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


def _used(rules: Rules) -> list[str]:
    return list(dict.fromkeys(name for rule in rules for name in rule.terminals))


def _glossary(rules: Rules, meanings: Meanings) -> str:
    return "".join(f"\n    {name!r}: {meanings.get(name, '')!r}," for name in _used(rules))


def _variable(terminal: str) -> str:
    """A name that can hide nothing of the module's, which has only one name in capitals."""
    safe = terminal.isidentifier() and terminal.isupper() and terminal != "TERMINALS"
    return terminal if safe else f"terminal_{terminal.encode().hex()}"
