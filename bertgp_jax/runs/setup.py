"""Resolves a config's names into the objects that they stand for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from bertgp_jax.errors import InputError, unknown
from bertgp_jax.formats.rules import read_rules
from bertgp_jax.jobshop.due_dates import needs_due_dates
from bertgp_jax.jobshop.look_ahead import LOOK_AHEAD
from bertgp_jax.jobshop.objectives import OBJECTIVES, Objective
from bertgp_jax.jobshop.scenarios import Scenario
from bertgp_jax.jobshop.terminals import TERMINALS, Terminal
from bertgp_jax.problems.scheduling import ROLES, Language
from bertgp_jax.runs.config import with_overrides
from bertgp_jax.runs.plugins import of_kind
from bertgp_jax.runs.shops import HISTORY, Sets, load_scenario
from bertgp_jax.runs.validation import validate
from bertgp_jax.trees.dimensions import consistent
from bertgp_jax.trees.primitives import ARITHMETIC, FUNCTIONS, Function
from bertgp_jax.trees.sampling import TreeSpace


class Setup(NamedTuple):
    """A checked config and what it names.

    Attributes:
        config: Complete, with the scenario's defaults filled in.
        shops: By split, where the scenario is fixed sets of files.
        objective: What evolution minimises.
        objectives: Every objective that can be reported.
        language: What evolved rules are written in.
        full_language: What given rules may be written in: all built-ins and plug-ins.
    """

    config: ConfigDict
    scenario: Scenario
    shops: Sets
    objective: Objective
    objectives: tuple[Objective, ...]
    language: Language
    full_language: Language
    space: TreeSpace

    @property
    def cycle(self) -> int:
        """The generations that bagging or boosting gives each member; 0 for other methods."""
        ensemble = self.config.ensemble
        in_cycles = ensemble.method in ("bagging", "boosting")
        return -(-(self.config.horizon + 1) // ensemble.members) if in_cycles else 0

    @property
    def trial_instances(self) -> int:
        """How many validation instances judge a simplification, a terminal or a front."""
        usual = max(self.scenario.sizes.values(), default=self.scenario.test_instances // 10)
        return self.config.trial_instances or self.config.validation_instances or max(usual, 1)

    def check_rules(self, routing: str, sequencing: str) -> None:
        """Refuses a malformed rule, and one that reads due dates which the shops lack."""
        check_rules(self.full_language, (routing, sequencing), self.scenario.due_dates)


def resolve(config: ConfigDict) -> Setup:
    """Checks the config, which stays as it is, and reads its files. Nothing is compiled.

    Raises:
        InputError: For an unknown key or name, an impossible setting, a bad file or rule.
    """
    config = with_overrides(config, {})
    validate(config)
    scenario, shops = load_scenario(config)
    _fill_counts(config, scenario)
    full_language = language_of(config)
    language = _evolved_language(config, scenario, full_language)
    trees = config.trees
    grammar = None
    if config.dimensions.control == "typed":
        grammar = consistent(language.primitives, language.dimensions, trees.constants is not None)
    limits = (trees.max_depth, trees.max_nodes, trees.constants)
    space = TreeSpace(language.primitives, *limits, grammar)
    _fill_method(config)

    objectives = {**OBJECTIVES, **of_kind(config.plugins, Objective)}
    config.objective = config.objective or scenario.objective
    (objective,) = _named("config.objective", [config.objective], objectives)
    if not scenario.due_dates and needs_due_dates(objective):
        raise InputError(f"{objective.name} needs due dates, and the shop has none")

    reference = (config.screening.reference_routing, config.screening.reference_sequencing)
    try:
        check_rules(language.with_builtins(), reference, scenario.due_dates)
    except InputError as error:
        raise InputError(f"config.screening.reference_{error}") from None
    config.initial_rules = tuple(
        _initial_pair(entry, full_language, space) for entry in config.initial_rules
    )
    reported = objectives_of(config, scenario.due_dates)
    return Setup(config, scenario, shops, objective, reported, language, full_language, space)


def language_of(config: ConfigDict) -> Language:
    """Every built-in terminal and function, and the config's own."""
    terminals = {**TERMINALS, **LOOK_AHEAD, **of_kind(config.plugins, Terminal)}
    functions = {**FUNCTIONS, **of_kind(config.plugins, Function)}
    return Language(tuple(terminals.values()), tuple(functions.values()))


