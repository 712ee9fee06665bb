"""Register programs as padded arrays, and what they compute.

An instruction is `r = f(a, b)`, or `if c > d: r = f(a, b)`. An operand is a register, a terminal,
or the instruction's one constant. Register k starts with terminal k, and the result is register 0.
Axes: `N` instructions, `A` the largest arity, `R` registers, `L` the formula's padded length.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import index, put, take
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, PAD, Primitives
from bertgp_jax.genomes.tree import interpreter

ARITY = 3
"""`A`: the arity of `if`, which is always a function. A condition's two operands follow these."""


class Code(NamedTuple):
    """A program's instructions. Padding is zero in every field."""

    functions: Array  # [N] tokens
    targets: Array  # [N] registers
    operands: Array  # [N, A + 2] a leaf's token, or -1 - k for register k
    constants: Array  # [N]
    conditional: Array  # [N]

    @property
    def size(self) -> Array:
        """The number of instructions, introns included."""
        return (self.functions != PAD).sum(dtype=jnp.int32)


class Program(NamedTuple):
    """The code, and the formula that it computes as a prefix tree, which has no introns.

    So whatever reads trees can read programs: the encoder, the measures, the fitting of constants.
    """

    tokens: Array  # [L]
    values: Array  # [L]
    depths: Array  # [L]
    origins: Array  # [L] the instruction that each node comes from
    effective: Array  # [N] whether an instruction can reach the result
    code: Code


