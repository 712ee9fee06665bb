"""The config's keys: those of every run, and those that methods, genomes and tasks bring."""

from collections.abc import Iterable
from typing import Any, Literal

from bertgp_jax.errors import InputError
from bertgp_jax.runs.config import registry
from bertgp_jax.settings import Field, Settings, Texts, setting

MAX_INSTANCES = 1_000_000


class _Run(Settings):
    seed: int = setting(0, "of all randomness but the test set's", 0, 2**32 - 1)
    generations: int = setting(50, "after the initial one", 0, 1_000_000)
    time_limit: float | None = setting(None, "seconds after which no generation starts", 0, 1e9)
    horizon: int | None = setting(None, "the generations that schedules span", 0, 1_000_000)
    population_size: int = setting(50, "individuals", 2, 100_000)
    elites: int = setting(10, "the best, which live on unchanged", 0, 100_000)
    scenario: str = setting("HH", "the problem; it chooses the task")
    objective: str | None = setting(None, "what is minimised; by default the scenario's")
    objectives: tuple[str, ...] = setting((), "for a search on several; `size` may be one")
    reference: Texts = setting((), "the rules that a relative objective is relative to")
    complexity: str = setting("nodes", "the measure that methods call size")
    instances: int | None = setting(None, "new training instances a generation", 1, 10_000)
    test_instances: int | None = setting(None, "by default the scenario's", 1, MAX_INSTANCES)
    validation_instances: int | None = setting(None, "that choose the champion", 0, MAX_INSTANCES)
    trial_instances: int | None = setting(None, "that check a simplification", 1, MAX_INSTANCES)
    batching: Literal["auto", "map", "vmap", "threads", "host"] = setting("auto", "the fastest")
    checkpoint_seconds: float = setting(2.0, "the least time between checkpoints", 0)
    plugins: tuple[Any, ...] = setting((), "your own parts")


class _Rates(Settings):
    name = "rates"
    crossover: float | None = setting(None, "its share of the children; by default the remainder")
    mutation: float = setting(0.15, "its share of the children")
    reproduction: float = setting(0.05, "the share of the children that are copies")


class _Trees(Settings):
    name = "trees"
    terminals: tuple[str, ...] | None = setting(None, "of evolved rules; by default the task's")
    functions: tuple[str, ...] | None = setting(None, "of evolved rules; by default the task's")


class _Files(Settings):
    name = "files"
    train: Texts = setting((), "files or folders for the training set")
    validation: Texts = setting((), "files or folders for the validation set")
    test: Texts = setting((), "files or folders for the test set")
    sheet: str | None = setting(None, "of a workbook; by default the one whose header fits best")
    encoding: str | None = setting(None, "such as cp1250; by default Unicode, or else Windows-1252")
    decimal: str | None = setting(None, "point or comma, where numbers read in two ways")
    columns: Texts = setting((), "the table's own headings, such as job=Order,time=Minutes")
    digest: str | None = setting(None, "set by the run, from what it read")


_OF_EVERY_RUN: tuple[type[Settings], ...] = (_Run, _Rates, _Trees, _Files)


def all_keys(plugins: Iterable[Any] = ()) -> dict[str, Field]:
    """Every dotted key of a config with these plug-ins."""
    keys: dict[str, Field] = {}
    options: dict[str, list[type[Settings]]] = {}
    for each in (*_OF_EVERY_RUN, *registry.classes(Settings, plugins)):
        for key, field in each.config_keys().items():
            if keys.setdefault(key, field) != field:
                raise InputError(f"config.plugins: the key {key!r} of {each.__name__} is taken")
        if each.key:
            options.setdefault(each.key, []).append(each)
    for key, named in options.items():
        default = next((each.name for each in named if each.default), "none")
        names = tuple(dict.fromkeys([default, *(each.name for each in named)]))
        keys[key] = Field(default, "one of " + ", ".join(names), annotation=Literal[names])
    for key in keys.keys() & {key.rpartition(".")[0] for key in keys}:
        raise InputError(f"config.plugins: the name {key!r} is taken by a config key")
    return keys
