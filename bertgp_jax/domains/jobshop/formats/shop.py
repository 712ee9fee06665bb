"""A shop as its file names it, and the options that say how to read a file."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.floor import Site
from bertgp_jax.domains.jobshop.formats.calendar import Clock, Shift
from bertgp_jax.domains.jobshop.formats.mappings import LISTS, load_mapping
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.errors import unknown
from bertgp_jax.io import cells, durations
from bertgp_jax.io.dates import ORDERS

FORMATS = ("orders", "flexible", "classic", "taillard")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shop:
    """Jobs with the names that their file gives them.

    Attributes:
        name: The file's, followed by the instance's where a file holds several.
        jobs: By release time; equal times stay in the file's order.
        job_names: In the order of `jobs`.
        operation_names: Of each job's operations.
        machines: The names of those in use, in natural order, which numbers them.
        has_due_dates: If not, each job's `due` is 0 and means nothing.
        clock: Present where the times are dates.
        site: Its closures, changeovers, transport and work in progress.
        shifts: Each machine's, if any has some.
        parts: Each job's product and quantity as text, where the file gives them.
        unit: Of its times, if it is known.
        families: Their numbers in `site`, by the likeness of their names.
    """

    name: str
    jobs: list[Job]
    job_names: list[str]
    operation_names: list[list[str]]
    machines: list[str]
    has_due_dates: bool = False
    clock: Clock | None = None
    ignored_columns: tuple[str, ...] = ()
    site: Site = dataclasses.field(default_factory=Site)
    shifts: Sequence[tuple[Shift, ...]] = ()
    parts: Sequence[tuple[str, str]] = ()
    unit: str | None = None
    families: Mapping[str, int] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read shops. Each is a flag, and a key of `config.files`; see docs/shops.md."""

    format: str | None = None
    instance: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    routings: str | None = None
    unit: str | None = None
    start: str | None = None
    dates: str | None = None
    decimal: str | None = None
    due: str | None = None
    zero_time: str | None = None
    shifts: str | None = None
    machines: str | None = None
    downtime: str | None = None
    changeovers: str | None = None
    transport: str | None = None
    priority: str | None = None
    statuses: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    is_history: bool = False  # then finished operations count too
    history: Shop | None = None  # one whose machines and families the shop has too

    def __post_init__(self) -> None:
        choices: dict[str, tuple[str, ...]] = {
            "format": FORMATS,
            "dates": ORDERS,
            "decimal": cells.DECIMALS,
        }
        choices |= {"due": ("start-of-day", "end-of-day"), "zero_time": ("queue", "skip")}
        choices["priority"] = "1-highest", "1-lowest", "ignore"
        for key, known in choices.items():
            if getattr(self, key) not in (None, *known):
                raise unknown(f"--{key.replace('_', '-')}", getattr(self, key), known)
        if self.unit is not None:
            durations.checked_unit(self.unit)

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "Options":
        """Those that are given win over those of a saved mapping."""
        names = [field.name for field in dataclasses.fields(cls)[:-2]]
        own = {name: settings[name] for name in names if settings[name] not in (None, ())}
        saved = load_mapping(settings["mapping"], names) if settings["mapping"] else {}
        lists: dict[str, Any] = {key: (*saved.get(key, ()), *own.get(key, ())) for key in LISTS}
        return cls(**saved | own | lists)
