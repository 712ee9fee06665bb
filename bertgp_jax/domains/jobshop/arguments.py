"""Checks and resolves what callers give `bertgp_jax.jobshop`: names, own parts and counts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bertgp_jax.domains.jobshop.model.objectives import Objective
from bertgp_jax.domains.jobshop.model.scenarios import SCENARIOS, Scenario
from bertgp_jax.domains.jobshop.terminals.basic import Terminal
from bertgp_jax.domains.jobshop.terminals.due_dates import objectives_of
from bertgp_jax.domains.jobshop.terminals.language import (
    BUILT_IN,
    Language,
    default_terminals,
    language_of,
)
from bertgp_jax.errors import InputError, looked_up
from bertgp_jax.genomes.maths import RULE_FUNCTIONS
from bertgp_jax.genomes.primitives import Function


def instance_count(shop: Scenario, split: str, asked: int | None, usual: int) -> int:
    """How many of a split's instances to take. A fixed set caps the count."""
    count = shop.sizes.get(split, usual) if split == "validation" else usual
    count = count if asked is None else asked
    count = min(count, shop.sizes.get(split, count))
    if count < 1:
        raise InputError(f"there must be at least one {split} instance")
    return count


def is_file(name: str) -> bool:
    """Whether a name that is no scenario's is meant as a file's, and is not just misspelt."""
    return name not in SCENARIOS and (not name.isidentifier() or Path(name).is_file())


def terminal_names(
    language: Language, shop: Scenario, terminals: Sequence[str | Terminal] | None
) -> tuple[str, ...]:
    """The checked names of these terminals, or the scenario's default ones."""
    names = default_terminals(language, shop) if terminals is None else names_of(terminals)
    looked_up("terminal", names, language.by_name)
    if dated := language.needing_due_dates(names, shop.due_dates):
        raise InputError(f"terminals has {dated[0]}, but the shop has no due dates")
    return names


def names_of(parts: Sequence[Any]) -> tuple[str, ...]:
    """The name of each part, which may be given as its name."""
    return tuple(getattr(part, "name", part) for part in parts)


def language_with(parts: Sequence[str | Terminal | Function], floor: tuple[str, ...]) -> Language:
    """The built-in language, with those of `parts` that are the caller's own."""
    built_in: dict[str, Any] = {**BUILT_IN, **RULE_FUNCTIONS}
    own = [x for x in parts if isinstance(x, Terminal | Function) and x != built_in.get(x.name)]
    for part in own:
        if part.name in built_in:
            raise InputError(f"the name {part.name!r} is taken")
    return language_of(own, floor)


def checked_objectives(given: Sequence[str | Objective], due_dates: bool) -> tuple[Objective, ...]:
    """The objectives that are named or given, if a shop with or without due dates has them."""
    return looked_up("objective for this shop:", names_of(given), objectives_of(given, due_dates))
