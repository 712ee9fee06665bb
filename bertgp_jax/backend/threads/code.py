"""Arrays as C expressions, and the lines of C that store them.

An array is a function from a flat index to an expression. Slices, reshapes and element-wise steps
therefore cost nothing until something reads them.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

Index = int | str
"""A number where it is known while printing, and otherwise C text."""
Shape = jax.ShapeDtypeStruct

_TYPES = {"bool": "bool", "float32": "float", "float64": "double"}
for _bits, _name in {8: "char", 16: "short", 32: "int", 64: "long long"}.items():
    _TYPES |= {f"int{_bits}": f"signed {_name}", f"uint{_bits}": f"unsigned {_name}"}
_UNROLLED = 32
"""A loop of up to this length is written out, so that small arrays can stay in registers."""


class ThreadError(Exception):
    """The error for a function that cannot run as GPU threads."""


@dataclasses.dataclass(frozen=True)
class Value:
    """An array in a thread.

    Attributes:
        aval: Its shape and type.
        at: Gives the expression of the element at a flat index.
        reads: The buffers that those expressions read, and which may yet be overwritten.
        buffer: The name of its buffer, if the array is the whole of one.
        cost: How many operations an element takes.
    """

    aval: Any
    at: Callable[[Index], str]
    reads: frozenset[str] = frozenset()
    buffer: str | None = None
    cost: int = 0

    def element(self, *coordinates: Index) -> str:
        """Returns the C expression of the element at these coordinates."""
        return self.at(ravel(coordinates, self.aval.shape))


def view(aval: Any, at: Callable[[Index], str], sources: Sequence[Value], cost: int = 0) -> Value:
    """Returns an array that is not stored, but computed from `sources` wherever it is read."""
    reads = frozenset(name for source in sources for name in source.reads)
    return Value(aval, at, reads, None, cost + sum(source.cost for source in sources))


def ctype(aval: Any) -> str:
    """Returns the C type of an array's elements."""
    if str(aval.dtype) not in _TYPES:
        raise ThreadError(f"a thread has no numbers of the type {aval.dtype}")
    return _TYPES[str(aval.dtype)]


def literal(number: Any, aval: Any) -> str:
    """Prints a number as C. A float is given by its bits, so that nothing is rounded."""
    value = np.asarray(number, aval.dtype)
    if value.dtype.kind != "f":
        return f"(({ctype(aval)}){int(value) % 2**64}ull)"
    bits = value.view(f"uint{8 * value.itemsize}")
    return f"bits_<{ctype(aval)}>({literal(bits, bits)})"


def plus(*terms: Index) -> Index:
    """Adds indices, and folds those that are known numbers."""
    known = sum(term for term in terms if not isinstance(term, str))
    texts = [term for term in terms if isinstance(term, str)]
    return f"({' + '.join([*texts, *[str(known)] * bool(known)])})" if texts else known


def times(index: Index, factor: int) -> Index:
    """Multiplies an index by a constant."""
    if not isinstance(index, str):
        return index * factor
    return index if factor == 1 else f"({index} * {factor})"


def ravel(coordinates: Sequence[Index], shape: Sequence[int]) -> Index:
    """Converts coordinates to a flat index, in row-major order."""
    return plus(*(times(x, math.prod(shape[axis + 1 :])) for axis, x in enumerate(coordinates)))


def unravel(index: Index, shape: Sequence[int]) -> list[Index]:
    """Converts a flat index to coordinates, in row-major order."""

    def coordinate(axis: int) -> Index:
        size, stride = shape[axis], math.prod(shape[axis + 1 :])
        if size == 1 or not isinstance(index, str):
            return 0 if size == 1 else int(index) // stride % size
        quotient = index if stride == 1 else f"({index} / {stride}u)"
        return quotient if math.prod(shape[:axis]) == 1 else f"({quotient} % {size}u)"

    return [*map(coordinate, range(len(shape)))]


class Code:
    """The body of a kernel. `bytes` is the size of all its buffers."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.bytes, self._numbers = 0, itertools.count()

    def add(self, line: str) -> None:
        """Appends a line of C."""
        self.lines.append(line)

    def name(self) -> str:
        """Returns a new variable name."""
        return f"v{next(self._numbers)}"

    def loop(self, size: int, statement: Callable[[Index], str]) -> None:
        """Prints `statement(i)` for each `i` below `size`, unrolled if there are few."""
        if size <= _UNROLLED:
            self.lines += map(statement, range(size))
        else:
            i = self.name()
            self.add(f"for (unsigned {i} = 0; {i} < {size}u; ++{i}) {statement(i)}")

    def let(self, kind: str, expression: str) -> str:
        """Stores an expression's current value in a constant of the C type `kind`, and names it."""
        self.add(f"const {kind} {(name := self.name())} = {expression};")
        return name

    def scalar(self, value: Value) -> Value:
        """Stores an array of one element in a constant."""
        name = self.let(ctype(value.aval), value.at(0))
        return Value(value.aval, lambda i: name)

    def constant(self, array: Any, aval: Any) -> Value:
        """Prints a NumPy array as a constant table, or as one literal if its elements are equal."""
        entries = [literal(number, aval) for number in np.ravel(array)]
        if len(set(entries)) < 2:
            return Value(aval, lambda i: entries[0])
        self.add(f"const {ctype(aval)} {(name := self.name())}[] = {{{', '.join(entries)}}};")
        self.bytes += aval.size * aval.dtype.itemsize
        return Value(aval, lambda i: f"{name}[{i}]")

    def declare(self, aval: Any) -> Value:
        """Declares an uninitialised buffer of this shape and type."""
        self.add(f"{ctype(aval)} {(name := self.name())}[{max(aval.size, 1)}];")
        self.bytes += aval.size * aval.dtype.itemsize
        return Value(aval, lambda i: f"{name}[{i}]", frozenset([name]), name)

    def assign(self, target: Value, source: Value) -> None:
        """Copies each element of `source` to `target`."""
        self.loop(target.aval.size, lambda i: f"{target.at(i)} = {source.at(i)};")

    def copy(self, value: Value) -> Value:
        """Copies an array to a new buffer."""
        self.assign(target := self.declare(value.aval), value)
        return target
