"""Reads a tree as an s-expression, as a formula, or as DEAP and gplearn print it.

Formulas go through Python's parser, but nothing is ever run.
"""

import ast
import math
import re
import warnings
from collections.abc import Mapping

from bertgp_jax.errors import InputError, counted, unknown
from bertgp_jax.genomes.expression import MAX_DEPTH, MAX_NODES, Expression
from bertgp_jax.genomes.primitives import Primitives

_SPELLINGS = {
    "+": "add plus",
    "-": "sub subtract minus",
    "*": "mul multiply times",
    "/": "div divide pdiv protecteddiv protecteddivide protecteddivision safediv",
    "max": "maximum",
    "min": "minimum",
    "neg": "negative",
    "abs": "absolute",
}
FUNCTION_ALIASES = {alias: name for name, known in _SPELLINGS.items() for alias in known.split()}
TYPOGRAPHY = str.maketrans("\u2212\u2013\u00d7\u00b7\u00f7\u2018\u2019\u201c\u201d", "--**/''''")
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_WORD = re.compile(r"[()]|[^\s()]+")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_OPENING = re.compile(r"\s*\(\s*(?:([A-Za-z_]\w*)(?!\w|\s*[-+*/]\s)|[^\w\s()'\".]+)([\s()]|$)")
_GPLEARNS_CALL = re.compile(r"\b(add|sub|mul|div)\s*\(")
_GPLEARNS_ZERO = 0.001
_LIMITS = f"a rule may have {MAX_NODES} nodes and depth {MAX_DEPTH} at most"
_MAX_CHARACTERS = 200_000


def read(primitives: Primitives, text: str, aliases: Mapping[str, str] | None = None) -> Expression:
    """Parses a rule such as `(+ PT (max WIQ 2))`, `PT + max(WIQ, 2)` or `add(PT, max('WIQ', 2))`.

    Args:
        primitives: The terminals and functions that it may use, in any letter case.
        text: The rule.
        aliases: Further names of terminals.

    Raises:
        InputError: With the cause and the character at which it lies.

    >>> str(read(Primitives(("PT", "WIQ")), "pt + max(WIQ, 2)"))
    '(+ PT (max WIQ 2))'
    """
    if not text.strip():
        raise InputError("the rule is empty")
    if len(text) > _MAX_CHARACTERS:
        raise InputError(_LIMITS)
    reader = _Reader(primitives, text.translate(TYPOGRAPHY), aliases or {})
    opening = _OPENING.match(reader.text)
    if not opening or "," in text or (opening[1] or "").casefold() in reader.terminals:
        return reader.formula()
    try:
        return reader.s_expression()
    except InputError as error:
        if opening[2] != "(":
            raise
        try:  # such as `(abs(MWT) + 1) * PT`
            return reader.formula()
        except InputError:
            raise error from None


