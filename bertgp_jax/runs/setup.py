"""Resolves a config's names into the objects that they stand for."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.jobshop.objectives import OBJECTIVES, Objective
from bertgp_jax.jobshop.scenarios import SCENARIOS, Scenario
from bertgp_jax.jobshop.terminals import TERMINALS, Terminal
from bertgp_jax.problems.scheduling import Language
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.plugins import NamedScenario, of_kind
from bertgp_jax.runs.validation import validate
from bertgp_jax.trees.primitives import ARITHMETIC, FUNCTIONS, Function
from bertgp_jax.trees.sampling import TreeSpace


class Setup(NamedTuple):
    """A checked config and what it names.

    Attributes:
        config: Complete, with the scenario's defaults filled in.
        objective: What evolution minimises.
        objectives: Every objective that can be reported.
        language: What evolved rules are written in.
        full_language: What given rules may be written in: all built-ins and plug-ins.
    """

    config: ConfigDict
    scenario: Scenario
    objective: Objective
    objectives: tuple[Objective, ...]
    language: Language
    full_language: Language
    space: TreeSpace


def resolve(config: ConfigDict) -> Setup:
    """Checks the config, which stays as it is. Nothing is compiled or computed.

    Raises:
        InputError: For an unknown key or name, an impossible setting or a malformed rule.
    """
    config = with_overrides(config, {})
    validate(config)
    scenario = _scenario(config)
    own_terminals, own_functions = (
        of_kind(config.plugins, Terminal),
        of_kind(config.plugins, Function),
    )
    terminals, functions = {**TERMINALS, **own_terminals}, {**FUNCTIONS, **own_functions}
    objectives = {**OBJECTIVES, **of_kind(config.plugins, Objective)}

    trees = config.trees
    if trees.terminals is None:
        trees.terminals = tuple(name for name in terminals if name != "W" or scenario.weighted)
    if trees.functions is None:
        trees.functions = (*(function.name for function in ARITHMETIC), *own_functions)
    if config.objective is None:
        config.objective = scenario.objective
    if config.test_instances is None:
        config.test_instances = scenario.test_instances

    language = Language(
        _named("terminal in config.trees.terminals:", trees.terminals, terminals),
        _named("function in config.trees.functions:", trees.functions, functions),
    )
    reference = (config.screening.reference_routing, config.screening.reference_sequencing)
    try:
        language.with_builtins().depth([reference])
    except InputError as error:
        raise InputError(f"config.screening.reference_{error}") from None
    return Setup(
        config=config,
        scenario=scenario,
        objective=_named("config.objective", [config.objective], objectives)[0],
        objectives=tuple(objectives.values()),
        language=language,
        full_language=Language(tuple(terminals.values()), tuple(functions.values())),
        space=TreeSpace(language.primitives, trees.max_depth, trees.max_nodes, trees.constants),
    )


def _named(kind: str, names: Sequence[Any], known: Mapping[str, Any]) -> tuple[Any, ...]:
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, name, known)
    return tuple(known[name] for name in names)


def _scenario(config: ConfigDict) -> Scenario:
    own = {name: plugin.make for name, plugin in of_kind(config.plugins, NamedScenario).items()}
    (make,) = _named("scenario", [config.scenario], {**SCENARIOS, **own})
    settings = {key: value for key, value in config.shop.items() if value is not None}
    for key in settings:
        try:
            inspect.signature(make).bind_partial(**{key: None})
        except TypeError:
            raise InputError(f"config.shop.{key} does not apply to {config.scenario}") from None
    try:
        scenario = make(**settings)
    except InputError as error:
        raise InputError(f"config.shop: {error}") from None
    if not isinstance(scenario, Scenario):
        raise InputError(f"scenario {config.scenario!r}: `make` must return a Scenario")
    return scenario
