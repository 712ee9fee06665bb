"""What a shop's rules are written in, with a config's own terminals and functions."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.backend.lanes import mixes_lanes
from bertgp_jax.domains.jobshop.candidates import Candidates, in_a_tiny_shop
from bertgp_jax.domains.jobshop.terminals.basic import ALIASES, TERMINALS, UNITS, Terminal
from bertgp_jax.domains.jobshop.terminals.due_dates import needs_due_dates
from bertgp_jax.domains.jobshop.terminals.extended import EXTENDED
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR
from bertgp_jax.domains.jobshop.terminals.look_ahead import LOOK_AHEAD
from bertgp_jax.domains.jobshop.terminals.named_rules import FOR_NAMED_RULES, NAMED_RULES, RIVALS
from bertgp_jax.errors import InputError
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.maths import RULE_FUNCTIONS
from bertgp_jax.genomes.primitives import Function, Primitives
from bertgp_jax.runs.config.plugins import of_kind

ROLES = tuple(NAMED_RULES)
_GROUPS = LOOK_AHEAD, FOR_NAMED_RULES, FLOOR, EXTENDED
OPTIONAL = {name: terminal for group in _GROUPS for name, terminal in group.items()}
"""The terminals that would slow every decision. Any rule may read them; evolution, on request."""


@dataclasses.dataclass(frozen=True)
class Language:
    """By default, every built-in terminal and function. The named rule CT adds those of `floor`."""

    terminals: tuple[Terminal, ...] = tuple(TERMINALS.values())
    functions: tuple[Function, ...] = tuple(RULE_FUNCTIONS.values())
    floor: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    @functools.cached_property
    def primitives(self) -> Primitives:
        return Primitives(tuple(terminal.name for terminal in self.terminals), self.functions)

    @functools.cached_property
    def by_name(self) -> dict[str, Terminal]:
        return {terminal.name: terminal for terminal in self.terminals}

    @property
    def needs_least_times(self) -> bool:
        return any(terminal in EXTENDED.values() for terminal in self.terminals)

    def only(self, terminals: Sequence[str]) -> "Language":
        return Language(tuple(self.by_name[name] for name in terminals), self.functions)

    def for_rules(self, individuals: Sequence[Rules]) -> "Language":
        """Without each group of optional terminals of which these rules read none."""
        read = {name for rules in individuals for rule in rules for name in rule.terminals}
        return self.without(*(group for group in _GROUPS if read.isdisjoint(group)))

    def without(self, *groups: Mapping[str, Terminal]) -> "Language":
        """A plug-in that has taken one of their names stays."""
        dropped = [terminal for group in groups for terminal in group.values()]
        return Language(tuple(x for x in self.terminals if x not in dropped), self.functions)

    def features(self, candidates: Candidates) -> list[Array]:
        """Each terminal's value: `[W]`, or a scalar where the candidates share it."""
        values = [jnp.asarray(terminal.value(candidates), float) for terminal in self.terminals]
        for terminal, value in zip(self.terminals, values, strict=True):
            if value.shape not in ((), candidates.time.shape):
                raise InputError(
                    f"terminal {terminal.name!r} must give a scalar or one value for each "
                    f"candidate, not an array of shape {value.shape}"
                )
        return values

    def read(self, role: str, text: str, due_dates: bool = True) -> Expression:
        """A rule that is given by its name, or in any notation."""
        own, name = NAMED_RULES[role], text.strip()
        for term in self.floor if role == "routing" else ():
            own = {**own, "CT": f"(+ {own['CT']} {term})"}
        # The named rule EA has the value of the terminal EA, and needs only the usual ten.
        if self.by_name.get(name) in (None, EXTENDED["EA"]):
            text = own.get(name.upper(), text)
        if role == "sequencing":
            own, text = {**own, **RIVALS}, self._rival(text)
        try:
            rule = parsing.read(self.primitives, text, ALIASES)
        except InputError as error:
            is_named = any(name.upper() in rules for rules in (*NAMED_RULES.values(), RIVALS))
            hint = f"; {name} is not a {role} rule" if is_named else ""
            hint += f"; the named rules are {', '.join(own)}"
            raise InputError(f"{role} rule: {error}{hint * name.isalnum()}") from None
        for name in rule.terminals:
            if not due_dates and needs_due_dates(self.by_name[name]):
                raise InputError(f"{role} rule: it reads {name}, but the shop has no due dates")
        return rule

    def _rival(self, text: str) -> str:
        """The formula that the text names; or else the text."""
        if (name := text.upper().replace(" ", "")) not in RIVALS:
            return text
        built_in = (*TERMINALS.values(), *OPTIONAL.values(), *RULE_FUNCTIONS.values())
        parts: tuple[Any, ...] = (*self.terminals, *self.functions)
        taken = {part.name.upper() for part in parts if part not in built_in}
        if taken & {*re.findall(r"\w+", name)}:
            return text
        for word in taken & {*re.findall(r"\w+", RIVALS[name].upper())}:
            raise InputError(f"{name} needs the built-in {word}, but a plug-in has that name")
        return RIVALS[name]

    def read_pair(self, texts: Sequence[str], due_dates: bool = True) -> Rules:
        return tuple(self.read(role, x, due_dates) for role, x in zip(ROLES, texts, strict=True))


def language_of(config: ConfigDict | None, floor: tuple[str, ...] = ()) -> Language:
    """Every built-in terminal and function, and the config's own."""
    plugins = config.plugins if config else ()
    own = of_kind(plugins, Terminal)
    for name, _, _, dimension, signs in own.values():
        if dimension is not None and (type(dimension) is not tuple or len(dimension) != len(UNITS)):
            raise InputError(f"terminal {name!r}: its dimension must be a tuple for {UNITS}")
        if type(signs) is not tuple or len(signs) != 2 or not all(map(_are_signs, signs)):
            raise InputError(f"terminal {name!r}: its signs must be two texts, as ('0+', '-0+')")
    for name in (name for name, terminal in own.items() if _looks_across(terminal.value)):
        raise InputError(
            f"terminal {name!r} compares a decision's candidates, but sees only a few at a time. "
            "Use c.over_candidates('min', lambda other: other.time), or c.over_queue"
        )
    functions = {**RULE_FUNCTIONS, **of_kind(plugins, Function)}
    optional = {name: terminal for name, terminal in OPTIONAL.items() if name not in functions}
    terminals = {**TERMINALS, **optional, **own}
    floor = tuple(name for name in floor if name not in own)
    return Language(tuple(terminals.values()), tuple(functions.values()), floor)


@functools.lru_cache(256)
def _looks_across(value: Callable[[Candidates], Array]) -> bool:
    try:
        return mixes_lanes(lambda times: value(in_a_tiny_shop(times)))
    except Exception:  # any other fault shows when it runs, on a real shop and with its traceback
        return False


def _are_signs(text: str) -> bool:
    return bool(text) and set(text) <= set("-0+")