def objectives_of(config: ConfigDict, due_dates: bool) -> tuple[Objective, ...]:
    """Every objective that has a meaning for the shop."""
    known = (*OBJECTIVES.values(), *of_kind(config.plugins, Objective).values())
    return tuple(each for each in known if due_dates or not needs_due_dates(each))


def check_rules(language: Language, pair: tuple[str, str], due_dates: bool) -> None:
    terminals = {terminal.name: terminal for terminal in language.terminals}
    for role, rule in zip(ROLES, language.read_pairs([pair]), strict=True):
        for name in rule.terminals:
            if not due_dates and needs_due_dates(terminals[name]):
                raise InputError(f"{role} rule: it reads {name}, but the shop has no due dates")


def _fill_counts(config: ConfigDict, scenario: Scenario) -> None:
    """Gives the numbers of instances their defaults. A fixed set caps them at its size."""
    sizes = scenario.sizes
    from_history = scenario.test_instances if config.scenario == HISTORY else 0
    for key, split, default in (
        ("instances", "train", min(sizes.get("train", 2), 20)),
        ("validation_instances", "validation", sizes.get("validation", from_history)),
        ("test_instances", "test", scenario.test_instances),
    ):
        count = default if config[key] is None else config[key]
        if count or config[key]:
            config[key] = min(count, sizes.get(split, count))


def _fill_method(config: ConfigDict) -> None:
    scheduled = config.pareto.method == "alpha" and config.pareto.schedule != "adaptive"
    if config.horizon is None and (scheduled or config.ensemble.method in ("bagging", "boosting")):
        config.horizon = config.generations
    if config.ensemble.method == "niches":
        config.niching.method = "clearing"


def _evolved_language(config: ConfigDict, scenario: Scenario, full: Language) -> Language:
    terminals = {terminal.name: terminal for terminal in full.terminals}
    functions = {function.name: function for function in full.functions}
    unknowable = (
        [] if scenario.due_dates else [t.name for t in full.terminals if needs_due_dates(t)]
    )
    trees = config.trees
    if trees.terminals is None:
        left_out = unknowable + ["W"] * (not scenario.weighted)
        if not trees.look_ahead:
            left_out += [t.name for t in full.terminals if t in LOOK_AHEAD.values()]
        trees.terminals = tuple(name for name in terminals if name not in left_out)
    if trees.functions is None:
        trees.functions = (*(f.name for f in ARITHMETIC), *of_kind(config.plugins, Function))
    for name in unknowable:
        if name in trees.terminals:
            raise InputError(f"config.trees.terminals has {name}, but the shop has no due dates")
    return Language(
        _named("terminal in config.trees.terminals:", trees.terminals, terminals),
        _named("function in config.trees.functions:", trees.functions, functions),
    )


def _initial_pair(entry: Any, language: Language, space: TreeSpace) -> tuple[str, str]:
    """A rule file, a run's folder or a pair, as two s-expressions that evolution can hold."""
    pair = read_rules(entry) if isinstance(entry, str) else entry
    if not isinstance(pair, tuple | list) or [type(rule) for rule in pair] != [str, str]:
        raise InputError(f"config.initial_rules takes paths and pairs of rules, not {entry!r:.80}")
    routing, sequencing = rules = language.read_pairs([(pair[0], pair[1])])
    for role, rule in zip(ROLES, rules, strict=True):
        for (head, arguments), _ in rule.nodes():
            if isinstance(head, str) and head not in space.primitives.names:
                key = "functions" if arguments else "terminals"
                raise InputError(f"the initial {role} rule has {head}, not in config.trees.{key}")
        if rule.depth > space.max_depth or rule.size > space.length:
            raise InputError(
                f"the initial {role} rule has depth {rule.depth} and {rule.size} nodes; raise "
                "config.trees.max_depth and config.trees.max_nodes to that"
            )
    return str(routing), str(sequencing)


def _named(kind: str, names: Sequence[Any], known: Mapping[str, Any]) -> tuple[Any, ...]:
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, name, known)
    return tuple(known[name] for name in names)
