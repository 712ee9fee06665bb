"""A shop as its file names it, and the options that say how to read a file."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, get_args

from bertgp_jax.domains.jobshop.formats.calendar import Clock, Downtime, Shift
from bertgp_jax.domains.jobshop.formats.mappings import LISTS, load_mapping
from bertgp_jax.domains.jobshop.instance import Job
from bertgp_jax.domains.jobshop.model.floor import Site
from bertgp_jax.errors import ask, looked_up, unknown, warn
from bertgp_jax.io import cells, durations
from bertgp_jax.io.dates import ORDERS

FORMATS = ("orders", "flexible", "classic", "taillard")


def meanings_of(option: str, entries: Sequence[str], known: Collection[str]) -> dict[str, str]:
    """Parses the entries `WORDS=MEANING` of an option such as `--statuses`, by their words."""
    pairs = (entry.rpartition("=") for entry in entries)
    meanings = {words.strip(): meaning.strip().lower() for words, _, meaning in pairs}
    looked_up(f"meaning in --{option}:", meanings.values(), dict.fromkeys(known))
    return meanings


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
        held_jobs: The jobs of which an operation is on hold, and so is missing with the later ones.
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
    held_jobs: frozenset[str] = frozenset()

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
    due: Literal["start-of-day", "end-of-day"] | None = None
    zero_time: Literal["queue", "skip"] | None = None
    shifts: str | None = None
    machines: str | None = None
    downtime: str | None = None
    changeovers: str | None = None
    transport: str | None = None
    elapsed: Literal["clock", "working-time"] | None = None
    downtime_to: Literal["end-of-day", "start-of-day"] | None = None
    blank_shifts: Literal["closed", "all-day"] | None = None
    speed: Literal["factor", "percent"] | None = None
    durations: Literal["h:mm", "m:ss"] | None = None
    day_numbers: Literal["dates", "times"] | None = None
    unused: tuple[str, ...] = ()
    priority: Literal["1-highest", "1-lowest", "ignore"] | None = None
    statuses: tuple[str, ...] = ()
    weigh: Literal["always", "tardiness", "never"] | None = None
    unplaced: Literal["queue"] | None = None
    machine_cells: tuple[str, ...] = ()
    reader: Literal["1"] | None = None
    without: tuple[str, ...] = ()
    is_history: bool = False  # whether these are past orders, whose finished operations count too
    history: Shop | None = None  # past orders, whose machines and families the shop gets too

    @property
    def is_first_reader(self) -> bool:
        """Whether to read files as version 1 of the readers did, as its stored runs need."""
        return self.reader == "1"

    def __post_init__(self) -> None:
        choices = {"format": FORMATS, "dates": ORDERS, "decimal": cells.DECIMALS}
        for field in dataclasses.fields(self):
            if literal := [x for kind in get_args(field.type) for x in get_args(kind)]:
                choices[field.name] = tuple(literal)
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
