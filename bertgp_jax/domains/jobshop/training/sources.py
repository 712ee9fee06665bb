"""The scenario of a config: generated, or made from the user's files."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from bertgp_jax.domains.jobshop.formats.reading import read_shop, read_shops
from bertgp_jax.domains.jobshop.formats.shop import Options, Shop
from bertgp_jax.domains.jobshop.model import given, history
from bertgp_jax.domains.jobshop.model.checks import check_instance
from bertgp_jax.domains.jobshop.model.floor_scenarios import RandomFloor
from bertgp_jax.domains.jobshop.model.scenarios import SCENARIOS, NamedScenario, Scenario
from bertgp_jax.domains.jobshop.training.weeks import weeks_of
from bertgp_jax.errors import InputError, questions, warn
from bertgp_jax.runs.config.loading import checked
from bertgp_jax.runs.config.plugins import of_kind

SPLITS = ("train", "validation", "test")
FILES, HISTORY = "files", "history"
"""The names of the two scenarios whose shops come from files."""

Sets = Mapping[str, list[Shop]]


class Source(NamedTuple):
    """Where a config's shops come from.

    Attributes:
        scenario: Draws the shops.
        shops: The shops that were read from files, by split or under `HISTORY`.
        derived: The config's `scenario` and `files.digest`, if files were read. The digest lets a
            folder refuse to resume on changed data.
    """

    scenario: Scenario
    shops: Sets = {}
    derived: dict[str, str] = {}


def scenario_of(config: ConfigDict) -> Scenario:
    """The shops of a config as a `Scenario`, for the functions of `jobshop`.

    So they can take a random floor, sets of files or a history, with the same splits as a run.

    >>> import bertgp_jax as bertgp
    >>> scenario_of(bertgp.get_config("gp:HH", {"floor.transport": (1, 5)})).floor_terminals
    ('TRT',)
    """
    return load_scenario(checked(config)).scenario


def load_scenario(config: ConfigDict) -> Source:
    """Makes the config's scenario, from its files if it has any."""
    files = config.files
    options, random = Options.among(files), RandomFloor.of(config)
    kind = HISTORY if files.history else FILES if any(files[split] for split in SPLITS) else None
    if kind is None:
        if config.scenario in (FILES, HISTORY):
            raise InputError("give the shops with --train, or an order history with --history")
        return Source(random.added_to(_generated(config)) if random else _generated(config))
    if random:
        raise InputError("config.floor is for generated shops; see docs/floor.md for your own")
    if config.scenario not in ("HH", kind):  # HH is the presets' default
        raise InputError(f"give either the scenario {config.scenario} or files, not both")

    if kind == HISTORY and any(files[split] for split in SPLITS):
        raise InputError("a history is split by itself; give no other files beside it")
    with questions():
        if kind == HISTORY:
            past = dataclasses.replace(options, is_history=True)
            sets = {HISTORY: [read_shop(files.history, past)]}
        else:
            sets = {split: read_shops(files[split], options) for split in SPLITS}
        every = [shop for shops in sets.values() for shop in shops]
        dated = {shop.has_due_dates: shop.name for shop in every}
        if len(dated) > 1:
            options.doubt(
                f"{dated[True]} has due dates and {dated[False]} has none, so no objective suits "
                "both; take them apart, or give --columns=due= to go on without any due dates"
            )

    if kind == HISTORY:
        (shop,) = every
        if is_replayed(config):
            make = functools.partial(history.by_weeks, shop.jobs, weeks_of(shop).numbers, shop.site)
        else:
            make = functools.partial(history.in_three_periods, shop.jobs, shop.site)
        scenario = _made(config.shop, kind, make, files.history)
    else:
        sets = _held_apart(sets)
        jobs = {split: [shop.jobs for shop in shops] for split, shops in sets.items()}
        sites = {split: [shop.site for shop in shops] for split, shops in sets.items()}
        scenario = _made(config.shop, kind, lambda: given.fixed_sets(jobs, sites), "config.files")

    digests = {split: [*map(_digest, shops)] for split, shops in sets.items()}
    digest = hashlib.sha256(repr(digests).encode()).hexdigest()[:16]
    _warn_of_overlap(sets, digests)
    objective = usual_objective(every, options.weigh, is_history=kind == HISTORY)
    scenario = scenario._replace(due_dates=False not in dated, objective=objective)
    return Source(scenario, sets, {"scenario": kind, "files.digest": digest})


