"""Reads a grammar in Backus-Naur form, whose alternatives are formulas; see docs/grammars.md.

An alternative becomes a production for each of its nodes, with an unnamed type for each inner
part. One that only names another rule takes over that rule's productions.
"""

import collections
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Expression
from bertgp_jax.genomes.primitives import CONSTANT, FIRST_TERMINAL, Function, Primitives
from bertgp_jax.genomes.tree.grammar import Grammar, Production, grammar_of

MAX_CHARACTERS, MAX_ALTERNATIVES, MAX_TYPES, MAX_TABLE = 100_000, 2000, 500, 1_000_000
ARROW = re.compile(r"::=|:=|->|→")
_WORDS = r"""<[^<>|]+>|`[^`]+`|"[^"]*"|'[^']*'|#.*|[\d.]+(?:[eE][-+]?\d+)?|\w+|\*\*|\S"""
_HEAD = re.compile(rf"\s*(<[^<>|]+>|\w+)\s*(?:{ARROW.pattern})(.*)")
_BUILT_IN = ("const", "var")


class _Alternative(NamedTuple):
    line: int
    words: tuple[str, ...]  # a rule's name is in angle brackets

    def fail(self, cause: object) -> InputError:
        return InputError(f"line {self.line}: {cause}")


def read(
    text: str, terminals: Sequence[str], functions: Sequence[Function], names: Mapping[str, str]
) -> tuple[Primitives, Grammar]:
    """Parses a grammar, and returns it with the terminals and the functions that it uses.

    Args:
        text: The grammar. Its first rule is the start.
        terminals: The terminals that `<var>` stands for.
        functions: The functions that the grammar may use.
        names: The terminals, by what the text may call them.

    Raises:
        InputError: With the cause and the number of the line.
    """
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a grammar may have {MAX_CHARACTERS:,} characters at most")
    rules = _inline_operators(_rules(text.translate(parsing.TYPOGRAPHY), names), functions)
    forms = {
        name: [_formula(each, rules, functions, names) for each in own]
        for name, own in rules.items()
    }
    forms.setdefault("<var>", [*map(Expression, terminals)])
    forms.setdefault("<const>", [Expression("<constant>")])
    _check_termination(forms, rules)
    heads = {node.head for own in forms.values() for form in own for node, _ in form.nodes()}
    used = tuple(each for each in functions if each.name in heads) or tuple(functions[:1])
    primitives = Primitives(tuple(terminals), used)
    productions, count = _productions(primitives, forms)
    widest = max(collections.Counter(each.result for each in productions).values())
    if count > MAX_TYPES or count * widest > MAX_TABLE:
        raise InputError(
            f"it is too large: {count:,} rules and inner parts (at most {MAX_TYPES}), times "
            f"{widest:,} ways to write one (at most {MAX_TABLE:,})"
        )
    return primitives, grammar_of(primitives, productions, [True] + [False] * (count - 1), True)


def _rules(text: str, names: Mapping[str, str]) -> dict[str, list[_Alternative]]:
    """Splits the text into each rule's alternatives.

    A line without an arrow continues the rule above, and a repeated name adds to its rule.
    """

    def words(text: str) -> Iterator[str]:
        for word in re.findall(_WORDS, text):
            if len(word) > 1 and word[0] in "`\"'":
                yield from [word[1:-1]] if word[1:-1] in names else words(word[1:-1])
            elif not word.startswith("#"):
                yield word

    blocks: list[tuple[str, list[tuple[int, str]]]] = []
    for number, line in enumerate(text.splitlines(), start=1):
        if head := _HEAD.match(line):
            blocks.append((f"<{head[1].strip('<>')}>", []))
        own = [*words(head[2] if head else line)]
        if own and not (head or (blocks and "|" in (own[0], blocks[-1][1][-1][1]))):
            raise InputError(f"line {number}: expected a rule, such as <e> ::= <e> + <var> | <var>")
        if blocks:
            blocks[-1][1].extend((number, word) for word in (["|"] if head else []) + own)
    if not blocks:
        raise InputError("it has no rule, such as <e> ::= <e> + <var> | <var>")
    rules: dict[str, list[_Alternative]] = {name: [] for name, _ in blocks}
    for name, placed in blocks:
        bars = [i for i, (_, word) in enumerate(placed) if word == "|"]
        for start, end in itertools.pairwise([*bars, len(placed)]):
            if not (own := [word for _, word in placed[start + 1 : end]]):
                if start == 0 and end < len(placed):  # a bar before the first alternative too
                    continue
                raise InputError(f"line {placed[start][0]}: {name} has an empty alternative")
            if name not in text:  # in a grammar without angle brackets
                own = [f"<{x}>" if f"<{x}>" in rules and x not in names else x for x in own]
            rules[name].append(_Alternative(placed[start + 1][0], tuple(own)))
    return rules


