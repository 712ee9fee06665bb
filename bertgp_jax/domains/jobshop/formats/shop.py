"""A shop as its file names it, and the options that say how to read a file."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from bertgp_jax.domains.jobshop.formats.calendar import Clock, Downtime, Shift
from bertgp_jax.domains.jobshop.formats.mappings import LISTS, load_mapping
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.errors import ask, unknown, warn
from bertgp_jax.io import cells, durations
from bertgp_jax.io.dates import ORDERS

FORMATS = ("orders", "flexible", "classic", "taillard")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shop:
    """A shop's jobs, with the names that their file gives them.

    Attributes:
        name: The file's name, followed by the instance's where a file holds several.
        jobs: The jobs by release time. Equal times stay in the file's order.
        job_names: The jobs' names, in the order of `jobs`.
        operation_names: The names of each job's operations.
        machines: The names of the machines in use, in natural order, which numbers them.
        has_due_dates: Whether the file has due dates. If not, each job's `due` is 0.
        clock: The link between times and dates, if the shop has dates.
        ignored_columns: The columns of the file that were not read.
        site: The closures, changeovers, transport and work in progress.
        shifts: Each machine's shifts, if any machine has some.
        parts: Each job's product and quantity as text, where the file gives them.
        unit: The unit of the times, if it is known.
        families: The families' numbers in `site`, by their normalised names.
        family_names: The families' names by number, as the file spells them. Family 0 is none.
        downtime: Each machine's holidays and repairs, also those that working time leaves out.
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
    family_names: Sequence[str] = ("",)
    downtime: Mapping[int, Sequence[Downtime]] = dataclasses.field(default_factory=dict)

    @property
    def counts_working_time(self) -> bool:
        """Whether its objectives leave out nights and weekends, as `--elapsed` can ask."""
        return bool(self.clock and self.clock.calendar and not self.site.pauses)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The options for reading shops, each a flag and a key of `config.files`; see docs/shops.md."""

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
    elapsed: str | None = None
    downtime_to: str | None = None
    blank_shifts: str | None = None
    speed: str | None = None
    durations: str | None = None
    day_numbers: str | None = None
    unused: tuple[str, ...] = ()
    priority: str | None = None
    statuses: tuple[str, ...] = ()
    weigh: str | None = None
    unplaced: str | None = None
    machine_cells: tuple[str, ...] = ()
    reader: str | None = None
    without: tuple[str, ...] = ()
    is_history: bool = False  # whether these are past orders, whose finished operations count too
    history: Shop | None = None  # past orders, whose machines and families the shop gets too

    @property
    def is_first_reader(self) -> bool:
        """Whether to read files as version 1 of the readers did, as its stored runs need."""
        return self.reader == "1"

    def __post_init__(self) -> None:
        choices: dict[str, tuple[str, ...]] = {
            "format": FORMATS,
            "dates": ORDERS,
            "decimal": cells.DECIMALS,
            "elapsed": ("clock", "working-time"),
            "downtime_to": ("end-of-day", "start-of-day"),
            "blank_shifts": ("closed", "all-day"),
            "speed": ("factor", "percent"),
            "durations": ("h:mm", "m:ss"),
            "day_numbers": ("dates", "times"),
            "due": ("start-of-day", "end-of-day"),
            "zero_time": ("queue", "skip"),
            "priority": ("1-highest", "1-lowest", "ignore"),
            "weigh": ("always", "tardiness", "never"),
            "unplaced": ("queue",),
            "reader": ("1",),
        }
        for key, known in choices.items():
            if getattr(self, key) not in (None, *known):
                raise unknown(f"--{key.replace('_', '-')}", getattr(self, key), known)
        if self.unit is not None:
            durations.checked_unit(self.unit)

    def doubt(self, message: str) -> None:
        """Asks the user about an ambiguity. Reader 1 only warns, and goes on with its guess."""
        if self.is_first_reader:
            warn(message)
        else:
            ask(message)

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "Options":
        """Makes the options from `config.files`. Given ones win over those of a saved mapping."""
        names = [field.name for field in dataclasses.fields(cls)[:-2]]
        own = {name: settings[name] for name in names if settings[name] not in (None, ())}
        saved = load_mapping(settings["mapping"], names) if settings["mapping"] else {}
        lists: dict[str, Any] = {key: (*saved.get(key, ()), *own.get(key, ())) for key in LISTS}
        return cls(**saved | own | lists)