def usual_objective(shops: Sequence[Shop], weigh: str | None, is_history: bool = False) -> str:
    """The objective for shops whose user names none. `weigh` is the option `--weigh`."""
    has_weights = any(job.weight != 1 for shop in shops for job in shop.jobs)
    if all(shop.has_due_dates for shop in shops):
        return "total_weighted_tardiness" if has_weights and weigh != "never" else "total_tardiness"
    if has_weights and weigh in (None, "always"):
        return "mean_weighted_flowtime"
    return "mean_flowtime" if is_history else "makespan"


def is_replayed(config: ConfigDict) -> bool:
    """Whether the config has a history, and its test replays the last weeks of that.

    A run of the first release keeps its three resampled periods, and its terminals.
    """
    return bool(config.files.history) and config.files.reader != "1"


def training_orders(shop: Shop, config: ConfigDict) -> given.Jobs:
    """The jobs of a training shop that training sees. Of a history, those are the earlier ones."""
    if is_replayed(config):
        return shop.jobs[: history.first_held_out(weeks_of(shop).numbers)]
    return shop.jobs[history.periods(shop.jobs)["train"]] if config.files.history else shop.jobs


def check_precision(sets: Sets, config: ConfigDict) -> None:
    """Refuses training shops whose times are too large for float32."""
    for split, shop in ((name, shop) for name in ("train", HISTORY) for shop in sets.get(name, ())):
        jobs = training_orders(shop, config)
        try:
            given.check_precision(jobs, shop.job_names, resampled=split == HISTORY)
        except InputError as error:
            raise InputError(f"{shop.name}: {error}") from None


def generators(config: ConfigDict) -> dict[str, Callable[..., Scenario]]:
    """The function that makes each generated scenario, built in or a plug-in, by name."""
    own = {name: plugin.make for name, plugin in of_kind(config.plugins, NamedScenario).items()}
    return {**SCENARIOS, **own}


def _generated(config: ConfigDict) -> Scenario:
    scenario = _made(
        config.shop, config.scenario, generators(config)[config.scenario], "config.shop"
    )
    if not isinstance(scenario, Scenario):
        raise InputError(f"scenario {config.scenario!r}: `make` must return a Scenario")
    if config.scenario not in SCENARIOS:  # later draws are traced, and so cannot be checked
        try:
            check_instance(scenario.sample(jax.random.key(0, impl="threefry2x32")))
        except InputError as error:
            raise InputError(f"scenario {config.scenario!r}: {error}") from None
    return scenario


def _made(shop: ConfigDict, name: str, make: Callable[..., Any], place: str) -> Any:
    """Calls a scenario's `make` with the keys of `config.shop` that are set."""
    settings = {key: value for key, value in shop.items() if value is not None}
    for key in settings:
        try:
            inspect.signature(make).bind_partial(**{key: None})
        except TypeError:
            raise InputError(
                f"config.shop.{key} does not apply to {name}; the scenario custom takes every key"
            ) from None
    try:
        return make(**settings)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _held_apart(sets: dict[str, list[Shop]]) -> dict[str, list[Shop]]:
    """Makes a test set if there is none: every fifth training shop, from the last back."""
    train = sets["train"]
    if sets["test"] or not train:
        return sets
    if len(train) == 1:
        raise InputError(
            f"one shop leaves nothing to test on: give --test too, or split {train[0].name} in "
            "time with --history"
        )
    test = train[::-5][::-1]
    kept = set(map(id, test))
    warn(f"no --test is given, so these are kept for it: {', '.join(s.name for s in test)[:300]}")
    return sets | {"train": [s for s in train if id(s) not in kept], "test": test}


def _digest(shop: Shop) -> str:
    facts: tuple[Any, ...] = shop.jobs, shop.has_due_dates
    if shop.site:
        facts += (shop.site,)
    if shop.site.pauses:
        facts += (shop.site.pauses,)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _warn_of_overlap(sets: Sets, digests: Mapping[str, list[str]]) -> None:
    seen = {digest for split in SPLITS[:2] for digest in digests.get(split, ())}
    pairs = zip(sets.get("test", ()), digests.get("test", ()), strict=True)
    if names := [shop.name for shop, digest in pairs if digest in seen]:
        warn(f"the test is not of unseen shops: training sees {', '.join(names)[:300]}")
