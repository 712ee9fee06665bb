"""Exports rules as Python, SymPy, LaTeX, Graphviz, JSON or a register program.

A user's own names and meanings reach the output only as escaped or quoted text.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from bertgp_jax.errors import unknown
from bertgp_jax.genomes import notation
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.linear.listing import listing
from bertgp_jax.genomes.maths import RULE_FUNCTIONS
from bertgp_jax.genomes.primitives import Function
from bertgp_jax.io.files import json_text
from bertgp_jax.io.pages import render

FORMAT_VERSION = 1
"""The version of the JSON format of rule files."""
FORMATS = ("python", "sympy", "latex", "graphviz", "json", "program")
SUFFIXES = {".py": "python", ".tex": "latex", ".dot": "graphviz", ".gv": "graphviz"}
SUFFIXES |= {".json": "json"}


def exported(
    rules: Mapping[str, Expression],
    meanings: Mapping[str, str],
    format: str,
    functions: Sequence[Function],
    templates: Mapping[str, str] = {},
    **values: Any,
) -> str:
    """Returns the text of a file that holds the rules in one of `FORMATS`.

    Args:
        rules: The rules, by role.
        meanings: A description of each terminal, by name.
        format: One of `FORMATS`.
        functions: The function set. Only built-in functions can be exported as code.
        templates: A domain's own templates, by format.
        **values: Further values for the Python or SymPy template.
    """
    if format not in FORMATS:
        raise unknown("export format", format, FORMATS)
    used = {name: meanings.get(name, "") for rule in rules.values() for name in rule.terminals}
    template = templates.get(format, f"genomes/templates/{format}.txt")
    if format == "graphviz":
        return notation.dot([(role, role, rule) for role, rule in rules.items()])
    if format == "program":
        return "\n".join(f"# {role}\n{listing(rule)}\n" for role, rule in rules.items())
    if format == "latex":
        shown = {role: notation.latex(rule) for role, rule in rules.items()}
        return render(template, rules=shown)
    if format == "json":
        texts = {"roles": [*rules]} | {role: str(rule) for role, rule in rules.items()}
        trees = {role: rule.fold(_nested) for role, rule in rules.items()}
        content = texts | {"trees": trees, "terminals": used}
        return json_text({"format_version": FORMAT_VERSION} | content)
    calls = notation.PYTHON if format == "python" else notation.SYMPY
    built_in = {each.name for each in functions if each in RULE_FUNCTIONS.values()}
    calls = {name: call for name, call in calls.items() if name in built_in}
    number = repr if format == "python" else notation.rational
    code = {role: notation.statements(x, calls, number, _variable) for role, x in rules.items()}
    heads = {node.head for rule in rules.values() for node, _ in rule.nodes() if node.arguments}
    return render(
        template, rules=rules, code=code, used=used, variable=_variable, called=heads, **values
    )


def _nested(node: Expression, parts: list[Any]) -> Any:
    return [node.head, *parts] if parts else node.head


def _variable(terminal: str) -> str:
    """A variable name for a terminal that shadows no name of the exported module."""
    safe = terminal.isidentifier() and terminal.isupper() and terminal != "TERMINALS"
    return terminal if safe else f"terminal_{terminal.encode().hex()}"