def _inline_operators(
    rules: dict[str, list[_Alternative]], functions: Sequence[Function]
) -> dict[str, list[_Alternative]]:
    """Inlines the rules that only list operators or functions, such as `<op> ::= + | -`."""
    known = {name.casefold() for name in (*(f.name for f in functions), *parsing.FUNCTION_ALIASES)}
    lists = {
        name: [each.words[0] for each in own]
        for name, own in [*rules.items()][1:]
        if all(len(each.words) == 1 and each.words[0].casefold() in known for each in own)
    }
    called = {
        x
        for own in rules.values()
        for each in own
        for x, after in itertools.pairwise(each.words)
        if after == "("
    }
    for each in (each for name in rules if name in called - lists.keys() for each in rules[name]):
        if len(each.words) == 1 and each.words[0].casefold() not in known:
            raise each.fail(unknown("function", each.words[0], (f.name for f in functions)))
    spelled, count = {name: list[_Alternative]() for name in rules if name not in lists}, 0
    for name, own in spelled.items():
        for each in rules[name]:
            options = [lists.get(word, [word]) for word in each.words]
            if (count := count + math.prod(map(len, options))) > MAX_ALTERNATIVES:
                raise each.fail(f"a grammar may have {MAX_ALTERNATIVES:,} alternatives at most")
            own += [each._replace(words=words) for words in itertools.product(*options)]
    return spelled


def _formula(
    alternative: _Alternative,
    rules: Mapping[str, object],
    functions: Sequence[Function],
    names: Mapping[str, str],
) -> Expression:
    """Parses an alternative into a tree whose leaves are terminals, numbers and rules' names."""
    known = {name.casefold(): x for name, x in names.items()} | dict(names)
    known |= {name: name for name in (*rules, *(f"<{name}>" for name in _BUILT_IN))}
    leaves, words = {"_": ""}, list(alternative.words)
    for i, (word, following) in enumerate(itertools.pairwise([*words, ""])):
        if following != "(" and (leaf := known.get(word) or known.get(word.casefold())):
            leaves[f"_{i}"], words[i] = leaf, f"_{i}"
        elif len(word) > 2 and word[0] == "<" and word not in known:
            raise alternative.fail(unknown("rule", word, (x for x in known if x[0] == "<")))
        elif word.isidentifier() and following != "(":
            raise alternative.fail(unknown("input", word, [*names][:50]))
    try:  # with the plus sign it is never taken for an s-expression
        form = parsing.read(Primitives((*leaves,), (*functions,)), "+" + " ".join(words))
    except InputError as error:
        cause = str(error).partition(", at character")[0].partition("not a rule such as")[0]
        written = " ".join(alternative.words)
        raise alternative.fail(f"{cause or 'expected a formula'}, in {written!r:.90}") from None

    def restored(node: Expression, parts: list[Expression]) -> Expression:
        if isinstance(node.head, str):
            return Expression(leaves.get(node.head, node.head), tuple(parts))
        if abs(node.head) > np.finfo(np.float32).max.item():
            raise alternative.fail(f"the number {node.label} is too large")
        return Expression(float(str(np.float32(node.head))))  # as a genome holds it

    return form.fold(restored)


def _check_termination(
    forms: dict[str, list[Expression]], rules: dict[str, list[_Alternative]]
) -> None:
    needs = {name: [{*form.terminals} for form in own] for name, own in forms.items()}
    endless = set(forms)
    while ending := {name for name in endless if any(not x & endless for x in needs[name])}:
        endless -= ending
    if stuck := [name for name in forms if name in endless]:
        # Rules that only lead to an endless one are not at fault.
        name = next((x for x in stuck if all(x in each for each in needs[x])), stuck[-1])
        raise rules[name][0].fail(f"{name} never ends; give it an alternative without recursion")


def _productions(
    primitives: Primitives, forms: dict[str, list[Expression]]
) -> tuple[list[Production], int]:
    """The productions and the number of types. A rule's alternatives are equally likely."""
    tokens = {name: token for token, name in enumerate(primitives.names) if token >= FIRST_TERMINAL}
    parts = [Expression(next(iter(forms)))]
    types, productions = {parts[0]: 0}, []
    for kind, part in enumerate(parts):
        waiting, met = [(part, 1.0)], set()
        for (head, arguments), weight in waiting:
            if head in forms:
                own = [] if head in met else forms[head]
                waiting += [(each, weight / len(own)) for each in own]
                met.add(head)
                continue
            for each in (each for each in arguments if each not in types):
                types[each] = len(parts)
                parts.append(each)
            token, literal = (
                (tokens.get(head, CONSTANT), None) if isinstance(head, str) else (CONSTANT, head)
            )
            taken = tuple(types[each] for each in arguments)
            productions.append(Production(token, kind, taken, literal, weight))
        if len(parts) > MAX_TYPES or len(productions) > MAX_TABLE:
            break
    return productions, len(parts)
