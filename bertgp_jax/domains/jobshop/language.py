"""What a shop's rules are written in, with a config's own terminals and functions."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.backend.lanes import mixes_lanes
from bertgp_jax.domains.jobshop.due_dates import needs_due_dates
from bertgp_jax.domains.jobshop.instance import Job, from_jobs
from bertgp_jax.domains.jobshop.look_ahead import LOOK_AHEAD
from bertgp_jax.domains.jobshop.terminals import (
    ALIASES,
    NAMED_RULES,
    TERMINALS,
    UNITS,
    Candidates,
    Terminal,
)
from bertgp_jax.errors import InputError
from bertgp_jax.genomes import parsing
from bertgp_jax.genomes.expression import Expression, Rules
from bertgp_jax.genomes.primitives import FUNCTIONS, Function, Primitives
from bertgp_jax.runs.plugins import of_kind

ROLES = tuple(NAMED_RULES)


@dataclasses.dataclass(frozen=True)
class Language:
    """By default, every built-in terminal and function."""

    terminals: tuple[Terminal, ...] = tuple(TERMINALS.values())
    functions: tuple[Function, ...] = tuple(FUNCTIONS.values())

    @functools.cached_property
    def primitives(self) -> Primitives:
        return Primitives(tuple(terminal.name for terminal in self.terminals), self.functions)

    @functools.cached_property
    def by_name(self) -> dict[str, Terminal]:
        return {terminal.name: terminal for terminal in self.terminals}

    def only(self, terminals: Sequence[str]) -> "Language":
        return Language(tuple(self.by_name[name] for name in terminals), self.functions)

    def for_rules(self, individuals: Sequence[Rules]) -> "Language":
        """Without the look-ahead terminals, which slow every decision, if these rules read none."""
        costly = {terminal.name for terminal in self.terminals if terminal in LOOK_AHEAD.values()}
        if any(costly.intersection(rule.terminals) for rules in individuals for rule in rules):
            return self
        return self.only([name for name in self.by_name if name not in costly])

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
        text = text if name in self.by_name else own.get(name.upper(), text)
        try:
            rule = parsing.read(self.primitives, text, ALIASES)
        except InputError as error:
            is_named = any(name.upper() in rules for rules in NAMED_RULES.values())
            hint = f"; {name} is not a {role} rule" if is_named else ""
            hint += f"; the named rules are {', '.join(own)}"
            raise InputError(f"{role} rule: {error}{hint * name.isalnum()}") from None
        for name in rule.terminals:
            if not due_dates and needs_due_dates(self.by_name[name]):
                raise InputError(f"{role} rule: it reads {name}, but the shop has no due dates")
        return rule

    def read_pair(self, texts: Sequence[str], due_dates: bool = True) -> Rules:
        return tuple(self.read(role, x, due_dates) for role, x in zip(ROLES, texts, strict=True))


def language_of(config: ConfigDict | None) -> Language:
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
            "Compute it from one candidate and the whole shop, as in c.queue_work.min()"
        )
    functions = {**FUNCTIONS, **of_kind(plugins, Function)}
    return Language(tuple({**TERMINALS, **LOOK_AHEAD, **own}.values()), tuple(functions.values()))


@functools.lru_cache(256)
def _looks_across(value: Callable[[Candidates], Array]) -> bool:
    def of_lanes(times: Array) -> Array:
        places, machines = times.astype(jnp.uint32), jnp.ones(1)
        shop = from_jobs([Job([[(0, 1.0)]])])
        fields: list[Any] = [jnp.ones(()), places, places, times, times, *[machines] * 3, shop]
        return value(Candidates(*fields))

    try:
        return mixes_lanes(of_lanes)
    except Exception:  # any other fault shows when it runs, on a real shop and with its traceback
        return False


def _are_signs(text: str) -> bool:
    return bool(text) and set(text) <= set("-0+")
