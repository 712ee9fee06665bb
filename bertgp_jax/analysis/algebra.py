"""Exact simplification: rewrites that keep an expression's value on all finite reals.

They cover the tables of Zhang and Wong (2008), with our division: `a / 0` is 1. So `0 / a`,
`a * (b / a)` and the rules that move a division need a divisor that cannot be 0, which only the
terminals' signs can show.
"""

import decimal
import math
from collections.abc import Iterator, Mapping

from bertgp_jax.analysis.signs import propagated, signs
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.values import NUMPY_FORMS

Signs = Mapping[str, str]
_Terms = dict[Expression, float]
"""A sum, as each term's coefficient. The constant term is a multiple of `_ONE`."""

_ZERO, _ONE = Expression(0.0), Expression(1.0)
_DECIMALS = decimal.Context(traps=[])
_ON_DECIMALS = {"+": _DECIMALS.add, "-": _DECIMALS.subtract, "*": _DECIMALS.multiply}
_ON_DECIMALS["/"] = lambda a, b: _DECIMALS.divide(a, b) if b else decimal.Decimal(1)


def computed(name: str, *numbers: float) -> float:
    """Applies a function to constants. Arithmetic is on their decimals, so 3 × 3.6 is 10.8."""
    if name in _ON_DECIMALS:
        return float(_ON_DECIMALS[name](*(decimal.Decimal(str(x)) for x in numbers))) + 0.0
    return float(NUMPY_FORMS[name](*numbers)) + 0.0


def simplified(expression: Expression, terminals: Signs | None = None) -> Expression:
    """An equal expression that is no larger. The terminals' signs allow further rewrites."""
    known = terminals or {}

    def combine(node: Expression, parts: list[Expression]) -> Expression:
        node = Expression(node.head, tuple(parts))
        if isinstance(node.head, str) and signs(node, known) == "0":
            return _ZERO
        options = [node, *filter(_is_finite, _rewrites(node, known))] if parts else [node]
        return min(options, key=lambda option: option.size)

    while (smaller := expression.fold(combine)) != expression:
        expression = smaller
    return expression


def expanded(expression: Expression) -> Expression:
    """The expression as a sum, with numeric factors multiplied into it. It may be larger."""
    return _sum_of(_terms(expression))


def _rewrites(node: Expression, known: Signs) -> Iterator[Expression]:
    name, arguments = node.label, node.arguments
    if name not in NUMPY_FORMS:
        return
    if all(map(_is_number, arguments)):
        yield Expression(computed(name, *map(_number, arguments)))
    if name in ("+", "-", "*", "neg"):
        yield expanded(node)
    if name == "*":
        yield from _products(arguments[0], arguments[1], known)
        yield from _products(arguments[1], arguments[0], known)
    elif name == "/":
        yield from _quotients(arguments[0], arguments[1], known)
    elif name in ("max", "min"):
        yield from _extremes(name, arguments, known)
    elif name == "abs" and "-" not in signs(arguments[0], known):
        yield arguments[0]
    elif name == "if":
        condition = signs(arguments[0], known)
        if condition == "+" or arguments[1] == arguments[2]:
            yield arguments[1]
        elif "+" not in condition:
            yield arguments[2]


def _products(a: Expression, b: Expression, known: Signs) -> Iterator[Expression]:
    if b.head == "/" and _is_nonzero(b.arguments[1], known):
        top, bottom = b.arguments
        if bottom == a:
            yield top
        elif top == _ONE or (_is_number(a) and _is_number(top)):
            yield _call("/", expanded(_call("*", a, top)), bottom)
        elif _is_number(a) and _is_number(bottom):
            yield _call("*", _folded("/", a, bottom), top)


def _quotients(a: Expression, b: Expression, known: Signs) -> Iterator[Expression]:
    if _canonical(a) == _canonical(b) or b == _ZERO:
        yield _ONE
    if b == _ONE:
        yield a
    if a.head == "*" and b in a.arguments and _is_nonzero(b, known):
        yield a.arguments[1] if a.arguments[0] == b else a.arguments[0]
    if _is_number(b) and b != _ZERO:
        yield _sum_of({term: computed("/", x, _number(b)) for term, x in _terms(a).items()})
    if b.head == "/" and _is_nonzero(b.arguments[1], known):
        top, bottom = b.arguments
        if _is_number(a) and _is_number(bottom):
            yield _call("/", _folded("*", a, bottom), top)
        elif _is_number(a) and _is_number(top) and top != _ZERO:
            yield _call("*", _folded("/", a, top), bottom)
        elif top == _ONE:
            yield _call("*", a, bottom)