class _Reader:
    """Parses one text against the names that it may use."""

    def __init__(self, primitives: Primitives, text: str, aliases: Mapping[str, str]) -> None:
        self.text, self.primitives = text, primitives
        self.arities = {function.name: function.arity for function in primitives.functions}
        self.terminals = _spellings(primitives.terminals, aliases)
        self.functions = _spellings(tuple(self.arities), FUNCTION_ALIASES)
        self.is_gplearns = bool(_GPLEARNS_CALL.search(text))

    def fail(self, cause: object, place: int) -> InputError:
        return InputError(f"{cause}, at character {place + 1} of {_shortened(self.text)!r}")

    def leaf(self, word: str, place: int) -> Expression:
        if _NUMBER.fullmatch(word):
            if not math.isfinite(float(word)):
                raise self.fail("the number is too large", place)
            return Expression(float(word))
        name = self.terminals.get(word) or self.terminals.get(word.casefold())
        if name is not None:
            return Expression(name)
        if word in self.functions:
            raise self.fail(f"the function {word!r} needs brackets and arguments", place)
        raise self.fail(unknown("terminal", _shortened(word), self.primitives.terminals), place)

    def function(self, word: str, place: int) -> str:
        name = self.functions.get(word) or self.functions.get(word.casefold().replace("_", ""))
        if name is None:
            raise self.fail(unknown("function", _shortened(word), self.arities), place)
        return name

    def call(self, word: str, arguments: list[Expression], place: int) -> Expression:
        name = self.function(word, place)
        arity = self.arities[name]
        if len(arguments) != arity:
            takes = counted(arity, "argument")
            raise self.fail(f"{word!r} takes {takes}, not {len(arguments)}", place)
        return Expression(name, tuple(arguments))

    def s_expression(self) -> Expression:
        whole: list[Expression] = []
        calls: list[tuple[str, list[Expression], int]] = [("", whole, 0)]
        words, count = _WORD.finditer(self.text), 0
        for match in words:
            word, place = match.group(), match.start()
            if word == ")":
                if len(calls) == 1:
                    raise self.fail("')' closes nothing", place)
                closed = self.call(*calls.pop())
                calls[-1][1].append(closed)
                continue
            count += 1
            if whole:
                raise self.fail("text follows the end of the rule", place)
            if count > MAX_NODES or len(calls) > MAX_DEPTH:
                raise self.fail(_LIMITS, place)
            if word != "(":
                calls[-1][1].append(self.leaf(word, place))
                continue
            head = next(words, None)
            if head is None or head.group() in "()":
                raise self.fail("a function must follow '('", place)
            self.function(head.group(), head.start())
            calls.append((head.group(), [], place))
        if len(calls) > 1:
            raise self.fail("'(' is never closed", calls[-1][2])
        return whole[0]

    def formula(self) -> Expression:
        stray = re.search(r"[^\sA-Za-z0-9_.,()'\"+\-*/^]|\*\*|\^|//", self.text)
        if stray:
            power = "; write a power as a product" if stray.group() in ("**", "^") else ""
            raise self.fail(f"{stray.group()!r} has no meaning in a rule{power}", stray.start())
        if len(re.findall(r"[-+*/,(]", self.text)) > 3 * MAX_NODES:
            raise InputError(_LIMITS)
        # Both changes keep every character in its place. `if` is a keyword to Python.
        source = re.sub(r"\bif\b", "If", re.sub(r"\s", " ", self.text))
        indent = len(source) - len(source.lstrip())
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.parse(source[indent:], mode="eval").body
        except (RecursionError, MemoryError):
            raise InputError(_LIMITS) from None
        except SyntaxError as error:
            raise self.fail(_cause(error.msg), indent + (error.offset or len(source)) - 1) from None
        expression = self._convert(parsed, indent, 1)
        if expression.size > MAX_NODES or expression.depth > MAX_DEPTH:
            raise InputError(_LIMITS)
        return expression

    def _convert(self, node: ast.expr, indent: int, depth: int) -> Expression:
        place = indent + node.col_offset
        if depth > MAX_DEPTH + 1:
            raise self.fail(_LIMITS, place)

        def each(*nodes: ast.expr) -> list[Expression]:
            return [self._convert(child, indent, depth + 1) for child in nodes]

        match node:
            case ast.Name(word):
                return self.leaf(word, place)
            case ast.Constant(value) if type(value) in (str, int, float):
                written = self.text[place : indent + (node.end_col_offset or 0)]
                return self.leaf(value if isinstance(value, str) else written, place)
            case ast.BinOp(left, operator, right):
                return self.call(_OPERATORS[type(operator)], each(left, right), place)
            case ast.UnaryOp(ast.UAdd(), operand):
                return each(operand)[0]
            case ast.UnaryOp(ast.USub(), operand):
                (inner,) = each(operand)
                if isinstance(inner.head, float):
                    return Expression(-inner.head)
                return self.call("-", [Expression(0.0), inner], place)
            case ast.Call(ast.Name(word) | ast.Attribute(ast.Name(), word), given):
                name, arguments = self.function(word, place), each(*given)
                while name in ("max", "min") and len(arguments) > 2:
                    arguments[:2] = [Expression(name, tuple(arguments[:2]))]
                call = self.call(word, arguments, place)
                if self.is_gplearns and word in ("div", "log") and name in ("/", "log"):
                    return self._as_in_gplearn(call, place)
                return call
        raise self.fail("expected a terminal, a number or a function's call", place)

    def _as_in_gplearn(self, call: Expression, place: int) -> Expression:
        """Guards the last argument of `div` or `log`: gplearn takes any within 0.001 as 0."""
        *others, last = call.arguments
        zero = Expression(0.0)
        if isinstance(last.head, float):
            guarded = last if abs(last.head) > _GPLEARNS_ZERO else zero
        elif not {"if", "abs", "-"} <= self.arities.keys():
            raise self.fail("gplearn's div and log need the functions if, abs and -", place)
        elif last.size > MAX_NODES // 2:  # it stands twice, so nested calls grow quickly
            raise self.fail(f"{_LIMITS}, and gplearn's div holds its divisor twice", place)
        else:
            margin = Expression("-", (Expression("abs", (last,)), Expression(_GPLEARNS_ZERO)))
            guarded = Expression("if", (margin, last, zero))
        return Expression(call.head, (*others, guarded))


def _spellings(names: tuple[str, ...], aliases: Mapping[str, str]) -> dict[str, str]:
    """Maps each name, its lower case and its aliases' lower case to the name."""
    table = {alias.casefold(): name for alias, name in aliases.items() if name in names}
    return table | {name.casefold(): name for name in names} | {name: name for name in names}


def _cause(message: str) -> str:
    causes = {
        "never closed": "'(' is never closed",
        "unmatched": "')' closes nothing",
        "too many": _LIMITS,
    }
    found = (cause for clue, cause in causes.items() if clue in message)
    return next(found, "not a rule such as 'PT + 2 * WIQ' or '(+ PT (* 2 WIQ))'")


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."
