"""The signs that an expression can take, from those that its terminals can.

A set of signs is text, such as "0+". Each function's table follows from trying it on a small and
a large number of each sign, so `0 / 0` is positive, as it is in the simulator.
"""

import functools
import itertools
from collections.abc import Mapping

import numpy as np

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.values import NUMPY_FORMS

ANY = "-0+"
_EXAMPLES = {"-": (-2.0, -1.0), "0": (0.0,), "+": (1.0, 2.0)}


def signs(expression: Expression, terminals: Mapping[str, str]) -> str:
    """The signs that an expression can take, given each terminal's. An unlisted one has any."""

    def combine(node: Expression, parts: list[str]) -> str:
        if not isinstance(node.head, str):
            return _sign(node.head)
        if not parts:
            return terminals.get(node.head, ANY)
        result = propagated(node.head, *parts)
        is_square = node.head == "*" and node.arguments[0] == node.arguments[1]
        return result.replace("-", "") if is_square else result

    return expression.fold(combine)


@functools.cache
def propagated(function: str, *arguments: str) -> str:
    """The signs that a function's value can take, given those of each argument."""
    if function not in NUMPY_FORMS:
        return ANY
    examples = ([x for sign in given for x in _EXAMPLES[sign]] for given in arguments)
    with np.errstate(all="ignore"):
        found = {_sign(NUMPY_FORMS[function](*case)) for case in itertools.product(*examples)}
    return "".join(sign for sign in ANY if sign in found)


def _sign(value: float) -> str:
    return "+" if value > 0 else "-" if value < 0 else "0"
