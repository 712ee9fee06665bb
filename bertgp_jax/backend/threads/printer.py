"""Prints a jaxpr as the body of a kernel: its loops, its branches and its buffers.

An update is made in place where its operand is a buffer that this block owns. Whatever must still
read the old contents is copied first.
"""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from bertgp_jax.backend.threads.arithmetic import formula
from bertgp_jax.backend.threads.arrays import IN_PLACE, RULES, window
from bertgp_jax.backend.threads.code import Code, Index, Shape, ThreadError, Value, unravel, view
from bertgp_jax.backend.threads.steps import Slot, Step, flattened

_RECOMPUTED = 2
"""An array that costs more than this, and is read by several steps, is stored."""


def block(code: Code, jaxpr: Any, arguments: list[Value], owned: Iterable[Any] = ()) -> list[Value]:
    """Prints a jaxpr, which may overwrite the `owned` buffers, and gives its results."""
    inputs = [Slot(value.aval) for value in arguments]
    steps, results = flattened(jaxpr, inputs)
    values, mine = dict(zip(inputs, arguments, strict=True)), set(owned)
    readers = collections.Counter(slot for step in steps for slot in step.inputs)

    def read(slot: Slot) -> Value:
        return values[slot] if slot in values else code.constant(slot.constant, slot.aval)

    def writable(step: Step, position: int) -> Value:
        """Returns an input of the step as a buffer that nothing else will read."""
        value = read(step.inputs[position])
        needed = step.live.union(x for k, x in enumerate(step.inputs) if k != position)
        if value.buffer not in mine or step.inputs[position] in needed:
            return code.copy(value)
        for slot in [x for x in values if x in needed and value.buffer in values[x].reads]:
            values[slot] = code.copy(values[slot])
        return value

    for step in steps:
        targets = {position: writable(step, position) for position in _overwritten(step)}
        given = [targets.get(position) or read(x) for position, x in enumerate(step.inputs)]
        for slot, value in zip(step.outputs, _print(code, step, given), strict=True):
            if slot.aval.size == 1:
                value = code.scalar(value)
            elif value.cost > _RECOMPUTED and readers[slot] > 1:
                value = code.copy(value)
            if value.buffer and all(value.buffer != read_only.buffer for read_only in arguments):
                mine.add(value.buffer)
            values[slot] = value
    return [*map(read, results)]


def _overwritten(step: Step) -> range:
    """The places of the inputs that become outputs."""
    if step.name == "while":
        return range(len(step.inputs) - len(step.outputs), len(step.inputs))
    if step.name != "scan":
        return range(step.name in IN_PLACE)
    if "num_consts" in step.params:  # before jax 0.11
        first, count = step.params["num_consts"], step.params["num_carry"]
    else:
        first, count, _ = map(len, step.params["ft_in"].unpack())
    return range(first, first + count)


def _print(code: Code, step: Step, inputs: list[Value]) -> Sequence[Value]:
    name, params, out = step.name, step.params, step.outputs[0].aval
    if name in _SEVERAL_OUTPUTS:
        return _SEVERAL_OUTPUTS[name](code, step, inputs)
    if name in RULES:
        return [RULES[name](code, out, *inputs, **params)]
    plain = hasattr(out.dtype, "kind")  # unlike a random key
    if not (text := plain and formula(name, params, [x.aval for x in inputs], out)):
        raise ThreadError(f"a thread cannot do JAX's {name!r}")

    def broadcast(x: Value, i: Index) -> str:
        if x.aval.shape == out.shape:
            return x.at(i)
        pairs = zip(unravel(i, out.shape), x.aval.shape, strict=False)
        return x.element(*(0 if size == 1 else at for at, size in pairs))

    return [view(out, lambda i: text.format(*(broadcast(x, i) for x in inputs)), inputs, 1)]


def _split(code: Code, step: Step, inputs: list[Value]) -> list[Value]:
    """Prints `split` and `unstack`."""
    (whole,), axis = inputs, step.params["axis"]
    sizes = [*map(int, step.params.get("sizes", [1] * len(step.outputs)))]

    def part(slot: Slot, first: int, size: int) -> Value:
        shape = [size if k == axis else n for k, n in enumerate(whole.aval.shape)]
        return window(slot.aval, whole, [first * (k == axis) for k in range(len(shape))], shape)

    return [*map(part, step.outputs, itertools.accumulate(sizes, initial=0), sizes)]


def _cond(code: Code, step: Step, inputs: list[Value]) -> list[Value]:
    targets, branches = [code.declare(slot.aval) for slot in step.outputs], step.params["branches"]
    for k, branch in enumerate(branches):
        test = f"if ({inputs[0].at(0)} == {k}) " if k + 1 < len(branches) else ""
        code.add(f"{'else ' if k else ''}{test}{{")
        for target, result in zip(targets, block(code, branch, inputs[1:]), strict=True):
            code.assign(target, result)
        code.add("}")
    return targets


def _while(code: Code, step: Step, inputs: list[Value]) -> list[Value]:
    split, first = step.params["cond_nconsts"], _overwritten(step).start
    code.add("while (true) {")
    (going,) = block(code, step.params["cond_jaxpr"], inputs[:split] + inputs[first:])
    code.add(f"if (!{going.at(0)}) break;")
    _iteration(code, step.params["body_jaxpr"], inputs[split:first], inputs[first:], [])
    code.add("}")
    return inputs[first:]


def _scan(code: Code, step: Step, inputs: list[Value]) -> list[Value]:
    carried, count, trip = _overwritten(step), step.params["length"], code.name()
    before, carry = inputs[: carried.start], inputs[carried.start : carried.stop]
    stacked = [code.declare(slot.aval) for slot in step.outputs[len(carry) :]]
    number = f"({count - 1} - {trip})" if step.params["reverse"] else trip

    def row(x: Value) -> Value:
        shape = x.aval.shape[1:]
        return window(Shape(shape, x.aval.dtype), x, [number, *[0] * len(shape)], (1, *shape))

    code.add(f"for (unsigned {trip} = 0; {trip} < {count}u; ++{trip}) {{")
    rows = [*map(row, inputs[carried.stop :])]
    results = _iteration(code, step.params["jaxpr"], before, carry, rows)
    for target, result in zip(stacked, results, strict=True):
        code.assign(row(target), result)
    code.add("}")
    return carry + stacked


def _iteration(
    code: Code, body: Any, before: list[Value], carry: list[Value], after: list[Value]
) -> list[Value]:
    """Prints a loop's body. Its first results become the carry, and the rest are returned."""
    buffers = [value.buffer for value in carry]
    held = [code.scalar(value) if value.aval.size == 1 else value for value in carry]
    results = block(code, body, [*before, *held, *after], buffers)
    for k, result in enumerate(results):
        stays = k < len(carry) and result.buffer == buffers[k]
        if not stays and result.reads.intersection(buffers):
            results[k] = code.copy(result)
    for target, result in zip(carry, results, strict=False):
        if result.buffer != target.buffer:
            code.assign(target, result)
    return results[len(carry) :]


_SEVERAL_OUTPUTS = {"split": _split, "unstack": _split, "cond": _cond}
_SEVERAL_OUTPUTS |= {"while": _while, "scan": _scan}
