"""A function of an index as a whole kernel, for CUDA and for a host's C++ compiler alike."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bertgp_jax.backend.threads.code import Code, Shape, ThreadError, Value, ctype, plus
from bertgp_jax.backend.threads.printer import block

MAX_BYTES = 64_000
"""The limit on one thread's arrays. A GPU reserves them for each of some 270,000 threads."""

_FRAME = """{prelude}
#ifdef __CUDACC__
extern "C" __global__ void kernel({parameters}) {{
const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
if (index < {count}u) {{
#else
extern "C" void kernel({parameters}) {{
for (unsigned index = 0; index < {count}u; ++index) {{
#endif
{body}
}}
}}
"""


class Kernel(NamedTuple):
    """A kernel of `count` threads. It takes a pointer to each operand, then to each result."""

    source: str
    count: int  # type: ignore[assignment]
    operands: list[Array]
    results: Any  # a pytree of shapes, with the threads on their first axis


def kernel_of(function: Callable[..., Any], count: int, shared: Sequence[Any]) -> Kernel:
    """Prints `function(index, *shared)` as a kernel. What it closes over becomes an operand too."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(jnp.uint32(0), *shared)
    operands = [*map(jnp.asarray, (*closed.consts, *jax.tree.leaves(shared)))]
    if any(x.size >= 2**31 for x in operands) or count >= 2**31:
        raise ThreadError("the batch is too large for a kernel's indices")
    inputs = [_array(f"in{k}", x) for k, x in enumerate(operands)]
    inputs.insert(len(closed.consts), Value(Shape((), jnp.uint32), lambda i: "index"))
    code = Code()
    for k, result in enumerate(block(code, closed, inputs)):
        code.assign(_array(f"out{k}", result.aval, f"(u64)index * {result.aval.size}"), result)
    if code.bytes > MAX_BYTES:
        raise ThreadError(f"a thread would need {code.bytes:,} bytes; the limit is {MAX_BYTES:,}")
    parameters = [f"const {ctype(x)}* __restrict__ in{k}" for k, x in enumerate(operands)]
    parameters += [f"{ctype(x)}* __restrict__ out{k}" for k, x in enumerate(closed.out_avals)]
    source = _FRAME.format(
        prelude=Path(__file__).with_name("prelude.h").read_text(),
        parameters=", ".join(parameters),
        count=count,
        body="\n".join(code.lines),
    )
    results = jax.tree.map(lambda x: Shape((count, *x.shape), x.dtype), shapes)
    return Kernel(source, count, operands, results)


def _array(name: str, like: Any, start: int | str = 0) -> Value:
    return Value(Shape(like.shape, like.dtype), lambda i: f"{name}[{plus(start, i)}]")
