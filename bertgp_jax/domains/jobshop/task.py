"""The job shop as a task: a routing and a sequencing rule, on generated or given shops."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import jax
from jax import Array
from ml_collections import ConfigDict

from bertgp_jax.backend import runtime
from bertgp_jax.backend.batching import rows
from bertgp_jax.backend.programs import Program
from bertgp_jax.domains.jobshop import explanation, problem, sources
from bertgp_jax.domains.jobshop.decisions import sample_decisions
from bertgp_jax.domains.jobshop.due_dates import needs_due_dates, objectives_of
from bertgp_jax.domains.jobshop.export import export
from bertgp_jax.domains.jobshop.extended import EXTENDED, IDLE
from bertgp_jax.domains.jobshop.floor_scenarios import RandomFloor
from bertgp_jax.domains.jobshop.floor_terminals import FLOOR
from bertgp_jax.domains.jobshop.instance import Instance
from bertgp_jax.domains.jobshop.language import ROLES, Language, language_of
from bertgp_jax.domains.jobshop.look_ahead import LOOK_AHEAD
from bertgp_jax.domains.jobshop.named_rules import FOR_NAMED_RULES, named_pairs
from bertgp_jax.domains.jobshop.objectives import OBJECTIVES, Objective
from bertgp_jax.domains.jobshop.rollouts.evaluation import rolled_out
from bertgp_jax.domains.jobshop.rollouts.replay import check_futures
from bertgp_jax.domains.jobshop.scenarios import SCENARIOS, NamedScenario
from bertgp_jax.domains.jobshop.terminals import TERMINALS, UNITS, Terminal
from bertgp_jax.errors import InputError
from bertgp_jax.evolution.types import Genomes
from bertgp_jax.genomes.expression import Rules
from bertgp_jax.genomes.primitives import Primitives
from bertgp_jax.genomes.representation import Representation
from bertgp_jax.genomes.tree import Trees
from bertgp_jax.settings import Field, Range, Settings, Texts, fields, setting
from bertgp_jax.surrogates.phenotypes import Decisions, Situations
from bertgp_jax.tasks import relative
from bertgp_jax.tasks.simulation import Simulation
from bertgp_jax.tasks.task import RolledOut

RUNS = 4
"""That decisions are sampled from. One lightly loaded shop can have too few long queues."""
DECISIONS = 200
"""How many of each role stand for the behaviour of given rules."""


class ShopFiles(Settings):
    name = "files"
    history: str | None = setting(
        None, "past orders: to split in time and resample, or for futures"
    )
    format: str | None = setting(None, "orders, flexible, classic or taillard; by default detected")
    instance: str | None = setting(None, "one of a file's several, by name or by number from 1")
    routings: str | None = setting(None, "a file of each product's operations, for the orders")
    unit: str | None = setting(None, "of the durations: seconds, minutes, hours or days")
    start: str | None = setting(None, "the date of time 0; by default the first release date")
    dates: str | None = setting(None, "dmy, mdy or ymd, where dates read in more than one way")
    due: str | None = setting(None, "start-of-day or end-of-day, for due dates without a time")
    zero_time: str | None = setting(
        None, "skip (the default) or queue, for the steps of orders that take no time"
    )
    shifts: str | None = setting(None, "of the whole shop, such as 'Mon-Fri 06:00-22:00'")
    machines: str | None = setting(None, "a table of their work centres, shifts and speeds")
    downtime: str | None = setting(None, "a table of machine, from, to: holidays and repairs")
    changeovers: str | None = setting(None, "a table of machine, from, to, time, between families")
    transport: str | None = setting(None, "a table of from, to, time, between machines")
    elapsed: str | None = setting(None, "clock (the default) or working-time: lateness and moves")
    downtime_to: str | None = setting(None, "end-of-day (the default) or start-of-day, for a day")
    blank_shifts: str | None = setting(None, "closed or all-day, for a machine's day without times")
    speed: str | None = setting(None, "factor or percent, for speeds without a % sign")
    durations: str | None = setting(None, "h:mm or m:ss, for durations such as 15:30")
    day_numbers: str | None = setting(None, "dates or times, for moments such as 46174")
    unused: Texts = setting((), "machines and families of the floor's tables that orders may lack")
    priority: str | None = setting(
        None, "1-highest, 1-lowest or ignore, for a column of priorities"
    )
    statuses: Texts = setting((), "what your own mean, such as FIN=done,LKD=hold,RUN=started")
    unplaced: str | None = setting(None, "queue, for started work whose machine is not named")
    machine_cells: Texts = setting((), "what doubtful ones name, such as A/B=choice,Saw&Drill=one")
    weigh: str | None = setting(
        None, "when the default objective counts given weights: always, for tardiness, or never"
    )
    reader: str | None = setting(None, "1 in a run that was stored by the first reader of shops")
    without: Texts = setting((), "what to leave out: COLUMN, COLUMN=CELL for rows, sheet:NAME")
    mapping: str | None = setting(None, "a file of these options, from --save-mapping")


class ShopTerminals(Settings):
    name = "trees"
    look_ahead: bool = setting(False, "whether the default terminals include the look-ahead ones")
    extended: bool = setting(False, "whether they include those that see the other jobs")


class ShopSituations(Settings):
    name = "screening"
    reference_routing: str = setting("CT", "the rule whose runs phenotypes' decisions come from")
    reference_sequencing: str = setting("SPT", "the same")


class JobShop(Simulation):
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

    times: Range | None = setting(None, "of an operation", -1e9, 1e9)
    due_factor: Range | None = setting(None, "a job's allowance, in its mean work", -1e9, 1e9)
    utilisation: float | None = setting(None, "the load")
    jobs: int | None = setting(None, "in a shop")
    warm_up: int | None = setting(None, "its first jobs, which do not count", 0, 200_000)
    counted: int | None = setting(None, "the next jobs, which do", 1, 200_000)
    machines: int | None = setting(None, "in a custom shop")
    operations: Range | None = setting(None, "of a job there", -1e9, 1e9)
    candidates: Range | None = setting(None, "machines for an operation there", -1e9, 1e9)
    weighted: bool | None = setting(None, "whether its jobs' weights differ")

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

    def load(self, config: ConfigDict) -> None:
        self.scenario, self.shops = scenario, _ = sources.load_scenario(config)
        self.sizes, self.test_instances = scenario.sizes, scenario.test_instances
        self.language = language_of(config, scenario.floor_terminals)
        self.terminals, self.dimensions, self.signs = (
            {each.name: getattr(each, fact) for each in self.language.terminals}
            for fact in ("meaning", "dimension", "signs")
        )
        self._objectives = objectives_of(config, scenario.due_dates)
        config.objective = config.objective or scenario.objective
        asked = relative.plain((config.objective, *config.objectives), [*self._objectives])
        for name in objectives_of(config, True).keys() - self._objectives & {*asked}:
            raise InputError(f"{name} needs due dates, and the shop has none")
        self.objectives, self.baselines = tuple(self._objectives), self._named(asked[0])
        if config.scenario == sources.HISTORY and config.validation_instances is None:
            config.validation_instances = scenario.test_instances
        self._fill_terminals(config.trees)
        super().load(config)
        # Some extended terminals cost the square of a queue's length, so a single unstable rival
        # for the champion would take far longer than the whole evolution.
        is_extended = self.language.only(config.trees.terminals).needs_least_times
        self._validation_limit = scenario.queue_limit if is_extended else None
        self.test_key += f" up to {self._validation_limit}" if self._validation_limit else ""
        self._recorder = functools.cache(self._make_recorder)
        try:
            self._reference = self.read([config.screening[f"reference_{role}"] for role in ROLES])
        except InputError as error:
            raise InputError(f"config.screening.reference_{error}") from None

    def check_training(self) -> None:
        super().check_training()
        sources.check_precision(self.shops)

    def read(self, texts: Sequence[str]) -> Rules:
        return self.language.read_pair(self.one_each(texts, ROLES), self.scenario.due_dates)

    def sample(self, key: Array) -> Instance:
        return self.scenario.sample(key)

    def batch(self, key: Array, count: int) -> Instance:
        return (self.scenario.batch or super().batch)(key, count)

    def numbered(self, split: str, numbers: Array, wanted: Array | None = None) -> Instance:
        shops = (self.scenario.held_out or super().numbered)(split, numbers)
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
        check_futures(futures)
        if not self.sizes.get("train", 1):
            raise InputError("rollouts take futures from the past: give --train too, or --history")

    def rolled_out(self, rules: Rules, split: str, count: int, futures: int) -> RolledOut:
        names, is_relative = self._plain((self.config.objective, *self.objectives))
        found = rolled_out(self, rules, split, count, futures, [self._objectives[x] for x in names])
        if is_relative.any():
            (theirs,) = self.measure([self._relative_to], split, count, names)
            found.values[:] /= relative.divisors(theirs, is_relative)
        return found._replace(values=found.values[:, 1:])

    def primitives_for(self, individuals: Sequence[Rules]) -> Primitives:
        return self.language.for_rules(individuals).primitives

    def draw_situations(self, key: Array) -> list[Situations]:
        evolved, count = self.vocabulary.primitives.terminals, self.config.screening.situations
        read = (name for rule in self._reference for name in rule.terminals)
        language = self.language.only([*dict.fromkeys([*evolved, *read])])
        trees = Trees.for_rules(language.primitives, [self._reference])
        keys, genomes = jax.random.split(key, RUNS), trees.encode([self._reference])
        drawn = sample_decisions(keys, self.sample, language, trees, genomes, count, min_queue=3)
        return [each._replace(features=each.features[: len(evolved)]) for each in drawn]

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
        """Files, and a plug-in's shops, keep their length."""
        if self.config.scenario not in (*SCENARIOS, sources.HISTORY):
            return {}
        jobs = len(jax.eval_shape(self.sample, jax.random.key(0, impl="threefry2x32")).release)
        changes = {"shop.jobs": (fewer := max(round(jobs * share), min(jobs, 10)))}
        if self.warm_up is not None:
            changes["shop.warm_up"] = self.warm_up * fewer // jobs
        if self.counted is not None:
            changes["shop.counted"] = max(self.counted * fewer // jobs, 1)
        return changes

    def remarks(self, rules: Rules) -> list[str]:
        """On a history: whether the rules beat a named pair, by twice the standard error.

        That pair is the best on the validation weeks, so the test chooses nothing.
        """
        if sources.HISTORY not in self.shops:
            return []
        named, config = [*map(self.read, self.baselines.values())], self.config
        aim, count = (config.objective,), config.validation_instances or self.test_instances
        best = int(self.measure(named, "validation", count, aim)[..., 0].mean(axis=1).argmin())
        own, theirs = self.measure([rules, named[best]], "test", config.test_instances, aim)[..., 0]
        name, gains = [*self.baselines][best], theirs - own
        if gains.mean() > 2 * gains.std() / len(gains) ** 0.5:
            share = gains.mean() / (abs(theirs.mean()) or 1)
            return [
                f"On the held-out weeks they beat {name} by {share:.0%}; it was the best named "
                "pair on the validation weeks."
            ]
        routing, sequencing = self.baselines[name]
        return [
            f"On the held-out weeks they do not beat {name}, so we recommend that pair: "
            f"--routing={routing} --sequencing={sequencing}"
        ]

    def instance_names(self, split: str) -> list[str]:
        return [shop.name for shop in self.shops.get(split, ())]

    def test_set(self, config: ConfigDict) -> str:
        given = {sources.FILES: "test shops", sources.HISTORY: "resamples of the latest orders"}
        what = given.get(config.scenario, f"test shops of {config.scenario}")
        return f"{config.test_instances:,} {what}"

    def unit_of(self, objective: str) -> str:
        shop = next((shop for shops in self.shops.values() for shop in shops), None)
        unit = "working " * bool(shop and shop.counts_working_time) + (
            (shop and shop.unit) or "time units"
        )
        return f" {unit}" * (objective in OBJECTIVES and objective != "share_tardy")

    def page_values(self, rules: Rules) -> dict[str, Any]:
        return explanation.page_values(self, rules)

    def _make_recorder(self, language: Language, split: str, depth: int) -> Any:
        trees = Trees.with_room(language.primitives, len(ROLES), depth)

        def sample(key: Array) -> Instance:
            return rows(self.numbered(split, jax.random.key_data(key)[:1] % 1000), 0)

        @Program
        def record(genomes: Genomes) -> list[Situations]:
            keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), RUNS)
            return sample_decisions(keys, sample, language, trees, genomes, DECISIONS, 2)

        return record

    def _fill_terminals(self, trees: ConfigDict) -> None:
        known, dated = self.language.by_name, self.scenario.due_dates
        unknowable = [name for name in known if not dated and needs_due_dates(known[name])]
        if trees.terminals is None:
            left_out = unknowable + ["W"] * (not self.scenario.weighted)
            idle = {k: x for k, x in FLOOR.items() if k not in self.scenario.floor_terminals}
            ahead = {} if trees.look_ahead else LOOK_AHEAD
            needless = (*IDLE, *["WRISK"] * (not self.scenario.weighted))
            others = {name: EXTENDED[name] for name in needless} if trees.extended else EXTENDED
            usual = self.language.without(FOR_NAMED_RULES, ahead, idle, others)
            trees.terminals = tuple(name for name in usual.by_name if name not in left_out)
        for name in (name for name in unknowable if name in trees.terminals):
            raise InputError(f"config.trees.terminals has {name}, but the shop has no due dates")

    def _named(self, objective: str) -> dict[str, list[str]]:
        """The named rules that a result is shown beside."""
        dated, weighted, terminals = (
            self.scenario.due_dates,
            self.scenario.weighted,
            self.language.floor,
        )
        weighs = "weighted" in objective and (weighted or bool(self.shops))
        pairs = named_pairs(dated, weighs, "SET" in terminals)
        if not self.shops:  # a generated test set is large, so the weaker pairs are spared
            spared = ["MS", "FIFO", *["MWKR"] * (objective != "makespan")] if dated else []
            pairs = {k: x for k, x in pairs.items() if x[0] != "CT" or x[1] not in spared}
        return {name: texts for name, texts in pairs.items() if self._can_read(texts)}

    def _can_read(self, texts: Sequence[str]) -> bool:
        """A plug-in may have taken a word that a named rule needs."""
        try:
            self.read(texts)
        except InputError:
            return False
        return True