def _extremes(name: str, arguments: tuple[Expression, ...], known: Signs) -> Iterator[Expression]:
    """Drops an argument, also one of a nested call of the same function, that never wins."""

    def loses(loser: Expression, winner: Expression) -> bool:
        return _at_most(*((loser, winner) if name == "max" else (winner, loser)), known)

    for one, other in (arguments, arguments[::-1]):
        if loses(one, other):
            yield other
        for inner, kept in (one.arguments, one.arguments[::-1]) if one.head == name else ():
            if loses(inner, other):
                yield _call(name, kept, other)


def _at_most(a: Expression, b: Expression, known: Signs, reach: int = 4) -> bool:
    """Whether a <= b is certain, looking through `reach` calls of `min` and `max`."""
    difference = "0"
    for term, weight in _terms(_call("-", a, b)).items():
        difference = propagated("+" if weight > 0 else "-", difference, signs(term, known))
    if "+" not in difference:
        return True
    if reach and a.head in ("min", "max"):
        enough = any if a.head == "min" else all
        if enough(_at_most(part, b, known, reach - 1) for part in a.arguments):
            return True
    if reach and b.head in ("min", "max"):
        enough = any if b.head == "max" else all
        return enough(_at_most(a, part, known, reach - 1) for part in b.arguments)
    return False


def _terms(expression: Expression) -> _Terms:
    """The expression as a sum, with like terms collected and cancelled."""
    terms: dict[Expression, tuple[Expression, float]] = {}
    waiting = [(expression, 1.0)]
    while waiting:
        node, weight = waiting.pop()
        if node.head in ("+", "-") and node.arguments:
            left, right = node.arguments
            waiting += [(right, weight if node.head == "+" else -weight), (left, weight)]
        elif node.head == "neg":
            waiting.append((node.arguments[0], -weight))
        elif node.head == "*" and any(map(_is_number, node.arguments)):
            factor, rest = sorted(node.arguments, key=_is_number, reverse=True)
            waiting.append((rest, computed("*", weight, _number(factor))))
        else:
            if _is_number(node):
                node, weight = _ONE, computed("*", weight, _number(node))
            first, total = terms.get(_canonical(node), (node, 0.0))
            terms[_canonical(node)] = first, computed("+", total, weight) if total else weight
    return {term: weight for term, weight in terms.values() if weight}


def _sum_of(terms: _Terms) -> Expression:
    def times(weight: float, term: Expression) -> Expression:
        if term == _ONE:
            return Expression(weight)
        return term if weight == 1 else _call("*", Expression(weight), term)

    # A leading term with a coefficient, or a number, can take a minus sign for nothing.
    ordered = sorted(terms.items(), key=lambda t: (t[1] < 0, t[1] == -1 and t[0] != _ONE))
    total = times(ordered[0][1], ordered[0][0]) if ordered else _ZERO
    for term, weight in ordered[1:]:
        total = _call("+" if weight > 0 else "-", total, times(abs(weight), term))
    return total


def _canonical(expression: Expression) -> Expression:
    """One form for the expressions that differ in the order of commuting arguments."""

    def combine(node: Expression, parts: list[Expression]) -> Expression:
        commutes = node.head in ("+", "*", "max", "min")
        return Expression(node.head, tuple(sorted(parts, key=hash) if commutes else parts))

    return expression.fold(combine)


def _call(name: str, *arguments: Expression) -> Expression:
    return Expression(name, arguments)


def _folded(name: str, a: Expression, b: Expression) -> Expression:
    return Expression(computed(name, _number(a), _number(b)))


def _is_number(expression: Expression) -> bool:
    return not isinstance(expression.head, str)


def _number(expression: Expression) -> float:
    return float(expression.head)


def _is_nonzero(expression: Expression, known: Signs) -> bool:
    return "0" not in signs(expression, known)


def _is_finite(expression: Expression) -> bool:
    return all(math.isfinite(_number(n)) for n, _ in expression.nodes() if _is_number(n))
