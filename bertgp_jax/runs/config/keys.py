"""The config's keys: those of every run, and those that methods, genomes and tasks bring."""

from collections.abc import Iterable
from typing import Any, Literal

from bertgp_jax.errors import InputError
from bertgp_jax.runs.config import registry
from bertgp_jax.settings import Field, Settings, Texts, setting

MAX_INSTANCES = 1_000_000


class _Run(Settings):
    seed: int = setting(0, "the seed of all randomness but the test set's", 0, 2**32 - 1)
    generations: int = setting(50, "the generations after the initial one", 0, 1_000_000)
    time_limit: float | None = setting(None, "seconds after which no generation starts", 0, 1e9)
    horizon: int | None = setting(None, "the generations that schedules span", 0, 1_000_000)
    population_size: int = setting(50, "the individuals in a generation", 2, 100_000)
    elites: int = setting(10, "how many of the best live on unchanged", 0, 100_000)
    scenario: str = setting("HH", "the problem; it chooses the task")
    objective: str | None = setting(None, "what is minimised; by default the scenario's")
    objectives: tuple[str, ...] = setting((), "several objectives at once; `size` may be one")
    reference: Texts = setting((), "the rules that a relative objective compares with")
    complexity: str = setting("nodes", "the measure that methods call size")
    instances: int | None = setting(None, "new training instances a generation", 1, 10_000)
    test_instances: int | None = setting(
        None, "the size of the test set; by default the scenario's", 1, MAX_INSTANCES
    )
    validation_instances: int | None = setting(
        None, "the instances that choose the champion", 0, MAX_INSTANCES
    )
    trial_instances: int | None = setting(
        None, "the instances that check a simplification, a terminal or a front", 1, MAX_INSTANCES
    )
    batching: Literal["auto", "map", "vmap", "threads", "host"] = setting(
        "auto", "how a population is evaluated; auto takes the fastest way"
    )
    checkpoint_seconds: float = setting(2.0, "the least time between checkpoints", 0)
    plugins: tuple[Any, ...] = setting((), "your own methods, genomes, tasks and other parts")


class _Rates(Settings):
    name = "rates"
    crossover: float | None = setting(
        None, "crossover's share of the children; by default the rest"
    )
    mutation: float = setting(0.15, "mutation's share of the children")
    reproduction: float = setting(0.05, "the share of the children that are copies")


class _Trees(Settings):
    name = "trees"
    terminals: tuple[str, ...] | None = setting(None, "the rules' inputs; by default the task's")
    functions: tuple[str, ...] | None = setting(None, "the rules' functions; by default the task's")


class _Files(Settings):
    name = "files"
    train: Texts = setting((), "files or folders for the training set")
    validation: Texts = setting((), "files or folders for the validation set")
    test: Texts = setting((), "files or folders for the test set")
    sheet: str | None = setting(None, "the workbook's sheet; by default the one whose header fits")
    encoding: str | None = setting(
        None, "the text encoding, such as cp1250; by default Unicode, or else Windows-1252"
    )
    decimal: str | None = setting(None, "the decimal mark, point or comma, if it is ambiguous")
    columns: Texts = setting((), "the table's own headings, such as job=Order,time=Minutes")
    digest: str | None = setting(None, "a hash of the data that was read; the run sets it")


_OF_EVERY_RUN: tuple[type[Settings], ...] = (_Run, _Rates, _Trees, _Files)


def all_keys(plugins: Iterable[Any] = ()) -> dict[str, Field]:
    """Returns the declaration of every dotted key that a config with these plug-ins has."""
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
    if clashes := keys.keys() & {key.rpartition(".")[0] for key in keys}:
        raise InputError(f"config.plugins: the name {min(clashes)!r} is taken by a config key")
    return keys
