"""JAX's primitives that move, gather and reduce elements.

A rule takes the kernel's code, the output's shape, the inputs and the primitive's parameters.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from bertgp_jax.backend.threads.arithmetic import formula
from bertgp_jax.backend.threads.code import (
    Code,
    Index,
    Value,
    ctype,
    literal,
    plus,
    times,
    unravel,
    view,
)

_COMBINED_BY = {"sum": "add", "prod": "mul"} | {x: x for x in ("min", "max", "and", "or")}


def _moved(out: Any, x: Value, source: Callable[[list[Index]], Sequence[Index]]) -> Value:
    """Rearranges an array. `source` maps the output's coordinates to the input's."""
    return view(out, lambda i: x.element(*source(unravel(i, out.shape))), [x])


def window(out: Any, x: Value, start: Sequence[Index], shape: Sequence[int]) -> Value:
    """Returns a view of the block of `x` that has this `start` and `shape`.

    `out` is the view's shape and type, and may differ from `shape` by axes of length 1.
    """
    return view(out, lambda i: x.element(*map(plus, start, unravel(i, shape))), [x])


def _iota(code: Code, out: Any, *, dimension: int, **_: Any) -> Value:
    return view(out, lambda i: f"(({ctype(out)}){unravel(i, out.shape)[dimension]})", [])


def _reshape(code: Code, out: Any, x: Value, **_: Any) -> Value:
    return dataclasses.replace(x, aval=out)


def _reordered(code: Code, out: Any, x: Value, *, dimensions: Any, **_: Any) -> Value:
    if dimensions is not None:
        shape = tuple(x.aval.shape[axis] for axis in dimensions)
        x = _transpose(code, out.update(shape=shape), x, permutation=dimensions)
    return _reshape(code, out, x)


def _transpose(code: Code, out: Any, x: Value, *, permutation: Sequence[int]) -> Value:
    return _moved(out, x, lambda at: [at[permutation.index(axis)] for axis in range(out.ndim)])


def _broadcast(code: Code, out: Any, x: Value, *, broadcast_dimensions: Any, **_: Any) -> Value:
    axes = list(zip(broadcast_dimensions, x.aval.shape, strict=True))
    return _moved(out, x, lambda at: [0 if size == 1 else at[axis] for axis, size in axes])


def _reverse(code: Code, out: Any, x: Value, *, dimensions: Sequence[int]) -> Value:
    def mirrored(axis: int, i: Index) -> Index:
        return plus(out.shape[axis] - 1, times(i, -1)) if axis in dimensions else i

    return _moved(out, x, lambda at: [*map(mirrored, itertools.count(), at)])


def _slice(code: Code, out: Any, x: Value, *, start_indices: Any, strides: Any, **_: Any) -> Value:
    steps = strides or [1] * out.ndim
    return _moved(out, x, lambda at: [*map(plus, map(int, start_indices), map(times, at, steps))])


def _starts(code: Code, indices: Sequence[Value], whole: Any, part: Any) -> list[Index]:
    """Clips start indices, so that the part lies inside the whole."""
    return [
        0 if n == m else code.let("unsigned", f"clip_({index.at(0)}, {n - m}u)")
        for index, n, m in zip(indices, whole.shape, part.shape, strict=True)
    ]


def _dynamic_slice(code: Code, out: Any, x: Value, *indices: Value, **_: Any) -> Value:
    return window(out, x, _starts(code, indices, x.aval, out), out.shape)


def _update(code: Code, out: Any, target: Value, update: Value, *indices: Value) -> Value:
    start = _starts(code, indices, out, update.aval)
    code.assign(window(update.aval, target, start, update.aval.shape), update)
    return target


def _join(code: Code, out: Any, *parts: Value, dimension: int = 0, axis: int = 0) -> Value:
    """Prints `concatenate` and `stack`."""
    target, along, start = code.declare(out), dimension or axis, [0] * out.ndim
    for part in parts:
        shape = list(out.shape)
        shape[along] = part.aval.shape[along] if part.aval.ndim == out.ndim else 1
        code.assign(window(part.aval, target, start, shape), part)
        start[along] += shape[along]
    return target


def _pad(code: Code, out: Any, x: Value, fill: Value, *, padding_config: Any) -> Value:
    target = code.copy(view(out, lambda i: fill.at(0), [fill]))

    def place(i: Index) -> str:
        pairs = zip(unravel(i, x.aval.shape), padding_config, strict=True)
        at = [plus(int(low), times(k, int(gap) + 1)) for k, (low, _, gap) in pairs]
        inside = " && ".join(f"within_({k}, {n - 1}u)" for k, n in zip(at, out.shape, strict=True))
        return f"if ({inside or 1}) {target.element(*at)} = {x.at(i)};"

    code.loop(x.aval.size if out.size else 0, place)
    return target


def _indexed(
    whole: Value, indices: Value, part: Any, i: Index, numbers: Any, sizes: Sequence[int]
) -> tuple[str, str]:
    """The element of `whole` that element `i` of a gather's or a scatter's `part` stands for.

    Also gives the condition that its indices were within bounds before they were clipped.
    """
    window_axes, collapsed, index_map, batching, index_batching = numbers
    coordinates = unravel(i, part.shape)
    batch = [x for axis, x in enumerate(coordinates) if axis not in window_axes]
    offsets = (coordinates[axis] for axis in window_axes)
    at = [0 if k in (*collapsed, *batching) else next(offsets) for k in range(whole.aval.ndim)]
    for axis, source in zip(batching, index_batching, strict=True):
        at[axis] = batch[source]
    conditions = []
    for k, axis in enumerate(index_map):
        index, top = indices.element(*batch, k), whole.aval.shape[axis] - sizes[axis]
        at[axis] = plus(at[axis], f"clip_({index}, {top}u)")
        conditions.append(f"within_({index}, {top}u)")
    return whole.element(*at), " && ".join(conditions) or "true"


def _gather(code: Code, out: Any, x: Value, indices: Value, **params: Any) -> Value:
    def at(i: Index) -> str:
        layout = params["dimension_numbers"], params["slice_sizes"]
        element, inside = _indexed(x, indices, out, i, *layout)
        if params["mode"].name != "FILL_OR_DROP":
            return element
        return f"({inside} ? {element} : {literal(params['fill_value'], out)})"

    return view(out, at, [x, indices], 1)


def _scatter(
    how: str, code: Code, out: Any, target: Value, indices: Value, updates: Value, **params: Any
) -> Value:
    numbers = window_axes, inserted, _, batching, _ = params["dimension_numbers"]
    widths = (updates.aval.shape[axis] for axis in window_axes)
    sizes = [1 if axis in (*inserted, *batching) else next(widths) for axis in range(out.ndim)]
    combine = formula(how, {}, [out, out], out) or "{1}"

    def place(i: Index) -> str:
        element, inside = _indexed(target, indices, updates.aval, i, numbers, sizes)
        guard = "" if params["mode"].name == "CLIP" else f"if ({inside}) "
        return f"{guard}{element} = {combine.format(element, updates.at(i))};"

    code.loop(updates.aval.size, place)
    return target


def _lines(x: Value, axes: Sequence[int]) -> tuple[int, int, Callable[[Index, Index], str]]:
    """How many lines run along these axes, their length, and an element by line and place."""
    shape = x.aval.shape
    order = [*(axis for axis in range(len(shape)) if axis not in axes), *sorted(axes)]
    kept, along = (
        [shape[axis] for axis in order if (axis in axes) == chosen] for chosen in (False, True)
    )

    def element(line: Index, place: Index) -> str:
        at = dict(zip(order, (*unravel(line, kept), *unravel(place, along)), strict=True))
        return x.element(*(at[axis] for axis in sorted(at)))

    return math.prod(kept), math.prod(along), element


def _along(code: Code, count: int, length: int, step: Callable[[Index, Index], str]) -> None:
    """Prints a statement for each place of each line but the first place."""
    shape = count, length - 1
    code.loop(math.prod(shape), lambda i: step(*map(plus, unravel(i, shape), (0, 1))))


def _reduce(how: str, code: Code, out: Any, x: Value, *, axes: Sequence[int], **_: Any) -> Value:
    count, length, at = _lines(x, axes)
    if not length:
        return code.constant(int(how in ("mul", "and")), out)
    total = code.copy(view(out, lambda line: at(line, 0), [x]))
    combine = str(formula(how, {}, [out, out], out)).format
    _along(code, count, length, lambda k, j: f"{total.at(k)} = {combine(total.at(k), at(k, j))};")
    return total


def _cumulative(how: str, code: Code, out: Any, x: Value, *, axis: int, reverse: bool) -> Value:
    def turned(value: Value) -> Value:
        return _reverse(code, out, value, dimensions=[axis] * reverse)

    count, length, at = _lines(turned(total := code.copy(x)), [axis])
    combine = str(formula(how, {}, [out, out], out)).format
    _along(
        code, count, length, lambda k, j: f"{at(k, j)} = {combine(at(k, plus(j, -1)), at(k, j))};"
    )
    return total


def _position(better: str, code: Code, out: Any, x: Value, *, axes: Any, **_: Any) -> Value:
    """Prints `argmin` and `argmax`: the position of the first extreme element, or the first NaN."""
    count, length, at = _lines(x, axes)
    place = code.copy(code.constant(0, out))
    best = code.copy(view(out.update(dtype=x.aval.dtype), lambda line: at(line, 0), [x]))

    def step(k: Index, j: Index) -> str:
        old = best.at(k)
        wins = f"new_ {better} {old} || (new_ != new_ && {old} == {old})"
        return f"{{ const auto new_ = {at(k, j)}; if ({wins}) {old} = new_, {place.at(k)} = {j}; }}"

    _along(code, count, length, step)
    return place


_SCATTERS = {"scatter": "", **{f"scatter-{x}": x for x in ("add", "sub", "mul", "min", "max")}}
RULES: dict[str, Callable[..., Value]] = {
    "iota": _iota,
    "reshape": _reordered,
    "squeeze": _reshape,
    "transpose": _transpose,
    "broadcast_in_dim": _broadcast,
    "rev": _reverse,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _update,
    "concatenate": _join,
    "stack": _join,
    "pad": _pad,
    "gather": _gather,
    "argmin": functools.partial(_position, "<"),
    "argmax": functools.partial(_position, ">"),
    **{name: functools.partial(_scatter, how) for name, how in _SCATTERS.items()},
    **{f"reduce_{name}": functools.partial(_reduce, how) for name, how in _COMBINED_BY.items()},
    **{f"cum{name}": functools.partial(_cumulative, how) for name, how in _COMBINED_BY.items()},
}
IN_PLACE = ("dynamic_update_slice", *_SCATTERS)
"""The primitives that overwrite their first input."""
