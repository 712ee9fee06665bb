"""The job shop as a task: a routing and a sequencing rule, on generated or given shops."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop.environment.episodes import Policy, ShopEnvironment, measure_policy
from bertgp_jax.domains.jobshop.export import export
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.model.floor_scenarios import RandomFloor
from bertgp_jax.domains.jobshop.model.history import RESAMPLES
from bertgp_jax.domains.jobshop.model.objectives import OBJECTIVES, Objective
from bertgp_jax.domains.jobshop.model.scenarios import SCENARIOS, NamedScenario
from bertgp_jax.domains.jobshop.rollouts.evaluation import rolled_out
from bertgp_jax.domains.jobshop.rollouts.replay import check_futures
from bertgp_jax.domains.jobshop.simulation import population as problem
from bertgp_jax.domains.jobshop.simulation.decisions import (
    RUNS,
    reference_situations,
    sample_decisions,
)
from bertgp_jax.domains.jobshop.terminals.basic import TERMINALS, UNITS, Terminal
from bertgp_jax.domains.jobshop.terminals.due_dates import objectives_of
from bertgp_jax.domains.jobshop.terminals.extended import EXTENDED
from bertgp_jax.domains.jobshop.terminals.floor import FLOOR
from bertgp_jax.domains.jobshop.terminals.language import (
    ROLES,
    Language,
    default_terminals,
    language_of,
)
from bertgp_jax.domains.jobshop.terminals.named_rules import (
    FOR_NAMED_RULES,
    NAMED_RULES,
    RIVALS,
    general_pairs,
    named_pairs,
)
from bertgp_jax.domains.jobshop.training import explanation, sources, starts, verdict
from bertgp_jax.domains.jobshop.training.settings import ShopFiles
from bertgp_jax.domains.jobshop.training.weeks import weeks_of
from bertgp_jax.errors import InputError, counted
from bertgp_jax.evolution.types import Genomes
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.settings import Field, Range, fields, setting
from bertgp_jax.surrogates.phenotypes import Decisions, Situations
from bertgp_jax.tasks import relative
from bertgp_jax.tasks.abilities import RolledOut
from bertgp_jax.tasks.simulation import Simulation

DECISIONS = 200
"""How many decisions of each role stand for the behaviour of given rules."""


class JobShop(Simulation):
    """The job shop in a run. It also has rollouts and named instances; see `tasks.abilities`.

    Attributes:
        scenario: Draws the shops.
        shops: The shops that were read from files, by split or under `history`.
        language: Every terminal and function that a rule may have.
        starting_pairs: The named pairs that a search on a history starts from, and must not lose
            to: the general ones, and then the hand-made `baselines`.
    """

    name, group, roles, units, offers = "jobshop", "shop", ROLES, UNITS, ("decisions",)
    reads = (
        *sources.SPLITS,
        "sheet",
        "encoding",
        "decimal",
        "columns",
        "digest",
        *fields(ShopFiles),
    )
    plugin_kinds = {Terminal: TERMINALS, Objective: OBJECTIVES, NamedScenario: SCENARIOS}
    on_files = sources.FILES
    page = "domains/jobshop/templates/explanation.html"
    rule_title = "{} rule ({} node{}; the lowest score wins)"

    times: Range | None = setting(None, "the range of an operation's time", -1e9, 1e9)
    due_factor: Range | None = setting(
        None, "the range of a job's allowance, in multiples of its mean work", -1e9, 1e9
    )
    utilisation: float | None = setting(None, "the load of the machines")
    jobs: int | None = setting(None, "the number of jobs in a shop")
    warm_up: int | None = setting(None, "how many of the first jobs do not count", 0, 200_000)
    counted: int | None = setting(None, "how many jobs count, after the warm-up", 1, 200_000)
    machines: int | None = setting(None, "the number of machines in a custom shop")
    operations: Range | None = setting(
        None, "the range of a job's operations in a custom shop", -1e9, 1e9
    )
    candidates: Range | None = setting(
        None, "the range of an operation's machines in a custom shop", -1e9, 1e9
    )
    weighted: bool | None = setting(None, "whether the jobs of a custom shop differ in weight")

    @classmethod
    def scenarios(cls, config: ConfigDict) -> Iterable[str]:
        return (*sources.generators(config), sources.FILES, sources.HISTORY)

    @classmethod
    def config_keys(cls) -> dict[str, Field]:
        return super().config_keys() | RandomFloor.config_keys()

    @classmethod
    def of(cls, config: ConfigDict) -> Self:
        return cls(**config.shop)

    @classmethod
    def export(cls, config: ConfigDict, texts: Sequence[str], format: str) -> str:
        routing, sequencing = cls.one_each(texts, ROLES)
        return export(routing, sequencing, format, config=config)

    def load(self, config: ConfigDict, defaults: Mapping[str, Any] = {}) -> dict[str, Any]:
        scenario, self.shops, of_files = sources.load_scenario(config)
        self.scenario = scenario
        self.sizes, self.test_instances = scenario.sizes, scenario.test_instances
        self.language = language_of(config.plugins, scenario.floor_terminals)
        self.terminals, self.dimensions, self.signs = (
            {each.name: getattr(each, fact) for each in self.language.terminals}
            for fact in ("meaning", "dimension", "signs")
        )
        self._objectives = objectives_of(config.plugins, scenario.due_dates)
        objective = config.objective or scenario.objective
        asked = relative.plain((objective, *config.objectives), [*self._objectives])
        undefined = objectives_of(config.plugins, True).keys() - self._objectives
        if refused := [name for name in asked if name in undefined]:
            raise InputError(f"{refused[0]} needs due dates, and the shop has none")
        self.objectives, self.baselines = tuple(self._objectives), self._named(asked[0])
        is_replayed = sources.is_replayed(config)
        general = general_pairs(scenario.due_dates) if is_replayed else {}
        self.starting_pairs = self.language.readable(general) | self.baselines
        terminals = self._terminals_of(config.trees, config.trees.extended or is_replayed)
        own = {"objective": objective, "trees.terminals": terminals}
        if sources.HISTORY in self.shops:
            own["validation_instances"] = RESAMPLES
        if is_replayed:
            own |= starts.vocabulary_for(self, terminals, config.plugins)
        derived = super().load(config, {**own, **defaults})
        # Some extended terminals cost the square of a queue's length, so a single unstable rival
        # for the champion would take far longer than the whole evolution.
        is_extended = self.language.only(derived["trees.terminals"]).needs_least_times
        self._validation_limit = scenario.queue_limit if is_extended else None
        self._recorder = functools.cache(self._make_recorder)
        try:
            self._reference = self.read([config.screening[f"reference_{role}"] for role in ROLES])
        except InputError as error:
            raise InputError(f"config.screening.reference_{error}") from None
        return derived | of_files

    @property
    def test_key(self) -> str:
        limit = self._validation_limit
        return f"{super().test_key} up to {limit}" if limit else super().test_key

    def check_training(self) -> None:
        super().check_training()
        sources.check_precision(self.shops, self.config)

    def read(self, texts: Sequence[str]) -> Rules:
        return self.language.read_pair(self.one_each(texts, ROLES), self.scenario.due_dates)

    def as_start(self, rules: Rules) -> Rules:
        return starts.restated(rules, self.scenario, self.vocabulary.primitives.terminals)

    def sample(self, key: Array) -> Instance:
        return self.scenario.sample(key)

    def batch(self, key: Array, count: int) -> Instance:
        return self.scenario.training_set(key, count)

    def numbered(self, split: str, numbers: Array, wanted: Array | None = None) -> Instance:
        shops = self.scenario.held_out_set(split, numbers)
        # A shop in which no job counts ends at once.
        counted = shops.counted if wanted is None else shops.counted & wanted[:, None]
        return dataclasses.replace(shops, counted=counted)

    def costs(
        self,
        genome: Representation,
        genomes: Genomes,
        instances: Any,
        objectives: tuple[str, ...],
        training: bool = False,
    ) -> Array:
        wanted = [self._objectives[name] for name in objectives]
        limit = self.scenario.queue_limit if training else None
        batching = self.config.batching if training else "map"
        return problem.measure(self.language, wanted, genome, genomes, instances, limit, batching)

    def held_out_costs(self, split: str, *arguments: Any) -> Array:
        genome, genomes, instances, objectives = arguments
        wanted = [self._objectives[name] for name in objectives]
        limit = self._validation_limit if split == "validation" else None
        return problem.measure(self.language, wanted, genome, genomes, instances, limit)

    def check_rollouts(self, futures: int) -> None:
        """Refuses rollouts that cannot be run, before any work is done."""
        check_futures(futures)
        if not self.sizes.get("train", 1):
            raise InputError("rollouts take futures from the past: give --train too, or --history")

    def rolled_out(self, rules: Rules, split: str, count: int, futures: int) -> RolledOut:
        """Measures all objectives on a split's first `count` shops, with rollouts."""
        names, _ = self._plain((self.config.objective, *self.objectives))
        found = rolled_out(self, rules, split, count, futures, [self._objectives[x] for x in names])
        return found._replace(values=self._made_relative(found.values[:, 1:], split))

    def measure_policy(self, policy: Policy, split: str, count: int) -> np.ndarray:
        """Measures all objectives of a policy that sees the evolved rules' terminals."""
        shown = self.language.only(self.vocabulary.primitives.terminals)
        aims = [self._objectives[name] for name in self._plain(self.objectives)[0]]
        values = measure_policy(ShopEnvironment(self.scenario, shown, aims), policy, split, count)
        return self._made_relative(values, split)

    def is_hand_made(self, texts: Sequence[str]) -> bool:
        """Whether both texts name hand-made rules, and so are no formulas and not `GENERAL`."""
        routing, sequencing = (text.upper().replace(" ", "") for text in texts)
        is_named = sequencing in NAMED_RULES["sequencing"] or sequencing in RIVALS
        return routing in NAMED_RULES["routing"] and is_named

    def primitives_for(self, individuals: Sequence[Rules]) -> Primitives:
        """The primitives of the evolved and the named rules, and any more that these rules need.

        So one program tests them all. It skips the costly terminals that a rule does not read.
        """
        usual = {*self.vocabulary.primitives.terminals, *self._read_by_named_rules}
        return self.language.for_rules(individuals, usual).primitives

    def draw_situations(self, key: Array) -> list[Situations]:
        evolved, count = self.vocabulary.primitives.terminals, self.config.screening.situations
        return reference_situations(
            key, self.sample, self.language, evolved, self._reference, count
        )

    def decisions(self, rules: Rules, split: str) -> tuple[list[Decisions], int]:
        read = {name for rule in rules for name in rule.terminals}
        read |= {*self.vocabulary.primitives.terminals}
        language = self.language.without(
            *(x for x in (FOR_NAMED_RULES, FLOOR, EXTENDED) if read.isdisjoint(x))
        )
        trees = Trees.for_rules(language.primitives, [rules], 16)
        with runtime.float64():
            drawn = self._recorder(language, split, trees.max_depth)(trees.encode([rules]))
        return [each.on_host(language.primitives.terminals) for each in drawn], RUNS

    def shortened(self, share: float) -> dict[str, Any]:
        """Cuts the number of jobs. Files and a plug-in's shops keep their length."""
        if self.config.scenario not in (*SCENARIOS, sources.HISTORY):
            return {}
        jobs = len(jax.eval_shape(self.sample, jax.random.key(0, impl="threefry2x32")).release)
        changes = {"shop.jobs": (fewer := max(round(jobs * share), min(jobs, 10)))}
        if self.warm_up is not None:
            changes["shop.warm_up"] = self.warm_up * fewer // jobs
        if self.counted is not None:
            changes["shop.counted"] = max(self.counted * fewer // jobs, 1)
        return changes

    def verdict(self, rules: Rules) -> dict[str, Any] | None:
        """How the rules did on a history's held-out weeks, beside the best hand-made pair."""
        return verdict.verdict_on(self, rules) if sources.is_replayed(self.config) else None

    def instance_names(self, split: str) -> list[str]:
        """The names of a split's shops; none if they are generated."""
        return [shop.name for shop in self.shops.get(split, ())]

    def test_set(self, config: ConfigDict) -> str:
        given = {sources.FILES: "test shops", sources.HISTORY: "resamples of the latest orders"}
        if sources.is_replayed(config):
            name = weeks_of(self.shops[sources.HISTORY][0]).name
            return counted(config.test_instances, f"held-out {name}")
        what = given.get(config.scenario, f"test shops of {config.scenario}")
        return f"{config.test_instances:,} {what}"

    def unit_of(self, objective: str) -> str:
        if objective not in OBJECTIVES or objective == "share_tardy":
            return ""
        shop = next((shop for shops in self.shops.values() for shop in shops), None)
        unit = (shop and shop.unit) or "time units"
        return f" working {unit}" if shop and shop.counts_working_time else f" {unit}"

    def page_values(self, rules: Rules) -> dict[str, Any]:
        return explanation.page_values(self, rules)

    @functools.cached_property
    def _read_by_named_rules(self) -> set[str]:
        pairs = map(self.read, self.starting_pairs.values())
        return {name for rules in pairs for rule in rules for name in rule.terminals}

    def _made_relative(self, values: np.ndarray, split: str) -> np.ndarray:
        """Divides the relative ones of `[instances, objectives]` costs by the reference rules'."""
        names, is_relative = self._plain(self.objectives)
        if not is_relative.any():
            return values
        (theirs,) = self.measure([self._relative_to], split, len(values), names)
        return values / relative.divisors(theirs, is_relative)

    def _make_recorder(self, language: Language, split: str, depth: int) -> Any:
        trees = Trees.with_room(language.primitives, len(ROLES), depth)

        def sample(key: Array) -> Instance:
            return rows(self.numbered(split, jax.random.key_data(key)[:1] % 1000), 0)

        @Program
        def record(genomes: Genomes) -> list[Situations]:
            keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), RUNS)
            return sample_decisions(keys, sample, language, trees, genomes, DECISIONS, 2)

        return record

    def _terminals_of(self, trees: ConfigDict, extended: bool) -> tuple[str, ...]:
        """The terminals of evolved rules: those of `config.trees`, or else the defaults."""
        language, scenario = self.language, self.scenario
        if trees.terminals is None:
            return default_terminals(language, scenario, trees.look_ahead, extended)
        chosen = [name for name in language.by_name if name in trees.terminals]
        if dated := language.needing_due_dates(chosen, scenario.due_dates):
            raise InputError(
                f"config.trees.terminals has {dated[0]}, but the shop has no due dates"
            )
        return trees.terminals

    def _named(self, objective: str) -> dict[str, list[str]]:
        """The named rules that a result is shown beside."""
        dated = self.scenario.due_dates
        weighs = "weighted" in objective and (self.scenario.weighted or bool(self.shops))
        pairs = named_pairs(dated, weighs, "SET" in self.language.floor)
        if dated and not self.shops:  # a generated test set is large, so weak pairs are left out
            weak = ["MS", "FIFO"] if objective == "makespan" else ["MS", "FIFO", "MWKR"]
            pairs = {k: x for k, x in pairs.items() if x[0] != "CT" or x[1] not in weak}
        return self.language.readable(pairs)
