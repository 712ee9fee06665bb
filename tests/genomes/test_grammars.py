"""Grammars in BNF. Regular expressions on the s-expressions say what is inside one."""

import re

import jax
import numpy as np
import pytest

import bertgp_jax
from bertgp_jax import InputError
from bertgp_jax.backend.batching import rows
from bertgp_jax.genomes.maths import FORMULA_FUNCTIONS
from bertgp_jax.genomes.parsing import read
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Vocabulary
from bertgp_jax.genomes.tree import Trees, bnf
from bertgp_jax.runs.config.setup import resolve
from tests.own import EXAMPLES, packing

FUNCTIONS = tuple(FORMULA_FUNCTIONS.values())
CLEAN = "<s> ::= <t> | <t> + <s>\n<t> ::= <const> * <p> | sin(2 * a)\n<p> ::= <var> | <p> / b\n"


def trees_of(text, names=("a", "b")):
    terminals = [f"x{i}" if " " in name else name for i, name in enumerate(names)]
    primitives, grammar = bnf.read(
        text, terminals, FUNCTIONS, dict(zip(names, terminals, strict=True))
    )
    trees = Trees(max_nodes=25, constants=(-1, 1))
    trees.load(Vocabulary(primitives, grammar=grammar))
    return trees


def is_inside(text):
    text = text.replace("(sin (* 2 a))", "T")
    text = re.sub(r"\b[ab]\b(?!\))|(?<=\d )[ab]", "P", text)
    for pattern, name in (
        (r"\(/ P b\)", "P"),
        (r"\(\* [-\d.e]+ P\)", "T"),
        (r"\(\+ T [TS]\)", "S"),
    ):
        while re.search(pattern, text):
            text = re.sub(pattern, name, text)
    return text in ("S", "T")


def test_sampling_and_every_operator_stay_inside_under_jit():
    trees, keys = trees_of(CLEAN), jax.random.split(jax.random.key(0), 60)
    parents, met = jax.jit(jax.vmap(trees.sample))(keys), set()
    for name, operator in trees.operators().items():
        children = jax.jit(jax.vmap(operator))(keys, parents, rows(parents, slice(None, None, -1)))
        texts = [
            [str(trees.expressions(rows(jax.device_get(x), i))[0]) for i in range(60)]
            for x in (parents, children)
        ]
        assert all(map(is_inside, texts[0] + texts[1])), name
        assert sum(a != b for a, b in zip(*texts, strict=True)) >= 5, name
        parents, met = children, met | {*texts[1]}
    assert len(met) > 100 and not is_inside("(+ (+ (* 1 a) (* 1 a)) (* 1 b))")
    rules = [(read(trees.primitives, text),) for text in sorted(met)]
    again = jax.device_get(trees.encode(rules))
    assert all(trees.is_valid(rows(again, i)) for i in range(len(rules)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" | ", "  # or\n\t| "),
        CLEAN.replace(" | ", " |\n"),
        CLEAN.replace("::=", "::=\n |"),
        CLEAN.replace(" + ", ' "+" ').replace("sin(", "'SIN(' ").replace(" * ", " × "),
        "s → t\ns → t + s\nt -> <const> * p | sin(2 * a)\np := <var> | p / B",
        CLEAN.replace(" + ", " <op> ").replace("sin", "<f>") + "<op> ::= +\n<f> ::= sin",
    ],
)
def test_other_spellings_give_the_same_grammar(text):
    ours, theirs = (vars(trees_of(each).space.grammar) for each in (text, CLEAN))
    for name, table in theirs.items():
        np.testing.assert_array_equal(ours[name], table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rule"),
        ("<s> ::= a\n<t> = b", "line 2: expected a rule"),
        ("<s> ::= a | <t>\n\n<t> ::= <t> + a", "line 3: <t> never ends"),
        ("<s> ::= <t>\n<t> ::= <s>", "line 2: <t> never ends"),
        ("<s> ::= <term>\n<tern> ::= a", "line 1: unknown rule '<term>' .did you mean '<tern>'"),
        ("<s> ::= <f>(<s>) | a\n<f> ::= sin | psqrt", "line 2: unknown function 'psqrt'"),
        ("<s> ::= a\n | c", "line 2: unknown input 'c'"),
        ("<s> ::= a | | b", "line 1: <s> has an empty alternative"),
        ("<s> ::= sinh(a)", "line 1: unknown function 'sinh'"),
        ("<s> ::= max(a)", "line 1: 'max' takes 2 arguments"),
        ("<s> ::= a +", "line 1: expected a formula"),
        ("<s> ::= a ^ 2", "line 1: .*write a power as a product"),
        ("<s> ::= 1e99 * a", "line 1: the number 1e.99 is too large"),
        ("<s> ::= a" + " <o> a" * 30 + "\n<o> ::= + | -", "line 1: .*2,000 alternatives"),
        ("<s> ::= " + "|".join(f"a + {k}" for k in range(600)), "too large"),
        ("#" * 100_001, "100,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_grammar_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        trees_of(text)


def test_the_dimensional_example_joins_only_like_with_like():
    names = "pt_lepton", "pt_tau", "phi_lepton", "phi_tau"
    trees, words = (
        trees_of((EXAMPLES / "higgs.bnf").read_text(), names),
        Primitives(names, FUNCTIONS),
    )
    assert trees.holds(read(words, "sqrt(pt_lepton * pt_tau * cos(phi_lepton - phi_tau))"))
    assert not any(trees.holds(read(words, x)) for x in ("pt_tau + phi_tau", "cos(pt_tau)"))
    assert trees_of("<s> ::= `top speed` * a", ("a", "top speed")).holds(
        read(Primitives(("a", "x1")), "x1 * a")
    )


def test_a_run_records_its_grammars_text_and_needs_room_for_it(tmp_path):
    (path := tmp_path / "g.bnf").write_text("<s> ::= PT + <var> * <var>", "utf-8-sig")
    config = resolve(bertgp_jax.get_config("gp", {"trees.grammar": path})).config
    assert config.trees.grammar == "<s> ::= PT + <var> * <var>"
    with pytest.raises(InputError, match="depth 3 and 5 nodes"):
        resolve(bertgp_jax.get_config("gp", {"trees.grammar": path, "trees.max_nodes": 4}))


@pytest.mark.slow
def test_a_search_in_a_grammar_keeps_the_contract():
    bertgp_jax.check_contract(packing(trees__grammar="rational", trees__max_nodes=15))
