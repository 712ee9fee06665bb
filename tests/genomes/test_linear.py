"""Register programs, against a plain interpreter that runs every instruction, introns too."""

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax.backend.batching import rows
from bertgp_jax.genomes.linear import Linear
from bertgp_jax.genomes.linear.listing import listing
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import CONSTANT, FUNCTIONS, Primitives
from bertgp_jax.genomes.representation import Vocabulary
from bertgp_jax.genomes.values import NUMPY_FORMS, evaluator
from bertgp_jax.runs.config.setup import resolve
from tests.own import packing

PRIMITIVES = Primitives(("a", "b"), tuple(FUNCTIONS[x] for x in ("+", "*", "max", "neg")))
INPUTS = np.random.default_rng(0).integers(-3, 4, (2, 16)).astype(np.float32)
SETTINGS = {"linear.max_instructions": 10, "linear.condition_chance": 0.3, "trees.max_nodes": 40}


@pytest.fixture(scope="module")
def bred():
    """The genome, and programs that every operator has had its turns on."""
    genome = Linear.of(bertgp_jax.get_config("gp", SETTINGS | {"trees.constants": (-1, 1)}))
    genome.load(Vocabulary(PRIMITIVES))
    operators = [*genome.operators().values()]
    operators.append(lambda key, x, y: genome.regrow(key, x, 0, 0))
    operators.append(lambda key, x, y: genome.transplant(x, 0, 0, y, 1.0 * y.depths[0]))

    def generation(parents, key):
        def child(i):
            pair = rows(parents, i), rows(parents, (i + 7) % 60)
            own = jax.random.fold_in(key, i)
            return jax.lax.switch(own_choice[i], operators, own, *pair)

        own_choice = jax.random.randint(key, (60,), 0, len(operators))
        return jax.lax.map(child, np.arange(60)), None

    keys = jax.random.split(jax.random.key(0), 60)
    evolve = jax.jit(lambda: jax.lax.scan(generation, jax.lax.map(genome.sample, keys), keys[:12]))
    return genome, jax.device_get(evolve()[0])


def plainly(genome, code):
    registers = [INPUTS[k % 2] for k in range(genome.registers)]
    for function, target, operands, constant, conditional in zip(*code, strict=True):
        if function:
            known = {CONSTANT: constant, 2: INPUTS[0], 3: INPUTS[1]}
            *given, left, right = (registers[-1 - x] if x < 0 else known[x] for x in operands)
            name, arity = genome.primitives.names[function], genome.primitives.arities[function]
            value = NUMPY_FORMS[name](*given[:arity])
            registers[target] = np.where((left > right) | ~conditional, value, registers[target])
    return np.broadcast_to(registers[0], 16)


def test_the_program_its_formula_and_its_listing_all_equal_the_plain_run(bred):
    genome, programs = bred
    run = jax.jit(lambda x: genome.execute(genome.assemble(x)[0], [*INPUTS]))
    reads = jax.jit(lambda x: genome.reads(genome.assemble(x)[0]))
    values = evaluator(genome.primitives, dict(zip("ab", INPUTS.astype(float), strict=True)))
    for each in (rows(programs, i) for i in range(60)):
        assert genome.is_valid(each)
        expected, (formula,) = plainly(genome, rows(each.code, 0)), genome.expressions(each)
        assert run(each) == pytest.approx(expected, rel=1e-4, abs=1e-5)
        assert values(formula) == pytest.approx(expected, rel=1e-4, abs=1e-5)
        assert reads(each).tolist() == [name in formula.terminals for name in "ab"]
        scope = {"neg": np.negative}
        exec("def f(a, b):\n " + listing(formula).replace("\n", "\n "), scope)
        assert [*map(scope["f"], *INPUTS.tolist())] == pytest.approx(values(formula))
    assert (programs.code.conditional & programs.effective).sum() > 10


def test_introns_are_neither_run_nor_printed(bred):
    genome, programs = bred
    assert ((programs.code.functions != 0) & ~programs.effective).sum() > 30
    lengths = jax.lax.map(lambda x: genome.assemble(x)[0].length, programs)
    for i, length in enumerate(lengths):
        own = rows(programs, (i, 0))
        inner = own.tokens >= genome.primitives.first_function
        assert {*own.origins[inner]} == {*np.flatnonzero(own.effective)}
        loads = len({*own.origins[own.tokens == CONSTANT]})
        assert length == (own.effective * (1 + 2 * own.code.conditional)).sum() + loads


def test_a_listing_computes_a_repeated_part_once():
    rule = read(
        Primitives(("a", "b"), (*FUNCTIONS.values(),)), "if(a - 2, (a + b) * (a + b), a + b)"
    )
    assert listing(rule) == "r0 = a + b\nr1 = r0 * r0\nr0 = r1 if a > 2 else r0\nreturn r0"


@pytest.mark.slow
def test_it_keeps_the_contract_with_the_surrogate_and_guidance():
    guided = {"genome": "linear", "screening__surrogate": "knn", "guidance__utilisation": 0.5}
    bertgp_jax.check_contract(packing(**guided, guidance__scores="random"), lowering=False)
    _, _, recipe, methods = resolve(packing(**guided, batching="vmap"))
    algorithm, key = bertgp_jax.algorithm_of(recipe), jax.random.key(0)
    traced = jax.jit(algorithm.step).trace(key, jax.eval_shape(algorithm.init, key))
    assert "encoder" in methods and traced.lower(lowering_platforms=("cuda", "tpu"))