@dataclasses.dataclass(frozen=True)
class Machine:
    """The register machine that programs run on. Its functions include `if` and `-`."""

    primitives: Primitives
    registers: int
    length: int  # `L`

    def reads(self, code: Code) -> Array:
        """`[N, A + 2]` Which of its operands each instruction reads."""
        arities, slot = jnp.asarray(self.primitives.arities)[code.functions], jnp.arange(ARITY + 2)
        return jnp.where(slot < ARITY, slot < arities[:, None], code.conditional[:, None])

    def live(self, code: Code) -> tuple[Array, Array]:
        """`[N + 1, R]` The live registers before each instruction; `[N]` which are effective."""
        registers = jnp.arange(self.registers)
        read = (self.reads(code)[..., None] & (code.operands[..., None] == -1 - registers)).any(1)
        written = (code.targets[:, None] == registers) & (code.functions != PAD)[:, None]

        def back(after: Array, instruction: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
            read, written, conditional = instruction
            effective = (after & written).any()
            before = jnp.where(effective, (after & (conditional | ~written)) | read, after)
            return before, (before, effective)

        last, steps = registers == 0, (read, written, code.conditional)
        live, effective = lax.scan(back, last, steps, reverse=True)[1]
        return jnp.vstack([live, last]), effective

    def unfold(self, code: Code) -> tuple[Program, Array]:
        """Builds the `Program` of some code, and says whether its formula fits in `L` nodes."""
        tokens, arguments, root = self._graph(code)
        arities = jnp.asarray(self.primitives.arities)
        bottom = self.length * (ARITY - 1) + ARITY

        def visit(carry: tuple[Array, ...]) -> Any:
            count, nodes, waiting, top = carry  # a stack that grows downwards
            node, depth, origin = take(waiting, top)
            token = jnp.where(node < 0, -node, take(tokens, node))
            origin, arity = jnp.where(node < 0, origin, node // 3), take(arities, token)
            own = take(take(arguments, node), (jnp.arange(ARITY) + arity) % ARITY)
            entries = jnp.stack(jnp.broadcast_arrays(own, depth + 1, origin), axis=1)
            nodes = put(nodes, jnp.stack([token, depth, origin]), count)
            return count + 1, nodes, put(waiting, entries, top + 1 - ARITY), top + 1 - arity

        waiting = put(jnp.zeros((bottom, 3), jnp.int32), jnp.stack([root, 1, 0]), bottom - 1)
        start = jnp.int32(0), jnp.zeros((self.length, 3), jnp.int32), waiting, jnp.int32(bottom - 1)
        _, nodes, _, top = lax.while_loop(
            lambda carry: (carry[3] < bottom) & (carry[0] < self.length), visit, start
        )
        tokens, depths, origins = nodes.T
        values = jnp.where(tokens == CONSTANT, code.constants[origins], 0)
        return Program(tokens, values, depths, origins, self.live(code)[1], code), top == bottom

    def _graph(self, code: Code) -> tuple[Array, Array, Array]:
        """Three nodes for each instruction: its function, its condition `c - d`, and their `if`.

        Returns their `[3N]` tokens and `[3N, A]` arguments, and the root. An argument is a node's
        number, or minus a leaf's token.
        """
        number = jnp.arange(len(code.functions), dtype=jnp.int32)

        def step(held: Array, instruction: tuple[Array, ...]) -> tuple[Array, Array]:
            i, function, target, operands, _, conditional = instruction
            own = jnp.where(operands < 0, take(held, -1 - operands), -operands)
            choice = jnp.stack([3 * i + 1, 3 * i, take(held, target)])
            arguments = jnp.stack([own[:ARITY], jnp.append(own[ARITY:], 0), choice])
            now = jnp.where(function == PAD, choice[2], 3 * i + 2 * conditional)
            return put(held, now, target), arguments.astype(jnp.int32)

        held, arguments = lax.scan(step, -FIRST_TERMINAL - self._first_inputs(), (number, *code))
        kinds = code.functions, *(jnp.int32(self.primitives.names.index(x)) for x in ("-", "if"))
        tokens = jnp.stack(jnp.broadcast_arrays(*kinds), axis=1)
        return tokens.ravel(), arguments.reshape(-1, ARITY), held[0]

    def assemble(self, program: Program) -> interpreter.Program:
        """Compiles the effective instructions for the interpreter of trees.

        The interpreter's registers are the terminals, the program's registers, and three more: for
        a constant, a value and a condition.
        """
        code, terminals = program.code, len(self.primitives.terminals)
        constant, value, condition = (index(terminals + self.registers + k) for k in range(3))
        minus, choice = (self._opcode(self.primitives.names.index(x)) for x in ("-", "if"))

        def emit(i: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            rows, values, count, held = carry  # where each register's present value is
            function, target, operands, number, conditional = (take(x, i) for x in code)
            used, own = take(program.effective, i), index(terminals + target)
            leaves = jnp.where(operands == CONSTANT, constant, index(operands - FIRST_TERMINAL))
            a, b, c, left, right = jnp.where(operands < 0, take(held, -1 - operands), leaves)
            arity = take(jnp.asarray(self.primitives.arities), function)
            reads = [arity > k for k in range(ARITY)] + [conditional] * 2
            loads = (jnp.stack(reads) & (operands == CONSTANT)).any()
            steps: list[tuple[Any, ...]] = [
                (loads, 0, constant, 0, 0, 0),
                (True, self._opcode(function), jnp.where(conditional, value, own), a, b, c),
                (conditional, minus, condition, left, right, 0),
                (conditional, choice, own, condition, value, take(held, target)),
            ]
            values = put(values, number, count)
            for wanted, *row in steps:
                rows = put(rows, jnp.stack([*map(index, row)]), count)
                count += index(used & wanted)
            return rows, values, count, put(held, jnp.where(used, own, take(held, target)), target)

        room = 4 * len(code.functions)
        start = jnp.zeros((room, 2 + ARITY), jnp.uint32), jnp.zeros(room, code.constants.dtype)
        rows, values, count, held = lax.fori_loop(
            index(0), index(code.size), emit, (*start, index(0), index(self._first_inputs()))
        )
        return interpreter.Program(rows, values, count, held[0])

    def _opcode(self, token: Any) -> Any:
        return token - self.primitives.first_function + 1

    def _first_inputs(self) -> Array:
        return jnp.arange(self.registers, dtype=jnp.int32) % len(self.primitives.terminals)
