import math
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.primitives import CONSTANT, Primitives
from bertgp_jax.genomes.tree import edits
from bertgp_jax.genomes.tree.sampling import TreeSpace, ramped_half_and_half
from bertgp_jax.genomes.tree.tape import backward, forward, record
from bertgp_jax.genomes.tree.text import to_expression, to_trees
from bertgp_jax.genomes.tree.tree import member
from bertgp_jax.genomes.values import evaluator
from tests import reference

PRIMITIVES = Primitives(("a", "b"), tuple(FORMULA_FUNCTIONS.values()))
PLAIN = {name: function for name, (_, function) in reference.FUNCTIONS.items()} | {
    "square": lambda x: x * x,
    "sqrt": lambda x: math.sqrt(abs(x)),
    "log": lambda x: math.log(abs(x)) if x else 0.0,
    **{name: getattr(math, name) for name in ("exp", "sin", "cos", "tanh", "tan", "atan")},
    "acos": lambda x: math.acos(max(-1, min(x, 1))),
}


def random_formula(rng, depth):
    if depth == 1 or rng.random() < 0.2:
        return Expression(rng.choice(["a", "b", rng.uniform(-2, 2)]))
    name = rng.choice(list(FORMULA_FUNCTIONS))
    parts = (random_formula(rng, depth - 1) for _ in range(FORMULA_FUNCTIONS[name].arity))
    return Expression(name, tuple(parts))


def plain(node, row, moved=None, by=0.0):
    if node.arguments:
        return PLAIN[node.head](*(plain(part, row, moved, by) for part in node.arguments))
    return row[node.head] if isinstance(node.head, str) else node.head + by * (node is moved)


def test_values_and_derivatives_equal_plain_pythons():
    rng, inputs = random.Random(0), np.random.default_rng(0).uniform(-1.5, 1.5, (2, 4))
    formulas, checked = [random_formula(rng, 4) for _ in range(150)], 0
    rows = [dict(zip("ab", row, strict=True)) for row in inputs.T.tolist()]

    def both(tree):
        tape, ones = record(PRIMITIVES, tree), jnp.ones((40, 4))
        nodes = forward(PRIMITIVES, tape, lambda i: jnp.asarray(inputs)[i], ones)
        return nodes[0], backward(PRIMITIVES, tape, nodes, ones)

    with jax.enable_x64(True):
        values, slopes = jax.device_get(jax.lax.map(both, to_trees(PRIMITIVES, formulas, 40)))
    in_numpy = evaluator(PRIMITIVES, dict(zip("ab", inputs, strict=True)))
    for formula, value, slope in zip(formulas, values, slopes, strict=True):
        expected = [plain(formula, row) for row in rows]
        assert value == pytest.approx(expected, rel=1e-4, abs=1e-5), str(formula)
        assert in_numpy(formula) == pytest.approx(expected), str(formula)
        for i, (node, _) in enumerate(formula.nodes()):
            if isinstance(node.head, float):
                ends = [[plain(formula, row, node, by) for by in (-1e-7, 1e-7)] for row in rows]
                assert slope[i] == pytest.approx(np.diff(ends)[:, 0] / 2e-7, rel=1e-3, abs=1e-4)
                checked += 1
    assert checked > 100


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_fast_sines_have_float32s_precision_or_give_up(name):
    function, x = jax.jit(FORMULA_FUNCTIONS[name].apply), np.linspace(-200, 200, 9999, dtype="f4")
    assert np.abs(function(x) - getattr(np, name)(x.astype(float))).max() < 4e-7
    assert np.isnan(function(np.float32(1e6)))


def test_small_edits_give_valid_trees_and_do_what_they_say():
    space = TreeSpace(PRIMITIVES, 6, 15, (-2.0, 2.0), leaf_chance=0.5, constant_chance=0.6)
    keys = jax.random.split(jax.random.key(0), 200)
    names = ("point_mutation", "insertion", "new_term", "hoist", "nudge")

    def family(key):
        parent = ramped_half_and_half(space, (1, 4), 1)(key)
        other = jax.random.fold_in(key, 1)
        return parent, {name: getattr(edits, name)(space)(other, parent, parent) for name in names}

    parents, children = jax.device_get(jax.lax.map(family, keys))
    leaves = (parents.tokens > 0) & (parents.tokens < PRIMITIVES.first_function)
    assert (parents.tokens == CONSTANT).sum() / leaves.sum() == pytest.approx(0.6, abs=0.07)
    for name, brood in children.items():
        old, new = (
            [to_expression(PRIMITIVES, member(b, (i, 0))) for i in range(200)]
            for b in (parents, brood)
        )
        assert all(map(space.holds, new))
        for own, rebuilt in zip(brood, to_trees(PRIMITIVES, new, 15), strict=True):
            assert np.array_equal(own[:, 0], rebuilt), name
        changed = [(a, b) for a, b in zip(old, new, strict=True) if a != b]
        growth = {np.sign(b.size - a.size) for a, b in changed}
        assert len(changed) > 80
        assert growth == {{"hoist": -1, "insertion": 1, "new_term": 1}.get(name, 0)}
        if name == "new_term":
            row = {"a": 0.3, "b": -0.7}
            assert all(plain(a, row) == plain(b, row) for a, b in changed[:40])
