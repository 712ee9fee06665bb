"""The vocabulary of genomes: functions, terminals and their token numbers."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bertgp_jax.errors import InputError

PAD = 0
"""The token after the end of a tree."""
CONSTANT = 1
"""The token of a number, whose value is stored beside it."""
FIRST_TERMINAL = 2
"""The token of `terminals[0]`."""
MAX_ARITY = 3


class Function(NamedTuple):
    """A function that an inner node of a tree can apply.

    Attributes:
        name: How rules spell it.
        arity: Its number of arguments, from 1 to 3.
        apply: Maps `arity` arrays of one shape to another, element by element.

    >>> hypot = Function("hypot", 2, jnp.hypot)
    >>> Primitives(("x", "y"), (*ARITHMETIC, hypot)).names[-1]
    'hypot'
    """

    name: str
    arity: int
    apply: Callable[..., Array]


def protected_divide(a: Array, b: Array) -> Array:
    """Returns `a / b`, and 1 where `b` is 0."""
    return jnp.where(b == 0, 1, a / b)


def if_positive(condition: Array, then: Array, otherwise: Array) -> Array:
    """Returns `then` where `condition` is above 0, and `otherwise` elsewhere."""
    return jnp.where(condition > 0, then, otherwise)


ARITHMETIC = (
    Function("+", 2, jnp.add),
    Function("-", 2, jnp.subtract),
    Function("*", 2, jnp.multiply),
    Function("/", 2, protected_divide),
    Function("max", 2, jnp.maximum),
    Function("min", 2, jnp.minimum),
)
"""The paper's function set."""

FUNCTIONS: Mapping[str, Function] = {
    function.name: function
    for function in (
        *ARITHMETIC,
        Function("neg", 1, jnp.negative),
        Function("abs", 1, jnp.abs),
        Function("if", 3, if_positive),
    )
}
"""The functions that every task has, by name. `maths` has more."""

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[-+*/^<>=%&|]+")


@dataclasses.dataclass(frozen=True)
class Primitives:
    """The terminals and functions that trees are made of, and the token number of each.

    Tokens are numbered in this order: padding, the constant, the terminals, the functions.

    Attributes:
        terminals: Names of the inputs, in the order in which the interpreter receives them.
        functions: The inner nodes. The default is the paper's function set.

    >>> primitives = Primitives(("x", "y"))
    >>> primitives.names
    ('<pad>', '<constant>', 'x', 'y', '+', '-', '*', '/', 'max', 'min')
    >>> primitives.arities.tolist()
    [0, 0, 0, 0, 2, 2, 2, 2, 2, 2]
    """

    terminals: tuple[str, ...]
    functions: tuple[Function, ...] = ARITHMETIC

    def __post_init__(self) -> None:
        if not self.terminals or not self.functions:
            raise InputError("trees need at least one terminal and one function")
        for name, count in collections.Counter(self.names[FIRST_TERMINAL:]).items():
            if not _NAME.fullmatch(name):
                raise InputError(f"{name!r} cannot name a node: use letters, digits and '_'")
            if count > 1:
                raise InputError(f"two terminals or functions are named {name!r}")
        for function in self.functions:
            if not 1 <= function.arity <= MAX_ARITY:
                raise InputError(f"function {function.name!r} must take 1 to {MAX_ARITY} arguments")

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """Each token's name."""
        return ("<pad>", "<constant>", *self.terminals, *(f.name for f in self.functions))

    @property
    def first_function(self) -> int:
        """The token of `functions[0]`."""
        return FIRST_TERMINAL + len(self.terminals)

    @functools.cached_property
    def arities(self) -> np.ndarray:
        """Each token's number of arguments."""
        return np.array([0] * self.first_function + [f.arity for f in self.functions], np.int32)

    @property
    def max_arity(self) -> int:
        """The most arguments that any of the functions takes."""
        return max(function.arity for function in self.functions)

    def full_size(self, depth: int) -> int:
        """The most nodes that a tree of this depth can have."""
        return sum(self.max_arity**level for level in range(depth))
