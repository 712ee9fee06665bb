"""What a shop's rules are written in, with a user's own terminals and functions."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from bertgp_jax.backend.indexing import take
from bertgp_jax.backend.lanes import mixes_lanes
from bertgp_jax.domains.jobshop.candidates import Candidates, in_a_tiny_shop
from bertgp_jax.domains.jobshop.model.scenarios import Scenario
from bertgp_jax.domains.jobshop.terminals.basic import ALIASES, TERMINALS, UNITS, Terminal
from bertgp_jax.domains.jobshop.terminals.due_dates import needs_due_dates
from bertgp_jax.domains.jobshop.terminals.extended import EXTENDED, IDLE
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR
from bertgp_jax.domains.jobshop.terminals.look_ahead import LOOK_AHEAD
from bertgp_jax.domains.jobshop.terminals.named_rules import (
    FOR_NAMED_RULES,
    FURTHER_RULES,
    NAMED_RULES,
)
from bertgp_jax.errors import InputError
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.maths import RULE_FUNCTIONS
from bertgp_jax.genomes.primitives import Function, Primitives

ROLES = tuple(NAMED_RULES)
_GROUPS = LOOK_AHEAD, FOR_NAMED_RULES, FLOOR, EXTENDED
OPTIONAL = {name: terminal for group in _GROUPS for name, terminal in group.items()}
"""The terminals that would slow every decision. Evolved rules have them only on request."""
BUILT_IN = {**TERMINALS, **OPTIONAL}
"""Every terminal of the package, by name."""
_CHEAP = [BUILT_IN[x] for x in (*TERMINALS, *FLOOR, "rDD", "LRW", "MSL", "EA", "LOAD", "EXC")]
"""The terminals that take about as long to skip as to compute."""


@dataclasses.dataclass(frozen=True)
class Language:
    """The terminals and functions of a shop's rules.

    Attributes:
        terminals: By default the paper's ten, and the weight.
        functions: By default every built-in function.
        floor: The names of the floor's terminals that the named rule CT adds.
    """

    terminals: tuple[Terminal, ...] = tuple(TERMINALS.values())
    functions: tuple[Function, ...] = tuple(RULE_FUNCTIONS.values())
    floor: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    @functools.cached_property
    def primitives(self) -> Primitives:
        """The names and functions that genomes are made of."""
        return Primitives(tuple(terminal.name for terminal in self.terminals), self.functions)

    @functools.cached_property
    def by_name(self) -> dict[str, Terminal]:
        """The terminals by name."""
        return {terminal.name: terminal for terminal in self.terminals}

    @property
    def needs_least_times(self) -> bool:
        """Whether a terminal reads the tables that `with_least_times` adds to an instance."""
        return any(terminal in EXTENDED.values() for terminal in self.terminals)

    @property
    def has_costly_terminals(self) -> bool:
        """Whether `features` gains from knowing which terminals are wanted."""
        return any(terminal not in _CHEAP for terminal in self.terminals)

    def only(self, terminals: Sequence[str]) -> "Language":
        """The language of just these terminals, in this order."""
        return Language(tuple(self.by_name[name] for name in terminals), self.functions)

    def for_rules(self, individuals: Sequence[Rules], kept: Collection[str] = ()) -> "Language":
        """The language without each group of optional terminals that these rules do not read.

        The terminals that are `kept` stay, and reading one does not bring in the rest of its group.
        """
        read = {name for rules in individuals for rule in rules for name in rule.terminals}
        unread = (group for group in _GROUPS if read.difference(kept).isdisjoint(group))
        return self.without({k: x for group in unread for k, x in group.items() if k not in kept})

    def without(self, *groups: Mapping[str, Terminal]) -> "Language":
        """The language without these terminals. A plug-in that has one of their names stays."""
        dropped = [terminal for group in groups for terminal in group.values()]
        return Language(tuple(x for x in self.terminals if x not in dropped), self.functions)

    def needing_due_dates(self, names: Iterable[str], has_due_dates: bool) -> list[str]:
        """The terminals among `names` that a shop cannot give, for lack of due dates."""
        return [x for x in names if not has_due_dates and needs_due_dates(self.by_name[x])]

    def features(self, candidates: Candidates, wanted: Array | None = None) -> list[Array]:
        """Each terminal's value: `[W]`, or a scalar where the candidates share it.

        Args:
            candidates: What the terminals see.
            wanted: `[terminals]` A costly terminal that is not wanted is skipped, and gives zeros.
        """

        def feature(number: int, terminal: Terminal) -> Array:
            if wanted is None or terminal in _CHEAP:
                return _value(terminal, candidates)
            shape = candidates.time.shape
            return lax.cond(
                take(wanted, number),
                lambda: jnp.broadcast_to(_value(terminal, candidates), shape),
                lambda: jnp.zeros(shape),
            )

        return [feature(*each) for each in enumerate(self.terminals)]

    def score(self, rule: Expression, inputs: Sequence[Array]) -> Array:
        """A rule's value on these `features`. The rule is traced in, so it needs no interpreter."""
        values: dict[Any, Array] = dict(zip(self.by_name, inputs, strict=True))
        functions = {function.name: function.apply for function in self.functions}
        shape = jnp.broadcast_shapes(*map(jnp.shape, inputs))

        def combine(node: Expression, parts: list[Array]) -> Array:
            value = functions[node.label](*parts) if parts else values.get(node.head, node.head)
            return jnp.broadcast_to(jnp.asarray(value, float), shape)

        return rule.fold(combine)

    def read(self, role: str, text: str, due_dates: bool = True) -> Expression:
        """Parses a role's rule: a name, or a formula in any notation."""
        own, name = NAMED_RULES[role], text.strip()
        for term in self.floor if role == "routing" else ():
            own = {**own, "CT": f"(+ {own['CT']} {term})"}
        # The named rule EA has the value of the terminal EA, and needs only the usual ten.
        if self.by_name.get(name) in (None, EXTENDED["EA"]):
            text = own.get(name.upper(), text)
        own, text = {**own, **FURTHER_RULES[role]}, self._spelled_out(FURTHER_RULES[role], text)
        try:
            rule = parsing.read(self.primitives, text, ALIASES)
        except InputError as error:
            is_named = any(name.upper() in {*NAMED_RULES[x], *FURTHER_RULES[x]} for x in ROLES)
            hint = f"; {name} is not a {role} rule" if is_named else ""
            hint += f"; the named rules are {', '.join(own)}"
            raise InputError(f"{role} rule: {error}{hint if name.isalnum() else ''}") from None
        if dated := self.needing_due_dates(rule.terminals, due_dates):
            raise InputError(f"{role} rule: it reads {dated[0]}, but the shop has no due dates")
        return rule

    def _spelled_out(self, rules: Mapping[str, str], text: str) -> str:
        """The formula of the one of these rules that the text names, or else the text."""
        if (name := text.upper().replace(" ", "")) not in rules:
            return text
        built_in = (*BUILT_IN.values(), *RULE_FUNCTIONS.values())
        parts: tuple[Any, ...] = (*self.terminals, *self.functions)
        taken = {part.name.upper() for part in parts if part not in built_in}
        if taken & {*re.findall(r"\w+", name)}:
            return text
        if words := sorted(taken & {*re.findall(r"\w+", rules[name].upper())}):
            raise InputError(f"{name} needs the built-in {words[0]}, but a plug-in has that name")
        return rules[name]

    def readable(self, pairs: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """These named pairs, but for any that need a word which a plug-in has taken."""
        found = {}
        for label, texts in pairs.items():
            with contextlib.suppress(InputError):
                self.read_pair(texts)
                found[label] = texts
        return found

    def read_pair(self, texts: Sequence[str], due_dates: bool = True) -> Rules:
        """Reads a routing and a sequencing rule."""
        if isinstance(texts, str) or len(texts) != len(ROLES):
            raise InputError(f"give a routing and a sequencing rule, not {texts!r:.80}")
        return tuple(self.read(role, x, due_dates) for role, x in zip(ROLES, texts, strict=True))


def language_of(plugins: Iterable[Any] = (), floor: tuple[str, ...] = ()) -> Language:
    """Makes the language of every built-in terminal and function, and of those among `plugins`.

    Args:
        plugins: The user's own parts. Only `Terminal`s and `Function`s matter here.
        floor: The floor's terminals that have a meaning in the shop, which the named rule CT adds.
    """
    own = {each.name: each for each in plugins if type(each) is Terminal}
    for name, value, _, dimension, signs in own.values():
        if dimension is not None and (type(dimension) is not tuple or len(dimension) != len(UNITS)):
            raise InputError(f"terminal {name!r}: its dimension must be a tuple for {UNITS}")
        if type(signs) is not tuple or len(signs) != 2 or not all(map(_are_signs, signs)):
            raise InputError(f"terminal {name!r}: its signs must be two texts, as ('0+', '-0+')")
        _check_terminal(f"terminal {name!r}", value)
    functions = {**RULE_FUNCTIONS, **{f.name: f for f in plugins if type(f) is Function}}
    optional = {name: terminal for name, terminal in OPTIONAL.items() if name not in functions}
    terminals = {**TERMINALS, **optional, **own}
    floor = tuple(name for name in floor if name not in own)
    return Language(tuple(terminals.values()), tuple(functions.values()), floor)


def default_terminals(
    language: Language, scenario: Scenario, look_ahead: bool = False, extended: bool = False
) -> tuple[str, ...]:
    """The names of the terminals that evolved rules read unless the user chooses them.

    They are the paper's, the user's own, and those of the floor, wherever they have a meaning.

    Args:
        language: Has the user's own terminals.
        scenario: Says whether jobs have weights and due dates, and what the floor has.
        look_ahead: Whether to add the terminals that look at a job's next operation.
        extended: Whether to add the terminals that see the other jobs.
    """
    unused = [
        FOR_NAMED_RULES,
        {k: x for k, x in FLOOR.items() if k not in scenario.floor_terminals},
    ]
    if not look_ahead:
        unused.append(LOOK_AHEAD)
    unused.append({name: EXTENDED[name] for name in IDLE} if extended else EXTENDED)
    if not scenario.weighted:
        unused.append({"W": TERMINALS["W"], "WRISK": EXTENDED["WRISK"]})
    names = language.without(*unused).by_name
    undefined = language.needing_due_dates(names, scenario.due_dates)
    return tuple(name for name in names if name not in undefined)


def check_by_candidate(what: str, value: Callable[[Candidates], Array]) -> None:
    """Refuses a terminal or a rule that lets one candidate's value depend on another's lane."""
    try:
        mixes = mixes_lanes(lambda times: value(in_a_tiny_shop(times)))
    except Exception:  # any other fault shows when it runs, on a real shop and with its traceback
        return
    if mixes:
        raise InputError(
            f"{what} compares a decision's candidates, but sees only a few at a time. "
            "Use c.over_candidates('min', lambda other: other.time), or c.over_queue"
        )


_check_terminal = functools.lru_cache(256)(check_by_candidate)


def _value(terminal: Terminal, candidates: Candidates) -> Array:
    value = jnp.asarray(terminal.value(candidates), float)
    if value.shape not in ((), candidates.time.shape):
        raise InputError(
            f"terminal {terminal.name!r} must give a scalar or one value for each "
            f"candidate, not an array of shape {value.shape}"
        )
    return value


def _are_signs(text: str) -> bool:
    return bool(text) and set(text) <= set("-0+")
